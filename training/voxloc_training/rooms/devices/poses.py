"""Fits the boards' places, turns and clocks, and the walker's path, to bearings and delays all at once."""

import copy
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from voxloc.clock import RATE_HZ, SOUND_M_PER_S
from voxloc.geometry.boards import Board

# The columns of `Guess.poses`. z counts from the mouth, and the clock's two count samples.
X, Y, Z, TURN, LATE, DRIFT = range(6)
SAMPLES_PER_M = RATE_HZ / SOUND_M_PER_S
# These errors are smaller than the real ones, since neighbouring pieces of a walk err alike.
_MEASURED_M = 0.005  # of a place that the user gave
_HEIGHTS_M, _HEIGHT_SPREAD_M = (
    (-0.4, 0.9),
    0.06,
)  # of a board that faces up or sideways, and of one that faces down
_MARKED = np.radians(0.2)  # of a turn that marks show
_DRIFT = 80e-6 * RATE_HZ
_SWERVE = 0.5  # how much a walker's speed changes in a second, in m/s
_DAMPING = (4, 4, 4, 20, 1e-6, 1e-6)  # of each column: it keeps a step short where little is known
_NUDGE = 1e-5


class Guess(NamedTuple):
    poses: np.ndarray  # (boards, 6)
    path: np.ndarray  # (pieces,) complex

    @property
    def centres(self) -> np.ndarray:
        return self.poses[:, X] + 1j * self.poses[:, Y]


def bridges(count: int) -> np.ndarray:
    """(bridges, 2) boards."""
    return np.array(list(itertools.combinations(range(count), 2)))


def usual_poses(boards: Sequence[Board], turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What is known beforehand, and its error: each (boards, 6). turns: as marks show them, or NaN."""
    poses, errors = np.zeros((len(boards), 6)), np.full((len(boards), 6), 1e3)
    for pose, error, board in zip(poses, errors, boards, strict=True):
        if board.xy_m is not None:
            pose[[X, Y]], error[[X, Y]] = (board.xy_m.real, board.xy_m.imag), _MEASURED_M
        pose[Z] = _HEIGHTS_M[bool(board.array.facing and board.array.facing[2] < 0)]
    marked = ~np.isnan(turns)
    poses[marked, TURN], errors[marked, TURN] = turns[marked], _MARKED
    errors[:, [Z, DRIFT]] = _HEIGHT_SPREAD_M, _DRIFT
    errors[0, [LATE, DRIFT]] = 1e-3  # the first board keeps the time
    return poses, errors


class Fitter:
    def __init__(self, boards: Sequence[Board], turns: np.ndarray, times_s: np.ndarray) -> None:
        self.usual, self._errors = usual_poses(boards, turns)
        self._count, self._times_s = len(boards), times_s - times_s.mean()
        self._first, self._second = bridges(len(boards)).T
        gaps_s = np.diff(times_s)
        speeds = sparse.diags_array(
            [-1 / gaps_s, 1 / gaps_s], offsets=[0, 1], shape=(len(gaps_s), len(times_s))
        ).tocsr()
        swerves = sparse.diags_array(1 / (_SWERVE * np.sqrt((gaps_s[1:] + gaps_s[:-1]) / 2))) @ (
            speeds[1:] - speeds[:-1]
        )
        self._smoothness = swerves.T @ swerves

    def pinned(self, poses: np.ndarray) -> "Fitter":
        """One that holds the boards at these places, and their clocks at these values."""
        other, columns = copy.copy(self), [X, Y, LATE, DRIFT]
        other.usual, other._errors = self.usual.copy(), self._errors.copy()
        other.usual[:, columns], other._errors[:, columns] = (
            poses[:, columns],
            (_MEASURED_M, _MEASURED_M, 0.1, 0.003),
        )
        return other

    def expected(self, guess: Guess) -> np.ndarray:
        """(pieces, boards + bridges): the boards' own azimuths in radians, then the lags in samples."""
        away, poses = guess.path[:, None] - guess.centres, guess.poses
        arrivals = SAMPLES_PER_M * np.hypot(np.abs(away), poses[:, Z])
        arrivals += poses[:, LATE] + np.outer(self._times_s, poses[:, DRIFT])
        return np.column_stack(
            [np.angle(away) - poses[:, TURN], arrivals[:, self._second] - arrivals[:, self._first]]
        )

    def misses(self, found: np.ndarray, expected: np.ndarray) -> np.ndarray:
        misses = found - expected
        misses[:, : self._count] = np.angle(np.exp(1j * misses[:, : self._count]))
        return misses

    def improved(self, guess: Guess, found: np.ndarray, errors: np.ndarray) -> Guess:
        """One Gauss-Newton step with a Cauchy loss. found, errors: as `expected` gives them."""
        expected, (poses, path) = self.expected(guess), guess
        scaled = self.misses(found, expected) / errors
        roots = 1 / (errors * np.sqrt(1 + scaled**2 / 4))

        def slope(other: Guess) -> np.ndarray:
            return roots * self.misses(self.expected(other), expected) / _NUDGE

        rows, pieces = np.arange(expected.size), np.repeat(np.arange(len(path)), expected.shape[1])
        by_path = [
            sparse.coo_array((slope(Guess(poses, path + _NUDGE * unit)).ravel(), (rows, pieces)))
            for unit in (1, 1j)
        ]
        nudges = _NUDGE * np.eye(poses.size).reshape(-1, *poses.shape)
        by_pose = np.column_stack([slope(Guess(poses + nudge, path)).ravel() for nudge in nudges])
        slopes = sparse.hstack([*by_path, sparse.coo_array(by_pose)]).tocsr()
        # The unknowns are the path's x, its y, and then the poses.
        prior = sparse.block_diag([self._smoothness] * 2 + [sparse.diags_array(self._errors.ravel() ** -2)])
        strayed = np.concatenate([path.real, path.imag, (poses - self.usual).ravel()])
        damping = sparse.diags_array(np.append(np.ones(2 * len(path)), np.tile(_DAMPING, len(poses))))
        pull = slopes.T @ (roots * scaled * errors).ravel() - prior @ strayed
        move = spsolve((slopes.T @ slopes + prior + damping).tocsc(), pull)
        x, y, rest = np.split(move, [len(path), 2 * len(path)])
        return Guess(poses + rest.reshape(poses.shape), path + x + 1j * y)
