"""How large an error is usual at a given moment: more when the witnesses disagree, at some levels and at some hours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.times import DAY
from monitor.detectors.tails import quantiles, sample_shifts, thinned

_DISCORD = (
    0.4,
    0.7,
)  # the power of the discord: 0.5 in theory, and never so low that a storm counts against one station
_ROWS = 1500  # enough for five coefficients


@dataclass(frozen=True, slots=True)
class Spread:
    """A log-linear model of each column's absolute error."""

    coefficients: NDArray[np.float64]
    """`[q, 5]`: a constant, the witnesses' discord, the estimate's height, and the hour's cosine and sine."""
    bottom: NDArray[np.float64]
    span: NDArray[np.float64]
    """Of the column's usual values."""
    least: NDArray[np.float64]

    def at(
        self, estimate: NDArray[np.float64], discord: NDArray[np.float64], clock: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """The standard deviation of the error, for each row and column."""
        constant, *slopes = self.coefficients.T
        causes = _causes(estimate, discord, clock, self.bottom, self.span)
        size = np.exp(sum((slope * cause for slope, cause in zip(slopes, causes, strict=True)), constant))
        return np.sqrt(size * size + self.least**2)


def fit_spread(
    error: NDArray[np.float64],
    estimate: NDArray[np.float64],
    discord: NDArray[np.float64],
    clock: NDArray[np.int64],
    bounds: NDArray[np.float64],
    least: NDArray[np.float64],
) -> Spread:
    """A Gamma regression of the absolute error, kept from following single large ones."""
    bottom, span = bounds[0], np.maximum(bounds[1] - bounds[0], 1e-150)
    days = (clock[-1] - clock[0]) / DAY
    stride = -(-len(error) // _ROWS)
    shifts = sample_shifts(error.T, stride)
    error, estimate, discord = (
        np.ascontiguousarray(thinned(one.T, stride, shifts).T, np.float64) for one in (error, estimate, discord)
    )
    size = np.abs(error).T
    seen = np.isfinite(size)
    causes = np.broadcast_arrays(1.0, *_causes(estimate, discord, clock[::stride], bottom, span))
    design = np.stack([cause.T for cause in causes], axis=1) * seen[:, None]
    size = np.fmin(size, 4 * quantiles(size, [0.97]).T + least[:, None]) + 0.1 * least[:, None]
    size[~seen] = 0
    rows = np.maximum(seen.sum(axis=1), 1)
    caution = np.array([1e-9, 5, 5, *[20 if days >= 2 else 1e9] * 2])
    inverse = np.linalg.inv(design @ design.transpose(0, 2, 1) + np.diag(caution))
    coefficients = np.zeros((len(size), 5))
    coefficients[:, 0] = np.log(size.sum(axis=1) / rows + 1e-150)
    for _ in range(4):
        excess = np.minimum(size * np.exp(-(coefficients[:, None] @ design)[:, 0]), 6) - 1
        coefficients += (inverse @ (design @ excess[..., None] - (caution * coefficients)[..., None]))[..., 0]
    coefficients[:, 0] += np.log(np.pi / 2) / 2  # from a mean absolute error to a standard deviation
    coefficients[:, 1] = np.clip(coefficients[:, 1], *_DISCORD)
    return Spread(coefficients, bottom, span, least)


def _causes(
    estimate: NDArray[np.float64],
    discord: NDArray[np.float64],
    clock: NDArray[np.int64],
    bottom: NDArray[np.float64],
    span: NDArray[np.float64],
) -> list[NDArray[np.float64]]:
    hour = (2 * np.pi / DAY * (clock % DAY))[:, None]
    height = np.log(np.clip((estimate - bottom) / span, 0, 1.5) * 2 + 0.2)
    return [np.log(np.clip(discord, 0.3, 100)), height, np.cos(hour), np.sin(hour)]
