"""The map over azimuth."""

from pathlib import Path

import numpy as np

from voxloc.arrays import MicArray
from voxloc.directions.backends import ENGINES
from voxloc.directions.features import Features
from voxloc.directions.model_file import BUNDLED, damaged, load_model
from voxloc.directions.steering import AZIMUTHS
from voxloc.errors import UsageError, VoxlocError
from voxloc.maps import TrackSettings
from voxloc.spaces import Space

TRACKING = TrackSettings(
    separation=11.0,
    gate=22.0,
    max_speed=70.0,
    on_score=0.42,
    off_score=0.34,
    hold_steps=0,
    place_gain=0.4,
    sure_s=0.5,
    first_score=0.5,
)


class DirectionMap:
    """See `voxloc.maps.Map`."""

    def __init__(self, array: MicArray, lookahead_steps: int, backend: str, model: str | Path | None) -> None:
        if backend not in ENGINES:
            raise UsageError(f"There is no backend '{backend}'. Choose {' or '.join(ENGINES)}.")
        path = BUNDLED if model is None else Path(model)
        loaded = load_model(path, backend)
        try:
            self._features = Features(loaded.features, array.mics_m)
            self._engine = ENGINES[backend](loaded.graph, lookahead_steps)
        except (VoxlocError, ImportError):
            raise
        except Exception as error:  # the engines' errors share no narrower base
            raise damaged(path, error) from error
        self.stft = loaded.features.stft
        self.space: Space = self._features.circle
        self.tracking = TRACKING
        self.channels = array.channels
        self.delay_steps = lookahead_steps
        self.health: tuple[str, ...] = ()
        self._deaf = False
        self._total: np.ndarray | None = None

    def reset(self) -> None:
        self._features.reset()
        self._engine.reset()
        self._deaf = False
        self._total = None

    def use(self, mics: np.ndarray) -> None:
        self._deaf = bool(mics.sum() < 2)
        if not self._deaf:
            self._features.use(mics)

    def process(self, spectra: np.ndarray) -> np.ndarray:
        maps, side = self._features.process(spectra)
        scores = np.empty((len(maps), AZIMUTHS), np.float32)
        for step in range(len(maps)):
            scores[step] = 0 if self._deaf else self._engine.step(maps[step], side[step])
            if self._total is not None:
                self._total += scores[step]
        return scores

    def collect(self) -> None:
        self._total = np.zeros(AZIMUTHS)

    def whole(self, count: int) -> np.ndarray:
        assert self._total is not None
        return self._total / max(self._total.max(), 1e-9)
