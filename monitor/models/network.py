"""Fit a network of series on one window, and forecast with the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from monitor.models.channels import Coding, increments
from monitor.models.cleaning import HUGE, REACH, carry
from monitor.models.factors import common_factors, with_factors
from monitor.models.families import COUNT, GAUSSIAN
from monitor.models.forecast import Forecast, compare, predict
from monitor.models.glm import FIXED
from monitor.models.gram import Mapper, lagged_gram
from monitor.models.graph import Graph, Node
from monitor.models.itgh import fit_itgh
from monitor.models.links import associations, granger_edges, surprises
from monitor.models.problem import Problem, Progress
from monitor.models.seasons import Seasons
from monitor.models.settings import FamilyName, ModelSettings
from monitor.models.terms import NO_TERMS, Terms
from monitor.models.window import Window, prepare, set_copies_aside


@dataclass(frozen=True, slots=True)
class NetworkFit:
    """p series as q channels. Arrays have a row per channel unless they say otherwise."""

    graph: Graph
    depth: int
    """The rows of context that a forecast needs."""
    coding: Coding
    counters: NDArray[np.int64]
    """The series that are modelled by their increments."""
    seasons: Seasons
    scale: NDArray[np.float64]
    persistence: NDArray[np.float64]
    family: NDArray[np.int64]
    shape: NDArray[np.float64]
    dispersion: NDArray[np.float64]
    column: NDArray[np.int64]
    """The channel of each term, padded with -1."""
    lag: NDArray[np.int64]
    beta: NDArray[np.float64]
    """The intercept (NaN where there is no model), the cycle's coefficient, and each term's."""

    @property
    def column_series(self) -> NDArray[np.int64]:
        return self.coding.series

    @property
    def term_column(self) -> NDArray[np.int64]:
        """A row per series, for its first channel; likewise `term_lag` and `term_coefficient`."""
        return self.column[self.coding.first[:-1]]

    @property
    def term_lag(self) -> NDArray[np.int64]:
        return self.lag[self.coding.first[:-1]]

    @property
    def term_coefficient(self) -> NDArray[np.float64]:
        return self.beta[self.coding.first[:-1], FIXED:]

    def forecast(self, values: NDArray[np.floating], clock: NDArray[np.int64] | None) -> Forecast:
        """Forecast each row of `values` from the `depth` rows before it, and from nothing else.

        A missing input is carried for two steps and then counts as its mean; either way the forecast widens.
        """
        series = np.array(values.T, np.float64, order="C")
        series[np.isinf(series)] = np.nan
        series.clip(-HUGE, HUGE, out=series)
        totals = series[self.counters]
        if len(totals):
            series[self.counters] = increments(totals)
        response, rest = self.coding.encode(series)
        usual = self.seasons.at(np.full(len(values), self.seasons.end) if clock is None else clock).T
        scale = self.scale[:, None]
        rest -= usual
        rest /= scale
        cycle = np.ascontiguousarray(usual - self.seasons.coefficients[0][:, None]) / scale
        inputs = carry(rest, self.persistence)
        predictor, doubt = predict(inputs, rest, cycle, self.persistence, self.column, self.lag, self.beta)
        coding = self.coding
        mean, normal, gradient, information = compare(
            response, predictor, doubt, coding.first, coding.transform, coding.level, coding.last_state, self.family,
            self.shape, self.dispersion,
        )  # fmt: skip
        if len(totals):
            mean[1:, self.counters] += totals.T[:-1]
        inputs[np.isnan(inputs)] = 0
        return Forecast(np.ascontiguousarray(inputs.T), mean, normal, gradient, information)


def fit_network(
    values: NDArray[np.floating],
    clock: NDArray[np.int64] | None,
    series: Sequence[Series],
    settings: ModelSettings,
    families: Mapping[str, FamilyName] = MappingProxyType({}),
    previous: NetworkFit | None = None,
    *,
    mapper: Mapper = map,
    progress: Progress = lambda fraction: None,
) -> NetworkFit:
    """Learn from `values`, a row per step and a column per series, NaN where missing.

    `clock` is each row's local wall time in ms; without it there are no cycles. `previous`, the fit of an earlier
    window, is where the solvers start, and what it found stays unless the data speak clearly against it.
    """
    before = {node.name: node for node in previous.graph.series} if previous else {}
    window = prepare(values, clock, series, families, before, mapper)
    progress(0.15)
    lags = _longest_lag(settings, *window.bridged.shape)
    gram = lagged_gram(window.bridged, lags, mapper)
    window = set_copies_aside(window, gram.blocks[0])
    inherited = _inherit(previous, window, lags) if previous else {}
    problem = Problem(window, gram, settings, inherited, mapper, lambda done: progress(0.5 + 0.45 * done))
    fits = fit_itgh(problem)
    residuals = surprises(problem, fits)
    correlation = residuals @ residuals.T
    every = [fits.get(c, NO_TERMS) for c in range(len(window.family))]
    factors = common_factors(correlation, np.array([len(terms.rows) for terms in every]))
    edges = granger_edges(
        problem, fit_itgh(with_factors(replace(problem, before={}), factors)) if len(factors) else fits
    )
    graph = Graph(
        _nodes(window, fits), edges, associations(problem, fits, correlation), settings.method, lags, len(factors)
    )
    progress(1.0)
    return _pack(graph, window, every)


def _longest_lag(settings: ModelSettings, channels: int, steps: int) -> int:
    """Unless it is given: 12, or less where the window is short or the network large."""
    return max(min(settings.lags or min(12, steps // 25, max(3, 3000 // max(channels, 1))), steps // 3), 1)


def _inherit(previous: NetworkFit, window: Window, lags: int) -> dict[int, dict[int, float]]:
    """The last window's coefficients, renumbered, for the channels that still mean the same."""

    def keys(nodes: Sequence[Node], coding: Coding, family: NDArray[np.int64]) -> list[tuple[object, ...]]:
        return [
            (nodes[i].name, nodes[i].kind == "counter", c - coding.first[i], coding.transform[c], family[c])
            for c, i in enumerate(coding.series.tolist())
        ]

    now = {key: c for c, key in enumerate(keys(window.nodes, window.coding, window.family))}
    place = [now.get(key, -1) for key in keys(previous.graph.series, previous.coding, previous.family)]
    inherited = {}
    rows = zip(place, previous.column.tolist(), previous.lag.tolist(), previous.beta.tolist(), strict=True)
    for target, columns, own_lags, beta in rows:
        if target >= 0 and not np.isnan(beta[0]):
            inherited[target] = {-1: beta[0], -2: beta[1]} | {
                lag * len(window.family) + place[column]: weight
                for column, lag, weight in zip(columns, own_lags, beta[FIXED:], strict=True)
                if column >= 0 and place[column] >= 0 and lag <= lags
            }
    return inherited


