"""Fitting a window's virtual sensors: cycles, both panels, and the size of their errors out of sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.cleaning import absentees, filled, without_wild
from monitor.detectors.features import Features
from monitor.detectors.keeping import Kept
from monitor.detectors.panel import Panel
from monitor.detectors.reference import Rows
from monitor.detectors.spread import Spread, fit_spread
from monitor.detectors.stuck import grain_of
from monitor.detectors.tails import quantiles, wandering
from monitor.detectors.witnesses import DEPTH, choose, fit_panel
from monitor.models.seasons import Seasons, fit_seasons

_CLOSEST = 0.01  # of its spread: no estimate is believed to be closer to a series than this
_WET = 30  # rows


@dataclass(frozen=True, slots=True)
class VirtualSensors:
    """The parts of a `Reference` of the same names, and what its limits are made from. An entry per column."""

    seasons: Seasons
    panels: tuple[Panel, Panel]
    bias: Seasons
    spreads: tuple[Spread, Spread]
    scatter: NDArray[np.float64]
    error_size: NDArray[np.float64]
    errors: NDArray[np.float64]
    """`[panel, row, column]`, standardised."""
    rows: NDArray[np.int64]
    """0 for a column that is constant or has too few."""
    size: NDArray[np.float64]
    coarse: NDArray[np.bool_]
    """It takes only a handful of values."""
    unexplained: NDArray[np.float64]
    """The level error's share of the scatter."""
    wandering: NDArray[np.float64]
    absent: NDArray[np.bool_]
    """`[a, b]`: column b was away for too much of the window to judge a by."""
    steady: NDArray[np.bool_]
    """An amount that is much the same whenever it is not 0, like a pump's flow."""


def fit_virtual_sensors(
    observed: NDArray[np.float64], rows: Rows, features: Features, enough: NDArray[np.bool_], kept: Kept
) -> VirtualSensors:
    """`observed` is `rows`, encoded. `enough` marks the series that have the rows to take part."""
    now = slice(rows.context, None)
    clock, clean = rows.clock[now], kept.stand_in(without_wild(observed), rows)
    whole = filled(clean)
    seasons, size = fit_seasons(whole[now], clock), whole[now].std(axis=0)
    usual, bounds = seasons.at(rows.clock), np.nan_to_num(quantiles(clean.T, (0.005, 0.995)))
    height = np.abs(bounds).max(axis=0)
    grain = np.maximum(0.3 * np.minimum(grain_of(observed), size), 1e-9 * height + 1e-30)
    counts = np.isfinite(observed).sum(axis=0) * (enough[features.series] & (size > grain))
    own, clean, whole = observed - usual, clean - usual, whole - usual

    absent = absentees(clean[now])
    terms = choose(whole[rows.context - DEPTH :], features.series, counts, absent)
    (level, by_level), (step, by_step) = (
        _cross_validate(kept.terms(which, terms[which]), own, clean, whole, grain) for which in (0, 1)
    )
    left = (clean[now] - by_level[0, now]) / by_level[1, now] ** 2  # rows that lack witnesses say little
    left[~np.logical_or.accumulate(left == left)] = 0  # a newcomer's few hours are no cycle
    bias = fit_seasons(left, clock)
    estimate, own = by_level[0, now] + bias.at(clock), own[now]
    errors = np.stack([(own - estimate) / by_level[1, now], (own - by_step[0, now]) / by_step[1, now]])

    # Showers are local, so a rain gauge is never expected to match its neighbours closely.
    steady = _steady(observed, features)
    least = np.hypot(grain, np.where(features.having("amount") & ~steady, 1, _CLOSEST) * size)
    causes = (estimate + usual[now], by_level[2, now], clock)
    spreads = fit_spread(errors[0], *causes, bounds, least), fit_spread(errors[1], *causes, bounds, least)
    error_scatter, scatter = np.fmax(quantiles(np.abs([errors[0].T, own.T]), [0.95])[0] / 2, least)
    error_size = np.nansum(np.minimum(np.abs(errors[0]), 4 * error_scatter), axis=0) / np.where(counts, counts, np.nan)
    errors /= [spread.at(*causes) for spread in spreads]
    return VirtualSensors(
        seasons, (level, step), bias, spreads, scatter, error_size, errors, counts, size,
        bounds[1] - bounds[0] < 15 * grain, error_scatter / scatter, wandering(own.T), absent, steady,
    )  # fmt: skip


def _steady(observed: NDArray[np.float64], features: Features) -> NDArray[np.bool_]:
    steady = features.having("amount")
    for j in np.flatnonzero(steady):
        wet = observed[observed[:, j] > 0, j]
        steady[j] = len(wet) >= _WET and wet.std() < 0.05 * wet.mean() and len(np.unique(wet)) > 3
    return steady


def _cross_validate(
    terms: tuple[NDArray[np.int64], NDArray[np.int64]],
    own: NDArray[np.float64],
    clean: NDArray[np.float64],
    whole: NDArray[np.float64],
    grain: NDArray[np.float64],
) -> tuple[Panel, NDArray[np.float64]]:
    """The panel, and what `Panel.estimate` gives for each row when fitted without that row's stretch."""
    panel, folds = fit_panel(terms, clean, whole, grain)
    parts = [without.estimate(own, own, start, stop) for start, stop, without in folds]
    return panel, np.concatenate([np.full((3, DEPTH, len(grain)), np.nan), *parts], axis=1)
