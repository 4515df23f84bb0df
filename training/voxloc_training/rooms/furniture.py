"""A room with furniture in it, and mouths that face one way.

Each early path has a gain at low frequencies and one at high frequencies. A head or a cupboard in the
way takes mostly from the second, and a corner scatters only there.
"""

import itertools

import numpy as np
from scipy import fft, signal

from voxloc.clock import RATE_HZ, SOUND_M_PER_S
from voxloc_training.rooms.layouts import Layout
from voxloc_training.rooms.responses import _EARLY_S, _HIGH_PASS, LEAD_SAMPLES, OVERSAMPLING, LayoutAcoustics
from voxloc_training.simulation import mouth

_SIZES_M = (
    (1.4, 0.8, 0.75),
    (0.9, 0.45, 1.9),
    (0.5, 0.5, 1.1),
    (1.0, 0.1, 1.5),
)  # desk, shelf, chair, screen
_CLEARANCE_M = 0.3  # around a microphone
_SHADOW = np.array([0.7, 0.15])  # what gets round a piece, at low and at high frequencies
_SCATTER_M = 0.06  # a corner's scattering length
_TRACED_BOUNCES = 1  # later reflections come from all sides, so a shadow on one of them changes little
_RAY_SHARES = np.linspace(0.02, 0.98, 40, dtype=np.float32)
_TAPS = 1024
_CHUNK = 32  # sources at a time


def draw_furniture_m(rng: np.random.Generator, layout: Layout) -> np.ndarray:
    """(pieces, 2, 3): the low and the high corner of boxes on the floor. Tall ones are outside the area."""
    pieces = []
    for size_m in np.array(_SIZES_M * 2):
        for _ in range(50):
            size_m[:2] = rng.permutation(size_m[:2])
            low_m = np.append(rng.random(2) * (layout.room.size_m - size_m)[:2], 0)
            high_m = low_m + size_m
            near = (layout.mics_m > low_m - _CLEARANCE_M) & (layout.mics_m < high_m + _CLEARANCE_M)
            in_area = np.all((high_m[:2] > layout.area_m[0]) & (low_m[:2] < layout.area_m[1]))
            if not near.all(axis=1).any() and not (in_area and size_m[2] > 1):
                pieces.append((low_m, high_m))
                break
    return np.array(pieces).reshape(-1, 2, 3)


