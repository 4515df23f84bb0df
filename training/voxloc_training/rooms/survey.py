"""Fits the microphones' positions, heights included, to the path differences at the labelled points.

Each measurement is a weighted sum of the distances from one source to the microphones. The fit is
robust, since some peaks are reflections and some labels are mistyped. It also lets each source stray
from its label, as a person's mouth does.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from voxloc_training.rooms.pairing import Rig

_STRAY_M = (0.02, 0.02, 0.06)  # of a mouth from its label, at least
_TURNS = 72
_TURN_POINTS = 16
_SPEED_SPREAD = 0.01  # of the speed of sound, about 6 degrees
_WIDTH_SPREAD = 0.15  # of a rough width
_TILT = 0.25  # a pair's rise over its width
_SEARCH_REACH_M = 4.0
_SEARCH_HEIGHTS_M = (-0.15, -0.55, -1.1)
_BRIDGE_ERROR_M = 0.008
_ECHO_ERROR_M = 0.1
_TAIL = 4.0  # the Cauchy loss starts to discount a residual at this many variances


@dataclass(frozen=True)
class Survey:
    mics_m: np.ndarray  # (mics, 3)
    strays_m: np.ndarray  # (points, 3)
    stretch: float  # the nominal speed of sound over the real one


@dataclass(frozen=True)
class Measurements:
    """The first rows of `mixing` are the pairs; the rest are bridges between pairs."""

    marks_m: np.ndarray  # (points, 3)
    paths_m: np.ndarray  # (points, rows)
    mixing: np.ndarray  # (rows, mics)
    error_m: np.ndarray  # (rows,), expected
    widths_m: np.ndarray  # (pairs,), rough
    stray_m: tuple[float, float, float] = _STRAY_M
    heights_m: np.ndarray | float = np.nan  # (mics,), where echoes have told them

    def height_errors(self, survey: Survey) -> np.ndarray:
        """(mics,), in standard deviations. NaN where the height is free."""
        return (survey.mics_m[:, 2] - self.heights_m) / _ECHO_ERROR_M

    def as_careful_as(self, survey: Survey) -> "Measurements":
        """Expects mouths to miss their marks as they do in that survey, whose prior has shrunk the misses."""
        miss_m = max(2 * float(np.median(np.abs(survey.strays_m[:, :2]))), _STRAY_M[0])
        return replace(self, stray_m=(miss_m, miss_m, _STRAY_M[2]))

    def subset(self, points: np.ndarray) -> "Measurements":
        return replace(self, marks_m=self.marks_m[points], paths_m=self.paths_m[points])

    def loosened(self, factor: float) -> "Measurements":
        """With the bridges trusted that much less."""
        pairs = len(self.widths_m)
        return replace(self, error_m=np.append(self.error_m[:pairs], factor * self.error_m[pairs:]))

    def with_bridges(self, bridge_m: np.ndarray) -> "Measurements":
        return replace(self, paths_m=np.column_stack([self.paths_m[:, : len(self.widths_m)], bridge_m]))

    def residuals_m(self, survey: Survey) -> np.ndarray:
        """(points, rows)."""
        return self.expected_m(survey) - self.paths_m

    def expected_m(self, survey: Survey) -> np.ndarray:
        """(points, rows)."""
        distance_m = np.linalg.norm((self.marks_m + survey.strays_m)[:, None] - survey.mics_m, axis=2)
        return survey.stretch * distance_m @ self.mixing.T


def measurements(rig: Rig, marks_m: np.ndarray, paths_m: np.ndarray, bridges: np.ndarray) -> Measurements:
    ends = np.eye(len(rig.channels))[np.array(rig.pairs)]
    middles = ends.mean(axis=1)
    mixing = np.concatenate([ends[:, 1] - ends[:, 0], middles[bridges[:, 1]] - middles[bridges[:, 0]]])
    error_m = np.append(0.025 * rig.widths_m + 0.0005, np.full(len(bridges), _BRIDGE_ERROR_M))
    return Measurements(marks_m, paths_m, mixing, error_m, rig.widths_m)


def lattice_m(data: Measurements, points: int, heights_m: tuple[float, ...]) -> np.ndarray:
    """(centres, 3): places around the labelled points where microphones could be."""
    low_m, high_m = np.percentile(data.marks_m[:, :2], [10, 90], axis=0)
    x_m, y_m = np.linspace(low_m - _SEARCH_REACH_M, high_m + _SEARCH_REACH_M, points).T
    return np.stack(np.meshgrid(x_m, y_m, heights_m), axis=-1).reshape(-1, 3)


def place_group(data: Measurements, survey: Survey, members: np.ndarray, centres_m: np.ndarray) -> Survey:
    """Moves one pair or board to the centre that suits its own delays best. members: (mics,) bool."""
    rows = np.flatnonzero(data.mixing[: len(data.widths_m), members].any(axis=1))
    centre_m, spans_m = _search(data, rows, centres_m)
    mics_m = survey.mics_m.copy()
    mics_m[members] = centre_m + np.linalg.lstsq(data.mixing[rows][:, members], spans_m, rcond=None)[0]
    return replace(survey, mics_m=mics_m)


def survey_pairs(data: Measurements, groups: np.ndarray) -> Survey:
    """Places each pair or board by its own delays."""
    survey = Survey(np.zeros((len(groups), 3)), np.zeros_like(data.marks_m), 1.0)
    for group in np.unique(groups):
        survey = place_group(data, survey, groups == group, lattice_m(data, 36, _SEARCH_HEIGHTS_M))
    return refine(data.loosened(np.inf), survey, 20)[0]


def settle_heights(data: Measurements, survey: Survey, groups: np.ndarray) -> Survey:
    """Labels at one height cannot tell above from below. Where heights vary, a mirror image fits worse."""
    survey, cost = refine(data, survey, 15)
    for group in np.unique(groups):
        mirrored_m = survey.mics_m * np.where((groups == group)[:, None], [1, 1, -1], 1)
        other, other_cost = refine(data, replace(survey, mics_m=mirrored_m), 8)
        if other_cost < cost - 0.5:
            survey, cost = other, other_cost
    return survey


def _search(data: Measurements, rows: np.ndarray, centres_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tries each centre for one pair or board. Returns the best, with each pair's span, (rows, 3).

    Seen from the centre, a path difference is linear in the span: minus its product with the direction.
    """
    away = centres_m[:, None] - data.marks_m
    away /= np.linalg.norm(away, axis=2, keepdims=True) + 1e-9
    cost = np.zeros(len(centres_m))
    spans_m = []
    for row in rows:
        width_m, error_m, path_m = data.widths_m[row], data.error_m[row], data.paths_m[:, row]
        prior = np.diag((error_m / (width_m * np.array([2, 2, _TILT]))) ** 2)
        squares = ((away @ _level_spans_m(away, path_m, width_m)[..., None])[..., 0] - path_m) ** 2
        weights = 1 / (1 + squares / (16 * _TAIL * error_m**2)) ** 2
        for looseness in (4, 1, 1):
            weighted = away.transpose(0, 2, 1) * weights[:, None]
            span_m = np.linalg.solve(weighted @ away + prior, weighted @ path_m[:, None])
            squares = (((away @ span_m)[..., 0] - path_m) / error_m) ** 2
            weights = 1 / (1 + squares / (_TAIL * looseness))
        cost += _loss(squares).sum(axis=1) + _loss(_shape_errors(span_m[..., 0], width_m) ** 2).sum(axis=0)
        spans_m.append(span_m[..., 0])
    best = cost.argmin()
    return centres_m[best], np.array(spans_m)[:, best]


