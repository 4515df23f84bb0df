"""The bundled model hears voices and nothing else, from any height, on wide arrays too."""

from pathlib import Path

import numpy as np
import pytest
from support import angle_between, plane_wave, with_hiss

from voxloc import Tracker, VoxlocError
from voxloc.audio.front import Step
from voxloc.audio.spectra import Stft
from voxloc.clock import untimed
from voxloc.geometry.arrays import MicArray, load_array
from voxloc.maps.choose import open_map
from voxloc_training.simulation import noise
from voxloc_training.simulation.geometry import Shoebox, random_array
from voxloc_training.simulation.stage import Stage

USB = load_array("respeaker-usb")


def melody(rng, samples):
    """Plucked notes."""
    time_s = np.arange(4000) / 16000
    partials = np.arange(1, 9)[:, None]
    pitches_hz = 220 * 2 ** (rng.integers(0, 15, samples // 4000) / 12)
    notes = [
        (np.sin(2 * np.pi * pitch * partials * time_s) * np.exp(-5 * partials * time_s) / partials).sum(
            axis=0
        )
        for pitch in pitches_hz
    ]
    return 2 * np.concatenate(notes)


def tracked(audio, mics_m):
    return Tracker(MicArray(mics_m, tuple(range(len(mics_m))))).process(with_hiss(audio.astype(np.float32)))


def share_near(frames, azimuth_deg):
    return np.mean([any(angle_between(t.azimuth_deg, azimuth_deg) <= 7.5 for t in f.talkers) for f in frames])


@pytest.mark.parametrize("sound", [melody, noise.beeps, noise.keyboard, noise.dishes])
def test_another_sound_is_on_its_own_map_and_is_no_talker(sound):
    audio = with_hiss(plane_wave(sound(np.random.default_rng(1), 64000), USB.mics_m, 100, 30))
    directions = open_map(USB, None, 3, "onnx", None, untimed, sounds=True)
    rows = directions.process(
        Stft(directions.stft, 4).process(audio[: 124 * 512]), Step.before_audio(4), None
    )
    assert np.mean([row.scores.max() > 0.45 for row in rows]) < 0.03
    loudest = max(rows[60:], key=lambda row: row.sounds.max())
    assert (loudest.sounds.argmax(), loudest.sounds.max() > 0.5) == (20, True)
    assert loudest.sound_elevations_deg[20] == pytest.approx(30, abs=6)


@pytest.mark.parametrize("sound", [noise.beeps, noise.keyboard, noise.dishes])
def test_a_talker_is_told_from_a_sound_beside_them(speech, sound):
    other = plane_wave(0.5 * sound(np.random.default_rng(2), 64000), USB.mics_m, 250)
    frames = tracked(plane_wave(speech[0][:64000], USB.mics_m, 40) + other, USB.mics_m)
    assert share_near(frames, 40) > 0.8
    assert share_near(frames, 250) < 0.2


def test_a_talker_straight_above_is_one_talker(speech):
    frames = tracked(plane_wave(speech[0][:64000], USB.mics_m, 0, 90), USB.mics_m)
    assert np.mean([len(frame.talkers) == 1 for frame in frames]) > 0.8
    assert min(talker.elevation_deg for frame in frames[20:] for talker in frame.talkers) > 80
    assert len({talker.id for frame in frames[20:] for talker in frame.talkers}) == 1


def test_a_level_talker_joins_one_overhead_and_then_has_the_floor(speech):
    above = plane_wave(np.pad(speech[0][:64000], (0, 32000)), USB.mics_m, 0, 90)
    frames = tracked(
        above + plane_wave(np.pad(speech[2][:64000], (32000, 0)), USB.mics_m, 130, 20), USB.mics_m
    )

    def share(some, lowest_deg, highest_deg):
        return np.mean([any(lowest_deg < t.elevation_deg < highest_deg for t in f.talkers) for f in some])

    assert min(share(frames[80:120], 75, 91), share(frames[80:120], 10, 30)) > 0.6
    assert share(frames[140:], 10, 30) > 0.8
    assert share(frames[140:], 30, 91) == 0


@pytest.mark.parametrize("count", [2, 3, 4, 8])
def test_a_near_talker_at_a_wide_array_is_one_talker(speech, count):
    rng = np.random.default_rng(count)
    mics_m, room = random_array(rng, count, 0.95, "ring"), Shoebox(np.array([6.0, 5, 2.7]), 0.3)
    stage = Stage(rng, room, np.array([2.8, 2.4, 1.2]), mics_m, 0.0, furnished=False)
    azimuth_deg = Tracker(MicArray(mics_m, tuple(range(count)))).map.space.start_deg + 108
    place_m = room.around(stage.centre_m, np.array([azimuth_deg]), 1.2, 0 if count == 2 else 20)
    frames = tracked(0.02 * stage.hear(speech[0][: 100 * 512], place_m).T, mics_m)
    assert share_near(frames, azimuth_deg) > 0.8
    assert np.mean([len(frame.talkers) > 1 for frame in frames]) < 0.2


def test_a_model_without_a_mask_refuses_to_report_sounds():
    model = Path(__file__).with_name("format-2") / "model.voxloc"
    with pytest.raises(VoxlocError, match="knows no other sounds"):
        Tracker(USB, model=model, sounds=True)
