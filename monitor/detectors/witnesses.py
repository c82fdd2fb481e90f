"""Choosing each column's witnesses, and fitting their panel so that its errors can be measured out of sample."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.panel import TERMS, Panel
from monitor.jit import vector_kernel
from monitor.models.search import FORCED, select_columns

LAGS = np.array([0, 1, 2, 3, 6, 12])
DEPTH = int(LAGS[-1]) + 1
"""Rows of context that an estimate needs; one is for a counter's difference."""

_FOLDS = 5
_NUGGETS = np.array([1e-5, 1e-3, 1e-2, 1e-1, 1.0, 30.0])  # noise added to the witnesses, as a share of their variance

Terms = tuple[NDArray[np.int64], NDArray[np.int64]]


def choose(
    whole: NDArray[np.float64], series: NDArray[np.int64], rows: NDArray[np.int64], absent: NDArray[np.bool_]
) -> tuple[Terms, Terms]:
    """Columns and lags for the level panel (other series only) and the step panel (the column's own past too).

    `whole` has no gaps; `rows` counts each column's real values, 0 for one that may neither have nor be a witness.
    `absent[j]` marks the columns that are witnesses of j only if it has no others.
    """
    n, q = whole.shape
    scaled = (whole - whole.mean(axis=0)) / (whole.std(axis=0) + 1e-150)
    design = np.hstack([scaled[DEPTH - lag : n - lag] for lag in LAGS])
    gram = design.T @ design / len(design) + 1e-6 * np.eye(design.shape[1])
    column, lag = np.tile(np.arange(q), len(LAGS)), np.repeat(LAGS, q)
    price = np.where(rows[column] > 0, np.log(len(column)) + 1 + (lag > 0) + 4 * (1 - rows[column] / n), np.inf)
    # Between two slow series many rows count as one (Bartlett), which keeps those that merely wander alike apart.
    echo = np.fft.irfft(np.abs(np.fft.rfft(scaled[-1024:] - scaled[-1024:].mean(axis=0), 2048, axis=0)) ** 2, axis=0)[
        : min(n // 4, 64)
    ]
    echo /= echo[0] + 1e-150
    lingering = 2 * echo.T @ echo - 1
    chosen = np.full((2, q, TERMS), -1)
    chosen[:, :, 0] = np.arange(q)
    for j in np.flatnonzero(rows).tolist():
        cost = np.where(series[column] == series[j], np.inf, price)
        plain, cost = cost, cost * np.clip(lingering[j, column], 1, max(5, 12_000 / rows[j]))
        # Gaps were filled from the other columns, this one too, so a mostly absent witness looks better than it is.
        away = np.where(absent[j, column], np.inf, 0)
        if away.any() and len(select_columns(gram, j, cost + away, rows[j], 1)[0]):
            plain, cost = plain + away, cost + away
        main = select_columns(gram, j, cost, rows[j], 10)[0]
        spare = np.where(np.isin(series[column], series[column[main[:1]]]), np.inf, cost)
        second = select_columns(gram, j, spare, rows[j], 4)[0]
        spare[np.isin(series[column], series[column[np.r_[main, second]]]) | (lag > 0)] = np.inf
        third = select_columns(gram, j, spare, rows[j], 3)[0]
        level = list(dict.fromkeys([*main, *second, *third]))[: TERMS - 1]
        plain[column == j] = np.where(LAGS == 0, np.inf, np.where(LAGS == 1, FORCED, 3))
        step = select_columns(gram, j, plain, rows[j], TERMS - 2)[0]
        chosen[0, j, 1 : 1 + len(level)], chosen[1, j, 1 : 1 + len(step)] = level, step
    level_terms, step_terms = ((np.where(at < 0, -1, column[at]), np.where(at < 0, 0, lag[at])) for at in chosen)
    return level_terms, step_terms


def fit_panel(
    terms: Terms,
    clean: NDArray[np.float64],
    whole: NDArray[np.float64],
    grain: NDArray[np.float64],
) -> tuple[Panel, list[tuple[int, int, Panel]]]:
    """The panel, and for each stretch of rows (start, stop) a panel fitted without it.

    `whole` is `clean` with its gaps filled. `grain` is the least noise that each column is believed to have.
    """
    column, lag = terms
    edges = np.linspace(DEPTH, len(clean), _FOLDS + 1).astype(np.int64)
    centre, moments, counts = _moments(column, lag, np.ascontiguousarray(clean.T), np.ascontiguousarray(whole.T), edges)
    others = (moments.sum(axis=0) - moments) / np.maximum(counts.sum(axis=0) - counts, 1)[:, :, None, None]
    overall = moments.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)[:, None, None]
    # A newcomer's rows may lie in one fold; little can be learned without them.
    others = np.where((counts > 0.5 * counts.sum(axis=0))[:, :, None, None], overall, others)
    variance = np.einsum("qkk->qk", overall)
    least = np.where(column >= 0, grain[column] ** 2 + 1e-9 * variance, 1.0)
    foreign = variance * (column != column[:, :1])

    def padded(covariance: NDArray[np.float64], nugget: NDArray[np.float64] | float) -> NDArray[np.float64]:
        return covariance + (least + nugget * foreign)[..., None] * np.eye(TERMS)

    errors = []
    for nugget in _NUGGETS:
        covariance = padded(others, nugget)
        weights = np.linalg.solve(covariance[..., 1:, 1:], covariance[..., 1:, :1])
        contrast = np.concatenate([-np.ones_like(weights[..., :1, :]), weights], axis=-2)
        errors.append((contrast * (moments @ contrast)).sum(axis=(0, 2, 3)))
    # The most cautious choice that is nearly as good as the best.
    good = np.array(errors) <= 1.03 * np.min(errors, axis=0) + 1e-300
    nuggets = _NUGGETS[len(_NUGGETS) - 1 - good[::-1].argmax(axis=0)][:, None]
    panel = Panel(column, lag, centre, np.linalg.inv(padded(overall, nuggets)).astype(np.float64))
    without = np.linalg.inv(padded(others, nuggets))
    return panel, [(edges[f], edges[f + 1], replace(panel, precision=without[f])) for f in range(_FOLDS)]


