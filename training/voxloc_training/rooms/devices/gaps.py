"""Measures the distances between boards, and their clocks' offsets, in the room's reverberation.

Reverberation comes from all sides. Averaged over a walk, two boards' correlation is therefore flat between
the two delays at which sound passes from one straight to the other, and ends there. So its slope has a
spike at the offset plus that delay, and one at the offset less it. Neither depends on where the walker was.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, signal
from scipy.optimize import least_squares

from voxloc.clock import RATE_HZ, SOUND_M_PER_S, STEP_S, STEP_SAMPLES
from voxloc.geometry.boards import mic_boards
from voxloc_training.rooms.devices.folder import Walk
from voxloc_training.rooms.devices.poses import DRIFT, LATE, SAMPLES_PER_M, TURN, Guess, X, Y, Z, bridges
from voxloc_training.rooms.devices.sightings import Sightings, own_mics_m

_SIZE = 2048
_BINS = slice(38, 768)  # 300 to 6000 Hz
_HZ = fft.rfftfreq(_SIZE, 1 / RATE_HZ)[_BINS]
_BLOCK_STEPS = 128
_FINE = 2  # lags for each sample
_DRIFTS = np.arange(-20, 21)  # tried, in half samples at the walk's ends
_OFFSETS = np.arange(-70 * _FINE, 70 * _FINE + 1)
_SPANS = np.arange(-50 * _FINE, 50 * _FINE + 1)
_SPAN_DOUBT_M, _MEASURED_DOUBT_M = 0.5, 0.06  # of a surveyed distance, and of one between measured boards
_BEAM = 150


class Gaps(NamedTuple):
    poses: np.ndarray  # (boards, 6)
    score: float  # in standard deviations of chance


def measure_gaps(walk: Walk, sightings: Sightings, guess: Guess, count: int) -> list[Gaps]:
    """The likeliest few corrections of the guess's places and clocks."""
    poses, ends = guess.poses, bridges(len(walk.boards))
    times_s, spectra = _cross_spectra(walk, sightings, poses)
    drifts = _DRIFTS * 0.5 / np.abs(times_s).max()
    turns = np.exp(2j * np.pi * np.multiply.outer(np.outer(drifts, times_s) / RATE_HZ, _HZ).astype("f"))
    apart_m = np.linalg.norm(np.diff(poses[ends][..., [X, Y, Z]], axis=1)[:, 0], axis=1)
    scores, spans_m = [], []
    for bridge, (first, second) in enumerate(ends):
        padded = np.zeros((2, len(drifts), _BINS.stop), np.complex64)
        padded[..., _BINS] = np.einsum("dtf,tsf->sdf", turns, spectra[:, bridge]) * _HZ
        curves = fft.irfft(padded, _FINE * _SIZE)
        spans = round(_FINE * SAMPLES_PER_M * apart_m[bridge]) + _SPANS
        both = curves[0][:, _OFFSETS[:, None] + spans] + curves[1][:, _OFFSETS[:, None] - spans]
        measured = all(walk.boards[end].xy_m is not None for end in (first, second))
        doubt = _SPANS / (_FINE * SAMPLES_PER_M * (_MEASURED_DOUBT_M if measured else _SPAN_DOUBT_M))
        # A spike is some 4 standard deviations high, which turns log-odds into this scale.
        both = both / (both.std() + 1e-30) - (0.5 / 4 * doubt**2).astype("f")
        scores.append(both.max(axis=2))
        spans_m.append(spans[both.argmax(axis=2)] / (_FINE * SAMPLES_PER_M))
    found = []
    for total, clocks in _likeliest_clocks(np.array(scores), ends, count):
        better = poses.copy()
        better[:, LATE] += clocks[:, 1] / _FINE
        better[:, DRIFT] += clocks[:, 0] * (drifts[1] - drifts[0])
        at = np.diff(clocks[ends], axis=1)[:, 0] - (_DRIFTS[0], _OFFSETS[0])
        better[:, [X, Y]] = _placed_m(walk, poses, np.array(spans_m)[np.arange(len(ends)), *at.T])
        found.append(Gaps(better, total / np.sqrt(len(ends))))
    return found


