"""When each series was last heard from, and how long its own habits allow it to stay quiet."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.times import DAY, HOUR, SECOND
from monitor.jit import kernel

# The rows of the table, which has a column for each series. Times are in milliseconds.
(
    NEWEST,  # the newest reading's time, or its arrival if it was dated ahead of that
    HEARD,  # when it last showed that it was alive
    DUE,  # when it will count as silent; infinite once it does
    LIMIT,  # the quiet that the user allows it; 0 if that is to be learned
    CADENCE,  # the usual gap between its reports
    REGULARITY,  # the share of gaps near that
    GAPS,  # how many gaps those two rest on
    BURST,  # readings in a row that came too close together to count as reports
    LONGEST,  # the longest wait for it lately
    SECOND_LONGEST,
    LAG,  # how old its oldest readings are when they arrive
    SKEW,  # how old its latest reading was when it arrived
    LIVE_REPORTS,  # how often it was heard as it happened, not in history
    VALUE,  # its latest value
    SMALLEST_STEP,  # its smallest change so far
    USUAL_STEP,  # its mean change
    STEP_OVER_LONGEST,  # its change across the longest wait
    REPEATS,  # the share of its readings that repeat the one before
    SMALL_STEPS,  # the share that differ from it by about the smallest change
    RISES,  # the share that are above it
    UNEVEN,  # the share of gaps that are not near the cadence, over as long a time as those three
    DISCRETE,  # 1 for a switch or a text state
    DOUBTFUL,  # reports in a row, since it fell silent, that may be replays
    DOUBTFUL_AT,  # when the last of them came
    REPLAY_UNTIL,  # until when its gateway, having restarted, may send it again from a cache
) = range(25)

_ENOUGH = 5  # gaps, before a rhythm is believed
_REGULAR = 0.6
_LEAST = 30.0 * SECOND
_FORGET = 1 / (30 * DAY)
_ON_TIME = 10.0 * SECOND
_QUEUED = 0.05 * SECOND  # readings closer than this were timed as they left a queue
_DOUBTFUL_REPORTS = 3
LONGEST_CHECK_IN = 26.0 * HOUR
"""Zigbee2MQTT gives a battery device 25 hours to be heard from."""
_LONGEST_REST = 30.0 * DAY


@dataclass(frozen=True, slots=True)
class _Row:
    number: int

    def __get__(self, timings: "Timings", _: type) -> NDArray[np.float64]:
        return timings.table[self.number]


@dataclass(slots=True)
class Timings:
    """The named rows have an entry for each series. Times are minus infinity for one that was never heard."""

    table: NDArray[np.float64] = field(default_factory=lambda: np.empty((REPLAY_UNTIL + 1, 0)))
    silent: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))

    newest, heard, due, cadence = _Row(NEWEST), _Row(HEARD), _Row(DUE), _Row(CADENCE)
    longest_gap, lag, skew = _Row(LONGEST), _Row(LAG), _Row(SKEW)

    def regular(self, which: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether each of these series keeps a steady rhythm."""
        return (self.table[REGULARITY, which] > _REGULAR) & (self.table[GAPS, which] >= _ENOUGH)

    def grow(self, limits: list[float], discrete: list[bool]) -> None:
        fresh = np.zeros((len(self.table), len(limits)))
        fresh[[NEWEST, HEARD, DOUBTFUL_AT]], fresh[[DUE, SMALLEST_STEP]], fresh[VALUE] = -np.inf, np.inf, np.nan
        fresh[DISCRETE], fresh[LIMIT] = discrete, limits
        self.table, self.silent = np.hstack([self.table, fresh]), np.pad(self.silent, (0, len(limits)))

    def keep(self, which: NDArray[np.bool_]) -> None:
        self.table, self.silent = self.table.compress(which, axis=1), self.silent[which]

    def hear(self, readings: Readings, start: int, now: int | None) -> int:
        """Take in readings in time order, from `start`, that arrived at `now` (None: each at its own time).

        In history it stops after one of a silent series, and before one that comes later than a silence begins.
        Returns where to go on.
        """
        arrival = np.nan if now is None else float(now)
        return _hear(self.table, self.silent, readings.index, readings.time, readings.value, start, arrival)

    def silence(self, which: NDArray[np.intp]) -> None:
        self.silent[which], self.table[DUE, which], self.table[DOUBTFUL, which] = True, np.inf, 0

    def postpone(self, which: NDArray[np.intp], start: float) -> None:
        """Count the quiet of these series from `start` at the earliest."""
        self.silent[which] = False
        _postpone(self.table, which, float(start))


