"""Reads positions.csv as people and spreadsheets write it."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxloc.errors import VoxlocError
from voxloc.files import read_text

MIN_LABELS = 6
MAX_LABELS = 400
MAX_SIDE_M = 15.0
MAX_TYPOS = 2
_MIN_SIDE_M = 0.3
_MAX_RISE_M = 2.5
_MAX_COORDINATE_M = 1e5
_MAX_BYTES = 1_000_000
_NAMES = {"file": "file", "filename": "file"} | {axis + unit: axis for axis in "xyz" for unit in ("", "m")}


@dataclass(frozen=True)
class Label:
    file: str
    line: int
    x_m: float
    y_m: float
    z_m: float  # NaN if not given


def read_labels(path: Path, least: int = MIN_LABELS) -> list[Label]:
    if path.stat().st_size > _MAX_BYTES:
        raise VoxlocError(f"{path} is over {_MAX_BYTES // 10**6} MB. It should list one recording a line.")
    lines = read_text(path).splitlines()
    header, delimiter, names = _header(path, lines)
    labels = []
    for number, line in enumerate(lines[header + 1 :], header + 2):
        cells = _split(line, delimiter)
        if not any(cells) or line.lstrip().startswith("#") or _names(cells) == names:
            continue
        where = f"{path.name} line {number}"
        if any(cells[len(names) :]):
            raise VoxlocError(
                f"{where} has more values than the header has columns. "
                "With decimal commas, separate the columns by semicolons."
            )
        row = dict(zip(names, cells, strict=False))
        if not row.get("file"):
            raise VoxlocError(f"{where} names no file. Add the recording's name, or remove the line.")
        x_m, y_m = (_metres(row.get(axis, ""), f"{where}: {axis}_m") for axis in "xy")
        z_m = _metres(row["z"], f"{where}: z_m") if row.get("z") else math.nan
        labels.append(Label(row["file"], number, x_m, y_m, z_m))
    if not least <= len(labels) <= MAX_LABELS:
        raise VoxlocError(
            f"{path} lists {len(labels)} recordings, but calibration takes {least} to {MAX_LABELS}. "
            "Nine to sixteen, spread over the area, are a good start."
        )
    return labels


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    """The columns' meanings up to the last that has a title. Other columns get an empty name."""
    while cells and not cells[-1]:
        cells = cells[:-1]
    return [_NAMES.get(re.sub(r"[\W_]", "", cell.lower()), "") for cell in cells]


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            names = _names(_split(line, delimiter))
            if {"file", "x", "y"} <= set(names):
                if any(names.count(name) > 1 for name in names if name):
                    raise VoxlocError(f"{path.name} line {index + 1} has a column twice. Remove one.")
                return index, delimiter, names
    raise VoxlocError(f"{path} has no header with all the columns file,x_m,y_m. Put one on line 1.")


def _metres(text: str, where: str) -> float:
    number = text.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("m").strip()
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", number):
        raise VoxlocError(f"{where} is {text[:30]!r}, which is not a number. Give metres, such as 1.25.")
    if abs(float(number)) > _MAX_COORDINATE_M:
        raise VoxlocError(f"{where} is {text[:30]}, which is too large. Give metres from a nearby corner.")
    return float(number)


def marks_m(labels: list[Label]) -> np.ndarray:
    """(labels, 3), with z measured from the usual height."""
    points_m = np.array([(label.x_m, label.y_m, label.z_m) for label in labels])
    given = ~np.isnan(points_m[:, 2])
    points_m[:, 2] = np.where(given, points_m[:, 2] - np.median(points_m[given, 2] if given.any() else 0), 0)
    return points_m


def plausible(labels: list[Label]) -> np.ndarray:
    """(labels,) bool, false for a point or two far outside any room. Refuses an impossible area."""
    points_m = marks_m(labels)
    limits_m = np.array([MAX_SIDE_M, MAX_SIDE_M, _MAX_RISE_M])
    oddest = np.argsort(-(np.abs(points_m - np.median(points_m, axis=0)) / limits_m).max(axis=1))
    keep = np.ones(len(labels), bool)
    for index in oddest[: MAX_TYPOS + 1]:
        sides_m = np.ptp(points_m[keep], axis=0)
        if np.all(sides_m <= limits_m):
            if sides_m[:2].max() < _MIN_SIDE_M:
                raise VoxlocError(
                    f"The listed points lie within {_MIN_SIDE_M} m of each other. "
                    "Give positions in metres, spread over the area where people talk."
                )
            return keep
        keep[index] = False
    x_m, y_m, z_m = np.ptp(points_m, axis=0)
    raise VoxlocError(
        f"The listed points span {x_m:g} x {y_m:g} m and {z_m:g} m in height (see line "
        f"{labels[oddest[0]].line}), but the limit is {MAX_SIDE_M:g} m a side and {_MAX_RISE_M:g} m in "
        "height. Are they centimetres? Give metres."
    )
