"""One small simulated office, calibrated once."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from voxloc import Tracker
from voxloc_export.room_file import save_room
from voxloc_training.rooms import layouts, scenes
from voxloc_training.rooms.calibration import Options, calibrate
from voxloc_training.rooms.folder import read_folder
from voxloc_training.scoring import pairing_error


@pytest.fixture(scope="session")
def make_room(speech, tmp_path_factory):
    """Calibrates a layout. The result can also play talkers in it, and measure their error."""

    def make(layout, **options):
        root = tmp_path_factory.mktemp("room")
        folder, path = root / "calibration", root / "room.npz"
        scenes.write_calibration(np.random.default_rng(1), layout, speech[4:], folder, steps=62)
        calibration = calibrate(read_folder(folder), Options(**options))
        save_room(calibration.best.room, path)

        def play(*shares, steps=94, layout=layout):
            """Talkers at these shares of the area's sides. Returns the audio, and their places."""
            xy_m = layout.area_m[0] + np.ptp(layout.area_m, axis=0) * shares
            responses = [scenes.respond(layout, np.append(at_m, layout.height_m)) for at_m in xy_m]
            rng = np.random.default_rng(2)
            wet = scenes.still_talkers(rng, speech[:4], responses, steps=steps)
            return scenes.capture(rng, wet), xy_m @ [1, 1j]

        def error_m(audio, places):
            tracker = Tracker(room=path, talkers=len(places), summary=True)
            tracker.process(audio)
            found = [talker.place for talker in tracker.summary()]
            assert len(found) == len(places)
            return pairing_error(tracker.map.space, places, found)

        return SimpleNamespace(
            layout=layout, folder=folder, path=path, calibration=calibration, play=play, error_m=error_m
        )

    return make


@pytest.fixture(scope="session")
def office(make_room):
    return make_room(replace(layouts.office(np.random.default_rng(0), t60_s=0.3), unlabelled=0))


@pytest.fixture(scope="session")
def board(make_room):
    layout = layouts.board(np.random.default_rng(0), t60_s=0.3)
    return make_room(
        replace(layout, area_m=np.array([[2.0, 2.0], [3.2, 3.2]]), labels_per_side=5, unlabelled=50)
    )


@pytest.fixture(scope="session")
def paper(make_room):
    layout = layouts.paper(np.random.default_rng(0), t60_s=0.2)
    return make_room(replace(layout, labels_per_side=5, unlabelled=40), method="mmgp")


@pytest.fixture
def folder(office, tmp_path):
    """A copy of the office's calibration folder, to spoil."""
    return shutil.copytree(office.folder, tmp_path / "calibration")
