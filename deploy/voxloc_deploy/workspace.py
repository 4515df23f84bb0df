"""A place to build a large file, which is left clean however the build ends."""

import errno
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from voxloc.errors import VoxlocError
from voxloc.files import atomic_path
from voxloc_deploy.tools import ToolError


@contextmanager
def building(output: Path, space: str) -> Iterator[tuple[Path, Path]]:
    """Yields the path to write and a work folder beside it. `space` says how much the build needs."""
    if output.exists() and not output.is_file():
        raise VoxlocError(f"{output} is a folder or a device. Name a file to write.")
    before = {
        stop: signal.signal(stop, signal.default_int_handler) for stop in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        with (
            atomic_path(output.absolute()) as finished,
            tempfile.TemporaryDirectory(prefix=".voxloc-", dir=finished.parent) as work,
        ):
            # A plain name, since the disk tools give a meaning to `?` and `@@`.
            partial = Path(work) / "partial"
            yield partial, Path(work)
            partial.replace(finished)
    except (OSError, ToolError) as error:
        told = getattr(error, "output", str(error))
        if any(os.strerror(code) in told for code in (errno.ENOSPC, errno.EDQUOT)):
            raise VoxlocError(
                f"The disk is full, so {output} was not written. It needs {space} free."
            ) from error
        raise
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
