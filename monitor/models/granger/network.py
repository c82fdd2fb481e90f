"""Fit a network of series on one window."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from monitor.models.data.compass import compass_of
from monitor.models.data.copies import set_copies_aside
from monitor.models.data.gaps import REACH
from monitor.models.data.window import Window, prepare
from monitor.models.glm.families import COUNT, GAUSSIAN
from monitor.models.glm.gram import Mapper, lagged_gram
from monitor.models.glm.irls import FIXED
from monitor.models.granger.factors import common_factors, with_factors
from monitor.models.granger.fitted import NetworkFit
from monitor.models.granger.hggm import fit_hggm
from monitor.models.granger.itgh import fit_beyond_factors, fit_itgh
from monitor.models.granger.links import associations, granger_edges, surprise_correlation
from monitor.models.granger.problem import Before, Problem, Progress
from monitor.models.granger.terms import Terms
from monitor.models.granger.warm_start import carried_over, inherit, shown
from monitor.models.graph import Graph, Node
from monitor.models.settings import FamilyName, ModelSettings


def fit_network(
    values: NDArray[np.floating],
    clock: NDArray[np.int64] | None,
    series: Sequence[Series],
    settings: ModelSettings,
    families: Mapping[str, FamilyName] = MappingProxyType({}),
    previous: NetworkFit | None = None,
    *,
    redraw: bool = True,
    mapper: Mapper = map,
    progress: Progress = lambda fraction: None,
) -> NetworkFit:
    """Learn from `values`, a row per step and a column per series, NaN where missing.

    `clock` is each row's local wall time in ms; without it there are no cycles. `previous`, the fit of an earlier
    window, is where the solvers start, and what it found stays unless the data speak clearly against it.
    Without `redraw`, only the forecasts are learned anew and the graph keeps the edges of `previous`: where there are
    common factors, that saves more than half the work.
    """
    before = {node.name: node for node in previous.graph.series} if previous else {}
    window = prepare(values, clock, series, families, before, mapper)
    progress(0.15)
    lags = _longest_lag(settings, *window.bridged.shape)
    gram = lagged_gram(window.bridged, lags, mapper)
    window = set_copies_aside(window, gram.blocks[0])
    problem = Problem(window, gram, settings, inherit(previous, window, lags), mapper)
    if settings.method != "itgh" and not settings.lags:
        lags = _useful_lags(problem)
        problem = replace(
            problem, gram=lagged_gram(window.bridged, lags, mapper), before=inherit(previous, window, lags)
        )
    terms = _fit(replace(problem, progress=lambda done: progress(0.4 + 0.4 * done)))
    if previous and not redraw:
        graph = carried_over(previous.graph, _nodes(window, terms))
    else:
        graph = _graph(replace(problem, progress=lambda done: progress(0.8 + 0.2 * done)), terms, previous)
    return _pack(graph, window, terms, series)


def _graph(problem: Problem, terms: Terms, previous: NetworkFit | None) -> Graph:
    method, wider, edges = problem.settings.method, problem, granger_edges(problem, terms)
    correlation = surprise_correlation(problem, terms)
    if method == "itgh" and len(factors := common_factors(correlation, terms.rows)):
        # Only the graph looks past the factors. A forecast is better for every proxy of them that it can get.
        wider = with_factors(problem, factors)
        before = shown(previous.graph, wider) if previous else Before.nothing(problem.width)
        beyond = granger_edges(wider, fit_beyond_factors(replace(wider, before=before)))
        # A term that pays only beside the factors corrects their estimate, as for a member with a lasting fault.
        predicting = {(edge.source, edge.target) for edge in edges}
        edges = tuple(edge for edge in beyond if (edge.source, edge.target) in predicting)
    same_step = associations(problem, terms, correlation)
    return Graph(_nodes(problem.window, terms), edges, same_step, method, problem.lags, wider.width - problem.width)


def _fit(problem: Problem) -> Terms:
    if problem.settings.method == "granger":
        from monitor.models.granger.f_test import fit_granger  # statsmodels takes a second to import

        return fit_granger(problem)
    return fit_hggm(problem) if problem.settings.method == "hggm" else fit_itgh(problem)


def _useful_lags(problem: Problem) -> int:
    """For the methods that take every lag up to the longest: the last at which ITGH finds a clear term."""
    terms = fit_itgh(problem)
    clear = terms.term[terms.gain > np.log(problem.rows.sum() * problem.lags + 1)]
    return int((clear // problem.width).max(initial=1))


def _longest_lag(settings: ModelSettings, channels: int, steps: int) -> int:
    """Unless it is given: 12, or less where the window is short or the network large."""
    return max(min(settings.lags or min(12, steps // 25, max(3, 3000 // max(channels, 1))), steps // 3), 1)


def _nodes(window: Window, terms: Terms) -> tuple[Node, ...]:
    """The window's series, with the counts that proved over-dispersed named so."""
    dispersed = ((window.family == COUNT) & (terms.shape > 0))[window.coding.first[:-1]].tolist()
    return tuple(
        replace(node, family="negative_binomial") if over else node
        for node, over in zip(window.nodes, dispersed, strict=True)
    )


def _pack(graph: Graph, window: Window, terms: Terms, series: Sequence[Series]) -> NetworkFit:
    most = int((terms.term >= 0).sum(axis=1).max(initial=1))
    term = terms.term[:, :most]
    lag, column = np.divmod(term, max(len(term), 1))
    lag[term < 0], column[term < 0] = 0, -1
    # A perfect fit says that the window was short or the sensor coarse, not that no error is possible.
    floor = np.where(window.family == GAUSSIAN, (1e-3 * window.scale) ** 2, 1e-12)
    counters = np.array([i for i, node in enumerate(window.nodes) if node.kind == "counter"], np.int64)
    circular = [i for i, node in enumerate(window.nodes) if node.family == "circular"]
    return NetworkFit(
        graph=graph,
        depth=int(lag.max(initial=1)) + REACH + bool(len(counters)),
        coding=window.coding,
        counters=counters,
        compasses=tuple(compass for i in circular if (compass := compass_of(i, series[i].states))),
        seasons=window.seasons,
        scale=window.scale,
        persistence=window.persistence,
        family=window.family,
        shape=terms.shape,
        dispersion=np.maximum(terms.dispersion, floor),
        column=column,
        lag=lag,
        beta=terms.beta[:, : FIXED + most].copy(),
    )
