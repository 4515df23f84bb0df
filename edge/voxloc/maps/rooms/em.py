"""EM on the weights of a mixture with fixed centroids, in batch and step by step.

A `ratio` is (observations, centroids): each likelihood over the observation's mean likelihood.
The uniform outlier component, which takes reverberation and noise, therefore has a ratio of 1.
"""

from dataclasses import dataclass

import numpy as np

from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.grid import Blur, cells_m, squared_distances

SEPARATION_M = 0.25  # talkers closer than this count as one
_OUTLIER_SHARE = 0.3
_SWEEPS = 3
_LASTING_KEPT = 0.995  # at each stride


def likelihood_ratio(log_likelihood: np.ndarray) -> np.ndarray:
    """Works in place, along the last axis."""
    log_likelihood -= log_likelihood.max(axis=-1, keepdims=True)
    ratio = np.exp(log_likelihood.clip(-30, 0, out=log_likelihood), out=log_likelihood)
    ratio *= 1 / ratio.mean(axis=-1, keepdims=True)
    return ratio


def shares(ratio: np.ndarray, weights: np.ndarray, outlier: float) -> np.ndarray:
    """One E-step, summed over the observations (equations 16 and 17). Returns (centroids,)."""
    return weights * np.dot(1 / (ratio @ weights + outlier), ratio)


def mixture_weights(ratio: np.ndarray, iterations: int) -> np.ndarray:
    """The paper's batch EM from uniform weights. Returns (centroids,), which sum to 1."""
    weights = np.full(ratio.shape[1], 1 / ratio.shape[1], np.float32)
    for _ in range(iterations):
        weights = shares(ratio, weights, 0.0) / len(ratio) + np.float32(1e-12)
    return weights


def talker_peaks(
    ratio: np.ndarray, counts: np.ndarray, floor: Floor, count: int, greed: float = 1.0
) -> np.ndarray:
    """Fits a mixture of just `count` cells, moving each in turn with the others explained away.

    ratio: (observations, cells); counts: (observations,), how often each was made. With `greed` above 1,
    a talker also explains observations that a reflection of them fits somewhat better.
    Returns (cells,) in 0..1, with a peak for each talker. The surest is the highest.
    """
    places_m = cells_m(floor)
    separation_m = SEPARATION_M + floor.cell_m  # peaks move by up to half a cell when they are interpolated
    outlier = _OUTLIER_SHARE / (1 - _OUTLIER_SHARE) * count
    chosen: dict[int, int] = {}
    gains: dict[int, np.ndarray] = {}
    for _ in range(_SWEEPS):
        before = dict(chosen)
        for talker in range(count):
            others = [cell for other, cell in chosen.items() if other != talker]
            rest = outlier + ratio[:, others].sum(axis=1, keepdims=True) ** greed
            gains[talker] = counts @ np.log(1 + ratio / rest) + 1e-9
            free = np.all(squared_distances(places_m[others], places_m) > separation_m**2, axis=0)
            chosen[talker] = int(np.argmax(gains[talker] * free))
        if chosen == before:
            break
    scores = np.zeros(floor.cells, np.float32)
    for talker, cell in chosen.items():
        gain = gains[talker]
        near = squared_distances(places_m[[cell]], places_m)[0] < (1.5 * floor.cell_m) ** 2
        height = gain[cell] / (gain[cell] + 10)
        peak = height * np.exp(np.minimum(gain[near] / gain[cell] - 1, -1e-3 * (gain[near] != gain[cell])))
        scores[near] = np.maximum(scores[near], peak)
    return scores


@dataclass(frozen=True)
class RecursiveSettings:
    memory: float  # the share of the weights that is kept at each stride
    newcomer: float  # the weight that is spread evenly, for a talker who was not there before
    stride_m: float  # how far the weights diffuse at each stride, since talkers may walk
    outlier: float  # the odds that an observation is no talker's
    lasting: float = 0.0  # the share of new weight that stays in its place for seconds, as people do


class RecursiveEm:
    """One EM iteration for each stride, on weights that fade and diffuse over the grid."""

    def __init__(
        self, floor: Floor, settings: RecursiveSettings, cells: np.ndarray | None, outside: int
    ) -> None:
        """cells: (centroids,), where each centroid lies; None if every cell is one.

        outside: how many more centroids follow those. They take their share, and are never reported.
        """
        self._settings, self._outside = settings, outside
        self._floor, self._cells = floor, cells
        self._diffuse = Blur(floor, settings.stride_m)
        self.reset()

    def reset(self) -> None:
        self._weights, self._lasting = np.zeros((2, self._floor.cells), np.float32)
        self._outside_weights = np.zeros(self._outside, np.float32)

    def step(self, ratio: np.ndarray, speaking: float) -> np.ndarray:
        """Returns (cells,): each one's share of the sound. Only speech adds to the weights."""
        settings = self._settings
        weights = self._diffuse(self._weights) * (settings.memory / self._diffuse.total)
        even = settings.newcomer / len(weights)
        prior = weights + self._lasting + even
        if self._cells is not None:
            prior = prior[self._cells]
        if self._outside:
            self._outside_weights *= settings.memory
            prior = np.concatenate([prior, self._outside_weights + even])
        prior /= prior.sum()
        # Only what exceeds a flat likelihood's share counts, or the weights would sustain themselves.
        found = shares(ratio, prior, settings.outlier) / max(len(ratio), 1) - prior / (1 + settings.outlier)
        found = found.clip(1e-12, 1)
        speaking = max(speaking, 1e-6)  # denormal numbers are slow
        if self._outside:
            self._outside_weights += speaking * found[len(weights) :]
            found = found[: len(weights)]
        if self._cells is not None:
            found = np.bincount(self._cells, found, len(weights)).astype(np.float32) + np.float32(1e-12)
        self._weights = weights + speaking * found
        self._lasting = _LASTING_KEPT * self._lasting + (speaking * settings.lasting) * found
        return found
