"""What is wrong with a sensor, in words for whoever plans the visits, and how much it matters."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from monitor.analysis.clean.corrections import FoundFault
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.health.drift import Drift
from monitor.outputs.display import number, span

_SMALLEST_OFFSET = 0.5  # of the series' standard deviation: a smaller one is not worth a journey
_LEAST_ODDS = 2.0  # as a logarithm
_MANY_GLITCHES, _MANY_MISSED = 0.02, 0.1
_SOUND_SCORE = 0.1  # what a series without one counts as
_FAILING = {
    Reason.FROZEN: "frozen since {}: check the sensor and its logger",
    Reason.SOURCE: "marked as bad by its source since {}: check the sensor",
    Reason.RANGE: "outside its range since {}: check the sensor and its wiring",
}
_FAULTY = {
    Reason.NOISE: "noisy since {}: check its wiring and power",
    Reason.SLUGGISH: "hardly responds since {}: clean or replace it",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Condition:
    """A series at the end of a period."""

    availability: float
    flagged: float = np.nan
    silent_since: int | None = None
    failing: tuple[Reason, int] | None = None
    """Why all its latest readings fail, and since when."""
    fault: FoundFault | None = None
    """One that is not over."""
    drift: Drift | None = None
    missed: float = 0.0
    """The share of its steps without a reading, but for outages of the whole network."""
    glitches: float = 0.0
    """The share of its recent readings that fail."""
    spread: float = 1.0
    """Its recent standard deviation."""
    evaluated: bool = True
    score: float = np.nan
    """The daemon's, as a geometric mean over the last day."""
    alert_since: int | None = None
    """The onset of the alert that the daemon would have open on it."""

    @property
    def offset_matters(self) -> bool:
        own = self.drift
        return bool(own and own.log_odds > _LEAST_ODDS and abs(own.size) > _SMALLEST_OFFSET * self.spread)


def need(own: Condition) -> float:
    """From 2 a sensor gives wrong readings or none, from 1 it is unreliable, and below that it is only less perfect."""
    wear = max(own.glitches / _MANY_GLITCHES, own.missed / _MANY_MISSED)
    # A few lost readings are known and can be estimated, so they matter less than the chance of a hidden offset.
    needs = [wear / 10 if wear < 1 else 2 - 1 / wear]
    if own.silent_since is not None or own.failing:
        needs.append(2.5)
    needs.append((2 if own.fault or own.offset_matters else own.alert_since is not None) + _gravity(own))
    return max(needs) + sum(needs) / 1000


def _gravity(own: Condition) -> float:
    """From 0 to 1, rising with an error's evidence and size, and with the daemon's score.

    A fault adds to an offset's evidence. The score tells them from the seasons, by what the series has done before.
    """
    evidence, size = (_LEAST_ODDS, own.fault.error) if own.fault else (0.0, 0.0)
    if own.drift:
        coming = abs(own.drift.size) * (1 + own.drift.growing)  # when as much time again has passed
        evidence, size = evidence + float(np.logaddexp(own.drift.log_odds, 0)), max(size, coming)
    both = evidence * size / own.spread * (own.score if own.score >= 0 else _SOUND_SCORE) ** 0.5
    return both / (_LEAST_ODDS + both) if both >= 0 else 0.0


def advice(own: Condition, unit: str, zone: str) -> tuple[str, int | None]:
    """The gravest thing that is wrong, and since when."""

    def dated(words: str, since: int) -> tuple[str, int]:
        day = datetime.fromtimestamp(since / 1000, ZoneInfo(zone))
        return f"{day.day} {day:%B %Y}".join(words.rsplit("{}", 1)), since

    fault, drift = own.fault, own.drift
    if own.silent_since is not None:
        return dated("silent since {}: check its power and its link", own.silent_since)
    if own.failing:
        impossible = "gives impossible values since {}: check the sensor and its wiring"
        return dated(_FAILING.get(own.failing[0], impossible), own.failing[1])
    if fault and drift and own.offset_matters and fault.reason in (Reason.GAIN, Reason.CLOCK):
        fault = None if abs(drift.size) > 2 * fault.error else fault
    if fault and fault.reason == Reason.GAIN:
        return dated(
            f"swings {number(fault.size, 2)} times as far as it should since {{}}: calibrate its span", fault.start
        )
    if fault and fault.reason == Reason.CLOCK:
        late = f"{span(round(abs(fault.size)))} {'late' if fault.size > 0 else 'early'}"
        return dated(f"runs {late} since {{}}: set its clock", fault.start)
    if fault and fault.reason in _FAULTY:
        return dated(_FAULTY[fault.reason], fault.start)
    if drift and own.offset_matters:
        amount = " ".join(filter(None, (number(abs(drift.size), 2), unit, "high" if drift.size > 0 else "low")))
        since = fault.start if fault and not drift.growing else drift.since
        reads = "reads" if abs(drift.size) > drift.reach else "probably reads"  # its interval includes 0
        return dated(f"{reads} {amount}{', growing' * drift.growing} since {{}}: calibrate it", since)
    if fault and fault.reason in (Reason.OFFSET, Reason.DRIFT):
        side = ("high" if fault.size > 0 else "low") + ", growing" * (fault.reason == Reason.DRIFT)
        return dated(f"reads {side} since {{}}: calibrate it", fault.start)
    if fault:
        return dated("disagrees with its witnesses since {}: inspect it", fault.start)
    if own.alert_since is not None:
        return dated("in alert since {}, but may have changed for real: inspect it or accept it", own.alert_since)
    if own.glitches >= _MANY_GLITCHES:
        return f"{own.glitches:.0%} of its recent readings fail: check its wiring", None
    if own.missed >= _MANY_MISSED:
        return f"missed {own.missed:.0%} of its readings: check its power and its link", None
    return "no visit needed" if own.evaluated else "too few readings to judge", None
