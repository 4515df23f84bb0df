"""Plays labelled recordings to the map that tracking uses.

Held-out errors come from whole recordings. Tracking decides step by step, so it can fail where they are fine.
"""

from typing import NamedTuple

import numpy as np

from voxloc.audio.front import Step
from voxloc.maps.rooms.map import RoomMap
from voxloc.maps.rooms.model import Room
from voxloc.talkers.peaks import find_peaks
from voxloc_training.rooms.delays import loudest
from voxloc_training.rooms.folder import Folder

_RECORDINGS = 8
_STEPS = 48


class Replay(NamedTuple):
    placed: float  # the share of recordings in which a talker appeared at all
    error_m: float  # the mean over those, of each one's median


def replay(folder: Folder, used: np.ndarray, room: Room) -> Replay | None:
    """used: the labels to draw from. None if they hold steady noise, which tracking ignores."""
    spoken = [label for label in used if label not in folder.steady]
    if 2 * len(spoken) < len(used):
        return None
    source, healthy = RoomMap(room, 0), Step.before_audio(len(room.channels))
    # Sorted, so that the order of the lines in positions.csv does not matter.
    spoken.sort(key=lambda label: tuple(folder.marks_m[label]))
    chosen = np.random.default_rng(0).permutation(spoken)[:_RECORDINGS]
    errors_m = []
    for label in chosen:
        source.reset()
        spectra = loudest(folder.spectra(label, room.channels, room.stft), _STEPS, room.stft.frames_per_step)
        rows = source.process(
            spectra.reshape(-1, room.stft.frames_per_step, *spectra.shape[1:]), healthy, None
        )
        places = [peak.place for row in rows for peak in find_peaks(row.scores, room.floor, 0.5, 0.0, 1)]
        if places:
            errors_m.append(np.median(np.abs(np.array(places) - complex(*folder.marks_m[label, :2]))))
    return Replay(len(errors_m) / len(chosen), float(np.mean(errors_m or 0)))
