"""Audio files, and WAV streams on standard input."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from voxloc.clock import STEP_S
from voxloc.errors import VoxlocError

_FILE_BLOCK_STEPS = 32


class FileSource:
    """`name` is a path, or `-` for standard input, which is read a step at a time."""

    def __init__(self, name: str) -> None:
        streaming = name == "-"
        self.name = "standard input" if streaming else name
        if not streaming and not Path(name).exists():
            raise VoxlocError(f"There is no file {name}. Check the path.")
        try:
            self._file = soundfile.SoundFile(sys.stdin.fileno() if streaming else name, closefd=not streaming)
        except soundfile.LibsndfileError as error:
            raise VoxlocError(
                f"Cannot read {self.name} as audio: {error.error_string} Give a WAV or FLAC recording."
            ) from error
        self.rate_hz: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.seconds: float | None = None if streaming else self._file.frames / self.rate_hz
        self._block_samples = round(self.rate_hz * STEP_S * (1 if streaming else _FILE_BLOCK_STEPS))

    def blocks(self) -> Iterator[np.ndarray]:
        """(samples, channels) float32."""
        try:
            while len(block := self._file.read(self._block_samples, "float32", always_2d=True)):
                yield block
        except soundfile.LibsndfileError as error:
            raise VoxlocError(f"{self.name} is damaged: {error.error_string} Copy it again.") from error

    def close(self) -> None:
        self._file.close()
