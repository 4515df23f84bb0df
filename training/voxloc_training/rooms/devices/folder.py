"""A calibration folder for several boards: `devices.toml`, and each board's recording of one walk."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from voxloc.audio.boards.front import BoardsFront
from voxloc.audio.front import Step
from voxloc.cli.guided.takes import FILE_S, Flaw, Take, read_take
from voxloc.clock import STEP_S
from voxloc.errors import VoxlocError
from voxloc.geometry.boards import MAX_APART_S, Board, read_devices
from voxloc.maps.rooms.model import MAX_PAIR_WIDTH_M
from voxloc_training.rooms.devices.wiring import Wiring, wire
from voxloc_training.rooms.folder import AUDIO_SUFFIXES, LIST_NAME, find_file
from voxloc_training.rooms.positions import read_labels
from voxloc_training.rooms.walks import MAX_WALK_S

_APART_M = (1.0, 15.0)  # of two boards whose places are given


class Walk(NamedTuple):
    boards: tuple[Board, ...]
    wiring: Wiring
    steps: list[Step]  # those that all boards heard, once their clocks were roughly aligned
    marks: list[tuple[complex, list[Step]]]  # each one's place, and the speech from there
    warnings: list[str]


def read_walk(path: Path) -> Walk:
    """path: the folder's `devices.toml`."""
    boards = read_devices(path)
    _check_places(boards, path)
    wiring = wire([board.array.mics_m for board in boards])
    for board, used in zip(boards, wiring.used, strict=True):
        if not used:
            raise VoxlocError(
                f"{path}, [{board.name}]: no two microphones are within {MAX_PAIR_WIDTH_M:g} m."
            )
    boards = tuple(replace(board, used=used) for board, used in zip(boards, wiring.used, strict=True))
    takes = {board.name: _take(path.parent, board, MAX_WALK_S) for board in boards}
    steps = _joined(boards, takes)
    for index, board in enumerate(boards):
        if all(step.shifts[index] is None for step in steps):
            raise VoxlocError(
                f"The recording of {board.name} shares no speech with that of {boards[0].name}. All "
                "boards must "
                f"record the same walk, and start within {MAX_APART_S - 1:g} s of each other."
            )
    starts = np.cumsum([0, *(len(board.used) for board in boards)])[:-1]
    steps = [step for step in steps if None not in step.shifts and np.add.reduceat(step.usable, starts).all()]
    warnings = [finding.sentence for finding in (steps[len(steps) // 2].findings if steps else ())]
    warnings += [
        f"{name}: its recording is clipped, which costs accuracy."
        for name, take in takes.items()
        if take.flaw() is Flaw.CLIPPED
    ]
    if len(steps) * STEP_S > MAX_WALK_S - 2 * MAX_APART_S:
        warnings.append(f"Only the first {MAX_WALK_S / 60:g} minutes of the walk are used.")
    return Walk(boards, wiring, steps, _marks(path.parent, boards), warnings)


def _marks(folder: Path, boards: tuple[Board, ...]) -> list[tuple[complex, list[Step]]]:
    """A mark is a folder that `positions.csv` lists, with a recording for each board."""
    marks = []
    for label in read_labels(listing, least=1) if (listing := find_file(folder, LIST_NAME)) else ():
        if not (folder / label.file).is_dir():
            raise VoxlocError(
                f"{LIST_NAME} line {label.line}: {label.file} is no folder. With several boards, each "
                "mark is a "
                "folder with one recording for each board."
            )
        takes = {board.name: _take(folder / label.file, board, FILE_S) for board in boards}
        marks.append((complex(label.x_m, label.y_m), _joined(boards, takes)))
    return marks


def _joined(boards: tuple[Board, ...], takes: dict[str, Take]) -> list[Step]:
    front = BoardsFront(boards, {name: take.rate_hz for name, take in takes.items()})
    return front.process({name: take.samples for name, take in takes.items()}) + front.flush()


def _check_places(boards: tuple[Board, ...], path: Path) -> None:
    places = [board.xy_m for board in boards if board.xy_m is not None]
    if len(places) < 2:
        raise VoxlocError(f"{path} must say where two of the boards stand, like: xy_m = [0.9, 1.0]")
    if not _APART_M[0] <= (apart_m := max(abs(a - b) for a in places for b in places)) <= _APART_M[1]:
        raise VoxlocError(
            f"In {path}, the boards with xy_m stand {apart_m:.3g} m apart, and calibration takes "
            f"{_APART_M[0]:g} to {_APART_M[1]:g} m. Give the two that are furthest apart, in metres."
        )


def _take(folder: Path, board: Board, seconds: float) -> Take:
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.stem.lower() == board.name.lower() and path.suffix.lower() in AUDIO_SUFFIXES
    ]
    if len(files) != 1:
        raise VoxlocError(
            f"{folder} must hold one recording for [{board.name}], such as {board.name}.wav, but has "
            f"{len(files)}."
        )
    take = read_take(str(files[0]), seconds=seconds)
    if (flaw := take.flaw()) in (Flaw.SHORT, Flaw.SILENT):
        raise VoxlocError(f"{files[0]}: {flaw}")
    return take
