from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from support import SPEECH

from voxloc.cli import main
from voxloc.maps.rooms.file import load_room
from voxloc.maps.rooms.grid import cells_m, path_differences_m
from voxloc_training.rooms import layouts
from voxloc_training.rooms.report import describe


def run(folder, *options):
    return main(["calibrate", str(folder), "-o", str(folder.parent / "room.npz"), *options])


def rewrite(folder, change):
    header, *lines = (folder / "positions.csv").read_text().splitlines()
    rows = [line.split(",") for line in lines]
    change(rows)
    (folder / "positions.csv").write_text("\n".join([header, *map(",".join, rows)]))


def test_finds_the_pairs_and_their_geometry(office):
    room, layout = office.calibration.best.room, office.layout
    assert room.pairs == layout.pairs
    assert room.error_m < 0.05
    assert not office.calibration.suspects
    assert len(room.direct.links) == 24
    true_m = layout.mics_m - (0, 0, layout.height_m)
    fitted, true = (
        path_differences_m(m, room.direct.links, cells_m(room.floor)) for m in (room.direct.mics_m, true_m)
    )
    assert np.abs(fitted * 343 / room.direct.sound_m_per_s - true).mean() < 0.015


def test_nine_noise_labels_are_enough(make_room, office):
    room = make_room(replace(office.layout, labels_per_side=3, spoken_labels=False))
    assert room.error_m(*office.play((0.2, 0.3), (0.7, 0.8))) < 0.06


def test_a_blocked_pair_is_named_and_survived(make_room, office):
    room = make_room(replace(office.layout, blocked=(4, 5)), pairs=office.layout.pairs)
    assert "Pair 4-5 is no use" in describe(room.calibration)
    assert room.calibration.useless_pairs.tolist() == [2]
    assert room.error_m(*room.play((0.2, 0.3), (0.7, 0.8))) < 0.1


def test_a_board_gets_its_range_from_fingerprints(board):
    calibration = board.calibration
    assert calibration.best.name == "direct with fingerprints"
    assert len(calibration.rig.pairs) == 8
    true_m = board.layout.draw_talkers_m(np.random.default_rng(1), 50, apart_m=0)[:, :2]
    assert np.linalg.norm(calibration.best.points_m - true_m, axis=1).mean() < 0.08
    assert board.error_m(*board.play((0.3, 0.25), (0.8, 0.85))) < 0.1


def test_two_mistyped_points_are_named_and_left_out(folder, capsys):
    def mistype(rows):
        rows[2][1] = str(float(rows[2][1]) + 1)
        rows[9][2] = str(float(rows[9][2]) * 100)

    rewrite(folder, mistype)
    assert run(folder, "--plot", str(folder / "plot.png")) == 0
    mistyped = [
        line.split(" looks")[0] for line in capsys.readouterr().out.splitlines() if "looks mistyped" in line
    ]
    assert sorted(mistyped) == ["mark002.wav (line 4)", "mark009.wav (line 11)"]
    assert load_room(folder.parent / "room.npz").error_m < 0.05
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_shuffled_labels_are_refused_and_the_old_room_stays(folder, capsys):
    def shuffle(rows):
        for row, name in zip(rows, np.random.default_rng(0).permutation([r[0] for r in rows]), strict=True):
            row[0] = name

    rewrite(folder, shuffle)
    old = (Path(__file__).parent / "version-1/direct.npz").read_bytes()
    (folder.parent / "room.npz").write_bytes(old)
    assert run(folder) == 1
    assert "no better than guessing the centre" in capsys.readouterr().err
    assert (folder.parent / "room.npz").read_bytes() == old


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path, audio: path.unlink(), "line 5: mark003.wav is missing"),
        (lambda path, audio: path.write_text("no audio"), "mark003.wav (line 5) cannot be read"),
        (lambda path, audio: soundfile.write(path, 0 * audio, 16000), "mark003.wav (line 5) is silent"),
        (
            lambda path, audio: soundfile.write(path, audio[:, :6], 16000),
            "mark003.wav (line 5) has 6 channels",
        ),
    ],
)
def test_a_bad_recording_is_named(folder, capsys, spoil, message):
    spoil(folder / "mark003.wav", soundfile.read(folder / "mark003.wav")[0])
    assert run(folder) == 1
    assert message in capsys.readouterr().err


def test_other_rates_spare_channels_and_loose_names_give_the_same_room(office, folder, capsys):
    for path in folder.glob("*.wav"):
        audio = np.pad(soundfile.read(path)[0], ((0, 0), (1, 0)))
        gain = 30 if path.stem == "mark005" else 1
        soundfile.write(path, (gain * soxr.resample(audio, 16000, 24000)).clip(-1, 1), 24000)

    def loosen(rows):
        for row in rows:
            row[0] = row[0].upper().removesuffix(".WAV")

    rewrite(folder, loosen)
    assert run(folder) == 0
    printed = capsys.readouterr()
    assert "Clipped, which costs accuracy: mark005.wav." in printed.err
    assert "Channel 0 is in no pair" in printed.out
    room = load_room(folder.parent / "room.npz")
    assert room.channels == tuple(range(1, 9))
    np.testing.assert_allclose(room.direct.mics_m[:, :2], office.layout.mics_m[:, :2], atol=0.15)


@pytest.mark.parametrize(
    "options",
    [("--pairs", "0-1,x"), ("--pairs", "0-0"), ("--pairs", "0-8"), ("--epsilon", "5000"), ("-o", "a.wav")],
)
def test_wrong_options_exit_with_two(folder, options):
    assert run(folder, *options) == 2


def test_simulated_layout_calibrates_and_scores(tmp_path, capsys):
    mics = layouts.office(np.random.default_rng(3)).mics_m[:6].round(3).tolist()
    layout = tmp_path / "mine.toml"
    text = f"room_m = [6.5, 5, 2.7]\nmics = {mics}\narea_m = [[2, 1.5], [4, 3]]\n"
    text += "t60_s = 0.2\nlabels_per_side = 3\n"
    layout.write_text(text)
    trial = tmp_path / "trial"
    simulate = ["simulate", "room", str(trial), "--speech", str(SPEECH), "--layout", str(layout)]
    assert main([*simulate, "--scenes", "1", "--seconds", "2", "--speed", "0.3"]) == 0
    assert run(trial / "calibration") == 0
    assert load_room(trial / "room.npz").error_m < 0.1  # mouths miss their marks by 5 cm
    assert soundfile.info(trial / "scene-000.wav").channels == 6
    assert main(simulate) == 1
    assert "is not empty" in capsys.readouterr().err
    layout.write_text(text.replace("6.5", "3"))
    assert main([*simulate[:2], str(tmp_path / "other"), *simulate[3:]]) == 1
    assert "not inside the room" in capsys.readouterr().err
