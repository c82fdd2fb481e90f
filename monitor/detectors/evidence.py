"""Weighing the evidence against each series of a group, row by row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.channels import CHANNELS, LEVEL, SPIKE, STEP, fresh_state, ratios
from monitor.detectors.recovery import fresh_recovery, temper
from monitor.detectors.reference import NEED, Errors, Reference, Rows
from monitor.detectors.rules import Rules
from monitor.detectors.stuck import fresh_runs
from monitor.detectors.unrest import Unrest

_BAND = 3.0  # standard deviations
_STEPWISE = np.array([channel.stream == STEP for channel in CHANNELS])
_LINKS = np.array([channel.shape == "link" for channel in CHANNELS])


@dataclass(frozen=True, slots=True)
class Memory:
    """All that the detectors carry from one row to the next."""

    means: NDArray[np.float64]
    recovery: NDArray[np.float64]
    runs: NDArray[np.float64]
    unrest: Unrest

    @staticmethod
    def fresh(reference: Reference) -> "Memory":
        columns = len(reference.features.series)
        runs = fresh_runs(len(reference.have))
        return Memory(fresh_state(columns), fresh_recovery(columns), runs, reference.unrest.copy())

    def copy(self) -> "Memory":
        return Memory(self.means.copy(), self.recovery.copy(), self.runs.copy(), self.unrest.copy())

    def moved(self, old: Reference, new: Reference) -> "Memory":
        """This memory, laid out for a new reference. It drops what it knew of links that are gone, and of columns that
        were not judged, whose errors had no scale.
        """
        source, count = new.features.positions_in(old.features), len(old.have)
        judged = (source >= 0) & np.isfinite(old.limits[1, SPIKE, source])
        means, recovery = (np.where(judged, one[..., source], 0).copy(order="C") for one in (self.means, self.recovery))
        runs = fresh_runs(len(new.have))
        runs[:, :count] = self.runs
        rewired = np.flatnonzero((np.sort(new.links.parent[:count]) != np.sort(old.links.parent)).any(axis=1))
        means *= ~np.outer(_LINKS, np.isin(new.features.series, rewired))[:, None]
        return Memory(means, recovery, runs, new.unrest.continuing(self.unrest, source))


@dataclass(frozen=True, slots=True)
class Evidence:
    """A row per judged row and, but for `errors` and `channels`, a column per series."""

    errors: Errors
    channels: NDArray[np.float32]
    """`[row, channel, column]`: each statistic as a share of its limit."""
    stuck: NDArray[np.float64]
    score: NDArray[np.float64]
    """The strongest of them that the rules allow; an alert takes 1. NaN where there is no value."""
    band: NDArray[np.float64]
    """Expected, low and high."""
    unrest: NDArray[np.float64]
    """One per row."""
    oddness: NDArray[np.float64]
    """Each series' part in it."""


def weigh(reference: Reference, rows: Rows, rules: Rules, firing: NDArray[np.bool_], memory: Memory) -> Evidence:
    """Moves `memory` on to the last row."""
    features, values = reference.features, rows.values[rows.context :]
    errors = reference.errors(rows)
    channels = ratios(reference.guarded(errors), memory.means, reference.limits, firing[features.series])
    temper(channels, errors.streams[LEVEL], reference.limits, firing[features.series], memory.recovery)
    # The own past follows a faulty sensor, so it is shown only for a healthy series that has no witnesses.
    from_others = reference.witnessed | firing[features.series]
    band = band_of(reference, rows, errors, from_others)
    negative = (errors.observed < reference.floor) & (errors.estimate[0] > reference.floor / 2)
    channels[:, SPIKE] = np.where(negative, np.maximum(channels[:, SPIKE], 1), channels[:, SPIKE])
    allowed = channels
    if rules.restrictive:
        by_level = band_of(reference, rows, errors, np.ones_like(from_others))[0]
        level, step = (
            rules.excused(deviation(reference, values, one))[:, features.series] for one in (by_level, band[0])
        )
        allowed = channels * ~np.where(_STEPWISE[:, None], step[:, None], level[:, None])
    witnessed = np.where(reference.witnessed, errors.estimate[0], 0)[:, features.first]
    stuck = reference.habits.ratios(values, np.ascontiguousarray(witnessed), memory.runs)
    score = np.maximum.reduceat(allowed.max(axis=1), features.first, axis=1)
    # While a value repeats, wait to see whether it is stuck: that is the more useful thing to be told.
    score = np.maximum(np.where((stuck > 0) & ~firing, np.minimum(score, 0.99), score), stuck)
    score[np.isnan(values) | (reference.have < NEED)] = np.nan
    # Whatever is close to an alert is unusual too, however it looks at this one step.
    nearness = np.fmax(np.minimum(score, 1), 0)
    unrest, oddness = memory.unrest.follow(errors.observed, errors.streams[STEP], nearness)
    oddness = np.maximum(np.fmax.reduceat(oddness, features.first, axis=1), 4 * nearness**2)
    return Evidence(errors, channels, stuck, score, band, unrest, oddness)


def band_of(reference: Reference, rows: Rows, errors: Errors, from_others: NDArray[np.bool_]) -> NDArray[np.float64]:
    centre, sigma = (np.where(from_others, level, step) for level, step in (errors.estimate, errors.sigma))
    band = reference.features.decode(centre, _BAND * sigma, rows.values[rows.context - 1 : -1])
    band[:, :, reference.have < NEED] = np.nan
    return band


def deviation(
    reference: Reference, observed: NDArray[np.float64], expected: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Observed minus expected; for an angle, the short way round."""
    angle = np.array([kind == "angle" for kind in reference.features.kinds])
    return np.where(angle, (observed - expected + 180) % 360 - 180, observed - expected)
