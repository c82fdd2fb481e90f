"""Daily and weekly cycles, and a slow trend, of series with gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY, WEEK
from monitor.jit import kernel
from monitor.models.data.schedules import best_schedule, slot_of, slots_for

_DAILY = 7 * np.arange(1, 25)  # in turns per week; a sunrise or a timer needs many harmonics
_WEEKLY = np.array([turns for turns in range(1, 21) if turns % 7])
_DEGREE = 3
_SLOW = 1 + _DEGREE  # the level and the trend come first among the coefficients
_NOISE_ORDER = 4
_SHARP = 6  # a series that needs this many harmonics may do better with a schedule


@dataclass(frozen=True, slots=True)
class Seasons:
    """Each series' level, trend and cycles. Outside the fitted span, the trend stays where it ended."""

    turns: NDArray[np.int64]
    """Each harmonic's turns per week."""
    coefficients: NDArray[np.float64]
    """A column per series; rows for the level, the trend, and each harmonic's cosine and sine."""
    start: int
    end: int
    scheduled: NDArray[np.int64]
    """The series that have a schedule in place of harmonics."""
    schedules: NDArray[np.float64]
    """A row per slot of the week, and a column for each of those series."""

    def at(self, clock: NDArray[np.int64]) -> NDArray[np.float64]:
        """A row per time and a column per series. A row does not depend on the other times asked for."""
        clock = np.array(clock, np.int64)
        in_use = np.flatnonzero(self.coefficients[_SLOW:].any(axis=1)).max(initial=-1) // 2 + 1
        curves = _basis(clock, self.turns[:in_use], self.start, self.end)
        usual = _combine(curves, self.coefficients[: curves.shape[1]])
        if len(self.scheduled):
            usual[:, self.scheduled] += self.schedules[slot_of(clock, len(self.schedules))]
        return usual

    @staticmethod
    def join(parts: Sequence["Seasons"]) -> "Seasons":
        """Of several sets of series that were fitted on one basis."""
        firsts = np.cumsum([0, *(part.coefficients.shape[1] for part in parts)])
        return replace(
            parts[0],
            coefficients=np.hstack([part.coefficients for part in parts]),
            scheduled=np.concatenate([part.scheduled + firsts[k] for k, part in enumerate(parts)]),
            schedules=np.hstack([part.schedules for part in parts]),
        )


def fit_seasons(values: NDArray[np.floating], clock: NDArray[np.int64], trend: bool = False) -> Seasons:
    """Fit the columns of `values`, NaN where missing, whose rows are at the local wall times `clock` (ms).

    A series keeps only the harmonics that stand out from its own noise at their frequency; with none, just its mean.
    One that follows a timer gets a schedule instead.
    """
    return SeasonBasis(clock, trend=trend).fit(np.ascontiguousarray(values.T, np.float64))


