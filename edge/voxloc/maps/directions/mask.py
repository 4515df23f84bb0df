"""Which bins hold a voice. A small network decides that from their levels, with no regard to direction."""

from typing import Protocol

import numpy as np

from voxloc.maps.directions.backends import Engine
from voxloc.maps.directions.onsets import SPARE

VERDICTS = 18  # what the network says of a whole stride, which the direction network reads
PRESENCES = 4  # the last of those: somebody speaks in either step; several do; another sound is heard


class Mask(Protocol):
    def process(self, cues: np.ndarray) -> np.ndarray:
        """cues: (strides, rows, bins), from `mask_cues`.

        Returns (strides, 2 * bins + VERDICTS): the share of each bin's onsets that is a voice,
        the share that is not, and the verdicts.
        """

    def reset(self) -> None: ...


class EngineMask:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.reset = engine.reset

    def process(self, cues: np.ndarray) -> np.ndarray:
        if len(cues) == 1:
            return self._engine.step((cues[0],))[None].copy()
        return np.array([self._engine.step((stride,)).copy() for stride in cues])


def mask_cues(spectra: np.ndarray, magnitude: np.ndarray, per_bin: np.ndarray) -> np.ndarray:
    """Adds each bin's steadiness to what `Onsets` tells of it. spectra: (strides, frames, mics, bins).

    The phase of a held note advances evenly from frame to frame. That of a gliding voice does not.
    """
    phasors = spectra[:, :, 0] / magnitude[:, :, 0]
    advances = phasors[:, :-1].conj()
    advances *= phasors[:, 1:]
    np.abs(np.add.reduce(advances, axis=1), out=per_bin[:, SPARE])
    return per_bin
