"""HGGM: a penalised GLM per target, whose terms that stay above zero are its edges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.models.glm.irls import FIXED, cholesky, design, fit_glm, usable_rows
from monitor.models.glm.penalty import descend
from monitor.models.granger.problem import KEPT_TERM_FACTOR, NOVELTY, Problem
from monitor.models.granger.terms import Terms, fit_terms


class Penalty(NamedTuple):
    adaptation: float
    """A term's penalty is divided by its first estimate to this power."""
    lasso_share: float


PENALTIES = {
    "adaptive_lasso": Penalty(0.8, 1.0),
    "lasso": Penalty(0.0, 1.0),
    "elastic_net": Penalty(0.0, 0.2),
    "ridge": Penalty(0.0, 0.0),
}

_MAX_TERMS = 40
_NEWTON_STEPS = 25


def fit_hggm(problem: Problem) -> Terms:
    """Follow the penalty's path on the Gram matrix to a shortlist, and on the shortlist under the target's family."""
    width, penalty = problem.width, PENALTIES[problem.settings.penalty]
    dense = problem.gram.dense()
    allowed = np.tile(np.isin(np.arange(width), problem.targets), problem.lags) & (dense.diagonal()[width:] > 1e-9)
    size = np.sqrt(np.where(allowed, dense.diagonal()[width:], np.inf))
    correlation = dense[width:, width:] / size / size[:, None]
    spread = np.sqrt(np.maximum(dense.diagonal()[:width], 1e-100))
    cross = dense[:width, width:] / size / spread[:, None]
    del dense
    # A ridge start, which is close to least squares while steps far outnumber terms.
    ridge = 1e-6 + (len(size) / max(problem.rows.max(initial=0), 1)) ** 3
    start = np.linalg.solve(correlation + ridge * np.eye(len(size)), cross.T).T
    naming = max(np.log(max(allowed.sum(), 1) / 4), 2.0)

    terms = Terms.blank(problem, _MAX_TERMS)

    def fit(target: int) -> None:
        # Numbered without lag 0, the target's own last value is column `target`. It is never penalised.
        rows, before = problem.rows[target], problem.before.term[target]
        cost = np.where(problem.foreign(np.arange(len(size)), target), naming, 0.0)
        ease = np.full(len(size), NOVELTY if problem.refitted(target) else 1.0)
        ease[before[before >= 0] - width], ease[target] = KEPT_TERM_FACTOR, 0.0
        # Scaled so that the target's errors have a variance of 1 / rows, which makes the quadratic count nats.
        unit = np.sqrt(rows / max(1 - cross[target] @ start[target], 0.5 * (1 - cross[target, target] ** 2), 1e-7))
        weights = np.where(allowed, ease * (np.abs(start[target]) + 1e-12) ** -penalty.adaptation, np.inf)
        limit = int(min(_MAX_TERMS, rows / 8 + 1))
        _, reached = _follow(correlation, cross[target] * unit, weights, 1.0, cost * ease, rows, limit)
        listed = np.argsort(-np.abs(reached), kind="stable")[: min(np.count_nonzero(reached), limit)]
        terms.term[target, : len(listed)] = listed + width
        fit_terms(problem, terms, np.array([target]))
        if len(listed := terms.of(target) - width):
            _penalise(problem, terms, target, penalty, (cost[listed] + 0.5 * np.log(rows)) * ease[listed], ease[listed])

    problem.each(fit, 0.0, 1.0)
    return terms


