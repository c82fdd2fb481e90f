"""Makes `monitor/detection/score.npz`, the weights and the threshold of the score.

    PYTHONPATH=benchmarks python -m scoring.train FOLDER... --work DIR

Each FOLDER holds measured networks as NAME/*.csv.gz. They are dealt into folds. A score is fitted without each, and the
threshold is set where their false pages meet the budget on the untouched networks that they have not seen, in the mean
of all but the quietest and the noisiest. The score that ships is fitted on all of them. DIR keeps examples and fits for
reuse, and a `without-NAME.npz` for each network, with which `scoring/held_out.py` runs grangerd. All is seeded, and
takes half an hour on one core. It needs the `training` extra.
"""

import argparse
import os
import pickle
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.stats import trim_mean
from scoring.examples import Examples, Weighted, gather
from scoring.faults import with_faults
from scoring.networks import Network, measured, varied
from scoring.simulated import KINDS, rewired, simulated, upset
from scoring.trees import fit_huge, fit_in_alert, fit_watched

from connectors.core.times import WEEK
from monitor.detection import score
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings

FOLDS = 5
READINGS = 3_500_000
"""From each measured network, and `SIMULATED` times as many from each kind of simulated one."""
SIMULATED = 0.35
CYCLIC = ("waves", "outdoors")
"""These give four times as many. Their faults show only in part of a cycle, which few measured ones do."""
SHARES = dict.fromkeys(KINDS, (0.15, 0.4)) | dict.fromkeys(("steady", "plants", "pumps", "twins"), (0.3, 1.0))
SHARES |= {"rewired": (0.5, 2.5), "upset": (0.3, 0.3)}
SHARES |= dict.fromkeys(("resting", "coarse"), (0.3, 0.08))
SHARES |= dict.fromkeys(CYCLIC, (0.4, 2.0))
"""What a simulated kind's healthy and faulty examples count for, against a measured network's. The kinds that are
least like any measured network count most."""
HUGE_READINGS, HUGE_SHARE = 0.4, 0.3
"""Further runs have huge faults alone: their readings, and what their examples count for, beside the usual runs'."""
WHOLE = {"rewired": rewired, "upset": upset}
"""The simulations that bring their own faults."""
REAL_FAULTS = 0.35
"""The share of the pages on untouched networks that are real faults, by a model-labelled look at their plots."""
THRESHOLDS = (1.2, 2.8)
"""The log-odds at which pages are counted."""


def examples_of(name: str, network: Network | None, work: Path, huge: bool) -> list[Examples]:
    if huge and name in WHOLE:
        return []
    if (path := work / f"{name}{'-huge' * huge}.pickle").exists():
        return pickle.loads(path.read_bytes())
    found: list[Examples] = []
    left = READINGS * (1 if network else SIMULATED) * (HUGE_READINGS if huge else 4 if name in CYCLIC else 1)
    while left > 0:
        rng = np.random.default_rng([zlib.crc32(name.encode()), len(found), huge])
        with warnings.catch_warnings(action="ignore"):
            if name in WHOLE:
                spoilt, faults = WHOLE[name](rng)
            else:
                healthy = varied(network, rng) if network else simulated(name, rng)
                spoilt, faults = with_faults(healthy, rng, rng.uniform(0.4, 1.4) * (1 if network else 1.7), huge)
            found.append(gather(spoilt, faults, rng))
        left -= spoilt.values.size + 15_000  # what a run costs however short it is
    path.write_bytes(pickle.dumps(found))
    return found


def gathered(name: str, network: Network | None, work: Path) -> str:
    own = [one for huge in (False, True) for one in examples_of(name, network, work, huge)]
    return f"{name}: {sum(len(one.kinds) for one in own)} faults in {len(own)} runs"


def fitted(names: list[str], work: Path, fold: int) -> score.Weights:
    """Each measured network counts alike."""
    if (path := work / f"fold-{fold}.npz").exists():
        return score.Weights.load(path)
    usual, huge = [], []
    for name in names:
        own = examples_of(name, None, work, False)
        shares = np.divide(SHARES.get(name, (1, 1)), sum(run.weight.sum() for run in own))
        usual += [Weighted(one, *shares) for one in own]
        huge += [Weighted(one, *shares * HUGE_SHARE) for one in examples_of(name, None, work, True)]
    weights = score.Weights(
        watched=fit_watched(usual),
        huge=fit_huge([one._replace(faulty=0) for one in usual] + huge),
        in_alert=fit_in_alert(usual + huge),
        threshold=0.0,
        slope=1.0,
    )
    save(path, weights)
    return weights


def calibrated(weights: score.Weights, threshold: float, slope: float) -> score.Weights:
    return replace(weights, threshold=threshold, slope=slope)


def save(path: Path, weights: score.Weights) -> None:
    arrays = {f"{part}.{key}": own for part in score.PARTS for key, own in getattr(weights, part)._asdict().items()}
    np.savez_compressed(path, threshold=weights.threshold, slope=weights.slope, **arrays)


def pages(network: Network, weights: score.Weights) -> float:
    """Per 100 series-weeks, but for silences and where the record is known to be faulty."""
    with patch.object(score, "weights", lambda: weights):
        alerts = [one for one in replay(network.readings(), EngineSettings()).alerts if one.kind != "silent"]
    places = [((one.fired - network.start) // network.step, network.names.index(one.series)) for one in alerts]
    count = sum(not network.broken[max(row - 24, 0) : row + 1, j].any() for row, j in places)
    return 100 * count / (np.isfinite(network.values).sum() * network.step / WEEK)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    asked = parser.parse_args()
    asked.work.mkdir(exist_ok=True)
    networks = {one.name: one for folder in asked.folders for one in measured(folder)}
    # Records of one site, such as NAME and NAME-2019, share a fold.
    sites = sorted({name.partition("-")[0] for name in networks})
    fold = {name: sites.index(name.partition("-")[0]) % FOLDS for name in networks}
    names = [*networks, *SHARES]
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for line in pool.map(gathered, names, map(networks.get, names), [asked.work] * len(names)):
            print(line, flush=True)
        parts = [[name for name in names if fold.get(name) != k] for k in range(FOLDS + 1)]
        *without, whole = pool.map(fitted, parts, [asked.work] * len(parts), range(len(parts)))
        trials = list(product(THRESHOLDS, networks))
        tried = [calibrated(without[fold[name]], threshold, 1.0) for threshold, name in trials]
        rates = np.reshape(list(pool.map(pages, [networks[name] for _, name in trials], tried)), (len(THRESHOLDS), -1))
    fall, at_zero = np.polyfit(THRESHOLDS, np.log((1 - REAL_FAULTS) * trim_mean(rates, 0.1, axis=1)), 1)
    threshold, slope = round(-at_zero / fall, 1), -1 / fall
    for name, own in zip(networks, rates.T, strict=True):
        print(f"{name}: pages {own.round(1)} at {THRESHOLDS}")
        save(asked.work / f"without-{name}.npz", calibrated(without[fold[name]], threshold, slope))
    print(f"threshold {threshold:.2f}, falling by {slope:.2f} for each factor of e in the budget")
    save(Path(score.__file__).with_suffix(".npz"), calibrated(whole, threshold, slope))


if __name__ == "__main__":
    main()
