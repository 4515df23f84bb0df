"""Reading typed files, and writing files so that a failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from voxloc.errors import VoxlocError


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise VoxlocError(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from error
    except OSError as error:
        raise VoxlocError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a path to write to, with the same suffix. It replaces `path` only if the block succeeds."""
    if not path.parent.is_dir():
        raise VoxlocError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
