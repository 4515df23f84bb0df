"""Notices when the audio stops fitting the room, and decides which pairs can still be trusted."""

import numpy as np

from voxloc.frames import Finding
from voxloc.maps.rooms.evidence import Fit
from voxloc.maps.rooms.model import Room

# Weights count half seconds of clear speech.
_MEMORY = 12.0
_ENOUGH = 2.5
_ENOUGH_REFLECTIONS = 7.0  # overlapping talkers spoil this fit for seconds at a time
# A fit has failed once its mean is this far under the limit, over the root of its weight.
_PAIR_LIMIT, _REFLECTION_LIMIT, _MARGIN = 0.7, 0.45, 0.6
# With several pairs wrong, some position suits each of them half the time. Their mean gives it away.
_OVERALL_LIMIT, _OVERALL_MARGIN = 0.85, 0.4
_OUTSIDE_KEPT = 0.75  # of the evidence for sound from outside, at each check
_OUTSIDE_BEGINS, _OUTSIDE_ENDS = 1.2, 0.3
_EXCHANGED = 0.8  # the lead that two boards' exchange must add up to
_FIX = "Check the cables, or run voxloc calibrate again if a microphone has moved."
_LOST = Finding(
    "room-misfit",
    (),
    "The audio does not fit the room: microphones have moved, channels are swapped or the "
    f"talker is outside the calibrated area. Positions are withheld. {_FIX}",
)
_OUTSIDE = Finding(
    "outside",
    (),
    "Sound comes from outside the calibrated area, and gets no position. To cover that place, "
    "add marks around it and run voxloc calibrate again.",
)
_TOO_FEW = Finding("too-few", (), f"Too few microphone pairs work, so positions are withheld. {_FIX}")


class FitCheck:
    def __init__(self, room: Room) -> None:
        self._room = room
        self._useful = room.direct.pair_weight > 0 if room.direct else np.ones(len(room.pairs), bool)
        self._working = np.ones(len(room.pairs), bool)
        usual = room.direct.usual_fit if room.direct else np.ones(len(room.pairs))
        self._usual = usual
        self._telling = self._useful & (usual >= 0.5)  # a pair that seldom agreed says nothing by disagreeing
        self._limits = np.append(_PAIR_LIMIT * usual, _REFLECTION_LIMIT)
        self.reset()

    def reset(self) -> None:
        self._total, self._weight = np.zeros((2, len(self._room.pairs) + 1))
        self._failed = np.zeros(len(self._total), bool)
        self._leads, self._exchanged = np.zeros(len(self._room.twins)), -1
        self._adrift = self.outside = False
        self._outside_weight = 0.0
        self._decide()

    def use(self, mics: np.ndarray) -> None:
        """mics: (mics,) bool, the microphones that work."""
        self._working = mics[np.array(self._room.pairs)].all(axis=1)
        self._decide()

    def step(self, fit: Fit) -> None:
        weight = fit.weights * np.append(self._working & self._telling, True)
        kept = 1 - weight / _MEMORY
        self._total = kept * self._total + weight * fit.values
        self._weight = kept * self._weight + weight
        margin = np.where(self._failed, 0.4, 1.0) * _MARGIN * np.sqrt(self._weight)
        failed = (self._weight > _ENOUGH) & (self._total < self._limits * self._weight - margin)
        failed[-1] &= self._weight[-1] > _ENOUGH_REFLECTIONS
        adrift = self._all_adrift()
        self._outside_weight = _OUTSIDE_KEPT * self._outside_weight + fit.outside
        outside = bool(self._outside_weight > (_OUTSIDE_ENDS if self.outside else _OUTSIDE_BEGINS))
        self._leads = (self._leads + fit.exchanged).clip(0, 2 * _EXCHANGED)
        least = _EXCHANGED if self._exchanged < 0 else 0.0
        exchanged = int(self._leads.argmax()) if self._leads.max(initial=0) > least else -1
        if (adrift, outside, exchanged) != (self._adrift, self.outside, self._exchanged) or (
            failed != self._failed
        ).any():
            self._failed, self._adrift, self.outside, self._exchanged = failed, adrift, outside, exchanged
            self._decide()

    def _all_adrift(self) -> bool:
        """Whether the pairs fit badly on average, even without the worst."""
        judged = np.flatnonzero((self._weight[:-1] > _ENOUGH) & self._working)
        if len(judged) < 3:
            return False
        shares = np.sort(self._total[judged] / (self._weight * np.append(self._usual, 1))[judged])
        # Once one pair has failed, less doubt is needed about the others.
        margin = 0.0 if self._adrift or self._failed.any() else _OVERALL_MARGIN
        margin /= np.sqrt(self._weight[judged].mean())
        return bool(shares[1:].mean() < _OVERALL_LIMIT - margin)

    def _decide(self) -> None:
        """Sets `trusted`, `withheld` and `findings`."""
        room, misfits = self._room, self._failed[:-1] & self._working
        boards = room.pair_boards
        if room.boards:  # a board moves as a whole
            misfits = (np.bincount(boards, misfits) > np.bincount(boards, self._working) / 2)[boards]
        self.trusted = self._working & ~misfits
        useful, left = self._useful.sum(), (self._useful & self.trusted).sum()
        # Two pairs fit any position, so with many misfits there is no telling which pairs are right.
        lost = self._adrift or self._failed[-1] or 3 * misfits.sum() > useful or self._exchanged >= 0
        too_few = len(np.unique(boards[self.trusted])) < 2 if room.boards else left < min(2, useful)
        self.withheld = bool(lost or too_few)
        if lost:
            self.trusted = self._working  # all are tried together again, so that the room can come back
        self.findings: tuple[Finding, ...] = ()
        if self._exchanged >= 0:
            first, second = (room.boards[board].name for board in room.twins[self._exchanged])
            sentence = (
                f"The boards {first} and {second} seem to be exchanged, so positions are withheld. "
                "Give each its own source, or plug them in where they were at calibration."
            )
            self.findings = (Finding("boards-exchanged", (), sentence),)
        elif lost:
            self.findings = (_LOST,)
        elif too_few and not room.boards:  # the front end names a board that is missing
            self.findings = (_TOO_FEW,)
        elif misfits.any():
            channels = tuple(room.channels[mic] for mic in np.unique(np.array(room.pairs)[misfits]))
            part = (
                f"The board {room.boards[boards[misfits][0]].name}"
                if room.boards
                else f"Pair {', '.join(room.pair_name(pair) for pair in np.flatnonzero(misfits))}"
            )
            sentence = f"{part} does not fit the room any more, and is left out. {_FIX}"
            self.findings = (Finding("pair-misfit", channels, sentence),)
        if self.outside and not self.withheld:
            self.findings += (_OUTSIDE,)
