"""CPU, memory and start-up when audio comes as fast as it is taken. Run it on a quiet machine."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import sites, walks
from benchmarks.costs import SCENE_S, TRACK, board_audio, first_line_s, in_blocks, looped
from benchmarks.odas import run_measured, run_odas
from benchmarks.scorecard.bench import Bench
from benchmarks.scorecard.figures import Figure, Row, fact, timing
from voxloc.clock import RATE_HZ
from voxloc.geometry.arrays import load_array

BOARDS = ("respeaker-2mic", "respeaker-usb", "respeaker-6mic", "matrix-voice", "minidsp-uma16")
_REPEATS = 3
_SHORT_S, _BLOCKS_S, _LONG_S = 2, 40, 160
_CPU = "{:.4f}"


def _memory(repeats_mb: np.ndarray) -> Figure:
    return timing(repeats_mb, "{:.0f}", drift=0.03, portable=True)


def _repeat(bench: Bench, board: str, audio: np.ndarray, folder: Path) -> dict[str, float]:
    """ODAS runs between voxloc's runs, so that both meet the same machine. A short run gives the start-up."""
    options = ["--array", board, *(["--model", bench.model] if bench.model else [])]
    short, long = ([*TRACK, folder / f"{seconds}.wav", *options] for seconds in (_SHORT_S, _LONG_S))
    blocks = looped(audio, _BLOCKS_S)
    found = {"blocks": in_blocks(blocks, array=board, model=bench.model)}
    if bench.odaslive:
        mics_m = load_array(board).mics_m
        start, whole = (run_odas(bench.odaslive, a, mics_m).usage for a in (looped(audio, _SHORT_S), blocks))
        found |= {"odas": (whole.cpu_s - start.cpu_s) / (_BLOCKS_S - _SHORT_S), "odas_mb": whole.memory_mb}
    start, whole = run_measured(short), run_measured(long)
    return found | {
        "file": (whole.cpu_s - start.cpu_s) / (_LONG_S - _SHORT_S),
        "mb": whole.memory_mb,
        "tflite": in_blocks(blocks, array=board, model=bench.model, backend="tflite"),
        "first_s": first_line_s(short),
    }


def boards(bench: Bench) -> Iterator[Row]:
    for board in BOARDS:
        audio = bench.cached(board_audio, board, SCENE_S)
        with tempfile.TemporaryDirectory() as folder:
            for seconds in (_SHORT_S, _LONG_S):
                soundfile.write(Path(folder, f"{seconds}.wav"), looped(audio, seconds), RATE_HZ)
            repeats = [_repeat(bench, board, audio, Path(folder)) for _ in range(_REPEATS)]
        found = {name: np.array([repeat[name] for repeat in repeats]) for name in repeats[0]}
        row = f"{audio.shape[1]} microphones"
        cells = {
            "CPU in 32 ms blocks": timing(found["blocks"], _CPU),
            "The same with TFLite": timing(found["tflite"], _CPU),
            "CPU on a file": timing(found["file"], _CPU),
            "Memory, MB": _memory(found["mb"]),
            "First line": timing(found["first_s"], "{:.2f} s", drift=0.2),
        }
        yield Row("Cost of directions", row, cells)
        if bench.odaslive:
            cells = {
                "ODAS's CPU": replace(timing(found["odas"], _CPU), better=None),
                "voxloc's over it, in blocks": timing(
                    found["blocks"] / found["odas"], "{:.2f}", portable=True
                ),
                "On a file": timing(found["file"] / found["odas"], "{:.2f}", portable=True),
                "ODAS's memory, MB": replace(_memory(found["odas_mb"]), better=None),
            }
            yield Row("Cost beside ODAS", row, cells)
    bench.need_odas()


def voices(bench: Bench) -> Iterator[Row]:
    for board in BOARDS:
        audio = bench.cached(board_audio, board, SCENE_S)
        with tempfile.TemporaryDirectory() as folder:
            options = [
                "--array",
                board,
                "--voices",
                folder,
                *(["--model", bench.model] if bench.model else []),
            ]
            runs = []
            for seconds in (_SHORT_S, _BLOCKS_S):
                soundfile.write(wav := Path(folder, "take.wav"), looped(audio, seconds), RATE_HZ)
                runs.append(run_measured([*TRACK, wav, *options]))
        short, long = runs
        blocks = in_blocks(audio, array=board, model=bench.model, voices=True)
        cells = {
            "CPU in 32 ms blocks": timing([blocks], "{:.3f}", drift=0.2),
            "CPU on a file": timing(
                [(long.cpu_s - short.cpu_s) / (_BLOCKS_S - _SHORT_S)], "{:.3f}", drift=0.2
            ),
            "Memory, MB": _memory([long.memory_mb]),
        }
        yield Row("Cost with voices", f"{audio.shape[1]} microphones", cells)


def rooms(bench: Bench) -> Iterator[Row]:
    places = {
        "Office, 4 pairs": sites.office(0),
        "8 pairs": sites.paper(0.3),
        "8 pairs, `mmgp`": sites.paper(0.3, "mmgp"),
        "6-mic board": sites.board(6),
    }
    for name, site in places.items():
        takes, audio = sites.takes(bench, site), looped(sites.walk(bench, site, 1)[0], SCENE_S)
        with tempfile.TemporaryDirectory() as folder:
            room, wav = Path(folder, "room.npz"), Path(folder, "walk.wav")
            started_s = time.process_time()
            sites.calibrate_into(Path(folder), site, takes)
            calibration_s = time.process_time() - started_s
            soundfile.write(wav, audio, RATE_HZ)
            cells = {
                "CPU in 32 ms blocks": timing(
                    [in_blocks(audio, room=room) for _ in range(_REPEATS)], "{:.3f}"
                ),
                "Memory, MB": _memory([run_measured([*TRACK, wav, "--room", room]).memory_mb]),
                "Recordings": fact(len(list(takes.glob("*.wav")))),
                "Calibration, CPU s": timing([calibration_s], "{:.0f}", drift=0.25),
                "Room file, kB": fact(room.stat().st_size / 1000),
            }
        yield Row("Cost of positions", name, cells)


def several_boards(bench: Bench) -> Iterator[Row]:
    recordings = {name: audio[: SCENE_S * RATE_HZ] for name, audio in walks.boards_run(bench, 0)[0].items()}
    with tempfile.TemporaryDirectory() as folder:
        room, takes, started_s = Path(folder, "room.npz"), walks.boards_takes(bench, 0), time.process_time()
        walks.calibrate_boards_into(Path(folder), takes)
        calibration_s = time.process_time() - started_s
        for name, audio in recordings.items():
            soundfile.write(Path(folder, f"{name}.wav"), audio, RATE_HZ)
        sources = [f"{name}={folder}/{name}.wav" for name in recordings]
        cells = {
            "CPU in 32 ms blocks": timing(
                [in_blocks(recordings, room=room) for _ in range(_REPEATS)], "{:.3f}"
            ),
            "Memory, MB": _memory([run_measured([*TRACK, *sources, "--room", room]).memory_mb]),
            "Recordings": fact(len(recordings)),
            "Calibration, CPU s": timing([calibration_s], "{:.0f}", drift=0.25),
            "Room file, kB": fact(room.stat().st_size / 1000),
        }
    yield Row("Cost of positions", "Three 4-mic boards", cells)


PARTS = {"boards": boards, "voices": voices, "rooms": rooms, "several_boards": several_boards}
