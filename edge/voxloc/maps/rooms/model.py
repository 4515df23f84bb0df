"""What a calibration knows about a room.

A pair (i, j) is two microphones close together, and a link is two that are far apart. Both index
`Room.channels`. Their path difference is the distance from the talker to j minus that to i.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from voxloc.audio.spectra import StftSettings
from voxloc.geometry.boards import Board, mic_boards
from voxloc.geometry.spaces import Floor

MAX_PAIRS = 16
PAIRS_OF_BOARD = 6  # of each of several boards
MAX_LINKS = 32
MAX_CELLS = 6400
MAX_POINTS = 1000
MAX_PAIR_WIDTH_M = 0.5

# A short window parts the direct sound from the first reflections. 190-7250 Hz.
DIRECT_STFT = StftSettings(size=256, hop=128, first_bin=3, stop_bin=117)
# The paper's analysis. 150-1500 Hz.
IRTF_STFT = StftSettings(size=1024, hop=256, first_bin=10, stop_bin=97)

Pairs = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class DirectPaths:
    """The fitted geometry, from which direct-path centroids follow for any grid."""

    mics_m: np.ndarray  # (mics, 3), with z measured from the height of the mouths
    sound_m_per_s: float
    links: np.ndarray  # (links, 2)
    spread_m: np.ndarray  # (pairs + links,): how far each path difference strays from the geometry
    pair_weight: np.ndarray  # (pairs,): 0 for a pair that hears no direct path
    usual_fit: np.ndarray  # (pairs,): the share of held-out points at which each pair agreed


@dataclass(frozen=True)
class Fingerprints:
    """How the room's reflections arrive from each calibration point."""

    points_m: np.ndarray  # (points, 2)
    whitening: np.ndarray  # (bins, mics, mics) complex: takes out what all points have in common
    vectors: np.ndarray  # (bins, points, mics) complex, of unit length after whitening
    baseline: np.ndarray  # (bands, points): each point's match with sound from elsewhere
    gain: float  # from a match to a log-likelihood
    usual_match: float  # how well held-out points matched


@dataclass(frozen=True)
class Centroids:
    """The paper's mixture: an RTF for each labelled and unlabelled point."""

    points_m: np.ndarray  # (points, 2)
    rtf: np.ndarray  # (points, pairs, bins) complex
    variance: float  # σ²


@dataclass(frozen=True)
class Room:
    """Either `direct`, perhaps with `fingerprints`, or `centroids`."""

    channels: tuple[int, ...]
    pairs: Pairs
    floor: Floor
    error_m: float  # on held-out labelled points
    direct: DirectPaths | None = None
    fingerprints: Fingerprints | None = None
    centroids: Centroids | None = None
    boards: tuple[Board, ...] = ()  # with `direct`: then `channels` counts one board's `used` after another's

    @property
    def board_of(self) -> np.ndarray:
        """(mics,)."""
        return mic_boards(self.boards) if self.boards else np.zeros(len(self.channels), np.intp)

    @property
    def pair_boards(self) -> np.ndarray:
        """(pairs,)."""
        return self.board_of[np.array(self.pairs)[:, 0]]

    @property
    def twins(self) -> list[tuple[int, int]]:
        """Every two boards that are built alike, and so can be mistaken for each other."""
        alike = [(board.used, board.array.channels) for board in self.boards]
        return [(a, b) for a, b in itertools.combinations(range(len(alike)), 2) if alike[a] == alike[b]]

    @property
    def stft(self) -> StftSettings:
        return DIRECT_STFT if self.direct else IRTF_STFT

    @property
    def feature(self) -> str:
        return "direct" if self.direct else "irtf"

    def pair_name(self, pair: int | np.integer) -> str:
        return "-".join(str(self.channels[mic]) for mic in self.pairs[pair])
