"""Positions in furnished offices, of people who face any way, sit down or stand outside the area."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks import direction_scenes, scores, sites
from benchmarks.material import from_pcm, load_speech, to_pcm
from benchmarks.scorecard.bench import Bench
from benchmarks.scorecard.figures import Row, mean
from voxloc import Tracker
from voxloc.geometry.truth import Truth
from voxloc_training.rooms import layouts, lived_in, scenes
from voxloc_training.scoring import pairing_error, score_tracks

_ROOMS = 5
_SCENES = 4  # in each room; one more has a talker outside
_SOUNDS = 6  # alone, in each room
_STEPS = 156  # 5 s
_OUTSIDE_M = (0.8, 1.1)


def _office(index: int) -> lived_in.LivedIn:
    rng = sites.seeded(f"lived-in office {index}")
    return lived_in.LivedIn.furnish(rng, replace(layouts.office(rng), unlabelled=0))


def _lived_takes(folder: Path, index: int, data: Path) -> None:
    speech = load_speech(data)
    rng = sites.seeded(f"lived-in takes {index}")
    lived_in.write_calibration(rng, _office(index), speech[: len(speech) // 3], folder)


def _lived_scene(index: int, scene: int, data: Path) -> tuple[np.ndarray, Truth]:
    rng, room = sites.seeded(f"lived-in scene {index} {scene}"), _office(index)
    speech, layout = load_speech(data), room.layout
    speech = speech[len(speech) // 3 :]
    if scene < _SCENES:
        audio, truth = lived_in.scene(rng, room, speech, 1 + scene % 2, _STEPS)
    else:
        places_m = rng.uniform(0.2, layout.room.size_m[:2] - 0.2, (1000, 2))
        beyond_m = np.linalg.norm(places_m - places_m.clip(*layout.area_m), axis=1)
        place_m = places_m[(beyond_m > _OUTSIDE_M[0]) & (beyond_m < _OUTSIDE_M[1])][0]
        (mouth_m,) = lived_in.seat_some(rng, np.array([[*place_m, layout.height_m]]))
        (voice,) = scenes.draw_voices(rng, speech, 1, _STEPS)
        audio, truth = room.record(rng, [lived_in.still(rng, voice, mouth_m)])
    return to_pcm(audio), truth


def _room_file(bench: Bench, index: int) -> Path:
    takes = bench.cached_folder(_lived_takes, index, bench.data)
    return sites.calibrated(bench, sites.Site(f"lived-in-{index}", _office(index).layout), takes)


def offices(bench: Bench) -> Iterator[Row]:
    def measure(index: int) -> tuple[list, list, list]:
        room = _room_file(bench, index)
        tallies, errors_m, wrong = [], [], []
        for scene in range(_SCENES + 1):
            audio, truth = bench.cached(_lived_scene, index, scene, bench.data)
            places = truth.places[:, 0]
            # With a summary the tracks do not use the count, so one run gives both figures.
            tracker = Tracker(room=room, talkers=len(places), summary=True)
            reports = [frame.talkers for frame in tracker.process(from_pcm(audio)) + tracker.flush()]
            if scene < _SCENES:
                tallies.append(score_tracks(truth, reports, scores.PLANE))
                middle = complex(*_office(index).layout.area_m.mean(axis=0))
                found = [talker.place for talker in tracker.summary()] or [middle] * len(places)
                errors_m.append(pairing_error(scores.PLANE, places, found))
            else:
                misses = [[abs(one.place - places[0]) for one in talkers] for talkers in reports]
                wrong.append(np.mean([max(each, default=0) > scores.PLANE.tolerance for each in misses]))
        return tallies, errors_m, wrong

    rooms = bench.map(measure, range(_ROOMS))
    tallies, errors_m, wrong = (list(chain(*each)) for each in zip(*rooms, strict=True))
    cells = {
        "F1": scores.f1(tallies),
        "Precision": scores.precision(tallies),
        "Recall": scores.recall(tallies),
        "Error, count known": mean(np.round(errors_m, 4), "{:.3f}", "lower"),
        "Outside: steps with a wrong position": mean(np.round(wrong, 4), "{:.1%}", "lower"),
    }
    yield Row("Lived in", "Office, 1 or 2 talkers", cells)


def _sound_scene(index: int, scene: int, data: Path) -> tuple[np.ndarray, Truth]:
    """A held-out sound in the area: alone, or in the last scene beside a talker."""
    rng, room, speech = sites.seeded(f"lived-in sound {index} {scene}"), _office(index), load_speech(data)
    sound = direction_scenes._sound(rng, index * _SOUNDS + scene, data)
    if scene < _SOUNDS:
        audio, truth = room.record(rng, [], [lived_in.other_sound(rng, room.layout, [sound], _STEPS)])
    else:
        audio, truth = lived_in.scene(rng, room, speech[len(speech) // 3 :], 1, _STEPS, sounds=[sound])
    return to_pcm(audio), truth


def sounds(bench: Bench) -> Iterator[Row]:
    def measure(index: int) -> tuple[list, list]:
        room, shares, tallies = _room_file(bench, index), [], []
        for scene in range(_SOUNDS + 2):
            (audio, truth), tracker = bench.cached(_sound_scene, index, scene, bench.data), Tracker(room=room)
            reports = [frame.talkers for frame in tracker.process(audio) + tracker.flush()]
            if scene < _SOUNDS:
                shares.append(np.mean(list(map(bool, reports))))
            else:
                tallies.append(score_tracks(truth, reports, scores.PLANE))
        return shares, tallies

    shares, tallies = (list(chain(*each)) for each in zip(*bench.map(measure, range(_ROOMS)), strict=True))
    cells = {
        "Alone: steps with a talker": mean(np.round(shares, 4), "{:.1%}", "lower"),
        "Beside a talker: F1": scores.f1(tallies),
    }
    yield Row("Other sounds in a room", "Recorded sounds and music", cells)


PARTS = {"offices": offices, "sounds": sounds}
