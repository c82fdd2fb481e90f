"""How long the quick commands take to answer, and the demo to raise its first alert."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from report import Figure, main

GRANGERD = [sys.executable, "-m", "monitor"]
EXAMPLE = Path(__file__).parents[1] / "configs/home-automation.toml"


def _seconds(*words: str) -> float:
    began = time.perf_counter()
    subprocess.run([*GRANGERD, *words], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def _first_alert(cache: str) -> float:
    began, command = time.perf_counter(), [*GRANGERD, "demo", "--listen", "127.0.0.1:0"]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment) as demo:
        assert demo.stdout
        try:
            next(line for line in demo.stdout if b"alert firing" in line)
            return time.perf_counter() - began
        finally:
            demo.terminate()
            demo.communicate()


def measure(quick: bool) -> list[Figure]:
    runs, figures = 3 if quick else 15, []
    for words in (["--help"], ["check", "--config", str(EXAMPLE)]):
        median = statistics.median(_seconds(*words) for _ in range(runs))
        figures.append(Figure(f"`grangerd {words[0]}`, median of {runs}", f"{median:.2f} s"))
    if not quick:
        with TemporaryDirectory() as cache:
            for case in ("compiling the kernels", "with the kernels cached"):
                figures.append(Figure(f"`grangerd demo` to its first alert, {case}", f"{_first_alert(cache):.0f} s"))
    return figures


if __name__ == "__main__":
    main(measure)
