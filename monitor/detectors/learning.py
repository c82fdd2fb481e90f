"""Learning a reference from one window. A pure function, so it can run in any thread or on any machine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from monitor.detectors.channels import SPIKE, fresh_state, statistics
from monitor.detectors.cleaning import filled, without_wild
from monitor.detectors.features import Features
from monitor.detectors.keeping import Kept
from monitor.detectors.limits import Traits, fit_limits, wandering
from monitor.detectors.links import fit_links
from monitor.detectors.panel import Panel
from monitor.detectors.reference import NEED, Reference, Rows, depth_of, streams_of
from monitor.detectors.spread import fit_spread
from monitor.detectors.stuck import fit_habits, grain_of
from monitor.detectors.tails import quantiles
from monitor.detectors.unrest import Unrest
from monitor.detectors.witnesses import DEPTH, choose, fit_panel
from monitor.models.network import fit_network
from monitor.models.seasons import fit_seasons
from monitor.models.settings import FamilyName, ModelSettings

_CLOSEST = 0.01  # of its spread: no estimate is believed to be closer to a series than this
_FEW_CHANGES = 8
_LINK_ROWS = 3 * NEED  # a link is held to account once both its ends have this many rows


@dataclass(frozen=True, slots=True)
class Lesson:
    """A window to learn from, with known faults and maintenance already taken out (NaN)."""

    values: NDArray[np.float64]
    clock: NDArray[np.int64]
    series: tuple[Series, ...]
    """Each with its kind."""
    model: ModelSettings
    families: Mapping[str, FamilyName]
    rate: float
    """The false alerts allowed per series and row."""
    on_change: NDArray[np.bool_]
    firing: NDArray[np.bool_]
    """These series keep what `previous` knew of them, however long their fault outlasts the window."""
    previous: Reference | None
    redraw: bool = True
    """Whether the graph is drawn anew too. The forecasts always are."""
    broken_link: bool = False
    """While an alert rests on a Granger link, the Granger models stay the ones that it broke."""


def learn(lesson: Lesson) -> Reference:
    network = lesson.previous.network if lesson.previous else None
    if not (network and lesson.broken_link and len(network.graph.series) == len(lesson.series)):
        network = fit_network(
            lesson.values, lesson.clock, lesson.series, lesson.model, lesson.families, network, redraw=lesson.redraw
        )
    features = Features.of(lesson.values, [one.kind or "gauge" for one in lesson.series])
    kept = Kept.of(lesson.previous, features, lesson.firing)
    rows = _with_context(lesson, depth_of(network))
    have, now = np.isfinite(lesson.values).sum(axis=0), slice(rows.context, None)

    # Each column's usual course and size.
    observed = features.encode(rows.values)
    clean = kept.stand_in(without_wild(observed), rows)
    whole = filled(clean)
    seasons = fit_seasons(whole[now], lesson.clock)
    usual, size, bounds = (
        seasons.at(rows.clock),
        whole[now].std(axis=0),
        np.nan_to_num(quantiles(clean.T, (0.005, 0.995))),
    )
    height = np.abs(bounds).max(axis=0)
    grain = np.maximum(0.3 * np.minimum(grain_of(observed), size), 1e-9 * height + 1e-30)
    counts = np.isfinite(observed).sum(axis=0) * ((have >= NEED)[features.series] & (size > grain))
    own, clean, whole = observed - usual, clean - usual, whole - usual

    # The panels, and their errors out of sample.
    terms = choose(whole[rows.context - DEPTH :], features.series, counts)
    (level, by_level), (step, by_step) = (
        _cross_validate(kept.terms(which, terms[which]), own, clean, whole, grain) for which in (0, 1)
    )
    left = clean[now] - by_level[0, now]
    left[~np.logical_or.accumulate(left == left)] = 0  # a newcomer's few hours are no cycle
    bias = fit_seasons(left, lesson.clock)
    estimate, discord, own = by_level[0, now] + bias.at(lesson.clock), by_level[2, now], own[now]
    error = np.stack([(own - estimate) / by_level[1, now], (own - by_step[0, now]) / by_step[1, now]])
    # Showers are local, so a rain gauge is never expected to match its neighbours closely.
    least = np.hypot(grain, np.where(features.having("amount"), 1, _CLOSEST) * size)
    causes = (estimate + usual[now], discord, lesson.clock)
    spreads = fit_spread(error[0], *causes, bounds, least), fit_spread(error[1], *causes, bounds, least)
    level_scatter, scatter = np.fmax(quantiles(np.abs([error[0].T, own.T]), [0.95])[0] / 2, least)

    # The limits, from what the channels make of those errors.
    forecast = network.forecast(rows.values, rows.clock)
    links, pulls = fit_links(network, forecast)
    coarse = bounds[1] - bounds[0] < 15 * grain
    lumpy = features.having("amount", "binary", "state") | (coarse & features.having("count", "counter"))
    by_family = ~features.having("gauge", "counter", "amount") & (lumpy | features.having("angle"))
    granger = np.concatenate([forecast.normal[None, now], pulls[:, now]])
    streams = streams_of(error / [spread.at(*causes) for spread in spreads], granger, features.first, by_family)
    witnessed = (level_scatter < 0.85 * scatter) & (level.column[:, 1] >= 0)
    # Where witnesses pin a series down, the level channels see a broken link first, and more surely.
    pull = np.where(level_scatter < 0.35 * scatter, 0, links.size[0, features.series])
    pull[(np.minimum(have, np.r_[have, _LINK_ROWS][links.parent].min(axis=1)) < _LINK_ROWS)[features.series]] = 0
    traits = Traits(counts, lumpy, witnessed, wandering(own.T), pull)
    limits = fit_limits(statistics(streams, fresh_state(len(size))), lesson.rate, traits)
    aside = _aside(observed, features, have)
    limits[:, :, np.array([bool(reason) for reason in aside])[features.series] | (counts == 0)] = np.inf

    floor = np.where(np.isfinite(limits[1, SPIKE]), _floor(observed, size), -np.inf)
    can_stick = np.isin(features.kinds, ("gauge", "angle", "count")) & ~lesson.on_change & (have >= NEED)
    habits = fit_habits(lesson.values, can_stick, lesson.rate)
    unrest = Unrest.learn(observed[now], own - estimate, own, traits.wandering, 1e-3 * size + 1e-4 * height + 1e-6)
    error_size = np.nansum(np.minimum(np.abs(error[0]), 4 * level_scatter), axis=0) / np.where(counts, counts, np.nan)
    return kept.restore(
        Reference(
            features, seasons, (level, step), bias, spreads, network, links, habits, limits, floor, scatter, error_size,
            unrest, witnessed, by_family, have, aside,
        )
    )  # fmt: skip


def _with_context(lesson: Lesson, depth: int) -> Rows:
    values = np.vstack([np.full((depth, len(lesson.series)), np.nan), lesson.values])
    clock = np.r_[lesson.clock[0] + np.arange(-depth, 0) * (lesson.clock[1] - lesson.clock[0]), lesson.clock]
    return Rows(values, np.ones(values.shape, bool), clock, depth)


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


def _floor(observed: NDArray[np.float64], size: NDArray[np.float64]) -> NDArray[np.float64]:
    """A column stops at zero if its values crowd towards it from above and trail off far the other way."""
    least, low, middle, high = quantiles(observed.T, (0, 0.01, 0.5, 0.99))
    stops = (least >= 0) & (low < 0.3 * size) & (high - middle > 1.6 * (middle - low))
    return np.where(stops, -0.1 * size, -np.inf)


def _aside(observed: NDArray[np.float64], features: Features, have: NDArray[np.int64]) -> tuple[str, ...]:
    """Why each series that has enough rows cannot be judged by its values all the same."""
    changes = np.add.reduceat(np.count_nonzero(np.abs(np.diff(observed, axis=0)) > 0, axis=0), features.first)
    reasons = [""] * len(have)
    for j in np.flatnonzero((have >= NEED) & (changes < _FEW_CHANGES)):
        own = observed[:, features.series == j]
        moves = np.count_nonzero(np.diff(own[np.isfinite(own[:, 0])], axis=0).any(axis=1))
        if moves < _FEW_CHANGES:
            reasons[j] = (
                "it hardly ever changes, like a set-point" if moves else "it has been constant for the whole window"
            )
    return tuple(reasons)
