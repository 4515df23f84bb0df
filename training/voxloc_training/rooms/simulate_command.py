"""`voxloc simulate room`"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm, trange

from voxloc.cli.options import number, whole_number
from voxloc.clock import STEP_S
from voxloc.errors import UsageError, VoxlocError
from voxloc.geometry.boards import MAX_BOARDS, MIN_BOARDS
from voxloc.talkers.tracks import MAX_TALKERS
from voxloc_training.rooms import layouts, lived_in, scenes
from voxloc_training.rooms.devices import simulated
from voxloc_training.rooms.layout_file import load_layout
from voxloc_training.rooms.walks import MAX_WALK_S
from voxloc_training.simulation.corpus import load_clips
from voxloc_training.simulation.scene import write_audio

_LAYOUTS: dict[str, Callable[[np.random.Generator], layouts.Layout]] = {
    "office": layouts.office,
    "hat": layouts.board,
    "paper": layouts.paper,
}
_SCENES_APART_S = 0.25
_HAT_WALK_S, _BOARDS_WALK_S = 150.0, 90.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--speech", type=Path, required=True, metavar="DIR", help="audio files of dry speech")
    parser.add_argument("--layout", default="office", help="office (default), hat, paper or a TOML file")
    parser.add_argument(
        "--boards",
        type=whole_number(MIN_BOARDS, MAX_BOARDS),
        metavar="N",
        help="in the office, on separate clocks, in place of its pairs",
    )
    parser.add_argument("--empty", action="store_true", help="no furniture, seats or mouths, as in the paper")
    parser.add_argument("--sounds", type=Path, metavar="DIR", help="other sounds; one plays in each scene")
    parser.add_argument(
        "--walk", type=number(0, MAX_WALK_S), metavar="S", help="default: 150 for hat, 90 for boards, else 0"
    )
    parser.add_argument("--t60", type=number(0.1, 1.2), metavar="S", help="default: the layout's")
    parser.add_argument("--scenes", type=whole_number(0, 1000), default=5, metavar="N", help="default: 5")
    parser.add_argument("--seconds", type=number(1, 60), default=6.0, metavar="S", help="default: 6")
    parser.add_argument(
        "--talkers", type=whole_number(1, MAX_TALKERS), default=2, metavar="N", help="default: 2"
    )
    parser.add_argument(
        "--speed", type=number(0, 2), default=0.0, metavar="M/S", help="top speed; default: 0"
    )
    parser.add_argument("--seed", type=whole_number(0), default=0, help="default: 0")


def run(args: argparse.Namespace) -> int:
    folder = args.folder
    if folder.exists() and any(folder.iterdir()):
        raise VoxlocError(f"{folder} is not empty. Name a new folder, so that no recording is replaced.")
    empty = args.empty or args.layout == "paper"
    if empty and (args.sounds or args.walk):
        raise UsageError("--sounds and --walk need a lived-in room. Leave out --empty or --layout paper.")
    rng = np.random.default_rng(args.seed)
    if args.boards and (args.empty or args.layout != "office"):
        raise UsageError("--boards stand in the lived-in office. Leave out --layout and --empty.")
    if boards := args.boards and simulated.office(rng, args.boards):
        layout = boards.layout
    else:
        layout = _LAYOUTS[args.layout](rng) if args.layout in _LAYOUTS else load_layout(Path(args.layout))
    if args.t60:
        layout = replace(layout, room=replace(layout.room, t60_s=args.t60))
    speech = load_clips(args.speech)
    calibration = folder / "calibration"
    progress = partial(tqdm, desc="points", disable=None)
    if empty:
        scenes.write_calibration(rng, layout, speech, calibration, progress)
        scene = partial(scenes.walking_scene, rng, layout)
    else:
        sounds = load_clips(args.sounds) if args.sounds else []
        walk_s = args.walk or 0.0
        if args.layout == "hat":  # calibrated as `voxloc record` leads people to
            layout = replace(layout, labels_per_side=4, spoken_labels=True, unlabelled=0)
            walk_s = _HAT_WALK_S if args.walk is None else walk_s
        elif args.layout == "office":
            layout = replace(layout, unlabelled=0)
        room = lived_in.LivedIn.furnish(rng, layout)
        if boards:
            simulated.write_calibration(rng, boards, room, speech, calibration, walk_s or _BOARDS_WALK_S)
        else:
            lived_in.write_calibration(rng, room, speech, calibration, walk_s, progress)
        scene = partial(lived_in.scene, rng, room, sounds=sounds)
    for index in trange(args.scenes, desc="scenes", disable=None):
        audio, truth = scene(speech, args.talkers, round(args.seconds / STEP_S), args.speed)
        if boards:  # a folder, with a recording for each
            boards.write(rng, audio, folder / f"scene-{index:03d}", _SCENES_APART_S)
        else:
            write_audio(folder / f"scene-{index:03d}.wav", audio)
        truth.save(folder / f"scene-{index:03d}.json")
    print(f"Next: voxloc calibrate {calibration} -o {folder / scenes.ROOM_FILE} && voxloc evaluate {folder}")
    return 0
