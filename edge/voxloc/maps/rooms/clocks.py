"""Learns from the talk how far the boards' clocks are apart, so that links between boards can be used.

A bridge is all the links between two boards. It peaks at the talker's delay plus the clocks' offset, and the
boards' bearings say roughly what that delay is. So each moment of speech votes for an offset, vaguely. The
votes are added up along every steady drift, and all places that people speak from sharpen the same sum.
The drift itself shows sooner, in anybody who stays put.
"""

import numpy as np

from voxloc.clock import RATE_HZ, STEP_S, STEP_SAMPLES
from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.features import LONG_BINS, LONG_HZ, LONG_SIZE
from voxloc.maps.rooms.grid import Blur
from voxloc.maps.rooms.steering import Steering

_VOTE_STRIDES = 6
_DRIFTS = np.linspace(-130e-6, 130e-6, 53) * RATE_HZ  # samples a second
_GRAIN = 2  # samples between the offsets that are tried
_OFFSETS = LONG_SIZE // _GRAIN
_MEMORY_S = 60.0
_RECENT_KEPT = 0.92  # of the curves that show the drift, at each vote
_BEARING_TEMPER, _BRIDGE_TEMPER, _STEADINESS = 0.7, 0.6, 0.003  # from scores to log-odds
_BLUR = 3.5  # samples: heights and poses are not exact
_MISLED = 0.5  # the odds that a vote is for a reflection, or for two talkers mixed
_WORTH = 0.6  # of a vote from a new place
_VISITS, _SAME_PLACE_M = 2.5, 0.25  # so many votes from one place halve the worth of the next
_NEAR = 14  # samples: an offset this close to the truth still places a talker
_DOUBTFUL = 0.5  # links count for nothing until the offset is likelier than this to be near

Shifts = tuple[int | None, ...]


