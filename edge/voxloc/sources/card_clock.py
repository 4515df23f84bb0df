"""Relates a sound card's sample clock to the system's clock."""

import math
from collections import deque

_BURSTS = 4


class CardClock:
    """Works from when reads return, since many ALSA plugins misreport their delay and give no timestamps.

    A read never returns before its last sample was captured, so `read time - stream time` is at least the
    stream's origin, and equals it whenever the reader has caught up. That happens at the end of each burst
    of reads that did not wait. The least value over the last few bursts follows drift and ignores stalls.
    """

    def __init__(self) -> None:
        self.stream_s = 0.0  # the end of the latest read on the sample clock, lost audio included
        self._origins_s = deque([math.inf], _BURSTS)
        self._read_s = -math.inf
        self._interrupted = False

    @property
    def origin_s(self) -> float:
        """The system time at which the stream's time was zero."""
        return min(self._origins_s)

    def interrupt(self) -> None:
        """The card has stopped. The next read shows for how long."""
        self._interrupted = math.isfinite(self.origin_s)

    def advance(self, audio_s: float, now_s: float) -> None:
        """A read of `audio_s` returned at the system time `now_s`."""
        self.stream_s += audio_s
        if self._interrupted:
            self.stream_s = max(self.stream_s, now_s - self.origin_s)
            self._interrupted = False
        if now_s - self._read_s > audio_s / 2:
            self._origins_s.append(math.inf)
        self._origins_s[-1] = min(self._origins_s[-1], now_s - self.stream_s)
        self._read_s = now_s
