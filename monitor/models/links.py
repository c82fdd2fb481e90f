"""From channels' terms and residuals to edges and associations between series."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.models.glm import FIXED
from monitor.models.gram import Gram
from monitor.models.graph import Edge
from monitor.models.problem import Problem
from monitor.models.search import search
from monitor.models.terms import Terms

_MAX_ASSOCIATES = 12


class Link(NamedTuple):
    """Between channels."""

    strength: float
    source: int
    target: int
    lag: int
    coefficient: float
    p_value: float | None = None


def granger_edges(problem: Problem, fits: Mapping[int, Terms]) -> tuple[Edge, ...]:
    links = (
        Link(_strength(gain, len(terms.rows)), source, target, lag, coefficient, _p_value(terms, k))
        for target, terms in fits.items()
        for k, (source, lag, coefficient, gain) in enumerate(
            zip(*(part.tolist() for part in (terms.column, terms.lag, terms.beta[FIXED:], terms.gain)), strict=True)
        )
        if source < len(problem.series) and gain > 0
    )
    return _edges(problem, links)


def surprise_correlation(problem: Problem, fits: Mapping[int, Terms]) -> NDArray[np.float64]:
    """Between the channels' residuals, which are 0 in gaps and clipped so that no single step makes an association."""
    residuals = np.zeros(problem.window.response.shape)

    def fill(target: int) -> None:
        own = np.clip(fits[target].residual, -4, 4)
        residuals[target, fits[target].rows] = own / np.sqrt(own @ own + 1e-100)

    problem.each(fill, 0.0, 0.0)
    return residuals @ residuals.T


def associations(problem: Problem, fits: Mapping[int, Terms], correlation: NDArray[np.float64]) -> tuple[Edge, ...]:
    """Pairs in which each one's residual helps to describe the other's, given its other associates."""
    gram, steps = Gram.plain(correlation), problem.window.response.shape[1]
    price = np.where(problem.active, 0.5 * np.log(max(steps, 1)) + 2 * np.log(max(len(fits), 2)), np.inf)

    def associates(target: int) -> list[Link]:
        cost, rows = price.copy(), len(fits[target].rows)
        cost[problem.own(target)] = np.inf
        found = zip(*(part.tolist() for part in search(*gram, target, cost, float(rows), _MAX_ASSOCIATES)), strict=True)
        return [Link(_strength(gain, rows), source, target, 0, coefficient) for source, coefficient, gain in found]

    links = {(link.source, link.target): link for own in problem.each(associates, 1.0, 1.0).values() for link in own}
    return _edges(problem, (min(link, links[b, a])._replace(source=a, target=b)
                            for (a, b), link in links.items() if a < b and (b, a) in links))  # fmt: skip


def _p_value(terms: Terms, k: int) -> float | None:
    return None if terms.p_value is None else float(terms.p_value[k])


def _strength(gain: float, rows: int) -> float:
    return (2 * gain / (2 * gain + rows)) ** 0.5


def _edges(problem: Problem, links: Iterable[Link]) -> tuple[Edge, ...]:
    """One edge per pair of different series, told by its strongest link."""
    nodes, series = problem.window.nodes, problem.series.tolist()
    by_pair: dict[tuple[int, int], list[Link]] = {}
    for link in sorted(links, reverse=True):
        if series[link.source] != series[link.target]:
            by_pair.setdefault((series[link.source], series[link.target]), []).append(link)
    unordered = [node.family in ("circular", "multinomial") for node in nodes]
    return tuple(
        Edge(
            nodes[a].name,
            nodes[b].name,
            own[0].lag,
            own[0].strength,
            0 if unordered[a] or unordered[b] else 1 if own[0].coefficient > 0 else -1,
            tuple(sorted({link.lag for link in own})),
            own[0].p_value,
        )
        for (a, b), own in by_pair.items()
    )
