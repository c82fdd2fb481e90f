"""References: for each channel and each age, how it went with its witnesses and the calendar in that span of time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel, vector_kernel
from monitor.models.neighbours.columns import CALENDAR, DAILY, EACH
from monitor.models.neighbours.memory import Memory, fading, recall
from monitor.models.neighbours.moments import Moments
from monitor.models.neighbours.witnesses import choose_witnesses
from monitor.tuning import (
    DAILY_CYCLE_AFTER,
    LONGEST_CARRY,
    NEWCOMER_ROWS,
    REFERENCE_ENDS,
    REFERENCE_ENDS_WHEN_YOUNG,
    REFERENCE_STARTS,
    RIDGE,
    SHORTEST_BLOCK,
    WEEKEND_AFTER,
    WITNESSES,
)

RECENT, MIDDLE, OLD, BASELINE, USUAL = range(5)
"""The views of a channel: by its witnesses in four references, and by the calendar alone in the middle one."""
AGES, VIEWS = 4, 5
INPUTS = EACH * WITNESSES
_SIZE = CALENDAR + INPUTS + 1


@dataclass(frozen=True, slots=True)
class References:
    """The first axis is the channel. A reference's columns are its witnesses' and, last, the channel itself."""

    witnesses: NDArray[np.int64]
    """Padded with -1."""
    usable: NDArray[np.int64]
    """Per age, a bit for each witness that was there at the time. The two oldest references use only peers."""
    covariance: NDArray[np.float32]
    """Per age, of what the calendar leaves of the columns. NaN for a channel that has no references."""
    cycles: NDArray[np.float32]
    """Per age and column, its coefficients on the calendar and then its intercept."""
    ridge: NDArray[np.float64]
    life: NDArray[np.float64]
    """The rows that they span."""

    @staticmethod
    def blank(channels: int) -> "References":
        return References(
            witnesses=np.full((channels, WITNESSES), -1),
            usable=np.zeros((channels, AGES), np.int64),
            covariance=np.full((channels, AGES, INPUTS + 1, INPUTS + 1), np.nan, np.float32),
            cycles=np.zeros((channels, AGES, INPUTS + 1, CALENDAR + 1), np.float32),
            ridge=np.zeros(channels),
            life=np.zeros(channels),
        )

    @property
    def mean(self) -> NDArray[np.float64]:
        """Each channel's of late, on a working day."""
        return self.cycles[:, RECENT, INPUTS, CALENDAR].astype(np.float64)

    @property
    def spread(self) -> NDArray[np.float64]:
        """Each channel's standard deviation of late, its cycles included."""
        cycles = (self.cycles[:, RECENT, INPUTS, :DAILY] ** 2).sum(axis=1, dtype=np.float64) / 2
        return np.sqrt(self.covariance[:, RECENT, INPUTS, INPUTS] + cycles)


def fit_references(
    blocks: Sequence[Moments],
    since: NDArray[np.int64],
    now: int,
    day: float,
    credibility: NDArray[np.int8],
    old: References,
) -> References:
    """From the moments alone. `day` is in rows. The witnesses of `old` are favoured."""
    memory, new = recall(blocks, since, now), References.blank(len(since))
    present = new.witnesses.copy()
    present[: len(old.life)] = old.witnesses
    new.witnesses[:], peers, unexplained = choose_witnesses(memory, credibility, present, day)
    new.ridge[:] = RIDGE * (unexplained + SHORTEST_BLOCK / (memory.life + 1)) + 1e-4
    new.life[:] = memory.life
    _fit(memory, day, new.witnesses, np.where(peers, new.witnesses, -1), new.usable, new.covariance, new.cycles)
    for age in range(1, AGES):  # one from before all the witnesses came gives way to the next younger
        alone = (new.usable[:, age] == 0) & (new.usable[:, age - 1] > 0)
        for part in (new.usable, new.covariance, new.cycles):
            part[alone, age] = part[alone, age - 1]
    return new


@kernel
def _block_weights(
    memory: Memory, c: int, age: int, day: float, witnesses: NDArray[np.int64], weights: NDArray[np.float64]
) -> int:
    """Fill in the blocks' weights in one reference of channel `c`. Returns the witnesses that were there, as bits."""
    end, total = min(REFERENCE_ENDS[age] * day, REFERENCE_ENDS_WHEN_YOUNG[age] * memory.life[c]), 0.0
    for block in range(len(weights)):
        wanted = memory.age[block] >= end or total < SHORTEST_BLOCK / 2
        read = max(memory.seen[block, c], 0.0) * wanted
        weights[block] = read * fading(memory.age[block], REFERENCE_STARTS[age] * day)
        total += read * memory.rows[block]
    usable = 0
    for slot, k in enumerate(witnesses):
        rows = existed = read = 0.0
        for block in range(len(weights) if k >= 0 else 0):
            size, seen = weights[block] * memory.rows[block], memory.seen[block, k]
            rows, existed, read = rows + size, existed + size * (seen >= 0), read + size * max(seen, 0.0)
        if existed > (min(rows / 2, NEWCOMER_ROWS) if age < OLD else rows / 2) and read > existed / (2 * LONGEST_CARRY):
            usable |= 1 << slot
            for block in range(len(weights)):
                weights[block] *= memory.seen[block, k] >= 0
    return usable if total >= SHORTEST_BLOCK / 2 else -1


