"""Run an installed `grangerd`'s help and batch commands on a small table, away from the checkout."""

import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

COMMANDS = (
    "--help",
    "backtest --help",
    "export in.csv",
    "backtest in.csv --out trial",
    "graph in.csv",
    "graph in.csv --method granger",
    "similar in.csv a --measure all",
    "cluster in.csv --out clusters",
)

random.seed(0)
with tempfile.TemporaryDirectory() as folder:
    lines = ["time,a,b,c"]
    for row in range(400):
        values = (f"{k * math.sin(row / 9) + random.gauss(0, 0.1):.3f}" for k in (1, 2, 3))
        lines.append(",".join([str(1_773_144_000 + 600 * row), *values]))
    Path(folder, "in.csv").write_text("\n".join(lines) + "\n")
    for command in COMMANDS:
        done = subprocess.run([sys.argv[1], *command.split()], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"grangerd {command} failed:\n{done.stderr}")
print(f"the wheel ran {len(COMMANDS)} commands")
