"""Several boards in one room, each on its own clock."""

import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from live.cards import Cards, build
from support import voxloc, with_hiss

from voxloc import Tracker, VoxlocError
from voxloc.audio.boards.front import BoardsFront
from voxloc.audio.boards.lag import find_lag
from voxloc.audio.front import Step
from voxloc.cli import main
from voxloc.geometry.arrays import as_array, load_array
from voxloc.geometry.boards import Board, read_devices
from voxloc.maps.rooms.file import load_room
from voxloc_export.room_file import save_room
from voxloc_training.rooms import lived_in, scenes
from voxloc_training.rooms.devices import simulated
from voxloc_training.rooms.devices.folder import Walk
from voxloc_training.rooms.devices.gaps import measure_gaps
from voxloc_training.rooms.devices.poses import Guess
from voxloc_training.rooms.devices.sightings import Sightings
from voxloc_training.rooms.devices.wiring import wire

# Runs the command with udev's list of ports in the folder that the first argument names.
WITH_PORTS = (
    "import sys, pathlib; from voxloc import cli; from voxloc.sources import ports; "
    "ports.PORTS = pathlib.Path(sys.argv[1]); sys.exit(cli.main(sys.argv[2:]))"
)


@pytest.fixture(scope="module")
def three(speech, tmp_path_factory):
    """A calibrated office, and 8 s of one talker in it."""
    rng, root = np.random.default_rng(3), tmp_path_factory.mktemp("boards")
    boards = simulated.office(rng)
    boards = boards._replace(layout=replace(boards.layout, room=replace(boards.layout.room, t60_s=0.35)))
    room = lived_in.LivedIn(boards.layout, np.zeros((0, 2, 3)))
    simulated.write_calibration(rng, boards, room, speech, root / "walk", 60)
    assert (
        main(
            ["calibrate", str(root / "walk"), "-o", str(root / "room.npz"), "--plot", str(root / "plan.png")]
        )
        == 0
    )
    mouth_m = np.append(boards.layout.area_m.mean(axis=0) + np.array([0.6, 0.3]), 1.5)
    audio, _ = room.record(rng, [lived_in.Source(scenes.draw_voices(rng, speech, 1, 250)[0], mouth_m)])
    return SimpleNamespace(
        boards=boards, root=root, path=root / "room.npz", audio=audio, place=complex(*mouth_m[:2])
    )


def recorded(three, apart_s=0.0, times=1):
    return three.boards.recordings(np.random.default_rng(0), np.tile(three.audio, (times, 1)), apart_s)


def share_right(lines, place):
    places = [complex(one["x_m"], one["y_m"]) for line in lines for one in line["talkers"]]
    return sum(abs(found - place) < 0.3 for found in places) / max(len(places), len(lines))


def test_one_walk_places_and_turns_every_board(three):
    room = load_room(three.path)
    true_m = three.boards.layout.mics_m[:, :2] @ [1, 1j]
    found_m = room.direct.mics_m[:, :2] @ [1, 1j]
    assert np.abs(found_m - true_m).max() < 0.15
    assert np.abs(np.angle((found_m[2::4] - found_m[::4]) / (true_m[2::4] - true_m[::4]), deg=True)).max() < 4
    assert (three.root / "plan.png").stat().st_size > 10_000


def test_files_that_start_seconds_apart_are_tracked_from_a_settings_file(three, tmp_path):
    for (name, audio), rate_hz in zip(recorded(three, 2.0, 2).items(), (16000, 16000, 48000), strict=True):
        soundfile.write(tmp_path / f"{name}.flac", soxr.resample(audio, 16000, rate_hz), rate_hz)
    sources = [f"{name}={name}.flac" for name in reversed(three.boards.names)]
    (tmp_path / "settings.toml").write_text(
        f"room = {json.dumps(str(three.path))}\nsource = {json.dumps(sources)}"
    )
    result = voxloc("track", "--config", tmp_path / "settings.toml", "--voices", tmp_path / "voices")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert share_right(lines[70:430], three.place) > 0.7, result.stderr
    assert not any("health" in line for line in lines), result.stderr
    assert any((tmp_path / "voices").iterdir())


def test_a_board_that_is_unplugged_is_named_and_rejoins(three):
    tracker, audio, frames = Tracker(room=three.path), recorded(three, times=3), []
    for start in range(0, 22 * 16000, 4000):
        blocks = {name: own[start : start + 4000] for name, own in audio.items()}
        if 6 * 16000 <= start < 10 * 16000:
            del blocks["shelf"]
        frames += tracker.process(blocks)
    without, after = (
        [frame for frame in frames if low < frame.t < high] for low, high in ((6.5, 9.5), (16, 22))
    )
    assert all("shelf delivers no audio" in frame.health[0] for frame in without)
    assert not any(frame.findings for frame in after)
    for some in (without, after):
        assert share_right([frame.to_dict() for frame in some], three.place) > 0.6


