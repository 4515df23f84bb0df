"""Cues that tell whether a bin's phase comes from the direct path or from the room.

All cues are ratios, so that the level of the audio does not matter. Arrays are
(frames, pairs, bins) unless a docstring says otherwise.
"""

from typing import NamedTuple

import numpy as np

from voxloc.rooms.model import Pairs

PAIR_CUES = 17
SHARED_CUES = 9
_TINY = 1e-14
_FAST, _SLOW = 0.3, 0.05  # gains of the running means, for each frame
_FLOOR_RISE = 0.02  # of the log noise floor, for each frame: about 5 dB a second
_LOG_SCALE = 0.4  # brings log ratios to the size of the other cues


class Cues(NamedTuple):
    """The cues of some frames, with the phasors that they are about."""

    pair: np.ndarray  # (PAIR_CUES, frames, pairs, bins)
    shared: np.ndarray  # (SHARED_CUES, frames, 1, bins), from all microphones together
    phasor: np.ndarray  # the iRTF's phase, as a unit complex number
    past: np.ndarray  # the coherence of the frames before, which the reverberation repeats
    spectra: np.ndarray  # (frames, mics, bins)


def _running_mean(values: np.ndarray, state: np.ndarray, gain: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean as it stood before each frame, and after the last."""
    before = np.empty_like(values)
    for frame, value in enumerate(values):
        before[frame] = state
        state = state + gain * (value - state)
    return before, state


def _spread(values: np.ndarray, reach: int) -> np.ndarray:
    """The mean of each bin and the two that lie `reach` bins away."""
    # Rows are laid end to end, which is faster. The edge bins that this mixes get little weight anyway.
    rows = values.reshape(len(values), -1)
    total = rows.copy()
    total[:, reach:] += rows[:, :-reach]
    total[:, :-reach] += rows[:, reach:]
    total *= np.float32(1 / 3)
    return total.reshape(values.shape)


class CueStream:
    """Turns spectra into cues, one frame late because it looks one frame ahead."""

    def __init__(self, pairs: Pairs, diffuse: np.ndarray) -> None:
        """diffuse: (pairs, bins), each pair's coherence in a diffuse field."""
        self._first, self._second = np.array(pairs).T
        self._diffuse = diffuse
        halves = 0.5 * np.eye(np.max(pairs) + 1, dtype=np.float32)[np.array(pairs)].sum(axis=1)
        # One more row takes the mean of all pairs, which fades less than any single one.
        self._averaging = np.concatenate([halves, halves.mean(axis=0, keepdims=True)])
        self._pitch = np.sqrt(np.linspace(0, 4, diffuse.shape[1], dtype=np.float32)) - 1
        self.reset()

    def reset(self) -> None:
        self._recent: tuple[np.ndarray, ...] = ()  # the last three frames of each quantity
        self._fast = self._slow = self._cross = self._floor = self._tilt = np.zeros(0)

    def step(self, spectra: np.ndarray) -> Cues:
        """spectra: (frames, mics, bins) complex64."""
        if not self._recent:  # a stream's first frame is half empty
            spectra = np.concatenate([spectra[1:2], spectra[1:]])
        mic_power = np.square(np.abs(spectra)) + _TINY
        first, second = mic_power[:, self._first], mic_power[:, self._second]
        power = self._averaging @ mic_power
        cross = spectra[:, self._second] * spectra[:, self._first].conj()
        phasor = cross * (1 / (np.sqrt(first) * np.sqrt(second)))
        fresh = (power, np.log(power), cross, phasor, np.log(second / first), spectra)
        if not self._recent:
            # Audio may begin in mid-speech, so the first frame is no onset.
            self._recent = tuple(np.repeat(values[:1], 3, axis=0) for values in fresh)
            self._fast, self._slow, self._cross = power[0], power[0, -1], cross[0]
            self._floor = np.log(power[0, -1])
            self._tilt = fresh[4][0].mean(axis=-1, keepdims=True)
        joined = [np.concatenate(both) for both in zip(self._recent, fresh, strict=True)]
        self._recent = tuple(values[-3:] for values in joined)
        return self._cues(*joined)

    def _cues(
        self,
        power: np.ndarray,
        level: np.ndarray,
        cross: np.ndarray,
        phasor: np.ndarray,
        ratio: np.ndarray,
        spectra: np.ndarray,
    ) -> Cues:
        older, old, now, ahead = slice(0, -3), slice(1, -2), slice(2, -1), slice(3, None)
        fast, self._fast = _running_mean(power[now], self._fast, _FAST)
        slow, self._slow = _running_mean(power[now, -1], self._slow, _SLOW)
        past, self._cross = _running_mean(cross[now], self._cross, _FAST)
        past *= 1 / fast[:, :-1]
        # The microphones' own gains are taken out of their level difference.
        tilt, self._tilt = _running_mean(ratio[now].mean(axis=-1, keepdims=True), self._tilt, _SLOW)
        imbalance = np.abs(ratio[now] - tilt)
        above_floor = np.empty_like(slow)
        for frame, mean_level in enumerate(level[now, -1]):
            # The floor falls gradually, so that one silent frame cannot sink it.
            self._floor = self._floor + (mean_level - self._floor).clip(-3, 3 * _FLOOR_RISE) / 3
            above_floor[frame] = mean_level - self._floor

        onset = level[now] - np.log(fast)
        wide_onset = _spread(_spread(onset, 1), 3)
        others = (level[old], level[older], level[ahead], _spread(level[now], 2))
        levels = np.array([onset, wide_onset, *(level[now] - other for other in others)])
        levels *= _LOG_SCALE
        levels.clip(-3, 3, out=levels)
        here = phasor[now]
        back = here.conj()
        near = _spread(here, 1)
        pair = np.empty((PAIR_CUES, *here.shape), np.float32)
        pair[:6] = levels[:, :, :-1]
        pair[6] = imbalance.clip(0, 3)
        pair[7] = _spread(_spread(pair[6], 1), 2)
        pair[8] = (back * phasor[old]).real
        pair[9] = (back * phasor[ahead]).real
        pair[10] = (back * past).real
        pair[11] = np.abs(past)
        pair[12] = (back * near).real
        pair[13] = (back * _spread(near, 3)).real
        pair[14] = _spread(_spread(pair[9], 1), 2)
        pair[15] = self._diffuse
        pair[16] = self._diffuse * here.real
        shared = np.empty((SHARED_CUES, len(here), 1, here.shape[2]), np.float32)
        shared[:6] = levels[:, :, -1:]
        shared[6, :, 0] = (_LOG_SCALE * (level[now, -1] - np.log(slow))).clip(-3, 3)
        shared[7, :, 0] = np.minimum(_LOG_SCALE * above_floor, 3)
        shared[8] = self._pitch
        return Cues(pair, shared, here, past, spectra[now])
