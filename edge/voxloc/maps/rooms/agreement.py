"""Measures, twice a second, how well each pair agrees with the place that all of them point to."""

import numpy as np

from voxloc.maps.rooms.evidence import Fit
from voxloc.maps.rooms.grid import cells_m, nearest_cells, squared_distances
from voxloc.maps.rooms.model import Room
from voxloc.maps.rooms.steering import PAIR_LAGS, Steering
from voxloc.maps.rooms.volume import Spot, Volume

_STRIDES = 8  # one is too noisy to say whether the room fits
_CLEAR_PEAK = 20.0  # and so is a run whose pairs' curves do not rise about this far
_USUAL_LINK = 0.7  # a healthy pair's links at the talker, over their peaks
_OTHER_TALKER_M = 0.5
_EXCHANGE_GRAIN = 3  # bearings are broad, so one cell in three shows where they cross


class Agreement:
    def __init__(self, room: Room, steering: Steering, volume: Volume | None) -> None:
        self._room, self._steering, self._volume = room, steering, volume
        self._places_m = cells_m(room.floor)
        self._exchanges = []  # the pairs' order, with each two twins exchanged
        for twins in room.twins:
            first, second = (np.flatnonzero(room.pair_boards == board) for board in twins)
            self._exchanges.append(order := np.arange(len(room.pairs)))
            order[first], order[second] = second, first
        self.reset()

    def reset(self) -> None:
        self._strides = 0
        self._curves = self._match = np.zeros(1, np.float32)
        self._match_weight = self._emphasis = self._speaking = 0.0

    def add_match(self, emphasis: float, match: np.ndarray, weight: float) -> None:
        """match: (cells,), of the fingerprints. weight: the sum of its bins' weights."""
        self._match = self._match + emphasis * match
        self._match_weight += emphasis * weight

    def step(
        self, curves: np.ndarray, emphasis: float, speaking: float, trusted: np.ndarray, link_trust: float
    ) -> Fit | None:
        """curves: of distrusted pairs too, so that they can return. link_trust: see `Clocks`."""
        self._curves = self._curves + emphasis * curves
        self._emphasis += emphasis
        self._speaking += speaking
        self._strides += 1
        if self._strides < _STRIDES:
            return None
        fit = self._fit(self._curves / np.float32(self._emphasis + 1e-9), trusted)
        self.reset()
        # Bearings alone cross outside whenever two of them are a little off.
        return fit._replace(outside=fit.outside * link_trust**2)

    def _spots(self, curves: np.ndarray) -> tuple[Spot, Spot]:
        """Where the sound came from, and where a second talker would be."""
        if self._volume:
            return self._volume.spots(curves, _OTHER_TALKER_M)
        log_likelihood = self._steering.log_likelihoods(self._curves)[1]
        if self._room.fingerprints:
            log_likelihood += self._room.fingerprints.gain * self._match
        cell = log_likelihood.argmax()
        elsewhere = squared_distances(self._places_m[[cell]], self._places_m)[0] > _OTHER_TALKER_M**2
        other = np.argmax(np.where(elsewhere, log_likelihood, -np.inf))
        first, second = (
            Spot(self._steering.lookup[:, at], self._places_m[at], False) for at in (cell, other)
        )
        return first, second

    def _fit(self, curves: np.ndarray, trusted: np.ndarray) -> Fit:
        """Each pair's curve at the best place, over its peak."""
        steering, prints, count = self._steering, self._room.fingerprints, len(self._room.pairs)
        best, other = self._spots(curves)
        own = curves[: count * PAIR_LAGS].reshape(count, PAIR_LAGS)
        own -= own.mean(axis=1, keepdims=True)
        peaks = own.max(axis=1) + 1e-9
        clarity = np.clip(peaks.mean() * self._speaking / (_CLEAR_PEAK * steering.pair_temper) - 0.5, 0, 1)
        fit = Fit(*np.zeros((2, count + 1)))
        here, there = own.take([best.lags[:count], other.lags[:count]]) / peaks
        # A pair may be hearing a second talker, who is nearer to it.
        fit.values[:count] = np.where(there > 0.85, np.maximum(here, there), here)
        fit.weights[:count] = clarity * np.minimum(2 * peaks / peaks.mean(), 1)
        if self._volume:
            # Behind a talker a pair hears a reflection best, but its links still show the direct path.
            link_peaks = np.maximum.reduceat(curves, steering.starts[count:])
            linked = steering.touches @ curves[best.lags[count:]] / (steering.touches @ link_peaks + 1e-9)
            fit.values[:count] = np.maximum(fit.values[:count], np.minimum(linked / _USUAL_LINK, 1))
            if best.outside:
                # The geometry is only extrapolated out there, so no one pair is blamed.
                fit.values[:count] = np.median(fit.values[:count])
                fit = fit._replace(outside=clarity)
            elif clarity and trusted.all() and linked.min() < _USUAL_LINK:
                self._volume.learn_sides(curves)
        if self._exchanges:
            lookup = steering.lookup[:count, ::_EXCHANGE_GRAIN]
            as_named, *others = (
                own[order].take(lookup).sum(axis=0).max() for order in [np.arange(count), *self._exchanges]
            )
            fit = fit._replace(exchanged=clarity * (np.array(others) - as_named) / peaks.sum())
        if prints and self._match_weight * prints.usual_match > 0:
            (cell,) = nearest_cells(self._room.floor, best.place_m[None])
            fit.values[count] = min(self._match[cell] / (self._match_weight * prints.usual_match), 1)
            fit.weights[count] = clarity
        return fit
