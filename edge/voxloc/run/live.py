"""The tracking loop for a sound card: it keeps the latency budget by shedding audio that has grown old."""

import logging
import math
import time

from voxloc.clock import RATE_HZ, STEP_SAMPLES
from voxloc.frames import Finding, Frame
from voxloc.outputs.base import Status
from voxloc.run.loop import Batches
from voxloc.sources.capture import Capture, Chunk
from voxloc.tracker import Tracker

_DROPPING = Finding(
    "dropped", (), "Audio was dropped: the CPU stalled, or the sound card overran or was away."
)
_DROPPING_SHOWN_S = 2.0
_TOLD_EVERY_S = 10.0
_log = logging.getLogger("voxloc")


def track_live(capture: Capture, tracker: Tracker) -> Batches:
    """Runs until the capture is stopped."""
    feeder = _Feeder(tracker, capture)
    for chunk in capture.chunks():
        frames = [] if chunk is None else feeder.feed(chunk)
        yield (
            frames,
            Status(tracker.latest, chunk is None, feeder.latency_ms, capture.overruns, feeder.drops.total_s),
        )


class Drops:
    """Counts the audio that was lost, and tells of it."""

    def __init__(self) -> None:
        self.total_s = 0.0
        self._dropped_at_s = self._told_at_s = -math.inf
        self._told_of_overrun = False

    def add(self, start_s: float, end_s: float, overruns: int) -> None:
        self.total_s += end_s - start_s
        self._dropped_at_s = end_s
        if end_s > self._told_at_s + _TOLD_EVERY_S or (overruns and not self._told_of_overrun):
            self._told_at_s, self._told_of_overrun = end_s, overruns > 0
            _log.warning(
                "Dropped %.2f s of audio at t = %.1f s to stay live (in all: %.2f s; overruns: %d).",
                end_s - start_s,
                start_s,
                self.total_s,
                overruns,
            )

    def mark(self, frames: list[Frame], now_s: float) -> None:
        if now_s < self._dropped_at_s + _DROPPING_SHOWN_S:
            for frame in frames:
                frame.findings += (_DROPPING,)


class _Feeder:
    def __init__(self, tracker: Tracker, capture: Capture) -> None:
        self._tracker, self._capture = tracker, capture
        self.latency_ms: float | None = None
        self.drops = Drops()
        self._granted = (0, 0)
        self._next_s = self._stale_ms = 0.0
        # After a gap the look-ahead has to fill again. Shedding meanwhile would silence a slow CPU for good.
        self._may_shed = True

    def feed(self, chunk: Chunk) -> list[Frame]:
        tracker, samples = self._tracker, chunk.samples
        if self._granted != (chunk.rate_hz, chunk.period_samples):
            self._adapt(chunk)
        age_ms = 1000 * (time.monotonic() - chunk.origin_s - chunk.end_s)
        if self._may_shed and age_ms > self._stale_ms:
            return []
        if chunk.start_s - self._next_s > 0.5 / chunk.rate_hz:
            self.drops.add(self._next_s, chunk.start_s, self._capture.overruns)
            tracker.skip_to(chunk.start_s)
            self._may_shed = False
        self._next_s = chunk.end_s
        frames = tracker.process(samples)
        if frames:
            self._may_shed = True
            self.latency_ms = 1000 * (time.monotonic() - chunk.origin_s - frames[0].t)
            self.drops.mark(frames, chunk.end_s)
        return frames

    def _adapt(self, chunk: Chunk) -> None:
        self._granted = (chunk.rate_hz, chunk.period_samples)
        self._tracker.set_rate(chunk.rate_hz)
        plan, stride_steps = self._tracker.latency, self._tracker.map.stride_steps
        self._capture.pace.steps, self._stale_ms = plan.wake_steps(stride_steps), plan.stale_ms(stride_steps)
        period_ms = 1000 * chunk.period_samples / chunk.rate_hz
        in_step = chunk.rate_hz == RATE_HZ and STEP_SAMPLES % chunk.period_samples == 0
        if not in_step and period_ms > plan.spare_ms + 1:
            _log.warning(
                "%s hands over audio only every %.0f ms, which may break the latency budget. "
                "Open the card itself (alsa:hw:...), or shorten the device's period.",
                self._capture.name,
                period_ms,
            )
