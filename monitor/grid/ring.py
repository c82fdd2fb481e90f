"""The latest rows of a table that grows for ever."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(slots=True)
class Ring:
    """Holds the `capacity` rows before `stop`, by row number. All other rows read as NaN."""

    rows: NDArray[np.floating]
    stop: int

    @staticmethod
    def blank(capacity: int, columns: int, stop: int, dtype: DTypeLike = np.float32) -> "Ring":
        return Ring(np.full((capacity, columns), np.nan, dtype), stop)

    @property
    def start(self) -> int:
        return self.stop - len(self.rows)

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        out = np.full((stop - start, self.rows.shape[1]), np.nan)
        first, last = max(start, self.start), min(stop, self.stop)
        if first < last:
            out[first - start : last - start] = self.rows[self._places(first, last)]
        return out

    def write(self, start: int, rows: NDArray[np.floating] | NDArray[np.uint8]) -> None:
        """Overwrite or append. Rows skipped between `stop` and `start` become gaps."""
        stop = start + len(rows)
        if start > self.stop:
            self.rows[self._places(max(self.stop, start - len(self.rows)), start)] = np.nan
        self.stop = max(self.stop, stop)
        first = max(start, self.start)
        self.rows[self._places(first, stop)] = rows[first - start :]

    def widen(self, columns: int) -> None:
        """To that many."""
        self.rows = np.pad(self.rows, ((0, 0), (0, columns - self.rows.shape[1])), constant_values=np.nan)

    def _places(self, start: int, stop: int) -> slice | NDArray[np.intp]:
        first = start % len(self.rows)
        last = first + max(stop - start, 0)
        return slice(first, last) if last <= len(self.rows) else np.arange(first, last) % len(self.rows)
