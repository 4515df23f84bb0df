"""Finds the samples of a WAV file or stream whose header may give the wrong length.

A recorder writes the length last, so an interrupted one leaves zero, a stale value or a placeholder, and
so does any recorder that writes to a pipe. libsndfile believes the header. Here it only decodes.
"""

import io
import math
import struct
from typing import BinaryIO

import soundfile

MAGICS = (b"RIFF", b"RIFX", b"RF64")
_UNCOMPRESSED = ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_MAX_HEADER_BYTES = 64_000_000
_PLACEHOLDER_BYTES = 0x7FFF_0000  # arecord, sox and ffmpeg write 2 or 4 GB, or a little less
_TAGS = (b"LIST", b"id3 ", b"ID3", b"TAG")  # what taggers append without correcting the header
_ENDLESS_BYTES = 2**60


def open_wav(stream: BinaryIO, magic: bytes) -> soundfile.SoundFile | None:
    """stream: just after `magic`. None if the header is incomplete, or the samples are compressed."""
    order = ">" if magic == b"RIFX" else "<"
    try:
        description, data_bytes, chunks_follow = _read_header(stream, order)
    except struct.error:
        return None
    body = b"WAVE" + description + b"data" + bytes(4)
    header = (b"RIFX" if order == ">" else b"RIFF") + struct.pack(order + "I", len(body)) + body
    with soundfile.SoundFile(io.BytesIO(header)) as empty:
        if empty.subtype not in _UNCOMPRESSED:
            return None
        return _Decoder(
            _Samples(stream, data_bytes, chunks_follow),
            "r",
            empty.samplerate,
            empty.channels,
            empty.subtype,
            "BIG" if order == ">" else "LITTLE",
            "RAW",
        )


def _read_header(stream: BinaryIO, order: str) -> tuple[bytes, int, bool]:
    """Returns the format chunk, the length given for the samples, and whether chunks come after them."""
    riff_bytes, _ = struct.unpack(order + "I4s", stream.read(8))
    description, long_bytes, position = b"", None, 4
    while True:
        head = stream.read(8)
        name, size = struct.unpack(order + "4sI", head)
        position += 8
        if name == b"data":
            size = size if long_bytes is None else long_bytes
            final = size > 0 and (long_bytes is not None or riff_bytes < _PLACEHOLDER_BYTES)
            return description, size, final and riff_bytes >= position + size + 8
        position += size + size % 2
        if position > _MAX_HEADER_BYTES:
            raise struct.error("no samples within the limit")
        content = stream.read(size + size % 2)
        if name == b"fmt ":
            description = head + content
        elif name == b"ds64":
            riff_bytes, long_bytes = struct.unpack_from("<QQ", content)


class _Decoder(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Spares each read the seeks that soundfile would put around it."""
        return False


class _Samples:
    """The samples alone, as a file for libsndfile to read from start to end."""

    def __init__(self, stream: BinaryIO, data_bytes: int, chunks_follow: bool) -> None:
        self._stream = stream
        self._chunks_follow = chunks_follow
        self._left: float = data_bytes  # until the place where the header says that the samples end
        self._pad = data_bytes % 2
        self._ahead = b""
        self._position = 0
        self._length = _ENDLESS_BYTES
        if stream.seekable():
            start = stream.tell()
            self._length = stream.seek(0, io.SEEK_END) - start
            stream.seek(start + min(data_bytes, self._length))
            if self._ends_here():
                self._length = min(data_bytes, self._length)
            stream.seek(start)
            self._left, self._ahead = math.inf, b""

    def _ends_here(self) -> bool:
        self._ahead = self._stream.read(self._pad + 4)
        following = self._ahead[self._pad :]
        return self._chunks_follow or not following or following.startswith(_TAGS)

    def read(self, count: int) -> bytes:
        data, self._ahead = self._ahead[:count], self._ahead[count:]
        data += self._stream.read(int(min(count - len(data), self._left)))
        self._left -= len(data)
        self._position += len(data)
        if len(data) < count and not self._left:
            if self._ends_here():
                self._stream, self._ahead = io.BytesIO(), b""
            self._left = math.inf
            data += self.read(count - len(data))
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """libsndfile seeks only to learn the length, and to where it already is."""
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def tell(self) -> int:
        return self._position
