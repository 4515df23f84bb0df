"""Microphone arrays: presets and array files."""

import difflib
import json
import math
import os
import re
import tomllib
from dataclasses import dataclass, field, replace
from itertools import starmap
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from voxloc.errors import VoxlocError
from voxloc.files import atomic_path, read_text
from voxloc.geometry.cones import Cone, read_cones
from voxloc.geometry.mounts import mounted
from voxloc.limits import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ

MAX_MICS = 16
MAX_PLAYBACK = 2
MIN_SPAN_M = 0.01
MAX_SPAN_M = 1.0
SIGNATURE_SIZE = 12  # two pairs of opposite microphones, in six bands
PRESETS = Path(__file__).with_name("presets")
_KEYS = (
    "mics",
    "channels",
    "playback",
    "facing",
    "cones",
    "mount",
    "name",
    "unconfirmed",
    "signature_db",
    "capture",
)
_INPUT_KEYS = ("card_id", "device", "file", "socket", "pulseaudio")
_CAPTURE_KEYS = (*_INPUT_KEYS, "channels", "rate_hz", "bits", "channel_map", "warning")
_WHAT_IS_READ = (
    "voxloc reads an ODAS configuration whose name ends in .cfg, or a TOML file that gives the microphones "
    "in metres, like: mics = [[0.03, 0], [-0.03, 0]]"
)
_MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True, eq=False)
class MicArray:
    mics_m: np.ndarray  # (mics, 3)
    channels: tuple[int, ...]  # the capture channel of each microphone
    name: str = "array"
    unconfirmed: tuple[str, ...] = ()  # what its sources leave in doubt
    capture: dict[str, Any] = field(default_factory=dict)  # where its audio comes from, and in what form
    playback: tuple[int, ...] = ()  # the capture channels that carry what the device itself plays
    facing: tuple[float, ...] | None = None  # (x, y, z) towards the side on which the talkers are, if known
    cones: tuple[Cone, ...] = ()  # nobody outside one of these is reported
    signature_db: tuple[float, ...] = ()  # see voxloc.audio.health.turn


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def presets_of_card(card_id: str) -> dict[str, MicArray]:
    """ALSA tells a second card of one kind from the first by adding `_1` to its id."""
    presets = {name: load_array(name) for name in preset_names()}
    kind = re.sub(r"_[0-9A-F]+$", "", card_id)
    return {name: preset for name, preset in presets.items() if preset.capture.get("card_id") == kind}


def as_array(given: Any, mount: str | None = None) -> MicArray:
    """given: an array, a preset's name, an array file, or a row of coordinates for each microphone."""
    if isinstance(given, MicArray):
        if mount is None:
            return given
        mics_m, facing = mounted(given.mics_m, given.facing, mount)
        return replace(given, mics_m=mics_m, facing=facing)
    if isinstance(given, str | os.PathLike):
        return load_array(os.fspath(given), mount)
    try:
        rows = [np.asarray(row, float).tolist() for row in given]
    except (TypeError, ValueError):
        rows = None
    return array_from_table({"mics": rows}, "The array", mount)


def load_array(name_or_path: str | Path, mount: str | None = None) -> MicArray:
    """mount: in place of the file's own."""
    path = Path(name_or_path)
    if str(name_or_path) in preset_names():
        path = PRESETS / f"{name_or_path}.toml"
    elif not path.exists():
        raise VoxlocError(
            f"There is no array file or preset named '{name_or_path}'. Presets: {', '.join(preset_names())}."
        )
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise VoxlocError(f"{path} is over 1 MB, so it is no array file. Name a .toml file or an ODAS .cfg.")
    array = array_from_table({"name": path.stem} | _table(path), str(path), mount)
    if "file" in array.capture:
        # ODAS looks in the working directory. A file that is not there has travelled with the configuration.
        file = Path(array.capture["file"])
        array.capture["file"] = str((file if os.path.lexists(file) else path.parent / file).absolute())
    return array


