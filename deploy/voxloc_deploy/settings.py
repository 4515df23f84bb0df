"""The settings that a Pi starts with: the commented file, and the user's files that it names."""

import argparse
import json
import re
from pathlib import Path

from voxloc.audio.latency import DEFAULT_BUDGET_MS
from voxloc.cli import config
from voxloc.cli.commands import track
from voxloc.cli.config import Settings
from voxloc.errors import UsageError
from voxloc.geometry.arrays import load_array, preset_names
from voxloc.maps.choose import room_boards
from voxloc.sources.choose import card_request
from voxloc.tracker import Tracker

TEMPLATE = Path(__file__).with_name("voxloc.toml")
# The keys that name files. An array file keeps its own suffix.
_FILE_SUFFIXES = {"array": "", "room": ".npz", "model": ".voxloc", "zones": ".toml"}


def read(path: Path) -> Settings:
    parser = argparse.ArgumentParser()
    track.add_arguments(parser)
    return config.read(parser, path)


def card_source(array: str) -> str | None:
    """The SOURCE that names this array's sound card, if the array says which it is."""
    try:
        return f"alsa:{card_request(None, load_array(array), ()).device}"
    except UsageError:
        return None


def choose(array: str | None, room: Path | None, given: Settings) -> Settings:
    """`given`, with the command line's array and room. Beside a room, the array only names the card."""
    settings = dict(given)
    if room:
        settings.pop("array", None)
        settings["room"] = str(room)
    elif array and not settings.get("room"):
        settings["array"] = array
    if (
        not room_boards(settings.get("room") or None)
        and settings.get("room")
        and array
        and not settings.get("source")
        and (source := card_source(array))
    ):
        settings["source"] = source
    return settings


def files(settings: Settings) -> dict[str, bytes]:
    """The settings file and its companions by name, once a tracker has accepted them."""
    on = {key: value for key, value in settings.items() if value is not False}
    for key in on.keys() & {"plot", "rttm", "summary"}:
        raise UsageError(
            f"'{key}' gives its result when the input ends, and a service's never does. Remove it."
        )
    if on.keys() & {"array", "room"}:
        named = {key: on[key] for key in _FILE_SUFFIXES.keys() & on.keys()}
        Tracker(**named, latency_ms=float(on.get("latency_ms", DEFAULT_BUDGET_MS)))

    settings, companions = dict(settings), {}
    for key, suffix in _FILE_SUFFIXES.items():
        if key in on and on[key] not in preset_names():
            path = Path(str(on[key]))
            # Fixed names are valid on FAT, and cannot replace one of the firmware's files.
            settings[key] = name = (
                f"voxloc-{key}{suffix or ('.cfg' if path.suffix.lower() == '.cfg' else '.toml')}"
            )
            companions[name] = path.read_bytes()
    return {TEMPLATE.name: _filled(settings).encode(), **companions}


def _filled(settings: Settings) -> str:
    lines = TEMPLATE.read_text().splitlines()
    places = {match[1]: at for at, line in enumerate(lines) if (match := re.match(r"(?:# )?(\w+) = ", line))}
    for key, value in settings.items():
        line = f"{key} = {json.dumps(value, ensure_ascii=False)}"  # JSON's scalars are TOML's
        if key in places:
            lines[places[key]] = line
        else:
            lines.append(line)
    return "\n".join(lines) + "\n"
