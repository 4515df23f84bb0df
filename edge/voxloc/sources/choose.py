"""The SOURCE argument, and the input that an array names for when that is left out."""

import argparse
import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxloc.clock import RATE_HZ
from voxloc.errors import UsageError, VoxlocError
from voxloc.geometry.arrays import MicArray, presets_of_card
from voxloc.limits import MAX_CHANNELS
from voxloc.sources.files import RAW_SUFFIXES, FileSource, MonoFiles, Source
from voxloc.sources.pcm import Pcm

if TYPE_CHECKING:
    from voxloc.sources.alsa import CardRequest

_OTHER_INPUTS = ("file", "socket", "pulseaudio")
_SIGNED = {8: "S8", 16: "S16_LE", 24: "S24_3LE", 32: "S32_LE"}  # by `bits`, as ODAS reads files and sockets


def add_source_arguments(parser: argparse.ArgumentParser, without: str = "the array's own input") -> None:
    parser.add_argument(
        "source",
        nargs="*",
        metavar="SOURCE",
        help="an audio file, one mono file for each microphone, - for a WAV stream on standard input, "
        f"or alsa:DEVICE; for a room of several boards, NAME=SOURCE for each (default: {without})",
    )
    parser.add_argument(
        "--raw",
        type=_raw,
        metavar="FORMAT:RATE:CHANNELS",
        help="the file or standard input is headerless PCM, such as S16_LE:16000:6",
    )


def _raw(text: str) -> Pcm:
    try:
        return Pcm.parse(text)
    except VoxlocError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def open_source(names: list[str], array: MicArray | None, raw: Pcm | None, stack: ExitStack) -> Source | None:
    """names: the SOURCE arguments. None means that they stand for a sound card. `stack` closes the source."""
    capture = array.capture if array else {}
    if any(map(is_card, names)) or not (names or capture.keys() & _OTHER_INPUTS):
        if len(names) > 1:
            raise UsageError("Give one sound card, or files: one recording, or one for each microphone.")
        if raw:
            raise UsageError("--raw describes a file, or - for standard input. Name one as the SOURCE.")
        return None
    if not names:
        return stack.enter_context(closing(_own_input(capture, raw or _declared(capture))))
    if len(names) > MAX_CHANNELS or names.count("-") > 1:
        raise UsageError(f"Give up to {MAX_CHANNELS} files, one for each microphone, and - only once.")
    if not raw and len(names) == 1 and (names == ["-"] or Path(names[0]).suffix.lower() in RAW_SUFFIXES):
        raw = _declared(capture) if capture.keys() & {"file", "socket"} else None
    files = [stack.enter_context(closing(FileSource(name, raw))) for name in names]
    return files[0] if len(files) == 1 else MonoFiles(files)


def _declared(capture: dict[str, Any]) -> Pcm | None:
    if capture.get("bits") in _SIGNED and {"rate_hz", "channels"} <= capture.keys():
        return Pcm(_SIGNED[capture["bits"]], capture["rate_hz"], capture["channels"])
    return None


def _own_input(capture: dict[str, Any], raw: Pcm | None) -> Source:
    if "file" in capture:
        return FileSource(capture["file"], raw)
    from voxloc.sources.servers import PulseSource, open_socket

    if "socket" in capture:
        return open_socket(capture["socket"], raw)
    if "channels" not in capture:
        raise VoxlocError("Say how many channels the PulseAudio source has: 'channels', under [capture].")
    return PulseSource(
        capture["pulseaudio"],
        capture.get("rate_hz", RATE_HZ),
        capture["channels"],
        capture.get("channel_map"),
    )


def is_card(source: str | None) -> bool:
    return source is None or source.startswith("alsa:")


def card_request(source: str | None, array: MicArray | None, mic_channels: tuple[int, ...]) -> "CardRequest":
    """How to open `alsa:DEVICE`, or without a source the array's own card."""
    from voxloc.sources.alsa import CardRequest, card_device

    capture = array.capture if array else {}
    if source is not None:
        device = source.removeprefix("alsa:")
    else:
        device = card_device(capture["card_id"]) if "card_id" in capture else capture.get("device", "")
    if not device and (other := capture.keys() & _OTHER_INPUTS):
        raise UsageError(
            f"The array's input is '{other.pop()}', but this command records from a sound card. "
            "Name one as alsa:DEVICE: `voxloc devices` lists them."
        )
    if not device:
        raise UsageError(
            "Name a SOURCE: an audio file, - for standard input, or alsa:DEVICE for a sound card. "
            "`voxloc devices` lists the cards."
        )
    capture = _preset_capture(device) | capture
    settings = {key: capture[key] for key in ("channels", "rate_hz", "bits", "warning") if key in capture}
    if array and array.playback:
        settings.setdefault("channels", max(array.playback) + 1)
    return CardRequest(device, mic_channels, **settings)


def all_channels_request(source: str | None, array: MicArray | None, channels: int | None) -> "CardRequest":
    """For commands that need no array. Without one, they open the only card, with all of its channels."""
    from voxloc.sources.cards import only_card

    if array:
        return card_request(source, array, array.channels)
    request = card_request(source or only_card(), None, ())
    return replace(request, channels=channels or request.channels or MAX_CHANNELS)


def _preset_capture(device: str) -> dict[str, Any]:
    """A known card is opened as its preset says, also for a room or somebody's own array file."""
    from voxloc.sources.alsa import card_of

    card_id = card_of(device)
    return next((preset.capture for preset in presets_of_card(card_id).values()), {}) if card_id else {}


def is_connected(array: MicArray | None) -> bool:
    """Whether the array names a sound card, and that card is there."""
    from voxloc.sources.alsa import Card, CardAbsent

    if not array or not {"card_id", "device"} & array.capture.keys() or not find_spec("alsaaudio"):
        return False
    try:
        Card(card_request(None, array, array.channels)).close()
    except CardAbsent as error:
        logging.getLogger("voxloc").warning("%s", error)
        return False
    return True
