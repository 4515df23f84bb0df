"""When a talker counts as speaking."""

import numpy as np

from voxloc.clock import STEP_S, STEP_SAMPLES

_RANGE_DB = 25.0
_BRIDGE_S = 0.4


def speaking_steps(dry: np.ndarray) -> np.ndarray:
    """(steps,) bool: within 25 dB of the loud level (the 95th percentile), with short pauses bridged."""
    steps = len(dry) // STEP_SAMPLES
    power = np.square(dry[: steps * STEP_SAMPLES]).reshape(steps, STEP_SAMPLES).mean(axis=1)
    if not power.any():
        return np.zeros(steps, bool)
    speaking = power > np.percentile(power[power > 0], 95) * 10 ** (-_RANGE_DB / 10)
    loud = np.flatnonzero(speaking)
    for index in np.flatnonzero((np.diff(loud) - 1) * STEP_S < _BRIDGE_S):
        speaking[loud[index] : loud[index + 1]] = True
    return speaking


def gate(on: np.ndarray) -> np.ndarray:
    """on: (steps,) bool. Returns a gain for each sample, with ramps so that switching does not click."""
    samples = np.arange(len(on) * STEP_SAMPLES)
    return np.interp(samples, samples[STEP_SAMPLES // 2 :: STEP_SAMPLES], on).astype(np.float32)
