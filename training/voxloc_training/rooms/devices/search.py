"""Searches for the boards' poses.

Bearings alone leave them loose by decimetres and degrees. The delays between boards fix them, but each
bridge's curve has many peaks, and the direct path's is often not the highest. So every pair of turns for
the two measured boards is tried, and the best few are refined while the curves are sharpened step by step.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from voxloc.clock import RATE_HZ, SOUND_M_PER_S
from voxloc.geometry.boards import mic_boards
from voxloc.maps.rooms.features import LONG_HZ, LONG_SIZE
from voxloc_training.rooms.devices.folder import Walk
from voxloc_training.rooms.devices.gaps import measure_gaps
from voxloc_training.rooms.devices.poses import DRIFT, LATE, TURN, Fitter, Guess, X, Y, bridges
from voxloc_training.rooms.devices.sightings import AZIMUTHS, Sightings, own_mics_m

_TURNS = 72
_SEARCH_PIECES = 100
_REACH_M = (0.3, 12.0)  # of a walker from a board
_BEARING_ERROR = np.radians(4.0)
_SHORTLIST, _REFINED = 300, 7
_PINNED_SURVEYS, _PINNED = (
    4,
    5,
)  # how many surveys are tried against the reverberation, and each in how many ways
_FIT_WORTH = 8.0  # of a survey's score, against that of its gaps
_SURE = 5.2  # for each bridge: chance alone reaches about 4.5
_OTHER_LATE = 30  # samples
_OTHER_TURN = np.radians(7)
_DRIFTS = np.linspace(-120e-6, 120e-6, 7) * RATE_HZ
_GRAIN = 6  # samples between the offsets that are tried
_WIDTHS = (16, 12, 9, 7, 5, 4, 3, 2.5, 2)  # samples: how far from its expected lag a peak is looked for


class Survey(NamedTuple):
    guess: Guess
    agreeing: np.ndarray  # (boards,): the share of the walk in which each one's bearing fits
    clarity: np.ndarray  # (bridges,): the mean height of each one's curve at its expected lag
    pinned: bool = False  # by the reverberation: see gaps.py

    @property
    def score(self) -> float:
        return float(self.clarity.mean() + self.agreeing.mean())


def survey(
    walk: Walk, sightings: Sightings, turns: np.ndarray, progress: Callable[[Sequence[int]], Iterable[int]]
) -> Survey | None:
    """turns: (boards,), as marks show them, or NaN. None if the measured boards' bearings never meet."""
    search, chosen = _Search(walk, sightings, turns), list[Guess]()
    for _, guess in sorted(map(search.timed, search.starts()), key=lambda start: -start[0]):
        apart = [np.angle(np.exp(1j * (guess.poses - other.poses)[:, TURN])) for other in chosen]
        if all(np.abs(each).max() > _OTHER_TURN for each in apart):
            chosen.append(guess)

    surveys = []
    for index in progress(range(min(len(chosen), _REFINED))):
        # A better path may show that a clock was locked to a reflection.
        first = search.refined(chosen[index])
        surveys += [first, search.refined(search.timed(search.steadied(first.guess))[1])]
    surveys.sort(key=lambda one: -one.score)
    for loose in _distinct(surveys)[:_PINNED_SURVEYS]:
        tried = [
            (gaps.score, search.pinned(loose.guess, gaps.poses))
            for gaps in measure_gaps(walk, sightings, loose.guess, _PINNED)
        ]
        sure, best = max(tried, key=lambda both: both[0] + _FIT_WORTH * both[1].score)
        if sure + _FIT_WORTH * min(best.score - loose.score, 0) > _SURE * len(loose.clarity) ** 0.5:
            return best
    return surveys[0] if surveys else None


def _distinct(surveys: list[Survey]) -> list[Survey]:
    """Those whose clocks differ from all before them."""
    late = [one.guess.poses[:, LATE] for one in surveys]
    return [
        one
        for at, one in enumerate(surveys)
        if all(np.abs(late[at] - other).max() > _OTHER_LATE for other in late[:at])
    ]


