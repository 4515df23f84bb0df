"""The front end for several boards: each has its own, and their steps are laid side by side.

Boards are kept within some milliseconds of each other, by slipping whole samples now and then. Each step
tells the slips, so that the map can learn the rest of each clock's offset.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from voxloc.audio.boards.lag import find_lag
from voxloc.audio.boards.stream import Stream
from voxloc.audio.front import Step
from voxloc.clock import RATE_HZ, STEP_S, STEP_SAMPLES, Lap, untimed
from voxloc.errors import UsageError, VoxlocError
from voxloc.frames import Finding
from voxloc.geometry.boards import MAX_APART_S, Board

OPENING_S = 16.0  # of audio that is handed over at once, this much ahead serves to align the first steps
_WIDEST = round(MAX_APART_S * RATE_HZ)
_NARROWEST = RATE_HZ // 5
_COMPARED = 4 * RATE_HZ
_LONGEST_LEAD = 20 * RATE_HZ  # a board that is further behind is not waited for
_SOON_STEPS, _LATER_STEPS = 24, 128  # between attempts to align
_EAGER_ATTEMPTS = 12
_SLACK = 128  # a board is slipped once it is so many samples out
_FOLLOWING = 0.3  # of a small lag, which also changes with the talker's place


class BoardsFront:
    """As `FrontEnd`, but it takes a block for each board by name. The first board keeps the time."""

    def __init__(
        self, boards: Sequence[Board], rates_hz: int | Mapping[str, int], lap: Lap = untimed
    ) -> None:
        self._names = names = [board.name for board in boards]
        rates_hz = rates_hz if isinstance(rates_hz, Mapping) else dict.fromkeys(names, rates_hz)
        if set(rates_hz) != set(names):
            raise UsageError(f"Give one sample rate, or one for each board: {', '.join(names)}.")
        self._streams = {board.name: Stream(board, rates_hz[board.name], lap) for board in boards}
        self._edges = np.cumsum([0, *(len(board.used) for board in boards)]).tolist()
        self._lap = lap
        self.reset()

    def reset(self) -> None:
        for stream in self._streams.values():
            stream.reset()
        self._number = 0
        self._keeper: Stream | None = None
        self._health: object = None
        self.latest = Step.before_audio(self._edges[-1])

    @property
    def origin_s(self) -> float:
        """For live boards: the system time at which the room's time was zero."""
        assert self._keeper
        return self._keeper.origin_s or 0.0

    def place(
        self, name: str, rate_hz: int, origin_s: float, resumes_s: float | None, restarted: bool
    ) -> None:
        """For a live board, before each of its blocks.

        origin_s: the system time at which its own clock was zero. resumes_s: on that clock, where the block
        starts if audio was lost. restarted: the card stopped meanwhile, so that time is not exact.
        """
        stream = self._streams[name]
        if rate_hz != stream.rate_hz:
            stream.front.set_rate(rate_hz)
        if resumes_s is not None:
            stream.front.skip_to(resumes_s)
        stream.rate_hz, stream.origin_s, stream.aligned = rate_hz, origin_s, True
        stream.broken |= restarted
        self._keeper = self._keeper or stream
        self._slip(stream)

    def process(self, blocks: object) -> list[Step]:
        """blocks: by name. An empty block is waited for. A board that is left out counts as unplugged."""
        if not isinstance(blocks, Mapping) or not blocks.keys() <= self._streams.keys():
            raise UsageError(
                f"This room has several boards. Give a dict of blocks for: {', '.join(self._names)}."
            )
        present = [stream for name, stream in self._streams.items() if blocks.get(name) is not None]
        now = min((stream.end for stream in present if not stream.away), default=self._number * STEP_SAMPLES)
        for stream in present:
            if stream.away and stream.origin_s is None:  # it is back, and how long it was away is unknown
                stream.forget_before(math.inf)
                stream.skew = stream.shift = stream.shift + stream.end - now
                stream.aligned, stream.misses, stream.due = False, 0, 0
            try:
                if len(blocks[stream.name]):
                    stream.add(stream.front.process(blocks[stream.name]))
            except VoxlocError as error:
                raise VoxlocError(f"{stream.name}: {error}") from None
        for stream in self._streams.values():
            stream.away = stream not in present
        return self._steps(present)

    def flush(self) -> list[Step]:
        for stream in self._streams.values():
            stream.add(stream.front.flush())
        return self._steps([])

    def set_rate(self, rate_hz: int) -> None:
        for stream in self._streams.values():
            stream.front.set_rate(rate_hz)
            stream.rate_hz = rate_hz

    def skip_to(self, time_s: float) -> None:
        """The same audio was lost on all boards."""
        for stream in self._streams.values():
            stream.front.skip_to(time_s)

    def _steps(self, awaited: list[Stream]) -> list[Step]:
        streams, steps = list(self._streams.values()), []
        while (at := self._number * STEP_SAMPLES) + STEP_SAMPLES <= self._ready(awaited):
            if due := next((stream for stream in streams if stream.due <= self._number), None):
                self._align(due, at)
                continue
            parts = [stream.take(at) for stream in streams]
            if any(parts):
                self.latest = self._joined(parts)
                steps.append(self.latest)
                self._number += 1
            else:
                resumes = min(self._ready(awaited), *(stream.resumes_at(at) for stream in streams))
                self._number = max(self._number + 1, math.ceil(resumes / STEP_SAMPLES))
            for stream in streams:
                stream.forget_before(at - _COMPARED - _widest(stream))
        self._lap("clocks")
        return steps

    def _ready(self, awaited: list[Stream]) -> int:
        furthest = max(stream.end for stream in self._streams.values())
        return max(min((stream.end for stream in awaited), default=furthest), furthest - _LONGEST_LEAD)

    def _align(self, stream: Stream, at: int) -> None:
        """To the first board that is aligned already, by what both have heard."""
        eager = not stream.aligned and stream.misses < _EAGER_ATTEMPTS
        stream.due = self._number + (_SOON_STEPS if eager else _LATER_STEPS + self._names.index(stream.name))
        hearing = [other for other in self._streams.values() if other.steps and other.end > at]
        anchor = next((other for other in hearing if other.aligned), hearing[0] if hearing else stream)
        anchor.aligned = True
        if stream is anchor or stream not in hearing:
            return
        reach = min(_NARROWEST << min(stream.misses, 8), _widest(stream)) if stream.aligned else _WIDEST
        ahead = 0 if stream.aligned else min(max(anchor.end, stream.end) - at, round(OPENING_S * RATE_HZ))
        start = max(at - _COMPARED - reach, -_WIDEST)
        count = (at + ahead - start) // STEP_SAMPLES
        lag = find_lag(anchor.signal(start, count), stream.signal(start, count), reach)
        if lag is None:
            stream.misses += 1
            return
        jumped = not stream.aligned or abs(lag) > STEP_SAMPLES
        stream.skew += (stream.shift + lag - self._told(stream) - stream.skew) * (1 if jumped else _FOLLOWING)
        stream.aligned, stream.misses = True, 0
        stream.broken |= jumped
        self._slip(stream)

    def _told(self, stream: Stream) -> float:
        """The shift, as the system's clock has it."""
        return 0.0 if stream.origin_s is None else (self.origin_s - stream.origin_s) * RATE_HZ

    def _slip(self, stream: Stream) -> None:
        if abs((wanted := round(self._told(stream) + stream.skew)) - stream.shift) > _SLACK:
            stream.shift = wanted

    def _joined(self, parts: list[Step | None]) -> Step:
        samples, shifts, health = np.zeros((STEP_SAMPLES, self._edges[-1]), np.float32), [], []
        for stream, part, start in zip(self._streams.values(), parts, self._edges, strict=False):
            stream.absent_steps = 0 if part else stream.absent_steps + 1
            if part:
                samples[:, start : start + len(stream.used)] = part.samples
            # Recordings start and end some seconds apart, and that is no fault.
            missed = stream.away or stream.absent_steps * STEP_S > MAX_APART_S
            health.append((part.usable.tobytes(), part.findings) if part else missed)
            shifts.append(stream.shift if stream.aligned and not stream.broken else None)
            stream.broken &= self._number % 2 == 0  # a map sees only the last step of a stride
        usable, findings = self.latest.usable, self.latest.findings
        if health != self._health:
            self._health, (usable, findings) = health, self._verdicts(parts, health)
        return Step(self._number, samples, samples[:, :0], usable, findings, shifts=tuple(shifts))

    def _verdicts(self, parts: list[Step | None], missed: list) -> tuple[np.ndarray, tuple[Finding, ...]]:
        """A finding's channels count the room's microphones, and its sentence the board's own channels."""
        usable, findings = np.zeros(self._edges[-1], bool), []
        for index, (stream, part) in enumerate(zip(self._streams.values(), parts, strict=True)):
            mics = range(self._edges[index], self._edges[index + 1])
            if part:
                usable[mics] = part.usable[stream.used]
                own = dict(zip(mics, (stream.channels[mic] for mic in stream.used), strict=True))
                findings += [
                    Finding(
                        code, tuple(mic for mic in mics if own[mic] in channels), f"{stream.name}: {sentence}"
                    )
                    for code, channels, sentence in part.findings
                ]
            elif missed[index]:
                sentence = (
                    f"The board {stream.name} delivers no audio. Check its cable: it rejoins by itself."
                )
                findings.append(Finding("board-absent", tuple(mics), sentence))
        return usable, tuple(findings)


def _widest(stream: Stream) -> int:
    """The lag that it may have. The system's clock bounds that of a live board."""
    return _WIDEST if stream.origin_s is None else _NARROWEST
