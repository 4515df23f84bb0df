"""Opens ALSA capture devices, and verifies what they grant."""

import errno
import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxloc.audio.channels import channels_fit
from voxloc.audio.latency import CAPTURE_MS
from voxloc.clock import RATE_HZ
from voxloc.errors import VoxlocError
from voxloc.limits import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from voxloc.sources.libasound import card_number, is_mistyped, library, opening_error
from voxloc.sources.pcm import Pcm
from voxloc.sources.ports import card_at

BUFFER_S = 0.512  # a short stall then costs no overrun, which restarts the card
_FORMATS = ("S32_LE", "S24_LE", "S24_3LE", "FLOAT_LE", "S16_LE")  # best first
_CARD = re.compile(r"hw:(?:CARD=)?(\w+)")
_FIXES = {
    errno.EBUSY: "Another program is recording from it: stop that one, which may be the voxloc service.",
    errno.EACCES: "Add this user to the audio group, and log in again.",
    errno.EINVAL: "The card is there, but its driver refuses to start it. "
    "For a HAT, check its overlay and driver: see Boards in docs/raspberry-pi.md.",
}


class CardAbsent(VoxlocError):
    """The device cannot be used now, but that may change. `code` is the errno, if it is known."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class CardRequest:
    device: str
    mic_channels: tuple[int, ...] = ()
    channels: int = 0  # how many to ask for, if more than the microphones need
    rate_hz: int = RATE_HZ
    bits: int = 0  # the sample width to ask for first, if it is known
    warning: str = ""  # a fault that may come with any start of this card, and that voxloc cannot notice
    port: str = ""  # if given, the card that is plugged in there stands in for the one that `device` names


def card_device(card_id: str | int, number: int = 0) -> str:
    return f"hw:CARD={card_id},DEV={number}"


def card_of(device: str) -> str:
    """The id or number of the card that a device's name holds, if it holds one."""
    return found[1] if (found := _CARD.search(device)) else ""


def open_pcm(device: str, channels: int, rate_hz: int, sample_format: str = "S32_LE") -> Any:
    """ALSA takes these as wishes: it grants the nearest rate, and its own first format and channel count."""
    alsa = library()
    if code := opening_error(device):
        if is_mistyped(device):
            raise VoxlocError(f"ALSA has no device named '{device}'. `voxloc devices` lists them.")
        # Some releases of libasound call an id that no card has an invalid argument.
        if code == errno.EINVAL and card_number(card_of(device)) is None:
            code = errno.ENODEV
        raise _unopened(device, os.strerror(code), code)
    try:
        return alsa.PCM(
            alsa.PCM_CAPTURE,
            device=device,
            channels=channels,
            rate=rate_hz,
            format=getattr(alsa, f"PCM_FORMAT_{sample_format}"),
            periodsize=round(rate_hz * CAPTURE_MS / 1000),
            periods=round(1000 * BUFFER_S / CAPTURE_MS),
        )
    except alsa.ALSAAudioError as error:
        cause = _cause(error)
        raise _unopened(
            device, cause, errno.EBUSY if cause == os.strerror(errno.EBUSY) else errno.EINVAL
        ) from error


def _unopened(device: str, cause: str, code: int) -> CardAbsent:
    fix = _FIXES.get(code, "Check that it is connected: `voxloc devices` lists the cards.")
    return CardAbsent(f"Cannot open the sound card {device}: {cause}. {fix}", code)


def _cause(error: Exception) -> str:
    return str(error).partition(" [")[0]


def _plugged_in(request: CardRequest) -> str:
    if (number := card_at(request.port)) is None:
        raise CardAbsent(
            f"No sound card is plugged in at {request.port}. Plug the board in where it was.", errno.ENODEV
        )
    return _CARD.sub(lambda found: found[0].removesuffix(found[1]) + str(number), request.device, 1)


class Card:
    """An open capture device. It starts recording at the first `read`."""

    def __init__(self, request: CardRequest) -> None:
        self._device = device = _plugged_in(request) if request.port else request.device
        wanted = max(request.channels, max(request.mic_channels, default=1) + 1)
        # A card is asked for its best. A plugin grants anything, and 16 bits often spare it a conversion.
        bits = request.bits or (32 if "hw:" in device else 16)
        self._pcm = open_pcm(device, wanted, request.rate_hz, "S16_LE" if bits <= 16 else "S32_LE")
        info = self._pcm.info()
        if info["format_name"] not in _FORMATS or info["channels"] < wanted:
            formats, counts = self._pcm.getformats(), self._pcm.getchannels()
            self._pcm.close()
            sample_format = next((name for name in _FORMATS if name in formats), "S16_LE")
            count = min((count for count in counts if count >= wanted), default=max(counts))
            self._pcm = open_pcm(device, count, request.rate_hz, sample_format)
            info = self._pcm.info()
        self.format: str = info["format_name"]
        self.channels: int = info["channels"]
        self.rate_hz: int = info["rate"]
        self._form = Pcm(self.format, self.rate_hz, self.channels)
        self.period_samples: int = info["period_size"]
        self.buffer_s: float = info["buffer_size"] / self.rate_hz
        if problem := self._problem(request, wanted):
            self.close()
            raise VoxlocError(f"{device} {problem}")

    def _problem(self, request: CardRequest, wanted: int) -> str | None:
        if self.channels > MAX_CHANNELS:
            return f"records {self.channels} channels, and the limit is {MAX_CHANNELS}. Route fewer of them."
        if not channels_fit(self.channels, request.mic_channels):
            return (
                f"offers {self.channels} channel{'s' * (self.channels > 1)}, but this needs {wanted}. "
                "Check the card with `voxloc devices`. A USB array may need its multichannel (raw) firmware."
            )
        if self.format not in _FORMATS or not MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ:
            return (
                f"records {self.format} at {self.rate_hz} Hz, which voxloc does not take. "
                f"""Let ALSA convert it: name the source "alsa:plug:'{request.device}'"."""
            )
        return None

    def read(self, samples: int) -> np.ndarray | None:
        """Waits for the periods that hold so many samples: (samples, channels) float32.

        None means an overrun: audio was lost, and the card starts again.
        """
        periods = []
        try:
            while samples > 0:
                length, data = self._pcm.read()
                if length < 0:
                    return None
                periods.append(data)
                samples -= length or samples
        except library().ALSAAudioError as error:
            raise CardAbsent(f"The sound card {self._device} stopped: {_cause(error)}.") from error
        return self._form.decode(b"".join(periods))

    def close(self) -> None:
        self._pcm.close()