def _table(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    if suffix == ".cfg":
        from voxloc.geometry.odas_cfg import OdasConfig

        return OdasConfig(read_text(path), path).array_table()
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        if suffix not in (".toml", ".txt", ""):
            raise VoxlocError(
                f"{path} is no kind of array file that voxloc knows. {_WHAT_IS_READ}"
            ) from error
        if isinstance(error, VoxlocError):
            raise
        raise VoxlocError(
            f"{path} is not valid TOML: {error}. Use plain spaces and straight quotes. {_WHAT_IS_READ}"
        ) from error


def as_table(array: MicArray) -> dict[str, Any]:
    """The keys of its array file."""
    table = {
        "mics": (array.mics_m.round(6) + 0.0).tolist(),
        "channels": array.channels,
        "playback": array.playback,
        "facing": [round(x, 6) + 0.0 for x in array.facing or ()],
        "cones": array.cones,
        "signature_db": array.signature_db,
        "capture": array.capture,
    }
    return {"name": array.name} | {key: value for key, value in table.items() if value}


def save_array(array: MicArray, path: Path) -> None:
    def entry(key: str, value: object) -> str:
        text = json.dumps(value, ensure_ascii=False).replace(
            "\x7f", r"\u007f"
        )  # the rest of JSON is TOML too
        return f"{key} = {text}\n"

    table = as_table(array)
    capture, rows = table.pop("capture", {}), "".join(f"    {row},\n" for row in table.pop("mics"))
    text = entry("name", table.pop("name")) + f"mics = [\n{rows}]\n" + "".join(starmap(entry, table.items()))
    if capture:
        text += "\n[capture]\n" + "".join(starmap(entry, capture.items()))
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def array_from_table(table: dict[str, Any], origin: str, mount: str | None = None) -> MicArray:
    """Checks an array file's keys. `origin` names the file in errors."""
    try:
        check_keys(table, _KEYS, "")
        mics_m = _positions(table.get("mics"))
        channels = _channels(table.get("channels", list(range(len(mics_m)))), len(mics_m))
        unconfirmed, capture = table.get("unconfirmed", []), table.get("capture", {})
        if not isinstance(unconfirmed, list) or not isinstance(capture, dict):
            raise VoxlocError("'unconfirmed' must be a list, and 'capture' a table.")
        playback = _playback(table.get("playback", []), channels)
        _check_capture(capture, channels + playback)
        signature_db = _signature(table.get("signature_db", []), channels)
        facing = _facing(table["facing"]) if "facing" in table else None
        cones = read_cones(table.get("cones", []))
        if mount or "mount" in table:
            mics_m, facing = mounted(mics_m, facing, mount or str(table["mount"]).strip().lower())
            cones = tuple(cone for cone in cones if not cone.is_one_side)  # the mount says which side
    except VoxlocError as error:
        raise VoxlocError(f"{origin}: {error}") from None
    return MicArray(
        mics_m,
        channels,
        str(table.get("name", "array")),
        tuple(map(str, unconfirmed)),
        capture,
        playback,
        facing,
        cones,
        signature_db,
    )


def _signature(values: object, channels: tuple[int, ...]) -> tuple[float, ...]:
    if not isinstance(values, list) or not all(type(x) in (int, float) and abs(x) < 100 for x in values):
        raise VoxlocError("'signature_db' must be a list of numbers, as `voxloc check` writes it.")
    if values and (len(values) != SIGNATURE_SIZE or channels != (0, 1, 2, 3)):
        raise VoxlocError(
            f"'signature_db' is {SIGNATURE_SIZE} numbers, for microphones on channels 0 to 3. "
            "Remove it, and run `voxloc check` again."
        )
    return tuple(values)


def check_keys(table: dict[str, Any], keys: tuple[str, ...], where: str) -> None:
    for key in table:
        if key not in keys:
            close = difflib.get_close_matches(key.lower(), keys, 1, cutoff=0.4)
            hint = f"Did you mean '{close[0]}'?" if close else f"The keys are {', '.join(keys)}."
            raise VoxlocError(f"unknown key '{key}'{where}. {hint}")


def _check_capture(capture: dict[str, Any], channels: tuple[int, ...]) -> None:
    check_keys(capture, _CAPTURE_KEYS, " under [capture]")
    limits = {
        "channels": (max(channels) + 1, MAX_CHANNELS),
        "rate_hz": (MIN_RATE_HZ, MAX_RATE_HZ),
        "bits": (8, 32),
    }
    for key, value in capture.items():
        if key in limits:
            least, most = limits[key]
            if type(value) is not int or not least <= value <= most:
                raise VoxlocError(
                    f"the capture's '{key}' must be a whole number from {least} to {most}, without quotes."
                )
        elif not isinstance(value, str) or "\0" in value:
            raise VoxlocError(f"the capture's '{key}' must be text in quotes.")
    inputs = [key for key in _INPUT_KEYS if key in capture]
    if len(inputs) > 1 and inputs != ["card_id", "device"]:
        raise VoxlocError(f"the capture names both '{inputs[0]}' and '{inputs[-1]}'. Remove one.")


def span_m(mics_m: np.ndarray) -> float:
    """The largest distance between two microphones."""
    return float(np.linalg.norm(mics_m[:, None] - mics_m, axis=-1).max())


def is_vector(row: object) -> TypeGuard[list[float]]:
    return (
        isinstance(row, list)
        and len(row) in (2, 3)
        and all(type(x) in (int, float) and abs(x) < 1e9 for x in row)
    )


def _facing(row: object) -> tuple[float, ...]:
    if not is_vector(row) or not any(row):
        raise VoxlocError("'facing' must be a direction, [x, y] or [x, y, z], like: facing = [0, -1]")
    return tuple(map(float, [*row, 0][:3]))


def _positions(rows: object) -> np.ndarray:
    if not isinstance(rows, list) or not 2 <= len(rows) <= MAX_MICS:
        raise VoxlocError(
            f"'mics' must list 2 to {MAX_MICS} microphones in metres, like: mics = [[0.03, 0], [-0.03, 0]]"
        )
    for index, row in enumerate(rows):
        if not is_vector(row):
            raise VoxlocError(
                f"entry {index + 1} of 'mics' is {row!r}. Write [x, y] or [x, y, z] with decimal points."
            )
    mics_m = np.array([[*row, 0][:3] for row in rows], float)
    span = span_m(mics_m)
    if span > MAX_SPAN_M:
        raise VoxlocError(
            f"the microphones span {span:g} m, and the limit is {MAX_SPAN_M:g} m. Coordinates are in metres: "
            "divide millimetres by 1000, or centimetres by 100. For microphones that really are spread "
            "around a room, see `voxloc calibrate` and --room."
        )
    for first, second in zip(*np.triu_indices(len(mics_m), 1), strict=True):
        if math.dist(mics_m[first], mics_m[second]) < 1e-4:
            raise VoxlocError(
                f"entries {first + 1} and {second + 1} of 'mics' are at the same place. Check their signs."
            )
    if span_m(mics_m[:, :2]) < MIN_SPAN_M:
        raise VoxlocError(
            f"seen from above the microphones span under {MIN_SPAN_M:g} m, too little to give an azimuth. "
            "Coordinates are in metres, with z pointing up."
        )
    return mics_m


def _playback(playback: object, mics: tuple[int, ...]) -> tuple[int, ...]:
    if (
        not isinstance(playback, list)
        or not all(type(channel) is int and 0 <= channel < MAX_CHANNELS for channel in playback)
        or not len(playback) == len(set(playback) - set(mics)) <= MAX_PLAYBACK
    ):
        raise VoxlocError(
            f"'playback' must list up to {MAX_PLAYBACK} capture channels that are no microphones, "
            "counted from 0, like: playback = [5]"
        )
    return tuple(playback)


def _channels(channels: object, mics: int) -> tuple[int, ...]:
    if (
        not isinstance(channels, list)
        or not all(type(channel) is int and 0 <= channel < MAX_CHANNELS for channel in channels)
        or not len(channels) == len(set(channels)) == mics
    ):
        raise VoxlocError(
            f"'channels' must give a different whole number from 0 to {MAX_CHANNELS - 1} "
            f"for each of the {mics} microphones."
        )
    return tuple(channels)
