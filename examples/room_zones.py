"""Names the zone of the room where somebody speaks.

voxloc track alsa:DEVICE --room office.npz | python examples/room_zones.py
"""

import json
import sys

# (x from, x to, y from, y to), in the metres of the room's positions.csv. These suit the demo's room.
ZONES = {"sofa": (1.5, 3.2, 1.0, 2.4), "desk": (2.2, 3.6, 2.5, 3.6), "door": (3.6, 5.1, 1.0, 2.8)}
SURE_STEPS = 8  # a quarter of a second, so that somebody on a border does not flicker


def zone_at(x_m: float, y_m: float) -> str | None:
    inside = (name for name, (x0, x1, y0, y1) in ZONES.items() if x0 <= x_m < x1 and y0 <= y_m < y1)
    return next(inside, None)


def main() -> None:
    steps: dict[tuple[int, str | None], int] = {}  # how long each talker has spoken in a zone
    for line in sys.stdin:
        frame = json.loads(line)
        now = [(talker["id"], zone_at(talker["x_m"], talker["y_m"])) for talker in frame["talkers"]]
        steps = {key: steps.get(key, 0) + 1 for key in now}
        for (talker_id, zone), count in steps.items():
            if zone and count == SURE_STEPS:
                print(f"{frame['t']:.1f} s: talker {talker_id} speaks at the {zone}", flush=True)


if __name__ == "__main__":
    main()
