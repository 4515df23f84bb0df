"""Ties far pairs together. A bridge is the path difference between the middles of two of them.

A pair's own delays give its range to some decimetres, and bridges to about a centimetre. But in a live
room up to half of a bridge's highest peaks are reflections, so the peaks are picked again and again,
ever closer to what the survey expects.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from voxloc.clock import RATE_HZ, SOUND_M_PER_S
from voxloc.maps.rooms.features import LONG_HZ, LONG_SIZE
from voxloc.maps.rooms.grid import squared_distances
from voxloc_training.rooms.delays import Pooled
from voxloc_training.rooms.pairing import Rig
from voxloc_training.rooms.survey import Measurements, Survey, lattice_m, place_group, refine

_LAGS = 4 * LONG_SIZE
_LAG_M = SOUND_M_PER_S / RATE_HZ * LONG_SIZE / _LAGS
_FIRST_REACHES_M = (2.0, 0.7, 0.3)
_FOUND = 0.8  # a pair whose bridges are less clear than this may be in the wrong place altogether
_MISS_REACH_M = 0.15  # of a mouth from its mark
_RESCUE_ROUNDS = 2
_RESCUE_POINTS = 16
_RESCUE_HEIGHTS_M = (-0.1, -0.45, -0.7, -0.95, -1.2)


class Bridged(NamedTuple):
    data: Measurements
    survey: Survey
    clarity: np.ndarray  # (bridges,): the usual height of the expected peak, over that of the highest
    curves: np.ndarray  # (points, bridges, lags)


def add_bridges(
    data: Measurements, start: Survey, pooled: list[Pooled], rig: Rig, bridges: np.ndarray
) -> Bridged:
    """bridges: (bridges, 2) pairs, in the order of `data`'s last rows."""
    count = len(rig.pairs)

    def steered(survey: Survey) -> np.ndarray:
        return _curves(pooled, rig, data.expected_m(survey)[:, :count], bridges)

    def settled(survey: Survey, curves: np.ndarray, first_reach_m: float) -> Bridged:
        fit = data
        for reach_m, looseness in ((first_reach_m, 30), (first_reach_m, 10), (0.3, 4), (0.15, 2)):
            reach_m = min(reach_m, first_reach_m)
            fit = fit.with_bridges(_peaks_near(curves, fit.expected_m(survey)[:, count:], reach_m)[0])
            survey, _ = refine(fit.loosened(min(looseness, 100 * reach_m)), survey, 6)
        for _ in range(2):
            curves = steered(survey)
            survey = _find_mouths(fit, survey, curves)
            fit = fit.with_bridges(_peaks_near(curves, fit.expected_m(survey)[:, count:], 0.06)[0])
            survey, _ = refine(fit, survey, 6)
            fit = fit.as_careful_as(survey)
        heights = _peaks_near(curves, fit.expected_m(survey)[:, count:], 0.01)[1]
        return Bridged(fit, survey, heights.mean(axis=0), curves)

    def quality(one: Bridged) -> float:
        return float(one.clarity.mean())

    curves = steered(start)
    best = settled(start, curves, _FIRST_REACHES_M[0])
    for reach_m in _FIRST_REACHES_M[1:]:
        if best.clarity.min() < _FOUND:
            best = max(best, settled(start, curves, reach_m), key=quality)
    groups = rig.groups
    ends = groups[np.array(rig.pairs)[bridges, 0]]
    for _ in range(_RESCUE_ROUNDS):
        before = quality(best)
        for group in sorted(np.unique(ends), key=lambda one: best.clarity[(ends == one).any(axis=1)].mean()):
            own = (ends == group).any(axis=1)
            if best.clarity[own].mean() < _FOUND:
                rows = count + np.flatnonzero(own)
                moved = _rescue(best, best.curves[:, own], rows, groups == group)
                best = max(best, settled(moved, steered(moved), 0.15), key=quality)
        if quality(best) < before + 0.02:
            break
    return best


