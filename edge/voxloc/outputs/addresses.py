"""Reads the addresses that `--serve`, `--mqtt` and `--odas` take."""

import re
from argparse import ArgumentTypeError
from typing import NamedTuple

_HOST = r"(?P<host>\[[0-9a-fA-F:.]+(?:%\w+)?\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)"
_MQTT_PORTS = {"mqtt": 1883, "mqtts": 8883}
PASSWORD_VARIABLE = "VOXLOC_MQTT_PASSWORD"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Broker(NamedTuple):
    address: Address
    tls: bool
    user: str | None
    topic: str | None


def serve_address(text: str) -> Address:
    """Port 0 asks for any free port."""
    match = re.fullmatch(rf"(?:{_HOST}:)?(?P<port>\d+)", text, re.ASCII)
    if not match:
        raise ArgumentTypeError(f"'{text}' is not [HOST:]PORT. Try 8080, or 0.0.0.0:8080 for other devices")
    return _address(match["host"] or "127.0.0.1", match["port"], least=0)


def odas_addresses(text: str) -> list[Address]:
    """The address for tracks, then the one for potential sources if there is one."""
    match = re.fullmatch(rf"{_HOST}:(?P<tracks>\d+)(?:,(?P<pots>\d+))?", text, re.ASCII)
    if not match:
        raise ArgumentTypeError(f"'{text}' is not HOST:PORT[,POTS_PORT]. Try localhost:9000,9001")
    addresses = [_address(match["host"], port) for port in match.group("tracks", "pots") if port]
    if len(set(addresses)) < len(addresses):
        raise ArgumentTypeError("tracks and potential sources need different ports, such as 9000,9001")
    return addresses


def mqtt_broker(text: str) -> Broker:
    """No error repeats any of `text`, which may hold a password."""
    from urllib.parse import unquote

    if re.match(r"\w+://[^@:]*:.*@", text, re.DOTALL):
        raise ArgumentTypeError(
            "a password in the URL shows in the process list. "
            f"Put it in {PASSWORD_VARIABLE}, or in a file that {PASSWORD_VARIABLE}_FILE names"
        )
    pattern = rf"(?P<scheme>mqtts?)://(?:(?P<user>[^/:]+)@)?{_HOST}(?::(?P<port>\d+))?(?:/(?P<topic>.*))?"
    match = re.fullmatch(pattern, text, re.ASCII)
    if not match:
        raise ArgumentTypeError(
            "the URL must look like mqtt://[USER@]HOST[:PORT][/TOPIC], or mqtts:// for TLS"
        )
    return Broker(
        _address(match["host"], match["port"] or _MQTT_PORTS[match["scheme"]]),
        match["scheme"] == "mqtts",
        match["user"] and unquote(match["user"]),
        unquote(match["topic"] or "").strip("/") or None,
    )


def _address(host: str, port: str | int, least: int = 1) -> Address:
    if not least <= int(port) <= 65535:
        raise ArgumentTypeError("the port must be from 1 to 65535")
    return Address(host.strip("[]"), int(port))
