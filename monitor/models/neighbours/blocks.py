"""History as a bounded list of blocks of rows, which are the longer the older they are."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from monitor.tuning import LONGEST_BLOCK


class Span(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def stop(self) -> int: ...


B = TypeVar("B", bound=Span)


def with_block(blocks: Sequence[B], new: B, merge: Callable[[B, B], B], oldest: int, most: int) -> list[B]:
    """`blocks` and `new`, without those that ended before row `oldest`.

    If they are more than `most`, the two neighbours that are shortest for their age become one.
    """
    kept = [block for block in (*blocks, new) if block.stop > oldest]
    if len(kept) > most:
        now = new.stop + min(new.stop - new.start, LONGEST_BLOCK)
        at = min(range(len(kept) - 1), key=lambda i: (kept[i + 1].stop - kept[i].start) / (now - kept[i + 1].stop))
        kept[at : at + 2] = [merge(kept[at], kept[at + 1])]
    return kept
