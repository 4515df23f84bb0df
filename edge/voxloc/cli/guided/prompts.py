"""Talks to the person at the keyboard."""

import argparse
import re
import time

from voxloc.cli.guided.takes import Recorder, Take
from voxloc.cli.options import number

PLACE = r"[,;]?\s+"  # between x and y
_NUMBER = r"(-?\d*[.,]?\d+)\s*m?"


def add_take_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=number(1, 30), default=6.0, help="of each take (default: %(default)g)"
    )
    parser.add_argument(
        "--pause", type=number(0, 60), default=3.0, help="seconds to get into place (default: %(default)g)"
    )


def ask(question: str, lower: bool = True) -> str:
    """The answer, by default in lower case. The end of input answers q."""
    try:
        answer = input(question).strip()
    except EOFError:
        print()
        return "q"
    return answer.lower() if lower else answer


def two_numbers(text: str, between: str) -> tuple[float, float] | None:
    found = re.fullmatch(_NUMBER + between + _NUMBER, text.strip().lower())
    return (float(found[1].replace(",", ".")), float(found[2].replace(",", "."))) if found else None


def announce(pause_s: float, seconds: float, how: str) -> None:
    if pause_s:
        print(f"  Recording starts in {pause_s:g} s.", flush=True)
        time.sleep(pause_s)
    print(f"  Speak now, {how}, for {seconds:g} s.", flush=True)


def record_speech(recorder: Recorder, pause_s: float, seconds: float, how: str = "standing still") -> Take:
    announce(pause_s, seconds, how)
    return recorder.take(seconds)