@kernel
def _postpone(table: NDArray[np.float64], which: NDArray[np.intp], start: float) -> None:
    for i in which:
        table[DUE, i] = max(start, table[HEARD, i]) + _allowed_quiet(table, i)


@kernel
def _allowed_quiet(table: NDArray[np.float64], i: int) -> float:
    if table[LIMIT, i]:
        return table[LIMIT, i] if table[HEARD, i] > -np.inf else np.inf
    if table[GAPS, i] < _ENOUGH:
        return np.inf
    irregular = max(_LEAST, 20 * table[CADENCE, i], 3 * table[LONGEST, i]) * (1 + 50 / table[GAPS, i])
    least = _quiet_if_on_change(table, i)
    if least > 0:
        return max(least, irregular)
    if table[REGULARITY, i] > _REGULAR:  # one long gap was an outage; two are a habit
        return max(_LEAST, 8 * table[CADENCE, i], 1.5 * table[SECOND_LONGEST, i])
    return irregular


@kernel
def _quiet_if_on_change(table: NDArray[np.float64], i: int) -> float:
    """The least quiet to allow a series that reports only its changes; 0 for any other.

    Such a series never repeats a value where one that is polled would: as a switch, at zero, or while it moves by its
    smallest step. It is quiet for as long as it does not change, which for a switch, a total or a zero can be weeks.
    """
    small, uneven = table[SMALL_STEPS, i], table[UNEVEN, i]
    if table[REPEATS, i] > max(0.02, small / 8):
        return 0.0
    may_rest, total = table[DISCRETE, i] > 0 or table[VALUE, i] == 0, table[RISES, i] > 0.9
    paused = table[LONGEST, i] > 8 * table[CADENCE, i]
    if small > 0.1 and uneven > small / (4 if total else 20):  # an uptime, too, rises by its smallest step
        return _LONGEST_REST if may_rest or total else LONGEST_CHECK_IN
    if may_rest:
        return _LONGEST_REST if paused else LONGEST_CHECK_IN
    # A total goes on counting through an outage, and stands still through a rest.
    return _LONGEST_REST if total and paused and table[STEP_OVER_LONGEST, i] < 3 * table[USUAL_STEP, i] else 0.0


@kernel
def _hear(
    table: NDArray[np.float64],
    silent: NDArray[np.bool_],
    index: NDArray[np.int32],
    time: NDArray[np.int64],
    value: NDArray[np.float64],
    start: int,
    now: float,
) -> int:
    """See `Timings.hear`. It and the `_learn` kernels update `table` and `silent` in place."""
    history, soonest = np.isnan(now), -np.inf
    for at in range(start, len(index)):
        i, stamp = index[at], float(time[at])
        if history and stamp > soonest:
            soonest = np.inf
            for due in table[DUE]:
                soonest = min(soonest, due)
            if stamp > soonest:
                return at
        t = now if stamp > now + _ON_TIME else stamp
        stale, unchanged = t <= table[NEWEST, i], value[at] == table[VALUE, i]
        if stale and (history or (unchanged and stamp == table[NEWEST, i])):
            continue
        if unchanged and now < table[REPLAY_UNTIL, i] and table[CADENCE, i] > _LEAST and not silent[i]:
            continue  # a faster series would be missed before the replay is over
        # A reading that comes long after its time shows that the device lives now, not that it lived then.
        heard = now if stale or now - t > max(2 * table[CADENCE, i], _ON_TIME) or t > now else t
        if history and table[SKEW, i] > _ON_TIME:  # after a restart, a late series' stored readings came that late
            heard += table[SKEW, i]
        was_silent = silent[i]
        if not (was_silent and (stale or unchanged) and _may_be_replay(table, i, heard)):
            gap = heard - table[HEARD, i] if stale else t - table[NEWEST, i]
            if 0 < gap < np.inf:
                _learn_gap(table, i, gap)
                _learn_step(table, i, gap, value[at] - table[VALUE, i])
            _learn_wait(table, i, heard, now - stamp)
            table[NEWEST, i], table[VALUE, i], silent[i] = max(t, table[NEWEST, i]), value[at], False
            table[DUE, i] = table[HEARD, i] + _allowed_quiet(table, i)
            soonest = min(soonest, table[DUE, i])
        if was_silent and history:
            return at + 1
    return len(index)


