"""ITGH: each target keeps the terms that shorten the description of the whole network."""

import numpy as np
from numpy.typing import NDArray

from monitor.models.glm import FIXED
from monitor.models.prices import Candidates, learn_prices, textbook_price
from monitor.models.problem import LOYALTY, Problem
from monitor.models.search import FORCED, search
from monitor.models.settings import MAX_LAGS
from monitor.models.terms import Terms, fit_terms

MAX_TERMS = 24

_FACTOR_LAGS = 3
_OWN = 2 + 1.5 * np.log(np.arange(1, MAX_LAGS + 1))[:, None]


def fit_itgh(problem: Problem) -> dict[int, Terms]:
    """Shortlist on the Gram matrix, fit the shortlists under each family, price their terms, keep those that pay."""
    width, steps = problem.width, np.arange(1, problem.lags + 1)
    lenient = max(np.log(max(problem.active.sum(), 1)) - 0.3, 2.0) + np.log(np.maximum(steps / 3, 1))
    table = _table(problem, lenient)

    def shortlist(target: int) -> tuple[Terms, NDArray[np.float64]]:
        columns, cost = _search(problem, table, target)
        before = problem.before.get(target)
        start = np.array([before.get(column, 0.0) for column in (-1, -2, *columns.tolist())]) if before else None
        terms = fit_terms(problem, target, columns % width, columns // width, cost[columns], start)
        return terms, cost[terms.lag * width + terms.column]

    listed = problem.each(shortlist, 0.0, 0.8)
    prices = _prices(problem, {target: terms for target, (terms, _) in listed.items()})

    def decide(target: int) -> Terms:
        terms, least = listed[target]
        cost = prices[target]
        if before := problem.before.get(target):
            cost[[column in before for column in (terms.lag * width + terms.column).tolist()]] *= LOYALTY
        cost = np.where(np.isnan(cost), least, cost)
        if (terms.gain >= cost).all():
            return terms
        return fit_terms(problem, target, terms.column, terms.lag, cost, terms.beta)

    return problem.each(decide, 0.8, 1.0)


def fit_beyond_factors(problem: Problem) -> dict[int, Terms]:
    """For a problem `with_factors`: the terms that pay given the factors' past, and still pay given their present.

    Estimated factors remove a confounder only in part. A learned code would take the rest for a wealth of weak edges,
    so terms pay the textbook price here.
    """
    width, channels = problem.width, len(problem.series)
    table = _table(problem, textbook_price(int(problem.active.sum()), problem.lags, problem.rows.max()))
    table[1 : _FACTOR_LAGS + 1, channels:] = FORCED
    table[_FACTOR_LAGS + 1 :, channels:] = 2.0

    def fit(target: int) -> Terms:
        columns, cost = _search(problem, table, target)
        cost[channels:width] = FORCED
        columns = np.r_[columns, channels:width]
        return fit_terms(problem, target, columns % width, columns // width, cost[columns])

    return problem.each(fit, 0.0, 1.0)


def _table(problem: Problem, by_lag: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cost of each channel, at each lag from 0, as another series' predictor."""
    table = np.full((problem.lags + 1, problem.width), np.inf)
    table[1:, np.flatnonzero(problem.active)] = by_lag[:, None]
    return table


def _search(problem: Problem, table: NDArray[np.float64], target: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The columns of the Gram matrix that pay for this target, and what each column costs it."""
    cost = table.copy()
    # Its own past needs no naming, and what that explains no other series should get credit for.
    cost[1:, problem.own(target)] = _OWN[: problem.lags]
    cost[1, target] = FORCED
    cost = cost.ravel()
    if before := problem.before.get(target):
        cost[[column for column in before if column >= 0]] *= LOYALTY
    rows = problem.rows[target]
    limit = min(MAX_TERMS + _FACTOR_LAGS * (problem.width - len(problem.series)), int(rows / 8) + 1)
    return search(*problem.gram, target, cost, rows, limit)[0], cost


def _prices(problem: Problem, fits: dict[int, Terms]) -> dict[int, NDArray[np.float64]]:
    """Each target's price for each of its terms; NaN for those that are not another series'."""
    if not fits:
        return {}
    sizes, targets = [len(terms.column) for terms in fits.values()], np.array(list(fits))
    number = np.repeat(np.arange(len(fits)), sizes)
    column, lag, beta, gain = (
        np.concatenate(part)
        for part in zip(*((t.column, t.lag, t.beta[FIXED:], t.gain) for t in fits.values()), strict=True)
    )
    size = np.abs(beta) / np.sqrt([terms.dispersion for terms in fits.values()])[number]
    foreign = problem.foreign(column, targets[number]) & (gain > 0)
    found = Candidates(*(part[foreign] for part in (number, problem.window.family[targets][number], lag, size, gain)))
    price = np.full(len(column), np.nan)
    price[foreign] = learn_prices(found, len(fits), problem.lags, max(problem.rows.max(), 2))
    return dict(zip(fits, np.split(price, np.cumsum(sizes)[:-1]), strict=True))
