"""Opens the map that the user asked for. Each kind's libraries load only when it is used."""

from pathlib import Path

from voxloc.clock import Lap
from voxloc.errors import UsageError
from voxloc.geometry.arrays import MicArray
from voxloc.geometry.boards import Board
from voxloc.maps.contract import Map


def room_boards(room: str | Path | None) -> tuple[Board, ...]:
    """Empty unless this is a room of several boards."""
    if room is None:
        return ()
    from voxloc.maps.rooms.file import load_room

    return load_room(Path(room)).boards


def open_map(
    array: MicArray | None,
    room: str | Path | None,
    lookahead_steps: int,
    backend: str,
    model: str | Path | None,
    lap: Lap,
    sounds: bool = False,
) -> Map:
    """sounds: whether rows are to hold the sounds that are no voice, if the map knows them."""
    if array is not None and room is None:
        from voxloc.maps.directions.map import DirectionMap

        return DirectionMap(array, lookahead_steps, backend, model, lap, sounds)
    if room is not None and array is None:
        from voxloc.maps.rooms.file import load_room
        from voxloc.maps.rooms.map import RoomMap

        return RoomMap(load_room(Path(room)), lookahead_steps, backend, lap)
    raise UsageError("Give either an array, for directions, or a room, for positions.")
