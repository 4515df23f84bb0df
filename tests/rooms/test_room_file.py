from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import soundfile

from voxloc import Tracker
from voxloc.errors import VoxlocError
from voxloc.maps.rooms.file import load_room

# Written by the first release, and never to be made again: every later release must read them.
VERSION_1 = Path(__file__).parent / "version-1"


@pytest.mark.parametrize(("name", "within_m"), [("direct", 0.1), ("fingerprints", 0.1), ("mmgp", 0.2)])
def test_version_1_files_still_place_their_talker(name, within_m):
    tracker = Tracker(room=VERSION_1 / f"{name}.npz", talkers=1, summary=True)
    tracker.process(soundfile.read(VERSION_1 / "talker.flac")[0])
    assert abs(tracker.summary()[0].place - (2.27 + 2.53j)) < within_m


@pytest.mark.parametrize(
    ("name", "part"), [("office", "direct"), ("board", "fingerprints"), ("paper", "centroids")]
)
def test_round_trip(name, part, request):
    fixture = request.getfixturevalue(name)
    before, after = fixture.calibration.best.room, load_room(fixture.path)
    assert (after.channels, after.pairs) == (before.channels, before.pairs)
    np.testing.assert_allclose(astuple(after.floor), astuple(before.floor), rtol=1e-6)
    for read, written in zip(astuple(getattr(after, part)), astuple(getattr(before, part)), strict=True):
        np.testing.assert_allclose(read, written, rtol=1e-3, atol=0.006)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "mics_m": 0}, "room format 3.*Upgrade"),
        ({"boards": "[{}]"}, "damaged"),
        ({"format": "model"}, "another kind of file"),
        ({"mics_m": np.full((8, 3), np.nan)}, "mics_m is out of range"),
        ({"mics_m": np.zeros((7, 3))}, "mics_m has the wrong shape"),
        ({"links": np.array([[0, 8]])}, "links is out of range"),
        ({"grid_shape": [6000, 6000]}, "grid has a wrong size"),
        ({"stft": [512, 256, 3, 117]}, "STFT"),
        ({"channels": np.array([{}], object)}, "damaged"),
    ],
)
def test_a_wrong_file_is_explained(office, tmp_path, change, message):
    with np.load(office.path) as file:
        np.savez(tmp_path / "room.npz", **(dict(file) | change))
    with pytest.raises(VoxlocError, match=message):
        load_room(tmp_path / "room.npz")


def test_damage_is_refused_or_harmless(office, tmp_path):
    intact, path, rng = office.path.read_bytes(), tmp_path / "room.npz", np.random.default_rng(0)
    mics_m, refused = load_room(office.path).direct.mics_m, 0
    for trial in range(300):
        data = bytearray(intact[: rng.integers(1, len(intact))] if trial % 10 == 0 else intact)
        data[rng.integers(len(data))] ^= int(rng.integers(1, 256))
        path.write_bytes(data)
        try:
            np.testing.assert_array_equal(load_room(path).direct.mics_m, mics_m)
        except VoxlocError:
            refused += 1
    assert refused > 150
