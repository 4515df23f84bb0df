"""Points a pan servo at the main talker.

    voxloc track --array respeaker-usb | python examples/pan_servo.py --pin 18

Without --pin it only prints the angles. With it, it needs gpiozero.
"""

import argparse
import json
import sys

REACH_DEG = 90  # to either side
DEAD_BAND_DEG = 4  # smaller moves would only make the servo chatter


def main() -> None:
    parser = argparse.ArgumentParser(description="Points a pan servo at the main talker.")
    parser.add_argument("--ahead", type=float, default=90, help="the azimuth that the centred servo faces")
    parser.add_argument("--pin", type=int, help="the servo's GPIO pin")
    args = parser.parse_args()
    servo = None
    if args.pin is not None:
        from gpiozero import AngularServo

        servo = AngularServo(args.pin, min_angle=-REACH_DEG, max_angle=REACH_DEG)

    followed, pan_deg = None, 0.0
    for line in sys.stdin:
        talkers = json.loads(line)["talkers"]
        if not talkers:
            continue
        # Stay with one talker until they fall silent, so that an interruption does not swing the camera.
        talker = max(talkers, key=lambda talker: (talker["id"] == followed, talker["confidence"]))
        followed = talker["id"]
        wanted_deg = (talker["azimuth_deg"] - args.ahead + 180) % 360 - 180
        wanted_deg = min(max(wanted_deg, -REACH_DEG), REACH_DEG)
        if abs(wanted_deg - pan_deg) >= DEAD_BAND_DEG:
            pan_deg = wanted_deg
            print(f"pan {pan_deg:+.0f} for talker {followed}", flush=True)
            if servo:
                servo.angle = pan_deg


if __name__ == "__main__":
    main()
