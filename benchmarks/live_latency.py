"""Latency from a paced sound card to `voxloc track`'s lines, as their reader sees it. Exits with 1 on a miss.

It builds the tests' ALSA plugin, so it needs gcc and libasound's headers. It takes about 90 s.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from voxloc.clock import RATE_HZ, STEP_S
from voxloc.sources.built_in import CLIP

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from live.cards import Cards, build

DIRECTIONS = (CLIP, "--array", "respeaker-usb")
POSITIONS = (CLIP.with_name("room.flac"), "--room", CLIP.with_name("room.npz"))


class Case(NamedTuple):
    name: str
    scene: tuple = DIRECTIONS
    budget_ms: int = 150
    rate_hz: int = RATE_HZ
    busy: bool = False  # every other core spins
    stall_s: float = 0.0  # the process is stopped for this long, every 100 lines


CASES = (
    Case("Directions"),
    Case("Directions, other cores busy", busy=True),
    Case("Directions, 48 kHz", rate_hz=48_000),
    Case("Directions, smallest budget", budget_ms=32),
    Case("Directions, stopped for 0.3 s every 3 s", stall_s=0.3),
    Case("Directions, stopped for 1 s: overruns", stall_s=1.0),
    Case("Positions", POSITIONS),
    Case("Positions, other cores busy", POSITIONS, busy=True),
)


def cpu_s(process: subprocess.Popen) -> float:
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def run(case: Case, cards: Cards, card_id: str, seconds: float) -> tuple[np.ndarray, float, float]:
    """Returns each line's latency in ms, the share of steps without a line, and CPU seconds a second."""
    clip, *options = case.scene
    cards.plug(card_id, soxr.resample(soundfile.read(clip)[0], RATE_HZ, case.rate_hz), case.rate_hz)
    command = [sys.executable, "-m", "voxloc", "track", f"alsa:hw:{card_id}", *options]
    command += ["--latency-ms", str(case.budget_ms)]
    arrivals: list[tuple[float, float]] = []
    with ExitStack() as stack:
        for _ in range(case.busy * max(1, len(os.sched_getaffinity(0)) - 1)):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"])).kill
            )
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=cards.environment
        )
        stack.callback(stack.enter_context(process).terminate)
        while not arrivals or arrivals[-1][1] < seconds:
            line = process.stdout.readline()
            arrivals.append((time.monotonic(), json.loads(line)["t"]))
            if len(arrivals) == 1:
                first_cpu_s = cpu_s(process)
            if case.stall_s and len(arrivals) % 100 == 0:
                process.send_signal(signal.SIGSTOP)
                time.sleep(case.stall_s)
                process.send_signal(signal.SIGCONT)
        spent_s = cpu_s(process) - first_cpu_s
    read_s, t = np.transpose(arrivals)
    return (
        1000 * (read_s - cards.started_s(card_id) - t),
        1 - len(t) / (t[-1] / STEP_S + 0.5),
        spent_s / t[-1],
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each case")
    args = parser.parse_args()
    print("| Case | Budget, ms | p50 | p99 | Max | Steps without a line | CPU |\n" + "| --- " * 7 + "|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        cards = Cards(Path(folder), build("card.c", Path(folder)))
        for index, case in enumerate(CASES):
            latencies_ms, lost, cpu = run(case, cards, f"Card{index}", args.seconds)
            p50, p99, most = np.percentile(latencies_ms, (50, 99, 100))
            good = p99 <= case.budget_ms and (case.stall_s > 0 or lost < 0.01)
            missed |= not good
            figures = f"{case.budget_ms} | {p50:.1f} | {p99:.1f} | {most:.1f} | {abs(lost):.1%} | {cpu:.1%}"
            print(f"| {case.name} | {figures} |" + ("" if good else " MISSED"), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
