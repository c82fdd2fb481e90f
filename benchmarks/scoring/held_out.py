"""`grangerd` with other weights for its score, such as those that were fitted without some network.

python benchmarks/scoring/held_out.py DIR/without-NAME.npz [--no-forecasts] backtest FILE --out OUT

`--no-forecasts` withholds the Granger forecasts from the score, to show what they add.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from monitor.cli.main import main
from monitor.detection import score
from monitor.detection.scorer import GroupScorer

if __name__ == "__main__":
    weights = score.Weights.load(Path(sys.argv.pop(1)))
    if sys.argv[1] == "--no-forecasts":
        del sys.argv[1]
        patch.object(GroupScorer, "_forecast", lambda _, values, *rest: np.full((4, *values.shape), np.nan)).start()
    with patch.object(score, "weights", lambda: weights):
        main()
