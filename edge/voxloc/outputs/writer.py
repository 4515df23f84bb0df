"""Writes to standard output or standard error without ever waiting."""

import os
import threading
from collections import deque
from queue import SimpleQueue

from voxloc.outputs.base import BACKLOG_MESSAGES, LINGER_S


class BackgroundWriter:
    """A thread does the waiting. Beyond `limit` messages the oldest go, always whole.

    The descriptor cannot be made non-blocking: the shell shares it, and a file on a slow card ignores that.
    """

    def __init__(self, descriptor: int, limit: int = BACKLOG_MESSAGES) -> None:
        self._descriptor = descriptor
        self._waiting: deque[bytes] = deque(maxlen=limit)
        self._calls: SimpleQueue[bool] = SimpleQueue()  # False is the last call
        self.dropped = 0
        self.error: OSError | None = None  # why writing has ended
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def send(self, message: bytes) -> None:
        self.dropped += len(self._waiting) == self._waiting.maxlen
        self._waiting.append(message)
        if self._calls.empty():
            self._calls.put(True)

    def close(self) -> None:
        self._calls.put(False)
        self._thread.join(LINGER_S)

    def _run(self) -> None:
        try:
            going = True
            while going:
                going = self._calls.get()
                while self._waiting:
                    message = self._waiting.popleft()
                    while message:
                        message = message[os.write(self._descriptor, message) :]
        except OSError as error:
            self.error = error
