"""Learning a reference from one window. A pure function, so it can run in any thread or on any machine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from connectors.times import DAY
from monitor.detectors.aside import reasons_aside
from monitor.detectors.channels import CHANNELS, SPIKE, fresh_state, statistics
from monitor.detectors.features import Features
from monitor.detectors.keeping import Kept
from monitor.detectors.limits import Traits, fit_limits
from monitor.detectors.links import Links, fit_links
from monitor.detectors.reference import NEED, Reference, Rows, depth_of, streams_of
from monitor.detectors.stuck import fit_habits
from monitor.detectors.tails import quantiles
from monitor.detectors.unrest import Unrest
from monitor.detectors.virtual import VirtualSensors, fit_virtual_sensors
from monitor.models.network import NetworkFit, fit_network
from monitor.models.settings import FamilyName, ModelSettings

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
    rows, have = _with_context(lesson, depth_of(network)), np.isfinite(lesson.values).sum(axis=0)
    observed = features.encode(rows.values)
    virtual = fit_virtual_sensors(observed, rows, features, have >= NEED, kept)
    lumpy = features.having("amount", "binary", "state") | (virtual.coarse & features.having("count", "counter"))
    by_family = ~features.having("gauge", "counter", "amount") & (lumpy | features.having("angle"))
    links, seen = _statistics(virtual, network, rows, features, by_family)

    witnessed = (virtual.unexplained < 0.85) & (virtual.panels[0].column[:, 1] >= 0)
    # Where witnesses pin a series down, the level channels see a broken link first, and more surely.
    pull = np.where(virtual.unexplained < 0.35, 0, links.size[0, features.series])
    pull[(np.minimum(have, np.r_[have, _LINK_ROWS][links.parent].min(axis=1)) < _LINK_ROWS)[features.series]] = 0
    parents = links.parent[features.series]
    pull[(np.take_along_axis(virtual.absent, features.first[parents], axis=1) & (parents >= 0)).any(axis=1)] = 0
    days = virtual.rows * np.ptp(lesson.clock) / (len(lesson.clock) - 1) / DAY
    limits = fit_limits(seen, lesson.rate, Traits(virtual.rows, days, lumpy, witnessed, virtual.wandering, pull))
    aside = reasons_aside(observed, features, have, lesson.series)
    judged = (virtual.rows > 0) & np.array([not reason for reason in aside])[features.series]
    limits[:, :, ~judged] = np.inf
    # A shower is a burst of noise, and comes when it likes: only the amounts themselves can be wrong.
    limits[:, np.outer([one.shape not in ("spike", "level") for one in CHANNELS], features.having("amount"))] = np.inf
    limits[0, SPIKE, features.having("amount")] = np.inf  # and it may stop at once
    floor = np.where(judged, _floor(observed, virtual.size), -np.inf)
    can_stick = np.isin(features.kinds, ("gauge", "angle", "count")) & ~lesson.on_change & (have >= NEED)
    habits = fit_habits(lesson.values, can_stick, lesson.rate)
    off = (observed == 0).sum(axis=0) / have[features.series]
    idles = witnessed & (virtual.steady | (features.having("amount", "count") & (off > 0.3) & (off < 0.7)))
    unrest = Unrest.learn(observed[rows.context :])
    return kept.restore(
        Reference(
            features, virtual.seasons, virtual.panels, virtual.bias, virtual.spreads, network, links, habits, limits,
            floor, virtual.scatter, virtual.error_size, unrest, witnessed, idles, by_family, have, aside,
        )
    )  # fmt: skip


def _statistics(
    virtual: VirtualSensors, network: NetworkFit, rows: Rows, features: Features, by_family: NDArray[np.bool_]
) -> tuple[Links, NDArray[np.float32]]:
    """The links, and what the channels make of the window's own errors."""
    forecast = network.forecast(rows.values, rows.clock)
    links, granger = fit_links(network, forecast)
    granger = np.concatenate([forecast.normal[None], granger])[:, rows.context :]
    del forecast  # these arrays set the daemon's peak of memory
    streams = streams_of(virtual.errors, granger, features.first, by_family)
    del granger
    return links, statistics(streams, fresh_state(len(by_family)))


def _with_context(lesson: Lesson, depth: int) -> Rows:
    values = np.vstack([np.full((depth, len(lesson.series)), np.nan), lesson.values])
    clock = np.r_[lesson.clock[0] + np.arange(-depth, 0) * (lesson.clock[1] - lesson.clock[0]), lesson.clock]
    return Rows(values, np.ones(values.shape, bool), clock, depth)


def _floor(observed: NDArray[np.float64], size: NDArray[np.float64]) -> NDArray[np.float64]:
    """A column stops at zero if its values crowd towards it from above and trail off far the other way."""
    least, low, middle, high = quantiles(observed.T, (0, 0.01, 0.5, 0.99))
    stops = (least >= 0) & (low < 0.3 * size) & (high - middle > 1.6 * (middle - low))
    return np.where(stops, -0.1 * size, -np.inf)
