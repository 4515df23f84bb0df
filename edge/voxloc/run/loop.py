"""The tracking loop for a file or a stream: it loses nothing, and waits for as long as that takes."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from voxloc.errors import VoxlocError
from voxloc.frames import Frame
from voxloc.outputs.base import Status
from voxloc.tracker import Tracker

Batches = Iterator[tuple[list[Frame], Status]]  # one for each block of audio, though it complete no frame


def track_blocks(blocks: Iterable[np.ndarray | dict[str, np.ndarray]], tracker: Tracker) -> Batches:
    """Audio that breaks off is reported up to its last step, before the error."""
    try:
        for block in blocks:
            yield tracker.process(block), Status(tracker.latest)
    except VoxlocError:
        yield tracker.flush(), Status(tracker.latest)
        raise
    yield tracker.flush(), Status(tracker.latest)


def in_real_time(batches: Batches) -> Batches:
    """Frames come one at a time, and no sooner than their sound would."""
    started_s = time.monotonic()
    for frames, status in batches:
        for frame in frames:
            time.sleep(max(0.0, started_s + frame.t - time.monotonic()))
            yield [frame], status
