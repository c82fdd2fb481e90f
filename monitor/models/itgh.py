"""ITGH: each target keeps the terms that shorten the description of the whole network."""

import numpy as np
from numpy.typing import NDArray

from monitor.models.problem import Problem
from monitor.models.search import FORCED, search
from monitor.models.terms import Terms, fit_terms

MAX_TERMS = 24

_LENIENCE = 1.5  # nats: least squares on the natural scale only approximates a family's likelihood
_LOYALTY = 0.5  # the share of its cost that a term of the last window pays again


def fit_itgh(problem: Problem) -> dict[int, Terms]:
    """Shortlist on the Gram matrix, price the terms by what the shortlists show, then decide under each family."""
    width, lags = problem.width, problem.lags
    sources = max(int(problem.active.sum()) - 1, 1)
    steps = np.arange(1, lags + 1)
    lenient = _table(problem, np.log(sources) + 0.5 * np.log(steps) + 0.5)

    def shortlist(target: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        cost = _costs(problem, lenient, target)
        rows = problem.rows[target]
        columns, _, gains = search(*problem.gram, target, cost, rows, int(min(MAX_TERMS, rows / 8 + 1)))
        return columns, gains

    shortlists = problem.each(shortlist, 0.0, 0.4)
    strict = _table(problem, _prices(problem, shortlists))

    def decide(target: int) -> Terms:
        columns, gains = shortlists[target]
        cost = _costs(problem, strict, target)[columns]
        hopeful = gains > cost - _LENIENCE
        columns = columns[hopeful]
        start = None
        if before := problem.before.get(target):
            start = np.array([before.get(column, 0.0) for column in (-1, -2, *columns.tolist())])
        series = problem.series[target]
        return fit_terms(problem.window, target, series, columns % width, columns // width, cost[hopeful], start)

    return problem.each(decide, 0.4, 1.0)


def _table(problem: Problem, by_lag: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cost of each channel at each lag as another series' predictor."""
    table = np.full((problem.lags + 1, problem.width), np.inf)
    table[1:, problem.active] = by_lag[:, None]
    return table


def _costs(problem: Problem, table: NDArray[np.float64], target: int) -> NDArray[np.float64]:
    """A target's own past needs no naming, and comes cheap: what it explains, no other series should get credit for."""
    cost = table.copy()
    cost[1:, problem.own(target)] = 2 + np.log(np.arange(1, len(cost)))[:, None]
    cost[1, target] = FORCED
    cost = cost.ravel()
    if before := problem.before.get(target):
        cost[[column for column in before if column >= 0]] *= _LOYALTY
    return cost


def _prices(
    problem: Problem, shortlists: dict[int, tuple[NDArray[np.int64], NDArray[np.float64]]]
) -> NDArray[np.float64]:
    """The nats that a term at each lag costs, under a code that is fitted to the network.

    Naming a term costs the log-odds against it, from how many there are at that lag. Its coefficient costs half the
    log of how many standard errors, squared, such coefficients typically span: at most the usual half log n.
    """
    if not shortlists:
        return np.zeros(problem.lags)
    columns, gains = (np.concatenate(part) for part in zip(*shortlists.values(), strict=True))
    targets = np.repeat(list(shortlists), [len(own) for own, _ in shortlists.values()])
    foreign = problem.series[columns % problem.width] != problem.series[targets]
    lag, gains = columns[foreign] // problem.width - 1, gains[foreign]
    pairs, rows = max(len(shortlists) * (len(shortlists) - 1), 2), max(problem.rows.max(), 2)
    prior = 0.5 / np.arange(1, problem.lags + 1) ** 2
    paying = np.zeros(len(gains), bool)
    while True:
        found = np.bincount(lag[paying], minlength=problem.lags)
        naming = np.log(np.maximum(pairs / (found + prior) - 1, 2))
        span = (np.log(np.minimum(2 * gains[paying], rows)).sum() + 2 * np.log(rows)) / (found.sum() + 2)
        price = naming + 0.5 * span
        more = paying | (gains > price[lag])
        if more.sum() == found.sum():
            return price
        paying = more
