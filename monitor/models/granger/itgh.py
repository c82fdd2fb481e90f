"""ITGH: each target keeps the terms that shorten the description of the whole network."""

import numpy as np
from numpy.typing import NDArray

from monitor.models.glm.irls import FIXED
from monitor.models.glm.search import FORCED, search
from monitor.models.granger.code_lengths import Candidates, learn_costs, textbook_cost
from monitor.models.granger.problem import KEPT_TERM_FACTOR, NOVELTY, Problem
from monitor.models.granger.terms import Terms, fit_terms

MAX_TERMS = 24

_FACTOR_LAGS = 3
_DEPOSIT = 0.6  # the share of its cost that a term must gain while the factors' present is still part of the noise


def fit_itgh(problem: Problem) -> Terms:
    """Shortlist on the Gram matrix, fit the shortlists under each family, cost their terms, keep those that pay."""
    steps = np.arange(1, problem.lags + 1)
    lenient = max(np.log(max(len(problem.targets), 1)) - 0.3, 2.0) + np.log(np.maximum(steps / 3, 1))
    table, terms = _table(problem, lenient), Terms.blank(problem, MAX_TERMS)

    def shortlist(batch: NDArray[np.int64]) -> None:
        _shortlist(problem, table, terms, batch)
        fit_terms(problem, terms, batch)

    problem.batches(shortlist, 0.0, 0.8)

    target, k = np.nonzero(problem.foreign(terms.term, np.arange(len(terms.term))[:, None]) & (terms.gain > 0))
    if len(target):
        term, gain = terms.term[target, k], terms.gain[target, k]
        size = np.abs(terms.beta[target, FIXED + k]) / np.sqrt(terms.dispersion[target])
        number, family = np.searchsorted(problem.targets, target), problem.window.family[target]
        found = Candidates(number, family, term // problem.width, size, gain)
        term_cost = learn_costs(found, len(problem.targets), problem.lags, problem.rows.max())
        known = (problem.before.term[target] == term[:, None]).any(axis=1)
        term_cost *= np.where(known, KEPT_TERM_FACTOR, np.where(problem.refitted(target), NOVELTY, 1.0))
        terms.cost[target, k] = term_cost
        problem.batches(lambda batch: fit_terms(problem, terms, batch), 0.8, 1.0, np.unique(target[gain < term_cost]))
    return terms


def fit_beyond_factors(problem: Problem) -> Terms:
    """For a problem `with_factors`: the terms that pay given the factors' past, and still pay given their present.

    Estimated factors remove a confounder only in part. A learned code would take the rest for a wealth of weak edges,
    so terms pay the textbook cost here.
    """
    channels = len(problem.series)
    table = _table(problem, _DEPOSIT * textbook_cost(len(problem.targets), problem.lags, problem.rows.max()))
    table[1 : _FACTOR_LAGS + 1, channels:] = FORCED
    table[_FACTOR_LAGS + 1 :, channels:] = 2.0
    terms = Terms.blank(problem, MAX_TERMS + (_FACTOR_LAGS + 1) * (problem.width - channels))

    def fit(batch: NDArray[np.int64]) -> None:
        _shortlist(problem, table, terms, batch)
        terms.cost[batch] /= np.where(problem.foreign(terms.term[batch], batch[:, None]), _DEPOSIT, 1.0)
        fit_terms(problem, terms, batch)

    problem.batches(fit, 0.0, 1.0)
    return terms


def _table(problem: Problem, by_lag: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cost of each channel, at each lag from 0, as another series' predictor."""
    table = np.full((problem.lags + 1, problem.width), np.inf)
    table[1:, problem.targets] = by_lag[:, None]
    return table


def _shortlist(problem: Problem, table: NDArray[np.float64], terms: Terms, targets: NDArray[np.int64]) -> None:
    """Give each target the columns of the Gram matrix that pay, and the last window's coefficients to start from."""
    series, rows, each = problem.series, problem.rows[targets], np.arange(len(targets))
    old_term, old_beta, factors = (
        problem.before.term[targets],
        problem.before.beta[targets],
        problem.width - len(series),
    )
    cost = np.repeat(table[None], len(targets), axis=0)
    # Its own past needs no naming, and what that explains no other series should get credit for.
    target, own = np.nonzero(series[targets, None] == series)
    cost[target, 1:, own] = 2 + 1.5 * np.log(np.arange(1, len(table)))
    cost[each, problem.last_lag[targets], targets] = FORCED
    cost = cost.reshape(len(targets), -1)
    cost[np.nonzero(old_term >= 0)[0], old_term[old_term >= 0]] *= KEPT_TERM_FACTOR

    limits = np.minimum(terms.term.shape[1] - factors, (rows / 8).astype(np.int64) + 1)
    found = search(problem.gram, targets, cost, rows, limits).column
    target, k = np.nonzero(found >= 0)
    term, channel = found[target, k], targets[target]
    terms.term[channel, k], terms.cost[channel, k] = term, cost[target, term]
    terms.beta[targets, :FIXED] = old_beta[:, :FIXED]
    again, old = np.nonzero(old_term[target] == term[:, None])
    terms.beta[channel[again], FIXED + k[again]] = old_beta[target[again], FIXED + old]
    # The factors' present joins only now: it holds every series' present, and would mislead a search.
    for factor in range(factors):
        terms.term[targets, (found >= 0).sum(axis=1) + factor] = len(series) + factor