@vector_kernel
def _moments(
    column: NDArray[np.int64],
    lag: NDArray[np.int64],
    clean: NDArray[np.float64],
    whole: NDArray[np.float64],
    edges: NDArray[np.int64],
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Each panel's means, and its sums of products and row counts by fold. Inputs have a row per column.

    Rows with every term present are used alone where they are most of the scarcest term's, as with a newcomer. Where
    the gaps are scattered instead, filled values stand in.
    """
    q, n = clean.shape
    folds = len(edges) - 1
    centre, moments, counts = np.zeros((q, TERMS)), np.zeros((folds, q, TERMS, TERMS)), np.zeros((folds, q))
    x, present, complete = np.zeros((TERMS, n)), np.zeros(n), np.zeros(n)
    for j in range(q):
        size, fewest, own, whole_rows = 0, n, 0, 0.0
        for t in range(DEPTH, n):
            present[t] = complete[t] = clean[j, t] == clean[j, t]
        while size < TERMS and column[j, size] >= 0:
            source, into = clean[column[j, size], DEPTH - lag[j, size] :], complete[DEPTH:]
            seen, whole_rows = 0, 0.0
            for t in range(n - DEPTH):
                into[t] *= source[t] == source[t]
                seen += source[t] == source[t]
                whole_rows += into[t]
            size, fewest, own = size + 1, min(fewest, seen), own if size else seen
        alone = whole_rows >= 0.7 * fewest
        used, total = (complete if alone else present)[DEPTH:], max(whole_rows if alone else own, 1.0)
        for k in range(size):
            source, into, mean = whole[column[j, k], DEPTH - lag[j, k] :], x[k], 0.0
            for t in range(n - DEPTH):
                mean += used[t] * source[t]
            centre[j, k] = mean = mean / total
            for t in range(n - DEPTH):
                into[t] = used[t] * (source[t] - mean)
        for f in range(folds):
            start, stop = edges[f] - DEPTH, edges[f + 1] - DEPTH
            for t in range(start, stop):
                counts[f, j] += used[t]
            for a in range(size):
                for b in range(a + 1):
                    left, right, product = x[a, start:stop], x[b, start:stop], 0.0
                    for t in range(stop - start):
                        product += left[t] * right[t]
                    moments[f, j, a, b] = moments[f, j, b, a] = product
    return centre, moments, counts
