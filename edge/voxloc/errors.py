"""Errors that a user can fix. Each message names the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class VoxlocError(ValueError):
    """An input or a device failed. The command line exits with 1."""


class UsageError(VoxlocError):
    """The options cannot work as given. The command line exits with 2."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VoxlocError(
            f"This needs {error.name}, which comes with the '{extra}' extra. "
            f"In voxloc's folder, run: pip install '.[{extra}]'"
        ) from error
