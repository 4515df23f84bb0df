"""Measures positions against their targets: python benchmarks/rooms.py DATA WORK [PART ...]

DATA holds speech/test, which nothing was tuned on. WORK takes about 3 GB of simulated calibrations,
which later runs reuse. All parts together take about a quarter of an hour on one core.
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from rooms_bench import Bench, mean_errors_m
from rooms_paper import draw_figure, paper_room, table_one
from tables import table, table_row

from voxloc import Tracker
from voxloc.clock import STEP_S
from voxloc_training.rooms import layouts, scenes
from voxloc_training.rooms.pairing import parse_pairs
from voxloc_training.scoring import Tally, score_tracks

WALK_STEPS = round(8 / STEP_S)
OFFICES = {
    "16 spoken labels, 60 unlabelled": (20, {}),
    "9 spoken labels, none unlabelled": (6, {"labels_per_side": 3, "unlabelled": 0}),
    "9 noise labels, none unlabelled": (6, {"labels_per_side": 3, "unlabelled": 0, "spoken_labels": False}),
    "16 spoken labels, one pair blocked": (6, {"unlabelled": 0, "blocked": (2, 3)}),
}
BOARDS = {
    "6 mics, 8 pairs": (1, 6, None),
    "4 mics, 3 pairs": (1, 4, "0-1,0-2,0-3"),
    "8 mics, 8 pairs": (1, 8, None),
}
# Runs in a new process, so that its memory is the runtime's alone.
STREAM = """
import sys, time, soundfile, voxloc
tracker, spent_s = voxloc.Tracker(room=sys.argv[1]), 0.0
for block in soundfile.blocks(sys.argv[2], 512, dtype="int16"):
    start_s = time.process_time()
    tracker.process(block)
    spent_s += time.process_time() - start_s
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(spent_s / soundfile.info(sys.argv[2]).duration, int(peak.split()[1]) / 1000)
"""


def office_layout(bench: Bench, index: int) -> layouts.Layout:
    return layouts.office(bench.rng(f"office layout {index}"))


def board_layout(bench: Bench, mics: int, index: int) -> layouts.Layout:
    return layouts.board(bench.rng(f"board layout {mics} {index}"), mic_count=mics)


def offices(bench: Bench) -> None:
    table(("Office", "Rooms", "Trials", "2 talkers", "3 talkers"), [])
    for kind, (name, (count, changes)) in enumerate(OFFICES.items()):
        errors_m = []
        for index in range(count):
            layout = replace(office_layout(bench, index), **changes)
            room = bench.calibrated(f"office-{kind}-{index}", layout)
            errors_m.append(mean_errors_m(bench, layout, room.path, trials=5))
        table_row((name, count, 5 * count, *np.mean(errors_m, axis=0)))


def boards(bench: Bench) -> None:
    table(("Board", "Trials", "2 talkers", "3 talkers"), [])
    for name, (count, mics, pairs) in BOARDS.items():
        errors_m = []
        for index in range(count):
            layout = board_layout(bench, mics, index)
            room = bench.calibrated(f"board-{mics}-{index}", layout, pairs=pairs and parse_pairs(pairs))
            errors_m.append(mean_errors_m(bench, layout, room.path, trials=30))
        table_row((name, 30 * count, *np.mean(errors_m, axis=0)))


def walkers(bench: Bench) -> None:
    settings = {f"8 pairs, T60 {t60_s} s": [paper_room(bench, t60_s)] * 10 for t60_s in (0.3, 0.7)}
    settings["Office"] = [(f"office-0-{index}", office_layout(bench, index)) for index in range(6)]
    settings["6-mic board"] = [("board-6-0", board_layout(bench, 6, 0))] * 4
    table(("Walking, count unknown", "Scenes", "F1", "Precision", "Recall", "Error of hits"), [])
    for name, rooms in settings.items():
        rng, tally = bench.rng(f"walkers {name}"), Tally()
        for index, (folder, layout) in enumerate(rooms):
            audio, truth = scenes.walking_scene(rng, layout, bench.speech, 1 + index % 2, WALK_STEPS, 0.5)
            tracker = Tracker(room=bench.calibrated(folder, layout).path)
            frames = tracker.process(audio) + tracker.flush()
            tally += score_tracks(truth, [frame.talkers for frame in frames], tracker.map.space)
        table_row((name, len(rooms), tally.f1, tally.precision, tally.recall, tally.mean_error))


def costs(bench: Bench) -> None:
    paper, board = paper_room(bench, 0.3), ("board-6-0", board_layout(bench, 6, 0))
    table(("449 points", "CPU", "Memory (MB)", "Room file (MB)", "Calibration (CPU s)"), [])
    for name, (folder, layout), method in (
        ("8 pairs, auto", paper, "auto"),
        ("8 pairs, mmgp", paper, "mmgp"),
        ("6-mic board, auto", board, "auto"),
    ):
        room = bench.calibrated(folder, layout, method)
        audio, _ = scenes.walking_scene(bench.rng("costs"), layout, bench.speech, 2, WALK_STEPS, 0.0)
        scenes.write_audio(bench.work / "stream.wav", np.tile(audio, (4, 1)))
        command = [sys.executable, "-c", STREAM, room.path, bench.work / "stream.wav"]
        cpu, memory_mb = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
        table_row((name, cpu, round(memory_mb), room.path.stat().st_size / 1e6, round(room.cpu_s)))


PARTS = {
    "office": offices,
    "board": boards,
    "table": table_one,
    "walk": walkers,
    "cost": costs,
    "figure": draw_figure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    bench = Bench(args.data / "speech/test", args.work)
    for part in args.parts or PARTS:
        PARTS[part](bench)


if __name__ == "__main__":
    main()
