"""JSON Lines on standard output."""

import sys

from voxloc.frames import Frame


class JsonLines:
    def write(self, frames: list[Frame]) -> None:
        sys.stdout.write("".join([frame.to_json() + "\n" for frame in frames]))
        sys.stdout.flush()

    def close(self) -> None:
        pass
