"""Rooms that are calibrated from a walk: one HAT with marks, and several boards without."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import sites
from benchmarks.material import load_speech, to_pcm
from benchmarks.scorecard.bench import Bench
from voxloc.clock import STEP_S
from voxloc.geometry.boards import DEVICES_NAME
from voxloc.geometry.truth import Truth
from voxloc_export.room_file import save_room
from voxloc_training.rooms import lived_in, scenes
from voxloc_training.rooms.devices import simulated
from voxloc_training.rooms.devices.calibration import calibrate_boards
from voxloc_training.rooms.devices.folder import read_walk
from voxloc_training.simulation.scene import write_audio

SPELLS, SPELL_STEPS = 6, 312  # of a run: each 10 s, with one or two new talkers in new places


def hat() -> sites.Site:
    site = sites.board(6)
    return replace(site, layout=replace(site.layout, labels_per_side=4, spoken_labels=True, unlabelled=0))


def hat_takes(folder: Path, data: Path) -> None:
    """In the empty room of the other boards, from a source that radiates all round."""
    rng, layout, speech = sites.seeded("hat walk"), hat().layout, load_speech(data)
    speech, steps = speech[: len(speech) // 3], round(150 / STEP_S)
    scenes.write_calibration(rng, layout, speech, folder)
    room, voice = lived_in.LivedIn(layout, np.zeros((0, 2, 3))), scenes.draw_voices(rng, speech, 1, steps)[0]
    write_audio(
        folder / "walk.wav",
        lived_in.record_walk(rng, room, voice, lived_in.stroll_m(rng, layout, steps), mouth=False),
    )


def office(index: int) -> tuple[simulated.Boards, lived_in.LivedIn]:
    rng = sites.seeded(f"office of boards {index}")
    boards = simulated.office(rng)
    return boards, lived_in.LivedIn.furnish(rng, boards.layout)


def _boards_takes(folder: Path, index: int, data: Path) -> None:
    speech = load_speech(data)
    simulated.write_calibration(
        sites.seeded(f"boards walk {index}"), *office(index), speech[: len(speech) // 3], folder, 90
    )


def boards_takes(bench: Bench, index: int) -> Path:
    return bench.cached_folder(_boards_takes, index, bench.data)


def calibrate_boards_into(folder: Path, source: Path | str, _product: Sequence[Path] = ()) -> None:
    save_room(calibrate_boards(read_walk(Path(source, DEVICES_NAME))).room, folder / "room.npz")


def boards_room(bench: Bench, index: int) -> Path:
    return (
        bench.cached_folder(calibrate_boards_into, str(boards_takes(bench, index)), sites.PRODUCT)
        / "room.npz"
    )


def _boards_run(index: int, data: Path) -> tuple[dict[str, np.ndarray], list[Truth]]:
    rng, (boards, room), speech = sites.seeded(f"boards run {index}"), office(index), load_speech(data)
    spells = [
        lived_in.scene(rng, room, speech[len(speech) // 3 :], 1 + spell % 2, SPELL_STEPS)
        for spell in range(SPELLS)
    ]
    recordings = boards.recordings(rng, np.concatenate([audio for audio, _ in spells]), 1.0)
    return {name: to_pcm(audio) for name, audio in recordings.items()}, [truth for _, truth in spells]


def boards_run(bench: Bench, index: int) -> tuple[dict[str, np.ndarray], list[Truth]]:
    """Each board's recording, and the truth of each spell."""
    return bench.cached(_boards_run, index, bench.data)
