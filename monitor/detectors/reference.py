"""What a group of series is like when healthy, and how far new rows are from that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.channels import LEVEL, SLOWEST
from monitor.detectors.features import Features
from monitor.detectors.links import MEMORY, Links
from monitor.detectors.panel import Panel
from monitor.detectors.spread import Spread
from monitor.detectors.stuck import Habits
from monitor.detectors.unrest import Unrest
from monitor.detectors.witnesses import DEPTH
from monitor.models.network import NetworkFit
from monitor.models.seasons import Seasons

NEED = 120
"""The rows that a series must have before it is judged."""


@dataclass(frozen=True, slots=True)
class Rows:
    """Rows to be judged, after `context` rows that came before them. A column per series."""

    values: NDArray[np.float64]
    trusted: NDArray[np.bool_]
    """False where a value is thought wrong, and so is no witness for others."""
    clock: NDArray[np.int64]
    context: int


@dataclass(frozen=True, slots=True)
class Errors:
    """A row per judged row and a column per feature."""

    streams: NDArray[np.float64]
    estimate: NDArray[np.float64]
    """`[2, n, q]`: by the level panel and by the step panel."""
    sigma: NDArray[np.float64]
    widening: NDArray[np.float64]
    """Of the level error, by missing witnesses."""
    observed: NDArray[np.float64]
    usual: NDArray[np.float64]
    """The column's mean and cycles."""


@dataclass(frozen=True, slots=True)
class Reference:
    """Arrays have an entry per feature column unless they say otherwise."""

    features: Features
    seasons: Seasons
    panels: tuple[Panel, Panel]
    """Level: from other series alone, so that it cannot follow a drifting sensor. Step: from the own past too."""
    bias: Seasons
    """The cycles left in the level panel's error."""
    spreads: tuple[Spread, Spread]
    network: NetworkFit
    links: Links
    habits: Habits
    limits: NDArray[np.float64]
    """`[2, channel, column]`."""
    floor: NDArray[np.float64]
    """Clearly below zero, for a quantity that stops there, such as a concentration; else minus infinity."""
    scatter: NDArray[np.float64]
    """The usual distance from the seasons."""
    error_size: NDArray[np.float64]
    """The mean absolute level error on the window; NaN for a column that is not judged."""
    unrest: Unrest
    witnessed: NDArray[np.bool_]
    """Whether other series explain enough of the column to speak of a dependency."""
    idles: NDArray[np.bool_]
    """It is often 0, like a pump or the sun. Any meter reads that right, so it does not show that a fault is over."""
    by_family: NDArray[np.bool_]
    """Switches, rain and the like are far from Gaussian step by step: their own family says what is rare."""
    have: NDArray[np.int64]
    """Per series: the rows it was learned from."""
    aside: tuple[str, ...]
    """Per series: why it is not judged, if it is not."""

    @property
    def depth(self) -> int:
        return depth_of(self.network)

    def witnesses(self, series: int) -> tuple[int, ...]:
        """The series that its estimate rests on, weightiest first."""
        columns = np.flatnonzero((self.features.series == series) & self.witnessed).tolist()
        return tuple(dict.fromkeys(int(self.features.series[c]) for own in columns for c in self.panels[0].shares(own)))

    def levels(self, rows: Rows) -> NDArray[np.float64]:
        """The level panel's estimates alone, with every value believed."""
        usual, start = self.seasons.at(rows.clock), rows.context
        own = self.features.encode(rows.values) - usual
        return self.panels[0].estimate(own, own, start, len(own))[0] + self.bias.at(rows.clock[start:]) + usual[start:]

    def errors(self, rows: Rows) -> Errors:
        features, start, stop = self.features, rows.context, len(rows.values)
        observed, usual, clock = features.encode(rows.values), self.seasons.at(rows.clock), rows.clock[start:]
        own = observed - usual
        trusted = own if rows.trusted.all() else features.encode(np.where(rows.trusted, rows.values, np.nan)) - usual
        level, step = (panel.estimate(own, trusted, start, stop) for panel in self.panels)
        observed, usual = observed[start:], usual[start:]
        estimate = np.stack([level[0] + self.bias.at(clock), step[0]]) + usual
        sigma = np.stack([spread.at(estimate[0], level[2], clock) for spread in self.spreads]) * [level[1], step[1]]
        streams = streams_of((observed - estimate) / sigma, self._granger(rows), features.first, self.by_family)
        return Errors(streams, estimate, sigma, level[1], observed, usual)

    def guarded(self, errors: Errors) -> NDArray[np.float64]:
        """The streams for the channels. What missing witnesses would explain may linger, so it counts for less."""
        if errors.widening.max() <= 1:
            return errors.streams
        lingering = np.maximum(20 / self.limits[:, SLOWEST].min(axis=0) ** 2 - 1, 0)
        streams = errors.streams.copy()
        streams[LEVEL] /= np.sqrt(1 + lingering * (1 - 1 / errors.widening**2))
        return streams

    def _granger(self, rows: Rows) -> NDArray[np.float64]:
        """Per series: the normal score under its family, then the pulls on its links."""
        forecast, start = self.network.forecast(rows.values, rows.clock), rows.context
        granger = np.concatenate([forecast.normal[None, start:], self.links.pulls(self.network, forecast)[:, start:]])
        if not rows.trusted.all():
            # A forecast from a lying parent says nothing about its child.
            liars = ~rows.trusted.all(axis=0)
            lies = np.cumsum(np.vstack([np.zeros(liars.sum(), bool), ~rows.trusted[:, liars]]), axis=0)
            lately = lies[start:-1] > lies[: -start - 1]
            granger[:, lately @ self.links.inputs[liars]] = np.nan
        return granger


def depth_of(network: NetworkFit) -> int:
    """The rows of context that judging a row takes."""
    return max(DEPTH, network.depth + MEMORY)


def streams_of(
    panel_errors: NDArray[np.float64],
    granger: NDArray[np.float64],
    first: NDArray[np.intp],
    by_family: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """The panels' standardised errors, joined by what the Granger models say of each series' `first` column."""
    if len(first) < len(by_family):
        granger, narrow = np.full((len(granger), *panel_errors.shape[1:]), np.nan), granger
        granger[:, :, first] = narrow
    return np.concatenate([panel_errors[:1], np.where(by_family, granger[:1], panel_errors[1:]), granger[1:]])
