"""Measures the direct path's delays in recordings of one source."""

from dataclasses import dataclass

import numpy as np

from voxloc.clock import RATE_HZ, SOUND_M_PER_S
from voxloc.rooms.features import HOP_FRAMES, LONG_HZ, LONG_SIZE, FeatureStream
from voxloc.rooms.model import DIRECT_STFT
from voxloc.rooms.steering import steering_matrix
from voxloc_training.rooms.pairing import Rig

_CHUNK_FRAMES = 8 * HOP_FRAMES  # small enough for the cache
_PAIR_LAGS = 801
_LINK_OVERSAMPLING = 8


@dataclass(frozen=True)
class Pooled:
    """The runtime's features, summed over one recording."""

    pairs: np.ndarray  # (pairs, bins)
    links: np.ndarray  # (mics, mics, LONG_BINS): [i, j] is the cross-spectrum of link (i, j)


def pool(spectra: np.ndarray, rig: Rig, linked: bool) -> Pooled:
    """spectra: (frames, mics, bins)."""
    stream = FeatureStream(rig.pairs, rig.widths_m, linked)
    chunks = [stream.step(spectra[at : at + _CHUNK_FRAMES]) for at in range(0, len(spectra), _CHUNK_FRAMES)]
    pairs, links = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
    by_bin = np.ascontiguousarray(links.transpose(2, 1, 0))
    return Pooled(pairs.sum(axis=0), (by_bin.conj() @ by_bin.transpose(0, 2, 1)).transpose(1, 2, 0))


def pair_paths_m(pooled: list[Pooled], rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pair's path difference and the height of its peak, both (recordings, pairs)."""
    spectra = np.stack([one.pairs for one in pooled], axis=1)
    paths_m, heights = [], []
    for spectrum, width_m in zip(spectra, rig.widths_m, strict=True):
        lags_m = np.linspace(-1, 1, _PAIR_LAGS) * (1.6 * width_m + 0.04)
        curves = spectrum.view(np.float32) @ steering_matrix(
            DIRECT_STFT.frequencies_hz, lags_m / SOUND_M_PER_S
        )
        paths_m.append(lags_m[curves.argmax(axis=1)])
        heights.append(curves.max(axis=1) - curves.mean(axis=1))
    return np.transpose(paths_m), np.transpose(heights)


def bridge_paths_m(pooled: list[Pooled], rig: Rig, pair_m: np.ndarray, bridges: np.ndarray) -> np.ndarray:
    """The path difference between the middles of two pairs that are far apart.

    pair_m: (recordings, pairs); bridges: (bridges, 2) pairs. Returns (recordings, bridges).
    Both pairs are steered at the source first, which adds up their four links.
    """
    first, second = np.array(rig.pairs)[bridges.T]
    size = _LINK_OVERSAMPLING * LONG_SIZE
    paths_m = []
    for one, own_m in zip(pooled, pair_m, strict=True):
        steer = np.exp(1j * np.pi * (own_m[:, None] * [-1, 1])[..., None] * LONG_HZ / SOUND_M_PER_S)
        cross = one.links[first[:, :, None], second[:, None]]
        cross = np.einsum("bijk,bik,bjk->bk", cross, steer[bridges[:, 0]].conj(), steer[bridges[:, 1]])
        lag = (np.fft.irfft(cross, size).argmax(axis=1) + size // 2) % size - size // 2
        paths_m.append(lag * SOUND_M_PER_S / (_LINK_OVERSAMPLING * RATE_HZ))
    return np.array(paths_m)
