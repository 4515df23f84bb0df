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
_OVERSAMPLING = 4
_BRIDGE_LAGS = _OVERSAMPLING * LONG_SIZE
_BRIDGE_LAGS_M = (np.arange(_BRIDGE_LAGS) - _BRIDGE_LAGS // 2) * SOUND_M_PER_S / (_OVERSAMPLING * RATE_HZ)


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


def bridge_curves(pooled: list[Pooled], rig: Rig, pair_m: np.ndarray, bridges: np.ndarray) -> np.ndarray:
    """The correlation between the middles of two pairs that are far apart, over `_BRIDGE_LAGS_M`.

    pair_m: (recordings, pairs); bridges: (bridges, 2) pairs. Returns (recordings, bridges, lags), each
    with a peak of 1. Both pairs are steered at the source first, which adds up their four links.
    """
    first, second = np.array(rig.pairs)[bridges.T]
    curves = []
    for one, own_m in zip(pooled, pair_m, strict=True):
        steer = np.exp(1j * np.pi * (own_m[:, None] * [-1, 1])[..., None] * LONG_HZ / SOUND_M_PER_S)
        cross = one.links[first[:, :, None], second[:, None]]
        cross = np.einsum("bijk,bik,bjk->bk", cross, steer[bridges[:, 0]].conj(), steer[bridges[:, 1]])
        curve = np.fft.fftshift(np.fft.irfft(cross, _BRIDGE_LAGS), axes=1).astype(np.float32)
        curves.append(curve / (curve.max(axis=1, keepdims=True) + 1e-30))
    return np.array(curves)


def peaks_near(curves: np.ndarray, expected_m: np.ndarray, reach_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The path difference and the height of each bridge's best peak within `reach_m` of the expected."""
    lag_m = _BRIDGE_LAGS_M[1] - _BRIDGE_LAGS_M[0]
    reach = round(reach_m / lag_m)
    middle = (
        np.rint((expected_m - _BRIDGE_LAGS_M[0]) / lag_m).astype(int).clip(reach, _BRIDGE_LAGS - reach - 1)
    )
    near = np.take_along_axis(curves, middle[..., None] + np.arange(-reach, reach + 1), axis=2)
    return _BRIDGE_LAGS_M[middle - reach + near.argmax(axis=2)], near.max(axis=2)
