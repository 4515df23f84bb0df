"""Finds each pair's height from the echoes of the floor and the ceiling.

Marks at one height tell only the square of a pair's height above the mouths, and that poorly. Seated
talkers need the height itself. A pair z above the mouths hears the floor as if it were 2 d + z above them,
with the floor d below the mouths, and a ceiling c above them as if it were 2 c - z above.
"""

from dataclasses import replace

import numpy as np

from voxloc_training.rooms.bridges import at_paths
from voxloc_training.rooms.survey import Measurements, Survey, refine

_STEP_M = 0.04
_HEIGHTS = np.arange(-40, 41)  # all three in steps
_FLOORS = np.arange(45, 96)  # twice d: mouths are 0.9 to 1.9 m high
_CEILINGS = np.arange(25, 131)  # twice c
_LEAST_RISE = 25  # an echo from nearer than this is not told from the direct sound
_SURVEYED_M2 = 0.3  # the error of a surveyed z²
_USUAL_M = 0.6  # of a microphone above or below the mouths
_HEARD = 4.0


def with_echo_heights(
    data: Measurements, survey: Survey, curves: np.ndarray, groups: np.ndarray
) -> tuple[Measurements, Survey]:
    """curves: (points, bridges, lags). Floor and ceiling sound alike, so heights may be mirrored."""
    linked = np.unique(groups[data.mixing[len(data.widths_m) :].any(axis=0)])
    scores = np.array([_scores(data, survey, curves, groups == group) for group in linked])
    total = scores.max(axis=3).sum(axis=0)
    floor, ceiling = np.unravel_index(total.argmax(), total.shape)
    heights_m, mics_m = np.full(len(groups), np.nan), survey.mics_m.copy()
    for group, own in zip(linked, scores[:, floor, ceiling], strict=True):
        if own.max() > _HEARD:
            heights_m[groups == group] = mics_m[groups == group, 2] = _STEP_M * _HEIGHTS[own.argmax()]
    data = replace(data, heights_m=heights_m)
    return data, refine(data, replace(survey, mics_m=mics_m), 10)[0]


def _scores(data: Measurements, survey: Survey, curves: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(floors, ceilings, heights): how clearly one group hears both echoes."""
    own = data.mixing[len(data.widths_m) :, members].any(axis=1)
    mixing = data.mixing[len(data.widths_m) :][own]
    away_m = (data.marks_m + survey.strays_m)[:, None] - survey.mics_m
    rises_m = _STEP_M * np.arange(_CEILINGS[-1] + _HEIGHTS[-1] + 1)
    echo_m = np.sqrt(np.square(away_m[:, members, :2]).sum(axis=2)[..., None] + rises_m**2)
    others_m = np.linalg.norm(away_m, axis=2) * ~members @ mixing.T
    paths_m = others_m[..., None] + mixing[:, members] @ echo_m
    heard = at_paths(curves[:, own], survey.stretch * paths_m).sum(axis=(0, 1))
    heard[:_LEAST_RISE] = 0
    heard /= 1.48 * np.median(np.abs(heard[_LEAST_RISE:])) + 1e-9  # in standard deviations
    z_m = _STEP_M * _HEIGHTS
    doubt = np.log1p(0.5 * ((z_m**2 - survey.mics_m[members, 2].mean() ** 2) / _SURVEYED_M2) ** 2)
    doubt += 0.5 * (z_m / _USUAL_M) ** 2
    return heard[_FLOORS[:, None, None] + _HEIGHTS] + heard[(_CEILINGS[:, None] - _HEIGHTS).clip(0)] - doubt
