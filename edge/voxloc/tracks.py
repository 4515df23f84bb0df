"""Turns each step's peaks into talkers with lasting ids."""

from dataclasses import dataclass

import numpy as np

from voxloc.clock import STEP_S
from voxloc.frames import Talker
from voxloc.maps import TrackSettings
from voxloc.peaks import Peak, find_peaks
from voxloc.spaces import Space

MAX_TALKERS = 4
_MAX_TRACKS = 12
_MEMORY_STEPS = round(60 / STEP_S)  # how long a silent talker keeps an id
_COAST_STEPS = round(1.5 / STEP_S)  # how long a silent talker is taken to keep moving
_FAINT_SCORE = 0.02  # with a known count, peaks down to this height can fill it
# An alpha-beta filter follows each talker's course, which decides who is who after a crossing.
_COURSE_GAIN = 0.15
_SPEED_GAIN = 0.012


@dataclass(slots=True)
class _Track:
    id: int
    place: complex  # as reported
    course: complex  # the slowly filtered place
    score: float
    speed: complex = 0.0  # a step
    heard: int = 1  # steps with a peak
    silent: int = 0  # steps since the last peak


class Tracks:
    def __init__(self, space: Space, settings: TrackSettings, count: int | None = None) -> None:
        """With `count`, that many talkers are reported whenever anybody speaks."""
        self.space = space
        self.settings = settings
        self.count = count
        self.reset()

    def reset(self) -> None:
        self._tracks: list[_Track] = []
        self._next_id = 1

    def step(self, scores: np.ndarray) -> list[Talker]:
        """scores: (cells,). Returns those who are speaking, by id."""
        settings = self.settings
        for track in self._tracks:
            track.silent += 1
            if track.silent <= _COAST_STEPS:
                track.course += track.speed
        floor = _FAINT_SCORE if self.count else settings.off_score
        peaks = find_peaks(scores, self.space, floor, settings.separation, self.count or MAX_TALKERS)
        if peaks and peaks[0].score >= settings.off_score:
            self._assign(peaks)
        return [
            Talker(track.id, round(track.score, 2), **self.space.fields(track.place))
            for track in self._speaking()
        ]

    def _assign(self, peaks: list[Peak]) -> None:
        """Pairs peaks with tracks, best match first. A strong peak that is left over starts a track."""
        settings = self.settings
        filling = self.count is not None and peaks[0].score >= settings.on_score
        matches = []
        for track in self._tracks:
            pause_s = min(track.silent, _COAST_STEPS) * STEP_S
            reach = settings.gate + 0.15 * settings.max_speed * pause_s
            going = filling or track.silent <= settings.hold_steps + 1
            # Doubt grows with the pause, and a track that was barely heard may have been a false peak.
            doubt = 0.3 * pause_s + 0.5 / track.heard
            for index, peak in enumerate(peaks):
                if going or peak.score >= settings.on_score:
                    distance = abs(self.space.offset(track.course, peak.place))
                    if track.silent > 1:  # the talker may have stopped where they fell silent
                        distance = min(
                            distance, abs(self.space.offset(track.place, peak.place)) + 0.3 * reach
                        )
                    if distance < reach:
                        matches.append((distance / reach + doubt, index, track.id, track))
        free = dict(enumerate(peaks))
        for _, index, _, track in sorted(matches):
            if track.silent and index in free:
                self._follow(track, free.pop(index))
        for peak in free.values():
            if filling or peak.score >= settings.on_score:
                self._start(peak)

    def _follow(self, track: _Track, peak: Peak) -> None:
        settings, offset = self.settings, self.space.offset
        track.heard += 1
        error = offset(track.course, peak.place)
        # A long pause or a young track leaves the course unsure, so it follows the peak more closely.
        track.course += error * min(1.0, max(_COURSE_GAIN * track.silent, 1 / track.heard))
        track.speed = 0.0 if track.silent > _COAST_STEPS else track.speed + _SPEED_GAIN * error
        limit = settings.max_speed * STEP_S
        if abs(track.speed) > limit:
            track.speed *= limit / abs(track.speed)
        gain = min(1.0, max(settings.place_gain * track.silent, 1 / track.heard))
        track.place += track.speed * (1 - gain) + gain * offset(track.place, peak.place)
        track.score = peak.score
        track.silent = 0

    def _start(self, peak: Peak) -> None:
        if len(self._tracks) == _MAX_TRACKS:
            self._tracks.remove(max(self._tracks, key=lambda track: track.silent / track.heard))
        self._tracks.append(_Track(self._next_id, peak.place, peak.place, peak.score))
        self._next_id += 1

    def _speaking(self) -> list[_Track]:
        self._tracks = [track for track in self._tracks if track.silent <= _MEMORY_STEPS]
        speaking = [track for track in self._tracks if track.silent <= self.settings.hold_steps]
        wanted = self.count or MAX_TALKERS
        if len(speaking) > wanted or (self.count and 0 < len(speaking) < wanted):
            best = sorted(self._tracks, key=lambda track: (track.silent, -track.score))[:wanted]
            return sorted(best, key=lambda track: track.id)
        return speaking
