"""How unusual each series, and the whole group, is at each step, whoever is to blame.

This ranks moments and series for a reader of a backtest. It raises no alert: a storm is unusual, and nobody's fault.
"""

from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from monitor.detectors.tails import wandering
from monitor.jit import kernel

_MEMORY = 10_000  # rows over which the usual level and sizes are learned
_LARGEST = 30.0  # times the usual size: no single value teaches more
_ORDINARY = 0.2  # the evidence against a healthy series, at which the sums start
_SHORT, _LONG = 5, 48  # the spans over which the group's sums are smoothed

# The views of a value: against its last 4 rows, against its last 30, and against its usual level, now and over 8 rows.
_JUMP, _CHANGE, _AWAY, _SHIFT = range(4)
_RATES = 2 / (np.array([4, 30, 2 * _MEMORY, 8]) + 1)
_MEAN, _SQUARE, _MOMENT = range(3)


@dataclass(frozen=True, slots=True)
class Unrest:
    views: NDArray[np.float64]
    """`[3, view, column]`: each view's running mean, its usual square, and the moment that `_moment` names."""
    steadiness: NDArray[np.float64]
    """From 0 to 1: how much it means to be off the usual level; little, if that wanders."""
    least: NDArray[np.float64]
    rows: NDArray[np.int64]
    """Per column, the rows that its sizes were first measured on."""
    total: NDArray[np.float64]
    """The group's short and long sum."""

    @staticmethod
    def learn(observed: NDArray[np.float64]) -> "Unrest":
        rows = np.isfinite(observed).sum(axis=0)
        views = _learn(observed, 1 / np.maximum(rows, 1))
        least = 1e-3 * np.sqrt(views[_SQUARE, _AWAY]) + 1e-4 * np.abs(views[_MEAN, _AWAY]) + 1e-6
        total = np.array([0, _suspicion(np.full((1, len(rows)), _ORDINARY))[0]])
        return Unrest(views, 1 / (1 + 20 * wandering(observed.T) ** 2) ** 2, least, rows, total)

    def copy(self) -> "Unrest":
        return Unrest(self.views.copy(), self.steadiness.copy(), self.least, self.rows.copy(), self.total.copy())

    def continuing(self, old: "Unrest", source: NDArray[np.int64]) -> "Unrest":
        """This, going on from `old` (where `source` finds each column) unless it has seen far more than that had."""
        new, known = self.copy(), np.flatnonzero(source >= 0)
        known = known[self.rows[known] < 4 * old.rows[source[known]]]
        new.views[..., known], new.rows[known] = old.views[..., source[known]], old.rows[source[known]]
        new.steadiness[known], new.total[:] = old.steadiness[source[known]], old.total
        return new

    def follow(
        self, observed: NDArray[np.float64], surprise: NDArray[np.float64], evidence: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The group's unrest per row, and each column's, about 1 when ordinary. Moves on to the last row.

        `surprise` is each value's standardised forecast error, and `evidence` how near each series is to an alert.
        """
        return _follow(observed, surprise, _suspicion(evidence), self.views, self.steadiness, self.least, self.total)


def _suspicion(evidence: NDArray[np.float64]) -> NDArray[np.float64]:
    return 3 * evidence.sum(axis=1) / np.sqrt(evidence.shape[1])


@register_jitable
def _look(value: float, means: NDArray[np.float64], j: int) -> tuple[float, float, float, float]:
    """The size of each view of column `j`'s next value. Moves its `means` on."""
    jump, change, away = value - means[_JUMP, j], value - means[_CHANGE, j], value - means[_AWAY, j]
    means[_JUMP, j] += _RATES[_JUMP] * jump
    means[_CHANGE, j] += _RATES[_CHANGE] * change
    means[_SHIFT, j] += _RATES[_SHIFT] * (away - means[_SHIFT, j])
    return abs(jump), abs(change), abs(away), abs(means[_SHIFT, j])


@register_jitable
def _moment(view: int, size: float) -> float:
    """A series' habitual spikes hardly count in the scale of its jumps, and weigh heavily in that of its changes."""
    return size if view == _JUMP else size * size * size * size


@register_jitable
def _excess(square: float, ordinary: float) -> float:
    """What a squared standard score adds to a sum over series, in which no one series may dominate."""
    return float(np.log1p(min((square - ordinary) / 9, 30.0))) if square > ordinary else 0.0


@kernel
def _learn(observed: NDArray[np.float64], share: NDArray[np.float64]) -> NDArray[np.float64]:
    views = np.zeros((3, len(_RATES), len(share)))
    means = views[_MEAN]
    for t in range(len(observed) - 1, -1, -1):
        for j in range(len(share)):
            if not np.isnan(observed[t, j]):
                means[_JUMP, j] = means[_CHANGE, j] = observed[t, j]
                means[_AWAY, j] += share[j] * observed[t, j]
    for t in range(len(observed)):
        for j in range(len(share)):
            if not np.isnan(observed[t, j]):
                for v, size in enumerate(_look(observed[t, j], means, j)):
                    views[_SQUARE, v, j] += share[j] * size * size
                    views[_MOMENT, v, j] += share[j] * _moment(v, size)
    return views


@kernel
def _follow(
    observed: NDArray[np.float64],
    surprise: NDArray[np.float64],
    suspicion: NDArray[np.float64],
    views: NDArray[np.float64],
    steadiness: NDArray[np.float64],
    least: NDArray[np.float64],
    total: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    group, own = np.zeros(len(observed)), np.full(observed.shape, np.nan)
    means, squares, moments = views[_MEAN], views[_SQUARE], views[_MOMENT]
    for t in range(len(observed)):
        short, long = 0.0, suspicion[t]
        for j in range(observed.shape[1]):
            if np.isnan(observed[t, j]):
                continue
            sizes, floor = _look(observed[t, j], means, j), least[j] ** 2
            jump = sizes[_JUMP] ** 2 / (np.pi / 2 * moments[_JUMP, j] ** 2 + floor)
            change = sizes[_CHANGE] ** 2 / (np.sqrt(moments[_CHANGE, j] / 3) + floor)
            away = steadiness[j] * sizes[_AWAY] ** 2 / (squares[_AWAY, j] + floor)
            shift = steadiness[j] * sizes[_SHIFT] ** 2 / (squares[_SHIFT, j] + floor)
            short += _excess(away, 16.0) + _excess(surprise[t, j] ** 2, 16.0) / 2
            long += _excess(shift, 9.0) + _excess(jump, 4.0) / 2
            own[t, j] = np.sqrt(max(change, shift / 4))
            means[_AWAY, j] += _RATES[_AWAY] * (observed[t, j] - means[_AWAY, j])
            for v in range(len(_RATES)):
                size, most = sizes[v], _LARGEST**2 * (squares[v, j] + floor)
                size = np.sqrt(most) if size * size > most else size
                squares[v, j] += (size * size - squares[v, j]) * (1 / _MEMORY)
                moments[v, j] += (_moment(v, size) - moments[v, j]) * (1 / _MEMORY)
        total[0] += (short - total[0]) * (2 / (_SHORT + 1))
        total[1] += (long - total[1]) * (2 / (_LONG + 1))
        group[t] = total[0] + total[1]
    return group, own
