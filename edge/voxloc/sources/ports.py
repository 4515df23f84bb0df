"""Tells identical cards apart by where they are plugged in. Their numbers and ids change between boots."""

from pathlib import Path

from voxloc.sources.libasound import card_number

PORTS = Path("/dev/snd/by-path")  # udev links each port to its card's controlCN


def _cards() -> dict[str, int]:
    links = sorted(PORTS.glob("*"), reverse=True)
    numbers = {link.name: link.resolve().name.removeprefix("controlC") for link in links}
    return {port: int(number) for port, number in numbers.items() if number.isdigit()}


def card_at(port: str) -> int | None:
    return _cards().get(port)


def ports_of(card: str) -> list[str]:
    """card: its id or number. udev may have several names for one port."""
    number = card_number(card) if card else None
    return [port for port, own in _cards().items() if own == number]
