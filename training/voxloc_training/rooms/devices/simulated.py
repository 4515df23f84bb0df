"""Several ordinary boards in one simulated room, each on its own clock."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from voxloc.clock import RATE_HZ, STEP_S, STEP_SAMPLES
from voxloc.geometry.arrays import load_array
from voxloc.geometry.boards import DEVICES_NAME, write_devices
from voxloc_training.rooms import layouts, lived_in, scenes
from voxloc_training.simulation.mix import Source
from voxloc_training.simulation.scene import write_audio

PRESET = "respeaker-usb"
NAMES = ("desk", "shelf", "sideboard", "cabinet")
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_HEIGHTS_M = (0.75, 1.7)
_APART_S = 2.5  # of another board's start from that of the first
_MISS_M = 0.02  # of a tape measure
_MARKS = ((0.2, 0.8), (0.5, 0.5), (0.8, 0.8))  # for two boards, as shares of the area's sides
_PPM = 50.0  # each board's crystal is off by up to this, so two differ by up to twice as much


class Boards(NamedTuple):
    layout: layouts.Layout  # with the microphones of one board after another
    names: tuple[str, ...]
    fast: np.ndarray  # (boards,): each clock's rate over the true one

    @property
    def centres_m(self) -> np.ndarray:
        return self.layout.mics_m.reshape(len(self.names), -1, 3).mean(axis=1)

    def recordings(
        self, rng: np.random.Generator, audio: np.ndarray, apart_s: float = _APART_S
    ) -> dict[str, np.ndarray]:
        """audio: (samples, mics), on the true clock. Returns what each board records, with all its channels.

        The first board keeps the true time. The others start up to `apart_s` sooner or later.
        """
        array, recordings = load_array(PRESET), {}
        for index, own in enumerate(np.split(audio, len(self.names), axis=1)):
            late = round(rng.uniform(-apart_s, apart_s) * RATE_HZ) if index else 0
            # Before the scene, the room is as quiet as in the scene's quietest step.
            quiet = np.sqrt(
                np.square(own[: len(own) // STEP_SAMPLES * STEP_SAMPLES, 0])
                .reshape(-1, STEP_SAMPLES)
                .mean(axis=1)
                .min()
            )
            before = quiet * rng.standard_normal((max(-late, 0), own.shape[1]), np.float32)
            own = np.concatenate([before, own[max(late, 0) :]])
            own = soxr.resample(own, RATE_HZ, RATE_HZ * self.fast[index] / self.fast[0], "VHQ")
            recording = np.zeros((len(own), array.capture["channels"]), np.float32)
            recording[:, array.channels] = own
            recordings[self.names[index]] = recording
        return recordings

    def write(
        self, rng: np.random.Generator, audio: np.ndarray, folder: Path, apart_s: float = _APART_S
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, recording in self.recordings(rng, audio, apart_s).items():
            write_audio(folder / f"{name}.wav", recording)


def write_calibration(
    rng: np.random.Generator,
    boards: Boards,
    room: lived_in.LivedIn,
    speech: list[np.ndarray],
    folder: Path,
    walk_s: float,
) -> None:
    """As `voxloc record` does."""
    layout, steps = boards.layout, round(walk_s / STEP_S)
    voice = scenes.draw_voices(rng, speech, 1, steps)[0]
    boards.write(rng, lived_in.record_walk(rng, room, voice, lived_in.stroll_m(rng, layout, steps)), folder)
    measured_m = rng.normal(boards.centres_m[:2, :2], _MISS_M).round(2).tolist()
    write_devices(
        folder / DEVICES_NAME,
        {name: {"array": PRESET, "xy_m": xy_m} for name, xy_m in zip_longest(boards.names, measured_m)},
    )
    if len(boards.names) == 2:
        rows = ["file,x_m,y_m"]
        for index, xy_m in enumerate(layout.area_m[0] + np.ptp(layout.area_m, axis=0) * _MARKS, 1):
            voice = scenes.draw_voices(rng, speech, 1, 2 * scenes.TRIAL_STEPS)[0]
            towards_deg = np.angle((boards.centres_m[:, :2] - xy_m) @ [1, 1j], deg=True)
            source = Source(
                voice,
                np.tile(np.append(rng.normal(xy_m, 0.04), layout.height_m), (2 * scenes.TRIAL_STEPS, 1)),
                facing_deg=towards_deg.repeat(scenes.TRIAL_STEPS),
            )
            boards.write(rng, room.record(rng, [source])[0], folder / f"spot-{index:02d}", 0.0)
            rows.append(f"spot-{index:02d},{xy_m[0]:.2f},{xy_m[1]:.2f}")
        (folder / "positions.csv").write_text("\n".join(rows) + "\n")


def office(rng: np.random.Generator, count: int = 3) -> Boards:
    """The office, with a board near each of some corners, turned any way."""
    layout, ring_m = layouts.office(rng), load_array(PRESET).mics_m
    inset_m = rng.uniform(0.35, 1.0, (count, 2))
    xy_m = np.where(_CORNERS[:count], layout.room.size_m[:2] - inset_m, inset_m)
    if count == 3:  # the third is anywhere along the far wall
        xy_m[2, 0] = rng.uniform(0.2, 0.8) * layout.room.size_m[0]
        xy_m[2, 1] = max(xy_m[2, 1], layout.area_m[1, 1] + 0.3)
    turned = (ring_m[:, :2] @ [1, 1j]) * np.exp(2j * np.pi * rng.random((count, 1))) + (xy_m @ [1, 1j])[
        :, None
    ]
    heights_m = rng.uniform(*_HEIGHTS_M, (count, 1)) + ring_m[:, 2]
    mics_m = np.stack([turned.real, turned.imag, heights_m], axis=-1).reshape(-1, 3)
    fast = 1 + 1e-6 * rng.uniform(-_PPM, _PPM, count)
    return Boards(replace(layout, mics_m=mics_m, pairs=(), unlabelled=0), NAMES[:count], fast)
