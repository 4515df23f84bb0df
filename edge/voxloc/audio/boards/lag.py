"""Finds the lag between two microphones anywhere in a room, to a few milliseconds.

It compares where in time and frequency the sound rises and falls. Unlike the waveforms, that pattern holds
while a talker walks and a clock drifts.
"""

import numpy as np

from voxloc.audio.spectra import Stft, StftSettings

_STFT = StftSettings(size=256, hop=128, first_bin=3, stop_bin=43)
_RISE_FRAMES = 2
_PEAK_FRAMES = 8  # a peak's half width
_CLEAR = 1.8  # the peak, over the highest value elsewhere
_LEAST_SCORE = 8.0  # in standard deviations of what unrelated sounds give


def _pattern(signal: np.ndarray) -> np.ndarray:
    """(bins, frames). Zero in digital silence, which stands for audio that is missing."""
    level = np.abs(Stft(_STFT, 1).process(signal[:, None])).reshape(-1, len(_STFT.frequencies_hz)).T
    heard = level[0] > 0
    level = np.log(level + 0.3 * level.sum(axis=1, keepdims=True) / max(heard.sum(), 1) + 1e-20)
    rise = (level[:, _RISE_FRAMES:] - level[:, :-_RISE_FRAMES]).clip(-1, 1)
    # What all bins share is mostly the rhythm of syllables, which repeats.
    rise -= 0.7 * rise.mean(axis=0)
    return rise * (heard[_RISE_FRAMES:] & heard[:-_RISE_FRAMES])


def find_lag(first: np.ndarray, second: np.ndarray, reach: int) -> float | None:
    """first, second: whole steps of equal length. Returns the samples by which `second` is the later.

    None if no lag within `reach` samples stands out.
    """
    one, other = _pattern(first), _pattern(second)
    most = reach // _STFT.hop + 1
    size = 1 << (one.shape[1] + most).bit_length()
    spectra = np.fft.rfft(np.array([one, other]), size, norm="ortho")
    curve = np.fft.irfft((spectra[0].conj() * spectra[1]).sum(axis=0), size, norm="forward")
    curve = np.roll(curve, most)[: 2 * most + 1]
    best = int(curve[1:-1].argmax()) + 1
    rest = np.delete(curve, slice(max(best - _PEAK_FRAMES, 0), best + _PEAK_FRAMES + 1))
    chance = np.sqrt(np.vdot(one, one) * np.vdot(other, other) / one.size)
    if curve[best] <= max(_CLEAR * rest.max(initial=0), _LEAST_SCORE * chance):
        return None
    before, top, after = curve[best - 1 : best + 2].tolist()
    return _STFT.hop * (best - most + 0.5 * (after - before) / max(2 * top - before - after, top / 100))