def _nodes(window: Window, fits: Mapping[int, Terms]) -> tuple[Node, ...]:
    """The window's series, with the counts that proved over-dispersed named so."""
    return tuple(
        replace(node, family="negative_binomial") if window.family[c] == COUNT and c in fits and fits[c].shape else node
        for node, c in zip(window.nodes, window.coding.first.tolist(), strict=False)
    )


def _pack(graph: Graph, window: Window, fits: Sequence[Terms]) -> NetworkFit:
    size = (len(fits), max((len(terms.column) for terms in fits), default=0) or 1)
    column, lag, beta = np.full(size, -1), np.zeros(size, np.int64), np.zeros((size[0], FIXED + size[1]))
    for c, terms in enumerate(fits):
        k = len(terms.column)
        column[c, :k], lag[c, :k], beta[c, : FIXED + k] = terms.column, terms.lag, terms.beta
    # A perfect fit says that the window was short or the sensor coarse, not that no error is possible.
    floor = np.where(window.family == GAUSSIAN, (1e-3 * window.scale) ** 2, 1e-12)
    counters = np.array([i for i, node in enumerate(window.nodes) if node.kind == "counter"], np.int64)
    return NetworkFit(
        graph,
        int(lag.max(initial=1)) + REACH + bool(len(counters)),
        window.coding,
        counters,
        window.seasons,
        window.scale,
        window.persistence,
        window.family,
        np.array([terms.shape for terms in fits], np.float64),
        np.maximum([terms.dispersion for terms in fits], floor),
        column,
        lag,
        beta,
    )
