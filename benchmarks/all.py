"""Every speed figure of docs/benchmarks.md, a process a topic. Needs the `peers` extra and Mosquitto."""

import subprocess
import sys
from pathlib import Path

from report import options

TOPICS = (
    "startup",
    "backtest",
    "cleaning",
    "graphs",
    "clustering",
    "ingest",
    "files",
    "store",
    "sparse",
    "pages",
    "live",
)

if __name__ == "__main__":
    options()
    for topic in TOPICS:
        print(f"\n### {topic}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{topic}.py"), *sys.argv[1:]], check=True)
