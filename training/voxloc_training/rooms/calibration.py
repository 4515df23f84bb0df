"""Learns a room from a calibration folder, and chooses the method by error on held-out points."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from voxloc.errors import VoxlocError
from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.grid import cells_m, squared_distances
from voxloc.maps.rooms.model import DIRECT_STFT, IRTF_STFT, MAX_CELLS, Pairs, Room
from voxloc.maps.rooms.steering import Steering
from voxloc_training.rooms.delays import Pooled, loudest, pool
from voxloc_training.rooms.direct_fit import DirectFit, best_places_m, fit_direct, log_likelihood
from voxloc_training.rooms.fingerprint_fit import Print, fit_fingerprints, take_print
from voxloc_training.rooms.folder import Folder
from voxloc_training.rooms.mmgp import Rtf, fit_mmgp, take_rtf
from voxloc_training.rooms.pairing import Rig, find_rig
from voxloc_training.rooms.positions import MAX_TYPOS, MIN_LABELS
from voxloc_training.rooms.replay import replay

METHODS = ("auto", "direct", "mmgp")
CELL_M = 0.05
MARGIN_M = 0.25  # of the grid, around the labelled points
_GOOD_ENOUGH_M = 0.08  # a cell or two: no other method could gain much on this
_UNLABELLED_STEPS = 40  # enough for the rough direct-path position that starts their placing
_PRINT_GAINS = (3.0, 1.0)  # in standard deviations of a match, for each step
_PRINT_SPACING_M = 0.8
_CLEAR_M = 0.04  # marks that are placed within a cell have a direct sound that tracking cannot miss
_LEAST_PLACED = 0.5  # of the marks, when they are played to the tracker
_BLEND = "direct with fingerprints"
# Fingerprints must win clearly, since they are fragile when furniture or a talker's height changes.
_HANDICAPS = {"direct": 1.0, _BLEND: 1.25, "mmgp": 1.5}
_SUPPORTED = 0.65  # a label that scores this well is no typing error, even if another place scores better
_USELESS_SHARE = 0.8  # of the error of guessing the centre

Progress = Callable[[Sequence[int], str], Iterable[int]]


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    pairs: Pairs | None = None
    epsilon: float | None = None
    variance: float | None = None


@dataclass(frozen=True)
class Candidate:
    name: str
    room: Room
    found_m: np.ndarray  # (labels, 2): where each labelled recording was placed while held out
    errors_m: np.ndarray  # (labels,)
    support: np.ndarray  # (labels,): the held-out score at the label, from 0 (average) to 1 (the best)
    points_m: np.ndarray  # (points, 2): the unlabelled recordings, if they were placed
    doubt_m: np.ndarray  # (points,): their posterior standard deviations, where known


@dataclass(frozen=True)
class Calibration:
    folder: Folder
    rig: Rig
    best: Candidate
    tried: dict[str, float]  # each method's held-out error
    used: np.ndarray  # the labels that `best` was made from
    suspects: dict[int, np.ndarray | None]  # mistyped labels, with the place that they sound like
    useless_pairs: np.ndarray
    guess_m: float  # the error of always guessing the centre
    placed: float = 1.0  # the share of the marks at which tracking finds a talker


def floor_around(marks_m: np.ndarray) -> Floor:
    low_m, high_m = marks_m[:, :2].min(axis=0) - MARGIN_M, marks_m[:, :2].max(axis=0) + MARGIN_M
    cell_m = CELL_M
    while np.prod(shape := np.rint((high_m - low_m) / cell_m).astype(int) + 1) > MAX_CELLS:
        cell_m *= 1.05
    return Floor(float(low_m[0]), float(low_m[1]), cell_m, int(shape[0]), int(shape[1]))


def calibrate(folder: Folder, options: Options, progress: Progress = lambda items, _: items) -> Calibration:
    return _tracked(fit_room(folder, options, progress))


def fit_room(folder: Folder, options: Options, progress: Progress = lambda items, _: items) -> Calibration:
    """Judged on whole recordings, as a summary with a known count is."""
    rig = find_rig(folder, options.pairs)
    methods = _Methods(folder, rig, options, progress)
    used = np.flatnonzero(folder.plausible)
    suspects: dict[int, np.ndarray | None] = dict.fromkeys(np.flatnonzero(~folder.plausible).tolist())
    most = max(MAX_TYPOS, len(used) // 10)
    while True:
        direct, candidates = methods.fit(used)
        judge = min(candidates, key=_rank)
        limit_m = max(0.35, 5 * np.median(judge.errors_m))
        worst = np.argsort(-judge.errors_m)
        worst = worst[(judge.errors_m[worst] > limit_m) & (judge.support[worst] < _SUPPORTED)]
        worst = worst[: max(0, min(most - len(suspects), len(used) - MIN_LABELS))]
        if not len(worst):
            break
        suspects |= {int(used[index]): judge.found_m[index] for index in worst}
        used = np.delete(used, worst)

    best = min((one for one in candidates if options.method in ("auto", one.name)), key=_rank)
    marks_m = folder.marks_m[used, :2]
    guess_m = float(np.linalg.norm(marks_m - marks_m.mean(axis=0), axis=1).mean())
    useless = np.flatnonzero(direct.paths.pair_weight == 0)
    tried = {one.name: one.room.error_m for one in sorted(candidates, key=_rank, reverse=True)}
    calibration = Calibration(folder, rig, best, tried, used, suspects, useless, guess_m)
    if best.room.error_m > _USELESS_SHARE * guess_m:
        raise VoxlocError(_refusal(calibration))
    return calibration


def _tracked(calibration: Calibration) -> Calibration:
    """Holds the promised error to what tracking makes of the same recordings."""
    best = calibration.best
    doubtful = best.room.direct and best.room.error_m > _CLEAR_M
    played = replay(calibration.folder, calibration.used, best.room) if doubtful else None
    if played is None:
        return calibration
    if played.placed < _LEAST_PLACED:
        raise VoxlocError(
            f"Tracking would find a talker at only {played.placed:.0%} of the marks, so no room file is "
            "written. The direct sound is too faint: the microphones are too far from the marks for this "
            "room's echo and noise. Choose a smaller area, or move microphones closer to it."
        )
    room = replace(best.room, error_m=max(best.room.error_m, played.error_m))
    return replace(calibration, best=replace(best, room=room), placed=played.placed)


def _rank(candidate: Candidate) -> float:
    """A mistyped label or two must not decide between methods."""
    errors_m = candidate.errors_m
    typical_m = np.minimum(errors_m, np.sort(errors_m)[-1 - MAX_TYPOS]).mean()
    room = candidate.room
    if room.direct and room.fingerprints and not len(room.direct.links):
        # Nothing else gives range here, and holding a point out leaves a gap that talkers never meet.
        return float(0.9 * typical_m)
    return float(typical_m * _HANDICAPS[candidate.name])


def _refusal(calibration: Calibration) -> str:
    room = calibration.best.room
    if 2 * len(calibration.useless_pairs) >= len(room.pairs):
        cause = (
            "The delays do not follow the listed positions: check that each line of positions.csv names "
            "the right file, that one source sounds at a time, and that the microphones can see it."
        )
    elif room.centroids:
        cause = "Fingerprints need points about 0.3 m apart: record more, or use --method auto."
    else:
        cause = "The pairs give a bearing but no range: add a pair on another wall, or record more points."
    return (
        f"This calibration is no better than guessing the centre ({room.error_m:.2f} m on held-out points, "
        f"against {calibration.guess_m:.2f} m), so no room file is written. {cause}"
    )


class _Methods:
    """Fits the methods to any subset of the labels. Each recording is analysed once, when first needed."""

    def __init__(self, folder: Folder, rig: Rig, options: Options, progress: Progress) -> None:
        self._folder, self._rig, self._options, self._progress = folder, rig, options, progress
        self._unlabelled = list(range(len(folder.labels), folder.recordings))

        @cache
        def pooled(recording: int) -> Pooled:
            spectra = folder.spectra(recording, rig.channels, DIRECT_STFT)
            if recording >= len(folder.labels):
                spectra = loudest(spectra, _UNLABELLED_STEPS)
            return pool(spectra, rig, linked=bool(rig.groups.any()))

        @cache
        def printed(recording: int) -> Print:
            return take_print(folder.spectra(recording, rig.channels, DIRECT_STFT))

        @cache
        def rtf(recording: int) -> Rtf:
            return take_rtf(folder.spectra(recording, rig.channels, IRTF_STFT), rig.pairs)

        self._pooled, self._print, self._rtf = pooled, printed, rtf

    def fit(self, used: np.ndarray) -> tuple[DirectFit, list[Candidate]]:
        """The direct method is always fitted, since it shows best which labels and pairs are bad."""
        rig, method = self._rig, self._options.method
        marks_m = self._folder.marks_m[used]
        bare = Room(rig.channels, rig.pairs, floor_around(marks_m), 0.0)
        pooled = [self._pooled(index) for index in self._progress(used.tolist(), "Measuring delays")]
        direct = fit_direct(pooled, marks_m, rig, bare.floor)
        candidates = [_candidate("direct", replace(bare, direct=direct.paths), direct.held_out, marks_m)]
        settled = len(direct.paths.links) > 0 and _rank(candidates[0]) < _GOOD_ENOUGH_M
        everything = used.tolist() + self._unlabelled
        # Held-out errors cannot show it, but between sparse points talkers would be drawn to the nearest.
        dense = np.ptp(marks_m[:, :2], axis=0).prod() / len(everything) < _PRINT_SPACING_M**2
        search = method == "auto" and dense and not settled
        if search:
            candidates += self._blends(bare, direct, everything, marks_m)
        if search or method == "mmgp":
            rtfs = [self._rtf(index) for index in self._progress(everything, "Measuring RTFs")]
            centroids, fit = fit_mmgp(rtfs, marks_m[:, :2], self._options.epsilon, self._options.variance)
            errors_m = np.linalg.norm(fit.held_out_m - marks_m[:, :2], axis=1)
            room = replace(bare, centroids=centroids, error_m=float(errors_m.mean()))
            unlabelled = (centroids.points_m[len(used) :], np.sqrt(fit.variance_m2[len(used) :]))
            candidates.append(Candidate("mmgp", room, fit.held_out_m, errors_m, 0 * errors_m, *unlabelled))
        return direct, candidates

    def _blends(
        self, bare: Room, direct: DirectFit, everything: list[int], marks_m: np.ndarray
    ) -> list[Candidate]:
        steering = Steering(direct.paths, bare.pairs, bare.floor)
        scores, prints = list(direct.held_out), []
        for order, index in enumerate(self._progress(everything, "Taking fingerprints")):
            prints.append(self._print(index))
            if order >= len(marks_m):
                scores.append(log_likelihood(steering, direct.paths, self._pooled(index)))
        walked_s = [piece.after_s for piece in self._folder.pieces]
        after_s = np.append(np.full(len(prints) - len(walked_s), np.inf), walked_s)
        fitted, held_out = fit_fingerprints(prints, np.array(scores), marks_m[:, :2], after_s, bare.floor)
        return [
            _candidate(
                _BLEND,
                replace(bare, direct=direct.paths, fingerprints=replace(fitted, gain=gain * fitted.gain)),
                direct.held_out + gain * held_out,
                marks_m,
            )
            for gain in _PRINT_GAINS
        ]


def _candidate(name: str, room: Room, held_out: np.ndarray, marks_m: np.ndarray) -> Candidate:
    """held_out: (labels, cells) log-likelihoods."""
    found_m = best_places_m(held_out, room.floor)
    errors_m = np.linalg.norm(found_m - marks_m[:, :2], axis=1)
    scores = held_out - held_out.mean(axis=1, keepdims=True)
    near = squared_distances(marks_m[:, :2], cells_m(room.floor)) < (2 * room.floor.cell_m) ** 2
    support = (scores * near).max(axis=1) / (scores.max(axis=1) + 1e-9)
    unlabelled_m = room.fingerprints.points_m[len(marks_m) :] if room.fingerprints else np.zeros((0, 2))
    room = replace(room, error_m=float(errors_m.mean()))
    return Candidate(name, room, found_m, errors_m, support, unlabelled_m, np.zeros(len(unlabelled_m)))
