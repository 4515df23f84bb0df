"""Synthesizes the speech in tests/data/speech with Piper's public-domain voices.

Needs: pip install piper-tts huggingface_hub
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from voxloc.clock import RATE_HZ

FOLDER = Path(__file__).parents[1] / "tests/data/speech"
TEXTS = {
    "en_US-ljspeech-medium": (
        "I am walking slowly around the table while I talk, so the little robot has to keep turning "
        "its head. When I reach the window I will stop and wait for you to catch up with me.",
        "The kettle has just boiled, and there is fresh bread on the shelf beside the door. "
        "Please bring six cups and a jug of milk when you come back to the meeting.",
    ),
    "en_US-john-medium": (
        "And I am coming the other way, from the kitchen towards the sofa, talking over you the whole time. "
        "A good tracker should still know which of us is which after we pass each other.",
        "Yesterday the northern road was closed by snow, so we took the early train instead. "
        "It was warm and nearly empty, and we arrived just before the shops opened.",
    ),
    "en_GB-cori-high": (
        "Could somebody switch on the lamp in the far corner, because it is getting rather dark in here. "
        "I would like to finish reading this chapter before our visitors arrive for dinner.",
        "Each morning she counts the boats in the harbour and writes the number in a small green book. "
        "On Thursday there were thirty-four, which is more than she had ever seen.",
    ),
}


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, texts in TEXTS.items():
        locale, speaker, quality = name.split("-")
        stem = f"en/{locale}/{speaker}/{quality}/{name}.onnx"
        voice = PiperVoice.load(
            *(hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json"))
        )
        for number, text in enumerate(texts, 1):
            audio = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
            audio = soxr.resample(audio, voice.config.sample_rate, RATE_HZ)
            soundfile.write(FOLDER / f"{speaker}-{number}.flac", 0.5 * audio / np.abs(audio).max(), RATE_HZ)


if __name__ == "__main__":
    main()
