"""`voxloc record`"""

import argparse
import math
from contextlib import closing
from pathlib import Path

import numpy as np

from voxloc.audio.health.layout import Layout
from voxloc.cli.guided.folder import Folder, Plan
from voxloc.cli.guided.prompts import PLACE, add_take_arguments, ask, record_speech, two_numbers
from voxloc.cli.guided.takes import Flaw, Recorder, Take, read_take
from voxloc.cli.options import number, whole_number
from voxloc.errors import UsageError, VoxlocError
from voxloc.geometry.arrays import MicArray, load_array
from voxloc.geometry.boards import DEVICES_NAME, split_source
from voxloc.limits import MAX_CHANNELS
from voxloc.sources.choose import all_channels_request, is_card

_DEFAULT_SPOTS = 16
_WALK_S = 150.0
_LEG_S = 40.0  # of the walk: a break in the audio or a flaw costs no more than this
_MIN_SIDE_M, _MAX_SIDE_M = 0.5, 15.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new folder, or one to carry on with")
    parser.add_argument(
        "source",
        nargs="*",
        metavar="SOURCE",
        help="alsa:DEVICE (default: the preset's card, or the only card); "
        "for several boards, NAME=alsa:DEVICE for each",
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--array", help="a preset's name or an array file, if the microphones are one board")
    kind.add_argument("--channels", type=whole_number(2, MAX_CHANNELS), metavar="N", help="default: all")
    parser.add_argument(
        "--area", type=_area, metavar="WxD", help="where people talk, in metres, such as 3x2.5"
    )
    parser.add_argument(
        "--spots", type=whole_number(6, 100), metavar="N", help=f"measured spots (default: {_DEFAULT_SPOTS})"
    )
    free = parser.add_mutually_exclusive_group()
    free.add_argument(
        "--walk",
        type=number(0, 600),
        metavar="S",
        help="seconds of walking and talking, after the spots (default: 150, or 90 for several boards)",
    )
    free.add_argument(
        "--unlabelled", type=whole_number(0, 800), metavar="N", help="still takes, in place of the walk"
    )
    add_take_arguments(parser)


def _area(text: str) -> tuple[float, float]:
    sides_m = two_numbers(text, r"\s*[x×*]\s*")
    if sides_m is None or not all(_MIN_SIDE_M <= side_m <= _MAX_SIDE_M for side_m in sides_m):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a width and depth of {_MIN_SIDE_M:g} to {_MAX_SIDE_M:g} metres, such as 3x2.5"
        )
    return sides_m


def run(args: argparse.Namespace) -> int:
    if any(split_source(word)[0] for word in args.source) or (args.folder / DEVICES_NAME).exists():
        from voxloc.cli.guided.boards import record_boards

        finished = record_boards(args)
    else:
        finished = _record(args)
    if finished:
        print(f"Done. Next: voxloc calibrate {args.folder} -o room.npz")
    else:
        print("Stopped. The same command carries on from here.")
    return 0


def _record(args: argparse.Namespace) -> bool:
    source, *others = args.source or [None]
    if others:
        raise UsageError("Give each of several boards a name: desk=alsa:hw:1 shelf=alsa:hw:2")
    if not is_card(source):
        raise UsageError(f"'{source}' is not a sound card. Write alsa:DEVICE: `voxloc devices` lists them.")
    array = None if args.array is None else load_array(args.array)
    folder = Folder(args.folder)
    with closing(Recorder(all_channels_request(source, array, args.channels))) as recorder:
        sitting = _Sitting(folder, recorder, array, args)
        plan = _plan(args, folder)
        return sitting.record_spots(plan.spots_m()) and (
            sitting.record_walk(plan, _WALK_S if args.walk is None else args.walk)
            if args.unlabelled is None
            else sitting.record_unlabelled(args.unlabelled)
        )


def _plan(args: argparse.Namespace, folder: Folder) -> Plan:
    if plan := folder.plan():
        if args.area not in (None, (plan.width_m, plan.depth_m)) or args.spots not in (None, plan.spots):
            raise UsageError(
                f"{folder.path} began with --area {plan.width_m:g}x{plan.depth_m:g} --spots {plan.spots}. "
                "Leave those options out to carry on, or name a new folder."
            )
        return plan
    area_m = args.area
    while area_m is None:
        answer = ask("How large is the area where people talk, in metres (such as 3x2.5)? ")
        if answer == "q":
            raise UsageError("Give the size of the area where people talk, such as --area 3x2.5")
        try:
            area_m = _area(answer)
        except argparse.ArgumentTypeError as error:
            print(f"  {error}.")
    plan = Plan(area_m[0], area_m[1], args.spots or _DEFAULT_SPOTS)
    folder.begin(plan)
    return plan