def _find_mouths(data: Measurements, survey: Survey, curves: np.ndarray) -> Survey:
    """Moves each mouth to where all its bridges peak together, which a reflection seldom brings about."""
    mixing = data.mixing[len(data.widths_m) :]
    steps_m = np.linspace(-_MISS_REACH_M, _MISS_REACH_M, 21)
    tried_m = np.stack(np.meshgrid(steps_m, steps_m, [0.0]), axis=-1).reshape(-1, 3)
    unlikely = 0.5 * np.square(tried_m / _MISS_REACH_M).sum(axis=1)
    strays_m = []
    for mark_m, own in zip(data.marks_m, curves, strict=True):
        paths_m = survey.stretch * mixing @ np.sqrt(squared_distances(survey.mics_m, mark_m + tried_m))
        strays_m.append(tried_m[np.argmax(at_paths(own, paths_m).sum(axis=0) - unlikely)])
    return replace(survey, strays_m=np.array(strays_m))


def _rescue(fit: Bridged, curves: np.ndarray, rows: np.ndarray, members: np.ndarray) -> Survey:
    """Looks all over the room for the place where one group's bridges to the others peak."""
    data, survey = fit.data, fit.survey
    centres_m = lattice_m(data, 120, _RESCUE_HEIGHTS_M)
    score = np.zeros(len(centres_m))
    for point, source_m in enumerate((data.marks_m + survey.strays_m)[:_RESCUE_POINTS]):
        others_m = data.mixing[rows] @ (np.linalg.norm(survey.mics_m - source_m, axis=1) * ~members)
        own_m = np.sqrt(squared_distances(source_m[None], centres_m)[0])
        widened = maximum_filter1d(curves[point], round(0.06 / _LAG_M))
        for curve, other_m, sign in zip(widened, others_m, data.mixing[rows] @ members, strict=True):
            score += curve[_lags(survey.stretch * (other_m + sign * own_m))]
    return place_group(data, survey, members, centres_m[[score.argmax()]])


def _curves(pooled: list[Pooled], rig: Rig, pair_m: np.ndarray, bridges: np.ndarray) -> np.ndarray:
    """The correlation between the middles of two pairs that are far apart.

    pair_m: (recordings, pairs); bridges: (bridges, 2) pairs. Returns (recordings, bridges, lags), each
    with a peak of 1. Both pairs are steered at the source first, which adds up their four links.
    """
    first, second = np.array(rig.pairs)[bridges.T]
    curves = []
    for one, own_m in zip(pooled, pair_m, strict=True):
        steer = np.exp(1j * np.pi * (own_m[:, None] * [-1, 1])[..., None] * LONG_HZ / SOUND_M_PER_S)
        cross = one.links[first[:, :, None], second[:, None]]
        cross = np.einsum("bijk,bik,bjk->bk", cross, steer[bridges[:, 0]].conj(), steer[bridges[:, 1]])
        curve = np.fft.fftshift(np.fft.irfft(cross, _LAGS), axes=1).astype(np.float32)
        curves.append(curve / (curve.max(axis=1, keepdims=True) + 1e-30))
    return np.array(curves)


def _peaks_near(curves: np.ndarray, expected_m: np.ndarray, reach_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The path difference and the height of each bridge's best peak within `reach_m` of the expected."""
    reach = round(reach_m / _LAG_M)
    middle = _lags(expected_m).clip(reach, _LAGS - reach - 1)
    near = np.take_along_axis(curves, middle[..., None] + np.arange(-reach, reach + 1), axis=2)
    return (middle - reach + near.argmax(axis=2) - _LAGS // 2) * _LAG_M, near.max(axis=2)


def at_paths(curves: np.ndarray, paths_m: np.ndarray) -> np.ndarray:
    """curves: (..., lags); paths_m: (..., any number)."""
    return np.take_along_axis(curves, _lags(paths_m), axis=-1)


def _lags(paths_m: np.ndarray) -> np.ndarray:
    return (np.rint(paths_m / _LAG_M).astype(np.intp) + _LAGS // 2).clip(0, _LAGS - 1)
