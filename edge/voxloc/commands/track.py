"""`voxloc track`"""

import argparse
import json
from contextlib import ExitStack, closing
from pathlib import Path

from voxloc import loop
from voxloc.channels import check_channel_count
from voxloc.latency import DEFAULT_BUDGET_MS
from voxloc.options import whole_number
from voxloc.outputs import choose
from voxloc.outputs.base import Session
from voxloc.sources.files import FileSource
from voxloc.tracker import Tracker
from voxloc.tracks import MAX_TALKERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="an audio file, or - for a WAV stream on standard input"
    )
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--array", help="a preset's name or an array file: report directions")
    kind.add_argument("--room", type=Path, metavar="ROOM.npz", help="a calibrated room: report positions")
    parser.add_argument(
        "--talkers",
        type=whole_number(1, MAX_TALKERS),
        metavar="N",
        help="the count is known: report the best N",
    )
    parser.add_argument("--summary", action="store_true", help="print one object for the whole input")
    add_engine_arguments(parser)
    choose.add_arguments(parser)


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
    with ExitStack() as stack:
        source = stack.enter_context(closing(FileSource(args.source)))
        tracker = Tracker(
            args.array,
            args.room,
            source.rate_hz,
            talkers=args.talkers,
            summary=args.summary,
            **engine_options(args),
        )
        check_channel_count(source.channels, tracker.map.channels)
        session = Session(tracker, source.name, seconds=source.seconds)
        outputs = choose.open_outputs(args, session, stack, lines=not args.summary)
        loop.track(source, session, outputs, choose.wants_real_time(args))
    if args.summary:
        print(json.dumps({"talkers": [talker.to_dict() for talker in tracker.summary()]}))
    return 0
