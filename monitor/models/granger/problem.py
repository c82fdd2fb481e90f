"""What a method is given: the prepared window, its Gram matrix, and what the last window found."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.models.data.window import Window
from monitor.models.glm.families import COUNT
from monitor.models.glm.gram import Gram, Mapper
from monitor.models.glm.irls import FIXED
from monitor.models.settings import ModelSettings

Progress = Callable[[float], None]

KEPT_TERM_FACTOR = 0.3
"""The share of its cost that a term of the last window pays again. It keeps edges from flickering."""

NOVELTY = 1.4
"""And what a new term pays in a refit, or a sliding window would give chance a fresh try at every step."""

_BATCH = 32  # targets per task


class Before(NamedTuple):
    """The last window's terms and coefficients, as `Terms` holds them, though -1 may stand anywhere."""

    term: NDArray[np.int64]
    beta: NDArray[np.float64]

    @staticmethod
    def nothing(channels: int, limit: int = 0) -> "Before":
        beta = np.zeros((channels, FIXED + limit))
        beta[:, 0] = np.nan
        return Before(np.full((channels, limit), -1), beta)


@dataclass(frozen=True)
class Problem:
    window: Window
    gram: Gram
    settings: ModelSettings
    before: Before
    mapper: Mapper = map
    progress: Progress = lambda fraction: None

    @property
    def lags(self) -> int:
        return len(self.gram.blocks) - 1

    @property
    def width(self) -> int:
        """Channels in the Gram matrix: those of the series, then any common factors."""
        return self.gram.blocks.shape[1]

    @cached_property
    def series(self) -> NDArray[np.int64]:
        """Each channel's series."""
        return self.window.coding.series

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        """The channels of the series that are not set aside."""
        return np.flatnonzero(np.array([not node.set_aside for node in self.window.nodes], bool)[self.series])

    @cached_property
    def rows(self) -> NDArray[np.float64]:
        """Per channel: the readings behind the Gram matrix."""
        return np.maximum([np.count_nonzero(own) for own in self.window.seen[:, self.lags :]], 2.0)

    @cached_property
    def last_lag(self) -> NDArray[np.int64]:
        """Per channel: how far back its last reading usually is. More than 1 for a sensor slower than the grid."""
        seen, lag = self.window.seen, np.ones(len(self.rows), np.int64)
        for c in np.intersect1d(self.targets, np.flatnonzero(self.rows < 0.6 * seen.shape[1])):
            lag[c] = min(np.median(np.diff(np.flatnonzero(seen[c]))), self.lags)
        return lag

    @cached_property
    def dispersed(self) -> NDArray[np.bool_]:
        """Per channel: whether it is a count that may prove over-dispersed."""
        poisson = [node.family_given and node.family == "poisson" for node in self.window.nodes]
        return (self.window.family == COUNT) & ~np.array(poisson, bool)[self.series]

    def foreign(self, term: NDArray[np.int64], target: NDArray[np.int64] | int) -> NDArray[np.bool_]:
        """Whether each term is of a series other than its target's. Padding and common factors are of none."""
        channel = term % max(self.width, 1)
        known = (term >= 0) & (channel < len(self.series))
        return known & (self.series[channel * known] != self.series[target])

    def refitted(self, target: NDArray[np.int64] | int) -> NDArray[np.bool_]:
        return ~np.isnan(self.before.beta[target, 0])

    def batches(
        self,
        work: Callable[[NDArray[np.int64]], object],
        start: float,
        end: float,
        targets: NDArray[np.int64] | None = None,
    ) -> None:
        """`work` on the targets, a batch at a time, while progress goes from `start` to `end`."""
        targets = self.targets if targets is None else targets
        batches = [targets[i : i + _BATCH] for i in range(0, len(targets), _BATCH)]
        for done, _ in enumerate(self.mapper(work, batches), 1):
            self.progress(start + (end - start) * done / len(batches))

    def each(self, work: Callable[[int], object], start: float, end: float) -> None:
        self.batches(lambda batch: [work(target) for target in batch.tolist()], start, end)
