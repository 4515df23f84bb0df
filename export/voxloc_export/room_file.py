"""Writes a room file. docs/rooms-file.md defines the format."""

import json
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from voxloc.clock import RATE_HZ
from voxloc.files import atomic_path
from voxloc.geometry.arrays import as_table
from voxloc.maps.rooms.file import FORMAT, VECTOR_SCALE, VERSION, load_room
from voxloc.maps.rooms.model import Room


def save_room(room: Room, path: Path) -> None:
    """Replaces `path` only with a file that reads back."""
    floor = room.floor
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION if room.boards else 1,  # the oldest that can hold it, for devices that lag behind
        "feature": room.feature,
        "rate_hz": RATE_HZ,
        "stft": np.array(astuple(room.stft), np.int32),
        "channels": np.array(room.channels, np.uint8),
        "pairs": np.array(room.pairs, np.uint8),
        "grid_origin_m": [floor.x_m, floor.y_m],
        "grid_shape": np.array([floor.columns, floor.rows], np.int32),
        "cell_m": floor.cell_m,
        "error_m": room.error_m,
    }
    if direct := room.direct:
        arrays |= {
            "mics_m": direct.mics_m.astype(np.float32),
            "sound_m_per_s": direct.sound_m_per_s,
            "links": direct.links.astype(np.uint8),
            "spread_m": direct.spread_m.astype(np.float16),
            "pair_weight": direct.pair_weight.astype(np.float16),
            "usual_fit": direct.usual_fit.astype(np.float16),
        }
    if prints := room.fingerprints:
        arrays |= {
            "print_points_m": prints.points_m.astype(np.float32),
            "print_whitening": _parts(prints.whitening).astype(np.float16),
            "print_vectors": np.rint(_parts(prints.vectors) * VECTOR_SCALE).astype(np.int8),
            "print_baseline": prints.baseline.astype(np.float16),
            "print_gain": prints.gain,
            "print_usual_match": prints.usual_match,
        }
    if centroids := room.centroids:
        arrays |= {
            "points_m": centroids.points_m.astype(np.float32),
            "rtf": _parts(centroids.rtf).astype(np.float16),
            "variance": centroids.variance,
        }
    if room.boards:
        arrays["boards"] = json.dumps(
            [
                {
                    "name": one.name,
                    "array": as_table(one.array),
                    "used": one.used,
                    "source": one.source,
                    "port": one.port,
                }
                for one in room.boards
            ]
        )
    with atomic_path(path) as partial:
        with partial.open("wb") as file:
            np.savez_compressed(file, **arrays)
        load_room(partial)


def _parts(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], axis=-1)
