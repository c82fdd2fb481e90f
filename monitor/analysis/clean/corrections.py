"""What kind of fault a stretch holds and, where its readings still carry the truth, how to take the fault out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.coded import Band
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.smoother import local_mean

LEVELS = ("gauge", "count", "amount")
"""The kinds of series that can have an offset, a gain or a clock error taken out."""


@dataclass(frozen=True, slots=True)
class FoundFault:
    start: int
    stop: int
    """Epoch milliseconds."""
    reason: Reason
    size: float
    """An offset, or a drift's last one, in the series' unit; a gain as a factor; a clock's delay in ms; else NaN."""
    error: float
    """The mean distance of its readings from their estimates."""


class Correction(NamedTuple):
    reason: Reason
    size: float
    """As in `FoundFault`, but a delay is in rows."""
    values: NDArray[np.float64] | None = None
    """The readings without the fault, if it can be taken out."""
    reach: NDArray[np.float64] | float = 0.0


def correction(values: NDArray[np.float64], band: Band, rough: float, *, ramp: bool, day: int) -> Correction:
    """For a stretch of `values`, and the `band` that was estimated without them. `rough` is the series' usual step."""
    read = ~np.isnan(values)
    if read.sum() < 4:
        return Correction(Reason.ASTRAY, np.nan)
    estimate, reach = band.estimate, (band.high - band.low) / 2 + rough / 10 + 1e-12
    error, steps = values - estimate, np.nanmean(np.abs(np.diff(values[read])))
    # The estimate is best near the ends of the stretch, so the rows there say most about the fault's size.
    weight = np.where(read, reach**-2, 0)
    quick = np.abs(np.diff(error[read], 2)).mean() / np.abs(error[read] - error[read].mean()).mean().clip(1e-300)
    if steps > 2.5 * max(rough, np.abs(np.diff(estimate)).mean()) and quick > 1.7 and abs(np.nanmean(error)) < steps:
        middle = np.nanmedian(error)
        limit = 5 * np.nanmedian(np.abs(error - middle))  # a loose connection's spikes do not average out
        smoothed = local_mean(error.clip(middle - limit, middle + limit), 12.0)
        return Correction(Reason.NOISE, np.nan, estimate + 0.8 * smoothed, np.minimum(reach, steps))
    options = [_shift(values, error, weight, reach, drift) for drift in (False, True)]
    options += [*_gain(values, estimate, reach), *_delay(values, estimate, reach, day)]
    misfits = np.array([np.nanmean(np.abs(one.values - estimate)) for one in options if one.values is not None])
    favour = {Reason.OFFSET: 1.0, Reason.DRIFT: 0.8 if ramp else 1.15, Reason.GAIN: 1.2, Reason.CLOCK: 1.3}
    k = int(np.argmin(misfits * [favour[one.reason] for one in options]))
    flat = steps < 0.4 * min(rough, np.abs(np.diff(estimate)).mean())
    if (
        misfits[k] < 0.6 * np.nanmean(np.abs(error))
        and misfits[k] < 0.7 * reach.mean()
        and (not flat or options[k].reason == Reason.GAIN)
    ):
        return options[k]
    return Correction(Reason.SLUGGISH if flat else Reason.ASTRAY, np.nan)


def _shift(
    values: NDArray[np.float64],
    error: NDArray[np.float64],
    weight: NDArray[np.float64],
    reach: NDArray[np.float64],
    drift: bool,
) -> Correction:
    course = np.arange(1, len(values) + 1) / len(values) if drift else np.ones(len(values))
    size = float(np.nansum(weight * course * error) / (weight * course**2).sum())
    doubt = np.sqrt(reach.min() * reach.mean()) + abs(size) * (0.4 * course * (1 - course) + 0.05 if drift else 0.02)
    return Correction(Reason.DRIFT if drift else Reason.OFFSET, size, values - size * course, doubt)


def _gain(values: NDArray[np.float64], estimate: NDArray[np.float64], reach: NDArray[np.float64]) -> list[Correction]:
    read = ~np.isnan(values)
    (own, both), (_, theirs) = np.cov(values[read], estimate[read])
    if both <= 0.75 * np.sqrt(own * theirs):
        return []
    gain = float(np.sqrt(own / theirs) * (both / np.sqrt(own * theirs)) ** 0.5)
    mended = estimate[read].mean() + (values - values[read].mean()) / gain
    return [Correction(Reason.GAIN, gain, mended, 0.8 * reach.mean())] if abs(np.log(gain)) > 0.15 else []


def _delay(
    values: NDArray[np.float64], estimate: NDArray[np.float64], reach: NDArray[np.float64], day: int
) -> list[Correction]:
    """The readings moved by the number of rows with which they best follow the estimate."""
    n, most = len(values), min(len(values) // 3, day // 2)
    own, theirs = (np.nan_to_num(one - np.nanmean(one)) for one in (values, estimate))
    products = np.fft.irfft(np.fft.rfft(own, 2 * n) * np.fft.rfft(theirs, 2 * n).conj())
    lags = np.arange(-most, most + 1)
    lag = int(lags[np.argmax(products[lags] / (n - np.abs(lags)) ** 0.5)])
    source = np.arange(n) + lag
    moved = np.where((source >= 0) & (source < n), values[source.clip(0, n - 1)], np.nan)
    return [Correction(Reason.CLOCK, lag, moved, reach / 2)] if lag and not np.isnan(moved).all() else []
