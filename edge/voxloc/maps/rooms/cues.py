"""Cues that tell whether a bin's phase comes from the direct path or from the room.

All cues are ratios, so that the level of the audio does not matter. Arrays are
(frames, pairs, bins) unless a comment says otherwise.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from voxloc.audio.floor import creep
from voxloc.maps.rooms.model import Pairs

PAIR_CUES = 11
SHARED_CUES = 8
_TINY = 1e-14
_FAST, _SLOW = 0.3, 0.05  # gains of the running means, for each frame
_FLOOR_RISE = 0.02  # of the log noise floor, for each frame: about 10 dB a second
_LOG_SCALE = 0.4  # brings log ratios to the size of the other cues


class Cues(NamedTuple):
    """The cues of some frames, with the phases that they are about."""

    pair: np.ndarray  # (PAIR_CUES, frames, pairs, bins); the last is the diffuse coherence
    shared: np.ndarray  # (SHARED_CUES, frames, 1, bins), from all microphones together
    phasor: np.ndarray  # the iRTF's phase, as a unit complex number
    phases: np.ndarray  # (frames, mics, bins): each microphone's own, likewise


class _Frames(NamedTuple):
    """In `power` and `level`, one more row holds the mean of all pairs, which fades less than any one."""

    power: np.ndarray
    level: np.ndarray
    ratio: np.ndarray  # the log of the second microphone's power over the first's
    phasor: np.ndarray
    phases: np.ndarray


@cache
def _fading(frames: int, gain: float) -> np.ndarray:
    """(frames + 1, frames + 1): from a running mean and the frames that follow, to the mean at each."""
    age = np.subtract.outer(*[np.arange(frames + 1)] * 2)
    weights = np.tril((1 - gain) ** np.abs(age)) * np.append(1, np.full(frames, gain))
    return np.where(weights > 1e-9, weights, 0).astype(np.float32)


def _running_mean(values: np.ndarray, state: np.ndarray, gain: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean as it stood before each frame, and after the last."""
    stacked = np.concatenate([state[None], values])
    means = _fading(len(values), gain) @ stacked.view(np.float32).reshape(len(stacked), -1)
    means = means.view(stacked.dtype).reshape(stacked.shape)
    return means[:-1], means[-1]


def _spread(values: np.ndarray, reach: int) -> np.ndarray:
    """The sum of each bin and the two that lie `reach` bins away."""
    # Rows are laid end to end, which is faster. The edge bins that this mixes get little weight anyway.
    rows = values.reshape(len(values), -1)
    total = rows.copy()
    total[:, reach:] += rows[:, :-reach]
    total[:, :-reach] += rows[:, reach:]
    return total.reshape(values.shape)


class CueStream:
    """Turns spectra into cues, one frame late because it looks one frame ahead."""

    def __init__(self, pairs: Pairs, diffuse: np.ndarray) -> None:
        """diffuse: (pairs, bins), each pair's coherence in a diffuse field."""
        self._first, self._second = np.array(pairs).T
        self._diffuse = diffuse.astype(np.float32)
        halves = 0.5 * np.eye(np.max(pairs) + 1, dtype=np.float32)[np.array(pairs)].sum(axis=1)
        self._averaging = np.concatenate([halves, halves.mean(axis=0, keepdims=True)])
        self._pitch = np.sqrt(np.linspace(0, 4, diffuse.shape[1], dtype=np.float32)) - 1
        self._band_mean = np.full((diffuse.shape[1], 1), 1 / diffuse.shape[1], np.float32)
        self.reset()

    def reset(self) -> None:
        self._recent: list[np.ndarray] = []  # the last two frames
        self._fast = self._slow = self._past = self._floor = self._tilt = np.zeros(0)

    def step(self, spectra: np.ndarray) -> Cues:
        """spectra: (frames, mics, bins) complex64."""
        if not self._recent:  # a stream's first frame is half empty
            spectra = np.concatenate([spectra[1:2], spectra[1:]])
        mic_power = np.square(np.abs(spectra)) + _TINY
        phases = spectra * (1 / np.sqrt(mic_power))
        power = self._averaging @ mic_power
        fresh = _Frames(
            power,
            np.log(power),
            np.log(mic_power.take(self._second, 1) / mic_power.take(self._first, 1)),
            phases.take(self._second, 1) * phases.take(self._first, 1).conj(),
            phases,
        )
        if not self._recent:
            # Audio may begin in mid-speech, so the first frame is no onset.
            self._recent = [np.repeat(values[:1], 2, axis=0) for values in fresh]
            self._fast, self._slow, self._floor = power[0], power[0, -1], fresh.level[0, -1]
            self._past, self._tilt = fresh.phasor[0] * power[0, :-1], fresh.ratio[0] @ self._band_mean
        joined = _Frames(*(np.concatenate(both) for both in zip(self._recent, fresh, strict=True)))
        self._recent = [values[-2:] for values in joined]
        return self._cues(joined)

    def _cues(self, frames: _Frames) -> Cues:
        power, level, ratio, here, phases = (values[1:-1] for values in frames)
        fast, self._fast = _running_mean(power, self._fast, _FAST)
        onset = level - np.log(fast)
        wide_onset = _spread(_spread(onset, 1), 3) * (1 / 9)
        changes = np.array([onset, wide_onset, level - frames.level[:-2], level - frames.level[2:]])
        changes *= _LOG_SCALE
        changes.clip(-3, 3, out=changes)

        pair = np.empty((PAIR_CUES, *here.shape), np.float32)
        pair[:4] = changes[:, :, :-1]
        # The microphones' own gains are taken out of their level difference.
        tilt, self._tilt = _running_mean(ratio @ self._band_mean, self._tilt, _SLOW)
        np.abs(ratio - tilt).clip(0, 3, out=pair[4])
        # How well the phase agrees with its neighbours, and with the sound that the room still repeats.
        past, self._past = _running_mean(here * power[:, :-1], self._past, _FAST)
        back, near = here.conj(), _spread(here, 1)
        others = (frames.phasor[:-2], frames.phasor[2:], past, near, _spread(near, 3))
        for cue, other, scale in zip(pair[5:10], others, (1, 1, 1 / fast[:, :-1], 1 / 3, 1 / 9), strict=True):
            np.multiply((back * other).real, scale, out=cue)
        pair[10] = self._diffuse

        mean_level = level[:, -1]
        shared = np.empty((SHARED_CUES, *mean_level.shape), np.float32)
        slow, self._slow = _running_mean(power[:, -1], self._slow, _SLOW)
        shared[4], shared[5] = _spread(mean_level, 2) * (1 / 3), np.log(slow)
        for frame, row in enumerate(mean_level):
            shared[6, frame] = self._floor = creep(self._floor, row, _FLOOR_RISE)
        shared[4:7] = (_LOG_SCALE * (mean_level - shared[4:7])).clip(-3, 3)
        shared[:4], shared[7] = changes[:, :, -1], self._pitch
        return Cues(pair, shared[:, :, None], here, phases)
