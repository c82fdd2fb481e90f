"""Daily and weekly cycles, and a slow trend, of series with gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY, WEEK
from monitor.jit import kernel, vector_kernel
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
        """A row per series and a column per time. A column does not depend on the other times asked for."""
        clock = np.array(clock, np.int64)
        in_use = np.flatnonzero(self.coefficients[_SLOW:].any(axis=1)).max(initial=-1) // 2 + 1
        usual = _combine(_basis(clock, self.turns[:in_use], self.start, self.end), self.coefficients)
        if len(self.scheduled):
            usual[self.scheduled] += self.schedules[slot_of(clock, len(self.schedules))].T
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
            self.curves[1:_SLOW] = 0
        self.gram = self.curves @ self.curves.T
        self.slots = slots_for(self.step)
        self.slot = slot_of(clock, self.slots)

    def cycles(self, seasons: Seasons) -> NDArray[np.float64]:
        """What it has fitted, less the level, at this basis' own times. A row per series."""
        cycles = seasons.coefficients[1:].T @ self.curves[1:]
        for i, schedule in zip(seasons.scheduled, seasons.schedules.T, strict=True):
            cycles[i] += schedule.take(self.slot)
        return cycles

    def fit(self, series: NDArray[np.float64]) -> Seasons:
        """`series` has a row per series."""
        n, flat, centred = series.shape[1], np.flatnonzero(~np.isfinite(series)), series.copy()
        steps, bounds = flat % max(n, 1), flat.searchsorted(n * np.arange(len(series) + 1))
        gaps = [steps[first:last] for first, last in pairwise(bounds.tolist())]
        rows = np.maximum(n - np.diff(bounds), 1)
        centred.put(flat, 0.0)
        level = centred.sum(axis=1) / rows
        centred -= level[:, None]
        centred.put(flat, 0.0)
        grams, products = self._grams(gaps), centred @ self.curves.T
        full = _solve(grams, products, np.ones(products.shape, bool))
        centred -= full @ self.curves
        centred.put(flat, 0.0)
        kept = self._worthwhile(full, centred, rows)
        coefficients = _solve(grams, products, kept)
        coefficients[:, 0] += level

        schedules, sharp = {}, np.flatnonzero(kept[:, _SLOW:].sum(axis=1) >= 2 * _SHARP)
        for i, waves in zip(sharp, coefficients[sharp, _SLOW:] @ self.curves[_SLOW:], strict=True):
            cyclic = series[i] - coefficients[i, :_SLOW] @ self.curves[:_SLOW]
            if (table := best_schedule(cyclic, self.slot, self.slots, waves, kept[i].sum())) is not None:
                schedules[i], coefficients[i, _SLOW:] = table, 0.0
        tables = np.array(list(schedules.values())).reshape(len(schedules), self.slots).T.copy()
        scheduled = np.array(list(schedules), np.int64)
        return Seasons(self.turns, np.ascontiguousarray(coefficients.T), self.start, self.end, scheduled, tables)

    def _grams(self, gaps: Sequence[NDArray[np.intp]]) -> list[NDArray[np.float64]]:
        """For each series, the curves' Gram matrix without the steps of its gaps."""
        known, n = {b"": self.gram}, self.curves.shape[1]
        for own in gaps:
            if own.tobytes() not in known:  # the sensors of a station tend to fail together
                few = 2 * len(own) < n
                part = self.curves.take(own if few else np.delete(np.arange(n), own), axis=1)
                known[own.tobytes()] = self.gram - part @ part.T if few else part @ part.T
        return [known[own.tobytes()] for own in gaps]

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


def _solve(
    grams: Sequence[NDArray[np.float64]], products: NDArray[np.float64], kept: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Least squares for each series on the curves that it has `kept`."""
    solution = np.zeros(products.shape)
    for own in zip(grams, products * kept, kept, solution, strict=True):
        _conjugate_gradients(*own)
    return solution


@vector_kernel
def _conjugate_gradients(
    gram: NDArray[np.float64], products: NDArray[np.float64], kept: NDArray[np.bool_], out: NDArray[np.float64]
) -> None:
    """Fill `out`, from zeros. The curves are nearly orthogonal: a few steps do, and what gaps hide stays near 0."""
    m = len(products)
    residual, direction, image, size = np.empty(m), np.empty(m), np.empty(m), 0.0
    for i in range(m):
        residual[i] = direction[i] = products[i]
        size += products[i] * products[i]
    enough = 1e-7 * size
    for _ in range(15):
        if not size > enough:
            break
        curvature = 0.0
        for i in range(m):
            total = 0.01 * direction[i]
            for j in range(m if kept[i] else 0):
                total += gram[i, j] * direction[j]
            image[i], curvature = total, curvature + total * direction[i]
        length, before, size = size / max(curvature, 1e-300), size, 0.0
        for i in range(m):
            out[i] += length * direction[i]
            residual[i] -= length * image[i]
            size += residual[i] * residual[i]
        for i in range(m):
            direction[i] = residual[i] + size / before * direction[i]


@kernel
def _basis(clock: NDArray[np.int64], turns: NDArray[np.int64], start: int, end: int) -> NDArray[np.float64]:
    """Legendre polynomials and harmonics, a row each, with a mean square of 1."""
    n = len(clock)
    curves = np.empty((_SLOW + 2 * len(turns), n))
    for t in range(n):
        x = min(max(2 * (clock[t] - start) / max(end - start, 1) - 1, -1.0), 1.0)
        curves[0, t], curves[1, t] = 1.0, 3**0.5 * x
        curves[2, t], curves[3, t] = 5**0.5 * (1.5 * x * x - 0.5), 7**0.5 * (2.5 * x * x - 1.5) * x
    # Each harmonic is an earlier one, turned on by the angle of the day or of the week.
    cosine, sine, real, imaginary = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    stride = reached = 0
    for k in range(len(turns)):
        if not k or turns[k] < reached:
            period, stride, reached = (WEEK, 1, 0) if turns[k] % 7 else (DAY, 7, 0)
            for t in range(n):
                angle = 2 * np.pi / period * (clock[t] % period)
                cosine[t], sine[t], real[t], imaginary[t] = np.cos(angle), np.sin(angle), 2**0.5, 0.0
        while reached < turns[k]:
            reached += stride
            for t in range(n):
                a, b = real[t], imaginary[t]
                real[t] = curves[_SLOW + 2 * k, t] = a * cosine[t] - b * sine[t]
                imaginary[t] = curves[_SLOW + 2 * k + 1, t] = a * sine[t] + b * cosine[t]
    return curves


@kernel
def _combine(curves: NDArray[np.float64], coefficients: NDArray[np.float64]) -> NDArray[np.float64]:
    """`coefficients.T @ curves`. Unlike that of BLAS, its rounding is the same for any number of columns."""
    out = np.zeros((coefficients.shape[1], curves.shape[1]))
    for i in range(len(out)):
        for k in range(len(curves)):
            weight = coefficients[k, i]
            for t in range(curves.shape[1] if weight else 0):
                out[i, t] += weight * curves[k, t]
    return out
