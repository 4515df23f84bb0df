"""Direct-path centroids: scores pooled phases against the path differences of every cell.

The centroids are never stored. Each pair and link gives a curve over its path difference,
and a cell's log-likelihood is the sum of the curves at that cell's path differences.
"""

from typing import Any

import numpy as np

from voxloc.clock import RATE_HZ
from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.features import LONG_HZ, LONG_SIZE
from voxloc.maps.rooms.grid import cells_m, squared_distances
from voxloc.maps.rooms.model import DIRECT_STFT, MAX_PAIR_WIDTH_M, DirectPaths, Pairs

PAIR_LAGS = 256
LINK_SCALE = LONG_SIZE / 2  # undoes the inverse transform's normalisation
# Steps overlap and reflections repeat, so the evidence is worth less than the sum of its parts.
# A pair's reflections bias it the same way in every step, so beside links it counts for less still.
_TEMPER, _LINKED_PAIR_TEMPER = 0.7, 0.3
# The bins' weights were trained with this much error in the geometry, on a grid this fine.
_TRAINED_PAIR_M, _TRAINED_LINK_M, _TRAINED_CELL_M = 0.008, 0.015, 0.05


def pair_widths_m(mics_m: np.ndarray, pairs: Pairs) -> np.ndarray:
    first, second = np.array(pairs).T
    return np.linalg.norm(mics_m[second] - mics_m[first], axis=1)


def steering_matrix(frequencies_hz: np.ndarray, lags_s: np.ndarray) -> np.ndarray:
    """(2 * bins, lags): takes interleaved real and imaginary parts to Re Σ c(f) exp(j 2π f τ)."""
    phase = 2 * np.pi * np.outer(frequencies_hz, lags_s)
    return np.stack([np.cos(phase), -np.sin(phase)], axis=1).reshape(-1, len(lags_s)).astype(np.float32)


def link_spectra(spectra: Any, links: np.ndarray) -> Any:
    """spectra: (..., mics, bins), from numpy or torch. Returns the cross-spectra (..., links, bins)."""
    return spectra[..., links[:, 1], :] * spectra[..., links[:, 0], :].conj()


class Steering:
    def __init__(self, paths: DirectPaths, pairs: Pairs, floor: Floor) -> None:
        self.ends = np.concatenate([pairs, paths.links]).astype(np.intp)  # (curves, 2) microphones
        count = len(pairs)
        self._paths = paths
        reach_m = float(pair_widths_m(paths.mics_m, pairs).max().clip(0.01, MAX_PAIR_WIDTH_M))
        lags_s = np.linspace(-1, 1, PAIR_LAGS) * reach_m / paths.sound_m_per_s
        self.matrix = steering_matrix(DIRECT_STFT.frequencies_hz, lags_s)
        self.lengths = np.array([PAIR_LAGS] * count + [LONG_SIZE] * len(paths.links))
        self.starts = self.lengths.cumsum() - self.lengths
        per_m = [(PAIR_LAGS - 1) / 2 / reach_m] * count + [RATE_HZ / paths.sound_m_per_s] * len(paths.links)
        # Half a lag more than the middle, since `lags` rounds down.
        middles = [PAIR_LAGS / 2] * count + [LONG_SIZE / 2 + 0.5] * len(paths.links)
        self._lags_per_m, self._middles, self._last = np.array([per_m, middles, self.lengths - 1], "f")[
            ..., None
        ]
        # (pairs, links): true where a link ends at one of the pair's microphones.
        self.touches = np.array([np.isin(paths.links, pair).any(axis=1) for pair in pairs])
        self.lookup = self.lags(cells_m(floor), 0.0)

        def taper(frequencies_hz: np.ndarray, excess_m2: np.ndarray) -> np.ndarray:
            """The mean of a phasor whose path is off by a Gaussian error."""
            wavenumber = 2 * np.pi * frequencies_hz / paths.sound_m_per_s
            return np.exp(-np.minimum(0.5 * np.outer(excess_m2.clip(0), wavenumber**2), 20)).astype("f")

        coarse_m2 = (floor.cell_m**2 - _TRAINED_CELL_M**2) / 6
        spread_m2 = paths.spread_m**2
        self.pair_temper = _LINKED_PAIR_TEMPER if len(paths.links) else _TEMPER
        self._pair_taper = taper(DIRECT_STFT.frequencies_hz, spread_m2[:count] - _TRAINED_PAIR_M**2)
        self._pair_taper *= self.pair_temper * paths.pair_weight[:, None]
        self._link_taper = taper(LONG_HZ, spread_m2[count:] + coarse_m2 - _TRAINED_LINK_M**2)
        self._link_taper *= _TEMPER * LINK_SCALE / LONG_SIZE**0.5
        self._link_taper[:, 1::2] *= -1  # puts a delay of zero in the middle of the curve

    def lags(self, places_m: np.ndarray, heights_m: float | np.ndarray) -> np.ndarray:
        """places_m: (places, 2). heights_m: the mouth's, or (..., mics) as each microphone takes it.

        Returns (..., curves, places): where each lies in all curves laid end to end.
        """
        mics_m = self._paths.mics_m.astype(np.float32)
        rises_m2 = np.square(mics_m[:, 2] - heights_m, dtype=np.float32)[..., None]
        distance_m = np.sqrt(squared_distances(mics_m[:, :2], places_m) + rises_m2)
        path_m = distance_m.take(self.ends[:, 1], -2) - distance_m.take(self.ends[:, 0], -2)
        lags = path_m * self._lags_per_m + self._middles
        return np.minimum(np.maximum(lags, 0), self._last).astype(np.intp) + self.starts[:, None]

    def curves(self, pairs: np.ndarray, links: np.ndarray) -> np.ndarray:
        """Takes cross-spectra, (pairs, bins) and (links, LONG_BINS). Returns the curves end to end."""
        near = (pairs * self._pair_taper).view(np.float32) @ self.matrix
        if not len(links):
            return near.ravel()
        return np.concatenate([near.ravel(), self.link_curves(links).ravel()], dtype=np.float32)

    def link_curves(self, links: np.ndarray) -> np.ndarray:
        """(links, LONG_SIZE), with a delay of zero in the middle."""
        return np.fft.irfft(links * self._link_taper, LONG_SIZE, norm="ortho")  # the default is in float64

    def only(self, curves: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Flattens the curves of all other pairs, and of their links. pairs: (pairs,) bool."""
        return curves * np.append(pairs, ~self.touches[~pairs].any(axis=0)).repeat(self.lengths)

    def log_likelihoods(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (cells,), at the height of calibration: by the pairs alone, and with the links."""
        each, pairs = curves.take(self.lookup, mode="wrap"), len(self.touches)  # "wrap" skips a bounds check
        bearings = np.add.reduce(each[:pairs])
        return bearings, bearings + np.add.reduce(each[pairs:])
