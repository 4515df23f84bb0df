"""Works out from the recordings which channels are close enough to pair.

Averaged over source positions, the coherence of two microphones d apart follows sinc(2 f d / c).
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from voxloc.audio.spectra import StftSettings
from voxloc.errors import UsageError, VoxlocError
from voxloc.geometry.waves import diffuse_coherence
from voxloc.maps.rooms.features import unit
from voxloc.maps.rooms.model import MAX_PAIR_WIDTH_M, MAX_PAIRS, Pairs
from voxloc_training.rooms.clocks import on_one_clock
from voxloc_training.rooms.folder import Folder

PAIRS_PER_BOARD = 8
_STFT = StftSettings(size=512, hop=512, first_bin=4, stop_bin=160)
_WIDTHS_M = np.geomspace(0.005, 2.0, 120)
_RECORDINGS = 24
_CLOCK_RECORDINGS, _CLOCK_SAMPLES = 8, 48_000
_LEAST_COHERENCE = 0.3
_LOW_BINS, _LEAST_LOW_COHERENCE = slice(6), 0.2  # 125 to 280 Hz
_BOARD_M = 0.25  # further apart than this, two channels pair up only if they are each other's nearest


@dataclass(frozen=True)
class Rig:
    channels: tuple[int, ...]
    pairs: Pairs  # indices into `channels`
    widths_m: np.ndarray  # (pairs,), rough
    clocks: np.ndarray  # (mics,): microphones that one device recorded have the same number
    notes: list[str]

    @property
    def groups(self) -> np.ndarray:
        """(mics,): microphones that pairs join have the same number."""
        return _groups(self.pairs, len(self.channels))


def parse_pairs(text: str) -> Pairs:
    try:
        pairs = tuple((int(a), int(b)) for a, b in (pair.split("-") for pair in text.split(",")))
    except ValueError:
        raise UsageError(f"Cannot read --pairs {text}. Write channels from 0, as in 0-1,2-3.") from None
    if len(pairs) > MAX_PAIRS or len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) < len(pairs):
        raise UsageError(f"--pairs takes up to {MAX_PAIRS} different pairs, each of two channels.")
    return pairs


def find_rig(folder: Folder, pairs: Pairs | None) -> Rig:
    """pairs: capture channels, or None to find them."""
    if pairs and np.max(pairs) >= folder.channel_count:
        raise UsageError(
            f"--pairs names channel {np.max(pairs)}, but the recordings have 0 to {folder.channel_count - 1}."
        )
    gaps_m = _gaps_m(folder)
    notes = []
    if pairs is None:
        pairs = _choose(gaps_m)
        if not pairs:
            raise VoxlocError(
                "No two channels sound close to each other. Put the microphones in pairs 0.1 to 0.3 m "
                "apart and check that they work, or name the pairs with --pairs."
            )
        if unused := sorted(set(range(folder.channel_count)) - set(np.ravel(pairs))):
            notes.append(
                f"Channel {', '.join(map(str, unused))} is in no pair: it is dead, a copy of another, "
                "far from the rest or not needed."
            )
    channels = sorted({channel for pair in pairs for channel in pair})
    widths_m = np.array([gaps_m[pair] if gaps_m[pair] <= MAX_PAIR_WIDTH_M else 0.3 for pair in pairs])
    indices = tuple((channels.index(first), channels.index(second)) for first, second in pairs)
    clocks = _clocks(folder, np.array(channels), _groups(indices, len(channels)))
    if clocks.any():
        devices = (", ".join(map(str, np.array(channels)[clocks == one])) for one in np.unique(clocks))
        notes.append(
            f"These channels were recorded on separate clocks and merged: {' | '.join(devices)}. Delays "
            "between them are not used, which costs accuracy. Record all channels with one sound card."
        )
    return Rig(tuple(channels), indices, widths_m, clocks, notes)


def _clocks(folder: Folder, channels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    if not groups.any():
        return groups
    firsts = tuple(channels[np.unique(groups, return_index=True)[1]].tolist())
    marked = np.flatnonzero(folder.plausible)
    chosen = marked[np.linspace(0, len(marked) - 1, min(len(marked), _CLOCK_RECORDINGS)).astype(int)]
    takes = [folder.samples(recording, firsts)[:_CLOCK_SAMPLES] for recording in chosen]
    together = on_one_clock(takes, float(np.hypot(*np.ptp(folder.marks_m[marked, :2], axis=0))))
    # Each group joins the first that it keeps time with.
    return together.argmax(axis=1)[groups]


def _gaps_m(folder: Folder) -> np.ndarray:
    """(channels, channels): rough distances, infinite where two channels have little in common."""
    count = folder.channel_count
    chosen = np.unique(np.linspace(0, len(folder.labels) - 1, _RECORDINGS).astype(int))
    coherence = np.zeros((len(_STFT.frequencies_hz), count, count))
    lowest = []
    for recording in chosen:
        spectra = folder.spectra(recording, tuple(range(count)), _STFT).transpose(2, 1, 0)
        # Louder frames count for more, so that pauses and steady hum do not decide.
        loudness = np.median(np.abs(spectra), axis=1, keepdims=True) + 1e-20
        phases = unit(spectra) * np.sqrt(loudness / loudness.sum(axis=2, keepdims=True))
        own = (phases @ phases.conj().transpose(0, 2, 1)).real
        coherence += own / len(chosen)
        lowest.append(own[_LOW_BINS].mean(axis=0))
    shapes = diffuse_coherence(_WIDTHS_M[:, None], _STFT.frequencies_hz).astype(np.float32)
    weighted = shapes / _STFT.frequencies_hz
    overlap = np.tensordot(weighted, coherence, 1)
    scale = (overlap / (weighted * shapes).sum(axis=1)[:, None, None]).clip(0, 1)
    explained = 2 * scale * overlap - scale**2 * (weighted * shapes).sum(axis=1)[:, None, None]
    best = explained.argmax(axis=0)
    related = np.take_along_axis(scale, best[None], axis=0)[0] > _LEAST_COHERENCE
    # Far microphones agree too, but only on the few marks that are equally far from both.
    related &= np.median(lowest, axis=0) > _LEAST_LOW_COHERENCE
    gaps_m = np.where(related, _WIDTHS_M[best], np.inf)
    copies = np.tril(coherence.mean(axis=0) > 0.99, -1).any(axis=1)
    gaps_m[copies] = gaps_m[:, copies] = np.inf
    np.fill_diagonal(gaps_m, np.inf)
    return gaps_m


def _groups(pairs: Pairs, count: int) -> np.ndarray:
    graph = coo_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), (count, count))
    return connected_components(graph, directed=False)[1]


def _choose(gaps_m: np.ndarray) -> Pairs:
    nearest_m = gaps_m.min(axis=1)

    def close(first: int, second: int) -> bool:
        gap_m, own_m = gaps_m[first, second], nearest_m[[first, second]]
        return gap_m <= MAX_PAIR_WIDTH_M and (gap_m <= own_m.min() or gap_m <= min(_BOARD_M, 6 * own_m.max()))

    candidates = tuple(pair for pair in itertools.combinations(range(len(gaps_m)), 2) if close(*pair))
    if not candidates:
        return ()
    groups = _groups(candidates, len(gaps_m))
    boards = np.unique(groups[np.array(candidates)])
    chosen: list[tuple[int, int]] = []
    for board in boards:
        left = [pair for pair in candidates if groups[pair[0]] == board]
        uses = np.zeros(len(gaps_m))
        for _ in range(min(len(left), PAIRS_PER_BOARD, max(MAX_PAIRS // len(boards), 1))):
            # Wide pairs resolve best, and every microphone should have its turn.
            pair = max(left, key=lambda pair: gaps_m[pair] / (1 + uses[list(pair)].sum()))
            left.remove(pair)
            uses[list(pair)] += 1
            chosen.append(pair)
    return tuple(sorted(chosen)[:MAX_PAIRS])
