"""`grangerd` with other weights for its score, such as those that were fitted without some network.

python benchmarks/scoring/held_out.py DIR/without-NAME.npz backtest FILE --out OUT
"""

import sys
from pathlib import Path
from unittest.mock import patch

from monitor.cli.main import main
from monitor.detection import score

if __name__ == "__main__":
    weights = score.Weights.load(Path(sys.argv.pop(1)))
    with patch.object(score, "weights", lambda: weights):
        main()