def _penalise(
    problem: Problem,
    terms: Terms,
    target: int,
    penalty: Penalty,
    term_cost: NDArray[np.float64],
    ease: NDArray[np.float64],
) -> None:
    """Choose the penalty's strength by description length, and minimise the penalised negative log-likelihood."""
    window, term, share = problem.window, terms.of(target), penalty.lasso_share
    rows = usable_rows(window.inputs, window.seen[target], window.response[target], term)
    x, y = design(window.inputs, window.cycle[target], term, rows), window.response[target][rows]
    family, shape, beta = window.family[target], terms.shape[target], terms.beta[target, : len(x)].copy()
    fit = fit_glm(x, y, family, shape, False, beta, 0)
    size = np.sqrt(fit.hessian.diagonal() / terms.dispersion[target])  # times this, coefficients are in standard errors
    scale = terms.dispersion[target] * size
    hessian = fit.hessian / size / scale[:, None]
    weights = np.r_[np.zeros(FIXED), ease] * (np.abs(beta * size) + 1e-12) ** -penalty.adaptation
    cost = np.r_[np.zeros(FIXED), term_cost * fit.inflation[FIXED:] - 0.5 * np.log(len(rows))]
    strength, _ = _follow(hessian, hessian @ (beta * size), weights, share, cost, float(len(rows)), len(beta) + 1)
    l1, l2 = share * strength * weights, (1 - share) * strength * weights

    for _ in range(_NEWTON_STEPS):
        scaled = beta * size
        descend(fit.hessian / size / scale[:, None], fit.score / scale, l1, l2, scaled)
        moved = np.abs(scaled - beta * size).max()
        beta = scaled / size
        fit = fit_glm(x, y, family, shape, False, beta, 0)
        if moved < 0.02:
            break

    gain, kept = terms.gain[target, : len(term)], np.flatnonzero(beta[FIXED:])
    if not share:  # ridge sets nothing to zero, so its edges are the terms that would pay their cost
        gain = gain * (gain > term_cost)
    terms.gain[target, : len(kept)], terms.term[target, : len(kept)] = gain[kept], term[kept]
    terms.beta[target, : FIXED + len(kept)] = np.r_[beta[:FIXED], beta[FIXED + kept]]
    terms.term[target, len(kept) :], terms.beta[target, FIXED + len(kept) :] = -1, 0.0
    terms.dispersion[target], terms.residual[target, rows] = fit.dispersion, fit.residual


@kernel
def _follow(
    hessian: NDArray[np.float64],
    pull: NDArray[np.float64],
    weights: NDArray[np.float64],
    lasso_share: float,
    cost: NDArray[np.float64],
    rows: float,
    limit: int,
) -> tuple[float, NDArray[np.float64]]:
    """Weaken the penalty on β'Hβ/2 - pull'β step by step, until the description has clearly stopped shrinking.

    Returns the middle of the best strengths, and the coefficients where the path ended. H has a unit diagonal.
    """
    m = len(pull)
    beta, slope, l1, l2 = np.zeros(m), pull.copy(), np.zeros(m), np.zeros(m)
    for i in range(m):
        l1[i] = np.inf if weights[i] else 0.0
    descend(hessian, slope, l1, l2, beta)
    strength = 1e-9
    for i in range(m):
        if weights[i]:
            strength = max(strength, abs(slope[i]) / weights[i] / max(lasso_share, 0.01))
    strength *= 2
    strongest, weakest, shortest, fewest = strength, strength, np.inf, 0
    for _ in range(100):
        for i in range(m):
            if weights[i] < np.inf:
                l1[i], l2[i] = lasso_share * strength * weights[i], (1 - lasso_share) * strength * weights[i]
        descend(hessian, slope, l1, l2, beta)
        length, terms = _length(hessian, pull, beta, l2, cost, rows, lasso_share > 0)
        if length < shortest - 1e-6:
            strongest, shortest, fewest = strength, length, terms
        if length < shortest + 1e-6:
            weakest = strength
        if terms >= limit or terms > fewest + 5:
            break
        strength *= 0.85
    return np.sqrt(strongest * weakest), beta


@kernel
def _length(
    hessian: NDArray[np.float64],
    pull: NDArray[np.float64],
    beta: NDArray[np.float64],
    l2: NDArray[np.float64],
    cost: NDArray[np.float64],
    rows: float,
    sparse: bool,
) -> tuple[float, int]:
    """The description's length with the terms that are not zero, and their number.

    A sparse fit is judged as if unshrunk, or the lasso's bias would keep asking for a weaker penalty and more terms.
    """
    used, k = np.empty(len(beta), np.int64), 0
    for i in range(len(beta)):
        if beta[i] != 0:
            used[k] = i
            k += 1
    block, prior = np.empty((k, k)), np.empty(k)
    for a in range(k):
        for b in range(k):
            block[a, b] = hessian[used[a], used[b]]
        prior[a] = 1e-9 if sparse else l2[used[a]] + 1e-9
        block[a, a] += prior[a]
    lower, loading, length = cholesky(block), np.empty(k), 0.0
    for a in range(k):
        loading[a] = pull[used[a]]
        for b in range(a):
            loading[a] -= lower[a, b] * loading[b]
        loading[a] /= lower[a, a]
        parameter = 0.5 * np.log(rows if sparse else lower[a, a] ** 2 / prior[a])
        length += cost[used[a]] + parameter - 0.5 * loading[a] ** 2
    return length, k
