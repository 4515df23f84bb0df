"""`voxloc calibrate`"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tqdm import tqdm

from voxloc.cli.options import number
from voxloc.errors import UsageError, needs_extra
from voxloc.files import check_output, check_picture_output
from voxloc.geometry.boards import DEVICES_NAME
from voxloc.maps.rooms.file import load_room
from voxloc.maps.rooms.model import Room
from voxloc_export.room_file import save_room
from voxloc_training.rooms.calibration import METHODS, Options, calibrate
from voxloc_training.rooms.devices.calibration import calibrate_boards, describe_boards
from voxloc_training.rooms.devices.folder import read_walk
from voxloc_training.rooms.folder import find_file, read_folder
from voxloc_training.rooms.pairing import parse_pairs
from voxloc_training.rooms.report import describe

_PICTURES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="recordings, with positions.csv or devices.toml"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="ROOM.npz", help="the room file")
    parser.add_argument("--method", choices=METHODS, default="auto", help="default: %(default)s")
    parser.add_argument("--pairs", metavar="0-1,2-3", help="channels to pair, from 0 (default: find them)")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the errors, and what would help")
    paper = parser.add_argument_group("with --method mmgp (default: chosen from the recordings)")
    paper.add_argument("--epsilon", type=number(1e-3, 1e9), help="the kernel's scale; the paper has 5000")
    paper.add_argument("--sigma2", type=number(1e-3, 1e6), help="the mixture's variance; the paper has 1")


def run(args: argparse.Namespace) -> int:
    if args.method != "mmgp" and (args.epsilon or args.sigma2):
        raise UsageError("--epsilon and --sigma2 belong to the paper's method. Add --method mmgp.")
    options = Options(args.method, parse_pairs(args.pairs) if args.pairs else None, args.epsilon, args.sigma2)
    for path, suffixes in ((args.output, (".npz",)), (args.plot, _PICTURES)):
        if path and (path.suffix.lower() not in suffixes or path.is_dir()):
            raise UsageError(f"Cannot write {path}. Name a file that ends in {' or '.join(suffixes)}.")
    check_output(args.output, "a room file that this voxloc reads", load_room)
    if args.plot:
        check_picture_output(args.plot)
        with needs_extra("plot"):
            from voxloc_training.rooms.plot import draw, draw_boards

    if devices := find_file(args.folder, DEVICES_NAME):
        if args.method == "mmgp" or args.pairs:
            raise UsageError(f"{devices} says which microphones there are. Leave out --pairs and --method.")
        walk = read_walk(devices)
        _warn(walk.warnings)
        boards = calibrate_boards(walk, _progress)
        _save(boards.room, describe_boards(boards), args.output)
        if args.plot:
            draw_boards(boards, args.plot)
    else:
        folder = read_folder(args.folder)
        _warn(folder.warnings)
        calibration = calibrate(folder, options, _progress)
        _save(calibration.best.room, describe(calibration), args.output)
        if args.plot:
            draw(calibration, args.plot)
    return 0


def _progress(items: Sequence[int], task: str) -> Iterable[int]:
    return tqdm(items, task, leave=False, disable=None)


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"voxloc: {warning}", file=sys.stderr)


def _save(room: Room, report: str, path: Path) -> None:
    save_room(room, path)
    print(f"{report}\nWrote {path}. Next: voxloc track {'' if room.boards else 'SOURCE '}--room {path}")
