"""`voxloc track`"""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from voxloc.audio.latency import DEFAULT_BUDGET_MS
from voxloc.cli.options import whole_number
from voxloc.errors import UsageError
from voxloc.geometry.arrays import MicArray, load_array
from voxloc.geometry.boards import split_source
from voxloc.geometry.mounts import MOUNTS
from voxloc.outputs import choose
from voxloc.outputs.base import Output, Setting
from voxloc.outputs.rttm import check_rttm_output, write_rttm
from voxloc.run.assemble import open_run
from voxloc.sources.choose import add_source_arguments
from voxloc.talkers.people import MAX_PEOPLE
from voxloc.tracker import Tracker

if TYPE_CHECKING:
    from voxloc.voices.stage import Listening


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_map_arguments(parser)
    parser.add_argument(
        "--talkers",
        type=whole_number(1, MAX_PEOPLE),
        metavar="N",
        help="the count is known: at most N on a line, and exactly N in the summary",
    )
    parser.add_argument("--summary", action="store_true", help="print one object for the whole input")
    parser.add_argument("--rttm", type=Path, metavar="FILE", help="write who spoke when, as the input ends")
    parser.add_argument("--sounds", action="store_true", help="also report sources that are no voice")
    parser.add_argument("--zones", type=Path, metavar="FILE.toml", help="name places, and ignore some")
    add_engine_arguments(parser)
    choose.add_arguments(parser)


def add_map_arguments(parser: argparse.ArgumentParser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--array", help="a preset's name, an array file or an ODAS .cfg: report directions")
    kind.add_argument("--room", type=Path, metavar="ROOM.npz", help="a calibrated room: report positions")
    parser.add_argument(
        "--mount", choices=MOUNTS, help="how the board is fixed (default: as the array says, or table)"
    )


def chosen_array(args: argparse.Namespace) -> MicArray | None:
    if args.mount and args.room:
        raise UsageError("A room's calibration knows how its microphones are fixed. Leave out --mount.")
    return None if args.array is None else load_array(args.array, args.mount)


def add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of every command that runs a tracker. `engine_options` reads them."""
    parser.add_argument(
        "--latency-ms",
        type=float,
        default=DEFAULT_BUDGET_MS,
        metavar="MS",
        help="the budget from sound to output line (default: %(default)g)",
    )
    parser.add_argument("--backend", choices=("onnx", "tflite"), default="onnx", help="default: %(default)s")
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model file other than the bundled one")


def engine_options(args: argparse.Namespace) -> dict:
    return {"latency_ms": args.latency_ms, "backend": args.backend, "model": args.model}


def run(args: argparse.Namespace) -> int:
    return follow(args, bool(args.voices))


def follow(
    args: argparse.Namespace,
    voices: "bool | Listening",
    in_place_of_lines: Callable[[Setting], Output] | None = None,
) -> int:
    if args.array is None and args.room is None:
        raise UsageError(
            f"{args.config} must set array or room, on a line with no # in front."
            if args.config
            else "Give --array, for directions, or --room, for positions."
        )
    array = chosen_array(args)
    if args.rttm:
        check_rttm_output(args.rttm, [split_source(word)[1] for word in args.source])
    make_tracker = partial(
        Tracker,
        array,
        args.room,
        talkers=args.talkers,
        zones=args.zones,
        voices=voices,
        sounds=args.sounds,
        summary=args.summary or bool(args.rttm),
        **engine_options(args),
    )
    # What was heard is summed up, however the run ends and whichever output then fails.
    with ExitStack() as ending, ExitStack() as stack:
        tracking = open_run(
            args.source,
            array,
            make_tracker,
            stack,
            room=args.room,
            raw=args.raw,
            watched=choose.wants_real_time(args),
        )
        lines = not (args.summary or in_place_of_lines)
        outputs = choose.open_outputs(args, tracking.setting, stack, lines)
        if in_place_of_lines:
            outputs.insert(0, stack.enter_context(closing(in_place_of_lines(tracking.setting))))
        try:
            tracking.drive(outputs)
        finally:
            if sys.exception() is None or tracking.tracker.latest.number >= 0:
                if args.summary:  # printed last, once the progress bar has closed
                    ending.callback(print, _summary_line(tracking.tracker, args.sounds), flush=True)
                if args.rttm:
                    write_rttm(args.rttm, tracking.setting.source, tracking.tracker.turns())
    return 0


def _summary_line(tracker: Tracker, sounds: bool) -> str:
    kinds = {"talkers": tracker.summary()} | ({"sounds": tracker.sound_summary()} if sounds else {})
    return json.dumps({kind: [source.to_dict() for source in sources] for kind, sources in kinds.items()})
