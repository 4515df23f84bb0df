"""Rooms with furniture, and people who face any way, sit down, stand outside the area and walk."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from voxloc import Tracker
from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.file import load_room
from voxloc_export.room_file import save_room
from voxloc_training.rooms import layouts, lived_in
from voxloc_training.rooms.calibration import Options, calibrate
from voxloc_training.rooms.folder import read_folder
from voxloc_training.rooms.furniture import Furnished
from voxloc_training.rooms.responses import respond
from voxloc_training.rooms.walks import along_paths


@pytest.fixture(scope="module")
def home(speech, tmp_path_factory):
    rng, root = np.random.default_rng(4), tmp_path_factory.mktemp("home")
    room = lived_in.LivedIn.furnish(rng, replace(layouts.office(rng, t60_s=0.35), unlabelled=0))
    lived_in.write_calibration(rng, room, speech[4:], root / "takes")
    calibration = calibrate(read_folder(root / "takes"), Options("direct"))
    save_room(calibration.best.room, root / "room.npz")
    return SimpleNamespace(room=room, calibration=calibration, path=root / "room.npz")


def tracked(room, path, speech, mouth_m):
    rng = np.random.default_rng(0)
    audio, _ = room.record(rng, [lived_in.still(rng, speech[0][: 120 * 512], np.array(mouth_m))])
    tracker = Tracker(room=path, summary=True)
    return tracker.process(audio) + tracker.flush(), tracker.summary()


def test_without_furniture_or_a_mouth_the_room_is_the_empty_one():
    layout, source_m = layouts.office(np.random.default_rng(0)), np.array([2.0, 2.5, 1.4])
    empty, made = (
        respond(layout, source_m, 0.05),
        Furnished(layout, np.zeros((0, 2, 3))).early(source_m[None])[0],
    )
    assert np.corrcoef(empty[:, :700].ravel(), made[:, :700].ravel())[0, 1] > 0.95


def test_a_head_and_a_shelf_each_dim_the_direct_sound():
    layout = replace(layouts.office(np.random.default_rng(0)), mics_m=np.array([[1.0, 2, 1.5]]))

    def direct(furniture_m, facing_deg):
        room = Furnished(layout, np.array(furniture_m).reshape(-1, 2, 3))
        return np.linalg.norm(room.early(np.array([[3.0, 2, 1.5]]), np.array([facing_deg]))[0, 0, :125])

    assert direct([], 0) < 0.3 * direct([], 180)
    assert direct([[1.8, 1.5, 0], [2.2, 2.5, 1.9]], 180) < 0.4 * direct([], 180)


def test_mouths_that_face_away_cost_no_pair(home):
    assert not len(home.calibration.useless_pairs)
    assert home.calibration.best.room.error_m < 0.12


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_seated_person_is_one_talker(home, speech, tmp_path, mirrored):
    """A stored room may have any pair on the wrong side of the mouths' plane."""
    room = load_room(home.path)
    if mirrored:
        pair = np.abs(room.direct.mics_m[:, 2]).argmax() // 2
        room.direct.mics_m[2 * pair : 2 * pair + 2, 2] *= -1
    save_room(room, tmp_path / "room.npz")
    x_m, y_m = home.room.layout.area_m[0] + (2.4, 0.6)
    frames, (talker,) = tracked(home.room, tmp_path / "room.npz", speech, (x_m, y_m, 1.1))
    assert abs(talker.place - complex(x_m, y_m)) < 0.2
    assert not any(frame.findings for frame in frames)


def test_a_talker_outside_gets_a_finding_and_no_position(home, speech):
    frames, summary = tracked(home.room, home.path, speech, (*home.room.layout.area_m[1] + (0.7, 0.5), 1.5))
    assert not summary
    assert {finding.code for frame in frames for finding in frame.findings} == {"outside"}
    assert "outside" in frames[-1].health[0]


def test_a_long_recording_is_a_walk_without_its_pauses(folder):
    take = soundfile.read(folder / "mark000.wav")[0][: 3 * 8192]
    soundfile.write(folder / "long.wav", np.tile(np.concatenate([take, 0 * take]), (11, 1)), 16000)
    read = read_folder(folder)
    assert len(read.paths) == 16
    assert 22 <= len(read.pieces) <= 33
    assert read.pieces[0].after_s == np.inf
    assert max(piece.after_s for piece in read.pieces[1:]) > 2


def test_continuity_settles_a_piece_that_fits_two_places():
    odds = np.full((3, 41), 1e-9)
    odds[0, 4] = odds[1, 6] = odds[2, 8] = 1
    odds[1, 35] = 10
    floor = Floor(0, 0, 0.05, 41, 1)
    assert along_paths(odds, np.array([np.inf, 0.5, 0.5]), floor).argmax(axis=1).tolist() == [4, 6, 8]
    assert along_paths(odds, np.full(3, np.inf), floor).argmax(axis=1).tolist() == [4, 35, 8]


def test_a_melody_in_the_area_is_no_talker_and_a_voice_there_is(home, speech):
    rng, time_s = np.random.default_rng(0), np.arange(125 * 512) / 16000
    pitch_hz = 220 * 2 ** (rng.integers(12, size=16)[(4 * time_s).astype(int)] / 12)
    tune = sum(np.sin(2 * np.pi * overtone * pitch_hz * time_s) / overtone for overtone in range(1, 9))
    at_m, shares = np.append(home.room.layout.area_m.mean(axis=0), 1.5), []
    for dry in (tune * np.exp(-8 * (time_s % 0.25)), np.resize(speech[0], len(time_s))):
        audio, _ = home.room.record(rng, [lived_in.Source(dry.astype(np.float32), at_m)])
        shares.append(np.mean([bool(frame.talkers) for frame in Tracker(room=home.path).process(audio)]))
    assert shares[0] < 0.1 and shares[1] > 0.6
