"""CPU, memory and start-up of direction tracking, beside ODAS on the same audio. Exits with 1 on a miss.

Run it on a quiet machine. It needs GNU time. CPU is process seconds for each second of audio.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from odas import run_measured, run_odas

from voxloc import Tracker
from voxloc.arrays import load_array
from voxloc.clock import RATE_HZ, STEP_SAMPLES
from voxloc.directions.model_file import BUNDLED
from voxloc_training.simulation.corpus import load_clips
from voxloc_training.simulation.scenes import SceneSettings, make_scene

BOARDS = ("respeaker-2mic", "respeaker-usb", "respeaker-6mic", "matrix-voice", "minidsp-uma16")
SPEECH = Path(__file__).parents[1] / "tests/data/speech"
TRACK = [sys.executable, "-m", "voxloc", "track"]


def in_blocks(board: str, audio: np.ndarray, backend: str) -> float:
    """Through Python in 32 ms blocks, with each frame made into its line."""
    tracker = Tracker(board, backend=backend)
    started_s = time.process_time()
    for start in range(0, len(audio), STEP_SAMPLES):
        for frame in tracker.process(audio[start : start + STEP_SAMPLES]):
            frame.to_json()
    return (time.process_time() - started_s) * RATE_HZ / len(audio)


def first_line_s(path: Path, board: str) -> float:
    started_s = time.perf_counter()
    with subprocess.Popen([*TRACK, path, "--array", board], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        waited_s = time.perf_counter() - started_s
        process.kill()
    return waited_s


def measure(board: str, seconds: float, odaslive: Path | None, path: Path) -> dict[str, float]:
    mics_m = load_array(board).mics_m
    scene = make_scene(
        np.random.default_rng(5), load_clips(SPEECH), mics_m, SceneSettings(10, talkers=2, t60_s=0.4)
    )
    audio = np.resize(scene.audio, (int(seconds * RATE_HZ), len(mics_m)))
    soundfile.write(path, audio, RATE_HZ)
    row = {backend: in_blocks(board, audio[: 60 * RATE_HZ], backend) for backend in ("onnx", "tflite")}
    usage = run_measured([*TRACK, path, "--array", board])
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as feeder:
        piped = run_measured([*TRACK, "-", "--array", board], stdin=feeder.stdout)
    row |= {"file": usage.cpu_s / seconds, "stdin": piped.cpu_s / seconds, "MB": usage.memory_mb}
    row["start s"] = float(np.median([first_line_s(path, board) for _ in range(5)]))
    if odaslive:
        usage = run_odas(odaslive, audio, mics_m).usage
        row |= {"ODAS": usage.cpu_s / seconds, "ODAS MB": usage.memory_mb}
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--odaslive", type=Path, help="ODAS's program, inside its checkout")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--boards", nargs="+", default=BOARDS, metavar="PRESET")
    args = parser.parse_args()
    outcomes = {"the model is 500 kB at most": BUNDLED.stat().st_size <= 500_000}
    with tempfile.TemporaryDirectory() as folder:
        for board in args.boards:
            row = measure(board, args.seconds, args.odaslive, Path(folder, "audio.wav"))
            print(f"{board:<16}", *(f"{name} {value:.3g} " for name, value in row.items()), flush=True)
            if len(load_array(board).mics_m) in (4, 6, 8):
                outcomes[f"{board}: 80 MB, and a first line in 0.5 s"] = (
                    row["MB"] <= 80 and row["start s"] <= 0.5
                )
                if args.odaslive:
                    outcomes[f"{board}: half of ODAS's CPU in blocks"] = row["onnx"] <= row["ODAS"] / 2
                    outcomes[f"{board}: a third of ODAS's CPU on a file"] = row["file"] <= row["ODAS"] / 3
    print(*(f"{'met   ' if met else 'MISSED'} {name}" for name, met in outcomes.items()), sep="\n")
    return 0 if all(outcomes.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
