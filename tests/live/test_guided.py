"""`voxloc devices`, `check` and `record`."""

import numpy as np
import pytest
import soundfile
from live.scenes import as_captured, share_at, talker, track
from support import angle_between, voxloc, with_hiss

from voxloc import VoxlocError
from voxloc.cli.guided.folder import Plan
from voxloc.cli.guided.orientation import Orientation, default_bearings_deg, find_orientation
from voxloc.cli.guided.takes import Take
from voxloc.geometry.arrays import load_array
from voxloc.maps.rooms.model import DIRECT_STFT
from voxloc_training.rooms.folder import read_folder

BOARD, CARD = "respeaker-usb", "ArrayUAC10"
QUICK = ("--seconds", 1, "--pause", 0)


def test_devices_lists_cards_with_the_presets_that_fit(cards, controls):
    cards.plug("seeed8micvoicec", np.zeros((512, 8)), sample_format="S32_LE")
    cards.plug(CARD, np.zeros((512, 1)))
    cards.plug("Mystery", np.zeros((512, 16)), 48000)
    cards.list_as(controls, "vc4hdmi0", "seeed8micvoicec", CARD, "Mystery")
    result = voxloc("devices", env=cards.environment)
    kit, usb, unknown, _ = result.stdout.split("\n\n")
    assert kit.startswith("alsa:hw:CARD=seeed8micvoicec,DEV=0   Test card 1")
    assert "Channels: 8. Rates: 16000 Hz. Formats: S32_LE" in kit
    assert "--array respeaker-6mic" in kit and "--array respeaker-4mic-linear" in kit
    assert "respeaker-usb needs 6 channels" in usb
    assert "As many channels: minidsp-uma16" in unknown
    assert (result.returncode, result.stderr) == (0, "")


def test_devices_says_when_there_is_no_card(cards, controls):
    cards.list_as(controls)
    assert voxloc("devices", env=cards.environment).stdout.startswith("No sound card")


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turn_deg", [0, 37, 90, 180, 300])
def test_any_turn_and_mirror_is_found(turn_deg, mirrored):
    heard_deg = [
        (bearing - turn_deg) * (-1 if mirrored else 1) % 360 + slip for bearing, slip in ((20, 4), (110, -4))
    ]
    assert find_orientation(load_array(BOARD), (20, 110), heard_deg) == Orientation(turn_deg, mirrored, 65)


def test_a_reversed_line_is_a_half_turn():
    line = load_array("respeaker-4mic-linear")
    assert default_bearings_deg(line) == (45, 135)
    assert find_orientation(line, (45, 135), [47, 133]) == Orientation(0, False, 90)
    assert find_orientation(line, (45, 135), [133, 47]) == Orientation(180, False, 90)


def test_bearings_that_no_turn_explains_are_refused():
    with pytest.raises(VoxlocError, match="no turn or mirror"):
        find_orientation(load_array(BOARD), (0, 90), [10, 20])


def test_check_writes_an_array_that_gives_true_bearings(speech, tmp_path):
    real_m = load_array(BOARD).mics_m[[1, 0, 3, 2]]
    for name, azimuth_deg in (("a.wav", 0), ("b.wav", 90)):
        soundfile.write(tmp_path / name, talker(speech, real_m, azimuth_deg), 16000)
    (tmp_path / "respeaker-usb-checked.toml").write_text("mine")
    result = voxloc("check", "a.wav", "b.wav", "--array", BOARD, cwd=tmp_path)
    assert result.returncode == 0 and "mirrored and rotated by" in result.stdout
    assert (tmp_path / "respeaker-usb-checked.toml").read_text() == "mine"
    assert share_at(track(talker(speech, real_m, 215), tmp_path / "respeaker-usb-checked-2.toml"), 215) > 0.6


def test_check_leads_through_a_cards_channels_and_bearings(cards, speech, tmp_path):
    """The talker is heard at 180° in both takes, since the card plays one scene."""
    audio = as_captured(talker(speech, "respeaker-6mic", 180), "respeaker-6mic")
    audio[:, 3] = 0
    cards.plug("seeed8micvoicec", np.roll(audio, 2, axis=1), sample_format="S32_LE")
    result = voxloc(
        "check",
        "--array",
        "respeaker-6mic",
        "--seconds",
        1.5,
        "--pause",
        0,
        input="\n" * 9,
        env=cards.environment,
    )
    rows = [line.split(maxsplit=3) for line in result.stdout.splitlines() if line[:7].strip().isdigit()]
    assert [row[3] for row in rows] == ["not used"] * 2 + ["ok", "ok", "ok", "dead", "ok", "ok"]
    assert float(rows[2][1]) == pytest.approx(20 * np.log10(audio[:, 0].std()), abs=10)
    assert "Go to 90°" in result.stdout and "shifted by 2" in result.stdout
    assert result.returncode == 1
    assert angle_between(float(result.stderr.split("heard at ")[1].split("°")[0]), 180) < 7.5


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda audio: audio, None),
        (lambda audio: audio / 5000 + 0.1, "is silent"),
        (lambda audio: (audio * 40).clip(-1, 1), "clipped"),
        (lambda audio: audio.clip(-0.03, 0.03), "clipped"),
        (lambda audio: audio[:7000], "shorter"),
        (lambda audio: with_hiss(audio / 100, 0.01), "no speech"),
    ],
)
def test_a_takes_flaw_is_named(speech, spoil, words):
    flaw = Take(spoil(talker(speech, BOARD, 0)), 16000).flaw((0, 1, 2, 3))
    assert words in str(flaw) if words else flaw is None