def _level_spans_m(away: np.ndarray, path_m: np.ndarray, width_m: float) -> np.ndarray:
    """(centres, 3): the level span that most points agree on. A mouth that is turned away gives a
    reflection's delay, and those can be the majority, which least squares would follow."""
    turns = np.linspace(0, 2 * np.pi, _TURNS, endpoint=False)
    spans = np.array([np.cos(turns), np.sin(turns), 0 * turns], np.float32)
    votes = np.zeros((len(away), _TURNS), np.float32)
    for point in range(min(len(path_m), _TURN_POINTS)):
        misses = away[:, point].astype(np.float32) @ spans - float(path_m[point] / width_m)
        votes += 1 / (0.01 + misses * misses)
    return width_m * spans.T[votes.argmax(axis=1)]


def _loss(squares: np.ndarray) -> np.ndarray:
    return _TAIL * np.log1p(squares / _TAIL)


def _shape_errors(spans_m: np.ndarray, widths_m: np.ndarray) -> np.ndarray:
    """(2, spans), in standard deviations: how far pairs are from their rough width, and from level."""
    too_wide = np.linalg.norm(spans_m, axis=1) / widths_m - 1
    return np.array([too_wide / _WIDTH_SPREAD, spans_m[:, 2] / widths_m / _TILT])


