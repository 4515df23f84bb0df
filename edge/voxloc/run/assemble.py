"""Puts a run together: a source, a tracker that suits it, and a description for the outputs."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxloc.audio.channels import check_channel_count
from voxloc.errors import UsageError
from voxloc.geometry.arrays import MicArray
from voxloc.geometry.boards import Board, split_source
from voxloc.maps.choose import room_boards
from voxloc.outputs.base import Output, Setting
from voxloc.outputs.style import printable
from voxloc.run.loop import Batches, in_real_time, track_blocks
from voxloc.run.signals import on_signals
from voxloc.sources.boards import BoardFiles, card_requests, named_sources
from voxloc.sources.choose import card_request, is_card, open_source
from voxloc.sources.pcm import Pcm
from voxloc.tracker import Tracker

MakeTracker = Callable[[int | Mapping[str, int]], Tracker]  # for a sample rate, or one for each board


@dataclass(frozen=True)
class Run:
    tracker: Tracker
    setting: Setting
    batches: Batches

    def drive(self, outputs: list[Output]) -> None:
        """Runs until the source ends, or a signal stops it."""
        for frames, status in self.batches:
            if frames or status.waiting:
                for output in outputs:
                    output.write(frames, status)


def describe(tracker: Tracker, source: str, **more: Any) -> Setting:
    """more: the `Setting`'s optional fields."""
    return Setting(
        printable(tracker.map.name),
        printable(source),
        tracker.map.space,
        tracker.map.tracking.separation,
        tracker.map.layout.channels,
        tuple(complex(x, y) for x, y, _ in tracker.map.mics_m),
        tracker.latency.budget_ms,
        tracker.latency.planned_ms,
        zones=tracker.zones,
        elevations=tracker.gives_elevations,
        **more,
    )


def open_run(
    sources: list[str],
    array: MicArray | None,
    make_tracker: MakeTracker,
    stack: ExitStack,
    *,
    room: Path | None = None,
    raw: Pcm | None = None,
    watched: bool = False,
    profiled: bool = False,
) -> Run:
    """sources, raw: as on the command line. `stack` closes the source.

    watched: a file plays at its own pace.
    profiled: a file is read a step at a time, and a card must be there.
    """
    stack.enter_context(on_signals(None))
    if boards := room_boards(room):
        return _boards_run(
            named_sources(sources, boards), boards, make_tracker, stack, raw, watched, profiled
        )
    if room and any(split_source(source)[0] for source in sources):
        raise UsageError(
            f"{room} was calibrated with one sound card. Give one SOURCE, with no NAME= in front."
        )
    file = open_source(sources, array, raw, stack)
    if file is None:
        return _card_run(sources[0] if sources else None, array, make_tracker, stack, patient=not profiled)
    if file.streaming:  # a stream has no other end
        stack.enter_context(on_signals(file.stop))
    tracker = make_tracker(file.rate_hz)
    check_channel_count(file.channels, tracker.map.layout.channels)
    paced = watched and not file.streaming
    if file.streaming:
        blocks = file.live_blocks(tracker.latency.wake_steps(tracker.map.stride_steps))
    else:
        blocks = file.blocks(1) if paced or profiled else file.blocks()
    batches = track_blocks(blocks, tracker)
    return Run(
        tracker,
        describe(tracker, file.name, seconds=file.seconds),
        in_real_time(batches) if paced else batches,
    )


def _boards_run(
    sources: dict[str, str],
    boards: tuple[Board, ...],
    make_tracker: MakeTracker,
    stack: ExitStack,
    raw: Pcm | None,
    watched: bool,
    profiled: bool,
) -> Run:
    if all(map(is_card, sources.values())):
        from voxloc.run.boards import track_boards_live
        from voxloc.sources.capture import Captures

        requests = card_requests(sources, boards)
        tracker = make_tracker({name: request.rate_hz for name, request in requests.items()})
        captures = stack.enter_context(closing(Captures(requests, tracker.latency.spare_ms, not profiled)))
        stack.enter_context(on_signals(captures.stop))
        return Run(tracker, describe(tracker, captures.name, live=True), track_boards_live(captures, tracker))
    files = BoardFiles(sources, raw, stack)
    if files.streaming:
        stack.enter_context(on_signals(files.stop))
    tracker, paced = make_tracker(files.rates_hz), watched and not files.streaming
    batches = track_blocks(
        files.blocks(1 if paced or profiled or files.streaming else 32, opening=not profiled), tracker
    )
    return Run(
        tracker,
        describe(tracker, files.name, seconds=files.seconds),
        in_real_time(batches) if paced else batches,
    )


def _card_run(
    source: str | None, array: MicArray | None, make_tracker: MakeTracker, stack: ExitStack, patient: bool
) -> Run:
    from voxloc.run.live import track_live
    from voxloc.sources.capture import Capture

    # The outputs must run while a late card is waited for, so the tracker starts at the expected rate.
    tracker = make_tracker(card_request(source, array, ()).rate_hz)
    request = card_request(source, array, tracker.map.layout.channels)
    capture = stack.enter_context(closing(Capture(request, tracker.latency.spare_ms, patient)))
    stack.enter_context(on_signals(capture.stop))
    return Run(tracker, describe(tracker, capture.name, live=True), track_live(capture, tracker))
