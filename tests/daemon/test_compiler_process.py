"""The daemon's kernels are compiled in a child process, or by the daemon itself where that cannot be done."""

import os
import subprocess
import sys

import pytest

KERNELS = """
import os

import numba

from monitor.jit import kernel

PROCESS = os.getpid()


@kernel
def inner(x):
    return x + 1


@kernel
def outer(x):
    return inner(x), PROCESS


@numba.njit
def uncached(x):
    return x + 1, PROCESS
"""
DAEMON = """
import logging, os, sys, time
from monitor.daemon.scoring import compiler_process, compiling
from toy import kernels

logging.basicConfig()
compiler_process.IDLE_SECONDS = 0.1
compiler_process.take_over("toy")
"""


@pytest.fixture
def run(tmp_path):
    """Runs code after the daemon's set-up. A kernel returns the id of the process that compiled it."""
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/kernels.py").write_text(KERNELS)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    env["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])

    def run(code):
        done = subprocess.run([sys.executable, "-c", DAEMON + code], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def test_a_child_compiles_and_ends_when_idle_and_another_takes_later_kernels(run):
    code = """
result, first = kernels.outer(1)
assert result == 2 and first != os.getpid() and compiling.seconds_since(-1e9) < 60
for _ in range(600):
    time.sleep(0.05 * os.path.exists(f"/proc/{first}"))
assert not os.path.exists(f"/proc/{first}")
result, second = kernels.outer(1.5)
assert result == 2.5 and second not in (first, os.getpid())
"""
    assert run(code) == ""
    assert run("sys.executable = '/bin/false'; assert kernels.outer(1)[0] == 2") == ""  # cached, so no child is needed


def test_a_kernel_without_a_cache_is_compiled_by_the_daemon(run):
    assert run("sys.executable = '/bin/false'; assert kernels.uncached(1) == (2, os.getpid())") == ""


@pytest.mark.parametrize("python", ["/bin/false", "/no/such/python"])
def test_the_daemon_compiles_if_the_child_fails(run, python):
    said = run(f"sys.executable = {python!r}; assert kernels.outer(1) == (2, os.getpid())")
    assert said.count("the compiler's process failed") == 1


def test_kernels_run_without_scipys_linear_algebra_which_can_still_be_imported(run):
    code = """
compiler_process.skip_blas()
assert kernels.uncached(1)[0] == 2 and "scipy.linalg" not in sys.modules
import scipy.linalg.cython_blas
"""
    assert run(code) == ""
