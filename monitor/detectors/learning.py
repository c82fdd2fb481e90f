"""Learning a reference from one window. A pure function, so it can run in any thread or on any machine."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from monitor.detectors.channels import CHANNELS, fresh_state, statistics
from monitor.detectors.cleaning import filled, without_wild
from monitor.detectors.features import Features
from monitor.detectors.knobs import K
from monitor.detectors.limits import fit_limits, wandering
from monitor.detectors.links import fit_links
from monitor.detectors.panel import Panel
from monitor.detectors.reference import Reference, Rows, depth_of, streams_of
from monitor.detectors.spread import Spread, fit_spread
from monitor.detectors.stuck import fit_habits, grain_of
from monitor.detectors.tails import quantiles
from monitor.detectors.unrest import Unrest
from monitor.detectors.witnesses import DEPTH, choose, fit_panel
from monitor.models.network import fit_network
from monitor.models.seasons import fit_seasons
from monitor.models.settings import FamilyName, ModelSettings

NEED = 120
"""The rows that a series must have before it is judged."""

_Part = TypeVar("_Part", Panel, Spread)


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


def learn(lesson: Lesson) -> Reference:
    previous = lesson.previous
    have = np.isfinite(lesson.values).sum(axis=0)
    features = Features.of(lesson.values, [one.kind or "gauge" for one in lesson.series])
    network = fit_network(
        lesson.values,
        lesson.clock,
        lesson.series,
        lesson.model,
        lesson.families,
        previous.network if previous else None, redraw=lesson.redraw,
    )
    depth = depth_of(network)
    values = np.vstack([np.full((depth, len(have)), np.nan), lesson.values])
    clock = np.r_[lesson.clock[0] + np.arange(-depth, 0) * (lesson.clock[1] - lesson.clock[0]), lesson.clock]
    rows = Rows(values, np.ones(values.shape, bool), clock, depth)
    observed = features.encode(values)
    aside = _aside(observed, features, have)

    clean = without_wild(observed)
    kept, source = _kept(features, lesson)
    if previous and len(kept):
        # The old estimate stands in for the fault, so that means and cycles stay those that its panels expect.
        known = len(previous.have)
        guess = previous.errors(Rows(values[:, :known], rows.trusted[:, :known], clock, previous.depth)).estimate[0]
        gaps = clean[previous.depth :, kept]
        clean[previous.depth :, kept] = np.where(np.isnan(gaps), guess[:, source], gaps)
    whole = filled(clean)
    seasons = fit_seasons(whole[depth:], lesson.clock)
    usual = seasons.at(clock)
    bounds = np.nan_to_num(quantiles(clean.T, (0.005, 0.995)))
    size = whole[depth:].std(axis=0)
    grain = np.maximum(np.minimum(0.3 * grain_of(observed), 0.3 * size), 1e-9 * np.abs(bounds).max(axis=0) + 1e-30)
    counts = np.where((have >= NEED)[features.series] & (size > grain), np.isfinite(observed).sum(axis=0), 0)
    own, whole, clean = observed - usual, whole - usual, clean - usual

    panels, estimates = [], np.empty((2, 3, *own.shape))
    for which, terms in enumerate(choose(whole[depth - DEPTH :], features.series, counts)):
        if previous and len(kept):
            old, moved = previous.panels[which], np.r_[previous.features.positions_in(features), -1]
            terms[0][kept], terms[1][kept] = moved[old.column[source]], old.lag[source]
        panel, folds = fit_panel(terms, clean, whole, grain)
        for start, stop, without in folds:
            estimates[which, :, start:stop] = without.estimate(own, own, start, stop)
        if previous and len(kept):
            panel.precision[kept] = old.precision[source]
        panels.append(panel)
    (estimate, widening, discord), own = estimates[:, :, depth:].swapaxes(0, 1), own[depth:]
    bias = fit_seasons(clean[depth:] - estimate[0], lesson.clock)
    estimate[0] += bias.at(lesson.clock)
    error, height = (own - estimate) / widening, estimate[0] + usual[depth:]
    # Showers are local, so a rain gauge is never expected to match its neighbours closely.
    least = np.hypot(grain, np.where(features.having("amount"), 1, K.material) * size)
    spreads = [fit_spread(error[which], height, discord[0], lesson.clock, bounds, least) for which in (0, 1)]
    scatter = np.fmax(quantiles(np.abs([*error, own]).swapaxes(1, 2), [0.95])[0] / 2, least)

    links = fit_links(network, network.forecast(values, clock))
    standard = error / [spread.at(height, discord[0], lesson.clock) for spread in spreads]
    lumpy = ~features.having("gauge", "counter", "angle", "count") | (bounds[1] - bounds[0] < 15 * grain)
    by_family = ~features.having("gauge", "counter", "amount") & (lumpy | features.having("angle"))
    seen = statistics(streams_of(standard, features.first, by_family, network, links, rows), fresh_state(len(size)))
    limits = fit_limits(seen, lesson.rate, lumpy, np.nan_to_num(links.size[0])[features.series], own)
    limits[:, :, np.array([bool(reason) for reason in aside])[features.series] | (counts == 0)] = np.inf
    can_stick = np.array([kind in ("gauge", "angle", "count") for kind in features.kinds]) & ~lesson.on_change
    habits = fit_habits(lesson.values, can_stick & (have >= NEED), lesson.rate)
    witnessed = (scatter[0] < 0.85 * scatter[2]) & (panels[0].column[:, 1] >= 0)

    unrest = Unrest.learn(observed[depth:], own - estimate[0], own, wandering(own.T), 1e-3 * size + 1e-4 * np.abs(bounds).max(axis=0) + 1e-6)
    if not K.lone_astray:
        limits[np.ix_([0, 1], [channel.shape == "astray" for channel in CHANNELS], ~witnessed)] = np.inf

    if previous and len(kept):
        spreads = [_restore(new, old, kept, source) for new, old in zip(spreads, previous.spreads, strict=True)]
        slow = np.array([channel.shape != "link" for channel in CHANNELS])
        limits[:, :, kept] = np.where(slow[:, None], previous.limits[:, :, source], limits[:, :, kept])
        scatter[:, kept], witnessed[kept] = previous.scatter[:, source], previous.witnessed[source]
        by_family[kept] = previous.by_family[source]
        for j in np.unique(features.series[kept]):
            have[j], aside[j] = previous.have[j], previous.aside[j]
            habits.longest[j], habits.rests[:, j] = previous.habits.longest[j], previous.habits.rests[:, j]
    return Reference(
        features, seasons, (panels[0], panels[1]), bias, (spreads[0], spreads[1]), network, links, habits, limits,
        scatter, unrest, witnessed, by_family, have, tuple(aside),
    )  # fmt: skip


def _aside(observed: NDArray[np.float64], features: Features, have: NDArray[np.int64]) -> list[str]:
    """Why each series that has enough rows cannot be judged by its values all the same."""
    changes = np.add.reduceat(np.count_nonzero(np.abs(np.diff(observed, axis=0)) > 0, axis=0), features.first)
    reasons = [""] * len(have)
    for j in np.flatnonzero((have >= NEED) & (changes < 8)):
        own = observed[:, features.first[j]]
        if moves := np.count_nonzero(np.diff(own[np.isfinite(own)])):
            reasons[j] = "it hardly ever changes, like a set-point" if moves < 8 else ""
        elif not changes[j]:
            reasons[j] = "it has been constant for the whole window"
    return reasons


def _kept(features: Features, lesson: Lesson) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The columns that keep their old panels, and where the previous reference had them."""
    if not lesson.previous:
        return np.empty(0, np.intp), np.empty(0, np.int64)
    before = lesson.previous
    source = features.positions_in(before.features)
    moved = np.r_[before.features.positions_in(features), 0]
    intact = np.logical_and(*[(moved[panel.column] >= 0).all(axis=1) for panel in before.panels])
    intact &= (before.have >= NEED)[before.features.series]
    kept = np.flatnonzero(lesson.firing[features.series] & (source >= 0) & intact[source])
    return kept, source[kept]


def _restore(new: _Part, old: _Part, kept: NDArray[np.intp], source: NDArray[np.int64]) -> _Part:
    arrays = {field.name: getattr(new, field.name).copy() for field in fields(new)}
    for name, array in arrays.items():
        array[kept] = getattr(old, name)[source]
    return replace(new, **arrays)