def test_exchanged_boards_are_named_and_give_no_positions(three):
    audio = recorded(three, times=2)
    frames = Tracker(room=three.path).process(audio | {"desk": audio["shelf"], "shelf": audio["desk"]})
    assert "desk and shelf seem to be exchanged" in frames[-1].health[0]
    assert not any(frame.talkers for frame in frames[-100:])


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["desk=a.wav", "shelf=b.wav"], "Name the source of each once"),
        (["a.wav", "b.wav", "c.wav"], "desk=SOURCE shelf=SOURCE sideboard=SOURCE"),
        (["desk=a.wav", "shelf=./a.wav", "sideboard=c.wav"], "same source"),
        (["desk=a.wav", "shelf=b.wav", "sideboard=alsa:hw:1"], "a file for every board"),
    ],
)
def test_wrong_sources_are_explained(three, sources, message, capsys):
    assert main(["track", *sources, "--room", str(three.path)]) == 2
    assert message in capsys.readouterr().err


def test_a_walk_that_the_boards_do_not_share_is_refused(three, tmp_path, capsys):
    for name in three.boards.names:
        audio = soundfile.read(three.root / f"walk/{name}.wav", 160_000)[0]
        soundfile.write(tmp_path / f"{name}.wav", audio[::-1] if name == "shelf" else audio, 16000)
    shutil.copy(three.root / "walk/devices.toml", tmp_path)
    assert main(["calibrate", str(tmp_path), "-o", str(tmp_path / "room.npz")]) == 1
    assert "shelf shares no speech" in capsys.readouterr().err


@pytest.fixture
def plugged(tmp_path):
    """Cards by number. `plug` gives each number's audio, and the port that it is in."""
    (tmp_path / "ports").mkdir()
    cards = Cards(tmp_path, build("card.c", tmp_path))
    cards.list_as(build("controls.c", tmp_path), "ArrayUAC10", "ArrayUAC10_1", "ArrayUAC10_2")

    def plug(number, port, audio):
        cards.plug(str(number), audio)
        (tmp_path / "ports" / port).symlink_to(f"../controlC{number}")

    def start(*args):
        command = [sys.executable, "-c", WITH_PORTS, tmp_path / "ports", *map(str, args)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=cards.environment, text=True, **pipes)

    return SimpleNamespace(plug=plug, start=start, cards=cards)


def test_live_boards_are_found_by_their_ports_whatever_their_numbers(three, plugged, tmp_path):
    room, audio = load_room(three.path), recorded(three)
    noted = tuple(
        replace(one, source=f"alsa:hw:{at}", port=f"usb-{one.name}") for at, one in enumerate(room.boards)
    )
    save_room(replace(room, boards=noted), tmp_path / "room.npz")
    for number, name in enumerate(("shelf", "sideboard", "desk")):
        plugged.plug(number, f"usb-{name}", audio[name])
    with plugged.start("track", "--room", tmp_path / "room.npz", "--latency-ms", 2000) as process:
        lines = [json.loads(process.stdout.readline()) for _ in range(150)]
        plugged.cards.unplug("0")
        later = [json.loads(process.stdout.readline()) for _ in range(50)]
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert share_right(lines[40:], three.place) > 0.6
    assert "shelf delivers no audio" in later[-1]["health"][0]
    stale = [f"{one.name}={one.source}" for one in noted]
    assert (
        "where shelf was at calibration"
        in plugged.start("track", *stale, "--room", tmp_path / "room.npz").communicate()[1]
    )


def test_record_asks_for_two_places_and_takes_one_walk(speech, plugged, tmp_path):
    for number in range(3):
        plugged.plug(number, f"usb-{number}", with_hiss(np.tile(0.03 * speech[0][:, None], 6), seed=number))
    sources = ("desk=alsa:hw:0", "Side board=alsa:hw:1", "shelf=alsa:hw:2")
    process = plugged.start("record", tmp_path / "walk", *sources, "--walk", 2, "--pause", 0)
    output, errors = process.communicate("0,9 1\nover there\n4.9 0.9\n\n")
    assert "Done" in output, output + errors
    found = [(one.name, one.xy_m, one.port) for one in read_devices(tmp_path / "walk/devices.toml")]
    assert found == [
        ("desk", 0.9 + 1j, "usb-0"),
        ("Side board", 4.9 + 0.9j, "usb-1"),
        ("shelf", None, "usb-2"),
    ]
    assert soundfile.info(tmp_path / "walk/Side board.wav").duration == pytest.approx(2, abs=0.1)