class Furnished(LayoutAcoustics):
    def __init__(self, layout: Layout, furniture_m: np.ndarray) -> None:
        super().__init__(layout)
        self._furniture_m = furniture_m.astype(np.float32)
        self._mics_m = layout.mics_m.astype(np.float32)
        size_m = layout.room.size_m
        reach_m = SOUND_M_PER_S * _EARLY_S + np.linalg.norm(size_m)
        bounces = np.array(
            list(itertools.product(*(range(-n, n + 1) for n in (reach_m // size_m).astype(int))))
        )
        self._bounces = bounces[np.linalg.norm(bounces * size_m, axis=1) < reach_m]
        corners = [
            (x, y, high[2]) for low, high in furniture_m for x in (low[0], high[0]) for y in (low[1], high[1])
        ]
        self._corners_m = np.array(corners, np.float32).reshape(-1, 3)
        frequencies_hz = fft.rfftfreq(_TAPS, 1 / RATE_HZ)
        # The mouth's pattern is 1 - depth (1 - cos θ), and its depth grows with frequency.
        depth = 1 - mouth.all_round(frequencies_hz)
        self._depth = float(depth[-1])
        high_pass = signal.sosfreqz(_HIGH_PASS, frequencies_hz, fs=RATE_HZ)[1]
        self._bands = (np.array([1 - depth / depth[-1], depth / depth[-1]]) * high_pass).astype(np.complex64)

    def early(self, sources_m: np.ndarray, facing_deg: np.ndarray | None = None) -> np.ndarray:
        parts = [
            self._early(
                sources_m[at : at + _CHUNK], None if facing_deg is None else facing_deg[at : at + _CHUNK]
            )
            for at in range(0, len(sources_m), _CHUNK)
        ]
        return np.concatenate(parts)

    def _early(self, sources_m: np.ndarray, facing_deg: np.ndarray | None) -> np.ndarray:
        """Arrays are (sources, mics, paths), with a first axis for the bands or a last one for x, y and z."""
        lengths_m, leaving, gains = (
            np.concatenate(both, axis=axis)
            for *both, axis in zip(
                self._mirrored(sources_m), self._scattered(sources_m), (2, 2, 3), strict=True
            )
        )
        if facing_deg is not None:
            facing = np.radians(facing_deg, dtype=np.float32)[:, None, None]
            cosine = leaving[..., 0] * np.cos(facing) + leaving[..., 1] * np.sin(facing)
            gains[1] *= 1 - self._depth * (1 - cosine)
        heard = lengths_m < SOUND_M_PER_S * _EARLY_S
        source, mic, _ = np.nonzero(heard)
        arrival = OVERSAMPLING * (lengths_m[heard] * (RATE_HZ / SOUND_M_PER_S) + LEAD_SAMPLES)
        ticks, shape = OVERSAMPLING * _TAPS, heard.shape[:2]
        tick, late = (source * shape[1] + mic) * ticks + arrival.astype(np.intp), arrival % 1
        spectra = np.zeros((*shape, _TAPS // 2 + 1), np.complex64)
        for gain, band in zip(gains[:, heard], self._bands, strict=True):
            shares = np.append(gain * (1 - late), gain * late)
            fine = np.bincount(np.append(tick, tick + 1), shares, np.prod(shape) * ticks).astype(np.float32)
            spectra += fft.rfft(fine.reshape(*shape, ticks))[..., : len(band)] * band
        return fft.irfft(spectra)

    def _mirrored(self, sources_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The direct path and the walls' reflections: their lengths, directions at the source, and gains."""
        room = self._layout.room
        flips, order = np.where(self._bounces % 2, -1, 1).astype("f"), np.abs(self._bounces).sum(axis=1)
        images_m = (self._bounces + 0.5) * room.size_m + flips * (sources_m[:, None] - room.size_m / 2)
        rays_m = self._mics_m[:, None] - images_m[:, None].astype(np.float32)
        lengths_m = np.sqrt(np.einsum("...a,...a->...", rays_m, rays_m))
        gains = np.array([(np.sqrt(1 - room.absorption) ** order / (4 * np.pi)).astype("f") / lengths_m] * 2)
        traced = order <= _TRACED_BOUNCES
        gains[..., traced] *= np.where(self._blocked(rays_m[:, :, traced]), _SHADOW[:, None, None, None], 1)
        return lengths_m, flips * rays_m / lengths_m[..., None], gains

    def _blocked(self, rays_m: np.ndarray) -> np.ndarray:
        """Follows each ray back from its microphone, folded into the room at every wall."""
        size_m = self._layout.room.size_m.astype(np.float32)
        inside = np.ones((len(self._furniture_m), *rays_m.shape[:3], len(_RAY_SHARES)), bool)
        for axis, side_m in enumerate(size_m):
            at_m = self._mics_m[:, axis, None, None] - rays_m[..., axis, None] * _RAY_SHARES
            at_m = side_m - np.abs(np.abs(at_m) - side_m)
            low_m, high_m = self._furniture_m[:, :, axis].T[..., None, None, None, None]
            inside &= (at_m >= low_m) & (at_m <= high_m)
        return np.asarray(inside.any(axis=(0, -1)))

    def _scattered(self, sources_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `_mirrored`, for the paths by way of the furniture's upper corners."""
        rays_m = (self._corners_m - sources_m[:, None, None]).astype(np.float32)
        there_m = np.linalg.norm(rays_m, axis=-1) + _SCATTER_M
        onward_m = np.linalg.norm(self._corners_m - self._mics_m[:, None], axis=-1)
        gain = _SCATTER_M / (4 * np.pi * there_m * onward_m)
        leaving = np.broadcast_to(rays_m / there_m[..., None], (*gain.shape, 3))
        return there_m + onward_m, leaving, np.array([0 * gain, gain])
