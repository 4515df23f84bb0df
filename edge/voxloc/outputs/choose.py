"""The options that ask for outputs. An output's libraries load only when it is asked for."""

import argparse
from contextlib import ExitStack, closing

from voxloc.outputs.base import Output, Session
from voxloc.outputs.lines import JsonLines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def wants_real_time(args: argparse.Namespace) -> bool:
    """Whether a file should play at its own pace, for somebody to watch."""
    return False


def open_outputs(args: argparse.Namespace, session: Session, stack: ExitStack, lines: bool) -> list[Output]:
    """With `lines`, standard output carries the frames. `stack` closes the outputs."""
    return [stack.enter_context(closing(JsonLines()))] if lines else []
