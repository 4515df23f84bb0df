"""Server-sent events."""

import asyncio
import threading
from contextlib import closing
from typing import NamedTuple

from aiohttp import web

from voxloc.outputs.outbox import Outbox

MAX_READERS = 32


class _Reader(NamedTuple):
    outbox: Outbox
    chunked: bool
    transport: asyncio.Transport


class EventStream:
    """aiohttp opens and ends each response. The tracking thread sends the events in between.

    Waking the server's thread for every step would cost several times as much as the sending does.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, ended: asyncio.Event, greeting: str = "") -> None:
        self._loop, self._ended = loop, ended
        self._greeting = f"retry: 1000\n\n{greeting}".encode()
        self._lock = threading.Lock()  # so that no socket is closed while it is being written to
        self.readers: list[_Reader] = []

    def send(self, data: str) -> None:
        """A reader that falls a whole backlog behind is cut off. It can connect again, to the present."""
        event = f"data: {data}\n\n".encode()
        chunk = b"%x\r\n%s\r\n" % (len(event), event)
        with self._lock:
            for outbox, chunked, transport in self.readers:
                try:
                    outbox.send(chunk if chunked else event)
                    if not outbox.dropped:
                        continue
                except OSError:
                    pass
                self._loop.call_soon_threadsafe(transport.abort)

    async def respond(self, request: web.Request) -> web.StreamResponse:
        if len(self.readers) >= MAX_READERS:
            raise web.HTTPServiceUnavailable(
                text=f"This stream has {MAX_READERS} readers. Close one first.\n"
            )
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        await response.prepare(request)
        await response.write(self._greeting)
        if transport := request.transport:
            with closing(Outbox(transport.get_extra_info("socket").dup())) as outbox:
                reader = _Reader(outbox, "Transfer-Encoding" in response.headers, transport)
                with self._lock:
                    self.readers.append(reader)
                try:
                    await self._ended.wait()  # or the reader leaves, which cancels this
                finally:
                    with self._lock:
                        self.readers.remove(reader)
                if outbox.behind:
                    transport.abort()
        return response
