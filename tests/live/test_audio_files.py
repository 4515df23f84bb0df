import io
import json
import os
import signal
import struct
import subprocess
import threading
from contextlib import closing

import numpy as np
import pytest
import soundfile
import soxr
from live.scenes import read_lines, running, share_at, talker, track
from support import voxloc

from voxloc import VoxlocError
from voxloc.sources import wav
from voxloc.sources.files import FileSource

BOARD = "respeaker-usb"
AUDIO = np.random.default_rng(0).integers(-100, 100, (3001, 3)) / 128


def encoded(audio=AUDIO, rate_hz=16000, subtype="PCM_16", kind="WAV", endian="FILE"):
    file = io.BytesIO()
    soundfile.write(file, audio, rate_hz, subtype, endian, kind)
    return file.getvalue()


def with_lengths(content, riff_bytes, data_bytes):
    at = content.index(b"data") + 4
    return (
        content[:4]
        + struct.pack("<I", riff_bytes)
        + content[8:at]
        + struct.pack("<I", data_bytes)
        + content[at + 4 :]
    )


@pytest.fixture(params=["file", "pipe"])
def decode(request, tmp_path):
    def read(content):
        path = tmp_path / "audio"
        if request.param == "pipe":
            os.mkfifo(path)
            threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
        else:
            path.write_bytes(content)
        with closing(FileSource(str(path))) as source:
            return np.concatenate([np.zeros((0, source.channels)), *source.blocks()])

    return read


@pytest.mark.parametrize(
    ("subtype", "kind", "endian"),
    [
        (subtype, "WAV", "FILE")
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")
    ]
    + [
        ("PCM_24", "WAV", "BIG"),
        ("FLOAT", "WAV", "BIG"),
        ("PCM_24", "WAVEX", "FILE"),
        ("PCM_24", "RF64", "FILE"),
    ],
)
def test_every_form_of_wav_decodes(decode, subtype, kind, endian):
    content = encoded(subtype=subtype, kind=kind, endian=endian)
    np.testing.assert_allclose(decode(content), AUDIO, atol=0.02 if subtype == "ULAW" else 1e-4)


@pytest.mark.parametrize(
    ("riff_bytes", "data_bytes"),
    [(0, 0), (36, 0), (636, 600), (10**6 + 36, 10**6), (0x80000024, 0x80000000), (2**32 - 1, 2**32 - 1)],
    ids=["zeros", "empty", "stale", "too much", "arecord", "ffmpeg"],
)
def test_a_wrong_length_in_the_header_loses_nothing(decode, riff_bytes, data_bytes):
    cut_mid_frame = with_lengths(encoded(), riff_bytes, data_bytes) + b"\1\2\3"
    np.testing.assert_array_equal(decode(cut_mid_frame), AUDIO)


@pytest.mark.parametrize(
    ("tail", "counted"), [(b"bext\x40\0\0\0", True), (b"ID3\4", False), (b"LIST", False)]
)
def test_what_follows_the_samples_is_not_audio(decode, tail, counted):
    content = encoded() + tail + bytes(64)
    lengths = (len(content) - 8 if counted else AUDIO.size * 2 + 36, AUDIO.size * 2)
    np.testing.assert_array_equal(decode(with_lengths(content, *lengths)), AUDIO)


def test_a_stream_runs_on_past_the_length_in_its_header():
    class Endless(io.RawIOBase):
        header = io.BytesIO(with_lengths(encoded(np.zeros((0, 8)), subtype="DOUBLE"), 0x80000024, 0x80000000))

        def read(self, count):
            return self.header.read(count) or bytes(count)

    stream = Endless()
    with wav.open_wav(stream, stream.read(4)) as file:
        block = np.empty((2**14, 8))
        assert all(len(file.read(out=block)) == len(block) for _ in range(2**11 + 2))


@pytest.mark.parametrize(
    "content",
    [b"", b"RIFF", b"not audio, just words" * 9, encoded()[:30], encoded().replace(b"fmt ", b"junk")],
)
def test_what_is_not_audio_is_refused(decode, content):
    with pytest.raises(VoxlocError, match="audio"):
        decode(content)


def test_damaged_headers_never_crash(tmp_path):
    rng, content, decoded = np.random.default_rng(0), encoded(kind="RF64"), 0
    for _ in range(300):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(110, size=2)] = rng.integers(256, size=2)
        (tmp_path / "a.wav").write_bytes(damaged.tobytes())
        try:
            with closing(FileSource(str(tmp_path / "a.wav"))) as source:
                decoded += sum(map(len, source.blocks())) > 0
        except VoxlocError:
            pass
    assert 50 < decoded < 300


@pytest.mark.parametrize(("rate_hz", "subtype", "kind"), [(44100, "PCM_24", "FLAC"), (48000, "FLOAT", "WAV")])
def test_other_rates_and_forms_give_the_same_talker(speech, tmp_path, rate_hz, subtype, kind):
    audio = talker(speech, BOARD, 123)
    (tmp_path / "a").write_bytes(encoded(soxr.resample(audio, 16000, rate_hz), rate_hz, subtype, kind))
    lines = [
        json.loads(line) for line in voxloc("track", tmp_path / "a", "--array", BOARD).stdout.splitlines()
    ]
    frames = track(audio, BOARD)
    assert [line["t"] for line in lines] == [frame.t for frame in frames]
    assert share_at(lines, 123) == pytest.approx(share_at(frames, 123), abs=0.05)
    assert share_at(lines, 123) > 0.6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_standard_input_is_tracked_as_it_arrives_and_a_signal_ends_it(speech, number):
    content = with_lengths(encoded(talker(speech, BOARD, 123, 10 * 0.032)), 0, 0)
    with running("track", "-", "--array", BOARD, stdin=subprocess.PIPE) as process:
        process.stdin.write(content)
        process.stdin.flush()
        assert read_lines(process, 7)[-1]["t"] == pytest.approx(6.5 * 0.032)
        process.send_signal(number)
        assert process.wait() == 0
        assert (len(process.stdout.readlines()), process.stderr.read()) == (3, b"")


def test_a_closed_pipe_is_a_quiet_exit(speech, tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(np.tile(talker(speech, BOARD, 123), (15, 1))))
    with running("track", tmp_path / "a.wav", "--array", BOARD) as process:
        read_lines(process, 1)
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")
