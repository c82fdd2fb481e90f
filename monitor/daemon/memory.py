"""Keeping glibc's allocator from holding on to what a burst of work once needed. Other C libraries need no telling."""

import ctypes

_C_LIBRARY = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def share_one_heap() -> None:
    """By default each thread gets its own, and what one has freed is of no use to the others. Call it early."""
    if hasattr(_C_LIBRARY, "mallopt"):
        _C_LIBRARY.mallopt(_M_ARENA_MAX, 1)


def keep_freed() -> None:
    """For a job that ends soon: reuse freed arrays, since the system clears each page that it hands out anew."""
    share_one_heap()
    if hasattr(_C_LIBRARY, "mallopt"):
        _C_LIBRARY.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _C_LIBRARY.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def give_back() -> None:
    if hasattr(_C_LIBRARY, "malloc_trim"):
        _C_LIBRARY.malloc_trim(0)
