"""Scale-free measures of a stretch, by which `classifier` tells whether it is one whole fault."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.search.stretches import TESTS, Comparison, Stretch, typical
from monitor.jit import kernel

_OWN = 35
_PLACES = 48  # at which a stretch is compared with the rest of its record


def unrest(own: Comparison) -> NDArray[np.float32]:
    """Running totals of the logarithms of the size of a channel's errors, of their swings and of its jumps."""
    sizes = np.log(np.nan_to_num([np.abs(own.error) / own.usual, own.swings], nan=1.0) + 0.5)
    totals = np.pad(np.cumsum(sizes - sizes.mean(axis=1, keepdims=True), axis=1), ((0, 0), (1, 0)))
    return np.vstack([totals, np.log1p(np.r_[own.jump, 0])]).astype(np.float32)


def measures(own: Comparison, found: Sequence[Stretch], others: Sequence[NDArray[np.float32]]) -> NDArray[np.float64]:
    """A row per stretch. `others` is the `unrest` of the channels most closely related to this one."""
    start, stop, test = np.array([one[:3] for one in found], np.int64).reshape(-1, 3).T.copy()
    strength = np.array([one.strength for one in found])
    steps = np.abs(own.step)
    record = np.quantile(steps, 1 - min(1 / own.day / 8, 0.01)) + typical(steps)
    lowest = np.nanmin(own.value)
    rows = np.array([own.value, own.expected, own.shift, own.swings, own.rough, own.jump, own.step])
    measured = _measure(rows, start, stop, test == TESTS.index("ramp"), own.usual, record, lowest, own.day)
    shared = np.zeros((max(len(others), 1), 3, len(start)))
    for k, other in enumerate(others):
        shared[k, :2] = (other[:2, stop] - other[:2, start]) / (stop - start)
        shared[k, 2] = np.maximum(other[2, start], other[2, stop])
    # How often the channel does the like: the stretch's place among its others.
    alike = [measured[:, k] - np.quantile(measured[:, k], 0.6) for k in (2, 4, 7, 12)] if len(start) else [start] * 4
    tracks = (own.shift / own.usual, np.abs(own.error) / own.usual, own.swings, own.rough)
    rarity = [_rarity(track.clip(-30, 30), start, stop) for track in tracks]
    columns = (measured.T, *rarity, shared.mean(axis=0), shared.max(axis=0), alike, np.log(strength + 0.1))
    return np.nan_to_num(np.vstack([*columns, test == np.arange(len(TESTS))[:, None]]).T.clip(-6, 6)).copy()


@kernel
def _moments(values: NDArray[np.float64], start: int, stop: int, about: float) -> tuple[float, float]:
    """The mean of some rows, and their mean distance from `about`. NaN if there are none."""
    total = size = count = 0.0
    for t in range(max(start, 0), min(stop, len(values))):
        if not np.isnan(values[t]):
            total, size, count = total + values[t], size + abs(values[t] - about), count + 1
    return total / count, size / count


@kernel
def _agreement(rows: NDArray[np.float64], start: int, stop: int, lag: int) -> tuple[float, float]:
    """How the value's changes over `lag` rows correlate with the expected ones, and the log of their ratio in size."""
    own = theirs = 1e-9
    both = 0.0
    for t in range(max(start, 0) + lag, min(stop, rows.shape[1])):
        change, told = rows[0, t] - rows[0, t - lag], rows[1, t] - rows[1, t - lag]
        if not np.isnan(change):
            own, theirs, both = own + change**2, theirs + told**2, both + change * told
    return both / np.sqrt(own * theirs), np.log(own / theirs) / 2


@kernel
def _distortion(rows: NDArray[np.float64], start: int, stop: int, lag: int) -> tuple[float, float]:
    """How the error's changes correlate with the expected ones, as in a wrong gain, and with theirs, as in a delay."""
    own = swings = turns = 1e-9
    gain = delay = 0.0
    for t in range(max(start, 0) + 2 * lag, min(stop, rows.shape[1] - lag)):
        change, told = rows[2, t] - rows[2, t - lag], rows[1, t] - rows[1, t - lag]
        turn = rows[1, t + lag] - rows[1, t] - rows[1, t - lag] + rows[1, t - 2 * lag]
        if not np.isnan(change):
            own, swings, turns = own + change**2, swings + told**2, turns + turn**2
            gain, delay = gain + change * told, delay + change * turn
    return gain / np.sqrt(own * swings), delay / np.sqrt(own * turns)


