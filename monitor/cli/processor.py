"""Refusing to start on a processor on which polars would crash."""

import shlex
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from connectors.core.exceptions import InputError

_NEEDED = {"avx2", "bmi2", "fma"}


def check_processor(cpuinfo: Path = Path("/proc/cpuinfo")) -> None:
    """Only x86 processors list `flags`. Old ones lack these, as do virtual machines with a generic processor type."""
    flags = ""
    with suppress(OSError), cpuinfo.open(errors="replace") as lines:
        flags = next((line for line in lines if line.startswith("flags")), "")
    if flags and not _NEEDED.issubset(flags.split()) and not find_spec("_polars_runtime_compat"):
        raise InputError(
            "this processor lacks AVX2, which the usual build of polars needs. Add its build for old processors with: "
            f"{shlex.quote(sys.executable)} -m pip install 'polars[rtcompat]'"
        )
