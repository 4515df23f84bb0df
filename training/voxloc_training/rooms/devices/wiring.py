"""Chooses the pairs and the links of a room that has several boards."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from voxloc.maps.rooms.model import MAX_PAIR_WIDTH_M, PAIRS_OF_BOARD, Pairs

_LINKS_OF_BRIDGE = 4
_MICS_OF_BOARD = 6


class Wiring(NamedTuple):
    used: list[tuple[int, ...]]  # of each board's microphones
    pairs: Pairs  # these two count the used microphones of one board after another
    links: np.ndarray  # (links, 2)


def wire(boards_m: Sequence[np.ndarray]) -> Wiring:
    """boards_m: each (mics, 3), with two microphones close enough to pair."""
    used, pairs, members = [], [], list[np.ndarray]()
    for mics_m in boards_m:
        own, start = _pairs(mics_m), sum(map(len, members))
        used.append(mics := tuple(sorted({mic for pair in own for mic in pair})))
        pairs += [(start + mics.index(first), start + mics.index(second)) for first, second in own]
        members.append(start + np.arange(len(mics)))
    links = {
        (
            int(first[turn * len(first) // _LINKS_OF_BRIDGE]),
            int(second[turn * len(second) // _LINKS_OF_BRIDGE]),
        )
        for first, second in itertools.combinations(members, 2)
        for turn in range(_LINKS_OF_BRIDGE)
    }
    return Wiring(used, tuple(pairs), np.array(sorted(links)))


def _pairs(mics_m: np.ndarray) -> list[tuple[int, int]]:
    """Wide pairs that share no microphone come first, since only those get weights of their own."""
    gaps_m = np.linalg.norm(mics_m[:, None] - mics_m, axis=-1).round(4)
    left = [
        pair for pair in itertools.combinations(range(len(mics_m)), 2) if gaps_m[pair] <= MAX_PAIR_WIDTH_M
    ]
    uses, chosen = np.zeros(len(mics_m)), list[tuple[int, int]]()
    while left and len(chosen) < PAIRS_OF_BOARD:
        pair = max(left, key=lambda pair: (-uses[list(pair)].sum(), gaps_m[pair]))
        chosen.append(pair)
        uses[list(pair)] += 1
        full = np.count_nonzero(uses) >= _MICS_OF_BOARD
        left = [other for other in left if other != pair and (not full or uses[list(other)].all())]
    return chosen