def refine(data: Measurements, survey: Survey, iterations: int) -> tuple[Survey, float]:
    """Levenberg-Marquardt with reweighting. Returns the fit and its cost."""
    pairs = data.mixing[: len(data.widths_m)]

    def cost_of(fit: Survey) -> float:
        return float(
            _loss((data.residuals_m(fit) / data.error_m) ** 2).sum()
            + _loss(_shape_errors(pairs @ fit.mics_m, data.widths_m) ** 2).sum()
            + np.square(fit.strays_m / data.stray_m).sum()
            + np.nansum(data.height_errors(fit) ** 2)
            + ((fit.stretch - 1) / _SPEED_SPREAD) ** 2
        )

    cost, damping = cost_of(survey), 1.0
    for _ in range(iterations):
        curvature, slope = _normal_equations(data, survey)
        for _ in range(8):
            move = linalg.cho_solve(linalg.cho_factor(curvature + damping * np.eye(len(slope))), -slope)
            mics, strays = np.split(move[:-1].reshape(-1, 3), [len(survey.mics_m)])
            trial = Survey(survey.mics_m + mics, survey.strays_m + strays, survey.stretch + move[-1])
            gain = cost - cost_of(trial)
            if gain > 0:
                survey, cost, damping = trial, cost - gain, max(damping / 5, 0.1)
                break
            damping *= 8
        if gain < 0.01:
            break
    return survey, cost


def _normal_equations(data: Measurements, survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    """The unknowns are the microphones, then the strays, then the stretch."""
    (points, rows), mics = data.paths_m.shape, len(survey.mics_m)
    away = survey.mics_m - (data.marks_m + survey.strays_m)[:, None]
    distance_m = np.linalg.norm(away, axis=2) + 1e-9
    by_mic = survey.stretch * data.mixing[None, :, :, None] * (away / distance_m[..., None])[:, None]
    by_stray = np.zeros((points, rows, points, 3))
    by_stray[np.arange(points), :, np.arange(points)] = -by_mic.sum(axis=2)
    parts = (by_mic, by_stray, distance_m @ data.mixing.T)
    jacobian = np.concatenate([part.reshape(points * rows, -1) for part in parts], axis=1)
    errors = data.residuals_m(survey) / data.error_m
    root_weights = (1 + errors**2 / _TAIL) ** -0.5
    jacobian *= (root_weights / data.error_m).reshape(-1, 1)
    curvature, slope = jacobian.T @ jacobian, jacobian.T @ (root_weights * errors).ravel()

    pairs = data.mixing[: len(data.widths_m)]
    spans_m = pairs @ survey.mics_m
    along = spans_m / (np.linalg.norm(spans_m, axis=1, keepdims=True) + 1e-9)
    by_span = (
        np.array([along / _WIDTH_SPREAD, np.broadcast_to([0, 0, 1 / _TILT], along.shape)])
        / data.widths_m[:, None]
    )
    shape = (pairs[:, :, None] * by_span[:, :, None]).reshape(-1, 3 * mics)
    shape_errors = _shape_errors(spans_m, data.widths_m).ravel()
    weighted = shape.T / (1 + shape_errors**2 / _TAIL)
    curvature[: 3 * mics, : 3 * mics] += weighted @ shape
    slope[: 3 * mics] += weighted @ shape_errors
    height_errors = data.height_errors(survey)
    told = 3 * np.flatnonzero(~np.isnan(height_errors)) + 2
    curvature[told, told] += _ECHO_ERROR_M**-2
    slope[told] += height_errors[told // 3] / _ECHO_ERROR_M
    precision = np.append(np.tile(data.stray_m, points), _SPEED_SPREAD) ** -2
    curvature[3 * mics :, 3 * mics :] += np.diag(precision)
    slope[3 * mics :] += precision * np.append(survey.strays_m, survey.stretch - 1)
    return curvature, slope
