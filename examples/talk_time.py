"""Adds up how long each talker speaks in a recording, with the Python API.

python examples/talk_time.py meeting.wav respeaker-usb
"""

import sys
from collections import Counter

import soundfile

import voxloc

STEP_S = 0.032


def main(recording: str, array: str) -> None:
    with soundfile.SoundFile(recording) as audio:
        tracker = voxloc.Tracker(array=array, rate_hz=audio.samplerate)
        steps: Counter[int] = Counter()
        for block in audio.blocks(audio.samplerate, dtype="float32"):
            steps.update(talker.id for frame in tracker.process(block) for talker in frame.talkers)
        steps.update(talker.id for frame in tracker.flush() for talker in frame.talkers)
    for talker_id, count in steps.most_common():
        print(f"talker {talker_id}: {count * STEP_S:.1f} s")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
