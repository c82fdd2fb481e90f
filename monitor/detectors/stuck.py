"""A value repeated for far longer than its series ever repeats one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.tails import quantiles, youth
from monitor.jit import kernel

_SHORTEST = 6
_ALONE = 3.0  # without witnesses that say it should have moved, a run must be this much longer


@dataclass(frozen=True, slots=True)
class Habits:
    longest: NDArray[np.float64]
    """The repeats that raise an alert; infinite for a series that may rest anywhere, such as a set-point."""
    rests: NDArray[np.float64]
    """`[4, p]`: values at which a series may stay for good, such as no rain or a gauge's limit. NaN pads."""
    grain: NDArray[np.float64]
    """The smallest change that the series reports."""

    def ratios(
        self, values: NDArray[np.float64], expected: NDArray[np.float64], state: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Each row's run as a share of the longest allowed. Moves `state` on."""
        repeats, moved = _runs(values, expected, state)
        resting = (values == self.rests[:, None]).any(axis=0)
        return np.where(resting, 0, np.nan_to_num(repeats)) / self.longest / np.where(moved > 3 * self.grain, 1, _ALONE)


def fresh_runs(series: int) -> NDArray[np.float64]:
    """Each series' last value, its repeats, and the least and most that was expected meanwhile."""
    return np.full((4, series), np.nan)


def grain_of(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A small change of each column: its resolution, if that is coarse. 0 for a constant."""
    change = np.abs(np.diff(values, axis=0))
    return np.nan_to_num(quantiles(np.where(change > 0, change, np.nan).T, [0.01])[0])


def fit_habits(values: NDArray[np.float64], can_stick: NDArray[np.bool_], rate: float) -> Habits:
    """`rate` is the false alerts allowed per series and row."""
    repeats, _ = _runs(values, values, fresh_runs(values.shape[1]))
    longest, rests = np.full(values.shape[1], np.inf), np.full((4, values.shape[1]), np.nan)
    for j in np.flatnonzero(can_stick):
        seen = np.isfinite(values[:, j])
        own, run = values[seen, j], repeats[seen, j]
        if np.count_nonzero(run == 0) < 20:
            continue
        low, high = own.min(), own.max()
        # Zero and a full 100% are natural ends of a scale even before the window has seen them.
        rests[0, j] = low if (run[own == low] >= 2).any() else 0 if low >= 0 else np.nan
        rests[1, j], rests[3, j] = high if (run[own == high] >= 2).any() else np.nan, 100 if high <= 100 else np.nan
        repeated, counts = np.unique(own[run > 0], return_counts=True)
        if len(counts) and counts.max() > 0.1 * len(own):
            rests[2, j] = repeated[counts.argmax()]
        ends = np.append(run[1:] == 0, True) & ~np.isin(own, rests[:, j])
        lengths = np.sort(run[ends])[:-1]  # the very longest may be a fault
        if len(lengths) >= 20:
            # Runs beyond the usual ones end at a steady rate, which is how far the rarest will reach.
            usual = lengths[-max(len(lengths) // 20, 10)]
            beyond = lengths[lengths > usual] - usual
            decay = np.log((beyond.sum() + 2) / (beyond.sum() - len(beyond) + 0.5))
            reach = usual + np.log(max(len(beyond), 1) / len(own) / min(rate / 20, 1e-4)) / decay
            longest[j] = max(_SHORTEST, 1.5 * reach, 2 * lengths[-1]) * youth(len(own))
    return Habits(longest, rests, grain_of(values))


@kernel
def _runs(
    values: NDArray[np.float64], expected: NDArray[np.float64], state: NDArray[np.float64]
) -> NDArray[np.float64]:
    out = np.full((2, *values.shape), np.nan)
    last, repeats, least, most = state[0], state[1], state[2], state[3]
    for t in range(len(values)):
        for j in range(values.shape[1]):
            if np.isnan(values[t, j]):
                continue
            if values[t, j] == last[j]:
                repeats[j] += 1
                least[j], most[j] = min(least[j], expected[t, j]), max(most[j], expected[t, j])
            else:
                last[j], repeats[j], least[j], most[j] = values[t, j], 0, expected[t, j], expected[t, j]
            out[0, t, j], out[1, t, j] = repeats[j], most[j] - least[j]
    return out