@vector_kernel
def _fit(
    memory: Memory,
    day: float,
    witnesses: NDArray[np.int64],
    peers: NDArray[np.int64],
    usable: NDArray[np.int64],
    covariance: NDArray[np.float32],
    cycles: NDArray[np.float32],
) -> None:
    """Fill in `usable`, `covariance` and `cycles`, the parts of `References`."""
    blocks, size = len(memory.age), _SIZE
    cells = size * (size + 1) // 2
    column, place, weights = np.arange(size), np.empty(cells, np.uint32), np.empty((AGES, blocks))
    own, mean, apart = np.empty((blocks, cells)), np.empty(size), np.empty((blocks, size))
    total, matrix, row = np.empty(cells), np.empty((size, size)), np.empty(size)
    left, right = np.empty((size, CALENDAR)), np.empty((size, CALENDAR))
    for c in range(len(witnesses)):
        for age in range(AGES):
            usable[c, age] = _block_weights(memory, c, age, day, (witnesses if age < OLD else peers)[c], weights[age])
        if usable[c, 0] < 0:
            continue
        for a in range(INPUTS + 1):
            k = witnesses[c, a // EACH] if a < INPUTS else c
            column[CALENDAR + a] = CALENDAR + EACH * (c if k < 0 else k) + a % EACH
        for a in range(size):
            for b in range(a + 1):
                high, low = max(column[a], column[b]), min(column[a], column[b])
                place[a * (a + 1) // 2 + b] = high * (high + 1) // 2 + low
        # Each block's products are taken about the latest block's means, so that any ages can be added up.
        for block in range(blocks):
            products, gathered, away, cell = memory.products[block], own[block], apart[block], np.uint64(0)
            for a in range(size):
                away[a] = memory.mean[block, column[a]] - memory.mean[-1, column[a]]
                far = memory.rows[block] * away[a]
                for b in range(a + 1):
                    gathered[cell] = products[place[cell]] + far * away[b]
                    cell += np.uint64(1)
        for age in range(AGES):
            rows = read = 0.0
            mean[:], total[:] = 0.0, 0.0
            for block in range(blocks):
                weight = weights[age, block]
                if weight:
                    rows += weight * memory.rows[block]
                    read += memory.rows[block] * (weight > 0.01)
                    for a in range(size):
                        mean[a] += weight * memory.rows[block] * apart[block, a]
                    for at in range(cells):
                        total[at] += weight * own[block, at]
            share = 1 / rows
            for a in range(size):
                mean[a] *= share
                for b in range(a + 1):
                    matrix[a, b] = matrix[b, a] = total[a * (a + 1) // 2 + b] * share - mean[a] * mean[b]
            for a in range(size):
                mean[a] += memory.mean[-1, column[a]]
            # The calendar's columns are eliminated in turn. Its rows become the other columns' coefficients on it.
            for k in range(CALENDAR):
                known = read >= (DAILY_CYCLE_AFTER if k < DAILY else WEEKEND_AFTER) * day
                inverse = 1 / (matrix[k, k] + 0.25 * day / read) if known else 0.0
                for b in range(size):
                    left[b, k], right[b, k], row[b] = matrix[k, b], matrix[k, b] * inverse, matrix[k, b] * inverse
                for a in range(CALENDAR):
                    factor = matrix[a, k]
                    for b in range(size):
                        matrix[a, b] = row[b] if a == k else matrix[a, b] - factor * row[b]
            for a in range(INPUTS + 1):
                intercept = mean[CALENDAR + a]
                for k in range(CALENDAR):
                    cycles[c, age, a, k] = matrix[k, CALENDAR + a]
                    intercept -= matrix[k, CALENDAR + a] * mean[k]
                cycles[c, age, a, CALENDAR] = intercept
                for b in range(a + 1):
                    rest = matrix[CALENDAR + a, CALENDAR + b]
                    for k in range(CALENDAR):
                        rest -= left[CALENDAR + a, k] * right[CALENDAR + b, k]
                    covariance[c, age, a, b] = covariance[c, age, b, a] = rest
