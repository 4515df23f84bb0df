"""The map over azimuth."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from voxloc.audio.front import Step
from voxloc.audio.health.layout import Layout
from voxloc.clock import Lap, untimed
from voxloc.errors import UsageError, VoxlocError
from voxloc.frames import Finding
from voxloc.geometry.arrays import MicArray
from voxloc.geometry.boards import Board
from voxloc.geometry.spaces import Space
from voxloc.maps.contract import Row, TrackSettings
from voxloc.maps.directions.backends import ENGINES
from voxloc.maps.directions.lanes import Lane, Staggered
from voxloc.maps.directions.mask import EngineMask
from voxloc.maps.directions.model_file import BUNDLED, Thresholds, damaged, load_model
from voxloc.maps.directions.steering import AZIMUTHS, azimuth_circle, check_geometry, sides

# A model file's own thresholds replace these.
TRACKING = TrackSettings(separation=11.0, sure_s=0.5, **vars(Thresholds()))
_NEEDS_ALL = Finding("too-few", (), "This model needs every microphone, so nobody can be located.")


class DirectionMap:
    """See `voxloc.maps.contract.Map`."""

    boards: tuple[Board, ...] = ()

    def __init__(
        self,
        array: MicArray,
        lookahead_steps: int,
        backend: str,
        model: str | Path | None,
        lap: Lap = untimed,
        sounds: bool = False,
    ) -> None:
        if backend not in ENGINES:
            raise UsageError(f"There is no backend '{backend}'. Choose {' or '.join(ENGINES)}.")
        self._path = BUNDLED if model is None else Path(model)
        self._model, self._engine, self._lap = load_model(self._path, backend), ENGINES[backend], lap
        self.knows_sounds = self._model.features.masked
        self._kinds = 2 if sounds and self.knows_sounds else 1
        self.name, self.mics_m = array.name, array.mics_m
        check_geometry(array.mics_m)
        circle = azimuth_circle(array.mics_m)
        self.space: Space = circle.turned_to(array.facing)
        # Features count azimuths from `circle`'s start. Half a turn of the array makes that the space's.
        self._turned_m = array.mics_m if self.space == circle else array.mics_m * (-1, -1, 1)
        # A flat board cannot tell up from down, and reports the side that it faces.
        self._downwards = bool(array.facing and array.facing[2] < 0) and sides(array.mics_m, circle) == [1]
        self.look_ahead(lookahead_steps)
        self.layout = Layout.of_board(array)
        self.stft = self._model.features.stft
        self.tracking = replace(TRACKING, **vars(self._model.thresholds))
        self._total: np.ndarray | None = None

    def look_ahead(self, steps: int) -> None:
        try:
            size = self._model.features.stride_steps
            strides, spare_steps = divmod(steps, size)
            # A stride's first step waits for its last, and the look-ahead must have room for that.
            self._lanes = lanes = [self._lane(strides) for _ in range(1 if spare_steps == size - 1 else size)]
        except (VoxlocError, ImportError):
            raise
        except Exception as error:  # the engines' errors share no narrower base
            raise damaged(self._path, error) from error
        self._runner = lanes[0] if len(lanes) == 1 else Staggered(lanes)
        self.stride_steps = self._runner.stride_steps
        self.delay_steps = strides * size
        self._use_all()

    def reset(self) -> None:
        self._runner.reset()
        self._use_all()
        self._total = None

    def process(self, spectra: np.ndarray, newest: Step, keep: np.ndarray | None) -> list[Row]:
        if newest.usable is not self._usable:
            self._use(newest.usable)
        rows = self._runner.process(spectra, keep)
        if self._downwards:
            rows = [_upside_down(row) for row in rows]
        if self._deaf:
            nothing = np.zeros(AZIMUTHS, np.float32)
            rows = [Row(nothing, self._findings, sounds=nothing if self._kinds > 1 else None)] * len(rows)
        if self._total is not None:
            for row in rows:
                self._total += row.scores
        return rows

    def collect(self) -> None:
        self._total = np.zeros(AZIMUTHS)

    def whole(self, count: int) -> np.ndarray:
        assert self._total is not None
        return self._total / max(self._total.max(), 1e-9)

    def _lane(self, lookahead_strides: int) -> Lane:
        model = self._model
        mask = EngineMask(self._engine(model.mask_graph, 0)) if model.mask_graph else None
        features, engine = (
            model.features.for_array(self._turned_m, mask),
            self._engine(model.graph, lookahead_strides),
        )
        return Lane(features, engine, self._kinds, model.thresholds.off_score, self._lap)

    def _use_all(self) -> None:
        """As fresh lanes do."""
        self._usable = np.ones(len(self.mics_m), bool)
        self._deaf = False
        self._findings: tuple[Finding, ...] = ()

    def _use(self, usable: np.ndarray) -> None:
        if (usable != self._usable).any():
            for lane in self._lanes:
                self._deaf = not lane.features.use(usable)
            # The health stage speaks for itself when fewer than two microphones are left.
            self._findings = (_NEEDS_ALL,) if self._deaf and usable.sum() >= 2 else ()
        self._usable = usable


def _upside_down(row: Row) -> Row:
    voices, sounds = (None if up is None else -up for up in (row.elevations_deg, row.sound_elevations_deg))
    return row._replace(elevations_deg=voices, sound_elevations_deg=sounds)
