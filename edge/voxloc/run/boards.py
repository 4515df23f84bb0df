"""The tracking loop for several sound cards. One that stops is left behind until it resumes."""

import time
from dataclasses import dataclass

import numpy as np

from voxloc.audio.boards.front import BoardsFront
from voxloc.audio.latency import STEP_MS, resampler_ms
from voxloc.outputs.base import Status
from voxloc.run.live import Drops
from voxloc.run.loop import Batches
from voxloc.sources.capture import Captures, Chunk
from voxloc.tracker import Tracker

_PATIENCE_S, _FIRST_PATIENCE_S = 0.15, 1.0  # how long the others wait for a board


@dataclass
class _Card:
    awaited_until_s: float
    next_s: float = 0.0  # on its own clock
    starts: int = 0

    def resumes_s(self, chunk: Chunk) -> float | None:
        return chunk.start_s if chunk.start_s - self.next_s > 0.5 / chunk.rate_hz else None


def track_boards_live(captures: Captures, tracker: Tracker) -> Batches:
    """Runs until the captures are stopped."""
    front, drops = tracker.front, Drops()
    assert isinstance(front, BoardsFront)
    cards = {name: _Card(time.monotonic() + _FIRST_PATIENCE_S) for name in captures.each}
    nothing, latency_ms, may_shed, next_step = np.zeros((0, 0), np.float32), None, True, 0
    for chunk in captures.chunks():
        frames, now_s = [], time.monotonic()
        if chunk:
            card = cards[name := chunk.board]
            card.awaited_until_s = now_s + _PATIENCE_S + chunk.period_samples / chunk.rate_hz
            # The boards' chunks queue up behind each other's work, which the budget's extra step allows for.
            stale_s = (tracker.latency.stale_ms(1) + STEP_MS) / 1000
            if not (may_shed and now_s - chunk.origin_s - chunk.end_s > stale_s):
                if resampler_ms(chunk.rate_hz) > resampler_ms(tracker.rate_hz):
                    tracker.set_rate(chunk.rate_hz)
                resumes_s = card.resumes_s(chunk)
                front.place(name, chunk.rate_hz, chunk.origin_s, resumes_s, chunk.starts != card.starts)
                card.next_s, card.starts, may_shed = chunk.end_s, chunk.starts, may_shed and resumes_s is None
                awaited = {other: nothing for other, each in cards.items() if each.awaited_until_s > now_s}
                frames = tracker.process(awaited | {name: chunk.samples})
        if frames:
            may_shed, latency_ms = True, 1000 * (time.monotonic() - front.origin_s - frames[0].t)
            for frame in frames:
                if (number := int(frame.t * 1000 / STEP_MS)) > next_step > 0:
                    drops.add(next_step * STEP_MS / 1000, number * STEP_MS / 1000, captures.overruns)
                next_step = number + 1
            drops.mark(frames, frames[-1].t)
        yield frames, Status(tracker.latest, chunk is None, latency_ms, captures.overruns, drops.total_s)
