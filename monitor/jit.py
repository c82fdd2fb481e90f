"""The one way kernels are compiled: cached, free of the GIL, and faithful to NaN."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function`, keeping the order of its floating-point operations."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: F) -> F:
    """Compile `function`, letting sums be reordered so that its loops vectorise."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(function))
