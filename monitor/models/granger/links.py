"""From channels' terms and residuals to edges and associations between series."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.models.glm.gram import Gram, lagged_gram
from monitor.models.glm.irls import FIXED
from monitor.models.glm.search import search
from monitor.models.granger.problem import Problem
from monitor.models.granger.terms import Terms
from monitor.models.graph import Edge

_MAX_ASSOCIATES = 12


class _Links(NamedTuple):
    """Between channels of different series."""

    source: NDArray[np.int64]
    target: NDArray[np.int64]
    lag: NDArray[np.int64]
    evidence: NDArray[np.float64]
    """Nats per step."""
    coefficient: NDArray[np.float64]
    p_value: NDArray[np.float64]


def granger_edges(problem: Problem, terms: Terms) -> tuple[Edge, ...]:
    at = target, k = np.nonzero(problem.foreign(terms.term, np.arange(len(terms.term))[:, None]) & (terms.gain > 0))
    lag, source = np.divmod(terms.term[at], problem.width)
    evidence = terms.gain[at] / terms.rows[target]
    return _edges(problem, _Links(source, target, lag, evidence, terms.beta[target, FIXED + k], terms.p_value[at]))


def surprise_correlation(problem: Problem, terms: Terms) -> NDArray[np.float64]:
    """Between the channels' residuals. These are clipped, in place, so that no single step makes an association."""

    def normalise(batch: NDArray[np.int64]) -> None:
        own = terms.residual[batch[0] : batch[-1] + 1]
        own.clip(-4, 4, out=own)
        own /= np.sqrt(np.vecdot(own, own) + 1e-100)[:, None]

    problem.batches(normalise, 0.0, 0.0)
    return lagged_gram(terms.residual, 0, problem.mapper).blocks[0]


def associations(problem: Problem, terms: Terms, correlation: NDArray[np.float64]) -> tuple[Edge, ...]:
    """Pairs in which each one's residual helps to describe the other's, given its other associates."""
    term_cost = np.full(len(correlation), np.inf)
    term_cost[problem.targets] = 0.5 * np.log(problem.rows.max(initial=1)) + 2 * np.log(max(len(problem.targets), 2))
    size = (len(correlation), _MAX_ASSOCIATES)
    other, evidence, coefficient = np.full(size, -1), np.zeros(size), np.zeros(size)
    gram = Gram.plain(correlation)

    def associate(batch: NDArray[np.int64]) -> None:
        costs, rows = np.where(problem.series[batch, None] == problem.series, np.inf, term_cost), terms.rows[batch]
        found = search(gram, batch, costs, rows.astype(np.float64), np.full(len(batch), _MAX_ASSOCIATES))
        other[batch], coefficient[batch] = found.column, found.coefficient
        evidence[batch] = found.gain / np.maximum(rows, 1)[:, None]

    problem.batches(associate, 1.0, 1.0)
    a, k = np.nonzero(other > np.arange(len(other))[:, None])
    b = other[a, k]
    weaker = np.minimum(evidence[a, k], (evidence[b] * (other[b] == a[:, None])).sum(axis=1))
    links = _Links(a, b, np.zeros_like(a), weaker, coefficient[a, k], np.full(len(a), np.nan))
    return _edges(problem, _Links(*(part[weaker > 0] for part in links)))


def _edges(problem: Problem, links: _Links) -> tuple[Edge, ...]:
    """One edge per pair of series, told by its strongest link."""
    nodes, order = problem.window.nodes, np.argsort(-links.evidence, kind="stable")
    source, target = problem.series[links.source], problem.series[links.target]
    ordered = np.array([node.family not in ("circular", "multinomial") for node in nodes], bool)
    sign = np.where(links.coefficient > 0, 1, -1) * ordered[source] * ordered[target]
    strength = np.sqrt(2 * links.evidence / (2 * links.evidence + 1))
    p_value = np.where(np.isnan(links.p_value), np.array(None), links.p_value)
    strongest: dict[tuple[int, int], tuple[int, float, int, set[int], float | None]] = {}
    columns = (part[order].tolist() for part in (source, target, links.lag, strength, sign, p_value))
    for a, b, lag, size, way, p in zip(*columns, strict=True):
        strongest.setdefault((a, b), (lag, size, way, set(), p))[3].add(lag)
    return tuple(
        Edge(nodes[a].name, nodes[b].name, lag, size, way, tuple(sorted(lags)), p)
        for (a, b), (lag, size, way, lags, p) in strongest.items()
    )
