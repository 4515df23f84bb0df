"""A room as people use it: they face any way, sit down, miss the marks and make other sounds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d

from voxloc.clock import STEP_S, STEP_SAMPLES
from voxloc.files import atomic_path
from voxloc.geometry.truth import Truth
from voxloc_training.rooms import scenes
from voxloc_training.rooms.furniture import Furnished, draw_furniture_m
from voxloc_training.rooms.layouts import Layout
from voxloc_training.simulation.activity import gate
from voxloc_training.simulation.corpus import excerpt
from voxloc_training.simulation.mix import Mix, Source
from voxloc_training.simulation.scene import write_audio

_MISS_M = np.array([0.04, 0.04, 0.02])  # of a mouth from its mark: 5 cm on average
_SEATED_M = (1.1, 1.3)
_SEATED_SHARE = 0.5
_SOUND_GAIN = 0.5
_WALK_M_S = 0.3
_TURN_STEPS = 25
_PIECE_STEPS = 256  # a long walk is rendered in pieces, to bound the memory


@dataclass(frozen=True)
class LivedIn:
    layout: Layout
    furniture_m: np.ndarray  # (pieces, 2, 3)

    @classmethod
    def furnish(cls, rng: np.random.Generator, layout: Layout) -> "LivedIn":
        return cls(layout, draw_furniture_m(rng, layout))

    def record(
        self,
        rng: np.random.Generator,
        talkers: Sequence[Source],
        sounds: Sequence[Source] = (),
        snr_db: float = scenes.SNR_DB,
    ) -> tuple[np.ndarray, Truth]:
        """Returns (samples, mics) and the truth."""
        steps = len([*talkers, *sounds][0].dry) // STEP_SAMPLES
        mix = Mix(Furnished(self.layout, self.furniture_m), len(self.layout.mics_m), steps)
        for talker in talkers:
            mix.add_talker(talker)
        for sound in sounds:
            mix.add_sound(sound)
        truth = mix.truth({"talkers": len(talkers), "t60_s": self.layout.room.t60_s, "snr_db": snr_db})
        return scenes.capture(rng, mix.wet(), snr_db), replace(truth, room=scenes.ROOM_FILE)


def still(rng: np.random.Generator, voice: np.ndarray, mouth_m: np.ndarray) -> Source:
    """Somebody who stays put, facing any way."""
    return Source(voice, mouth_m, facing_deg=np.full(len(voice) // STEP_SAMPLES, rng.uniform(0, 360)))


def walking(voice: np.ndarray, path_m: np.ndarray) -> Source:
    """Somebody who looks where they are going."""
    heading = np.unwrap(np.angle(np.gradient(path_m[:, :2] @ [1, 1j])))
    return Source(voice, path_m, facing_deg=np.degrees(uniform_filter1d(heading, _TURN_STEPS)))


def seat_some(rng: np.random.Generator, mouths_m: np.ndarray) -> np.ndarray:
    """mouths_m: (talkers, 3), standing."""
    seats_m = np.minimum(rng.uniform(*_SEATED_M, len(mouths_m)), mouths_m[:, 2])
    seated = rng.random(len(mouths_m)) < _SEATED_SHARE
    return np.column_stack([mouths_m[:, :2], np.where(seated, seats_m, mouths_m[:, 2])])


def scene(
    rng: np.random.Generator,
    room: LivedIn,
    speech: list[np.ndarray],
    count: int,
    steps: int,
    top_m_s: float = 0.0,
    sounds: Sequence[np.ndarray] = (),
) -> tuple[np.ndarray, Truth]:
    """Half of the talkers join late and leave early. One of `sounds`, if any, plays in the area."""
    layout, time = room.layout, np.arange(steps) / steps
    voices = scenes.draw_voices(rng, speech, count, steps)
    for voice in voices:
        if rng.random() < 0.5:
            voice *= gate((time > rng.uniform(0, 0.3)) & (time < rng.uniform(0.7, 1)))
    if top_m_s:
        talkers = list(map(walking, voices, scenes.draw_walks_m(rng, layout, count, steps, top_m_s)))
    else:
        mouths_m = seat_some(rng, layout.draw_talkers_m(rng, count, apart_m=0.5))
        talkers = [still(rng, *each) for each in zip(voices, mouths_m, strict=True)]
    return room.record(rng, talkers, [other_sound(rng, layout, sounds, steps)] if sounds else [])


def other_sound(rng: np.random.Generator, layout: Layout, sounds: Sequence[np.ndarray], steps: int) -> Source:
    dry = _SOUND_GAIN * excerpt(rng, sounds[int(rng.integers(len(sounds)))], steps * STEP_SAMPLES)
    return Source(dry, seat_some(rng, layout.draw_talkers_m(rng, 1))[0])


def stroll_m(rng: np.random.Generator, layout: Layout, steps: int) -> np.ndarray:
    """(steps, 3): a slow walk all over the area, at the height of calibration."""
    goals_m = rng.uniform(layout.area_m[0], layout.area_m[1], (2 + steps // 8, 2))
    way_m = np.append(0, np.linalg.norm(np.diff(goals_m, axis=0), axis=1).cumsum())
    gone_m = _WALK_M_S * STEP_S * np.arange(steps)
    xy_m = [uniform_filter1d(np.interp(gone_m, way_m, axis), _TURN_STEPS) for axis in goals_m.T]
    return np.column_stack([*xy_m, np.full(steps, layout.height_m)])


def record_walk(
    rng: np.random.Generator, room: LivedIn, voice: np.ndarray, path_m: np.ndarray, mouth: bool = True
) -> np.ndarray:
    """(samples, mics). Without `mouth` the source radiates all round, as a carried loudspeaker may."""
    acoustics = Furnished(room.layout, room.furniture_m)
    facing_deg = walking(voice, path_m).facing_deg if mouth else None
    wet = np.zeros((len(room.layout.mics_m), len(voice)), np.float32)
    ringing = int(room.layout.room.t60_s / STEP_S) + 1
    for first in range(0, len(path_m), _PIECE_STEPS):
        some = slice(first, first + _PIECE_STEPS + ringing)
        span = slice(some.start * STEP_SAMPLES, some.stop * STEP_SAMPLES)
        dry = voice[span].copy()
        dry[_PIECE_STEPS * STEP_SAMPLES :] = 0
        wet[:, span] += acoustics.hear(dry, path_m[some], None if facing_deg is None else facing_deg[some])
    return scenes.capture(rng, wet)


def write_calibration(
    rng: np.random.Generator,
    room: LivedIn,
    speech: list[np.ndarray],
    folder: Path,
    walk_s: float = 0.0,
    progress: Callable[[Sequence[int]], Iterable[int]] = iter,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    layout, marks_m = room.layout, room.layout.marks_m()
    mouths_m = np.concatenate(
        [rng.normal(marks_m, _MISS_M), layout.draw_talkers_m(rng, layout.unlabelled, 0)]
    )
    mouths_m = mouths_m.clip(0.01, layout.room.size_m - 0.01)
    rows = ["file,x_m,y_m"]
    for index in progress(range(len(mouths_m))):
        marked = index < len(marks_m)
        name = f"{'mark' if marked else 'free'}{index:03}.wav"
        source = still(rng, scenes.draw_voices(rng, speech, 1, scenes.TRIAL_STEPS)[0], mouths_m[index])
        if marked:
            rows.append(f"{name},{marks_m[index, 0]:.3f},{marks_m[index, 1]:.3f}")
            if not layout.spoken_labels:
                source = Source(rng.standard_normal(len(source.dry), np.float32), source.path_m)
        write_audio(folder / name, room.record(rng, [source])[0])
    if steps := round(walk_s / STEP_S):
        voice = scenes.draw_voices(rng, speech, 1, steps)[0]
        write_audio(folder / "walk.wav", record_walk(rng, room, voice, stroll_m(rng, layout, steps)))
    with atomic_path(folder / "positions.csv") as partial:
        partial.write_text("\n".join(rows) + "\n")
