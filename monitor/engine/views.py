"""What the engine shows of itself. All of it is frozen, so other threads may read it. Times are epoch milliseconds."""

from dataclasses import dataclass, field
from math import nan
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from monitor.alerts.alert import Alert

State = Literal["watched", "learning", "silent", "set_aside"]
FLAG_REASONS = ("", "range", "impossible", "spike", "frozen")
"""Why a single reading is not believed. A flag is a position in this tuple, and 0 means none."""


@dataclass(frozen=True, slots=True)
class SeriesView:
    """A series at its latest step. Numbers are NaN where there is none; a silent series has no value."""

    name: str
    unit: str
    family: str
    group: str
    step: int
    state: State
    reason: str
    """Why it is in that state, in words for an operator."""
    have: int
    need: int
    """While learning: the rows it has, and the rows it needs."""
    last_seen: int | None
    value: float
    expected: float
    low: float
    high: float
    score: float
    """The evidence against it, scaled so that an alert takes 1."""
    witnesses: tuple[str, ...]
    states: tuple[str, ...] = ()
    """For text states: what the values stand for."""
    offset: float = nan
    """How far it now reads above its baseline, in its unit."""
    skew: int = 0
    """How far its readings' times are behind their arrival, in ms; negative if they are ahead."""


@dataclass(frozen=True, slots=True)
class Link:
    source: str
    target: str
    lag: int
    """In steps; 0 is a same-step association."""
    strength: float
    broken: bool = False


@dataclass(frozen=True, slots=True)
class Snapshot:
    series: tuple[SeriesView, ...] = ()
    alerts: tuple[Alert, ...] = ()
    """Those firing now."""
    links: tuple[Link, ...] = ()
    scored_until: int | None = None
    """The end of the last scored step, in the group that is furthest behind."""
    refits: int = 0
    failed_refits: int = 0
    late_readings: int = 0
    """Readings that came after their step was scored. They still teach the models."""
    flagged: dict[str, int] = field(default_factory=dict)
    """The flagged readings so far, by reason."""
    lag: int = 0
    """For how long, in ms, the oldest reading that could be scored has been waiting."""
    lag_bound: int = 0
    """The longest `lag` of a healthy engine."""
    unwatched: tuple[str, ...] = ()
    """The series that have enough readings and no model, because their fits fail."""


@dataclass(frozen=True, slots=True)
class Trace:
    """One series over evenly spaced steps, each labelled by its start. NaN where there is nothing."""

    time: NDArray[np.int64]
    observed: NDArray[np.floating]
    expected: NDArray[np.floating]
    low: NDArray[np.floating]
    high: NDArray[np.floating]
    score: NDArray[np.floating]
    flag: NDArray[np.uint8] | None = None
    """Positions in `FLAG_REASONS`."""


@dataclass(frozen=True, slots=True)
class Scored:
    """Consecutive steps of some series, just scored: a row per `time` and a column per name, NaN for nothing."""

    names: tuple[str, ...]
    step: int
    time: NDArray[np.int64]
    observed: NDArray[np.floating]
    expected: NDArray[np.floating]
    low: NDArray[np.floating]
    high: NDArray[np.floating]
    score: NDArray[np.floating]
    flag: NDArray[np.uint8]
    misfit: NDArray[np.float64] | None = None
    """Per row, how far the errors of the series' group together exceed their usual size."""


@dataclass(frozen=True, slots=True)
class Backtest:
    """The engine's answer on a stretch of history."""

    time: NDArray[np.int64]
    """The start of each step of the finest grid."""
    score: NDArray[np.float64]
    """How far the whole network's errors exceed their usual size."""
    alarm: NDArray[np.bool_]
    series_scores: NDArray[np.float32]
    """Each series' score, on which an alert takes 1: a row per `time` and a column per `snapshot.series`."""
    alerts: tuple[Alert, ...]
    """In the order in which they fired, each as it last stood."""
    traces: dict[str, Trace]
    snapshot: Snapshot
    """The state at the end."""
    taught_until: int
    """Rows before this time only taught."""
    saved: bytes
    """The engine as `Engine.save` gives it, if that was asked for."""
    evidence: NDArray[np.float64]
    """Per step, the strongest evidence against any series; an alert takes 1."""
