"""Measures the direct path's delays in recordings of one source."""

from dataclasses import dataclass

import numpy as np

from voxloc.clock import SOUND_M_PER_S
from voxloc.maps.rooms.features import HOP_FRAMES, FeatureStream
from voxloc.maps.rooms.model import DIRECT_STFT
from voxloc.maps.rooms.steering import steering_matrix
from voxloc_training.rooms.pairing import Rig

_CHUNK_FRAMES = 4 * HOP_FRAMES  # small enough for the cache
_PAIR_LAGS = 801


@dataclass(frozen=True)
class Pooled:
    """The runtime's features, summed over one recording."""

    pairs: np.ndarray  # (pairs, bins)
    links: np.ndarray  # (mics, mics, LONG_BINS): [i, j] is the cross-spectrum of link (i, j)


def loudest(spectra: np.ndarray, steps: int, step_frames: int = HOP_FRAMES) -> np.ndarray:
    """The loudest run of that many steps. spectra: (frames, mics, bins)."""
    frames = min(steps * step_frames, len(spectra))
    total = np.cumsum(np.append(0, np.abs(spectra[:, 0]).sum(axis=1)))
    start = np.argmax(total[frames:] - total[:-frames])
    return spectra[start : start + frames]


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
