"""What a method is given: the prepared window, its Gram matrix, and what the last window found."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.models.gram import Gram, Mapper
from monitor.models.settings import ModelSettings
from monitor.models.window import Window

T = TypeVar("T")
Progress = Callable[[float], None]

LOYALTY = 0.5
"""The share of its price that a term of the last window pays again. It keeps edges from flickering."""

_BATCH = 16  # targets per task


@dataclass(frozen=True)
class Problem:
    window: Window
    gram: Gram
    settings: ModelSettings
    before: Mapping[int, dict[int, float]]
    """Per channel, the last window's coefficients by column of the Gram matrix; -1 and -2 hold the fixed ones."""
    mapper: Mapper = map
    progress: Progress = lambda fraction: None

    @property
    def lags(self) -> int:
        return len(self.gram.blocks) - 1

    @property
    def width(self) -> int:
        """Channels in the Gram matrix."""
        return self.gram.blocks.shape[1]

    @cached_property
    def series(self) -> NDArray[np.int64]:
        return self.window.coding.series

    @cached_property
    def active(self) -> NDArray[np.bool_]:
        return self.window.active

    @cached_property
    def rows(self) -> NDArray[np.float64]:
        """Per channel: the readings behind the Gram matrix."""
        return self.window.seen[:, self.lags :].sum(axis=1).astype(np.float64)

    def own(self, target: int) -> slice:
        """The channels of the target's series."""
        first, i = self.window.coding.first, self.series[target]
        return slice(first[i], first[i + 1])

    def foreign(self, column: NDArray[np.int64], target: NDArray[np.int64] | int) -> NDArray[np.bool_]:
        """Whether each channel belongs to a series other than its target's. A common factor belongs to none."""
        return (column < len(self.series)) & (self.series.take(column, mode="clip") != self.series[target])

    def each(self, work: Callable[[int], T], start: float, end: float) -> dict[int, T]:
        """`work` on every modelled channel, while progress goes from `start` to `end`."""
        targets = np.flatnonzero(self.active).tolist()
        batches = [targets[i : i + _BATCH] for i in range(0, len(targets), _BATCH)]

        def results() -> Iterator[T]:
            for done, batch in enumerate(self.mapper(lambda batch: [work(c) for c in batch], batches), 1):
                self.progress(start + (end - start) * done / len(batches))
                yield from batch

        return dict(zip(targets, results(), strict=True))
