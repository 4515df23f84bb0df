"""Positions after one walk, and with one board in a real room whose walls change."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import scores, sites, walks
from benchmarks.material import from_pcm, load_speech, to_pcm
from benchmarks.scorecard.bench import Bench
from benchmarks.scorecard.figures import Row, fact, mean
from voxloc import Tracker
from voxloc.maps.rooms.file import load_room
from voxloc_export.room_file import save_room
from voxloc_training.rooms import scenes
from voxloc_training.rooms.calibration import Options, fit_room
from voxloc_training.rooms.folder import read_folder
from voxloc_training.scoring import pairing_error, score_tracks
from voxloc_training.simulation.scene import write_audio

_HAT_TRIALS = 20
_OFFICES = 4
_CALIBRATED = "050"
_WALLS = {"050": "As calibrated", "000": "All hard", "100": "All absorbing", "RB": "Another pattern"}
_HELD_OUT = slice(1, None, 3)  # of the 30 positions


def _summary_error_m(room: Path, audio: np.ndarray, places: np.ndarray, middle: complex) -> float:
    """Withheld positions count as guesses of the area's middle."""
    tracker = Tracker(room=room, talkers=len(places), summary=True)
    tracker.process(audio)
    tracker.flush()
    found = [talker.place for talker in tracker.summary()] or [middle] * len(places)
    return round(pairing_error(scores.PLANE, places, found), 4)


def hat(bench: Bench) -> Iterator[Row]:
    site = walks.hat()
    room = sites.calibrated(bench, site, bench.cached_folder(walks.hat_takes, bench.data))

    def error_m(index: int) -> float:
        audio, talkers_m = sites.trial(bench, sites.board(6), index, 2)
        return _summary_error_m(
            room, audio, talkers_m[:, :2] @ [1, 1j], complex(*site.layout.area_m.mean(axis=0))
        )

    cells = {
        "Trials": fact(_HAT_TRIALS),
        "2 talkers": mean(bench.map(error_m, range(_HAT_TRIALS)), "{:.3f}", "lower"),
    }
    yield Row("One board, one walk", "6 mics, 16 marks, 150 s", cells)


def boards(bench: Bench) -> Iterator[Row]:
    def measure(index: int) -> tuple[list, float, float]:
        path, (recordings, truths) = walks.boards_room(bench, index), walks.boards_run(bench, index)
        tracker, room = Tracker(room=path), load_room(path)
        reports = [frame.talkers for frame in tracker.process(recordings) + tracker.flush()]
        tallies = [
            score_tracks(truth, reports[at * walks.SPELL_STEPS :], scores.PLANE)
            for at, truth in enumerate(truths)
        ]
        found_m = room.direct.mics_m[room.board_of == 2, :2].mean(axis=0)
        return (
            tallies,
            round(float(np.linalg.norm(found_m - walks.office(index)[0].centres_m[2, :2])), 4),
            room.error_m,
        )

    tallies, misses_m, promises_m = zip(*bench.map(measure, range(_OFFICES)), strict=True)
    for name, first in (("1 talker", 0), ("2 talkers", 1)):
        some = [tally for each in tallies for tally in each[first::2]]
        cells = {"F1": scores.f1(some), "Precision": scores.precision(some), "Recall": scores.recall(some)}
        yield Row("Three boards", name, cells | {"Error of hits": scores.hit_error(some, "{:.3f}")})
    cells = {
        "Error of the third board's place": mean(misses_m, "{:.2f}", "lower"),
        "Promised error": mean(promises_m, "{:.2f}", None),
    }
    yield Row("Their calibration", f"{_OFFICES} offices", cells)


def _responses(data: Path, walls: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(data / f"rirs/r3vival_7mic/absorptive_{walls}.npz") as file:
        return file["rir"], file["src_xyz"]


def _measured_takes(folder: Path, data: Path) -> None:
    rng, speech, (responses, sources_m) = (
        sites.seeded("measured takes"),
        load_speech(data),
        _responses(data, _CALIBRATED),
    )
    rows = ["file,x_m,y_m,z_m"]
    for index in np.delete(np.arange(len(responses)), _HELD_OUT):
        write_audio(
            folder / f"{index}.wav",
            scenes.capture(rng, scenes.still_talkers(rng, speech[: len(speech) // 3], [responses[index]])),
        )
        rows.append(f"{index}.wav,{','.join(f'{metres:.3f}' for metres in sources_m[index])}")
    (folder / "positions.csv").write_text("\n".join(rows))


def _measured_trials(walls: str, data: Path) -> list[tuple[np.ndarray, complex]]:
    rng, speech, (responses, sources_m) = (
        sites.seeded(f"measured {walls}"),
        load_speech(data),
        _responses(data, walls),
    )
    return [
        (
            to_pcm(scenes.capture(rng, scenes.still_talkers(rng, speech[len(speech) // 3 :], [response]))),
            complex(*at_m[:2]),
        )
        for response, at_m in zip(responses[_HELD_OUT], sources_m[_HELD_OUT], strict=True)
    ]


def _fit_into(folder: Path, takes: str, _product: list[Path]) -> None:
    """`voxloc calibrate` refuses this room, since tracking finds nobody in it. Summaries still do."""
    save_room(fit_room(read_folder(Path(takes)), Options()).best.room, folder / "room.npz")


def measured(bench: Bench) -> Iterator[Row]:
    takes = str(bench.cached_folder(_measured_takes, bench.data))
    room = bench.cached_folder(_fit_into, takes, sites.PRODUCT) / "room.npz"
    middle = complex(*_responses(bench.data, _CALIBRATED)[1][:, :2].mean(axis=0))

    def errors_m(walls: str) -> list[float]:
        trials = bench.cached(_measured_trials, walls, bench.data)
        return [_summary_error_m(room, from_pcm(audio), np.array([place]), middle) for audio, place in trials]

    for name, each in zip(_WALLS.values(), bench.map(errors_m, _WALLS), strict=True):
        yield Row(
            "Measured room: its walls",
            name,
            {"Error": mean(each, "{:.2f}", "lower"), "Promised": fact(load_room(room).error_m, "{:.2f}")},
        )


PARTS = {"hat": hat, "boards": boards, "measured": measured}