def hand_made_folder(path, audio, rate_hz=16000):
    soundfile.write(path / "0.wav", audio, rate_hz)
    for index in range(1, 6):
        soundfile.write(path / f"{index}.wav", audio[:rate_hz], rate_hz)
    (path / "Positions.CSV").write_text(
        "file,x_m,y_m\n" + "".join(f"{n}.wav,{n},{n % 2}\n" for n in range(6))
    )
    return path


def test_calibration_reads_all_of_a_wide_recording(tmp_path):
    audio = np.random.default_rng(0).normal(0, 0.05, (4 * 48000, 18))
    folder = read_folder(hand_made_folder(tmp_path, audio, 48000))
    assert len(folder.spectra(0, (0, 17), DIRECT_STFT)) == 4 * 16000 // DIRECT_STFT.hop
    assert not folder.warnings  # noise from a loudspeaker is a good source


def test_calibration_names_the_take_that_record_would_reject(speech, tmp_path):
    audio = with_hiss(talker(speech, BOARD, 40, 1) * (np.arange(16000) < 10000)[:, None])
    hand_made_folder(tmp_path, audio)
    soundfile.write(tmp_path / "3.wav", with_hiss(0 * audio, 0.01), 16000)
    assert [warning.split(". ")[0] for warning in read_folder(tmp_path).warnings] == [
        "No speech stands out from the noise in: 3.wav"
    ]
    (tmp_path / "Positions.CSV").rename(tmp_path / "positions.csv.txt")
    with pytest.raises(VoxlocError, match=r"Save positions\.csv\.txt as CSV under that name"):
        read_folder(tmp_path)


@pytest.mark.parametrize(
    ("width_m", "depth_m", "spots"), [(3, 3, 16), (4, 2.5, 16), (15, 0.5, 6), (0.5, 9, 9)]
)
def test_spots_cover_the_area(width_m, depth_m, spots):
    spots_m = Plan(width_m, depth_m, spots).spots_m()
    assert spots <= len(set(spots_m)) == len(spots_m) <= 1.5 * spots
    assert {(0, 0), (width_m, 0), (0, depth_m), (width_m, depth_m)} <= set(spots_m)


def test_record_rejects_resumes_and_never_overwrites(cards, controls, speech, tmp_path):
    # Every second of this has both speech and a pause, wherever a take begins.
    audio = talker(speech, BOARD, 40, 0.75) * (np.arange(12000) < 8000)[:, None]
    audio = np.hstack((audio[:, :1], with_hiss(audio), 0 * audio[:, :1]))
    folder, options = tmp_path / "room", ("--unlabelled", 1, *QUICK)

    def record(answers, *more):
        return voxloc("record", folder, *options, *more, input=answers, env=cards.environment)

    cards.plug(CARD, audio)
    first = record("big\n3 x 2,5\n\n1.2 0.1\n", "--array", BOARD, "--spots", 6)
    assert first.returncode == 0 and "Stopped" in first.stdout
    kept = {path: path.read_bytes() for path in folder.glob("*.wav")}
    assert len(kept) == 2

    cards.plug(CARD, audio * (np.arange(6) != 2))
    assert "Rejected: channel 2 failed" in record("\nq\n", "--array", BOARD).stdout
    assert "began with --area 3x2.5" in record("", "--array", BOARD, "--area", "2x2").stderr

    cards.plug(CARD, audio)
    last = record("\n" * 5, "--array", BOARD)
    assert "Spot 3 of 6" in last.stdout and "Spot 2" not in last.stdout and "Done" in last.stdout
    assert all(path.read_bytes() == content for path, content in kept.items())
    read = read_folder(folder)
    assert read.marks_m[:, :2].tolist() == [[0, 0], [1.2, 0.1], [3, 0], [3, 2.5], [1.5, 2.5], [0, 2.5]]
    assert (len(read.paths), read.channel_count) == (7, 6)
    assert soundfile.read(folder / "free-001.wav")[0].any(axis=0).tolist() == [0, 1, 1, 1, 1, 0]


def test_record_ends_with_a_walk(cards, speech, tmp_path):
    cards.plug(
        CARD,
        np.pad(
            with_hiss(talker(speech, BOARD, 40, 0.75) * (np.arange(12000) < 8000)[:, None]), ((0, 0), (1, 1))
        ),
    )
    options = ("--array", BOARD, "--area", "2x2", "--spots", 6, "--walk", 1, *QUICK)
    result = voxloc("record", tmp_path, *options, input="s\n" * 6 + "\n", env=cards.environment)
    assert "Not walked yet: y = 0 to 2 m." in result.stdout and "Done" in result.stdout
    assert soundfile.info(tmp_path / "walk-1.wav").duration >= 1


def test_record_takes_every_channel_of_the_only_card(cards, controls, speech, tmp_path):
    cards.plug("Mystery", talker(speech, "matrix-voice", 0), also_channels=2)
    cards.list_as(controls, "Mystery")
    voxloc(
        "record",
        tmp_path / "room",
        "--area",
        "2x2",
        "--seconds",
        2,
        "--pause",
        0,
        input="\n",
        env=cards.environment,
    )
    assert soundfile.info(tmp_path / "room/spot-01.wav").channels == 8


def test_record_leaves_a_folder_made_by_hand_alone(tmp_path):
    (tmp_path / "positions.csv").write_text("file;x_m;y_m\n")
    result = voxloc("record", tmp_path, "--array", BOARD, "--area", "2x2")
    assert result.returncode == 2 and "Name a new folder" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["positions.csv"]
