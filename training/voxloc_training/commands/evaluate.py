"""`voxloc evaluate`"""

import argparse
import json
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from tqdm import tqdm

from voxloc.cli.commands.track import add_engine_arguments, engine_options
from voxloc.errors import VoxlocError
from voxloc.geometry.arrays import preset_names
from voxloc.geometry.truth import Truth, load_truth
from voxloc.sources.boards import BoardFiles
from voxloc.sources.files import FileSource
from voxloc.talkers.people import MAX_PEOPLE
from voxloc.tracker import Tracker
from voxloc_training.diarization import Diarization, score_turns, turns_on_lines
from voxloc_training.scoring import Tally, pairing_error, score_known_count, score_tracks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="scenes, as `voxloc simulate` writes them"
    )
    parser.add_argument(
        "--room", type=Path, metavar="ROOM.npz", help="a room file other than the scenes' own"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    scenes = [
        path
        for pattern in ("*.flac", "*.wav", "*/")  # several boards' recordings share a folder
        for path in sorted(args.folder.glob(pattern))
        if path.with_suffix(".json").exists()
    ]
    if not scenes:
        raise VoxlocError(
            f"{args.folder} holds no scenes: .flac or .wav files, each with a .json of the same name. "
            "`voxloc simulate` writes them."
        )
    unknown, known, errors, units = Tally(), Tally(), [], set()
    on_lines, in_hindsight = Diarization(), Diarization()
    for path in tqdm(scenes, desc="scenes", disable=None, leave=False):
        truth = load_truth(path.with_suffix(".json"))
        with ExitStack() as stack:
            blocks: Iterable[np.ndarray | dict[str, np.ndarray]]
            if path.is_dir():
                files = BoardFiles({file.stem: str(file) for file in path.glob("*.wav")}, None, stack)
                tracker, blocks = _tracker(args, truth, files.rates_hz), files.blocks(32)
            else:
                file = stack.enter_context(closing(FileSource(str(path))))
                tracker, blocks = _tracker(args, truth, file.rate_hz), file.blocks()
            frames = [frame for block in blocks for frame in tracker.process(block)] + tracker.flush()
        space = tracker.map.space
        units.add(space.unit)
        unknown += score_tracks(truth, [frame.talkers for frame in frames], space)
        known += score_known_count(
            truth, [frame.scores for frame in frames], space, tracker.map.tracking.separation
        )
        on_lines += score_turns(truth.speaking, turns_on_lines(frame.talkers for frame in frames))
        in_hindsight += score_turns(truth.speaking, tracker.turns())
        spoke = truth.places[truth.speaking.any(axis=1)]
        still = 0 < len(spoke) <= MAX_PEOPLE and (spoke == spoke[:, :1]).all()
        if still and (found := tracker.summary(len(spoke))):
            errors.append(pairing_error(space, spoke[:, 0].tolist(), [talker.place for talker in found]))
    if len(units) > 1:
        raise VoxlocError(
            f"{args.folder} mixes scenes for directions and for a room. Keep them in two folders."
        )
    (unit,) = units
    scores = {
        "scenes": len(scenes),
        "f1": unknown.f1,
        "precision": unknown.precision,
        "recall": unknown.recall,
        "accuracy_count_known": known.recall,
        f"error_of_hits_{unit}": unknown.mean_error,
        "identity_switches": unknown.switches,
        "time_to_notice_s": unknown.mean_notice_s,
        "diarization_error": on_lines.error,
        "diarization_error_rttm": in_hindsight.error,
    }
    if errors:
        scores |= {"summarized_still_scenes": len(errors), f"summary_error_{unit}": float(np.mean(errors))}
    scores = {name: round(value, 4) for name, value in scores.items()}
    print(
        json.dumps(scores) if args.json else "\n".join(f"{name:<26}{value}" for name, value in scores.items())
    )
    return 0


def _tracker(args: argparse.Namespace, truth: Truth, rate_hz: int | dict[str, int]) -> Tracker:
    room = truth.room and (args.room or args.folder / truth.room)
    array = truth.array and (truth.array if truth.array in preset_names() else args.folder / truth.array)
    return Tracker(array, room, rate_hz, summary=True, **engine_options(args))
