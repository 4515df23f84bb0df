"""Reads a room file. docs/rooms-file.md defines the format; every release reads all earlier versions."""

import json
import re
import zipfile
import zlib
from dataclasses import astuple
from pathlib import Path

import numpy as np

from voxloc.clock import RATE_HZ
from voxloc.errors import VoxlocError
from voxloc.geometry.arrays import array_from_table
from voxloc.geometry.boards import MAX_BOARDS, MIN_BOARDS, NAME, Board
from voxloc.geometry.spaces import Floor
from voxloc.limits import MAX_CHANNELS
from voxloc.maps.rooms import model
from voxloc.maps.rooms.fingerprints import BANDS, PRINT_HZ
from voxloc.maps.rooms.model import Centroids, DirectPaths, Fingerprints, Room

FORMAT = "voxloc-room"
VERSION = 2
VECTOR_SCALE = 127  # unit vectors are stored as int8
_MAX_BYTES = 32_000_000  # unpacked; the largest calibration writes about a third of this
_LARGEST = 1e8


def load_room(path: Path) -> Room:
    if not path.is_file():
        raise VoxlocError(f"There is no room file {path}. Check the path, or make one with voxloc calibrate.")
    try:
        with zipfile.ZipFile(path) as archive:
            _require(sum(entry.file_size for entry in archive.infolist()) <= _MAX_BYTES, "it is too large")
        with np.load(path) as file:
            _require(str(file.get("format")) == FORMAT, "it is another kind of file")
            version = int(file["version"])
            if version <= VERSION:
                return _room(_Arrays(file))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError,
            OSError, MemoryError) as error:  # fmt: skip
        raise VoxlocError(
            f"{path} is damaged or is not a room file ({error}). Copy it again, or run voxloc calibrate."
        ) from error
    raise VoxlocError(
        f"{path} has room format {version}, and this voxloc reads up to {VERSION}. Upgrade voxloc."
    )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class _Arrays:
    """Hands out the file's arrays once their shapes and ranges are checked. -1 is any length."""

    def __init__(self, file: np.lib.npyio.NpzFile) -> None:
        self.file = file

    def real(self, name: str, *shape: int, low: float = -_LARGEST, high: float = _LARGEST) -> np.ndarray:
        values = self.file[name]
        fits = len(shape) == values.ndim and all(
            wanted in (-1, size) for wanted, size in zip(shape, values.shape, strict=True)
        )
        _require(fits and values.dtype.kind in "iuf", f"{name} has the wrong shape or type")
        values = np.array(values, np.float32, order="C")
        _require(np.all((values >= low) & (values <= high)), f"{name} is out of range")
        return values

    def number(self, name: str, low: float, high: float = _LARGEST) -> float:
        return float(self.real(name, low=low, high=high))

    def indices(self, name: str, *shape: int, stop: int) -> np.ndarray:
        return self.real(name, *shape, low=0, high=stop - 1).astype(np.intp)

    def complexes(self, name: str, *shape: int) -> np.ndarray:
        return self.real(name, *shape, 2).view(np.complex64)[..., 0]

    def points_m(self, name: str) -> np.ndarray:
        points_m = self.real(name, -1, 2)
        _require(0 < len(points_m) <= model.MAX_POINTS, f"{name} has a wrong number of points")
        return points_m


def _room(arrays: _Arrays) -> Room:
    channels = arrays.indices("channels", -1, stop=MAX_CHANNELS)
    mics = len(channels)
    pairs = arrays.indices("pairs", -1, 2, stop=mics)
    _require(
        0 < len(pairs) <= max(model.MAX_PAIRS, MAX_BOARDS * model.PAIRS_OF_BOARD)
        and len(np.unique(pairs)) == mics,
        "its pairs are wrong",
    )
    columns, rows = arrays.indices("grid_shape", 2, stop=model.MAX_CELLS + 1).tolist()
    _require(0 < columns * rows <= model.MAX_CELLS, "its grid has a wrong size")
    x_m, y_m = arrays.real("grid_origin_m", 2).tolist()
    floor = Floor(x_m, y_m, arrays.number("cell_m", 0.001, 10), columns, rows)

    direct = fingerprints = centroids = None
    feature = str(arrays.file["feature"])
    if feature == "direct":
        links = arrays.indices("links", -1, 2, stop=mics)
        _require(len(links) <= model.MAX_LINKS, "it has too many links")
        direct = DirectPaths(
            arrays.real("mics_m", mics, 3),
            arrays.number("sound_m_per_s", 200, 500),
            links,
            arrays.real("spread_m", len(pairs) + len(links), low=0),
            arrays.real("pair_weight", len(pairs), low=0, high=1),
            arrays.real("usual_fit", len(pairs), low=0, high=1),
        )
        if "print_points_m" in arrays.file:
            points_m = arrays.points_m("print_points_m")
            fingerprints = Fingerprints(
                points_m,
                arrays.complexes("print_whitening", len(PRINT_HZ), mics, mics),
                arrays.complexes("print_vectors", len(PRINT_HZ), len(points_m), mics) / VECTOR_SCALE,
                arrays.real("print_baseline", BANDS, len(points_m)),
                arrays.number("print_gain", 0),
                arrays.number("print_usual_match", 0),
            )
    else:
        _require(feature == "irtf", "its kind of feature is unknown")
        points_m = arrays.points_m("points_m")
        rtf = arrays.complexes("rtf", len(points_m), len(pairs), len(model.IRTF_STFT.frequencies_hz))
        centroids = Centroids(points_m, rtf, arrays.number("variance", 1e-6))
    room = Room(
        tuple(channels.tolist()),
        tuple((first, second) for first, second in pairs.tolist()),
        floor,
        arrays.number("error_m", 0),
        direct,
        fingerprints,
        centroids,
        tuple(map(_board, json.loads(str(arrays.file["boards"])))) if "boards" in arrays.file else (),
    )
    if boards := room.boards:
        _require(
            MIN_BOARDS <= len({board.name for board in boards}) == len(boards) <= MAX_BOARDS,
            "its boards are wrong",
        )
        _require(direct and len(direct.links) and len(room.board_of) == mics, "its boards do not suit it")
    analysis = (arrays.number("rate_hz", 1), *arrays.real("stft", 4).tolist())
    _require(analysis == (RATE_HZ, *astuple(room.stft)), "its rate or STFT does not suit its feature")
    return room


def _board(table: dict) -> Board:
    array, used = array_from_table(dict(table["array"]), "a board"), tuple(map(int, table["used"]))
    _require(
        re.fullmatch(NAME, table["name"]) and set(used) <= set(range(len(array.mics_m))), "a board is wrong"
    )
    return Board(table["name"], array, str(table["source"]), str(table["port"]), used)
