"""The one way kernels are compiled: cached, free of the GIL, and faithful to NaN.

Write reductions as loops: loading a kernel that calls `.min()`, `.any()` or the like makes numba import scipy.linalg.
"""

import re
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function`, keeping the order of its floating-point operations."""
    return _compiled(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """Compile `function`, letting sums be reordered so that its loops vectorise."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: F, fastmath: bool | set[str]) -> F:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


class _Cache(FunctionCache):
    """What numba's `cache=True` installs, with two changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """Imported kernels and constants are compiled in, so a change to their files must void the cache too."""
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, _stamp(function.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Finished code needs only numba's runtime, not the whole compiler and SciPy, which numba would load first."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


@cache
def _stamp(module: str) -> bytes:
    """A digest of a module's source and, in turn, of the modules of its own package that it takes names from."""
    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    imported = re.findall(rf"^from ({module.partition('.')[0]}\.\S+) import", source, re.MULTILINE)
    return sha256(b"".join([source.encode(), *map(_stamp, imported)])).digest()
