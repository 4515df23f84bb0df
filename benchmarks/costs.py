"""CPU and memory of the Python API and of the command. CPU is process seconds for each second of audio."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from voxloc import Tracker
from voxloc.clock import RATE_HZ, STEP_SAMPLES
from voxloc.geometry.arrays import load_array
from voxloc_training.simulation.corpus import load_clips
from voxloc_training.simulation.scenes import SceneSettings, make_scene

SPEECH = Path(__file__).parents[1] / "tests/data/speech"
TRACK = [sys.executable, "-m", "voxloc", "track"]
SCENE_S = 20


def looped(audio: np.ndarray, seconds: float) -> np.ndarray:
    return np.resize(audio, (int(seconds * RATE_HZ), audio.shape[1]))


def board_audio(board: str, seconds: float) -> np.ndarray:
    """Two talkers in a room, as a preset's microphones hear them."""
    settings = SceneSettings(SCENE_S, talkers=2, t60_s=0.4)
    scene = make_scene(np.random.default_rng(5), load_clips(SPEECH), load_array(board).mics_m, settings)
    return looped(scene.audio, seconds)


def in_blocks(audio: np.ndarray | dict[str, np.ndarray], **options: object) -> float:
    """Through Python in 32 ms blocks, with each frame made into its line."""
    tracker = Tracker(**options)
    samples = min(map(len, audio.values())) if isinstance(audio, dict) else len(audio)
    blocks = [
        {name: own[span] for name, own in audio.items()} if isinstance(audio, dict) else audio[span]
        for span in (slice(start, start + STEP_SAMPLES) for start in range(0, samples, STEP_SAMPLES))
    ]
    started_s = time.process_time()
    for block in blocks:
        for frame in tracker.process(block):
            frame.to_json()
    return (time.process_time() - started_s) * RATE_HZ / samples


def first_line_s(command: list) -> float:
    started_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        line = process.stdout.readline()
        waited_s = time.perf_counter() - started_s
        process.kill()
    if not line:
        raise RuntimeError(f"{command} wrote nothing.")
    return waited_s
