"""The long form of the soak test, a few minutes for each seed. Needs the `dev` extra and Mosquitto."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.daemon.soak import Soak

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(10)))
    parser.add_argument("--events", type=int, default=42, help="restarts, floods and so on, for each seed")
    parser.add_argument("--flood", type=int, default=10_000, help="new topics in each flood")
    options, failed = parser.parse_args(), False
    print("| seed | readings | lost | extra | rows to the alert | health |\n| --- | --- | --- | --- | --- | --- |")
    for seed in options.seeds:
        with TemporaryDirectory() as folder:
            one = Soak(Path(folder), seed, options.flood).run(options.events)
        print(f"| {seed} | {one.readings} | {len(one.lost)} | {len(one.extra)} | {one.alert_rows} | {one.health} |")
        if one.lost or one.extra or (one.alert_rows is None and not one.health) or "Traceback" in one.log:
            failed = True
            print(one.events, one.lost[:20], one.extra[:20], one.log, sep="\n", file=sys.stderr)
    sys.exit(failed)
