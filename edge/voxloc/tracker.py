"""The whole runtime behind one call: audio in, frames out."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from voxloc.audio.boards.front import BoardsFront
from voxloc.audio.front import FrontEnd, Step
from voxloc.audio.health.news import News
from voxloc.audio.latency import DEFAULT_BUDGET_MS, plan_latency, resampler_ms
from voxloc.clock import RATE_HZ, Lap, untimed
from voxloc.errors import UsageError
from voxloc.frames import Frame, Talker, Turn
from voxloc.geometry.arrays import MicArray, as_array
from voxloc.geometry.mounts import is_line
from voxloc.geometry.zones import load_zones
from voxloc.maps.choose import open_map
from voxloc.maps.timeline import Moment, Timeline
from voxloc.talkers.outlook import Outlook
from voxloc.talkers.stage import Talkers

if TYPE_CHECKING:
    from voxloc.voices.stage import Listening, Voices


class Tracker:
    """Follows talkers in a stream of audio.

    array: a preset's name, an array file or the microphones' coordinates in metres, for directions.
    room: a room file, for positions. Give either this or `array`.
    rate_hz: the sample rate of the blocks. For a room of several boards, it may be a dict by name.
    mount: table, ceiling or wall, in place of what the array says.
    talkers: the number of people, if it is known: frames hold at most that many, and a summary exactly.
    latency_ms: the budget from sound to frame, which sets the look-ahead.
    backend, model: the inference engine, and a model file other than the bundled one.
    zones: a zone file, which names places and ignores some.
    sounds: frames also hold the sources that are no voice.
    voices: frames also hold each talker's own voice.
    summary: keep what `summary()` and `turns()` need.
    lap: is told as each stage ends, for a profiler.
    """

    def __init__(
        self,
        array: str | Path | MicArray | Sequence[Sequence[float]] | np.ndarray | None = None,
        room: str | Path | None = None,
        rate_hz: int | Mapping[str, int] = RATE_HZ,
        *,
        mount: str | None = None,
        talkers: int | None = None,
        latency_ms: float = DEFAULT_BUDGET_MS,
        backend: str = "onnx",
        model: str | Path | None = None,
        zones: str | Path | None = None,
        sounds: bool = False,
        voices: "bool | Listening" = False,
        summary: bool = False,
        lap: Lap = untimed,
    ) -> None:
        array = None if array is None else as_array(array, mount)
        rates_hz = list(rate_hz.values()) if isinstance(rate_hz, Mapping) else [rate_hz]
        self.rate_hz = max(rates_hz, key=resampler_ms, default=RATE_HZ)
        self.latency = plan_latency(latency_ms, self.rate_hz)
        mapped_sounds = sounds or bool(voices)  # voices shun them
        self.map = open_map(array, room, self.latency.lookahead_steps, backend, model, lap, mapped_sounds)
        if sounds and not self.map.knows_sounds:
            raise UsageError(
                "A room, or a model without a speech mask, knows no other sounds. "
                f"Leave out --sounds, or {'--room' if room else '--model'}."
            )
        self.front: FrontEnd | BoardsFront
        if self.map.boards:
            self.front = BoardsFront(self.map.boards, rate_hz, lap)
            self.latency = plan_latency(latency_ms, self.rate_hz, boards=True)
            self.map.look_ahead(self.latency.lookahead_steps)
        else:
            playback, channels = (array.playback, array.capture.get("channels")) if array else ((), None)
            self.front = FrontEnd(self.map.layout, self.rate_hz, playback, lap, channels)
        self._timeline = Timeline(self.map, lap)
        self.gives_elevations = array is not None and not is_line(array.mics_m)
        self.zones = () if zones is None else load_zones(Path(zones), self.map.space, self.gives_elevations)
        outlook = Outlook(self.map.space, self.zones, array.cones if array else (), self.map.mics_m)
        self._talkers = Talkers(self.map, outlook, talkers, summary, sounds)
        self._voices: Voices | None = None
        if voices:
            from voxloc.voices import stage

            self._voices = stage.Voices(self.map, voices if isinstance(voices, tuple) else stage.Listening())
        self._news = News()
        self._lap = lap

    @property
    def latest(self) -> Step:
        """The newest step of audio, which is ahead of the newest frame."""
        return self.front.latest

    def reset(self) -> None:
        """Starts a new stream: time and ids begin again."""
        for stage in (self.front, self._timeline, self._talkers, self._news):
            stage.reset()
        if self._voices:
            self._voices.reset()

    def process(self, block: np.ndarray | Mapping[str, np.ndarray]) -> list[Frame]:
        """block: (samples, channels), floats or PCM integers, any length. Returns the frames now complete.

        A room of several boards takes a dict of such blocks by name. One that is left out is unplugged.
        """
        self._lap("waiting")
        return self._frames(self._timeline.process(self.front.process(block)))

    def flush(self) -> list[Frame]:
        """Ends the stream. Returns the frames that were waiting for their look-ahead."""
        self._lap("waiting")
        return self._frames(self._timeline.process(self.front.flush()) + self._timeline.flush())

    def skip_to(self, time_s: float) -> None:
        """Audio was lost, and the next block starts at `time_s`. Talkers keep their ids.

        The frames that were waiting for their look-ahead are given up, since they would come late.
        """
        self.front.skip_to(time_s)

    def set_rate(self, rate_hz: int) -> None:
        """The blocks that follow have this sample rate. The look-ahead changes if the budget demands it."""
        if rate_hz != self.rate_hz:
            plan = plan_latency(self.latency.budget_ms, rate_hz, bool(self.map.boards))
            self.front.set_rate(rate_hz)
            if plan.lookahead_steps != self.latency.lookahead_steps:
                self._timeline.look_ahead(plan.lookahead_steps)
            self.rate_hz, self.latency = rate_hz, plan

    def turn_to(self, heading_deg: float) -> None:
        """From the next block on, the array points that way, counter-clockwise from where it started.

        Azimuths stay relative to the array. Ids stay with their people, and zones with the room.
        """
        self._talkers.outlook.turn_to(heading_deg, self.latest.number + 1)

    def spoke(self, start_s: float, end_s: float) -> list[Talker]:
        """Who spoke in that stretch of the last minute's frames, longest first."""
        return self._talkers.recent.spoke(start_s, end_s)

    def summary(self, talkers: int | None = None) -> list[Talker]:
        """Everybody who has spoken enough to be sure of, most certain first, or exactly `talkers`."""
        return self._talkers.summary(talkers)

    def sound_summary(self) -> list[Talker]:
        """The same for the sources that are no voice. Their pauses do not count as time."""
        return self._talkers.sound_summary()

    def turns(self) -> Iterator[Turn]:
        """When the talkers of `summary()` spoke, in order."""
        return self._talkers.turns()

    def _frames(self, moments: list[Moment]) -> list[Frame]:
        frames = []
        for moment in moments:
            frames.append(frame := self._talkers.step(moment))
            self._news.step(frame)
            if self._voices:
                self._lap("tracks")
                self._voices.step(moment, frame, self._talkers.unwanted)
                self._lap("voices")
        if frames:
            self._lap("tracks")
        return frames
