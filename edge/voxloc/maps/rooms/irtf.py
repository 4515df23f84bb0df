"""The paper's method: every bin's iRTF is an observation, scored against the calibration points' RTFs."""

import numpy as np

from voxloc.maps.rooms.activity import Activity, ActivitySettings
from voxloc.maps.rooms.clocks import Clocks
from voxloc.maps.rooms.em import RecursiveSettings, likelihood_ratio, mixture_weights, talker_peaks
from voxloc.maps.rooms.evidence import Fit, Observation, Readout
from voxloc.maps.rooms.features import unit
from voxloc.maps.rooms.grid import cells_m, nearest_cells, squared_distances
from voxloc.maps.rooms.model import Centroids, Pairs, Room
from voxloc.maps.rooms.presence import Presence

SMOOTHING_FRAMES = 7  # 2L + 1, with the paper's L = 3
_ITERATIONS = 3  # more pile the weight on a few points, whose labels are no better than the rest
_LABEL_SCATTER_M = 0.15
_SUMMARY_RATIOS = 6_000_000  # bounds a summary's memory
_LARGEST_RTF = 30.0
_USUAL_AGREEMENT = 0.28
_ACTIVITY = ActivitySettings(fading=0.9, masked_fading=0.9, hold=0.0, attack=1.3, reach_m=0.2)


def pair_spectra(spectra: np.ndarray, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """spectra: (frames, mics, bins). Returns the cross-spectra and the first microphones' powers."""
    first, second = (spectra[:, mics] for mics in zip(*pairs, strict=True))
    # Equation 5 as printed conjugates the second microphone, which gives the conjugate of equation 2.
    return second * first.conj(), first.real**2 + first.imag**2


def transfer(cross: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The RTF over some frames, which lie along the first axis (equation 5)."""
    total = cross.sum(axis=0)
    return total * (1 / np.maximum(power.sum(axis=0) + np.float32(1e-20), np.abs(total) / _LARGEST_RTF))


class IrtfEvidence:
    steps = 1
    outside = 0
    clocks: Clocks | None = None
    settings = RecursiveSettings(memory=0.9, newcomer=5.0, stride_m=0.15, outlier=0.3)

    def __init__(self, room: Room, centroids: Centroids) -> None:
        self._room, self._centroids = room, centroids
        self.cells: np.ndarray | None = nearest_cells(room.floor, centroids.points_m)
        points, _, bins = centroids.rtf.shape
        self.summary_strides = _SUMMARY_RATIOS // (points * bins)
        # -|ĥ - h|² / σ² is 2 Re(ĥ h*) / σ² - |h|² / σ², and a term that all centroids share.
        by_bin = np.ascontiguousarray(centroids.rtf.transpose(2, 0, 1))
        squares = np.square(np.abs(by_bin))
        terms = np.concatenate([2 * by_bin.view(np.float32), -squares], axis=2) / centroids.variance
        self._terms = np.ascontiguousarray(terms.transpose(0, 2, 1))  # (bins, 3 * pairs, points)
        # With few points a talker's weight is shared among neighbours that lie further apart.
        spacing_m = room.floor.cell_m * np.sqrt(room.floor.cells / points)
        self._scatter_m = max(_LABEL_SCATTER_M, 0.5 * spacing_m)
        self._phases = unit(centroids.rtf)
        self._phases -= self._phases.mean(axis=0)
        self._presence = Presence(bins)
        self.readout: Readout = Activity(room.floor, _ACTIVITY)
        self.reset()

    def reset(self) -> None:
        self._presence.reset()
        self._recent = np.zeros((SMOOTHING_FRAMES, len(self._room.channels), len(self._terms)), np.complex64)
        self._envelope = np.zeros(len(self._terms), np.float32)

    def step(self, spectra: np.ndarray, trusted: np.ndarray) -> Observation:
        """Neighbouring iRTFs share most of their frames, so one for each step loses nothing."""
        presence = self._presence.step(spectra)
        self._recent = np.concatenate([self._recent[len(spectra) :], spectra])
        cross, power = pair_spectra(self._recent, self._room.pairs)
        irtf = transfer(cross, power)
        ratio = self._ratio(irtf[None], trusted)
        level = power.mean(axis=(0, 1))
        self._envelope += 0.02 * (level - self._envelope) + np.float32(1e-20)
        loud = np.minimum(level / self._envelope, 1)
        ratio += (1 - presence) * (1 - ratio)

        # The fit is how far each pair's phases follow the point that explains the most bins.
        expected = self._phases[np.argmax(loud @ ratio)]
        agreement = (unit(irtf) * expected.conj()).real @ loud / (np.square(np.abs(expected)) @ loud + 1e-9)
        fit = Fit(*np.zeros((2, len(irtf) + 1)))
        fit.values[:-1], fit.weights[:-1] = (
            agreement / _USUAL_AGREEMENT,
            presence * max(loud.mean() - 0.3, 0) / 6,
        )
        return Observation(ratio, 1.0, float(loud.mean()) ** 4 * max(presence, 0.01), irtf, fit)

    def whole(self, kept: np.ndarray, trusted: np.ndarray, count: int) -> np.ndarray:
        """A talker's weight is scattered over the points around them, so peaks are fitted, not picked."""
        floor = self._room.floor
        gaps_m2 = squared_distances(self._centroids.points_m, cells_m(floor).astype(np.float32))
        near = likelihood_ratio(gaps_m2 * np.float32(-0.5 / self._scatter_m**2))
        return talker_peaks(near, len(kept) * self.weights(kept, trusted), floor, count)

    def weights(self, irtf: np.ndarray, trusted: np.ndarray) -> np.ndarray:
        """The batch EM's weight for each point. irtf: (steps, pairs, bins)."""
        return mixture_weights(self._ratio(irtf, trusted), _ITERATIONS)

    def _ratio(self, irtf: np.ndarray, trusted: np.ndarray) -> np.ndarray:
        """irtf: (steps, pairs, bins). Returns (bins * steps, points), from equation 15."""
        by_bin = np.ascontiguousarray(irtf.transpose(2, 0, 1)) * trusted
        present = np.broadcast_to(trusted.astype(np.float32), by_bin.shape)
        log_likelihood = np.concatenate([by_bin.view(np.float32), present], axis=2) @ self._terms
        return likelihood_ratio(log_likelihood.reshape(-1, log_likelihood.shape[2]))
