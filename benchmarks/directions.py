"""Scores voxloc's directions, and its peers', on the same scenes. Exits with 1 if a target is missed.

DATA holds speech/test, rirs and recordings; docs/results.md describes them.
A peer is given, for each set of scenes, whichever of its settings scores best on that set.
ODAS's CPU here includes its start-up for each scene; speed.py compares CPU fairly.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import direction_scenes as sets
import direction_systems as systems
import numpy as np
import soundfile
from direction_systems import CIRCLE, Result, System
from tqdm import tqdm

from voxloc.clock import RATE_HZ, STEP_SAMPLES
from voxloc.directions.map import TRACKING
from voxloc.truth import Truth
from voxloc_training.scoring import Tally, distances, pair_up, score_known_count, score_tracks
from voxloc_training.simulation.corpus import load_clips
from voxloc_training.simulation.mixer import Scene

SUMMARY_TOLERANCE_DEG = 10.0
# Each set's share of --scenes.
SHARES = {sets.simulated: 1, sets.measured: 0.2, sets.solid: 0.2, sets.crossing: 0.1, sets.triangle: 0.1}


@dataclass
class Score:
    tracked: Tally
    known: Tally
    summary: Tally
    cpu_s: float = 0.0
    audio_s: float = 0.0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(mine + vars(other)[name] for name, mine in vars(self).items()))


def score(scene: Scene, result: Result) -> Score:
    truth = scene.truth
    if result.maps is None:
        counts = truth.speaking.sum(axis=0)
        ranked = (sorted(talkers, key=lambda talker: -talker.confidence) for talkers in result.reports)
        known = score_tracks(
            truth, [best[:count] for best, count in zip(ranked, counts, strict=False)], CIRCLE
        )
    else:
        known = score_known_count(truth, result.maps, CIRCLE, TRACKING.separation)
    distance = distances(CIRCLE, truth.places[:, -1].tolist(), [talker.place for talker in result.summary])
    pairs = pair_up(distance, SUMMARY_TOLERANCE_DEG)
    hits, error = len(pairs), sum(distance[pair] for pair in pairs)
    summary = Tally(hits, distance.shape[1] - hits, distance.shape[0] - hits, error)
    return Score(
        score_tracks(truth, result.reports, CIRCLE), known, summary, result.cpu_s, len(scene.audio) / RATE_HZ
    )


def groups(truth: Truth) -> list[str]:
    """The rows that a scene counts towards."""
    found = truth.conditions
    rows = ["all", *(f"{found[key]:g} {key}" for key in ("mics", "talkers") if key in found)]
    if "t60_s" in found:
        rows.append("T60 under 0.5 s" if found["t60_s"] < 0.5 else "T60 over 0.5 s")
        rows.append("SNR under 15 dB" if found["snr_db"] < 15 else "SNR over 15 dB")
        rows.append("somebody moves" if found["moving"] else "nobody moves")
        rows.append("a machine" if found["fan"] else "no machine")
    return rows


def recordings(data: Path) -> Iterator[Scene]:
    """Real recordings. They have no activity labels, so only their summaries mean anything."""
    for path in sorted(data.glob("recordings/*/manifest.json")):
        manifest = json.loads(path.read_text())
        for item in manifest["items"]:
            audio, _ = soundfile.read(path.with_name(item["file"]), dtype="float32")
            places = np.repeat(np.array(item["azimuth_deg"])[:, None], len(audio) // STEP_SAMPLES, axis=1)
            yield Scene(audio, np.array(manifest["mic_xyz"]), Truth(places, np.ones(places.shape, bool)))


def run_set(name: str, scenes: Iterable[Scene], contenders: dict[str, System]) -> dict[str, dict[str, Score]]:
    """Prints the set's table. Returns each system's rows."""
    whole = name in ("triangle", "recordings")
    if whole:
        contenders = {key: system for key, system in contenders.items() if key not in ("SRP", "MUSIC")}
    rows: dict = defaultdict(
        lambda: defaultdict(lambda: defaultdict(lambda: Score(Tally(), Tally(), Tally())))
    )
    for scene in tqdm(scenes, name, disable=None, leave=False):
        for system, run in contenders.items():
            for setting, result in run(scene).items():
                scored = score(scene, result)
                for group in groups(scene.truth):
                    rows[system][setting][group] += scored
    print(f"\n## {name}")
    best = {}
    for system, settings in rows.items():
        setting = max(
            settings, key=lambda s: getattr(settings[s]["all"], "summary" if whole else "tracked").f1
        )
        best[system] = settings[setting]
        total = best[system]["all"]
        tracked, summary = total.tracked, total.summary
        if whole:
            line = f"summary F1 {summary.f1:.3f}  found {summary.hits}"
            line += f"  missed {summary.missed}  false {summary.false}  error {summary.mean_error:.1f}°"
        else:
            line = f"F1 {tracked.f1:.3f}  accuracy {total.known.recall:.3f}"
            line += f"  error {tracked.mean_error:.1f}°  notice {tracked.mean_notice_s:.2f} s"
            line += f"  switches {tracked.switches}" * (system not in ("SRP", "MUSIC"))
        print(f"{system:<22}{line}  CPU {total.cpu_s / total.audio_s:.4f}  {setting}")
    if name == "simulated":
        print(f"\n{'F1':<18}" + "".join(f"{system:>22}" for system in best))
        for group in sorted(
            best["voxloc"], key=lambda group: ((group[0].isdigit() and group[2:]) or group[:3], group)
        ):
            print(f"{group:<18}" + "".join(f"{each[group].tracked.f1:>22.3f}" for each in best.values()))
    return best


def targets(results: dict[str, dict[str, dict[str, Score]]]) -> Iterator[tuple[str, bool]]:
    def total(name: str, system: str = "voxloc") -> Score:
        return results[name][system]["all"]

    if "simulated" in results:
        f1, rows = total("simulated").tracked.f1, results["simulated"]["voxloc"]
        yield "simulated: F1 0.92", f1 >= 0.92
        yield "simulated: F1 0.95", f1 >= 0.95
        yield (
            "simulated: F1 0.90 on each board",
            all(s.tracked.f1 >= 0.9 for g, s in rows.items() if "mics" in g),
        )
        yield (
            "no look-ahead loses 0.03 at most",
            f1 - total("simulated", "voxloc, no look-ahead").tracked.f1 <= 0.03,
        )
    if "measured" in results:
        yield "measured: F1 0.96", total("measured").tracked.f1 >= 0.96
    if "triangle" in results:
        yield "triangle: summary F1 0.96", total("triangle").summary.f1 >= 0.96
    if "recordings" in results:
        summary = total("recordings").summary
        yield "recordings: none missed, one false at most", not summary.missed and summary.false <= 1
    for name in [name for name in results if "ODAS" in results[name]]:
        ours, theirs = total(name).tracked, total(name, "ODAS").tracked
        if name in ("measured", "solid"):
            yield f"{name}: half of ODAS's errors", 1 - ours.f1 <= (1 - theirs.f1) / 2
        if name == "crossing":
            yield "crossing: half of ODAS's switches", ours.switches <= theirs.switches / 2


def main() -> int:
    names = [maker.__name__ for maker in SHARES] + ["recordings"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "--scenes", type=int, default=400, help="simulated scenes; the other sets are smaller"
    )
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--odaslive", type=Path, help="score ODAS too: its program, inside its checkout")
    parser.add_argument("--classic", action="store_true", help="score SRP and MUSIC too, which is slow")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, default=Path("runs/scenes"))
    args = parser.parse_args()
    contenders = {
        "voxloc": systems.voxloc(model=args.model),
        "voxloc, no look-ahead": systems.voxloc(model=args.model, latency_ms=32),
    }
    if args.odaslive:
        contenders["ODAS"] = systems.odas(args.odaslive)
    if args.classic:
        contenders |= {"SRP": systems.classic("SRP"), "MUSIC": systems.classic("NormMUSIC")}
    speech = load_clips(args.data / "speech/test")
    scenes = {
        maker.__name__: sets.scenes(
            maker, round(share * args.scenes), args.seed, speech, args.data, args.cache
        )
        for maker, share in SHARES.items()
    } | {"recordings": recordings(args.data)}
    outcomes = dict(targets({name: run_set(name, scenes[name], contenders) for name in args.sets}))
    print(
        "\n## targets",
        *(f"{'met   ' if met else 'MISSED'} {name}" for name, met in outcomes.items()),
        sep="\n",
    )
    return 0 if all(outcomes.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
