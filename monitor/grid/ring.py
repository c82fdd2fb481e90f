"""The latest rows of a table that grows for ever."""

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Ring:
    """Holds the `capacity` rows before `stop`, by row number. All other rows read as NaN."""

    def __init__(self, capacity: int, columns: int, stop: int, dtype: DTypeLike = np.float64) -> None:
        self._rows: NDArray[np.floating] = np.full((capacity, columns), np.nan, dtype)
        self.stop = stop

    @property
    def start(self) -> int:
        return self.stop - len(self._rows)

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        out = np.full((stop - start, self._rows.shape[1]), np.nan)
        first, last = max(start, self.start), min(stop, self.stop)
        if first < last:
            out[first - start : last - start] = self._rows[np.arange(first, last) % len(self._rows)]
        return out

    def write(self, start: int, rows: NDArray[np.floating]) -> None:
        """Overwrite or append. Rows skipped between `stop` and `start` become gaps."""
        stop = start + len(rows)
        if start > self.stop:
            self._rows[np.arange(max(self.stop, start - len(self._rows)), start) % len(self._rows)] = np.nan
        self.stop = max(self.stop, stop)
        first = max(start, self.start)
        self._rows[np.arange(first, stop) % len(self._rows)] = rows[first - start :]

    def widen(self, columns: int) -> None:
        self._rows = np.pad(self._rows, ((0, 0), (0, columns)), constant_values=np.nan)