class SeasonBasis:
    """The curves that a span of time can tell apart, to be fitted to any number of series."""

    def __init__(self, clock: NDArray[np.int64], trend: bool, cycles: bool = True) -> None:
        n = len(clock)
        self.start, self.end = (int(clock.min()), int(clock.max())) if n else (0, 0)
        self.step = max(float(np.median(np.abs(np.diff(clock)))), 1.0) if n > 1 else float(WEEK)
        span = (self.end - self.start + self.step) * cycles
        daily, weekly = (
            turns[(turns * self.step * 2 < WEEK) & (span >= needed)][: n // 16]
            for turns, needed in ((_DAILY, 1.9 * DAY), (_WEEKLY, 1.9 * WEEK))
        )
        self.turns = np.concatenate([daily, weekly]).astype(np.int64)
        self.daily = len(daily)
        # The fit takes noise with it: at the harmonics' frequencies, one part in as many as there are cycles.
        self.spared = 1 - (WEEK if len(weekly) else DAY) / span if len(self.turns) else 1.0
        self.curves = _basis(np.array(clock, np.int64), self.turns, self.start, self.end)
        if not trend or n < 50:
            self.curves[:, 1:_SLOW] = 0
        self.gram = self.curves.T @ self.curves
        self.slots = slots_for(self.step)
        self.slot = slot_of(clock, self.slots)

    def cycles(self, seasons: Seasons) -> NDArray[np.float64]:
        """What it has fitted, less the level, at this basis' own times. A row per series."""
        cycles = seasons.coefficients[1:].T @ self.curves[:, 1:].T
        cycles[seasons.scheduled] += seasons.schedules[self.slot].T
        return cycles

    def fit(self, series: NDArray[np.float64]) -> Seasons:
        """`series` has a row per series."""
        seen = np.isfinite(series)
        rows = np.maximum(np.count_nonzero(seen, axis=1), 1)
        centred = np.where(gaps := ~seen, 0.0, series)
        level = centred.sum(axis=1) / rows
        centred -= level[:, None]
        centred[gaps] = 0
        products = centred @ self.curves
        full = self._solve(products, seen, np.ones(products.shape, bool))
        centred -= full @ self.curves.T
        centred[gaps] = 0
        kept = self._worthwhile(full, centred, rows)
        coefficients = self._solve(products, seen, kept)
        coefficients[:, 0] += level

        schedules = {}
        for i in np.flatnonzero(kept[:, _SLOW:].sum(axis=1) >= 2 * _SHARP):
            slow, waves = (self.curves[:, part] @ coefficients[i, part] for part in (slice(_SLOW), slice(_SLOW, None)))
            if (table := best_schedule(series[i] - slow, self.slot, self.slots, waves, kept[i].sum())) is not None:
                schedules[i], coefficients[i, _SLOW:] = table, 0.0
        tables = np.array(list(schedules.values())).reshape(len(schedules), self.slots).T.copy()
        scheduled = np.array(list(schedules), np.int64)
        return Seasons(self.turns, np.ascontiguousarray(coefficients.T), self.start, self.end, scheduled, tables)

    def _solve(
        self, products: NDArray[np.float64], seen: NDArray[np.bool_], kept: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """Least squares on each series' own rows and curves, by conjugate gradients on all series at once.

        The curves are nearly orthogonal, so a few steps do, and what a gap leaves open stays near zero.
        """
        gappy, rows = np.flatnonzero(~seen.all(axis=1)), np.flatnonzero(~seen.all(axis=0))
        curves, gaps = self.curves[rows].astype(np.float32), ~seen[:, rows]
        solution, residual = np.zeros_like(products), products * kept
        direction, size = residual.copy(), np.einsum("ij,ij->i", residual, residual)
        enough = 1e-7 * size
        for _ in range(15):
            going = size > enough
            if not going.any():
                break
            image = direction @ self.gram
            if len(open_ := gappy[going[gappy]]):
                image[open_] -= ((direction[open_].astype(np.float32) @ curves.T) * gaps[open_]) @ curves
            image = image * kept + 0.01 * direction
            length = going * size / np.maximum(np.einsum("ij,ij->i", direction, image), 1e-300)
            solution += length[:, None] * direction
            residual -= length[:, None] * image
            size, before = np.einsum("ij,ij->i", residual, residual), size
            direction = residual + (going * size / np.maximum(before, 1e-300))[:, None] * direction
        return solution

    def _worthwhile(
        self, full: NDArray[np.float64], residual: NDArray[np.float64], rows: NDArray[np.intp]
    ) -> NDArray[np.bool_]:
        """Of the trend, the daily and the weekly curves, the first few that shorten each series' description."""
        frequency = np.concatenate([np.zeros(_DEGREE), 2 * np.pi * self.turns * self.step / WEEK])
        power = np.hstack([full[:, 1:_SLOW] ** 2, full[:, _SLOW::2] ** 2 + full[:, _SLOW + 1 :: 2] ** 2])
        gain = rows[:, None] * self.spared * power / (2 * _spectrum(residual, rows, frequency))
        kept = np.zeros(gain.shape, bool)
        for first, last in ((0, _DEGREE), (_DEGREE, _DEGREE + self.daily), (_DEGREE + self.daily, len(frequency))):
            if last > first:
                saved = np.cumsum(gain[:, first:last] - 2.5, axis=1)
                pays = saved.max(axis=1) > np.log(rows) + 1
                kept[:, first:last] = pays[:, None] & (np.arange(last - first) <= saved.argmax(axis=1)[:, None])
        return np.hstack([np.ones((len(full), 1), bool), kept[:, :_DEGREE], np.repeat(kept[:, _DEGREE:], 2, axis=1)])


def _spectrum(
    residual: NDArray[np.float64], rows: NDArray[np.intp], frequency: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each series' noise power at each frequency (radians per step), from a short autoregression."""
    n, lags = residual.shape[1], np.arange(_NOISE_ORDER + 1)
    moments = np.stack([np.vecdot(residual[:, lag:], residual[:, : max(n - lag, 0)]) for lag in lags], axis=1)
    variance = np.maximum(moments[:, :1], 1e-200)
    correlation = moments / variance
    correlation[:, 0] = 1 + 1e-9
    weights = np.linalg.solve(correlation[:, np.abs(lags[1:, None] - lags[1:])], correlation[:, 1:, None])[:, :, 0]
    innovation = variance * (correlation[:, :1] - (weights * correlation[:, 1:]).sum(axis=1, keepdims=True))
    response = np.abs(1 - weights @ np.exp(-1j * np.outer(lags[1:], frequency))) ** 2
    return innovation / rows[:, None] / np.maximum(response, 1e-12)


@kernel
def _basis(clock: NDArray[np.int64], turns: NDArray[np.int64], start: int, end: int) -> NDArray[np.float64]:
    """Legendre polynomials and harmonics, each with a mean square of 1."""
    curves = np.empty((len(clock), _SLOW + 2 * len(turns)))
    for t in range(len(clock)):
        x = min(max(2 * (clock[t] - start) / max(end - start, 1) - 1, -1.0), 1.0)
        curves[t, 0] = 1.0
        curves[t, 1] = 3**0.5 * x
        curves[t, 2] = 5**0.5 * (1.5 * x * x - 0.5)
        curves[t, 3] = 7**0.5 * (2.5 * x * x - 1.5) * x
        angle = 2 * np.pi * (clock[t] % WEEK) / WEEK
        week, day = complex(np.cos(angle), np.sin(angle)), complex(np.cos(7 * angle), np.sin(7 * angle))
        wave, reached = complex(2**0.5, 0.0), 0
        for k in range(len(turns)):
            if turns[k] < reached:
                wave, reached = complex(2**0.5, 0.0), 0
            while reached + 7 <= turns[k]:
                wave, reached = wave * day, reached + 7
            while reached < turns[k]:
                wave, reached = wave * week, reached + 1
            curves[t, _SLOW + 2 * k] = wave.real
            curves[t, _SLOW + 2 * k + 1] = wave.imag
    return curves


@kernel
def _combine(curves: NDArray[np.float64], coefficients: NDArray[np.float64]) -> NDArray[np.float64]:
    """A matrix product whose rounding, unlike that of BLAS, is the same for any number of rows."""
    out = np.zeros((len(curves), coefficients.shape[1]))
    for t in range(len(curves)):
        for k in range(len(coefficients)):
            weight = curves[t, k]
            for i in range(coefficients.shape[1]):
                out[t, i] += weight * coefficients[k, i]
    return out
