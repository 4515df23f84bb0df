"""Makes a room of the fitted poses, tries it on the walk, and says how that went."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from voxloc.clock import SOUND_M_PER_S, STEP_S
from voxloc.errors import VoxlocError
from voxloc.geometry.boards import mic_boards
from voxloc.maps.rooms.map import RoomMap
from voxloc.maps.rooms.model import DirectPaths, Room
from voxloc.maps.timeline import Timeline
from voxloc.talkers.peaks import find_peaks
from voxloc_training.rooms.calibration import Progress, floor_around
from voxloc_training.rooms.devices.folder import Walk
from voxloc_training.rooms.devices.poses import TURN, Z
from voxloc_training.rooms.devices.search import Survey, survey
from voxloc_training.rooms.devices.sightings import PIECE_STEPS, marked_turns, own_mics_m, sight
from voxloc_training.rooms.report import unvisited_m

_LEAST_SPEECH_S = 20.0
_SIDES_M = (0.8, 15.0)
_LEAST_AGREEING, _LEAST_CLARITY = 0.3, 0.85
_USUAL_FIT = 0.6  # a board behind a talker fits no better than this for minutes on end
_SPREAD_M = 0.008
_REPLAYED_STEPS, _LEAST_PLACED = 1500, 0.1  # a walker is harder to find than somebody who stays put
# What wrong poses add to every position. A replay cannot show it, so this is the mean over simulated offices.
_PINNED_ERROR_M, _LOOSE_ERROR_M = 0.06, 0.45
_AGAIN = "Walk slowly all over the area, alone, talking without a break and turning as you go."


class BoardsCalibration(NamedTuple):
    room: Room
    survey: Survey
    placed: float  # the share of the walk's speech in which tracking found the walker

    @property
    def path_m(self) -> np.ndarray:
        return np.column_stack([self.survey.guess.path.real, self.survey.guess.path.imag])


def calibrate_boards(walk: Walk, progress: Progress = lambda items, _: items) -> BoardsCalibration:
    turns = marked_turns(walk)
    if len(walk.boards) == 2 and np.isnan(turns).any():
        raise VoxlocError(
            "Two boards need a few marks beside the walk, since their bearings cross whichever way they are "
            "turned. Record the marks with `voxloc record`, or add a third board."
        )
    sightings = sight(walk, walk.steps, lambda items: progress(items, "Listening"))
    if (speech_s := len(sightings.times_s) * PIECE_STEPS * STEP_S) < _LEAST_SPEECH_S:
        raise VoxlocError(
            f"All boards together heard {speech_s:.0f} s of speech, and calibration needs "
            f"{_LEAST_SPEECH_S:g} s "
            f"at the least. Record about 90 s. {_AGAIN}"
        )
    found = _accepted(
        walk, survey(walk, sightings, turns, lambda items: progress(items, "Placing the boards"))
    )
    room = _room(walk, found)
    source = RoomMap(room, 2)
    moments = Timeline(source).process(walk.steps[:_REPLAYED_STEPS])
    rows = {moment.step.number: moment.row for moment in moments}
    errors_m = [
        min(
            (
                abs(peak.place - place)
                for peak in find_peaks(row.scores, room.floor, source.tracking.off_score, 0, 1)
            ),
            default=np.nan,
        )
        for time_s, place in zip(sightings.times_s, found.guess.path, strict=True)
        if (row := rows.get(round(time_s / STEP_S)))
    ]
    if (placed := float(np.mean(~np.isnan(errors_m)))) < _LEAST_PLACED:
        raise VoxlocError(
            f"Tracking would find the walker in only {placed:.0%} of the walk, so no room file is written. "
            "The direct sound is too faint: move the boards closer to the area."
        )
    error_m = np.hypot(np.nanmean(errors_m), _PINNED_ERROR_M if found.pinned else _LOOSE_ERROR_M)
    return BoardsCalibration(replace(room, error_m=float(error_m)), found, placed)


def _accepted(walk: Walk, found: Survey | None) -> Survey:
    if found is None or found.clarity.mean() < _LEAST_CLARITY:
        cause = (
            "The boards' bearings and delays fit no one walk. Check xy_m, array and mount in "
            f"devices.toml. {_AGAIN}"
        )
    elif found.agreeing.min() < _LEAST_AGREEING:
        cause = (
            f"The bearings of {walk.boards[found.agreeing.argmin()].name} fit only "
            f"{found.agreeing.min():.0%} of the "
            "walk. Check its array and mount in devices.toml, and that nothing blocks its view."
        )
    elif (
        not _SIDES_M[0] < (sides_m := np.ptp(_corners_m(found), axis=0)).min() <= sides_m.max() < _SIDES_M[1]
    ):
        cause = f"The walk seems to span {sides_m[0]:.1f} by {sides_m[1]:.1f} m. {_AGAIN}"
    else:
        return found
    raise VoxlocError(f"No room file is written. {cause}")


def _corners_m(found: Survey) -> np.ndarray:
    """A walker seldom reaches the very edge, and a few pieces may be misplaced."""
    path = found.guess.path
    return np.percentile([path.real, path.imag], [1, 99], axis=1) + np.array([[-0.15], [0.15]])


def _room(walk: Walk, found: Survey) -> Room:
    (_, pairs, links), own_m, board_of = walk.wiring, own_mics_m(walk), mic_boards(walk.boards)
    poses = found.guess.poses[board_of]
    places = found.guess.centres[board_of] + (own_m[:, :2] @ [1, 1j]) * np.exp(1j * poses[:, TURN])
    mics_m = np.column_stack([places.real, places.imag, poses[:, Z] + own_m[:, 2]])
    ones = np.ones(len(pairs))
    paths = DirectPaths(
        mics_m, SOUND_M_PER_S, links, np.full(len(pairs) + len(links), _SPREAD_M), ones, _USUAL_FIT * ones
    )
    return Room(
        tuple(range(len(mics_m))), pairs, floor_around(_corners_m(found)), 0.0, paths, boards=walk.boards
    )


def describe_boards(calibration: BoardsCalibration) -> str:
    (room, found, placed), lines = calibration, []
    for board, centre, turn, agreeing in zip(
        room.boards, found.guess.centres, found.guess.poses[:, TURN], found.agreeing, strict=True
    ):
        lines.append(
            f"{board.name}: at ({centre.real:.2f}, {centre.imag:.2f}), its x axis turned to "
            f"{np.degrees(turn) % 360:.0f}°. "
            f"Its bearings fit {agreeing:.0%} of the walk."
        )
    low, high = room.floor.place(0), room.floor.place(room.floor.cells - 1)
    lines += [
        f"Positions are reported for x = {low.real:.1f} to {high.real:.1f} m and y = {low.imag:.1f} to "
        f"{high.imag:.1f} m.",
        f"Expect an error of about {room.error_m:.2f} m for one talker. Tracking found the walker in "
        f"{placed:.0%} "
        "of the speech. Check the boards' places above against the room.",
    ]
    if not found.pinned:
        lines.append(
            "The reverberation did not confirm the distances between the boards, so their places are rough. "
            "A longer walk that also passes near each board would help."
        )
    if gaps := [
        f"({x_m:.1f}, {y_m:.1f})"
        for x_m, y_m in unvisited_m(calibration.path_m, calibration.path_m, room.floor, 0.7)
    ]:
        lines.append(f"The walk has not been near {', '.join(gaps)}.")
    return "\n".join(lines)
