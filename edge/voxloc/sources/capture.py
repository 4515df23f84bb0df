"""Live audio: a thread that reads a sound card into a bounded queue, and reopens the card when it is lost."""

import errno
import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from voxloc.clock import STEP_S
from voxloc.geometry.boards import MAX_BOARDS
from voxloc.sources.alsa import BUFFER_S, Card, CardAbsent, CardRequest
from voxloc.sources.libasound import library
from voxloc.sources.pace import Pace

_MAX_QUEUE_CHUNKS = 256
_RETRY_S = 0.25  # at first; each further wait is twice as long
_LONGEST_RETRY_S = 2.0
_LONGEST_REFUSED_RETRY_S = 30.0  # a driver that refuses logs each attempt, and pyalsaaudio leaks on it
_QUIET_S = 0.5  # a card that delivers nothing for this long is being waited for
_log = logging.getLogger("voxloc")


class Chunk(NamedTuple):
    samples: np.ndarray  # (samples, channels) float32
    rate_hz: int
    period_samples: int
    end_s: float  # on the sample clock, lost audio included
    origin_s: float  # `time.monotonic()` when the sample clock was at zero
    starts: int = 0  # how often the card has had to start again
    board: str = ""  # its name, if there are several

    @property
    def start_s(self) -> float:
        return self.end_s - len(self.samples) / self.rate_hz


Queue = queue.SimpleQueue[Chunk | Exception]


class Capture:
    """With `patient`, a card that is absent is waited for. Otherwise that is an error.

    The queue has room for `backlog_ms` of audio, within a bound. `pace` says how long its chunks are.
    Several boards have a `shared` queue.
    """

    def __init__(
        self,
        request: CardRequest,
        backlog_ms: float,
        patient: bool = True,
        board: str = "",
        shared: Queue | None = None,
    ) -> None:
        library()
        self.request = request
        self.name = f"alsa:{request.device}"
        self.overruns = 0
        self._patient = patient
        self._stopped = False
        self._closed = threading.Event()
        self._absence = ""
        self.pace = Pace(1)
        # After a stall, all that the card has buffered comes at once.
        self._room = min(int((backlog_ms / 1000 + BUFFER_S) / STEP_S) + 2, _MAX_QUEUE_CHUNKS)
        self._room *= MAX_BOARDS if shared else 1
        self._queue, self._board, self._starts = shared or Queue(), board, 0
        # A daemon, because a read from a card that hangs cannot be interrupted.
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def chunks(self) -> Iterator[Chunk | None]:
        """Records until `stop`. Yields None twice a second while no audio comes."""
        self.start()
        while not self._stopped:
            try:
                item = self._queue.get(timeout=_QUIET_S)
            except queue.Empty:
                item = None
            if isinstance(item, Exception):
                raise item
            yield item

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopped = True

    def close(self) -> None:
        self.stop()
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join(2 * _RETRY_S)

    def _run(self) -> None:
        wait_s = _RETRY_S
        while not self._stopped:
            try:
                with closing(Card(self.request)) as card:
                    self._record(card)
            except Exception as error:  # the reader raises it in its own thread
                if not (self._patient and isinstance(error, CardAbsent)):
                    self._queue.put(error)
                    return
                # One absence is told once, although reading and then opening fail in different words.
                if not self._absence:
                    self._absence, wait_s = str(error), _RETRY_S
                    _log.warning("%s Waiting for it.", error)
                self._interrupt()
                self._closed.wait(wait_s)
                refused = error.code == errno.EINVAL
                wait_s = min(2 * wait_s, _LONGEST_REFUSED_RETRY_S if refused else _LONGEST_RETRY_S)

    def _record(self, card: Card) -> None:
        clock, rate_hz = self.pace.clock, card.rate_hz
        self._warn()
        samples = 1  # until the first period has shown where the clock stands
        while not self._stopped:
            data = card.read(samples)
            if data is None:
                self.overruns += 1
                self._interrupt()
                samples = 1
                self._warn()
            elif len(data):
                clock.advance(len(data), rate_hz, time.monotonic())
                self._hand_over(
                    Chunk(
                        data,
                        rate_hz,
                        card.period_samples,
                        clock.stream_s,
                        clock.origin_s,
                        self._starts,
                        self._board,
                    )
                )
                samples = self.pace.wait(rate_hz, card.period_samples, card.buffer_s / 2)

    def _interrupt(self) -> None:
        self._starts += 1
        self.pace.clock.interrupt()

    def _warn(self) -> None:
        if self.request.warning:
            _log.warning("%s", self.request.warning)

    def _hand_over(self, chunk: Chunk) -> None:
        if self._absence:
            self._absence = ""
            _log.warning("The sound card %s is recording.", self.request.device)
        # A chunk that finds no room is dropped. The reader sees the gap in the times.
        if self._queue.qsize() < self._room:
            self._queue.put(chunk)


class Captures:
    """Several boards' captures, whose chunks come in the order of their arrival."""

    def __init__(self, requests: dict[str, CardRequest], backlog_ms: float, patient: bool) -> None:
        shared = Queue()
        self.each = {
            name: Capture(request, backlog_ms, patient, name, shared) for name, request in requests.items()
        }
        self.name = ", ".join(requests)

    @property
    def overruns(self) -> int:
        return sum(capture.overruns for capture in self.each.values())

    def chunks(self) -> Iterator[Chunk | None]:
        first, *others = self.each.values()
        for capture in others:
            capture.start()
        return first.chunks()

    def stop(self) -> None:
        for capture in self.each.values():
            capture.stop()

    def close(self) -> None:
        self.stop()
        for capture in self.each.values():
            capture.close()
