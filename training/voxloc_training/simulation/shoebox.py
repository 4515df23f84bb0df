"""Shoebox acoustics by pyroomacoustics' image sources, for test scenes."""

import numpy as np

from voxloc.clock import RATE_HZ, SOUND_M_PER_S, STEP_S
from voxloc.errors import needs_extra
from voxloc_training.simulation.geometry import Shoebox
from voxloc_training.simulation.moving import render_path

with needs_extra("train"):
    import pyroomacoustics

_EARLY_ORDER = 2
_LATE_EVERY_S = 3.0
_DEPTH_DB = 45.0  # reflections that the walls alone weaken by more than this are left out


def responses(
    room: Shoebox, mics_m: np.ndarray, sources_m: np.ndarray, order: int | None = None
) -> np.ndarray:
    """(sources, mics, taps) float32, with reflections up to `order`."""
    if order is None:
        order = max(_EARLY_ORDER, int(_DEPTH_DB / (-10 * np.log10(1 - room.absorption))))
    model = pyroomacoustics.ShoeBox(
        room.size_m, fs=RATE_HZ, materials=pyroomacoustics.Material(room.absorption), max_order=order
    )
    model.set_sound_speed(SOUND_M_PER_S)
    model.add_microphone_array(mics_m.T)
    for source_m in sources_m:
        model.add_source(source_m)
    model.compute_rir()
    result = np.zeros((len(sources_m), len(mics_m), max(len(taps) for row in model.rir for taps in row)), "f")
    for mic, row in enumerate(model.rir):
        for source, taps in enumerate(row):
            result[source, mic, : len(taps)] = taps
    return result


def render(room: Shoebox, mics_m: np.ndarray, dry: np.ndarray, path_m: np.ndarray) -> np.ndarray:
    """dry: whole steps. path_m: (steps, 3), or (3,) for a still source. Returns (mics, samples)."""
    path_m = np.atleast_2d(path_m)
    return render_path(
        dry,
        path_m,
        lambda sources_m: responses(room, mics_m, sources_m, _EARLY_ORDER),
        lambda source_m: responses(room, mics_m, source_m[None])[0],
        1 + int(np.ceil(len(path_m) * STEP_S / _LATE_EVERY_S)),
    )
