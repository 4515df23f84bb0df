import re
import subprocess
import sys
from pathlib import Path

from outputs import rig
from outputs.rig import frame_at
from support import voxloc

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, *args, lines=""):
    command = [sys.executable, EXAMPLES / f"{name}.py", *args]
    return subprocess.check_output(command, input=lines, text=True).splitlines()


def test_the_servo_stays_with_one_talker_and_within_its_reach(directions):
    casts = [{}, {2: 340.0}, {2: 342.0}, {1: 50.0, 2: 330.0}, {1: 50.0}, {1: 170.0}]
    lines = "".join(f"{frame_at(directions, step, cast).to_json()}\n" for step, cast in enumerate(casts))
    assert example("pan_servo", "--ahead", "0", lines=lines) == [
        "pan -20 for talker 2",
        "pan -30 for talker 2",
        "pan +50 for talker 1",
        "pan +90 for talker 1",
    ]


def test_the_zones_of_the_room_demo_are_named():
    printed = example("room_zones", lines=voxloc("track", *rig.ROOM).stdout)
    zones = [line.split()[-1] for line in printed]
    assert zones[0] == "sofa" and "desk" in zones


def test_talk_time_adds_up_to_about_the_demo_s_speech():
    printed = example("talk_time", rig.DIRECTIONS[0], "respeaker-usb")
    assert 12 < sum(float(re.fullmatch(r"talker \d+: (.*) s", line)[1]) for line in printed) < 24
