"""Fit a network of series on one window."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from connectors.series import Series
from monitor.models.cleaning import REACH
from monitor.models.factors import common_factors, with_factors
from monitor.models.families import COUNT, GAUSSIAN
from monitor.models.fitted import NetworkFit
from monitor.models.glm import FIXED
from monitor.models.gram import Mapper, lagged_gram
from monitor.models.graph import Graph, Node
from monitor.models.hggm import fit_hggm
from monitor.models.itgh import fit_beyond_factors, fit_itgh
from monitor.models.links import associations, granger_edges, surprise_correlation
from monitor.models.memory import inherit, shown
from monitor.models.problem import Problem, Progress
from monitor.models.settings import FamilyName, ModelSettings
from monitor.models.terms import NO_TERMS, Terms
from monitor.models.window import Window, prepare, set_copies_aside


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
    inherited = inherit(previous, window, lags) if previous else {}
    problem = Problem(window, gram, settings, inherited, mapper, lambda done: progress(0.4 + 0.4 * done))
    if settings.method != "itgh" and not settings.lags:
        problem = _with_useful_lags(problem)
    fits = _fit(problem)
    every = [fits.get(c, NO_TERMS) for c in range(len(window.family))]

    problem = replace(problem, progress=lambda done: progress(0.8 + 0.2 * done))
    correlation = surprise_correlation(problem, fits)
    explained, factors = fits, np.empty(0)
    if settings.method == "itgh":
        factors = common_factors(correlation, np.array([len(terms.rows) for terms in every]))
    if len(factors):
        # Only the graph looks past the factors. A forecast is better for every proxy of them that it can get.
        wider = with_factors(problem, factors)
        explained = fit_beyond_factors(replace(wider, before=shown(previous.graph, wider) if previous else {}))
    edges, same_step = granger_edges(problem, explained), associations(problem, fits, correlation)
    graph = Graph(_nodes(window, fits), edges, same_step, settings.method, problem.lags, len(factors))
    return _pack(graph, window, every)


def _fit(problem: Problem) -> dict[int, Terms]:
    if problem.settings.method == "granger":
        from monitor.models.granger import fit_granger  # statsmodels takes a second to import

        return fit_granger(problem)
    return fit_hggm(problem) if problem.settings.method == "hggm" else fit_itgh(problem)


def _with_useful_lags(problem: Problem) -> Problem:
    """For the methods that take every lag up to the longest: stop where description length finds no more."""
    fits = fit_itgh(replace(problem, progress=lambda done: None))
    price = np.log(max(problem.rows.sum() * problem.lags, 1))
    lags = max((int(terms.lag[terms.gain > price].max(initial=1)) for terms in fits.values()), default=1)
    before = {
        c: {k: beta for k, beta in own.items() if k < (lags + 1) * problem.width} for c, own in problem.before.items()
    }
    return replace(problem, gram=lagged_gram(problem.window.bridged, lags, problem.mapper), before=before)


def _longest_lag(settings: ModelSettings, channels: int, steps: int) -> int:
    """Unless it is given: 12, or less where the window is short or the network large."""
    return max(min(settings.lags or min(12, steps // 25, max(3, 3000 // max(channels, 1))), steps // 3), 1)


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
