"""A room with a device in it, and the responses that training scenes are mixed from.

A full image-source response takes too long for the thousands of arrays that training needs.
Here only the first three orders are image sources. The rest is noise from many directions,
each decaying as fast as the images in that direction would.
"""

import itertools

import numpy as np
from scipy import fft

from voxloc.clock import RATE_HZ, SOUND_M_PER_S
from voxloc_training.simulation import body
from voxloc_training.simulation.geometry import Shoebox

EARLY_TAPS = 1024
_ORDER = 3
_IMAGES = np.array(
    [n for n in itertools.product(range(-_ORDER, _ORDER + 1), repeat=3) if np.abs(n).sum() <= _ORDER]
)
_DIRECT = int(np.abs(_IMAGES).sum(axis=1).argmin())
_LEAD_SAMPLES = 16  # room for microphones that a wave reaches before the centre
_LATE_TAPS = 12288
_LATE_DIRECTIONS = 40
_SAMPLES_PER_M = RATE_HZ / SOUND_M_PER_S


class Stage:
    """mics_m: (mics, 3), their true places about `centre_m`. `furnished` makes reflections irregular."""

    def __init__(
        self,
        rng: np.random.Generator,
        room: Shoebox,
        centre_m: np.ndarray,
        mics_m: np.ndarray,
        solidity: float,
        furnished: bool,
    ) -> None:
        self.room, self.centre_m, self.mics_m = room, centre_m, mics_m
        self._furnished = furnished
        radii_m = np.linalg.norm(mics_m, axis=1)
        self._outward = mics_m / np.maximum(radii_m, 1e-6)[:, None]
        self._on_surface = radii_m > 0.5 * radii_m.max()
        self._filters = body.arrival_filters(radii_m.max(), solidity)
        # The log of the amplitude that one reflection keeps, for each axis.
        self._loss = (
            0.5 * np.log(1 - room.absorption) * (rng.lognormal(0, 0.35, 3) if furnished else np.ones(3))
        )
        self._directions = rng.standard_normal((_LATE_DIRECTIONS, 3))
        self._directions /= np.linalg.norm(self._directions, axis=1, keepdims=True)
        towards = self._directions[:, None, None]
        delays = _LEAD_SAMPLES - (towards * mics_m[:, None]).sum(axis=-1) * _SAMPLES_PER_M
        waves = self._pulses(towards, delays, np.ones_like(delays), 2 * (_LEAD_SAMPLES + body.TAPS))
        self._plane_waves = fft.rfft(waves, _LATE_TAPS)

    def early(self, rng: np.random.Generator, sources_m: np.ndarray) -> np.ndarray:
        """sources_m: (sources, 3). Returns (sources, mics, EARLY_TAPS), each timed from its direct sound."""
        size_m = self.room.size_m
        mirrored_m = np.where(_IMAGES % 2, size_m - sources_m[:, None], sources_m[:, None])
        images_m = _IMAGES * size_m + mirrored_m - self.centre_m
        gains = np.exp(np.abs(_IMAGES) @ self._loss)
        if self._furnished:  # furniture and the talker's own directivity
            gains *= rng.lognormal(-0.1, 0.4, len(gains))
            gains[_DIRECT] = rng.uniform(0.7, 1.5)
            images_m = images_m + rng.normal(0, 0.15, _IMAGES.shape) * np.abs(_IMAGES).sum(axis=1)[:, None]
        range_m = np.linalg.norm(images_m, axis=-1)
        distance_m = np.linalg.norm(images_m[:, None] - self.mics_m[:, None], axis=-1)
        delays = _LEAD_SAMPLES + (distance_m - range_m[:, _DIRECT, None, None]) * _SAMPLES_PER_M
        towards = (images_m / range_m[..., None])[:, None]
        return self._pulses(towards, delays, gains / distance_m, EARLY_TAPS)

    def late(self, rng: np.random.Generator, distance_m: float = 2.0) -> np.ndarray:
        """(mics, taps): one draw of the reverberation that follows `early`."""
        path_m = (distance_m + np.arange(_LATE_TAPS) / _SAMPLES_PER_M).astype(np.float32)
        walls_per_m = np.abs(self._directions) / self.room.size_m
        begins_m = np.minimum(
            (_ORDER + 0.5) / walls_per_m.sum(axis=1), distance_m + EARLY_TAPS / _SAMPLES_PER_M
        )
        decay = np.maximum(np.outer(walls_per_m @ self._loss, path_m).astype(np.float32), -30)
        envelope = np.exp(decay) * (path_m > begins_m[:, None] * (0.6 if self._furnished else 1))
        # A shell of images holds 4π r² dr / V of them, each with the energy 1 / r².
        level = np.sqrt(4 * np.pi / (_SAMPLES_PER_M * self.room.size_m.prod() * _LATE_DIRECTIONS))
        return self._from_all_sides(rng, envelope * np.float32(level))

    def diffuse(self, rng: np.random.Generator) -> np.ndarray:
        """(mics, taps) of unit energy, which turns a mono sound into a diffuse field."""
        envelope = np.exp(np.linspace(0, -rng.uniform(2, 12), _LATE_TAPS, dtype=np.float32))
        response = self._from_all_sides(rng, envelope)
        return response / np.sqrt(np.square(response).sum(axis=1).mean())

    def _from_all_sides(self, rng: np.random.Generator, envelope: np.ndarray) -> np.ndarray:
        noise = (rng.random((_LATE_DIRECTIONS, _LATE_TAPS), np.float32) - 0.5) * np.float32(np.sqrt(12))
        return fft.irfft((fft.rfft(noise * envelope)[:, None] * self._plane_waves).sum(axis=0))

    def _pulses(self, towards: np.ndarray, delays: np.ndarray, gains: np.ndarray, taps: int) -> np.ndarray:
        """towards: (n, 1, waves, 3). delays, gains: (n, mics, waves). Returns (n, mics, taps)."""
        cosine = (towards * self._outward[:, None]).sum(axis=-1).clip(-1, 1)
        angle = np.rint(np.arccos(cosine) / np.pi * (body.ANGLES - 1)).astype(int)
        angle[:, ~self._on_surface] = body.ANGLES
        whole, fraction = np.divmod(np.rint(delays * body.FRACTIONS).astype(int), body.FRACTIONS)
        row, mic, _ = inside = np.nonzero((whole >= 0) & (whole <= taps - body.TAPS))
        starts = (row * len(self.mics_m) + mic) * taps + whole[inside]
        pulses = self._filters[angle[inside], fraction[inside]] * gains[inside][:, None]
        shape = (*delays.shape[:2], taps)
        total = np.bincount((starts[:, None] + np.arange(body.TAPS)).ravel(), pulses.ravel(), np.prod(shape))
        return total.astype(np.float32).reshape(shape)
