"""Telling the allocators of glibc and polars when to keep freed memory and when to give it back."""

import ctypes
import os

_C_LIBRARY = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_freed() -> None:
    """Reuse freed arrays until `give_back`, since the system clears each page that it hands out anew. Call it early.

    All threads then share one heap, or what one has freed would be of no use to the others.
    """
    if hasattr(_C_LIBRARY, "mallopt"):
        _C_LIBRARY.mallopt(_M_ARENA_MAX, 1)
        _C_LIBRARY.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _C_LIBRARY.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def keep_none_in_polars() -> None:
    """Call it before polars is imported. Its allocator otherwise holds on to freed memory for as long as it is idle."""
    os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:0,muzzy_decay_ms:0"


def give_back() -> None:
    if hasattr(_C_LIBRARY, "malloc_trim"):
        _C_LIBRARY.malloc_trim(0)
