"""Makes the clip, the room file and the truth of `voxloc demo room`: python tools/make_room_demo.py"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from voxloc.clock import STEP_SAMPLES
from voxloc_export.room_file import save_room
from voxloc_training.rooms import layouts, scenes
from voxloc_training.rooms.calibration import Options, calibrate
from voxloc_training.rooms.folder import read_folder
from voxloc_training.simulation.activity import gate
from voxloc_training.simulation.corpus import load_clips
from voxloc_training.simulation.scene import write_audio

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "edge/voxloc/demo"
STEPS = 220


def main() -> None:
    rng = np.random.default_rng(0)
    speech = load_clips(ROOT / "tests/data/speech")
    layout = replace(layouts.office(rng, t60_s=0.35), unlabelled=0)
    with tempfile.TemporaryDirectory() as folder:
        scenes.write_calibration(rng, layout, speech[4:], Path(folder))
        save_room(calibrate(read_folder(Path(folder)), Options()).best.room, DEMO / scenes.ROOM_FILE)

    # One talker walks across the area. Another joins in, standing still.
    corner_m = np.append(layout.area_m[0], 0)
    walker_m = np.linspace((0.3, 0.4, 1.55), (2.6, 0.8, 1.55), STEPS)
    paths_m = corner_m + np.array([walker_m, np.tile((1.1, 1.7, 1.4), (STEPS, 1))])
    voices = np.array([speech[clip][: STEPS * STEP_SAMPLES] for clip in (0, 1)])
    voices[1] *= gate(np.arange(STEPS) > STEPS / 3)
    audio, truth = scenes.render_scene(rng, layout, voices, paths_m)
    write_audio(DEMO / "room.flac", audio / 16)  # a low level keeps the file small
    truth.save(DEMO / "room.json")


if __name__ == "__main__":
    main()
