"""Decides who is speaking now, among the places that the EM has lately found.

Somebody who faces away, or speaks under another, shows only faintly in any one stride. A reflection or a
clatter may show strongly. So each place is described by how it has scored over several spans of time, and a
small network weighs that up.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.courses import Courses
from voxloc.maps.rooms.em import SEPARATION_M
from voxloc.maps.rooms.evidence import Observation
from voxloc.maps.rooms.grid import Blur, cells_m

WEIGHTS_PATH = Path(__file__).with_name("judge.npz")
_REACH_M, _WIDE_M = 0.08, 0.22
_CANDIDATES = 6
_LEAST = 2e-3  # of the mix that `_WHERE` makes
# Running means: of what, and how much of each is kept at a stride.
_NEAR, _WIDE, _UNSPOKEN, _VOICED, _BEARINGS, _EVIDENCE = range(6)
_SOURCES, _KEPT = map(
    np.array,
    zip(
        *[(_NEAR, kept) for kept in (0.0, 0.5, 0.8, 0.94, 0.99)],
        *[(_WIDE, kept) for kept in (0.6, 0.95)],
        (_UNSPOKEN, 0.99),
        (_VOICED, 0.94),
        *[(_BEARINGS, kept) for kept in (0.5, 0.85, 0.97)],
        *[(_EVIDENCE, kept) for kept in (0.5, 0.85, 0.97)],
        strict=True,
    ),
)
_SHARES = int(np.sum(_SOURCES < _BEARINGS))  # the means of shares come first, then those of log-likelihoods
_WHERE = np.array([0.5, 0.3, 0.2, 0.3, 0.3], np.float32)  # of the first means: together they place a talker
_FAINT, _KNOWN = 0.3, 0.003  # a place with lower odds is left off the map: a new one, and a talker's
_ROUGH_M = 0.3  # how far a course may lead from its cell
_SPEECH = 0.75  # the speech mask's odds, below which all scores fall
_HELD, _FILLED_POWER, _HELD_M = 0.995, 0.13, 0.12  # see `Judge.step`
# A new place this near a talker is mostly a double, which an error of the geometry or a steady pitch makes.
_NEAR_M, _DOUBLE_POWER = (SEPARATION_M, 0.75), 6
_ODDS_KEPT = np.array([[0.0], [0.6], [0.92]], np.float32)


@cache
def bundled_weights() -> Mapping[str, np.ndarray]:
    with np.load(WEIGHTS_PATH) as file:
        return dict(file)


class Finder:
    """Finds the likeliest places, and what the network reads of each."""

    def __init__(self, floor: Floor) -> None:
        self._floor, self.places = floor, cells_m(floor) @ [1, 1j]
        self._near, self._wide = Blur(floor, _REACH_M), Blur(floor, _WIDE_M)
        self._kept = _KEPT.astype(np.float32)[:, None]
        self._gains = (1 - self._kept) * np.eye(_EVIDENCE + 1, dtype=np.float32)[_SOURCES]
        self.reset()

    def reset(self) -> None:
        self._means = np.zeros((len(_KEPT), self._floor.cells), np.float32)
        self._odds = np.zeros(1, np.float32)
        self._strides = 0

    def step(self, found: np.ndarray, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        """Returns their cells, likeliest first, and their features: (places, features)."""
        speaking, clues = observation.speaking, observation.clues
        assert clues
        near, sureness = self._near(found), max(clues.odds[:2].tolist())
        news = np.array([near, self._wide(found), near, near, clues.bearings, clues.evidence])
        news[_BEARINGS:] -= np.add.reduce(news[_BEARINGS:], axis=1, keepdims=True) / len(found)
        news *= np.array(
            [speaking, speaking, 1 - sureness, speaking * clues.odds[4], speaking, speaking], "f"
        )[:, None]
        news += np.float32(1e-9)  # denormal numbers are slow
        means = self._means
        means *= self._kept
        means += self._gains @ news
        outside = observation.ratio[0, len(found) :].sum() / observation.ratio.size
        odds = np.append(clues.odds, (speaking * found.sum(), speaking * outside))
        self._odds = odds + _ODDS_KEPT * (self._odds - odds)
        self._strides += 1

        where = _WHERE @ means[: len(_WHERE)]
        cells = self._likeliest(where)
        own, tops = means[:, cells], means.max(axis=1, keepdims=True)
        gaps_m = np.abs(self.places[cells, None] - self.places[cells]) + np.diag(np.full(len(cells), 9.0))
        heights = where[cells]
        # A reflection or a stale place lies near a stronger one.
        rivals = [(heights * np.exp(-gaps_m / reach_m)).sum(axis=1) for reach_m in (0.3, 1.5)]
        shares = np.concatenate([own[:_SHARES], [heights, *rivals]])
        shared = np.concatenate(
            [
                self._odds.ravel(),
                np.arcsinh(tops[_SHARES:, 0]),
                np.sqrt(tops[: len(_WHERE), 0]),
                [1 / self._strides**0.5],
            ]
        )
        features = [
            0.4 * np.log(shares + 1e-3) + 1.4,
            own[_SHARES:] / (tops[_SHARES:] + 0.2),
            np.repeat(shared[:, None], len(cells), axis=1),
        ]
        return cells, np.concatenate(features, dtype=np.float32).T

    def _likeliest(self, where: np.ndarray) -> np.ndarray:
        chosen: list[int] = []
        for cell in sorted(
            self._floor.summits(where, max(_LEAST, 0.01 * where.max())), key=where.item, reverse=True
        ):
            if all(abs(self.places[cell] - self.places[other]) > SEPARATION_M for other in chosen):
                chosen.append(cell)
                if len(chosen) == _CANDIDATES:
                    break
        return np.array(chosen, np.intp)


class Judge:
    def __init__(self, floor: Floor, boards: bool) -> None:
        """boards: small ones, on separate clocks. Their evidence is fainter than that of pairs."""
        self.on_score, self.off_score = (0.55, 0.35) if boards else (0.65, 0.6)
        self._weights, self._finder, self._courses = bundled_weights(), Finder(floor), Courses(floor)
        self._width_m = max(_REACH_M, floor.cell_m)
        self._x_m = self._finder.places[: floor.columns].real.astype(np.float32)
        self._y_m = self._finder.places[:: floor.columns].imag.astype(np.float32)
        self.reset()

    def reset(self) -> None:
        self._talkers: list[tuple[complex, float]] = []
        self._finder.reset()
        self._courses.reset()

    def step(self, found: np.ndarray, observation: Observation) -> np.ndarray:
        (cells, x), weights = self._finder.step(found, observation), self._weights
        for layer in ("first", "second"):
            x = np.maximum(x @ weights[layer] + weights[f"{layer}_bias"], 0)
        odds = 0.5 + 0.5 * np.tanh(0.5 * (x @ weights["last"] + weights["last_bias"]))
        self._courses.add(max(observation.speaking, 1e-3) * found)
        assert observation.clues
        odds *= min(max(observation.clues.odds[:2].tolist()) / _SPEECH, 1)
        # A stride that another talker fills is no sign that this one has stopped.
        kept = _HELD * min(observation.speaking * float(found.sum()), 1) ** _FILLED_POWER
        before, self._talkers = self._talkers, []
        scores = np.zeros((len(self._y_m), len(self._x_m)), np.float32)
        for cell, score in zip(cells.tolist(), odds.ravel().tolist(), strict=True):
            rough = complex(self._finder.places[cell])
            held = any(kept * old > _FAINT and abs(at - rough) < _ROUGH_M for at, old in before)
            if score > _FAINT or (held and score > _KNOWN):
                place = self._courses.place(cell)
                own = max([old for at, old in before if abs(at - place) < _HELD_M], default=0.0)
                if own < self.off_score and any(
                    old > self.off_score and _NEAR_M[0] < abs(at - place) < _NEAR_M[1] for at, old in before
                ):
                    score **= _DOUBLE_POWER
                score = max(score, kept * own)
                self._talkers.append((place, score))
                across, along = self._bell(self._y_m, place.imag), self._bell(self._x_m, place.real)
                np.maximum(scores, (score * across)[:, None] * along, out=scores)
        return scores.ravel()

    def _bell(self, cells_m: np.ndarray, at_m: float) -> np.ndarray:
        """A Gaussian, from whose three highest cells its middle is read back exactly. The highest is 1."""
        squares = np.square((cells_m - at_m) / self._width_m)
        return np.exp(-0.5 * np.minimum(squares - squares.min(), 60))