@kernel
def _rarity(track: NDArray[np.float64], starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.float64]:
    """How far each stretch's mean is from that just before it, against the usual and the largest such distance.

    Those are of stretches as long elsewhere in the record. The third row is against their furthest mean.
    """
    n, out = len(track), np.zeros((3, len(starts)))
    total, count = np.zeros(n + 1), np.zeros(n + 1)
    for t in range(n):
        read = not np.isnan(track[t])
        total[t + 1], count[t + 1] = total[t] + (track[t] if read else 0.0), count[t] + read
    for k in range(len(starts)):
        length, own, level, usual, most, furthest, seen = stops[k] - starts[k], 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for place in range(_PLACES + 1):
            a = starts[k] if place == _PLACES else (n - length) * place // (_PLACES - 1)
            first, last = (max(a - length, 0), a) if a > length // 4 else (a + length, min(a + 2 * length, n))
            mean = (total[a + length] - total[a]) / (count[a + length] - count[a])
            apart = abs(mean - (total[last] - total[first]) / (count[last] - count[first]))
            if place == _PLACES:
                own, level = apart, abs(mean - total[n] / count[n])
            elif apart >= 0 and (max(last, a + length) <= starts[k] or min(first, a) >= stops[k]):
                usual, most, seen = usual + np.log(apart + 0.02), max(most, apart), seen + 1
                furthest = max(furthest, abs(mean - total[n] / count[n]))
        if seen:
            out[0, k], out[1, k] = np.log(own + 0.02) - usual / seen, np.log((own + 0.02) / (most + 0.02))
            out[2, k] = np.log((level + 0.02) / (furthest + 0.02))
    return out


@kernel
def _measure(
    rows: NDArray[np.float64],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    ramps: NDArray[np.bool_],
    usual: float,
    record: float,
    lowest: float,
    day: int,
) -> NDArray[np.float64]:
    value, error, swings, rough, jump, step = rows[0], rows[2], rows[3], rows[4], rows[5], rows[6]
    n, lag, out = len(value), max(day // 12, 2), np.zeros((len(starts), _OWN))
    overall = _moments(value, 0, n, _moments(value, 0, n, 0.0)[0])[1]
    resting = (value == lowest) + 0 * value
    rested = np.nansum(resting)
    for k in range(len(starts)):
        a, b = starts[k], stops[k]
        side, wide = max((b - a) // 2, day), max(b - a, 7 * day)
        before, after = _moments(error, a - side, a, 0.0)[0], _moments(error, b, b + min(side, 3 * day), 0.0)[0]
        before, after = after if np.isnan(before) else before, before if np.isnan(after) else after
        level = 0.0 if np.isnan(before) else (before + after) / 2
        shift, size = _moments(error, a, b, level)
        shift -= level
        around = (_moments(error, a - wide, a, level)[1], _moments(error, b, b + wide, level)[1])
        centre = _moments(value, a - 2 * wide, a if a > day else b + wide, 0.0)[0]
        spread = _moments(value, a - 2 * wide, a if a > day else b + wide, centre)[1] + usual / 10
        near = (_moments(swings, a - wide, a, 0.0)[0], _moments(swings, b + 1, b + wide, 0.0)[0])
        calm = (_moments(rough, a - side, a, 0.0)[0], _moments(rough, b, b + side, 0.0)[0])
        earlier, later = _agreement(rows, a - wide, a, lag), _agreement(rows, b, b + wide, lag)
        inside, both = _agreement(rows, a, b, lag), ((earlier[0] + later[0]) / 2, (earlier[1] + later[1]) / 2)
        outside = earlier if b > n - day else later if a < day else both
        gain, delay = _distortion(rows, a, b, lag)
        usually = _distortion(rows, a - wide, a, lag) if a > day else _distortion(rows, b, b + wide, lag)
        misfit = count = 0.0
        for t in range(a, b):
            if not np.isnan(error[t]):
                course = 2 * (t - a) / (b - a) if ramps[k] else 1.0
                misfit, count = misfit + abs(error[t] - level - shift * course), count + 1
        part = max((b - a) // 12, 3)
        last, own_rough = min(b, n - 1), _moments(rough, a, b, 0.0)[0]
        numbers = (
            np.log((b - a) / day), np.log((b - a) / 100), np.log(size / usual), np.log(size / np.fmax(*around)),
            np.log(size / np.fmin(*around)), np.log(size / spread), np.log(misfit / count / size + 0.02),
            np.log(_moments(swings, a + 1, b, 0.0)[0] + 0.05), np.log(np.fmax(*near) + 0.05),
            np.log1p(jump[a]), np.log1p(jump[last] * (b < n)),
            np.log1p(3 * abs(step[a]) / record), np.log1p(3 * abs(step[last]) * (b < n) / record),
            np.tanh(step[a] / shift), np.tanh(-step[last] * (b < n) / shift),
            own_rough, own_rough - np.fmax(*calm), own_rough - np.fmin(*calm),
            2 * (inside[0] - outside[0]), 2 * outside[0], inside[1] - outside[1],
            np.log(abs(after - before) / size + 0.1), count / (b - a), 1.0 * (b >= n), 1.0 * (a == 0),
            np.tanh((_moments(error, a, a + part, 0.0)[0] - before) / shift / 2),
            np.tanh((_moments(error, b - part, b, 0.0)[0] - after) / shift / 2),
            np.log(_moments(error, b - part, b, after)[1] / size + 0.05), np.log(size / overall),
            2 * _moments(resting, a, b, 0.0)[0], 3 * (rested - np.nansum(resting[a:b])) / (n - b + a + 1),
            2 * gain, 2 * (gain - usually[0]), 2 * abs(delay), 2 * abs(delay - usually[1]),
        )  # fmt: skip
        for i, number in enumerate(numbers):
            out[k, i] = 0.0 if np.isnan(number) else number
    return out
