"""`voxloc profile`"""

import argparse
import json
import logging
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from voxloc.cli.commands.track import add_engine_arguments, add_map_arguments, chosen_array, engine_options
from voxloc.cli.options import number
from voxloc.clock import RATE_HZ
from voxloc.errors import UsageError
from voxloc.maps.choose import room_boards
from voxloc.run.assemble import MakeTracker, Run, describe, open_run
from voxloc.run.board import describe_board
from voxloc.run.loop import track_blocks
from voxloc.run.profiling import Stopwatch, profile
from voxloc.sources.boards import are_connected
from voxloc.sources.built_in import built_in_blocks
from voxloc.sources.choose import add_source_arguments, is_card, is_connected
from voxloc.tracker import Tracker

_DEFAULT_ARRAY = "respeaker-usb"
_ENGINE_MODULES = {"onnx": ("onnxruntime",), "tflite": ("ai_edge_litert", "tflite_runtime")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "the preset's sound card if it is connected, or else built-in audio")
    add_map_arguments(parser)
    parser.add_argument(
        "--seconds",
        type=number(1, 3600),
        default=10.0,
        help="of audio, for each backend (default: %(default)g)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of the table")
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.array is None and args.room is None:
        if args.source:
            raise UsageError("Say what recorded the SOURCE: give --array or --room.")
        args.array, args.built_in = _DEFAULT_ARRAY, True
    else:
        args.built_in = not (
            args.source or is_connected(chosen_array(args)) or are_connected(room_boards(args.room))
        )
    chosen = "em" if args.room else args.backend
    source, report = _measure(args)
    backends = {chosen: report}
    repeatable = all(is_card(name) or (name != "-" and Path(name).is_file()) for name in args.source)
    for backend, modules in _ENGINE_MODULES.items():
        if not args.room and repeatable and backend != chosen and any(map(find_spec, modules)):
            # A process of its own, so that its memory is its own.
            with ProcessPoolExecutor(1, get_context("spawn"), logging.disable) as pool:
                other = argparse.Namespace(**vars(args) | {"backend": backend})
                backends[backend] = pool.submit(_measure, other).result()[1]
    result = {
        "source": source,
        "budget_ms": args.latency_ms,
        "backend": chosen,
        "within_budget": report["within_budget"],
        "board": describe_board(),
        "backends": backends,
    }
    print(json.dumps(result) if args.json else _table(result))
    if not report["within_budget"]:
        logging.getLogger("voxloc").error(
            "The budget of %g ms was missed. Free the CPU, check the cooling, or raise --latency-ms.",
            args.latency_ms,
        )
    return 0 if report["within_budget"] else 1


def _measure(args: argparse.Namespace) -> tuple[str, dict[str, Any]]:
    array, stopwatch = chosen_array(args), Stopwatch()
    make_tracker: MakeTracker = partial(Tracker, array, args.room, lap=stopwatch, **engine_options(args))
    with ExitStack() as stack:
        if args.built_in:
            # Findings would be about audio that the user's microphones never heard.
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable(logging.WARNING)
            tracker = make_tracker(RATE_HZ)
            boards = {one.name: built_in_blocks(one.array, one.array.channels) for one in tracker.map.boards}
            blocks = (
                (dict(zip(boards, each, strict=True)) for each in zip(*boards.values(), strict=True))
                if boards
                else built_in_blocks(array, tracker.map.layout.channels)
            )
            tracking = Run(tracker, describe(tracker, "built-in audio"), track_blocks(blocks, tracker))
        else:
            tracking = open_run(
                args.source, array, make_tracker, stack, room=args.room, raw=args.raw, profiled=True
            )
        return tracking.setting.source, profile(tracking, stopwatch, args.seconds)


def _table(result: dict[str, Any]) -> str:
    reports, board = list(result["backends"].values()), result["board"]
    first = reports[0]
    facts = [board["model"], board["machine"], board["temperature_c"] and f"{board['temperature_c']} °C"]
    if board["throttling"] is not None:
        facts.append(", ".join(board["throttling"]) or "not throttled")

    def row(label: str, cells: list[Any]) -> str:
        return f"{label:<34}" + "".join(f"{cell:>26}" for cell in cells)

    def spread(values: dict[str, float], digits: int) -> str:
        return "".join(f"{values[key]:8.{digits}f}" for key in ("p50", "p99", "max"))

    buffering = "buffering, p99" if first["latency_ms"]["measured"] else "buffering, allowed for a card"
    split = {"window": "window", "lookahead": "look-ahead", "buffering": buffering, "compute": "compute, p99"}
    lines = [
        ", ".join(filter(None, facts)),
        f"{result['source']}: {first['audio_s']:.1f} s, {first['mics']} microphones, {first['rate_hz']} Hz",
        "",
        row("", list(result["backends"])),
        row("ms each time that it runs", [f"{'p50':>8}{'p99':>8}{'max':>8}"] * len(reports)),
        *(
            row(f"  {name}", [spread(r["stages_ms"][name], 3) for r in reports])
            for name in first["stages_ms"]
        ),
        row("Latency, ms", [spread(r["latency_ms"], 1) for r in reports]),
        *(
            row(f"  {label}", [f"{r['latency_ms'][key]:.1f}" for r in reports])
            for key, label in split.items()
        ),
        row("CPU, % of one core", [f"{100 * r['cpu_s_per_s']:.2f}" for r in reports]),
        row("Peak memory, MB", [r["memory_mb"] or "unknown" for r in reports]),
        row("Overruns", [r["overruns"] for r in reports]),
        row("Dropped audio, s", [f"{r['dropped_s']:.2f}" for r in reports]),
        row(
            f"Budget of {result['budget_ms']:g} ms",
            ["met" if r["within_budget"] else "MISSED" for r in reports],
        ),
    ]
    return "\n".join(lines)
