"""Convolution with a response that changes from step to step."""

from collections.abc import Callable

import numpy as np
from scipy import fft
from scipy.signal import oaconvolve

from voxloc.clock import STEP_SAMPLES

_WINDOW = np.hanning(2 * STEP_SAMPLES + 1)[:-1].astype(np.float32)


def step_spectra(dry: np.ndarray, size: int) -> np.ndarray:
    """(steps, size // 2 + 1): the signal cut into overlapping windows, each centred on its step."""
    padded = np.pad(dry, STEP_SAMPLES // 2)
    pieces = np.lib.stride_tricks.sliding_window_view(padded, len(_WINDOW))[::STEP_SAMPLES]
    return fft.rfft(pieces * _WINDOW, size)


def overlap_add(spectra: np.ndarray) -> np.ndarray:
    """spectra: (steps, mics, bins), filtered `step_spectra`. Returns (mics, steps * STEP_SAMPLES)."""
    steps, mics = spectra.shape[:2]
    pieces = fft.irfft(spectra).reshape(steps, mics, -1, STEP_SAMPLES).transpose(2, 1, 0, 3)
    total = np.zeros((mics, steps + len(pieces), STEP_SAMPLES), np.float32)
    for lag, piece in enumerate(pieces):
        total[:, lag : lag + steps] += piece
    return total.reshape(mics, -1)[:, STEP_SAMPLES // 2 :][:, : steps * STEP_SAMPLES]


def convolve_moving(dry: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """responses: (steps, mics, taps), which fade into each other. Returns (mics, samples)."""
    size = STEP_SAMPLES * (3 + responses.shape[-1] // STEP_SAMPLES)
    return overlap_add(step_spectra(dry, size)[:, None] * fft.rfft(responses, size))


def convolve(dry: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """dry: (samples,); responses: (mics, taps). Returns (mics, samples)."""
    return oaconvolve(dry[None], responses, axes=1)[:, : len(dry)]


def render_path(
    dry: np.ndarray,
    path_m: np.ndarray,
    early_along: Callable[[np.ndarray], np.ndarray],
    whole_at: Callable[[np.ndarray], np.ndarray],
    waypoints: int,
) -> np.ndarray:
    """dry: whole steps. path_m: (steps, 3). Returns (mics, samples).

    The start of the response, (steps, mics, taps), follows a moving source step by step.
    The rest of the whole response, (mics, taps), fades between waypoints.
    """
    if not np.ptp(path_m, axis=0).any():
        return convolve(dry, whole_at(path_m[0]))
    early = early_along(path_m)
    wet = convolve_moving(dry, early)
    steps = np.unique(np.linspace(0, len(path_m) - 1, waypoints).round().astype(int))
    for step in steps:
        late = whole_at(path_m[step])
        late[:, : early.shape[2]] -= early[step, :, : late.shape[1]]
        # Reverberation from two waypoints is uncorrelated, so it is their powers that must add up to one.
        share = np.interp(np.arange(len(dry)) / STEP_SAMPLES, steps, steps == step)
        first, last = np.flatnonzero(share)[[0, -1]]
        piece = np.pad((dry * np.sqrt(share))[first : last + 1].astype(np.float32), (0, late.shape[1]))
        wet[:, first : first + len(piece)] += convolve(piece, late)[:, : len(dry) - first]
    return wet
