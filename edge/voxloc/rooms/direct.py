"""The direct method: one observation for each step, scored against every cell."""

import numpy as np

from voxloc.rooms.em import RecursiveSettings, likelihood_ratio, talker_peaks
from voxloc.rooms.evidence import SEPARATION_M, Observation
from voxloc.rooms.features import FeatureStream
from voxloc.rooms.fingerprints import Interpolation, PrintStream, matches
from voxloc.rooms.model import DirectPaths, Room
from voxloc.rooms.steering import PAIR_LAGS, Steering, link_spectra, pair_widths_m

# Steps overlap and reflections repeat, so the evidence is worth less than the sum of its parts.
TEMPER = 0.6
_CLEAR_PEAK = 1.0  # a pair's curve must rise this far to say anything about its fit


class DirectEvidence:
    cells: np.ndarray | None = None
    summary_steps = 600
    settings = RecursiveSettings(
        memory=0.95, newcomer=1.0, stride_m=0.04, outlier=3.0, fading=0.85, full_activity=1.0, reach_m=0.1
    )

    def __init__(self, room: Room, paths: DirectPaths) -> None:
        self._room, self._paths = room, paths
        widths_m = pair_widths_m(paths.mics_m, room.pairs)
        self._features = FeatureStream(room.pairs, widths_m, linked=len(paths.links) > 0)
        self._steering = Steering(paths, room.pairs, room.floor)
        self._weights = TEMPER * np.append(paths.pair_weight, np.ones(len(paths.links))).astype(np.float32)
        self._prints = PrintStream()
        if room.fingerprints:
            self._interpolate = Interpolation(room.fingerprints.points_m, room.floor)

    def reset(self) -> None:
        self._features.reset()
        self._prints.reset()

    def step(self, spectra: np.ndarray, trusted: np.ndarray) -> Observation:
        steering, prints = self._steering, self._room.fingerprints
        count = len(trusted)
        features = self._features.step(spectra)
        links = link_spectra(features.links[0], self._paths.links)
        all_trusted = trusted.all()
        weights = self._weights
        if not all_trusted:
            weights = weights.copy()
            weights[count:] *= np.isin(self._paths.links, steering.ends[:count][trusted]).all(axis=1)
        curves = steering.curves(features.pairs[0], links, weights)
        # A distrusted pair is still checked, so that it can come back.
        near = curves[: count * PAIR_LAGS].reshape(count, PAIR_LAGS)
        near -= near.mean(axis=1, keepdims=True)
        checked = near.copy()
        near[~trusted] = 0
        log_likelihood = steering.log_likelihood(curves)

        fit, fit_weight = np.zeros((2, count + 1), np.float32)
        peaks = checked.max(axis=1)
        fit[:count] = checked.take(steering.lookup[:count, log_likelihood.argmax()]) / (peaks + 1e-9)
        fit_weight[:count] = (peaks / _CLEAR_PEAK - 0.5).clip(0, 1)
        if prints:
            (frame,), (bin_weights,) = self._prints.step(spectra)
            if all_trusted:
                match = self._interpolate(matches(prints, frame, bin_weights))
                log_likelihood += prints.gain * match
                fit[count] = match[log_likelihood.argmax()] / (bin_weights.sum() * prints.usual_match + 1e-9)
                fit_weight[count] = fit_weight[:count].mean()
        strength = float(log_likelihood.max() - log_likelihood.mean())
        ratio = likelihood_ratio(log_likelihood)
        return Observation(ratio[None], strength, ratio, fit, fit_weight)

    def whole(self, kept: np.ndarray, trusted: np.ndarray, count: int) -> np.ndarray:
        return talker_peaks(kept, self._room.floor, count, SEPARATION_M + self._room.floor.cell_m)
