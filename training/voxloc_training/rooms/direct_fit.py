"""Calibrates the direct method, and tests it on labelled points that it holds out."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from voxloc.clock import SOUND_M_PER_S
from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.model import DirectPaths
from voxloc.maps.rooms.steering import Steering
from voxloc.talkers.peaks import find_peaks
from voxloc_training.rooms.bridges import add_bridges
from voxloc_training.rooms.delays import Pooled, pair_paths_m
from voxloc_training.rooms.pairing import Rig
from voxloc_training.rooms.planes import with_echo_heights
from voxloc_training.rooms.survey import Survey, measurements, refine, settle_heights, survey_pairs

_FOLDS = 8
_AGREES = 0.2  # of its width: a pair whose peak is this near to its geometry has heard the direct path
_LINKS = 24  # all that four pairs have; more would cost time and add little
_SURVEY_POINTS = 56  # more would add time and no accuracy
_THIRD_TO_SPREAD = 2.3  # of a Gaussian's sizes; the lowest third holds even if most peaks are reflections
_CLEAR_BRIDGE = 0.4  # the usual height of the direct path's peak, over that of the highest
_LONGEST_LINK_M = 8.0
_SAME_NODE_M = 0.4
_ONE_HEIGHT_M = 0.2
_TIED = 0.6  # a bridge this clear shows that both of its pairs hear the direct path


@dataclass(frozen=True)
class DirectFit:
    paths: DirectPaths
    held_out: np.ndarray  # (points, cells): log-likelihoods by fits that never saw that point


def log_likelihood(steering: Steering, paths: DirectPaths, pooled: Pooled) -> np.ndarray:
    """(cells,), for a whole recording."""
    links = pooled.links[paths.links[:, 0], paths.links[:, 1]]
    return steering.log_likelihoods(steering.curves(pooled.pairs, links))[1]


def best_places_m(log_likelihoods: np.ndarray, floor: Floor) -> np.ndarray:
    """log_likelihoods: (points, cells). Returns (points, 2)."""
    places = []
    for row in log_likelihoods:
        scores = np.exp((row - row.max()) / (np.ptp(row) + 1e-9))
        place = find_peaks(scores, floor, 0.9, 0.0, 1)[0].place
        places.append((place.real, place.imag))
    return np.array(places)


def fit_direct(pooled: list[Pooled], marks_m: np.ndarray, rig: Rig, floor: Floor) -> DirectFit:
    pair_m, heights = pair_paths_m(pooled, rig)
    count = len(rig.pairs)
    group = rig.groups[np.array(rig.pairs)[:, 0]]
    clock = rig.clocks[np.array(rig.pairs)[:, 0]]
    apart = [
        (a, b)
        for a, b in itertools.combinations(range(count), 2)
        if group[a] != group[b] and clock[a] == clock[b]
    ]
    bridges = np.array(apart, np.intp).reshape(-1, 2)
    everything = measurements(rig, marks_m, np.pad(pair_m, ((0, 0), (0, len(bridges)))), bridges)
    rng = np.random.default_rng(0)
    # Sorted, so that the order of the lines in positions.csv does not matter.
    order = np.lexsort(marks_m.T)[rng.permutation(len(marks_m))]
    used = order[:_SURVEY_POINTS]
    data = everything.subset(used)
    survey, clarity = survey_pairs(data, rig.groups), np.zeros(0)
    if apart:
        data, survey, clarity, curves = add_bridges(
            data, survey, [pooled[point] for point in used], rig, bridges
        )
        if np.ptp(marks_m[:, 2]) < _ONE_HEIGHT_M:
            data, survey = with_echo_heights(data, survey, curves, rig.groups)
    survey = settle_heights(data, survey, rig.groups)

    folds = [order[start::_FOLDS] for start in range(min(_FOLDS, len(order)))]
    refits, missed_m = [], np.zeros_like(pair_m)
    for fold in folds:
        kept = ~np.isin(used, fold)
        refit, _ = refine(data.subset(kept), replace(survey, strays_m=survey.strays_m[kept]), 10)
        at_marks = replace(refit, strays_m=np.zeros((len(fold), 3)))
        missed_m[fold] = everything.subset(fold).residuals_m(at_marks)[:, :count]
        refits.append(refit)

    tied = np.array([clarity[(bridges == pair).any(axis=1)].max(initial=0) for pair in range(count)])
    weight = _pair_weights(missed_m, heights, tied, rig)
    usual_fit = (np.abs(missed_m) < _AGREES * rig.widths_m).mean(axis=0)
    spread_m = _THIRD_TO_SPREAD * np.quantile(np.abs(data.residuals_m(survey)), 1 / 3, axis=0)
    clear = (clarity > _CLEAR_BRIDGE) & weight[bridges].all(axis=1)
    links, link_spread_m = _links(rig, survey, bridges[clear], spread_m[count:][clear])

    def paths_of(fit: Survey, linked: bool) -> DirectPaths:
        some = slice(None if linked else 0)
        spreads_m = np.append(spread_m[:count], link_spread_m[some])
        return DirectPaths(fit.mics_m, SOUND_M_PER_S / fit.stretch, links[some], spreads_m, weight, usual_fit)

    def tested(linked: bool) -> DirectFit:
        held_out = np.zeros((len(pooled), floor.cells), np.float32)
        for fold, refit in zip(folds, refits, strict=True):
            paths = paths_of(refit, linked)
            steering = Steering(paths, rig.pairs, floor)
            held_out[fold] = [log_likelihood(steering, paths, pooled[point]) for point in fold]
        return DirectFit(paths_of(survey, linked), held_out)

    def error_m(fit: DirectFit) -> float:
        return np.linalg.norm(best_places_m(fit.held_out, floor) - marks_m[:, :2], axis=1).clip(0, 0.5).mean()

    plain = tested(False)
    if not len(links):
        return plain
    # Links gain most when talkers overlap, which one source at a time does not show.
    linked = tested(True)
    return linked if error_m(linked) < 1.2 * error_m(plain) + 0.02 else plain


def _pair_weights(missed_m: np.ndarray, heights: np.ndarray, tied: np.ndarray, rig: Rig) -> np.ndarray:
    """0 for a pair whose peaks are faint, or stray from its geometry at held-out points.

    tied: (pairs,), how clear each one's best bridge is. If it is, the strays are only reflections.
    """
    miss = np.median(np.abs(missed_m), axis=0) / rig.widths_m
    height = np.median(heights, axis=0) / (np.median(heights) + 1e-9)
    steady = np.where(height > 0.55, miss < _AGREES, miss < _AGREES / 2) | (tied > _TIED)
    return (steady & (height > 0.15)).astype(np.float32)


def _links(
    rig: Rig, survey: Survey, bridges: np.ndarray, spread_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Takes one link from each sound bridge in turn, shortest first. Returns them with their spreads."""
    ends = np.array(rig.pairs)[bridges]
    length_m = np.linalg.norm(survey.mics_m[ends[:, 0, 0]] - survey.mics_m[ends[:, 1, 0]], axis=1)
    sound = (length_m > _SAME_NODE_M) & (length_m < _LONGEST_LINK_M)
    found: dict[tuple[int, int], float] = {}
    for turn, bridge in itertools.product(range(4), np.argsort(length_m)):
        first, second = divmod((turn + bridge) % 4, 2)
        if sound[bridge] and len(found) < _LINKS:
            found[ends[bridge, 0, first], ends[bridge, 1, second]] = spread_m[bridge]
    return np.array(list(found), np.intp).reshape(-1, 2), np.array(list(found.values()))
