"""Tells the user, in plain words, how a calibration went."""

import numpy as np

from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.grid import cells_m, squared_distances
from voxloc_training.rooms.calibration import MARGIN_M, Calibration

_FINE_M = 0.08  # no point is worth adding where errors are below this
_MOSTLY = 0.8
_GAP_M = 0.3  # fingerprints say nothing this far from their points


def helpful_points_m(calibration: Calibration, count: int = 3) -> np.ndarray:
    """(points, 2): places that are far from any label, and where the error is large."""
    best = calibration.best
    marks_m = calibration.folder.marks_m[calibration.used, :2]
    places_m = _area_cells_m(marks_m, best.room.floor)
    doubted = best.doubt_m > 0
    known_m = np.concatenate([marks_m, best.points_m[doubted]])
    closeness = (squared_distances(places_m, known_m) + 0.01) ** -2
    error_m = closeness @ np.append(best.errors_m, best.doubt_m[doubted]) / closeness.sum(axis=1)
    gap_m = np.sqrt(squared_distances(places_m, marks_m).min(axis=1))
    return _neediest_m(places_m, error_m * gap_m * ((error_m > _FINE_M) | (gap_m > 1)), count)


def unvisited_m(known_m: np.ndarray, edges_m: np.ndarray, floor: Floor, gap_m: float) -> np.ndarray:
    """(points, 2): the middles of the largest gaps between `known_m`, in the area that `edges_m` span."""
    places_m = _area_cells_m(edges_m, floor)
    return _neediest_m(places_m, np.sqrt(squared_distances(places_m, known_m).min(axis=1)) - gap_m, 3)


def _area_cells_m(edges_m: np.ndarray, floor: Floor) -> np.ndarray:
    places_m = cells_m(floor)
    inside = (places_m > edges_m.min(axis=0) - MARGIN_M / 4) & (places_m < edges_m.max(axis=0) + MARGIN_M / 4)
    return places_m[inside.all(axis=1)]


def _neediest_m(places_m: np.ndarray, need: np.ndarray, count: int) -> np.ndarray:
    chosen: list[np.ndarray] = []
    while len(chosen) < count and need.max() > 0:
        chosen.append(places_m[need.argmax()])
        need[np.linalg.norm(places_m - chosen[-1], axis=1) < 0.6] = 0
    return np.array(chosen).reshape(-1, 2)


def _place(point_m: np.ndarray) -> str:
    return f"({point_m[0]:.2f}, {point_m[1]:.2f})"


def describe(calibration: Calibration) -> str:
    folder, best = calibration.folder, calibration.best
    room = best.room
    pairs = ", ".join(room.pair_name(pair) for pair in range(len(room.pairs)))
    tried = ", ".join(f"{name} {error_m:.2f} m" for name, error_m in calibration.tried.items())
    walked = f", and {len(folder.pieces)} points of a walk" if folder.pieces else ""
    lines = [
        f"Recordings: {len(folder.labels)} labelled, {len(folder.paths) - len(folder.labels)} unlabelled"
        f"{walked}. Pairs: {pairs}.",
        f"Method: {best.name}. Error on held-out points: {tried}.",
        f"Expect an error of about {max(room.error_m, 0.01):.2f} m for one talker, and under "
        f"{max(np.percentile(best.errors_m, 90), room.error_m, 0.01):.2f} m nine times in ten. "
        f"It grows when talkers overlap. Guessing the centre would give {calibration.guess_m:.2f} m.",
    ]
    if calibration.placed < _MOSTLY:
        lines.append(
            f"Tracking found the talker at only {calibration.placed:.0%} of the marks that it was tried on, "
            "so expect it to miss people. Microphones closer to the area would help."
        )
    for index, heard_m in calibration.suspects.items():
        label = folder.labels[index]
        why = "far from all the others" if heard_m is None else f"but it sounds like {_place(heard_m)}"
        lines.append(
            f"{label.file} (line {label.line}) looks mistyped and is left out: it is listed at "
            f"{_place(folder.marks_m[index])}, {why}. Correct the line, or record it again."
        )
    verdict = "is no use" if room.direct else "is of little use"
    lines += [
        f"Pair {room.pair_name(pair)} {verdict}: it hears no steady direct path. "
        "Check that both microphones work and that nothing blocks their view."
        for pair in calibration.useless_pairs
    ]
    lines += calibration.rig.notes
    marks_m = folder.marks_m[calibration.used, :2]
    gaps_m = unvisited_m(np.concatenate([marks_m, best.points_m]), marks_m, room.floor, _GAP_M)
    if folder.pieces and room.fingerprints and len(gaps_m):
        lines.append(
            f"The walk has not been near {', '.join(map(_place, gaps_m))}. Add a walk there to the folder."
        )
    helpful_m = helpful_points_m(calibration)
    if len(helpful_m):
        lines.append(f"More points would help most near {', '.join(map(_place, helpful_m))}.")
    else:
        lines.append("More points would add little: the error is small all over the area.")
    return "\n".join(lines)