def test_reverberation_gives_the_distances_between_boards_and_their_clocks():
    rng, array = np.random.default_rng(0), load_array("respeaker-usb")
    true = np.array([[0, 0, 0, 0, 0, 0], [1.6, 0, 0, 0, 21, 0], [0.6, 1.4, 0, 0, -33, 0]], float)
    mics_m = (true[:, None, :3] + array.mics_m).reshape(-1, 3)
    # Diffuse sound, in bursts that die away.
    frequencies_hz = np.fft.rfftfreq(4096, 1 / 16000)[:, None, None]
    coherence = np.sinc(2 * frequencies_hz * np.linalg.norm(mics_m[:, None] - mics_m, axis=2) / 343)
    spectra = np.linalg.cholesky(coherence + 1e-4 * np.eye(12)) @ (
        rng.standard_normal((2049, 12, 150, 2)) @ [1, 1j]
    )
    spectra *= np.exp(-2j * np.pi * frequencies_hz * true[:, 4].repeat(4)[:, None] / 16000)
    audio = np.fft.irfft(spectra, axis=0).transpose(2, 0, 1) * np.exp(-np.arange(4096)[:, None] / 3000)
    audio = audio.astype("f").reshape(-1, 512, 12)
    steps = [
        Step(at, each, each[:, :0], np.ones(12, bool), shifts=(0, 0, 0)) for at, each in enumerate(audio)
    ]
    boards = tuple(Board("b", array, used=(0, 1, 2, 3), xy_m=place) for place in (0, 1.6, None))
    walk = Walk(boards, wire([array.mics_m] * 3), steps, [], [])
    rough = true + np.array([[0] * 6, [0, 0, 0, 0, 15, 0], [0.3, -0.2, 0, 0, -20, 0]])
    sightings = Sightings(np.array([19.0]), None, None, np.zeros((1, 3)))
    (found,) = measure_gaps(walk, sightings, Guess(rough, None), 1)
    np.testing.assert_allclose(found.poses[:, :2], true[:, :2], atol=0.04)
    np.testing.assert_allclose(found.poses[:, 4], true[:, 4], atol=1.5)


@pytest.mark.parametrize("lag", [-70_000, -300, 0, 4321])
def test_the_lag_between_two_recordings_is_found(speech, lag):
    sound = np.concatenate(speech)
    first, second = (
        with_hiss(0.03 * sound[start:][: 512 * 300], seed=start) for start in (80_000, 80_000 - lag)
    )
    assert find_lag(first, second, 96_000) == pytest.approx(lag, abs=32)
    assert find_lag(first, second[::-1].copy(), 96_000) is None


def test_a_drifting_board_is_slipped_back_into_step(speech):
    array = as_array([[0.03, 0], [-0.03, 0]])
    front = BoardsFront([Board(name, array, used=(0, 1)) for name in "ab"], 16000)
    sound = with_hiss(np.tile(0.03 * np.resize(np.concatenate(speech), 60 * 16000)[:, None], 2))
    fast = soxr.resample(sound, 16000, 16000 * (1 + 400e-6))
    steps = front.process({"a": sound, "b": fast[8000:]})
    assert [step.number for step in steps] == list(range(len(steps)))
    assert all(abs(step.shifts[1] + 8000 - 400e-6 * 512 * step.number) < 260 for step in steps[2:])
    assert steps[-1].shifts[1] > steps[2].shifts[1]


@pytest.mark.parametrize(
    "preset", ["respeaker-2mic", "respeaker-usb", "respeaker-4mic-linear", "minidsp-uma16"]
)
def test_any_board_is_wired_within_the_limits(preset):
    used, pairs, links = wire([load_array(preset).mics_m] * 4)
    assert np.unique(pairs).tolist() == list(range(sum(map(len, used))))
    assert len(pairs) <= 24 and 6 < len(links) <= 24


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[a]\narray = "ps3-eye"', "2 to 4 boards"),
        ('[a]\narray = "ps3-eye"\nxy = [1, 2]\n[b]\narray = "ps3-eye"', "Did you mean 'xy_m'"),
        ('[a]\narray = "ps3-eye"\nxy_m = [0,9, 1,0]\n[b]\narray = "ps3-eye"', "decimal points"),
        ('["../a"]\narray = "ps3-eye"\n[b]\narray = "ps3-eye"', "a board's name"),
        ("[a]\narray = “ps3-eye”", "straight quotes"),
    ],
)
def test_a_mistyped_list_of_boards_is_explained(tmp_path, text, message):
    (tmp_path / "devices.toml").write_text(text)
    with pytest.raises(VoxlocError, match=message):
        read_devices(tmp_path / "devices.toml")
