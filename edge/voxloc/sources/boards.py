"""The sources of a room's several boards: `NAME=SOURCE` for each."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from voxloc.audio.boards.front import OPENING_S
from voxloc.clock import STEP_S
from voxloc.errors import UsageError
from voxloc.geometry.boards import Board, split_source
from voxloc.sources.choose import card_request, is_card
from voxloc.sources.files import FileSource
from voxloc.sources.pcm import Pcm

if TYPE_CHECKING:
    from voxloc.sources.alsa import CardRequest


def named_sources(words: Sequence[str], boards: Sequence[Board]) -> dict[str, str]:
    """words: the SOURCE arguments. Empty if there are none, which stands for the cards of the calibration."""
    names = {board.name.lower(): board.name for board in boards}
    sources = {names.get(name.lower(), ""): source for name, source in map(split_source, words)}
    if words and (
        len(words) != len(boards) or set(sources) != set(names.values()) or not all(sources.values())
    ):
        example = " ".join(f"{board.name}=SOURCE" for board in boards)
        raise UsageError(f"This room has {len(boards)} boards. Name the source of each once: {example}")
    if len({is_card(source) for source in sources.values()}) > 1:
        raise UsageError("Give a sound card for every board, or a file for every board.")
    if len({source if is_card(source) else Path(source).resolve() for source in sources.values()}) < len(
        sources
    ):
        raise UsageError("Two boards have the same source. Give each its own.")
    return sources


def card_requests(sources: dict[str, str], boards: Sequence[Board]) -> dict[str, "CardRequest"]:
    """A card keeps to its port, so it is found under another number, and never taken for its twin."""
    from voxloc.sources.alsa import card_of
    from voxloc.sources.ports import ports_of

    requests = {}
    for board in boards:
        if not (source := sources.get(board.name) or board.source):
            raise UsageError(
                f"The room file does not say which sound card {board.name} is. Give NAME=SOURCE for each "
                "board."
            )
        request, port = card_request(source, board.array, board.array.channels), board.port
        if sources:
            ports = ports_of(card_of(request.device))
            if other := next((one for one in boards if one is not board and one.port in ports), None):
                raise UsageError(
                    f"{source} is plugged in where {other.name} was at calibration, not {board.name}. "
                    "Cards change "
                    "their numbers between boots: leave out the sources, and each board is found by its port."
                )
            port = ports[0] if ports else ""
        requests[board.name] = replace(request, port=port)
    return requests


def are_connected(boards: Sequence[Board]) -> bool:
    from voxloc.sources.ports import card_at

    return bool(boards) and all(card_at(board.port) is not None for board in boards)


class BoardFiles:
    def __init__(self, sources: dict[str, str], raw: Pcm | None, stack: ExitStack) -> None:
        self._files = {
            name: stack.enter_context(closing(FileSource(path, raw))) for name, path in sources.items()
        }
        self.rates_hz = {name: file.rate_hz for name, file in self._files.items()}
        self.streaming = any(file.streaming for file in self._files.values())
        self.name = ", ".join(file.name for file in self._files.values())
        self.seconds = next(iter(self._files.values())).seconds

    def blocks(self, steps: int, opening: bool = True) -> Iterator[dict[str, np.ndarray]]:
        """With `opening`, files begin with a long block, which aligns them from their first step on."""
        seconds = OPENING_S if opening and not self.streaming else steps * STEP_S
        while True:
            blocks = {name: _read(file, round(seconds * file.rate_hz)) for name, file in self._files.items()}
            if not any(map(len, blocks.values())):
                return
            yield blocks
            seconds = steps * STEP_S

    def stop(self) -> None:
        for file in self._files.values():
            file.stop()


def _read(file: FileSource, samples: int) -> np.ndarray:
    """So many, unless the file ends."""
    parts = [np.zeros((0, file.channels), np.float32)]
    while samples and len(part := file.read(samples)):
        parts.append(part)
        samples -= len(part)
    return np.concatenate(parts)
