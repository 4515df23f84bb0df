"""Looks for talkers off the calibrated plane: seated or taller ones, and those outside the area.

Links resolve centimetres, so all that space has too many cells to score at every step. It is cut into
blocks. Widened curves give each block a rough score, and only the likeliest blocks are scored in full.
"""

from typing import NamedTuple

import numpy as np

from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.model import Pairs
from voxloc.maps.rooms.steering import Steering

# Above the mouths at calibration. A room file may have all its heights mirrored, so these go both ways.
_HEIGHTS_M = np.array([0.0, -0.22, 0.22, -0.45, 0.45])
_HEIGHT_COSTS = np.array([0.0, 1.0, 1.0, 1.5, 1.5], np.float32)[:, None]  # minus the log of their odds
# The nearest heights fit a standing talker almost as well, and a chance gain there would shift them.
_HEIGHT_TRUST = np.array([1, 0.85, 0.85, 1, 1], np.float32)[:, None]
_AROUND_M = 1.4  # beyond the floor's grid
_SIDE = 4  # cells along a block
_WIDENINGS = (1, 2, 4, 8)  # each doubles the run of lags that a curve's maximum is taken over
_NEW, _KNOWN = 18, 6  # blocks that are scored in full: the roughly best, and those lately best
_INTEREST_KEPT, _WINS_KEPT = 0.5, 0.94  # a stride
_FITS_KEPT, _LOYALTY = 0.9, 0.5
_DOUBLE_M = (0.3, 0.75)  # how far from a talker their double appears
_EXPLAINS = 0.6  # of a step's best score
_OUTSIDE_TRUST = 0.85
_SIDE_BLOCKS = 8
_EAGER_LESSONS, _RARELY = 4, 4  # after the first few, sides are tried less often unless one is in doubt
_SIDE_LEAD, _SIDE_VOTES = 0.2, 1.5  # log-likelihoods of a step: what a lead must exceed, and add up to


class Spot(NamedTuple):
    lags: np.ndarray  # (curves,): its places in the curves
    place_m: np.ndarray  # (2,)
    outside: bool


