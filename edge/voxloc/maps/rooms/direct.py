"""The direct method: one observation for each stride of two steps, scored against every cell."""

import numpy as np

from voxloc.maps.rooms.activity import Activity, ActivitySettings
from voxloc.maps.rooms.agreement import Agreement
from voxloc.maps.rooms.clocks import Clocks
from voxloc.maps.rooms.em import RecursiveSettings, likelihood_ratio, talker_peaks
from voxloc.maps.rooms.evidence import Clues, Observation, Readout
from voxloc.maps.rooms.features import FeatureStream
from voxloc.maps.rooms.fingerprints import Interpolation, Matcher, PrintStream
from voxloc.maps.rooms.judge import Judge
from voxloc.maps.rooms.model import DirectPaths, Room
from voxloc.maps.rooms.speech import Speech
from voxloc.maps.rooms.steering import PAIR_LAGS, Steering, link_spectra, pair_widths_m
from voxloc.maps.rooms.volume import Volume

_GREED = 1.5
_TELLING = 8.0  # a log-likelihood this far above the mean is seldom noise
_SUREST = 14.0  # a higher one is scaled down, or one cell would take all from its neighbours and rivals
_STEADY_STRIDES, _BACKGROUND_GAIN = 4, 0.1
_LEAST_SPEECH = 1e-3  # other sounds count a little, so that a summary with a known count can place them
LINKED = RecursiveSettings(memory=0.9, newcomer=2.0, stride_m=0.07, outlier=0.5, lasting=0.05)
_UNLINKED = RecursiveSettings(memory=0.9, newcomer=3.0, stride_m=0.09, outlier=0.5)
_ACTIVITY = ActivitySettings(fading=0.5, masked_fading=0.82, hold=0.5, attack=1.4, reach_m=0.08)


class DirectEvidence:
    steps = 2
    cells: np.ndarray | None = None
    summary_strides = 300

    def __init__(self, room: Room, paths: DirectPaths, backend: str) -> None:
        self._room, self._paths, linked = room, paths, len(paths.links) > 0
        self._speech = Speech(backend)
        self._features = FeatureStream(
            room.pairs, pair_widths_m(paths.mics_m, room.pairs), linked, thrifty=linked
        )
        self._steering = steering = Steering(paths, room.pairs, room.floor)
        # Without links, the delays say too little of height and range to rule a place out.
        self._volume = Volume(steering, room.floor, room.pairs) if linked else None
        self.outside = self._volume.size - room.floor.cells if self._volume else 0
        self.clocks = Clocks(steering, room.board_of, len(room.pairs), room.floor) if room.boards else None
        self._pair_boards = room.pair_boards
        self._agreement = Agreement(room, steering, self._volume)
        self.settings = LINKED if linked else _UNLINKED
        self.readout: Readout = (
            Judge(room.floor, bool(room.boards)) if linked else Activity(room.floor, _ACTIVITY)
        )
        self._prints = PrintStream()
        if room.fingerprints:
            self._match = Matcher(room.fingerprints)
            self._interpolate = Interpolation(room.fingerprints.points_m, room.floor)
        self.reset()

    def reset(self) -> None:
        for part in (self._speech, self._features, self._prints, self._agreement, self._volume, self.clocks):
            if part:
                part.reset()
        # What steady sound adds to each score.
        self._background = np.zeros(self._room.floor.cells + self.outside, np.float32)
        self._steady_strides = 0

    def step(self, spectra: np.ndarray, trusted: np.ndarray) -> Observation:
        steering, prints, cells = self._steering, self._room.fingerprints, self._room.floor.cells
        speaking, odds, weights, long_weights = self._speech.step(spectra)
        features = self._features.step(spectra)
        pairs = np.add.reduce(features.pairs) * weights
        links = np.add.reduce(link_spectra(features.links, self._paths.links))
        links *= long_weights[: links.shape[1]]
        curves = steering.curves(pairs, self.clocks.aligned(links) if self.clocks else links)
        if self.clocks:
            _sharpen(curves, self._pair_boards)
        used = curves if trusted.all() else steering.only(curves, trusted)
        bearings, log_likelihood = steering.log_likelihoods(used)
        if self.clocks:
            self.clocks.step(bearings, links * ~steering.touches[~trusted].any(axis=0)[:, None], speaking)
        # The check leans on the onsets, or a fan that sounds in every step would outweigh them.
        spread = log_likelihood - np.add.reduce(log_likelihood) / cells
        emphasis = speaking * float(spread @ spread) / cells
        if self._volume:
            log_likelihood = self._volume.step(used, log_likelihood)
        if prints:
            frames, bin_weights = self._prints.step(spectra)
            if used is curves:
                match = self._interpolate(np.add(*map(self._match, frames, bin_weights)))
                log_likelihood[:cells] += prints.gain * match
                self._agreement.add_match(emphasis, match, float(bin_weights.sum()))
        self._take_out_steady(log_likelihood, speaking)
        link_trust = self.clocks.trust if self.clocks else 1.0
        clues = Clues(
            bearings, log_likelihood[:cells].copy(), np.append(odds, (link_trust, bool(self.clocks)))
        )
        height = float(log_likelihood.max() - log_likelihood.mean())
        telling = min(height / _TELLING, 1) ** 4
        log_likelihood *= _SUREST / max(height, _SUREST)
        ratio, voiced = likelihood_ratio(log_likelihood), max(speaking, _LEAST_SPEECH)
        return Observation(
            ratio[None],
            speaking,
            voiced * telling * (ratio.argmax() < cells),
            1 + voiced * (ratio[:cells] - 1),
            self._agreement.step(curves, emphasis, speaking, trusted, link_trust),
            clues,
        )

    def _take_out_steady(self, log_likelihood: np.ndarray, speaking: float) -> None:
        self._steady_strides = 0 if speaking else self._steady_strides + 1
        if self._steady_strides > _STEADY_STRIDES:
            above = np.maximum(log_likelihood - log_likelihood.mean(), 0)
            self._background += _BACKGROUND_GAIN * (above - self._background)
        log_likelihood -= speaking * self._background

    def whole(self, kept: np.ndarray, trusted: np.ndarray, count: int) -> np.ndarray:
        return talker_peaks(kept, np.ones(len(kept), np.float32), self._room.floor, count, _GREED)


def _sharpen(curves: np.ndarray, pair_boards: np.ndarray) -> None:
    """A board's bearing errs as one over its peak, so it counts by the peak's square. Works in place."""
    pairs = curves[: len(pair_boards) * PAIR_LAGS].reshape(-1, PAIR_LAGS)
    peaks = np.bincount(pair_boards, pairs.max(axis=1) - pairs.mean(axis=1)) / np.bincount(pair_boards)
    pairs *= (1.1 * peaks / (np.sqrt(np.mean(peaks**2)) + 1e-9))[pair_boards, None].astype(np.float32)
