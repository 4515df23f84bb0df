"""What the room map needs from a method."""

import heapq
import math
from typing import NamedTuple, Protocol

import numpy as np

from voxloc.maps.rooms.clocks import Clocks
from voxloc.maps.rooms.em import RecursiveSettings

_GOLDEN = (math.sqrt(5) - 1) / 2


class Fit(NamedTuple):
    """How well the audio fits the room: for each pair, and last for the reflections."""

    values: np.ndarray  # (pairs + 1,): near 1 if it does, and near 0 if it does not
    weights: np.ndarray  # (pairs + 1,): half a second of clear speech weighs 1
    outside: float = 0.0  # the same weight, if the sound came from outside the area
    exchanged: np.ndarray | float = (
        0.0  # for each of `Room.twins`: how much better the two fit when exchanged
    )


class Clues(NamedTuple):
    """What a `Judge` reads besides the EM's result."""

    bearings: np.ndarray  # (cells,): the log-likelihood by the pairs alone
    evidence: np.ndarray  # (cells,): and by everything
    odds: np.ndarray  # the speech mask's; then how far the links are trusted, and whether they join boards


class Observation(NamedTuple):
    """One stride of audio, as a method sees it."""

    ratio: np.ndarray  # (observations, centroids), as em.py defines it; those outside the area come last
    speaking: float  # 0..1: how surely anybody is
    worth: float  # 0..1: how much it tells, which is its chance of a place in a long input's summary
    kept: np.ndarray  # what `Evidence.whole` needs of it
    fit: Fit | None
    clues: Clues | None = None


class Readout(Protocol):
    on_score: float  # see `TrackSettings`
    off_score: float

    def step(self, found: np.ndarray, observation: Observation) -> np.ndarray:
        """found: (cells,), from the EM. Returns (cells,) in 0..1: how surely somebody is speaking there."""

    def reset(self) -> None: ...


class Evidence(Protocol):
    steps: int  # in a stride
    settings: RecursiveSettings
    readout: Readout
    cells: np.ndarray | None  # the cell of each centroid, or None if every cell is one
    outside: int  # how many more centroids lie outside the area
    clocks: Clocks | None  # of several boards
    summary_strides: int  # how many a summary may keep

    def step(self, spectra: np.ndarray, trusted: np.ndarray) -> Observation:
        """spectra: (frames, mics, bins). trusted: (pairs,) bool, the pairs to place talkers by."""

    def whole(self, kept: np.ndarray, trusted: np.ndarray, count: int) -> np.ndarray:
        """kept: (strides, ...). Returns (cells,) in 0..1, with a peak for each talker."""

    def reset(self) -> None:
        """Forgets all audio."""


class Sample:
    """Keeps a fair sample of the telling steps of an input of any length, so a quiet talker is not lost."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._heap: list[tuple[float, int, np.ndarray]] = []
        self._seen = 0

    def add(self, observation: Observation) -> None:
        if observation.worth > 0:
            self._seen += 1
            # Weighted reservoir sampling, with evenly spread numbers in place of random ones.
            priority = math.log(self._seen * _GOLDEN % 1) / observation.worth
            push = heapq.heappush if len(self._heap) < self._capacity else heapq.heappushpop
            push(self._heap, (priority, self._seen, observation.kept))

    def stacked(self) -> np.ndarray:
        return np.array([kept for _, _, kept in self._heap])
