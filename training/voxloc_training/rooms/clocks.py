"""Recognizes channels that were recorded by separate devices and merged afterwards.

On one clock, two microphones hear a sound no further apart in time than it takes to cross the room, and
that lag stays put while the source does. Separate recorders start at different moments, and drift.
"""

import itertools

import numpy as np
from scipy import fft

from voxloc.clock import RATE_HZ, SOUND_M_PER_S
from voxloc.maps.rooms.features import unit

_BAND_HZ = (200, 3000)
_AROUND_M = 5.0  # microphones are assumed to be no further than this from the area, both together
_LEAST_PEAK = 7.0  # standard deviations, which unrelated sound does not reach at any lag


def on_one_clock(takes: list[np.ndarray], across_m: float) -> np.ndarray:
    """takes: each (samples, mics), with one microphone of each group. across_m: the area's diagonal.

    Returns (mics, mics) bool. A reflection can be the highest peak, so most takes must be out of reach.
    """
    count = takes[0].shape[1]
    reach = (across_m + _AROUND_M) / SOUND_M_PER_S * RATE_HZ
    late, heard = np.zeros((2, count, count))
    for take in takes:
        size = fft.next_fast_len(2 * len(take), real=True)
        low, high = (np.array(_BAND_HZ) * size // RATE_HZ).tolist()
        phases = unit(fft.rfft(take.T, size)[:, :high])
        phases[:, :low] = 0
        for first, second in itertools.combinations(range(count), 2):
            curve = np.abs(fft.ifft(phases[first].conj() * phases[second], fft.next_fast_len(high)))
            if curve.max() > _LEAST_PEAK * np.sqrt(np.mean(curve**2)):
                lag = curve.argmax() / len(curve)
                heard[first, second] += 1
                late[first, second] += min(lag, 1 - lag) * size > reach
    apart = late > np.maximum(0.4 * heard, 1)
    return ~(apart | apart.T)
