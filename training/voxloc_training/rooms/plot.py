"""Draws how a calibration went."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from voxloc.files import atomic_path
from voxloc_training.rooms.calibration import Calibration
from voxloc_training.rooms.devices.calibration import BoardsCalibration
from voxloc_training.rooms.devices.poses import TURN
from voxloc_training.rooms.report import helpful_points_m


def draw(calibration: Calibration, path: Path) -> None:
    best, folder = calibration.best, calibration.folder
    room, marks_m = best.room, folder.marks_m[:, :2]
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()

    def mark(points_m: np.ndarray, style: str, label: str, size: float = 7) -> None:
        if len(points_m):
            axes.plot(points_m[:, 0], points_m[:, 1], style, label=label, markersize=size)

    def join(starts_m: np.ndarray, ends_m: np.ndarray, style: str) -> None:
        axes.plot(*np.stack([starts_m, ends_m]).transpose(2, 0, 1), style, linewidth=1)

    mark(best.points_m, "C7.", "unlabelled, as placed", 3)
    mark(marks_m[calibration.used], "C0o", "labelled")
    mark(best.found_m, "k.", "found when held out", 5)
    join(marks_m[calibration.used], best.found_m, "k-")
    for index, heard_m in calibration.suspects.items():
        if heard_m is not None:
            join(marks_m[[index]], heard_m[None], "C3:")
            axes.annotate(f" {folder.labels[index].file}", tuple(heard_m), color="C3", fontsize=8)
    near = [index for index in calibration.suspects if folder.plausible[index]]
    mark(marks_m[near], "C3x", "looks mistyped", 10)
    mark(helpful_points_m(calibration), "C2*", "a point here would help", 13)
    if room.direct:
        centres_m = room.direct.mics_m[np.array(room.pairs), :2].mean(axis=1)
        useful = room.direct.pair_weight > 0
        mark(centres_m[useful], "C1s", "pair, as fitted")
        if len(room.channels) == 2 * len(room.pairs):  # a board's names would overlap
            for pair in np.flatnonzero(useful):
                axes.annotate(f"  {room.pair_name(pair)}", tuple(centres_m[pair]), fontsize=8)
    title = f"{best.name}: {room.error_m:.2f} m on held-out points"
    if len(calibration.useless_pairs):
        title += f"\nno use: pair {', '.join(map(room.pair_name, calibration.useless_pairs))}"
    _finish(figure, title, path)


def draw_boards(calibration: BoardsCalibration, path: Path) -> None:
    room, guess = calibration.room, calibration.survey.guess
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    axes.plot(*calibration.path_m.T, "C7.-", markersize=3, linewidth=0.5, label="the walk, as placed")
    given = np.array([board.xy_m is not None for board in room.boards])
    for some, style, label in ((given, "C0s", "board, as measured"), (~given, "C1s", "board, as found")):
        if some.any():
            axes.plot(guess.centres[some].real, guess.centres[some].imag, style, label=label)
    for board, centre, tip in zip(
        room.boards, guess.centres, guess.centres + 0.4 * np.exp(1j * guess.poses[:, TURN]), strict=True
    ):
        axes.plot([centre.real, tip.real], [centre.imag, tip.imag], "k-", linewidth=1)
        axes.annotate(f"  {board.name}", (centre.real, centre.imag), fontsize=9)
    _finish(figure, f"About {room.error_m:.2f} m. A line shows each board's x axis", path)


def _finish(figure: Figure, title: str, path: Path) -> None:
    (axes,) = figure.axes
    axes.set(title=title, xlabel="x (m)", ylabel="y (m)", aspect="equal")
    axes.margins(0.08)
    figure.legend(loc="outside lower center", ncols=3, fontsize=9, frameon=False)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)
