"""Simulated rooms: walls, microphones, and the area in which people talk."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist

from voxloc.maps.rooms.model import Pairs
from voxloc_training.rooms.devices.wiring import Wiring, wire
from voxloc_training.simulation.geometry import Shoebox, random_array


@dataclass(frozen=True)
class Layout:
    """A shoebox room with its microphones, and how it is calibrated."""

    room: Shoebox
    mics_m: np.ndarray  # (mics, 3)
    pairs: Pairs  # for training; calibration finds its own
    area_m: np.ndarray  # (2, 2): the low and the high corner
    height_m: float = 1.5  # of the mouth, during calibration
    height_spread_m: float = 0.0  # other talkers are up to this much taller or shorter
    labels_per_side: int = 7
    spoken_labels: bool = False
    unlabelled: int = 400
    blocked: tuple[int, ...] = ()  # microphones that hear nothing of the first 25 ms

    def marks_m(self) -> np.ndarray:
        """The labelled points, (points, 3): a regular grid over the area."""
        x_m, y_m = np.linspace(self.area_m[0], self.area_m[1], self.labels_per_side).T
        return np.array([(x, y, self.height_m) for x in x_m for y in y_m])

    def draw_talkers_m(self, rng: np.random.Generator, count: int, apart_m: float = 0.3) -> np.ndarray:
        """Random mouths in the area, (count, 3)."""
        while True:
            xy_m = rng.uniform(self.area_m[0], self.area_m[1], (count, 2))
            if not apart_m or np.all(pdist(xy_m) >= apart_m):
                z_m = self.height_m + self.height_spread_m * rng.uniform(-1, 1, count)
                return np.column_stack([xy_m, z_m])


PAPER_SIZE_M = np.array([5.2, 6.2, 3.5])
PAPER_AREA_M = np.array([[2.0, 2.0], [4.0, 4.0]])


def _separate_pairs(
    centres_m: np.ndarray, angles_rad: np.ndarray, widths_m: np.ndarray
) -> tuple[np.ndarray, Pairs]:
    along = np.column_stack([np.cos(angles_rad), np.sin(angles_rad), 0 * angles_rad])
    half_m = along * widths_m[:, None] / 2
    mics_m = np.stack([centres_m - half_m, centres_m + half_m], axis=1).reshape(-1, 3)
    return mics_m, tuple((first, first + 1) for first in range(0, len(mics_m), 2))


def _near_walls(
    rng: np.random.Generator, size_m: np.ndarray, gaps_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Takes the walls in turn. Returns points 0.9 to 2.1 m high, and the direction of each one's wall."""
    index = np.arange(len(gaps_m))
    runs_along = index % 2
    centres_m = rng.uniform(0.25, 0.75, (len(index), 3)) * size_m
    centres_m[index, 1 - runs_along] = np.where(index % 4 < 2, gaps_m, size_m[1 - runs_along] - gaps_m)
    centres_m[:, 2] = rng.uniform(0.9, 2.1, len(index))
    return centres_m, runs_along * np.pi / 2


def paper(rng: np.random.Generator, t60_s: float = 0.3) -> Layout:
    """The room of Bross et al.: eight 0.2 m pairs, two on each side, about 0.8 m outside a 2 x 2 m area."""
    sides = [(along, across) for across in (1.2, 4.8) for along in (2.5, 3.5)]
    centres_m = np.array([(a, b, 1.5) for a, b in sides] + [(b, a, 1.5) for a, b in sides])
    centres_m += rng.uniform(-0.08, 0.08, centres_m.shape)
    mics_m, pairs = _separate_pairs(centres_m, np.repeat([0, np.pi / 2], 4), np.full(8, 0.2))
    return Layout(Shoebox(PAPER_SIZE_M, t60_s), mics_m, pairs, PAPER_AREA_M)


