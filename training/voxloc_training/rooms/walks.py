"""A recording of somebody who walks and talks: cut into unlabelled points, which must lie along a path."""

from functools import cache
from typing import NamedTuple

import numpy as np

from voxloc.clock import STEP_S, STEP_SAMPLES
from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.grid import Blur

MAX_WALK_S = 600.0  # of all walks together
_PIECE_STEPS = 16  # a fingerprint holds for about as far as a slow walker gets in this time
_PAUSE = 0.05  # of a loud piece's power
_SPEED_M_S = 0.35  # the standard deviation along each axis
_JUMP = 1e-6  # the odds of being anywhere else, so that one wrong piece cannot lead the rest astray


class Piece(NamedTuple):
    samples: np.ndarray  # (samples, channels)
    after_s: float  # since the piece before; infinite for a walk's first


def cut(walks: list[np.ndarray], most: int) -> list[Piece]:
    """walks: each (samples, channels). Pauses are left out, and pieces grow if there would be too many."""
    steps = sum(map(len, walks)) // STEP_SAMPLES
    length = STEP_SAMPLES * max(_PIECE_STEPS, -(-steps // max(most, 1)))
    pieces: list[Piece] = []
    for walk in walks:
        if len(walk) >= length:
            parts = walk[: len(walk) // length * length].reshape(-1, length, walk.shape[1])
            # The difference of neighbouring samples leaves out footfalls and rumble.
            power = np.array([np.diff(part, axis=0).var() for part in parts])
            spoken = np.flatnonzero(power > _PAUSE * np.percentile(power, 75))
            after_s = np.diff(spoken, prepend=-np.inf) * (length / STEP_SAMPLES * STEP_S)
            pieces += map(Piece, (parts[index] for index in spoken), after_s)
    return pieces[:most]


def along_paths(odds: np.ndarray, after_s: np.ndarray, floor: Floor) -> np.ndarray:
    """The forward-backward algorithm for a random walk. odds: (recordings, cells), each on its own.

    after_s: (recordings,), as in `Piece`. Returns the odds given all recordings, not normalised.
    """

    @cache
    def blur(gap_s: float) -> Blur:
        return Blur(floor, _SPEED_M_S * gap_s)

    def carried(belief: np.ndarray, gap_s: float) -> np.ndarray:
        return blur(gap_s)(belief / belief.sum()) / blur(gap_s).total + _JUMP / floor.cells

    forward, backward = odds.copy(), np.ones_like(odds)
    following = np.flatnonzero(np.isfinite(after_s))
    for index in following:
        forward[index] *= carried(forward[index - 1], after_s[index])
    for index in following[::-1]:
        backward[index - 1] = carried(backward[index] * odds[index], after_s[index])
    return forward * backward
