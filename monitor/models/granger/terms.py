"""Every channel's terms, and the exact fit that all methods end with."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.models.data.channels import SHARE
from monitor.models.glm.families import BINOMIAL, COUNT
from monitor.models.glm.irls import FIXED, design, fit_glm, usable_rows
from monitor.models.glm.linalg import dot
from monitor.models.glm.search import FORCED, prune
from monitor.models.granger.problem import Problem

_STEPS = 40
_SLIGHT = 0.02


class Terms(NamedTuple):
    """A row per target channel, filled in place as a method goes along."""

    term: NDArray[np.int64]
    """Columns of the Gram matrix (`lag * width + channel`), padded with -1."""
    cost: NDArray[np.float64]
    gain: NDArray[np.float64]
    """The nats that each term saves, given the others."""
    p_value: NDArray[np.float64]
    """From the classic test; otherwise NaN."""
    beta: NDArray[np.float64]
    """The `FIXED` coefficients and each term's. The intercept is NaN until there is a fit, or a start for one."""
    shape: NDArray[np.float64]
    dispersion: NDArray[np.float64]
    rows: NDArray[np.int64]
    """How many steps the fit rests on."""
    residual: NDArray[np.float64]
    """Pearson's at each of those steps, and 0 at the others."""

    @staticmethod
    def blank(problem: Problem, limit: int) -> "Terms":
        """Room for `limit` terms a channel, which would stay at any gain."""
        coding, (q, n) = problem.window.coding, problem.window.response.shape
        beta, size = np.zeros((q, FIXED + limit)), (q, limit)
        beta[:, 0] = np.nan
        shape = np.where(coding.transform == SHARE, coding.level, problem.window.family != COUNT)
        return Terms(
            np.full(size, -1), np.full(size, FORCED), np.zeros(size), np.full(size, np.nan), beta, shape, np.ones(q),
            np.zeros(q, np.int64), np.zeros((q, n)),
        )  # fmt: skip

    def of(self, target: int) -> NDArray[np.int64]:
        return self.term[target][self.term[target] >= 0]


def fit_terms(problem: Problem, terms: Terms, targets: NDArray[np.int64]) -> None:
    """Fit the targets' GLMs, and keep the terms that gain more than they cost under each one's own likelihood."""
    window = problem.window
    _fit_all(
        window.inputs,
        window.seen,
        window.response,
        window.cycle,
        window.family,
        problem.dispersed,
        terms,
        targets,
        _STEPS,
    )


@kernel
def _fit_all(
    inputs: NDArray[np.float64],
    seen: NDArray[np.bool_],
    response: NDArray[np.float64],
    cycle: NDArray[np.float64],
    family: NDArray[np.int64],
    dispersed: NDArray[np.bool_],
    terms: Terms,
    targets: NDArray[np.int64],
    steps: int,
) -> None:
    for c in targets:
        term, beta = terms.term[c], terms.beta[c]
        k, warm = 0, not np.isnan(beta[0])
        while k < len(term) and term[k] >= 0:
            k += 1
        while True:
            rows = usable_rows(inputs, seen[c], response[c], term[:k])
            if k > len(rows) // 5:  # the rarer branch of an amount or a state
                k, beta[0] = len(rows) // 5, np.nan
                continue
            if not len(rows):
                beta[0] = np.nan
                break
            y, cost = np.empty(len(rows)), np.full(FIXED + k, FORCED)
            for r in range(len(rows)):
                y[r] = response[c, rows[r]]
            x = design(inputs, cycle[c], term[:k], rows)
            fit = fit_glm(x, y, family[c], terms.shape[c], dispersed[c], beta[: FIXED + k], steps)
            if warm and not fit.converged:  # the last window's coefficients were no help
                warm, beta[0] = False, np.nan
                continue
            for i in range(k):
                cost[FIXED + i] = terms.cost[c, i] * fit.inflation[FIXED + i]
            moved = beta[: FIXED + k].copy()
            gain = prune(beta[: FIXED + k], fit.covariance, fit.dispersion, cost)
            for i in range(len(moved)):
                moved[i] -= beta[i]
            lost = 0.0  # as a share of the squared errors
            for i in range(len(moved)):
                lost += moved[i] * dot(fit.hessian[i], moved) / (len(rows) * fit.dispersion)
            listed, k = k, 0
            for i in range(listed):
                if gain[FIXED + i] >= 0:
                    term[k], beta[FIXED + k], terms.cost[c, k] = term[i], beta[FIXED + i], terms.cost[c, i]
                    terms.gain[c, k] = gain[FIXED + i] / fit.inflation[FIXED + i]
                    k += 1
            terms.shape[c], terms.dispersion[c], terms.rows[c] = fit.shape, fit.dispersion, len(rows)
            if family[c] != COUNT and family[c] != BINOMIAL:
                terms.dispersion[c] *= (1 + lost) * max(len(rows) - FIXED - listed, 1) / max(len(rows) - FIXED - k, 1)
            # Pruning has updated the coefficients already. Fit again only if it took much away, or freed many steps.
            if k == listed or (
                lost < _SLIGHT and len(usable_rows(inputs, seen[c], response[c], term[:k])) < (1 + _SLIGHT) * len(rows)
            ):
                for t in range(terms.residual.shape[1]):
                    terms.residual[c, t] = 0.0
                for r in range(len(rows)):
                    terms.residual[c, rows[r]] = fit.residual[r]
                break
        for i in range(k, len(term)):
            term[i], beta[FIXED + i], terms.gain[c, i] = -1, 0.0, 0.0