class _Search:
    def __init__(self, walk: Walk, sightings: Sightings, turns: np.ndarray) -> None:
        self._turns = turns
        self._walk, self._sightings, self._count = walk, sightings, len(walk.boards)
        self._fitter, self._ends = Fitter(walk.boards, turns, sightings.times_s), bridges(self._count)
        curves = sightings.bearings - sightings.bearings.mean(axis=2, keepdims=True)
        # A bearing's error goes as one over its peak, which is low while the talker faces away.
        heights = (curves.max(axis=2) / (np.median(curves.max(axis=2)) + 1e-9)).clip(0.01, 4)
        self._smooth = gaussian_filter1d(curves * heights[..., None], 2.5, axis=0).argmax(axis=2) * (
            2 * np.pi / AZIMUTHS
        )
        self._sureness = gaussian_filter1d(heights**2, 2.5, axis=0) ** 0.5
        self._azimuths = curves.argmax(axis=2) * (2 * np.pi / AZIMUTHS)
        self._azimuth_errors = _BEARING_ERROR / heights
        self._link_ends = mic_boards(walk.boards)[walk.wiring.links]
        self._members = (self._link_ends == self._ends[:, None]).all(axis=2).astype(np.float32)
        self._slipped = np.diff((sightings.shifts - sightings.shifts[0])[:, self._ends], axis=2)[..., 0]
        self._votes = np.log(
            0.7 + gaussian_filter1d(self._peaks(self._curves(self._smooth)), 10, mode="wrap")
        )[..., ::_GRAIN].astype("f")

    def _curves(self, azimuths: np.ndarray) -> np.ndarray:
        """(pieces, bridges, lags), in standard deviations: between the boards, each steered that way."""
        mics = own_mics_m(self._walk)[:, :2] @ [1, 1j]
        early_s = (
            0.95 * (mics * np.exp(-1j * azimuths[:, mic_boards(self._walk.boards)])).real / SOUND_M_PER_S
        )
        late_s = (
            -np.diff(early_s[:, self._walk.wiring.links], axis=2)[..., 0]
            - self._slipped @ self._members / RATE_HZ
        )
        turns = np.exp(2j * np.pi * (late_s[..., None] * LONG_HZ).astype(np.float32))
        curves = np.fft.irfft(self._members @ (self._sightings.links * turns), LONG_SIZE)
        return curves / (
            np.sqrt(3) * curves.std(axis=2, keepdims=True) + 1e-20
        )  # most lags hold next to nothing

    @staticmethod
    def _peaks(curves: np.ndarray) -> np.ndarray:
        peaks = np.maximum(curves, 0) ** 4
        return peaks / (3 * peaks.mean(axis=2, keepdims=True) + 1e-20)

    def starts(self) -> list[Guess]:
        """The path is where the two measured boards' bearings cross, and the other boards follow from it."""
        boards, usual = self._walk.boards, self._fitter.usual
        centres = usual[:, X] + 1j * usual[:, Y]
        placed = [ends for ends in self._ends if all(boards[end].xy_m is not None for end in ends)]
        first, second = max(placed, key=lambda ends: abs(centres[ends[0]] - centres[ends[1]]))
        circle = np.arange(_TURNS) * (2 * np.pi / _TURNS)
        tried = [circle if np.isnan(turn) else [turn] for turn in self._turns[[first, second]]]
        turns = np.stack(np.meshgrid(*tried)).reshape(2, -1, 1)
        one, other = np.exp(1j * (self._smooth[:, [first, second]].T[:, None] + turns))
        between, sine = centres[second] - centres[first], (one.conj() * other).imag + 1e-9
        ranges_m = np.array([(np.conj(between) * other).imag, (np.conj(between) * one).imag]) / sine
        meet = ((ranges_m > _REACH_M[0]) & (ranges_m < _REACH_M[1])).all(axis=0)
        kept = meet.mean(axis=1) > min(0.75, 0.9 * meet.mean(axis=1).max())
        paths, meet = (centres[first] + one * ranges_m[0])[kept], meet[kept]
        poses = np.repeat(usual[None], len(paths), axis=0)
        poses[:, [first, second], TURN] = turns[:, kept, 0].T
        cost, some = np.zeros(len(paths)), slice(None, None, max(len(self._smooth) // _SEARCH_PIECES, 1))
        for board in set(range(self._count)) - {first, second}:
            errors = (
                _BEARING_ERROR
                * np.linalg.norm(1 / self._sureness[some][:, [first, second, board]], axis=1)
                / 2
            )
            centre, poses[:, board, TURN], own = _resected(
                paths[:, some], meet[:, some], self._smooth[some, board], errors
            )
            if boards[board].xy_m is None:
                poses[:, board, X], poses[:, board, Y] = centre.real, centre.imag
            if not np.isnan(self._turns[board]):
                poses[:, board, TURN] = self._turns[board]
            cost += own
        times_s = self._sightings.times_s
        return [
            Guess(poses[index], np.interp(times_s, times_s[meet[index]], paths[index, meet[index]]))
            for index in np.argsort(cost)[:_SHORTLIST]
        ]

    def timed(self, guess: Guess) -> tuple[float, Guess]:
        """With the clocks that suit the bridges best, and their score."""
        poses, times_s = guess.poses.copy(), self._sightings.times_s - self._sightings.times_s.mean()
        poses[:, [LATE, DRIFT]] = 0
        lags = self._fitter.expected(Guess(poses, guess.path))[:, self._count :]
        size = self._votes.shape[2]
        windows = np.lib.stride_tricks.sliding_window_view(np.tile(self._votes, 2), size, axis=2)
        starts = (
            np.rint((lags + np.multiply.outer(_DRIFTS, times_s)[..., None]) % LONG_SIZE / _GRAIN).astype(int)
            % size
        )
        scores = windows[np.arange(len(lags))[:, None], np.arange(lags.shape[1]), starts].mean(axis=1)
        # Each further board takes the clock that suits its bridges to those before it.
        drifts, offsets, total = np.zeros(self._count, int), np.zeros(self._count, int), 0.0
        tried = np.arange(len(_DRIFTS)) - len(_DRIFTS) // 2
        for board in range(1, self._count):
            own = sum(
                np.roll(
                    scores[(tried - drifts[other] - tried[0]).clip(0, len(tried) - 1), bridge],
                    offsets[other],
                    axis=1,
                )
                for bridge, (other, last) in enumerate(self._ends)
                if last == board
            )
            drift, offsets[board] = np.unravel_index(np.argmax(own), np.shape(own))
            drifts[board], total = tried[drift], total + float(np.max(own))
        poses[:, LATE] = (offsets * _GRAIN + LONG_SIZE / 2) % LONG_SIZE - LONG_SIZE / 2
        poses[:, DRIFT] = _DRIFTS[drifts - tried[0]]
        return total, Guess(poses, guess.path)

    def steadied(self, guess: Guess) -> Guess:
        """Fitted to the bearings alone."""
        ignored = np.full((len(guess.path), len(self._ends)), 1e9)
        for _ in range(6):
            guess = self._step(guess, 0 * ignored, ignored)
        return guess

    def _step(self, guess: Guess, lags: np.ndarray, errors: np.ndarray) -> Guess:
        found, errors = (
            np.column_stack([self._azimuths, lags]),
            np.column_stack([self._azimuth_errors, errors]),
        )
        return self._fitter.improved(guess, found, errors)

    def pinned(self, guess: Guess, poses: np.ndarray) -> Survey:
        """With those places and clocks. The path moves so as to keep the lags that it has found."""
        search, lags = copy.copy(self), self._fitter.expected(guess)[:, self._count :]
        search._fitter, guess = self._fitter.pinned(poses), Guess(poses, guess.path)
        for error in (30, 15, 8, 4, 2):
            guess = search._step(guess, lags, np.full_like(lags, error))
        return search.refined(guess, _WIDTHS[3:])._replace(pinned=True)

    def refined(self, guess: Guess, widths: Sequence[float] = _WIDTHS) -> Survey:
        fitter, count = self._fitter, self._count
        for width in widths:
            if width in widths[::4]:
                curves = self._curves(fitter.expected(guess)[:, :count])
                peaks = self._peaks(curves)
            for _ in range(2):
                lags = fitter.expected(guess)[:, count:, None]
                near = np.rint(lags).astype(int) + np.arange(-round(3 * width), round(3 * width) + 1)
                mass = (
                    np.take_along_axis(peaks, near % LONG_SIZE, axis=2)
                    * np.exp(-0.5 * ((near - lags) / width) ** 2)
                    + 1e-9
                )
                total = mass.sum(axis=2)
                found = (mass * near).sum(axis=2) / total
                # A faint peak may be chance, and counts for little.
                errors = 0.5 * width * np.sqrt(1 + 2.5 * width / total)
                guess = self._step(guess, found, errors)
        expected = fitter.expected(guess)
        heights = np.take_along_axis(
            curves, np.rint(expected[:, count:, None]).astype(int) % LONG_SIZE, axis=2
        )
        misses = np.angle(np.exp(1j * (self._azimuths - expected[:, :count])))
        return Survey(
            guess, (np.abs(misses) < 2.5 * _BEARING_ERROR).mean(axis=0), heights[..., 0].mean(axis=0)
        )


def _resected(
    paths: np.ndarray, known: np.ndarray, azimuths: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre and turn from which each path, (paths, pieces), is seen at those azimuths; and the misfit.

    With u = exp(-j turn) and v = centre u, (place u - v) exp(-j azimuth) is real, which is linear in u and v.
    """
    back = np.exp(-1j * azimuths) * np.ones_like(paths)
    terms = np.stack([(paths * back).imag, (paths * back).real, -back.imag, -back.real], axis=-1)
    weights = known.astype(float)
    for _ in range(6):
        square = (terms * weights[..., None]).swapaxes(1, 2) @ terms
        solved = -np.linalg.solve(square[:, 2:, 2:] + 1e-9 * np.eye(2), square[:, 2:, :2])
        u = np.linalg.eigh(square[:, :2, :2] + square[:, :2, 2:] @ solved)[1][..., :1]
        u, v = u[..., 0] @ [1, 1j], (solved @ u)[..., 0] @ [1, 1j]
        seen = (paths * u[:, None] - v[:, None]) * back
        flip = np.where(np.median(seen.real, axis=1) < 0, -1, 1)
        squares = (np.angle(seen * flip[:, None]) / errors) ** 2
        weights = known / (1 + squares) / errors**2 / (np.abs(seen) ** 2 + 0.25)
    return v / u, -np.angle(u * flip), np.where(known, np.log1p(squares), 2).mean(axis=1)
