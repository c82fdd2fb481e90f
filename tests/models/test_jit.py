"""The cache of compiled kernels, from one process to the next."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import monitor

KERNEL = """
from monitor.jit import kernel
{}

@kernel
def run(x):
    return x + {}
"""


@pytest.fixture
def run(tmp_path):
    """Runs two kernels from a copy of the installation. Gives each one's result, and whether it was cached."""
    for package in ("toy", "monitor"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").touch()
    shutil.copy(Path(monitor.__file__).with_name("jit.py"), tmp_path / "monitor")
    (tmp_path / "toy/inner.py").write_text(KERNEL.format("from toy.constants import ADDED", "ADDED"))
    (tmp_path / "toy/outer.py").write_text(KERNEL.format("from toy import (\n    inner,\n)", "inner.run(x)"))
    (tmp_path / "toy/apart.py").write_text(KERNEL.format("", 1))
    code = "from toy import outer, apart; print(*((m.run(1), len(m.run.stats.cache_hits)) for m in (outer, apart)))"

    def run(added, **variables):
        (tmp_path / "toy/constants.py").write_text(f"ADDED = {added}")
        env = {key: value for key, value in os.environ.items() if key not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, env=env | variables, cwd=tmp_path, text=True).strip()

    return run


def test_a_kernel_is_compiled_again_when_and_only_when_something_that_it_imports_has_changed(run):
    assert [run(1), run(1), run(2)] == ["(3, 0) (2, 0)", "(3, 1) (2, 1)", "(4, 0) (2, 1)"]


def test_a_read_only_installation_without_a_home_runs_and_caches_only_where_no_other_user_can_write(run, tmp_path):
    # A file in a folder's place stops root too, as permissions would not.
    for path in ("toy/__pycache__", "monitor/__pycache__", "home"):
        (tmp_path / path).touch()
    (tmp_path / "tmp").mkdir()
    places = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
    assert [run(1, **places), run(1, **places)] == ["(3, 0) (2, 0)", "(3, 1) (2, 1)"]
    (tmp_path / f"tmp/grangerd-{os.getuid()}").chmod(0o777)
    assert run(1, **places) == "(3, 0) (2, 0)"
