"""ITGH: each target keeps the terms that shorten the description of the whole network."""

import numpy as np
from numpy.typing import NDArray

from monitor.models.glm import FIXED
from monitor.models.prices import Candidates, learn_prices
from monitor.models.problem import LOYALTY, Problem
from monitor.models.search import FORCED, search
from monitor.models.terms import Terms, fit_terms

MAX_TERMS = 24


def fit_itgh(problem: Problem) -> dict[int, Terms]:
    """Shortlist on the Gram matrix, fit the shortlists under each family, price their terms, keep those that pay."""
    width, steps = problem.width, np.arange(1, problem.lags + 1)[:, None]
    channels = len(problem.series)
    lenient = np.full((problem.lags + 1, width), np.inf)
    naming = max(np.log(max(problem.active.sum(), 1)) - 0.3, 2.0)
    lenient[1:, :channels][:, problem.active] = naming + np.log(np.maximum(steps / 3, 1))
    # Its own past and the common factors need no naming: what they explain, no other series should get credit for.
    # A factor's recent past is taken untested, since whatever is left of a confounder turns into edges.
    lenient[1:, channels:] = np.where(steps <= 3, FORCED, 1 + np.log(steps))
    own = 2 + 1.5 * np.log(steps)

    def shortlist(target: int) -> tuple[Terms, NDArray[np.float64]]:
        table = lenient.copy()
        table[1:, problem.own(target)] = own
        table[1, target] = FORCED
        cost, rows = table.ravel(), problem.rows[target]
        before = problem.before.get(target, {})
        if before:
            cost[[column for column in before if column >= 0]] *= LOYALTY
        columns, _, _ = search(
            *problem.gram, target, cost, rows, int(min(MAX_TERMS + 3 * (width - channels), rows / 8 + 1))
        )
        start = np.array([before.get(column, 0.0) for column in (-1, -2, *columns.tolist())]) if -1 in before else None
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
