"""The classic test: does adding one series' lags to a linear autoregression reduce its error, by an F-test?"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc
from statsmodels.stats.multitest import fdrcorrection

from monitor.models.glm.irls import FIXED, design, usable_rows
from monitor.models.granger.problem import Problem
from monitor.models.granger.terms import Terms, fit_terms

_STEPS_PER_TERM = 4  # with fewer, series are tested in pairs and not given all the others


def fit_granger(problem: Problem) -> Terms:
    """Test every pair, control the false-discovery rate over all of them, and fit each target on what passed."""
    tests = p_values(problem)
    tested = ~np.isnan(tests)
    adjusted = np.ones(tests.shape)
    adjusted[tested] = fdrcorrection(tests[tested])[1]
    evidence = np.where(problem.series == problem.series[:, None], -1.0, adjusted[:, problem.series])
    passed = (evidence <= problem.settings.fdr).sum(axis=1)
    terms = Terms.blank(problem, passed.max(initial=1) * problem.lags)
    for target in problem.targets:
        term = _all_lags(problem, np.argsort(evidence[target], kind="stable")[: passed[target]])
        terms.term[target, : len(term)] = term
        terms.p_value[target, : len(term)] = evidence[target, term % problem.width]
    problem.batches(lambda batch: fit_terms(problem, terms, batch), 0.7, 1.0)
    return terms


def p_values(problem: Problem) -> NDArray[np.float64]:
    """A row per target channel and a column per source series; NaN where there is no test."""
    window, steps = problem.window, problem.window.inputs.shape[1]
    term = _all_lags(problem, problem.targets)
    x = design(window.inputs, np.zeros(steps), term, np.arange(steps))
    x = np.delete(x, slice(1, FIXED), axis=0)
    owner = np.r_[-1, problem.series[term % max(problem.width, 1)]]
    sources = np.unique(owner[1:])
    widths = np.bincount(owner[1:], minlength=len(window.nodes))[sources]
    # Sources with equally many terms are tested in one batch: their numbers, and a row of terms for each.
    batches = [
        (sources[widths == k], np.searchsorted(owner, sources[widths == k])[:, None] + np.arange(k))
        for k in np.unique(widths)
    ]
    whole = x @ x.T

    tests = np.full((problem.width, len(window.nodes)), np.nan)

    @lru_cache(2)  # targets with the same gaps, or none, share it
    def inverse_over(rows: bytes) -> NDArray[np.float64]:
        unused = np.delete(x, np.frombuffer(rows, np.int64), axis=1)
        return np.linalg.inv(whole - unused @ unused.T + 1e-9 * steps * np.eye(len(x)))

    def test(target: int) -> None:
        own = np.flatnonzero(owner == problem.series[target])
        y = np.where(window.seen[target], window.inputs[target], np.nan)
        rows = usable_rows(window.inputs, window.seen[target], y, term[own - 1])
        found = tests[target]
        if len(rows) < len(own) + widths.max() + 6:
            return
        known = np.zeros(steps)
        known[rows] = y[rows]
        cross, total, ridge = x @ known, known @ known, 1e-9 * len(rows)
        if conditional := len(rows) >= _STEPS_PER_TERM * len(x):
            inverse = inverse_over(rows.tobytes())
            cross, total = inverse @ cross, total - cross @ inverse @ cross
        else:
            base, unused = np.r_[0, own], np.delete(x, rows, axis=1)
            shared = whole[base] - unused[base] @ unused.T
            lower = np.linalg.cholesky(shared[:, base] + ridge * np.eye(len(base)))
            loadings, fitted = np.linalg.solve(lower, shared), np.linalg.solve(lower, cross[base])
            cross, total = cross - fitted @ loadings, total - fitted @ fitted
            unused = np.hstack([unused, loadings.T])
        for names, terms in batches:
            block, k = (terms[:, :, None], terms[:, None, :]), terms.shape[1]
            matrix = (
                inverse[block] if conditional else whole[block] - unused[terms] @ unused[terms].mT + ridge * np.eye(k)
            )
            saved = np.maximum(np.vecdot(cross[terms], np.linalg.solve(matrix, cross[terms][:, :, None])[:, :, 0]), 0)
            left, freedom = (total, len(rows) - len(x)) if conditional else (total - saved, len(rows) - len(base) - k)
            found[names] = fdtrc(k, freedom, saved / k / np.maximum(left / freedom, 1e-7))
        found[problem.series[target]] = np.nan

    problem.each(test, 0.0, 0.7)
    return tests


def _all_lags(problem: Problem, channels: NDArray[np.int64]) -> NDArray[np.int64]:
    return (channels[:, None] + problem.width * np.arange(1, problem.lags + 1)).ravel()
