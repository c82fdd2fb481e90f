"""The cache of compiled kernels, from one process to the next."""

import os
import subprocess
import sys

import pytest

INNER = """
from monitor.jit import kernel

@kernel
def inner(x):
    return x + {}
"""
OUTER = """
import numpy as np
from monitor.jit import kernel
from toy.inner import inner

@kernel
def outer(x):
    return inner(np.ones(3)[0] * x)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/outer.py").write_text(OUTER)

    def run(added, shown="outer(1.0), len(outer.stats.cache_hits)"):
        (tmp_path / "toy/inner.py").write_text(INNER.format(added))
        code = f"import sys; sys.path.append({str(tmp_path)!r}); from toy.outer import outer; print({shown})"
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", code], env=env, text=True).strip()

    return run


def test_a_kernel_is_compiled_again_when_one_that_it_calls_has_changed(run):
    assert [run(1), run(1), run(2)] == ["2.0 0", "2.0 1", "3.0 0"]


def test_a_cached_kernel_loads_no_compiler_until_another_needs_it(run):
    run(1)
    assert run(1, "outer(1.0), 'scipy.linalg' in sys.modules, outer(2)") == "2.0 False 3.0"