class Volume:
    """Its scores are one for each cell of the floor, and then one for each block that reaches beyond it."""

    def __init__(self, steering: Steering, floor: Floor, pairs: Pairs) -> None:
        self._steering = steering
        # (groups, mics): -1 for the microphones of one pair or board, which pairs join.
        joined = np.eye(np.max(pairs) + 1, dtype=bool)
        joined[tuple(np.transpose(pairs))] = True
        self._flips = np.where(
            np.unique(np.linalg.matrix_power(joined | joined.T, len(joined)), axis=0), -1, 1
        )
        rim = _SIDE * int(np.ceil(_AROUND_M / floor.cell_m / _SIDE))
        starts = np.mgrid[-rim : floor.rows + rim : _SIDE, -rim : floor.columns + rim : _SIDE].reshape(2, -1)
        rows, columns = starts[..., None] + np.mgrid[:_SIDE, :_SIDE].reshape(2, 1, -1)
        self._places_m = (np.stack([columns, rows], axis=-1) * floor.cell_m + (floor.x_m, floor.y_m)).astype(
            "f"
        )
        inside = (rows >= 0) & (rows < floor.rows) & (columns >= 0) & (columns < floor.columns)
        beyond = ~inside.all(axis=1)
        self._cells, self.size = floor.cells, floor.cells + int(beyond.sum())
        # (blocks, cells of a block): the score that each one counts towards
        self._slots = np.where(
            inside, rows * floor.columns + columns, floor.cells + beyond.cumsum()[:, None] - 1
        )
        # Filled as blocks are needed, so that no one step pays for it all.
        self._lookup = np.empty((len(rows), len(steering.ends), len(_HEIGHTS_M), _SIDE**2), np.uint16)
        self._middles = self._places_m.mean(axis=1) @ [1, 1j]
        middles = steering.lags(self._places_m.mean(axis=1), 0.0)
        self._rough = (middles - sum(_WIDENINGS) // 2).clip(0)
        self.reset()

    def reset(self) -> None:
        self._interest, self._wins = np.zeros((2, len(self._slots)), np.float32)
        self._fits = np.zeros((len(self._slots), len(_HEIGHTS_M)), np.float32)
        self._lessons = 0
        self._take_signs(np.ones(self._flips.shape[1]))

    def _take_signs(self, signs: np.ndarray) -> None:
        self._signs, self._votes = signs, np.zeros(len(self._flips))
        self._filled = np.zeros(len(self._lookup), bool)

    def learn_sides(self, curves: np.ndarray) -> None:
        """Marks at one height leave open whether a pair is above the mouths or below. A seated talker tells.

        curves: the mean of some steps. A side changes once the other has fitted better for long enough.
        """
        self._lessons += 1
        if self._lessons > _EAGER_LESSONS and not self._votes.any() and self._lessons % _RARELY:
            return
        blocks = self._likeliest(self._rough_scores(curves))
        scores = self._fine_scores(curves, blocks).max(axis=(1, 2))
        blocks = np.unique(blocks[np.argsort(-scores)[:_SIDE_BLOCKS]])
        tried = [self._scored(curves, self._lags(blocks, self._signs * flip)).max() for flip in self._flips]
        self._votes = np.maximum(self._votes + tried - scores.max() - _SIDE_LEAD, 0)
        if self._votes.max() > _SIDE_VOTES:
            self._take_signs(self._signs * self._flips[self._votes.argmax()])

    def step(self, curves: np.ndarray, plane: np.ndarray) -> np.ndarray:
        """plane: (cells,), the log-likelihoods at the calibrated height. Returns (size,) likewise."""
        self._interest *= _INTEREST_KEPT
        self._interest += self._rough_scores(curves)
        blocks = self._likeliest(self._interest)
        scores = self._fine_scores(curves, blocks)
        # A mouth keeps its height, so one that has lately fitted worse is held back.
        self._fits *= _FITS_KEPT
        self._fits[blocks] = fits = self._fits[blocks] + scores.max(axis=2)
        best = (scores - _LOYALTY * (fits.max(axis=1, keepdims=True) - fits)[..., None]).max(axis=1)
        scores = np.zeros(self.size, np.float32)
        scores[: self._cells] = plane
        np.maximum.at(scores, self._slots[blocks].ravel(), best.ravel())
        tops = best.max(axis=1)
        winner, known = tops.argmax(), self._wins[blocks].argmax()
        self._wins *= _WINS_KEPT
        self._wins[blocks[winner]] += max(tops.item(winner), 0)
        if winner != known and tops.item(known) > _EXPLAINS * tops.item(winner):
            self._drop_doubles(scores, blocks, known, tops.item(known))
        return scores

    def _drop_doubles(self, scores: np.ndarray, blocks: np.ndarray, known: np.intp, height: float) -> None:
        """Where the geometry is a little off, some pairs agree on one place and some on another nearby.

        Both then score in the same steps, which two people would not. The one that wins more keeps them.
        """
        gaps_m = np.abs(self._middles[blocks] - self._middles[blocks[known]])
        slots = self._slots[blocks[(gaps_m > _DOUBLE_M[0]) & (gaps_m < _DOUBLE_M[1])]]
        scores[slots] = np.minimum(scores[slots], _EXPLAINS * height)

    def spots(self, curves: np.ndarray, apart_m: float) -> tuple[Spot, Spot]:
        """The best place anywhere, and the best that is `apart_m` from it."""
        blocks = self._likeliest(self._rough_scores(curves))
        scores = self._fine_scores(curves, blocks)
        # A reflection from outside may beat a faint talker by a little, and the rooms' walls are outside.
        scores = np.where(self._slots[blocks][:, None] < self._cells, scores, _OUTSIDE_TRUST * scores)
        found = []
        for _ in range(2):
            index, layer, cell = np.unravel_index(scores.argmax(), scores.shape)
            block = blocks[index]
            place_m = self._places_m[block, cell]
            found.append(
                Spot(self._lookup[block, :, layer, cell], place_m, self._slots[block, cell] >= self._cells)
            )
            near = np.linalg.norm(self._places_m[blocks] - place_m, axis=2) < apart_m
            scores = np.where(near[:, None], -np.inf, scores)
        return found[0], found[1]

    def _rough_scores(self, curves: np.ndarray) -> np.ndarray:
        for shift in _WIDENINGS:
            curves = np.maximum(curves[:-shift], curves[shift:])
        return np.add.reduce(curves.take(self._rough, mode="clip"))

    def _likeliest(self, rough: np.ndarray) -> np.ndarray:
        return np.concatenate([rough.argpartition(-_NEW)[-_NEW:], self._wins.argpartition(-_KNOWN)[-_KNOWN:]])

    def _fine_scores(self, curves: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """(blocks, heights, cells of a block)."""
        if len(missing := blocks[~self._filled[blocks]]):
            self._lookup[missing], self._filled[missing] = self._lags(missing, self._signs), True
        return self._scored(curves, self._lookup[blocks])

    def _lags(self, blocks: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """(blocks, curves, heights, cells of a block). To a mirrored microphone, up is down."""
        lags = self._steering.lags(self._places_m[blocks].reshape(-1, 2), _HEIGHTS_M[:, None] * signs)
        return lags.reshape(*lags.shape[:2], len(blocks), -1).transpose(2, 1, 0, 3)

    @staticmethod
    def _scored(curves: np.ndarray, lags: np.ndarray) -> np.ndarray:
        return np.add.reduce(curves.take(lags, mode="wrap"), axis=1) * _HEIGHT_TRUST - _HEIGHT_COSTS
