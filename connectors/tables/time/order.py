"""Whether the times of a table advance, and what to do about rows that share one."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.times import SECOND, iso
from connectors.tables.cells import Cells, Report


def check_order(cells: Cells, time: NDArray[np.int64], group: NDArray[np.intp], report: Report) -> bool:
    """Say where a station's times repeat or step back. True if its rows come faster than the stamps can show."""
    steps = np.diff(time)
    if (steps > 0).all() or (steps < 0).all():
        return False
    order = np.argsort(group, kind="stable")
    own = np.diff(group[order]) == 0
    steps, rows = np.diff(time[order])[own], order[1:][own]
    back = steps < 0 if (steps < 0).sum() <= (steps > 0).sum() else steps > 0
    if len(new := rows[back & (cells.line[rows] >= report.first_line)]):
        cause = f"{iso(time[new.min()])} is out of order" + (
            f", as are {len(new) - 1:,} more times" if new[1:].size else ""
        )
        report.doubt("order", cause, int(cells.line[new.min()]))
    if not (tied := steps == 0).any():
        return False
    fast = not (time % SECOND).any() and _is_fast(cells.frame, steps, rows[tied], order[:-1][own][tied])
    cause = f"{tied.sum():,} rows repeat the time of an earlier one, and "
    cause += "are kept a millisecond apart" if fast else "the last one counts"
    line = int(cells.line[rows[tied].min()])
    report.doubt("ties", f"{cause}; they may be of different stations", line, "id_column", "COLUMN")
    return fast


def _is_fast(frame: pl.DataFrame, steps: NDArray[np.int64], tied: NDArray[np.intp], before: NDArray[np.intp]) -> bool:
    """So it is if the stamps run second by second, or if most have several rows, and not merely each row twice."""
    moves = steps != 0
    if not moves.any() or (np.abs(steps) == SECOND).any():
        return True
    return 2 * (moves[1:] & ~moves[:-1]).sum() > moves.sum() and not frame[tied].equals(frame[before])


def spread(time: NDArray[np.int64], group: NDArray[np.intp]) -> NDArray[np.int64]:
    """Each reading that has the stamp of the one before it in its series comes a millisecond after that one."""
    order = np.argsort(group, kind="stable")
    steps = np.diff(time[order])[np.diff(group[order]) == 0]
    if (steps < 0).sum() > (steps > 0).sum():  # newest first
        order = order[::-1]
    place = np.arange(len(time))
    starts = (np.diff(time[order], prepend=-1) != 0) | (np.diff(group[order], prepend=-1) != 0)
    moved = np.empty_like(time)
    moved[order] = time[order] + np.minimum(place - np.maximum.accumulate(place * starts), SECOND - 1)
    return moved
