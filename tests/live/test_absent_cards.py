"""Waiting for a card, and telling a mistyped name from a late one."""

import errno
from types import SimpleNamespace

import pytest

from voxloc import VoxlocError
from voxloc.sources import alsa, capture
from voxloc.sources.alsa import Card, CardAbsent, CardRequest

DEFINITIONS = """
pcm.plug { @args [ SLAVE ] @args.SLAVE { type string } type plug slave.pcm $SLAVE }
pcm.late { type plug slave.pcm "hw:Late" }
pcm.slip { type plug slave.pcm "typo" }
pcm.alias "late"
"""


@pytest.fixture(autouse=True)
def no_cards(cards, monkeypatch):
    cards.configuration.write_text(cards.configuration.read_text() + DEFINITIONS)
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(cards.configuration))


@pytest.mark.parametrize("device", ["typo", "wh:1", "hw:CRAD=Late", "plug:typo", "plug:'typo:1'", "slip"])
def test_a_mistyped_name_is_not_waited_for(device):
    with pytest.raises(VoxlocError, match="no device named") as caught:
        Card(CardRequest(device))
    assert not isinstance(caught.value, CardAbsent)


@pytest.mark.parametrize("device", ["hw:Late", "hw:CARD=Late,DEV=0", "plug:'hw:CARD=Late'", "late", "alias"])
def test_an_absent_card_never_reaches_the_call_that_leaks(device, monkeypatch):
    monkeypatch.delattr(alsa.library(), "PCM")
    with pytest.raises(CardAbsent, match="Check that it is connected"):
        Card(CardRequest(device))


@pytest.mark.parametrize(("code", "longest_s"), [(errno.ENODEV, 2), (errno.EINVAL, 30)])
def test_the_waits_grow(monkeypatch, code, longest_s):
    waits_s = []

    def wait(seconds):
        waits_s.append(seconds)
        if len(waits_s) == 10:
            recording.stop()

    monkeypatch.setattr(alsa, "opening_error", lambda _: code)
    monkeypatch.setattr(alsa, "card_number", lambda _: 0)
    recording = capture.Capture(CardRequest("hw:Late"), 100)
    recording._closed = SimpleNamespace(wait=wait)
    assert not any(recording.chunks())
    assert waits_s == [min(0.25 * 2**attempt, longest_s) for attempt in range(10)]