def _cross_spectra(walk: Walk, sightings: Sightings, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Times, and (blocks, bridges, 2, bins) on the guessed clocks: of sound that passes either way."""
    board_of, ends, own_m = mic_boards(walk.boards), bridges(len(poses)), own_mics_m(walk)
    mics_m = (own_m[:, :2] @ [1, 1j]) * np.exp(1j * poses[board_of, TURN])
    along = np.diff((poses[:, X] + 1j * poses[:, Y])[ends])[:, 0]
    behind_s = (mics_m * np.conj(along / np.abs(along))[:, None]).real / SOUND_M_PER_S
    # (bridges, sides, ends, mics, bins): each board listens along the line between the two.
    beams = np.exp(2j * np.pi * np.multiply.outer(behind_s[:, None] * [[1], [-1]], _HZ))[:, :, None]
    beams = (beams * (board_of == ends[..., None])[:, None, :, :, None]).astype(np.complex64)
    members = (board_of == np.arange(len(poses))[:, None]).astype(np.float32)
    times_s, blocks = [], []
    for start in range(0, len(walk.steps) - _BLOCK_STEPS + 1, _BLOCK_STEPS):
        steps = walk.steps[start : start + _BLOCK_STEPS]
        samples = np.concatenate([step.samples * step.usable for step in steps])
        spectra = signal.stft(samples.T, nperseg=_SIZE, boundary=None)[2][:, _BINS].transpose(1, 0, 2)
        middles = [steps[(frame + 1) * _SIZE // 2 // STEP_SAMPLES] for frame in range(spectra.shape[2])]
        now_s = np.array([step.number for step in middles]) * STEP_S - sightings.times_s.mean()
        late = (
            poses[:, LATE]
            + np.outer(now_s, poses[:, DRIFT])
            - ([step.shifts for step in middles] - sightings.shifts[0])
        )
        power = members @ np.square(np.abs(spectra)) + 1e-20
        level = power.mean(axis=1)
        # Only bins that die away count, and only above the noise.
        fading = level < signal.lfilter([0.5], [1, -0.5], level)
        weights = fading * level / (level + 3 * np.percentile(level, 10, axis=1, keepdims=True))
        scales = np.exp(2j * np.pi * (_HZ[:, None, None] * late.T / RATE_HZ).astype("f")) / np.sqrt(power)
        heard = beams.reshape(-1, *beams.shape[3:]).transpose(2, 0, 1) @ (spectra * scales[:, board_of])
        cross = np.einsum(
            "fkt,fkt,ft->kf", heard[:, 1::2], heard[:, ::2].conj(), weights.astype(np.complex64)
        )
        blocks.append(cross.reshape(len(ends), 2, -1) * np.array([[-1j], [1j]], np.complex64))
        times_s.append(now_s.mean())
    return np.array(times_s), np.array(blocks)


def _likeliest_clocks(scores: np.ndarray, ends: np.ndarray, count: int) -> list[tuple[float, np.ndarray]]:
    """scores: (bridges, drifts, offsets). Returns totals, each with (boards, 2) drifts and offsets.

    Boards are added one at a time, and the best combinations so far are kept.
    """
    tried = np.stack(np.meshgrid(_DRIFTS, _OFFSETS, indexing="ij"), axis=-1).reshape(-1, 2)
    rim = (len(_DRIFTS) // 2, len(_OFFSETS) // 2)
    padded = np.pad(scores, ((0, 0), *((each, each) for each in rim)), constant_values=-1e3)
    windows = np.lib.stride_tricks.sliding_window_view(padded, scores.shape[1:], axis=(1, 2))
    totals, clocks = np.zeros(1, np.float32), np.zeros((1, 1, 2), np.intp)
    for board in range(1, ends.max() + 1):
        added = totals[:, None] + sum(
            windows[bridge, *(rim - clocks[:, first]).T].reshape(len(totals), -1)
            for bridge, (first, second) in enumerate(ends)
            if second == board
        )
        best = np.argpartition(-added.ravel(), _BEAM * len(ends))[: _BEAM * len(ends)]
        earlier, own = np.divmod(best, len(tried))
        totals, clocks = added.ravel()[best], np.concatenate([clocks[earlier], tried[own, None]], axis=1)
    chosen: list[tuple[float, np.ndarray]] = []
    for index in np.argsort(-totals):
        if len(chosen) < count and all(
            np.abs(clocks[index] - other)[:, 1].max() > 3 * _FINE for _, other in chosen
        ):
            chosen.append((float(totals[index]), clocks[index]))
    return chosen


def _placed_m(walk: Walk, poses: np.ndarray, apart_m: np.ndarray) -> np.ndarray:
    """(boards, 2): the places at those distances from each other. Measured boards stay where they are."""
    ends, before_m = bridges(len(poses)), poses[:, [X, Y]]
    stiffness = np.array([[0.02 if board.xy_m is None else 10] for board in walk.boards])

    def misses_m(flat_m: np.ndarray) -> np.ndarray:
        places_m = flat_m.reshape(-1, 2)
        spans_m = np.diff(np.column_stack([places_m, poses[:, Z]])[ends], axis=1)[:, 0]
        return np.append(np.linalg.norm(spans_m, axis=1) - apart_m, stiffness * (places_m - before_m))

    return np.asarray(least_squares(misses_m, before_m.ravel(), loss="soft_l1", f_scale=0.05).x).reshape(
        -1, 2
    )
