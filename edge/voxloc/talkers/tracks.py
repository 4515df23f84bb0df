"""Turns each step's map into sources with lasting ids: its peaks join trails, and trails are people's."""

from collections.abc import Iterator
from itertools import count
from operator import attrgetter

import numpy as np

from voxloc.frames import Talker
from voxloc.geometry.spaces import Circle, Space
from voxloc.maps.contract import TrackSettings
from voxloc.talkers.habits import Habits, load_habits
from voxloc.talkers.outlook import Outlook
from voxloc.talkers.peaks import Peak, find_peaks
from voxloc.talkers.people import People
from voxloc.talkers.trails import PAUSE_STEPS, Trail, Trails

MAX_TALKERS = 4  # at once
_OPENING_STEPS = 4
_HEAD_START = 1.5  # when there are too many, those who were reported keep their places unless clearly weaker
_SMEARS = 2.0
_IGNORED_GAIN = 0.03
_ID = attrgetter("id")


class Tracks:
    """most: how many may be reported at once. ids: shared by all who must not take each other's.
    brief: the sources are no voices, and may sound for only a step or two.

    After a step, `sounding` holds the trails of those who speak and `ignored` those that the outlook
    shuts out. `trails.live` holds both, and those in a short pause, whose `shown` is before `now`.
    Their places are in the room's frame: see outlook.py.
    """

    def __init__(
        self,
        space: Space,
        settings: TrackSettings,
        outlook: Outlook | None = None,
        most: int = MAX_TALKERS,
        ids: Iterator[int] | None = None,
        habits: Habits | None = None,
        brief: bool = False,
    ) -> None:
        habits = habits or load_habits(space)
        self._space, self._settings, self._most = space, settings, min(most, MAX_TALKERS)
        self._outlook = outlook = outlook or Outlook(space)
        self._most_peaks = MAX_TALKERS * (2 if outlook.ignores_some else 1)
        self._people = People(space, habits, ids or count(1), brief)
        self.reported: list[Trail] = []
        self.trails = Trails(space, settings, habits)
        self.sounding: list[Trail] = []
        self.ignored: list[Trail] = []
        self.now = -1
        self._scores: np.ndarray | None = None
        self._peaks: list[Peak] = []

    def pause(self, steps: int) -> None:
        """So many steps were lost."""
        for _ in range(min(steps, PAUSE_STEPS)):
            self.follow([])
        self.now += max(steps - PAUSE_STEPS, 0)

    def step(self, scores: np.ndarray, elevations_deg: np.ndarray | None = None) -> list[Talker]:
        """scores, elevations_deg: (cells,), never changed later. Returns those who are speaking, by id."""
        settings, outlook = self._settings, self._outlook
        if scores is not self._scores:  # a room gives both steps of a stride one row
            self._scores = scores
            self._peaks = find_peaks(
                scores, self._space, settings.off_score, settings.separation, self._most_peaks, elevations_deg
            )
        peaks = self._peaks
        if outlook.heading_deg:
            peaks = [self._turned(peak) for peak in peaks]
        trails = self.follow(peaks)
        if len(trails) > 1:
            if len(trails) > self._most:
                trails = sorted(trails, key=self._weight)[-self._most :]
            trails = sorted(trails, key=_ID)
        self.reported = trails
        return self.talkers(trails) if trails else []

    def talkers(self, trails: list[Trail]) -> list[Talker]:
        talker = self._outlook.talker
        return [talker(trail.id, trail.score, trail.place, trail.elevation_deg) for trail in trails]

    def follow(self, peaks: list[Peak]) -> list[Trail]:
        """Takes a step's peaks, and returns `sounding`."""
        self.now = now = self.now + 1
        people, live, smear = self._people, self.trails.live, self._outlook.smear_deg
        sounding: list[Trail] = []
        self.sounding = sounding
        if not peaks and not live:
            return sounding
        for peak in self.trails.step(peaks, now, smear):
            if peak.score >= self._settings.on_score:
                self._start(peak, smear)
        for trail in live:
            if trail.person:
                if trail.heard >= trail.due:
                    people.review(trail, now)
            elif trail.last == now and (not self.trails.shadows(trail, now) or people.knows(trail, now)):
                people.review(trail, now)
        for trail in live.copy():
            if trail.shown == now:
                if trail.person:
                    sounding.append(trail)
            elif trail.person is None or (now - trail.shown >= PAUSE_STEPS and self.trails.ended(trail, now)):
                people.release(trail)
                live.remove(trail)
        if self._outlook.ignores_some:
            self.ignored = [trail for trail in sounding if self._is_ignored(trail)]
            self.sounding = [trail for trail in sounding if trail not in self.ignored]
        return self.sounding

    def _start(self, peak: Peak, smear: float) -> None:
        """A stranger needs a higher peak than somebody who is known."""
        settings, trail = self._settings, self.trails.start(peak, self.now)
        least = settings.opening_score if self.now < _OPENING_STEPS else settings.first_score
        # A turning array's map keeps a talker at the old azimuth for a moment, beside the new one.
        smeared = smear > settings.separation / 4 and any(
            abs(self._space.offset(other.place, peak.place)) < settings.separation + _SMEARS * smear
            for other in self.trails.live
        )
        if (peak.score >= least and not smeared) or self._people.knows(trail, self.now):
            self.trails.live.append(trail)

    def _is_ignored(self, trail: Trail) -> bool:
        """What has mostly sounded from an ignored place stays ignored when its peak strays over the edge."""
        person = trail.person
        assert person
        inside = self._outlook.ignores(trail.place, trail.elevation_deg)
        gain = max(_IGNORED_GAIN, 1 / (person.heard + trail.heard))
        person.ignored += gain * (inside - person.ignored)
        return inside or (
            person.ignored > 0.5 and not self.trails.walks(trail) and self._people.is_seated(trail)
        )

    def _turned(self, peak: Peak) -> Peak:
        """In the room's frame. A line reports the mirror image of somebody whom it has turned its back on."""
        space, heading_deg = self._space, self._outlook.heading_deg
        place = peak.place + heading_deg
        if isinstance(space, Circle) and space.half:
            known = [person.latest.place for person in self._people.known if person.latest]
            mirror = 2 * space.start_deg - peak.place + heading_deg
            front, back = (
                min([abs(space.offset(at, each)) for each in known], default=0) for at in (place, mirror)
            )
            if back < min(front, self._settings.separation + self._outlook.smear_deg):
                place = mirror
        return peak._replace(place=place)

    def _weight(self, trail: Trail) -> float:
        return trail.score * (_HEAD_START if trail in self.reported else 1)