@kernel
def _may_be_replay(table: NDArray[np.float64], i: int, heard: float) -> bool:
    """A silent series' last value, or an old reading, may come from a cache. It is believed if it keeps coming.

    Counts the report in `table`.
    """
    wait = heard - table[DOUBTFUL_AT, i]
    if wait >= 0.5 * table[CADENCE, i] and wait > 0:
        table[DOUBTFUL, i] = table[DOUBTFUL, i] + 1 if wait <= _allowed_quiet(table, i) else 1
        table[DOUBTFUL_AT, i] = heard
    return table[DOUBTFUL, i] < _DOUBTFUL_REPORTS


@kernel
def _learn_gap(table: NDArray[np.float64], i: int, gap: float) -> None:
    cadence = table[CADENCE, i]
    if gap * 50 <= cadence and table[GAPS, i] >= 2:  # a burst of repeats is one report
        table[BURST, i] += gap > _QUEUED
        if table[BURST, i] < 100:
            return
        # No burst is that long: the cadence came from a stray time, or has changed.
        table[GAPS, i], table[LONGEST, i] = 0, table[SECOND_LONGEST, i]
    table[GAPS, i] += 1
    table[BURST, i], count = 0, table[GAPS, i]
    if count == 1 or (count < _ENOUGH and gap > 50 * cadence):
        table[CADENCE, i], table[REGULARITY, i] = gap, 1.0
    else:
        weight, near = max(1 / count, 0.03), 0.5 * cadence < gap < 1.5 * cadence
        table[CADENCE, i] += weight * (min(gap, 3 * cadence) - cadence)
        table[REGULARITY, i] += weight * (near - table[REGULARITY, i])
        table[UNEVEN, i] += max(1 / count, 0.002) * ((not near) - table[UNEVEN, i])


@kernel
def _learn_step(table: NDArray[np.float64], i: int, gap: float, step: float) -> None:
    weight, size = max(1 / table[GAPS, i], 0.002), abs(step)
    if size:
        table[SMALLEST_STEP, i] = min(size, table[SMALLEST_STEP, i])
    if gap > table[LONGEST, i]:
        table[STEP_OVER_LONGEST, i] = size
    table[USUAL_STEP, i] += weight * (size - table[USUAL_STEP, i])
    table[REPEATS, i] += weight * ((size == 0) - table[REPEATS, i])
    table[SMALL_STEPS, i] += weight * ((0 < size < 1.5 * table[SMALLEST_STEP, i]) - table[SMALL_STEPS, i])
    table[RISES, i] += weight * ((step > 0) - table[RISES, i])


@kernel
def _learn_wait(table: NDArray[np.float64], i: int, heard: float, age: float) -> None:
    """`age` is that of the reading when it arrived, or NaN in history."""
    wait, live = heard - table[HEARD, i], not np.isnan(age)
    if live:
        table[SKEW, i] = age
    if wait <= 0:
        return
    if live:
        table[LAG, i] = max(age, 0.5 * min(table[LAG, i], 4 * wait))
        table[LIVE_REPORTS, i] += 1
    if wait < np.inf:
        fading = max(1 - wait * _FORGET, 0.5)
        longest, second = table[LONGEST, i] * fading, table[SECOND_LONGEST, i] * fading
        table[LONGEST, i], table[SECOND_LONGEST, i] = max(longest, wait), max(second, min(longest, wait))
    table[HEARD, i] = heard
