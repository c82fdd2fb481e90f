"""Every speed figure of docs/benchmarks.md, a process a topic. Needs the `peers` extra and Mosquitto."""

import argparse
import subprocess
import sys
from pathlib import Path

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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    options = ["--quick"] if parser.parse_args().quick else []
    for topic in TOPICS:
        print(f"\n### {topic}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{topic}.py"), *options], check=True)