class _Sitting:
    """Its `record_` methods return False if the person stops."""

    def __init__(
        self, folder: Folder, recorder: Recorder, array: MicArray | None, args: argparse.Namespace
    ) -> None:
        self._folder, self._recorder, self._args = folder, recorder, args
        count = recorder.take(0).samples.shape[1]
        if count == MAX_CHANNELS and not (array or args.channels):
            raise UsageError("This device would record any number of channels. Say how many with --channels.")
        channels = array.channels if array and count > max(array.channels) else tuple(range(count))
        order = np.argsort(channels)
        channels = tuple(sorted(channels))
        self._layout = Layout.of_array(channels, array.mics_m[order]) if array else Layout.of_room(channels)
        self._working: np.ndarray | None = None  # the microphones that worked in the folder's first take
        for path in folder.recordings()[:1]:
            first = read_take(str(path))
            if first.samples.shape[1] != count:
                raise VoxlocError(
                    f"{path} has {first.samples.shape[1]} channels, but the card now gives {count}. "
                    "Use the same card and options as before, or a new folder."
                )
            self._working = first.examine(self._layout).monitor.usable

    def record_spots(self, spots_m: list[tuple[float, float]]) -> bool:
        print(
            "One corner of the area is (0, 0); x runs along its width, and y along its depth.\n"
            "At each spot, put your mouth over it. Enter records, s skips and q stops.\n"
            "If furniture is in the way, type where you will stand instead, such as: 1.2 0.8"
        )
        for index, spot_m in enumerate(spots_m, 1):
            name = f"spot-{index:02d}.wav"
            while not self._folder.has(name):
                answer = ask(f"Spot {index} of {len(spots_m)}: x = {spot_m[0]:g} m, y = {spot_m[1]:g} m. ")
                if answer == "q":
                    return False
                if answer == "s":
                    break
                typed_m = two_numbers(answer, PLACE)
                spot_m = typed_m or spot_m
                if answer and not typed_m:
                    print("  Press Enter, or type s, q, or x and y with a space between them.")
                elif take := self._good_take(self._args.seconds):
                    # The row goes first: a file without its row would pass as unlabelled.
                    self._folder.label(name, *spot_m)
                    self._folder.add(name, take)
        return True

    def record_walk(self, plan: Plan, seconds: float) -> bool:
        """In legs, each of which covers one strip of the area."""
        count = math.ceil(seconds / _LEG_S)
        edges_m = np.linspace(0, plan.depth_m, count + 1).round(1)
        legs = {f"walk-{leg + 1}.wav": f"{edges_m[leg]:g} to {edges_m[leg + 1]:g} m" for leg in range(count)}
        if not all(map(self._folder.has, legs)):
            print(
                "Now walk while you talk, very slowly: a small step every two seconds. One board needs this "
                "to tell distance, and pairs around the room do not.\nEnter starts, s ends and q stops."
            )
        while left := [name for name in legs if not self._folder.has(name)]:
            print(f"Not walked yet: y = {', '.join(legs[name] for name in left)}.")
            answer = ask(f"Go to and fro from x = 0 to {plan.width_m:g} m, all over y = {legs[left[0]]}. ")
            if answer in ("q", "s"):
                return answer == "s"
            if take := self._good_take(seconds / count, "walking slowly"):
                self._folder.add(left[0], take)
        return True

    def record_unlabelled(self, count: int) -> bool:
        names = [f"free-{index:03d}.wav" for index in range(1, count + 1)]
        names = [name for name in names if not self._folder.has(name)]
        if names:
            print(
                f"Now {len(names)} takes anywhere in the area, each at a new place. Nothing needs measuring."
            )
        waiting = True
        for index, name in enumerate(names, 1):
            while not self._folder.has(name):
                answer = ask("Enter starts, and the takes follow each other. s ends. ") if waiting else ""
                if answer in ("q", "s"):
                    return answer == "s"
                print(f"Take {index} of {len(names)}: move to a new place.")
                take = self._good_take(self._args.seconds)
                waiting = take is None
                if take:
                    self._folder.add(name, take)
        return True

    def _good_take(self, seconds: float, how: str = "standing still") -> Take | None:
        take = record_speech(self._recorder, self._args.pause, seconds, how)
        health, channels = take.examine(self._layout), np.array(self._layout.channels)
        # Channels keep the card's numbers, so the room fits live audio. What is no microphone is silenced.
        samples = np.zeros_like(take.samples)
        samples[:, channels] = take.samples[:, health.shift.columns if health.shift else channels]
        take, usable = Take(samples, take.rate_hz), health.monitor.usable
        lost = [] if self._working is None else channels[self._working & ~usable].tolist()
        if lost or usable.sum() < 2:
            flaw: Flaw | str | None = (
                f"channel {', '.join(map(str, lost or channels[~usable]))} failed. Check the cables."
            )
        else:
            flaw = take.flaw(tuple(channels[usable].tolist()))
        if flaw:
            print(f"  Rejected: {flaw}")
            return None
        if self._working is None:
            self._working = usable
            for finding in health.monitor.findings:
                print(f"  Note: {finding.sentence}")
        print("  Good.")
        return take
