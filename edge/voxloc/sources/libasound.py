"""Asks libasound itself what pyalsaaudio cannot tell."""

import ctypes
import re
from functools import cache
from typing import Any

from voxloc.errors import needs_extra

_CAPTURE, _NONBLOCK = 1, 1
_MAX_SLAVES = 8  # definitions may refer to each other in a ring


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_int, ctypes.c_char_p)
def _say_nothing(*_: object) -> None:
    pass


@cache
def library() -> Any:
    """pyalsaaudio, with libasound kept from printing several lines for every failed attempt."""
    with needs_extra("alsa"):
        import alsaaudio

    ctypes.CDLL(alsaaudio.__file__).snd_lib_error_set_handler(_say_nothing)
    return alsaaudio


@cache
def _asound() -> ctypes.CDLL:
    return ctypes.CDLL(library().__file__)


def opening_error(device: str) -> int:
    """The errno that opening the device gives, or 0. pyalsaaudio leaks memory whenever it fails to."""
    pcm = ctypes.c_void_p()
    result = _asound().snd_pcm_open(ctypes.byref(pcm), device.encode(errors="replace"), _CAPTURE, _NONBLOCK)
    if result >= 0:
        _asound().snd_pcm_close(pcm)
    return max(0, -result)


def card_number(card: str) -> int | None:
    """card: its id or number."""
    number = _asound().snd_card_get_index(card.encode(errors="replace"))
    return number if number >= 0 else None


def card_id(card: str) -> str:
    """card: its id or number. One that is absent is returned as it is."""
    ids = dict(zip(library().card_indexes(), library().cards(), strict=False))
    return str(ids.get(card_number(card), card))


def is_mistyped(device: str) -> bool:
    """Whether ALSA's configuration lacks this name or one of its arguments, so that no card can bring it."""
    top = ctypes.c_void_p()
    if _asound().snd_config_update_ref(ctypes.byref(top)) < 0:
        return False
    try:
        for _ in range(_MAX_SLAVES):
            name, arguments = device.strip("'\"").partition(":")[::2]
            if "." in name or "{" in name:  # a card's own definitions, which come with it, or an inline one
                break
            if not (node := _child(top, f"pcm.{name}")):
                return True
            if name == "plug":
                device = arguments.removeprefix("SLAVE=")
                continue
            keys = re.findall(r"(?:^|,)(\w+)=", re.sub(r"""(["']).*\1|\{.*\}""", "", arguments))
            if _child(node, "@args") and not all(_child(node, f"@args.{key}") for key in keys):
                return True
            if not (device := _text(node) or _text(_child(node, "slave.pcm"))):
                break
        return False
    finally:
        _asound().snd_config_unref(top)


def _child(node: ctypes.c_void_p, key: str) -> ctypes.c_void_p:
    """A null pointer if there is none."""
    child = ctypes.c_void_p()
    _asound().snd_config_search(node, key.encode(errors="replace"), ctypes.byref(child))
    return child


def _text(node: ctypes.c_void_p) -> str:
    text = ctypes.c_char_p()
    if node:
        _asound().snd_config_get_string(node, ctypes.byref(text))
    return (text.value or b"").decode(errors="replace")
