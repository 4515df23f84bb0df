"""Several boards in one room, each on its own clock, and the `devices.toml` that describes them."""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from voxloc.errors import VoxlocError
from voxloc.files import atomic_path, read_text
from voxloc.geometry.arrays import MicArray, check_keys, is_vector, load_array, preset_names

DEVICES_NAME = "devices.toml"
MIN_BOARDS, MAX_BOARDS = 2, 4
MAX_APART_S = 6.0  # between the starts of two boards' recordings
NAME = r"\w[\w -]{0,39}"  # it also names a file
_KEYS = ("array", "xy_m", "mount", "source", "port")
_MAX_FILE_BYTES = 100_000


@dataclass(frozen=True)
class Board:
    name: str
    array: MicArray  # in the board's own frame
    source: str = ""  # alsa:DEVICE, as it was recorded
    port: str = ""  # where it was plugged in, which outlasts a card's number
    used: tuple[int, ...] = ()  # those of its microphones that a room listens to
    xy_m: complex | None = None  # as measured by the user, for calibration


def mic_boards(boards: Sequence[Board]) -> np.ndarray:
    """(mics,): the board of each microphone that a room listens to."""
    return np.repeat(np.arange(len(boards)), [len(board.used) for board in boards])


def split_source(word: str) -> tuple[str, str]:
    """A SOURCE argument's board and source. The board is empty unless it is written NAME=SOURCE."""
    found = re.fullmatch(f"({NAME})=(.*)", word)
    return (found[1].strip(), found[2].strip()) if found and not os.path.lexists(word) else ("", word)


def read_devices(path: Path) -> tuple[Board, ...]:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise VoxlocError(f"{path} is over {_MAX_FILE_BYTES // 1000} kB, so it is no list of boards.")
    try:
        tables = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise VoxlocError(
            f"{path} is not valid TOML: {error}. Use plain spaces, straight quotes and decimal points."
        ) from error
    boards = []
    for name, table in tables.items():
        try:
            boards.append(_board(name, table, path.parent))
        except VoxlocError as error:
            raise VoxlocError(f"{path}, [{name}]: {error}") from None
    if not MIN_BOARDS <= len({board.name.lower() for board in boards}) == len(boards) <= MAX_BOARDS:
        raise VoxlocError(f"{path} must list {MIN_BOARDS} to {MAX_BOARDS} boards, each under its own [name].")
    return tuple(boards)


def _board(name: str, table: object, folder: Path) -> Board:
    if not isinstance(table, dict):
        raise VoxlocError("each line belongs under a board's name, such as [desk].")
    if not re.fullmatch(NAME, name):
        raise VoxlocError("a board's name is up to 40 letters, digits, spaces and dashes.")
    table = {key.lower(): value for key, value in table.items()}
    check_keys(table, _KEYS, "")
    xy_m = table.pop("xy_m", None)
    if xy_m is not None and not (is_vector(xy_m) and len(xy_m) == 2):
        raise VoxlocError("write its place in metres, with decimal points, like: xy_m = [0.9, 1.0]")
    if "array" not in table or not all(isinstance(value, str) for value in table.values()):
        raise VoxlocError('give its preset or array file, and all text in quotes: array = "respeaker-usb"')
    text = {key: value.strip() for key, value in table.items()}
    preset = text["array"].lower()
    array = load_array(preset if preset in preset_names() else folder / text["array"], text.get("mount"))
    place = None if xy_m is None else complex(*xy_m)
    return Board(name, array, text.get("source", ""), text.get("port", ""), xy_m=place)


def write_devices(path: Path, tables: dict[str, dict[str, Any]]) -> None:
    """JSON's strings and lists of numbers are TOML's too."""

    def spelled(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    sections = [
        f"[{name if name.isascii() and name.isalnum() else spelled(name)}]\n"
        + "".join(f"{key} = {spelled(value)}\n" for key, value in table.items() if value)
        for name, table in tables.items()
    ]
    with atomic_path(path) as partial:
        partial.write_text("\n".join(sections), encoding="utf-8")