def office(rng: np.random.Generator, t60_s: float = 0.5, pair_count: int = 4) -> Layout:
    """About 6 x 4.5 x 2.7 m: pairs 0.3 m from the walls at mixed heights, 16 spoken labels."""
    size_m = np.array([6.0, 4.5, 2.7]) * rng.uniform(0.93, 1.07, 3)
    centres_m, along_rad = _near_walls(rng, size_m, np.full(pair_count, 0.3))
    angles_rad = along_rad + rng.uniform(-0.3, 0.3, pair_count)
    mics_m, pairs = _separate_pairs(centres_m, angles_rad, rng.uniform(0.15, 0.2, pair_count))
    middle_m = size_m[:2] / 2 + rng.uniform(-0.25, 0.25, 2)
    area_m = np.round(middle_m, 1) + np.array([[-1.5, -1.0], [1.5, 1.0]])
    return Layout(Shoebox(size_m, t60_s), mics_m, pairs, area_m, 1.5, 0.2, 4, True, 60)


def board(rng: np.random.Generator, t60_s: float = 0.4, mic_count: int = 6) -> Layout:
    """A round board 9 cm across, 0.5 m outside the paper's area and 0.5 m below the talkers."""
    centre_m = np.array([rng.uniform(2.6, 3.4), 1.5, 1.0])
    if rng.random() < 0.5:
        centre_m[:2] = centre_m[1::-1].copy()
    angles_rad = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(mic_count) / mic_count
    ring = np.column_stack([np.cos(angles_rad), np.sin(angles_rad), 0 * angles_rad])
    every = [(i, j) for j in range(mic_count) for i in range(j)]
    every.sort(key=lambda pair: -round(float(np.linalg.norm(ring[pair[0]] - ring[pair[1]])), 6))
    return Layout(Shoebox(PAPER_SIZE_M, t60_s), centre_m + 0.045 * ring, tuple(every[:8]), PAPER_AREA_M)


def random_layout(rng: np.random.Generator) -> Layout:
    """For training: any small room, with pairs near its walls or one board."""
    room = Shoebox(rng.uniform((3.5, 3.5, 2.4), (8.0, 6.5, 3.6)), rng.uniform(0.2, 0.75))
    sides_m = np.minimum(rng.uniform(1.8, 4, 2), room.size_m[:2] - 1.7)
    low_m = rng.uniform(0.8, room.size_m[:2] - 0.8 - sides_m)
    height_m = rng.uniform(1.1, 1.7)
    if rng.random() < 0.8:
        count = rng.choice([3, 4, 4, 4, 5, 8])
        centres_m, along_rad = _near_walls(rng, room.size_m, rng.uniform(0.15, 0.7, count))
        angles_rad = along_rad + rng.uniform(-0.5, 0.5, count)
        mics_m, pairs = _separate_pairs(centres_m, angles_rad, rng.uniform(0.1, 0.28, count))
    else:
        ring = board(rng, mic_count=rng.choice([5, 6, 8]))
        centre_m = np.append(
            low_m + rng.uniform((0, -0.6), (sides_m[0], 0.5)), height_m - rng.uniform(0.2, 0.7)
        )
        mics_m = centre_m + (ring.mics_m - ring.mics_m.mean(axis=0)) * rng.uniform(0.7, 1.4)
        pairs = ring.pairs
    return Layout(
        room, mics_m, pairs, np.array([low_m, low_m + sides_m]), height_m, rng.choice([0, 0.1, 0.2])
    )


def with_random_boards(rng: np.random.Generator, layout: Layout) -> tuple[Layout, Wiring]:
    """For training: in place of its microphones, two to four rings around the area."""
    centres_m, _ = _near_walls(rng, layout.room.size_m, rng.uniform(0.2, 0.8, rng.choice([2, 3, 3, 3, 4])))
    centres_m[:, 2] = rng.uniform(0.7, 1.9, len(centres_m))
    rings_m = [random_array(rng, rng.choice([4, 4, 4, 6]), rng.uniform(0.06, 0.1), "ring") for _ in centres_m]
    wiring = wire(rings_m)
    mics_m = np.concatenate(
        [at + ring[list(used)] for at, ring, used in zip(centres_m, rings_m, wiring.used, strict=True)]
    )
    return replace(layout, mics_m=mics_m, pairs=wiring.pairs), wiring
