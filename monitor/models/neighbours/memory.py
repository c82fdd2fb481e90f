"""A group's blocks of moments side by side, as the kernels that choose witnesses and fit references read them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.models.neighbours.moments import Moments


class Memory(NamedTuple):
    """The first axis is the block, oldest first."""

    age: NDArray[np.float64]
    """Of the block's middle, in rows."""
    rows: NDArray[np.float64]
    mean: NDArray[np.float64]
    products: NDArray[np.float32]
    seen: NDArray[np.float64]
    """Per channel, the share of rows that were read; -1 where the block is from before the channel's own start."""
    life: NDArray[np.float64]
    """Per channel alone: the rows since the first block in which it was read."""


def recall(blocks: Sequence[Moments], since: NDArray[np.int64], now: int) -> Memory:
    """`since` is the row from which each channel counts."""
    start, stop = np.array([(block.start, block.stop) for block in blocks]).T
    seen = np.where(start[:, None] >= since, np.array([block.seen for block in blocks]), -1.0)
    return Memory(
        age=now - (start + stop) / 2,
        rows=np.array([block.rows for block in blocks]),
        mean=np.array([block.mean for block in blocks]),
        products=np.array([block.products for block in blocks]),
        seen=seen,
        life=((now - start)[:, None] * (seen > 0)).max(axis=0).astype(np.float64),
    )


@kernel
def fading(age: float, start: float) -> float:
    """The weight of a block in a span that starts at that age. It is never 0, so that a long gap leaves something."""
    return 1.0 if age <= start else (start / age) ** 4
