"""How unusual each series, and the whole group, is at each step, whoever is to blame.

This ranks moments and series for a reader of a backtest. It raises no alert: a storm is unusual, and nobody's fault.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.limits import wandering
from monitor.jit import kernel

# The views: a value against its own last rows; against its witnesses, short and long; against its seasons.
_SPANS = np.array([30.0, 8.0, 48.0, 8.0])
_WEIGHTS = np.array([0.6, 0.1, 0.1, 0.3])
_MEMORY = 10_000  # rows over which usual sizes are learned
_LARGEST = 30.0  # times the usual size: no single value teaches more
_MEAN, _SIZE, _POWER = range(3)


@dataclass(frozen=True, slots=True)
class Unrest:
    views: NDArray[np.float64]
    """`[3, view, column]`: each view's running mean, its usual absolute size, and its usual square."""
    steadiness: NDArray[np.float64]
    """`[view, column]`, from 0 to 1: how much it means to be off the usual level; little, if that wanders."""
    least: NDArray[np.float64]
    rows: NDArray[np.int64]
    """Per column, the rows that its sizes were first measured on."""
    total: NDArray[np.float64]
    """The group's sum, smoothed over a short and a long span."""

    @staticmethod
    def learn(
        observed: NDArray[np.float64], error: NDArray[np.float64], unseasonal: NDArray[np.float64],
        least: NDArray[np.float64],
    ) -> "Unrest":  # fmt: skip
        views = np.zeros((3, len(_SPANS), len(least)))
        views[_MEAN, 0] = np.nan
        of_error = wandering(error.T)
        steadiness = 1 / (1 + 20 * np.array([0 * of_error, of_error, of_error, wandering(unseasonal.T)]) ** 2) ** 2
        unrest = Unrest(views, steadiness, least, np.isfinite(observed).sum(axis=0), np.zeros(2))
        _follow(
            observed,
            error,
            unseasonal,
            views,
            unrest.steadiness,
            least,
            unrest.total,
            1 / np.maximum(unrest.rows, 1),
            True,
        )
        views[_MEAN, 1:] = 0
        return unrest

    def copy(self) -> "Unrest":
        return Unrest(self.views.copy(), self.steadiness.copy(), self.least, self.rows.copy(), self.total.copy())

    def continuing(self, old: "Unrest", source: NDArray[np.int64]) -> "Unrest":
        """This, going on from `old` (where `source` finds each column) unless it has seen far more than that had."""
        new, known = self.copy(), np.flatnonzero(source >= 0)
        new.total[:], new.views[_MEAN][:, known] = old.total, old.views[_MEAN][:, source[known]]
        known = known[self.rows[known] < 4 * old.rows[source[known]]]
        new.views[..., known], new.rows[known] = old.views[..., source[known]], old.rows[source[known]]
        new.steadiness[:, known] = old.steadiness[:, source[known]]
        return new

    def follow(
        self, observed: NDArray[np.float64], error: NDArray[np.float64], unseasonal: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The group's unrest per row, and each column's, about 1 when ordinary. Moves on to the last row."""
        rate = np.full(len(self.least), 1 / _MEMORY)
        return _follow(observed, error, unseasonal, self.views, self.steadiness, self.least, self.total, rate, False)


@kernel
def _follow(
    observed: NDArray[np.float64],
    error: NDArray[np.float64],
    unseasonal: NDArray[np.float64],
    views: NDArray[np.float64],
    steadiness: NDArray[np.float64],
    least: NDArray[np.float64],
    total: NDArray[np.float64],
    rate: NDArray[np.float64],
    averaging: bool,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    group, own = np.zeros(len(observed)), np.full(observed.shape, np.nan)
    mean, size, power = views[_MEAN], views[_SIZE], views[_POWER]
    for t in range(len(observed)):
        product = 1.0
        for j in range(observed.shape[1]):
            if np.isnan(observed[t, j] + error[t, j]):
                continue
            if np.isnan(mean[0, j]):
                mean[0, j] = observed[t, j]
            against_size, against_power = 0.0, 0.0
            for v in range(len(_SPANS)):
                away = (observed[t, j] if v == 0 else unseasonal[t, j] if v == 3 else error[t, j]) - mean[v, j]
                mean[v, j] += 2 / (_SPANS[v] + 1) * away
                x = abs(away if v == 0 else mean[v, j])
                if averaging:
                    size[v, j] += rate[j] * x
                    power[v, j] += rate[j] * x * x
                    continue
                weight = _WEIGHTS[v] * steadiness[v, j] * x * x
                usual = power[v, j] + least[j] ** 2
                against_size += weight / (np.pi / 2 * size[v, j] ** 2 + least[j] ** 2)
                against_power += weight / usual
                x = min(x, _LARGEST * np.sqrt(usual))
                size[v, j] += rate[j] * (x - size[v, j])
                power[v, j] += rate[j] * (x * x - power[v, j])
            # A series' habitual spikes count against it in the ranking; in the sum, no one series may dominate.
            own[t, j] = np.sqrt(against_power)
            product *= 1 + min(against_size / 9, 30.0)
            if product > 1e300:
                group[t], product = group[t] + np.log(product), 1.0
        now = group[t] + np.log(product)
        total[0] += (now - total[0]) / 5
        total[1] += (now - total[1]) / 32
        group[t] = total[0] + total[1] / 2
    return group, own
