"""Calibrates fingerprints, which add to the direct path where that alone places talkers poorly.

The unlabelled recordings are placed by the direct path and by a Gaussian process from position to
fingerprint. Its kernel is as wide as a fraction of each band's wavelength, so low bands bridge the
gaps between the labels, and higher bands join in once unlabelled neighbours have been placed.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxloc.clock import SOUND_M_PER_S
from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.features import unit
from voxloc.maps.rooms.fingerprints import (
    BANDS,
    HOLDS_WAVELENGTHS,
    NOISE_SHARE,
    PRINT_HZ,
    Interpolation,
    Matcher,
    PrintStream,
)
from voxloc.maps.rooms.grid import cells_m, nearest_cells, squared_distances
from voxloc.maps.rooms.model import Fingerprints
from voxloc_training.rooms.walks import along_paths

_SAMPLE_STEPS = 12  # kept of each recording, to set the scale of matches and to test them
_WHITENING_FLOOR = 0.01
_BAND_BINS = 9
_ROUNDS = 3
_DIRECT_TEMPER = 0.3
_LEAST_VARIANCE_M2 = 0.02**2


@dataclass(frozen=True)
class Print:
    """One recording."""

    covariance: np.ndarray  # (bins, mics, mics), with a trace of 1
    frames: np.ndarray  # (samples, bins, mics)
    weights: np.ndarray  # (samples, bins)
    samples_worth: float  # how many such samples the whole recording holds


def take_print(spectra: np.ndarray) -> Print:
    frames, weights = PrintStream().step(spectra)
    by_bin = np.ascontiguousarray(frames.transpose(1, 2, 0))
    covariance = by_bin @ by_bin.conj().transpose(0, 2, 1)
    covariance /= np.trace(covariance, axis1=1, axis2=2).real[:, None, None] + 1e-30
    level = np.square(np.abs(frames)).sum(axis=(1, 2))
    active = np.flatnonzero(level >= 0.03 * np.percentile(level, 95))
    chosen = active[np.linspace(0, len(active) - 1, _SAMPLE_STEPS).astype(int)]
    return Print(covariance, frames[chosen], weights[chosen], len(active) / _SAMPLE_STEPS)


def fit_fingerprints(
    prints: list[Print], direct: np.ndarray, marks_m: np.ndarray, after_s: np.ndarray, floor: Floor
) -> tuple[Fingerprints, np.ndarray]:
    """The first recordings are at `marks_m`, (labels, 2). direct: (recordings, cells) log-likelihoods.

    after_s: (recordings,), the time since the one before if both are of one walk, and otherwise infinite.
    Also returns (labels, cells): the log-likelihood of each labelled recording by the others' prints.
    """
    values, axes = np.linalg.eigh(sum(one.covariance for one in prints) / np.float32(len(prints)))
    whitening = (axes / np.sqrt(values.clip(0) + _WHITENING_FLOOR)[:, None]).conj().transpose(0, 2, 1)
    adjoint = whitening.conj().transpose(0, 2, 1)
    vectors = np.stack(
        [np.linalg.eigh(whitening @ one.covariance @ adjoint)[1][..., -1] for one in prints], 1
    )
    vectors *= unit(vectors[..., :1]).conj()
    points_m = _place(vectors, direct, marks_m, after_s, floor)

    plain = Fingerprints(points_m, whitening, vectors, np.zeros((BANDS, len(prints)), np.float32), 0.0, 0.0)
    heard = np.zeros((len(prints), BANDS, len(prints)), np.float32)
    match, squares = Matcher(plain), 0.0
    for index, one in enumerate(prints):
        each = np.array([match(*sample) for sample in zip(one.frames, one.weights, strict=True)])
        each[..., index] = 0
        heard[index] = each.sum(axis=0)
        squares += np.square(each.sum(axis=1)).mean() / len(prints)
    weight = np.array([one.weights.reshape(_SAMPLE_STEPS, BANDS, -1).sum(axis=(0, 2)) for one in prints])
    baseline = heard.sum(axis=0) / (weight.sum(axis=0)[:, None] + 1e-9)
    heard -= weight[..., None] * baseline
    gain = float(1 / np.sqrt(squares + 1e-12))

    held_out = np.zeros((len(marks_m), floor.cells), np.float32)
    for fold in np.array_split(np.random.default_rng(0).permutation(len(marks_m)), min(len(marks_m), 16)):
        others = np.delete(np.arange(len(prints)), fold)
        interpolate = Interpolation(points_m[others], floor)
        held_out[fold] = [interpolate(heard[label][:, others]) for label in fold]
    own = held_out[np.arange(len(marks_m)), nearest_cells(floor, marks_m)]
    usual_match = float(np.median(own / (weight[: len(marks_m)].sum(axis=1) + 1e-9)).clip(0))
    held_out *= gain * np.array([one.samples_worth for one in prints[: len(marks_m)]])[:, None]
    return replace(plain, baseline=baseline, gain=gain, usual_match=usual_match), held_out


def _place(
    vectors: np.ndarray, direct: np.ndarray, marks_m: np.ndarray, after_s: np.ndarray, floor: Floor
) -> np.ndarray:
    """vectors: (bins, recordings, mics). Returns (recordings, 2), starting with `marks_m`."""
    count, labels = vectors.shape[1], len(marks_m)
    if count == labels:
        return marks_m
    alike = []
    for band in vectors.reshape(-1, _BAND_BINS, *vectors.shape[1:]):
        inner = np.square(np.abs(band.conj() @ band.transpose(0, 2, 1))).sum(axis=0)
        inner += inner.mean() - inner.mean(axis=0) - inner.mean(axis=1, keepdims=True)
        alike.append(inner / (np.diag(inner).mean() + 1e-9))
    widths_m = HOLDS_WAVELENGTHS * SOUND_M_PER_S / PRINT_HZ.reshape(-1, _BAND_BINS).mean(axis=1)
    places_m = cells_m(floor)
    points_m, variance_m2 = marks_m, np.zeros(labels)
    for _ in range(_ROUNDS):
        score = _DIRECT_TEMPER * direct
        for inner, width_m in zip(alike, widths_m, strict=True):
            score = score + _BAND_BINS * _band_score(inner, points_m, variance_m2, places_m, width_m).T
        odds = np.exp(score - score.max(axis=1, keepdims=True), dtype=np.float64)
        odds = along_paths(odds, after_s, floor)
        odds /= odds.sum(axis=1, keepdims=True)
        points_m = odds @ places_m
        variance_m2 = odds @ np.square(places_m).sum(axis=1) - np.square(points_m).sum(axis=1)
        variance_m2 = variance_m2.clip(0) + _LEAST_VARIANCE_M2
        points_m[:labels], variance_m2[:labels] = marks_m, 0
    return points_m


def _band_score(
    inner: np.ndarray, points_m: np.ndarray, variance_m2: np.ndarray, places_m: np.ndarray, width_m: float
) -> np.ndarray:
    """(places, recordings): each fingerprint's log-likelihood at each place, given all other points.

    inner: (recordings, recordings), the fingerprints' inner products. The first ones are at `points_m`.
    """

    def kernel(others_m: np.ndarray) -> np.ndarray:
        exponent = squared_distances(others_m.astype("f"), points_m.astype("f")) * float(-0.5 / width_m**2)
        return np.exp(exponent.clip(-20, 0))

    known = len(points_m)
    noise = np.diag(NOISE_SHARE + 2 * variance_m2 / width_m**2)
    inverse = np.linalg.inv(kernel(points_m) + noise).astype(np.float32)
    to_place = kernel(places_m)
    weights = to_place @ inverse
    # The predicted fingerprint's product with each measured one, its squared length, and its variance.
    product = weights @ inner[:known]
    length = np.repeat((product[:, :known] * weights).sum(axis=1, keepdims=True), len(inner), axis=1)
    variance = np.repeat(
        1 + NOISE_SHARE - (weights * to_place).sum(axis=1, keepdims=True), len(inner), axis=1
    )
    # Leaving a point out of its own prediction is a rank-one change.
    own = weights / np.diag(inverse)
    solved = inverse @ inner[:known, :known]
    length[:, :known] += own * (own * (solved * inverse).sum(axis=1) - 2 * product[:, :known] @ inverse)
    product[:, :known] -= own * np.diag(solved)
    variance[:, :known] += own * weights
    return -(1 + NOISE_SHARE) * (np.diag(inner) - 2 * product + length) / variance - np.log(variance)
