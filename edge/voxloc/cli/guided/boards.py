"""`voxloc record` for several boards: where two of them stand, and one walk that all of them hear."""

import argparse
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from voxloc.audio.channels import mic_columns
from voxloc.cli.guided.folder import Folder, write_take
from voxloc.cli.guided.prompts import PLACE, announce, ask, two_numbers
from voxloc.cli.guided.takes import Recorder, Take
from voxloc.errors import UsageError
from voxloc.geometry.arrays import load_array, preset_names, presets_of_card, save_array
from voxloc.geometry.boards import (
    DEVICES_NAME,
    MAX_APART_S,
    MAX_BOARDS,
    MIN_BOARDS,
    NAME,
    Board,
    read_devices,
    split_source,
    write_devices,
)
from voxloc.sources.alsa import card_of
from voxloc.sources.boards import card_requests, named_sources
from voxloc.sources.choose import is_card
from voxloc.sources.libasound import card_id
from voxloc.sources.ports import ports_of

WALK_S = 90.0
_MARKS = 3  # for two boards


def record_boards(args: argparse.Namespace) -> bool:
    """Returns False if the person stops."""
    if args.area or args.spots or args.channels or args.unlabelled is not None:
        raise UsageError(
            "Several boards need only a walk. Leave out --area, --spots, --channels and --unlabelled."
        )
    path = args.folder / DEVICES_NAME
    if not path.exists():
        if args.folder.exists() and any(args.folder.iterdir()):
            raise UsageError(f"{args.folder} holds other files. Name a new folder.")
        if not _describe(args, path):
            return False
    boards = read_devices(path)
    requests = card_requests(named_sources(args.source, boards), boards)
    with ExitStack() as stack:
        recorders = {
            name: stack.enter_context(closing(Recorder(request))) for name, request in requests.items()
        }
        sitting = _Sitting(args, boards, recorders)
        return (len(boards) > MIN_BOARDS or sitting.record_marks()) and sitting.record_walk()


def _describe(args: argparse.Namespace, path: Path) -> bool:
    """Asks what the cards do not tell, and writes `devices.toml`."""
    named = [split_source(word) for word in args.source]
    if not (
        MIN_BOARDS
        <= len({name.lower() for name, _ in named})
        == len({card for _, card in named})
        == len(named)
        <= MAX_BOARDS
        and all(re.fullmatch(NAME, name) and is_card(card) for name, card in named)
    ):
        raise UsageError(
            f"Give {MIN_BOARDS} to {MAX_BOARDS} boards, each with its own name and card: desk=alsa:hw:1 "
            "shelf=alsa:hw:2"
        )
    tables: dict[str, dict[str, Any]] = {}
    for name, source in named:
        card = card_of(source)
        presets = list(presets_of_card(card_id(card))) if card else []
        array = presets[0] if len(presets) == 1 else args.array
        if len(presets) != 1 and not args.array:
            array = ask(
                f"Which preset or array file describes {name} "
                f"({', '.join(presets) or 'see voxloc devices'})? ",
                lower=False,
            )
            if array == "q":
                return False
        tables[name] = {"array": array, "source": source, "port": next(iter(ports_of(card)), "")}
    arrays = {name: load_array(table["array"]) for name, table in tables.items()}
    print("Choose a corner of the room as (0, 0). Seen from above, y runs a quarter turn to the left of x.")
    for name, _ in named[:2]:
        while not (
            place_m := two_numbers(
                answer := ask(f"Where is the middle of {name}, in metres (such as 0.9 1.0)? "), PLACE
            )
        ):
            if answer == "q":
                return False
            print("  Type x and y with a space between them, or q.")
        tables[name]["xy_m"] = list(place_m)
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        if table["array"] not in preset_names():  # the folder travels to the computer that calibrates
            table["array"] = f"{name}.array.toml"
            save_array(arrays[name], path.with_name(table["array"]))
    write_devices(path, tables)
    return True


class _Sitting:
    def __init__(
        self, args: argparse.Namespace, boards: tuple[Board, ...], recorders: dict[str, Recorder]
    ) -> None:
        self._args, self._boards, self._recorders = args, boards, recorders
        self._takes(0)  # a card that cannot be opened says so now

    def record_marks(self) -> bool:
        folder = Folder(self._args.folder, DEVICES_NAME)
        for index in range(1, _MARKS + 1):
            while not folder.has(name := f"spot-{index:02d}"):
                answer = ask(
                    f"Mark {index} of {_MARKS}: choose a place well away from the last, and type its x "
                    "and y. "
                )
                if answer == "q":
                    return False
                if not (place_m := two_numbers(answer, PLACE)):
                    print("  Type x and y with a space between them, or q.")
                elif takes := self._good_takes(self._args.seconds, "facing each board in turn"):
                    folder.label(name, *place_m)
                    with TemporaryDirectory(dir=folder.path, prefix=".") as scratch:
                        (partial := Path(scratch, name)).mkdir()
                        _write(partial, takes)
                        partial.rename(folder.path / name)
        return True

    def record_walk(self) -> bool:
        folder, seconds = self._args.folder, self._args.walk or WALK_S
        there = [board.name for board in self._boards if (folder / f"{board.name}.wav").exists()]
        if 0 < len(there) < len(self._boards):
            raise UsageError(
                f"{folder} holds a walk from only some boards ({', '.join(there)}). Move those files away."
            )
        while not there:
            if (
                ask(
                    f"Walk slowly all over the area for {seconds:g} s, alone, talking without a break. "
                    "Enter starts. "
                )
                == "q"
            ):
                return False
            if takes := self._good_takes(seconds, "walking slowly"):
                _write(folder, takes)
                break
        return True

    def _takes(self, seconds: float) -> dict[str, Take]:
        with ThreadPoolExecutor(len(self._recorders)) as pool:
            try:
                return dict(
                    zip(
                        self._recorders,
                        pool.map(lambda one: one.take(seconds), self._recorders.values()),
                        strict=True,
                    )
                )
            except BaseException:  # Ctrl-C must not wait for the walk's end
                for recorder in self._recorders.values():
                    recorder.close()
                raise

    def _good_takes(self, seconds: float, how: str) -> dict[str, Take] | None:
        announce(self._args.pause, seconds, how)
        started_s, takes = time.monotonic(), self._takes(seconds)
        flaws = [
            (
                board.name,
                takes[board.name].flaw(mic_columns(takes[board.name].samples.shape[1], board.array.channels)),
            )
            for board in self._boards
        ]
        verdicts = [f"  Rejected, from {name}: {flaw}" for name, flaw in flaws if flaw]
        if time.monotonic() - started_s > seconds + MAX_APART_S / 2:  # a take starts over after a break
            verdicts.append(
                "  Rejected: a board's audio broke off. Check the cables, and stop busy programs."
            )
        print("\n".join(verdicts) or "  Good.")
        return None if verdicts else takes


def _write(folder: Path, takes: dict[str, Take]) -> None:
    for name, take in takes.items():
        write_take(folder / f"{name}.wav", take)