class Clocks:
    def __init__(self, steering: Steering, board_of: np.ndarray, pair_count: int, floor: Floor) -> None:
        """board_of: (mics,). Each link runs from an earlier board to a later one."""
        self._steering, self._count = steering, board_of.max() + 1
        self._ends, self._bridge_of = np.unique(
            board_of[steering.ends[pair_count:]], axis=0, return_inverse=True
        )
        members = self._bridge_of == np.arange(len(self._ends))[:, None]
        self._sum = members.astype(np.float32)
        lags = (steering.lookup - steering.starts[:, None])[pair_count:]
        # (bridges, cells): where each bridge would peak, in all bridges laid end to end.
        self._lags = np.rint(members @ lags / members.sum(axis=1, keepdims=True)).astype(np.intp)
        self._askew = lags - self._lags[self._bridge_of]  # (links, cells)
        self._gather = Blur(floor, _SAME_PLACE_M)
        self._lags += LONG_SIZE * np.arange(len(members))[:, None]
        self._signs = np.eye(self._count)[self._ends[:, 1]] - np.eye(self._count)[self._ends[:, 0]]
        self._blur = np.exp(-0.5 * (2 * np.pi * np.fft.rfftfreq(LONG_SIZE) * _BLUR) ** 2)
        self.reset()

    def reset(self) -> None:
        bridges = len(self._ends)
        # For each drift, by the offset at time 0 before any slip. Offsets wrap around.
        self._votes = np.zeros((bridges, len(_DRIFTS), _OFFSETS), np.float32)
        self._recent = np.zeros((bridges, len(_DRIFTS), LONG_SIZE), np.float32)  # the curves, likewise
        self._steadiness = np.zeros((bridges, len(_DRIFTS)), np.float32)
        self._visits = np.zeros(self._lags.shape[1], np.float32)
        self._offsets, self._drifts, self._trust = np.zeros((3, bridges))
        self._shifts = np.zeros(self._count)
        self._known = np.zeros(bridges, bool)
        self._told: Shifts = ()
        self._time_s = self._decided_s = 0.0
        self._start_vote()

    def _start_vote(self) -> None:
        self._strides, self._speaking = 0, 0.0
        self._bearings = np.zeros(self._lags.shape[1], np.float32)
        self._links = np.zeros((len(self._bridge_of), LONG_BINS), np.complex64)

    def follow(self, number: int, shifts: Shifts) -> None:
        """number: of the latest step. shifts: as `Step` has them."""
        self._time_s = number * STEP_S
        if shifts == self._told:
            return
        self._told, now = shifts, np.array(shifts, float)
        lost = np.isnan(now)
        now[lost] = self._shifts[lost]
        self._offsets -= self._signs @ (now - self._shifts)
        self._shifts, self._known = now, ~lost[self._ends].any(axis=1)
        self._votes[~self._known] = self._recent[~self._known] = self._trust[~self._known] = 0
        if lost.any():
            self._visits *= 0
        self._start_vote()

    def aligned(self, links: np.ndarray) -> np.ndarray:
        """links: (links, LONG_BINS) cross-spectra. Returns them on one clock, as far as that is sure."""
        late_s = (self._offsets + self._drifts * (self._time_s - self._decided_s)) / RATE_HZ
        turns = self._trust[:, None] * np.exp(2j * np.pi * np.outer(late_s, LONG_HZ))
        return links * turns.astype(np.complex64)[self._bridge_of]

    @property
    def trust(self) -> float:
        return float(self._trust.mean())

    def step(self, bearings: np.ndarray, links: np.ndarray, speaking: float) -> None:
        """bearings: (cells,), the pairs' log-likelihood. links: as they were heard."""
        self._bearings += speaking * bearings
        self._links += speaking * links
        self._strides, self._speaking = self._strides + 1, self._speaking + speaking
        if self._strides == _VOTE_STRIDES:
            if self._speaking > 1 or self._time_s - self._decided_s > _MEMORY_S / 8:
                self._vote()
                self._decide()
            self._start_vote()

    def _moved(self) -> np.ndarray:
        """(bridges, drifts): how far each drift, and the slips, have carried an offset by now."""
        return _DRIFTS * self._time_s - (self._signs @ self._shifts)[:, None]

    def _vote(self) -> None:
        steering, bridges = self._steering, len(self._ends)
        places = _odds(_BEARING_TEMPER * self._bearings)
        # Each link is turned to its bridge's middle for the likeliest place, so reflections add up less.
        cell = places.argmax()
        turns = np.exp(2j * np.pi * np.outer(self._askew[:, cell] / RATE_HZ, LONG_HZ)).astype(np.complex64)
        curves = (self._sum @ steering.link_curves(self._links * turns)) * self._known[:, None]
        kept = np.float32(np.exp(-abs(self._time_s - self._decided_s) / _MEMORY_S))
        moved, self._decided_s = self._moved(), self._time_s

        # A still talker's curve slides at just the drift, wherever the talker is.
        slid = _rolled(curves[:, None], np.rint(moved))
        self._steadiness = kept * self._steadiness + np.einsum("bdl,bdl->bd", self._recent, slid)
        self._recent *= _RECENT_KEPT
        self._recent += (1 - _RECENT_KEPT) * slid

        # One place's reflections mislead in the same way each time, so a place is worth less with each vote.
        self._visits *= kept
        worth = _WORTH / (1 + float(places @ self._visits) / _VISITS)
        self._visits += min(self._speaking / _VOTE_STRIDES, 1) * self._gather(places)
        expected = np.bincount(self._lags.ravel(), np.tile(places, bridges), bridges * LONG_SIZE)
        spectra = np.fft.rfft(LONG_SIZE * _odds(_BRIDGE_TEMPER * curves)) * self._blur
        heard = np.fft.irfft(spectra * np.fft.rfft(expected.reshape(bridges, -1)).conj())[:, ::_GRAIN]
        votes = worth * np.log(_MISLED + heard.clip(0), dtype=np.float32)
        self._votes *= kept
        self._votes += _rolled(votes[:, None], np.rint(moved / _GRAIN))

    def _decide(self) -> None:
        votes = self._votes + _STEADINESS * self._steadiness[..., None]
        odds = _odds(votes.reshape(len(votes), -1)).reshape(votes.shape)
        self._drifts = odds.sum(axis=2) @ _DRIFTS
        alone = _rolled(odds, -np.rint(self._moved() / _GRAIN)).sum(axis=1)
        # Offsets add up around any three boards, so each bridge hears from the two others.
        spectra = np.zeros((self._count, self._count, _OFFSETS // 2 + 1), complex)
        spectra[tuple(self._ends.T)] = np.fft.rfft(alone)
        spectra += spectra.conj().swapaxes(0, 1)
        offsets = np.arange(-_NEAR // _GRAIN, _NEAR // _GRAIN + 1)
        for bridge, (first, second) in enumerate(self._ends):
            around = np.fft.irfft(spectra[first] * spectra[:, second]).clip(0) + 1e-6
            joint = alone[bridge] * around.prod(axis=0)
            near = joint.argmax() + offsets
            mass = joint.take(near, mode="wrap") / joint.sum()
            self._trust[bridge] = mass.sum()
            self._offsets[bridge] = (
                _GRAIN * mass @ near / mass.sum() + STEP_SAMPLES
            ) % LONG_SIZE - STEP_SAMPLES
        self._trust = ((self._trust - _DOUBTFUL) / (1 - _DOUBTFUL)).clip(0) * self._known


def _rolled(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """rows: (bridges, 1 or drifts, lags). Returns each from its start, (bridges, drifts), wrapped."""
    bridges, count, size = rows.shape
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(rows, 2), size, axis=2)
    return windows[np.arange(bridges)[:, None], np.arange(count), starts.astype(np.intp) % size]


def _odds(log_odds: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(log_odds - log_odds.max(axis=-1, keepdims=True), -30))
    return odds / odds.sum(axis=-1, keepdims=True)
