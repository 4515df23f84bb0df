"""The network's input, the same in training and on the device.

Each bin is weighted by how far it rises above both its own decaying envelope and the noise floor,
since an onset carries the direct path. The weighted phases give each bin's fit to every direction.
Each band then yields two maps: the sum of those fits, and a histogram of each bin's best direction.
"""

from dataclasses import dataclass

import numpy as np

from voxloc.arrays import span_m
from voxloc.directions.onsets import Onsets
from voxloc.directions.steering import AZIMUTHS, azimuth_circle, steering_table
from voxloc.spectra import StftSettings

_TINY = np.float32(1e-15)


@dataclass(frozen=True)
class FeatureSettings:
    stft_size: int = 256
    stft_hop: int = 128
    band_edges: tuple[int, ...] = (3, 11, 19, 31, 47, 67, 91, 115)  # STFT bins: 190 to 7100 Hz
    shared_bins: int = 4  # neighbouring bins that are steered as one frequency
    elevations_deg: tuple[float, ...] = (6.0, 28.0, 52.0)
    loading: float = 0.1  # uncorrelated noise, beside diffuse sound of power 1
    envelope_decay: float = 0.86  # a frame
    floor_margin: float = 1.6

    @property
    def stft(self) -> StftSettings:
        return StftSettings(self.stft_size, self.stft_hop, self.band_edges[0], self.band_edges[-1])

    @property
    def map_channels(self) -> int:
        return 2 * len(self.elevations_deg) * (len(self.band_edges) - 1)

    @property
    def side_channels(self) -> int:
        return 6 * (len(self.band_edges) - 1) + 3


class Features:
    def __init__(self, settings: FeatureSettings, mics_m: np.ndarray) -> None:
        self.settings = settings
        self.circle = azimuth_circle(mics_m)
        self._mics_m = mics_m
        self._onsets = Onsets(settings.envelope_decay, settings.floor_margin)
        widths = np.diff(settings.band_edges)
        self._bands = len(widths)
        self._band = np.repeat(np.arange(self._bands), widths)
        self._band_sum = (np.eye(self._bands) / np.sqrt(widths)).astype(np.float32)[self._band]
        halves = np.repeat(widths // 2, 2)
        self._half_band_mean = np.repeat(np.diag(1 / halves).astype(np.float32), halves, axis=0)
        self.use(np.ones(len(mics_m), bool))

    def reset(self) -> None:
        self._onsets.reset()
        if self._used is not None:
            self.use(np.ones(len(self._mics_m), bool))

    def use(self, mics: np.ndarray) -> None:
        """mics: (mics,) bool, at least two of them true."""
        settings, mics_m = self.settings, self._mics_m[mics]
        self._used: np.ndarray | None = None if mics.all() else mics.nonzero()[0]
        self._first, self._second = np.triu_indices(len(mics_m), 1)
        frequency_hz = settings.stft.frequencies_hz.reshape(-1, settings.shared_bins).mean(axis=1)
        self._table = steering_table(
            mics_m, self.circle, frequency_hz, settings.elevations_deg, settings.loading
        )
        # The histogram's slot for each direction: below the array counts as above it.
        elevations = len(settings.elevations_deg)
        self._sides = 2 * self._table.shape[-1] // (AZIMUTHS * elevations)
        azimuth, _, elevation = np.indices((AZIMUTHS, self._sides, elevations))
        self._slot = (azimuth * settings.map_channels + elevation * self._bands).ravel()
        # Larger and smaller arrays than training saw are described as the nearest that it did.
        size = np.log(np.clip(span_m(mics_m), 0.03, 0.25) / 0.08)
        self._description = np.array([size, 4 / min(len(mics_m), 8) - 1, self.circle.half], np.float32)

    def process(self, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """spectra: (steps, frames, mics, bins).

        Returns the maps, (steps, AZIMUTHS, map_channels), and what has no direction, (steps, side_channels).
        """
        if self._used is not None:
            spectra = spectra.take(self._used, axis=2)
        magnitude = np.abs(spectra)
        magnitude += _TINY
        weight, per_bin = self._onsets.process(magnitude)
        phases = spectra * np.divide(np.sqrt(weight)[:, :, None], magnitude, out=magnitude)
        return self._maps(self._fit(phases, per_bin[:, 0]), per_bin[:, 0]), self._side(per_bin)

    def _fit(self, phases: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """(steps, bins, directions)."""
        steps, bins = weight.shape
        products = phases.take(self._first, axis=2)
        products *= phases.conj().take(self._second, axis=2)
        cross = np.empty((steps, bins, 2, len(self._first) + 1), np.complex64)
        ahead = cross[:, :, 0]
        ahead[:, :, :-1] = np.add.reduce(products, axis=1).transpose(0, 2, 1)
        ahead[:, :, -1] = weight
        np.conjugate(ahead, out=cross[:, :, 1])
        groups, terms, _ = self._table.shape
        return (cross.view(np.float32).reshape(steps, groups, -1, terms) @ self._table).reshape(
            steps, bins, -1
        )

    def _maps(self, fit: np.ndarray, weight: np.ndarray) -> np.ndarray:
        steps, channels = len(fit), self.settings.map_channels
        size = AZIMUTHS * channels
        slots = self._slot.take(fit.argmax(axis=2))
        slots += self._band
        if steps > 1:
            slots += np.arange(0, steps * size, size)[:, None]
        votes = np.bincount(slots.ravel(), weight.ravel(), steps * size)
        maps = votes.astype(np.float32).reshape(steps, AZIMUTHS, channels)
        if self.circle.half:  # front and back fit alike, and only rounding chose between them
            maps[:, 1:] += maps[:, :0:-1]
            maps[:, 0] *= 2
        np.sqrt(maps, out=maps)
        sums = (fit.transpose(0, 2, 1) @ self._band_sum).reshape(steps, AZIMUTHS, self._sides, -1)
        maps[:, :, channels // 2 :] = sums[:, :, 0] if self._sides == 1 else sums.max(axis=2)
        return maps

    def _side(self, per_bin: np.ndarray) -> np.ndarray:
        """For each half band: its onsets, its height above the floor, and its depth below the loudest."""
        side = np.empty((len(per_bin), self.settings.side_channels), np.float32)
        bands = per_bin @ self._half_band_mean
        level, floor = bands[:, 1], bands[:, 2]
        np.divide(level, floor, out=floor)
        np.divide(np.maximum.reduce(level, axis=1, keepdims=True), level, out=level)
        ratios = bands[:, 1:]
        np.log10(np.minimum(ratios, np.float32(300), out=ratios), out=ratios)
        side[:, :-3] = bands.reshape(len(bands), -1)
        side[:, -3:] = self._description
        return side
