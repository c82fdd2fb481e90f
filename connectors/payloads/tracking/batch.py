"""The series that a parser has met, and the readings gathered since the last delivery."""

import math
import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import SWITCH, Series
from connectors.core.times import SECOND
from connectors.core.words import MAX_STATES, MISSING_WORDS, SWITCH_WORDS
from connectors.payloads.values import COMPASS, Refusal, quantity

MAX_STATE_LENGTH = 100
MAX_UNIT_LENGTH = 32

_FAILURES = {"err", "error", "fail", "failed", "fault", "invalid", "timeout"}
_ECHO = 2 * SECOND
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d:\d\d")

Unsealed = tuple[Sequence[int], bytes, bool]
"""The series and values of one record, and whether any is bad."""


@dataclass(slots=True, eq=False)
class Slot:
    """A series and its position. It holds numbers or text states, never both."""

    at: int
    series: Series
    numeric: bool = False
    switch: bool = False
    """Whether all it has held are words such as on and off."""
    codes: dict[str, int] = field(default_factory=dict)
    heard: tuple[str, int, float] | None = None
    """Its last topic, arrival and value, where a reading can come twice."""
    stated_unit: str = ""
    """The first unit that came with a value. Later values are converted to it."""


class Batch:
    def __init__(self, max_series: int) -> None:
        self.index = array("i")
        self.value = array("d")
        self.rejected: Counter[str] = Counter()
        self.samples: dict[str, str] = {}
        self._max_series = max_series
        self._by_name: dict[str, Slot] = {}
        self._slots: list[Slot] = []
        self._series: tuple[Series, ...] | None = ()
        self.times: list[int] = []
        """Of each record."""
        self._counts: list[int] = []
        """How many readings have each of the times."""
        self._sealed = 0
        self._bad: list[int] = []
        """The positions of the readings that are marked as bad."""
        self._kept = 0
        """How many series there were at the last delivery."""
        self._superseded: dict[int, int] = {}
        """From a series' position to the end of its readings that were text, before its first number."""

    @property
    def size(self) -> int:
        return len(self._slots)

    def reject(self, reason: str, sample: str, count: int = 1) -> None:
        self.rejected[reason] += count
        if reason not in self.samples:
            self.samples[reason] = "".join(char if char.isprintable() else "?" for char in sample[:300])

    def slot(self, described: Series) -> Slot:
        if (slot := self._by_name.get(described.name)) is None:
            if len(self._slots) - self._kept >= self._max_series:
                raise Refusal("too_many_series", f"max_series is {self._max_series}")
            slot = self._by_name[described.name] = Slot(len(self._slots), described)
            self._slots.append(slot)
            self._series = None
        self.update(slot, described)
        return slot

    def update(self, slot: Slot, described: Series) -> None:
        """Take over what `described` says, but for its name and for what the values have shown."""
        kind = None if slot.codes or (described.kind == "state" and slot.numeric) else described.kind
        unit = (slot.stated_unit or described.unit)[:MAX_UNIT_LENGTH]
        if described is not slot.series or unit != described.unit:
            series = slot.series.updated(replace(described, name=slot.series.name, unit=unit, kind=kind))
            if series != slot.series:
                slot.series, self._series = series, None

    def rename(self, old: str, new: str, inherits: bool = True) -> None:
        """The series called `old`, if there is one, goes on as `new`, and `inherits` what is stored."""
        if new not in self._by_name and (slot := self._by_name.pop(old, None)):
            self._by_name[new] = slot
            self._describe(slot, name=new, former_name=slot.series.former_name or old * inherits)

    def add(self, slot: Slot, value: float | str, bad: bool = False) -> None:
        """Add a number, a truth value or a text that is no number. `seal` gives it its time."""
        number: float | None
        if isinstance(value, bool):
            number = self._switch(slot, float(value), "on" if value else "off")
        elif isinstance(value, str):
            number = self._text(slot, value.strip())
        else:
            number = self._number(slot, value)
        if number is not None:
            self.value.append(number)
            self.index.append(slot.at)
            if bad:
                self._bad.append(len(self.index) - 1)

    def unsealed(self) -> Unsealed:
        start = self._sealed
        return self.index[start:], self.value[start:].tobytes(), bool(self._bad) and self._bad[-1] >= start

    def drop_echoes(self, topic: str, arrival: int) -> None:
        """Of the unsealed readings, drop those that have just come on another topic."""
        for position in reversed(range(self._sealed, len(self.index))):
            slot, value = self._slots[self.index[position]], self.value[position]
            if slot.heard and slot.heard[0] != topic and arrival - slot.heard[1] < _ECHO and slot.heard[2] == value:
                del self.index[position], self.value[position]
                later = bisect_left(self._bad, position)
                self._bad[later:] = [one - 1 for one in self._bad[later:] if one != position]
            else:
                slot.heard = topic, arrival, value

    def seal(self, time: int) -> None:
        self.times.append(time)
        self._counts.append(len(self.index) - self._sealed)
        self._sealed = len(self.index)

    def discard(self) -> None:
        """Drop the unsealed readings."""
        del self.index[self._sealed :], self.value[self._sealed :]
        if self._bad:
            del self._bad[bisect_left(self._bad, self._sealed) :]

    def take(self) -> tuple[Readings, dict[str, int], dict[str, str]]:
        """The readings, the refusals and their samples; the batch starts anew."""
        if self._series is None:
            self._series = tuple(slot.series for slot in self._slots)
        time = np.array(self.times, np.int64).repeat(self._counts)
        bad = None
        if self._bad:
            bad = np.zeros(len(time), bool)
            bad[self._bad] = True
        readings = Readings(self._series, np.frombuffer(self.index, np.int32), time, np.frombuffer(self.value), bad)
        if self._superseded or not np.isfinite(readings.value).all():
            readings = self._valid(readings)
        taken = readings, dict(self.rejected), self.samples
        self.index, self.value, self._sealed = array("i"), array("d"), 0
        self.times, self._counts, self._superseded, self.samples = [], [], {}, {}
        self._bad, self._kept = [], len(self._slots)
        self.rejected.clear()
        return taken

    def keep_only(self, slots: Iterable[Slot]) -> None:
        """Forget the other series, and number these anew. Only between deliveries."""
        self._by_name = {slot.series.name: slot for slot in slots}
        self._slots, self._series = list(self._by_name.values()), None
        self._kept = len(self._slots)
        for at, slot in enumerate(self._slots):
            slot.at = at

    def _valid(self, readings: Readings) -> Readings:
        keep = np.isfinite(readings.value)
        if not keep.all():
            self.reject("not_finite", readings.series[readings.index[keep.argmin()]].name, int((~keep).sum()))
        if self._superseded:
            ends = np.zeros(len(readings.series), np.intp)
            ends[list(self._superseded)] = list(self._superseded.values())
            if (text := np.arange(len(readings)) < ends[readings.index]).any():
                self.reject("not_a_number", readings.series[readings.index[text.argmax()]].name, int(text.sum()))
            keep &= ~text
        return readings.take(keep)

    def _describe(self, slot: Slot, **changes: Any) -> None:
        if (series := replace(slot.series, **changes)) != slot.series:
            slot.series, self._series = series, None

    def _number(self, slot: Slot, number: float) -> float:
        """Like `_switch`, `_text` and `_state`, it returns the value to store, and adapts the kind of `slot` to it."""
        if not slot.numeric:
            if not math.isfinite(number):
                raise Refusal("not_finite")
            # Among more varied words, a number is one more state. Otherwise the words were error messages.
            state = f"{number:g}"
            if 2 * sum(bool(quantity(one)) for one in {*slot.codes, state}) < len({*slot.codes, state}):
                return self._state(slot, state)
            if slot.codes:
                self._superseded[slot.at] = len(self.index)
            if slot.series.kind == "state" or (slot.switch and slot.series.kind == "binary"):
                self._describe(slot, kind=None, states=())
            slot.numeric, slot.switch, slot.codes = True, False, {}
        return number

    def _switch(self, slot: Slot, number: float, word: str) -> float:
        if slot.series.kind == "state":
            return self._state(slot, word)
        if not slot.numeric and not slot.switch:
            slot.switch = True
            self._describe(slot, kind="binary")
        return number

    def _text(self, slot: Slot, text: str) -> float | None:
        word = text.lower()
        if word == "nan":
            raise Refusal("not_finite")
        if word in MISSING_WORDS or _DATE.match(text):
            return None
        if word in SWITCH_WORDS:
            return self._switch(slot, SWITCH_WORDS[word], word)
        if word in COMPASS and slot.series.kind == "angle":
            return self._number(slot, COMPASS[word])
        failed = word in _FAILURES and not slot.codes and not slot.switch
        if failed or slot.numeric or slot.series.kind not in (None, "state", "binary"):
            raise Refusal("not_a_number")
        return self._state(slot, text)

    def _state(self, slot: Slot, text: str) -> float:
        if text not in slot.codes:
            if len(text) > MAX_STATE_LENGTH:
                raise Refusal("long_text")
            if len(slot.codes) >= MAX_STATES:
                raise Refusal("too_many_states", f"more than {MAX_STATES} different texts")
            if slot.switch:  # a third position: the first two keep their numbers
                slot.switch, slot.codes = False, {word: code for code, word in enumerate(SWITCH)}
            slot.codes[text] = len(slot.codes)
            self._describe(slot, kind="state", states=tuple(slot.codes))
        return slot.codes[text]
