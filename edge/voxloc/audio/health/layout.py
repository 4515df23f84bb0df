"""What the health checks may assume about where the microphones are."""

from dataclasses import dataclass, replace

import numpy as np

from voxloc.geometry.arrays import MicArray


@dataclass(frozen=True)
class Layout:
    channels: tuple[int, ...]  # the capture channel of each microphone
    neighbours: np.ndarray  # (mics, mics) bool: those that must hear about the same level
    distances_m: np.ndarray | None = None  # (mics, mics); unknown in a room
    signature_db: tuple[float, ...] = ()  # of a board that may start half a turn out

    @classmethod
    def of_array(cls, channels: tuple[int, ...], mics_m: np.ndarray) -> "Layout":
        return cls(
            channels, ~np.eye(len(channels), dtype=bool), np.linalg.norm(mics_m[:, None] - mics_m, axis=-1)
        )

    @classmethod
    def of_board(cls, array: MicArray) -> "Layout":
        return replace(cls.of_array(array.channels, array.mics_m), signature_db=array.signature_db)

    @classmethod
    def of_room(cls, channels: tuple[int, ...], pairs: tuple[tuple[int, int], ...] = ()) -> "Layout":
        """Without `pairs`, any microphone may be the partner of any other."""
        neighbours = ~np.eye(len(channels), dtype=bool) & (not pairs)
        for first, second in pairs:
            neighbours[first, second] = neighbours[second, first] = True
        return cls(channels, neighbours)
