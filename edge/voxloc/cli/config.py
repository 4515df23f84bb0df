"""`--config FILE`: a command's options as the keys of a TOML file.

The command's own parser says which keys there are, and judges their values.
"""

import argparse
import copy
import difflib
import os
import tomllib
from itertools import combinations
from pathlib import Path
from typing import Any

from voxloc.errors import UsageError, VoxlocError
from voxloc.files import read_text
from voxloc.geometry.boards import split_source

MAX_BYTES = 100_000
_SOURCE = "source"  # the one key that is no option, and that may be a list
Settings = dict[str, Any]  # TOML's scalars


def add_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a TOML file of these options; the command line wins"
    )


def expand(parser: argparse.ArgumentParser, words: list[str]) -> list[str]:
    """A command's arguments, with the settings of the `--config` file that they name put in front."""
    typed = parser.parse_args(words)
    if typed.config is None:
        return words
    settings = {key: value for key, value in read(parser, typed.config).items() if value is not False}
    sources = settings.pop(_SOURCE, [])
    options = [_option(key, value) for key, value in settings.items()]
    # The parser keeps the last of two values. An option that a typed one excludes has to be left out.
    options = [option for option in options if _accepts(parser, [option, *words])]
    return ([] if typed.source else _listed(sources)) + options + words


def read(parser: argparse.ArgumentParser, path: Path) -> Settings:
    """Checked settings. False turns an option off. The names of files become absolute paths."""
    keys = [key for key in vars(parser.parse_args([])) if key != "config"]
    settings: Settings = {}
    for spelled, value in _load(path).items():
        key = spelled.lower().lstrip("-").replace("-", "_")
        if isinstance(value, dict):
            raise UsageError(
                f"{path} has a section [{spelled}]. Remove it, and write each line as key = value."
            )
        if key not in keys:
            close = difflib.get_close_matches(key, keys, 1)
            hint = f"Did you mean '{close[0]}'?" if close else f"The keys are {', '.join(keys)}."
            raise UsageError(f"{path} has an unknown key '{spelled}'. {hint}")
        if key in settings:
            raise UsageError(f"{path} sets '{key}' twice. Remove one of the lines.")
        try:
            settings[key] = _checked(parser, key, value, path.absolute().parent)
        except UsageError as error:
            raise UsageError(f"{path}, key '{spelled}': {error}") from None
    options = {
        key: _option(key, value) for key, value in settings.items() if value is not False and key != _SOURCE
    }
    for first, second in combinations(options, 2):
        if not _accepts(parser, [options[first], options[second]]):
            raise UsageError(f"{path} sets both {first} and {second}. Put a # in front of one of them.")
    return settings


def _load(path: Path) -> dict[str, object]:
    if path.exists() and path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES // 1000} kB, so it is no settings file. Check the path.")
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. "
            'Give each key once, with plain spaces, straight quotes and no backslashes: array = "ps3-eye"'
        ) from None
    except VoxlocError as error:
        raise UsageError(str(error)) from None


def _checked(parser: argparse.ArgumentParser, key: str, value: object, folder: Path) -> object:
    if isinstance(value, str):
        value = value.strip() or False
    if value is False:
        return value
    if key == _SOURCE:
        named = [split_source(_beside(folder, _text(word))) for word in _listed(value)]
        names = [f"{board}={_beside(folder, source)}" if board else source for board, source in named]
        return names if isinstance(value, list) else names[0]
    if parser.get_default(key) is False:
        if value is not True:
            raise UsageError("write true or false, without quotes.")
        return value
    text = _text(value)
    try:
        parsed = getattr(_parse(parser, [_option(key, text)]), key)
    except argparse.ArgumentError as error:
        if isinstance(error.__context__, ValueError):  # from `int` or `float`
            raise UsageError("write a number, with a decimal point if it needs one.") from None
        raise UsageError(error.message) from None
    if isinstance(parsed, Path):
        return str(folder / text)
    return _beside(folder, text) if parsed == text else value


def _text(value: object) -> str:
    if type(value) not in (str, int, float) or not str(value).isprintable():
        raise UsageError("write one number, or one line of text in quotes with no backslashes.")
    return str(value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _beside(folder: Path, name: str) -> str:
    """For options that take either a file or a name, such as a preset's."""
    return str(folder / name) if Path(name).suffix and os.path.lexists(folder / name) else name


def _option(key: str, value: object) -> str:
    return "--" + key.replace("_", "-") + ("" if value is True else f"={value}")


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Raises `argparse.ArgumentError` where the parser would exit."""
    raising = copy.copy(parser)
    raising.exit_on_error = False
    return raising.parse_args(words)


def _accepts(parser: argparse.ArgumentParser, words: list[str]) -> bool:
    try:
        _parse(parser, words)
    except argparse.ArgumentError:
        return False
    return True
