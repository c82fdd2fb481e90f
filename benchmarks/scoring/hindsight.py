"""Fit the function by which `clean` tells a fault from a stretch that only looks like one.

    PYTHONPATH=benchmarks python -m scoring.hindsight FOLDER NAME...

It plants faults in variations of the named networks of FOLDER and in simulated ones, and writes classifier.npz.
"""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
from scipy.signal import lfilter
from scoring.faults import Fault, with_faults
from scoring.networks import Network, measured, varied
from scoring.simulated import KINDS, simulated
from sklearn.neural_network import MLPClassifier

from connectors.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.analysis.clean.coded import Coded
from monitor.analysis.clean.panels import panels_of
from monitor.analysis.clean.records import records_of
from monitor.analysis.clean.search.classifier import WEIGHTS
from monitor.analysis.clean.search.faults import FaultSearch
from monitor.analysis.clean.side_by_side import compared
from monitor.engine.settings import EngineSettings
from monitor.simulate import START, wander

READINGS_EACH, SIMULATED_EACH, PLAIN, MEMBERS, UNITS = 9_000_000, 24, 1800, 2, 128
TREES, DEPTH, FOLDS = 400, 6, 3
PLAIN_FAULT = 0.85  # the match that trees must expect; a lower one also drops the sound stretches that teach most


def plain(rng: np.random.Generator) -> Network:
    """A few short series of the simplest sorts, with little or nothing to judge each other by."""
    n, step = int(150 * 30 ** rng.random()), int(rng.choice([SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, DAY]))
    shared, columns = wander(rng, n, 1, 200 ** rng.random())[:, 0], []
    for _ in range(rng.integers(1, 9)):
        period = DAY / step if 8 < DAY / step < n else n / rng.uniform(2, 20)
        cycle = np.sin(2 * np.pi * (np.arange(n) / period + rng.random())) * rng.choice([0, 1, 3])
        own = (
            cycle
            + shared * rng.choice([0, 1])
            + wander(rng, n, 1, 0.3 * 2000 ** rng.random())[:, 0] * 300 ** -rng.random()
        )
        own = (own - own.mean()) / own.std() + rng.normal(size=n) * rng.choice([0, 0.02, 0.1, 0.5])
        sorts = (
            own, own, np.exp(own * rng.uniform(0.3, 1)), np.maximum(own - rng.uniform(-0.5, 1.5), 0),
            rng.poisson(np.exp(rng.uniform(0, 4) + rng.choice([0, 0.5]) * own)), np.cumsum(rng.poisson(20, n)),
            own > rng.uniform(-0.5, 1.5),
        )  # fmt: skip
        columns.append(np.round(1.0 * sorts[rng.integers(len(sorts))], rng.integers(1, 5)))
    values = np.column_stack(columns).astype(np.float64)
    values[np.repeat(rng.random((n // 5 + 1, len(columns))) < rng.choice([0, 0.02, 0.1]), 5, axis=0)[:n]] = np.nan
    return Network("plain", [f"s{j}" for j in range(len(columns))], START, step, values, np.zeros(values.shape, bool))


def eventful(network: Network, rng: np.random.Generator) -> Network:
    """With things that really happen at one place: pulses that rise fast and fade, and floors that series rest on."""
    values, (n, count) = network.values.copy(), network.values.shape
    for j in np.flatnonzero(rng.random(count) < 0.3):
        own, grains = values[:, j], np.diff(np.unique(values[:, j]))
        if len(grains) < 20 or np.nanmean(np.diff(own) >= 0) > 0.9:
            continue
        if rng.random() < 0.25:
            values[:, j] = np.maximum(
                own, np.nanquantile(own, rng.uniform(0.03, 0.3)) + grains[0] * rng.integers(3, size=n)
            )
            continue
        season, pulses = rng.integers(n) + n * rng.uniform(0.1, 1) * rng.random(rng.integers(1, 25)), np.zeros(n)
        for start in season.astype(int) % n:
            rise, since = 20 ** rng.random(), np.arange(n - start)
            fade = rise * 2 * 12 ** rng.random()
            pulses[start:] += rng.lognormal(0, 0.9) * (1 - np.exp(-since / rise)) ** 2 * np.exp(-since / fade)
        unsteady = lfilter([1], [1, -0.9], rng.normal(0, rng.uniform(0, 0.15), n))
        added = (
            np.nanstd(own)
            * 0.5
            * 8 ** rng.random()
            * pulses
            * np.exp(unsteady)
            * (1 if np.nanmin(own) >= 0 else rng.choice([-1, 1]))
        )
        grain = np.nanquantile(grains, 0.1)
        values[:, j] += np.round(added / grain) * grain
    return replace(network, values=values)


def interrupted(network: Network, rng: np.random.Generator) -> Network:
    """With outages of all series at once, from hours to days long, in four networks out of ten."""
    values, day = network.values.copy(), min(max(network.day, 24), 288)
    for start in rng.integers(len(values), size=int(len(values) / day * rng.uniform(0.03, 0.3) * (rng.random() < 0.4))):
        values[max(start, 2) : start + int(day / 4 * 14 ** rng.random())] = np.nan
    return replace(network, values=values)


def miscalibrated(healthy: Network, faults: list[Fault], values: np.ndarray, rng: np.random.Generator) -> list[Fault]:
    """Offsets that last for weeks, from one visit to the next, written into `values`."""
    added, (n, count) = [], values.shape
    for j in np.flatnonzero(rng.random(count) < 0.12):
        length = int(min(min(max(healthy.day, 24), 288) * 5 * 12 ** rng.random(), n / 4))
        start, own = max(int(rng.integers(-length // 2, n - length)), 0), healthy.values[:, j]
        clear = not any(
            one.series == j and one.start - 100 < start + length and start < one.stop + 100 for one in faults
        )
        if clear and len(np.unique(own)) > 30 and np.nanmean(np.diff(own) >= 0) < 0.9:
            size = np.nanstd(own[start : start + length]) * 0.5 * 8 ** rng.random()
            size *= 1 if 0 <= np.nanmin(own) < size else rng.choice([-1, 1])
            if np.isfinite(size) and size:
                values[start : start + length, j] += size
                added.append(Fault("offset", j, start, start, start + length))
    return added


def erratic(healthy: Network, faults: list[Fault], values: np.ndarray, rng: np.random.Generator) -> list[Fault]:
    """Errors without a steady shape, written into `values`. They may build up, and come back after each cleaning."""
    added, (n, count), day = list[Fault](), values.shape, min(max(healthy.day, 24), 288)
    for j in np.flatnonzero(rng.random(count) < 0.06):
        own, grains = healthy.values[:, j], np.diff(np.unique(healthy.values[:, j]))
        if len(grains) < 30 or np.nanmean(np.diff(own) >= 0) > 0.9:
            continue
        grain, keep, growth = np.nanquantile(grains, 0.1), 1 - day ** -rng.uniform(0, 1), rng.choice([0, 0.5, 1])
        side, start = rng.choice([0, 1, 1 if np.nanmin(own) >= 0 else -1]), int(rng.integers(n))
        size = np.nanstd(own[max(start - int(14 * day), 0) : start + 1]) * 0.7 * 8 ** rng.random()
        for _ in range(rng.integers(1, 5)):
            length = int(min(day * 12 ** rng.random(), n / 15))
            rows = slice(start, start + length)
            near = (one.series == j and one.start - 100 < rows.stop and start < one.stop + 100 for one in faults)
            if 20 < length < n - start and size > 0 and not any(near):
                error = lfilter([1], [1, -2 * keep, keep**2], rng.normal(size=length))
                error = (side * np.abs(error) if side else error) / error.std() * np.linspace(0, 1, length) ** growth
                spoiled = own[rows] + np.round(size * rng.lognormal(0, 0.3) * error / grain) * grain
                values[rows, j] = np.maximum(spoiled, 0) if np.nanmin(own) >= 0 else spoiled
                added.append(Fault("erratic", j, start, start, rows.stop))
            start = rows.stop + int(day * 20 ** rng.random())
    return added


def examples(healthy: Network, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """For each suspect stretch its measures and, last, how well it matches a planted fault."""
    healthy = interrupted(eventful(healthy, rng), rng)
    planted, faults = with_faults(healthy, rng)
    # Half of the records end inside faults, as they do when somebody asks what is wrong now.
    late = sorted(one.stop for one in faults)[-3:]
    rows = int(rng.choice(late)) if late and rng.random() < 0.5 else len(healthy.values)
    kept = [one for one in faults if one.stop == rows or rng.random() < 0.4]  # real networks have fewer at a time
    values = healthy.values.copy()
    for one in kept:
        values[one.start : one.stop, one.series] = planted.values[one.start : one.stop, one.series]
    kept += miscalibrated(healthy, kept, values, rng)
    kept += erratic(healthy, kept, values, rng)
    network = Network(healthy.name, healthy.names, healthy.start, healthy.step, values[:rows], healthy.broken[:rows])
    error, settings = np.nan_to_num(np.abs(values - healthy.values))[:rows], EngineSettings()
    for panel in map(compared, panels_of(records_of(network.readings(), settings, ()), settings)):
        own, shift = panel.values(), (panel.time[0] - network.start) // network.step
        search = FaultSearch(panel, Coded([one.series for one in panel.records], own), own)
        for suspect in search.suspects(search.judged):
            j = network.names.index(panel.records[suspect.series].series.name)
            start, stop, match = suspect.stretch.start + shift, suspect.stretch.stop + shift, 0.0
            for one in (one for one in kept if one.series == j and one.start < stop and start < one.stop):
                first, last = max(start, one.start), min(stop, one.stop)
                covered = error[first:last, j].sum() / (error[one.start : one.stop, j].sum() + 1e-300)
                match = max(match, (last - first) / (stop - start) * np.sqrt(covered))
            if not network.broken[start:stop, j].any():
                yield np.r_[suspect.measures, match]


def from_measured(network: Network) -> np.ndarray:
    rng, found, readings = np.random.default_rng(list(network.name.encode())), [], 0
    while readings < READINGS_EACH:
        found += examples(variation := varied(network, rng), rng)
        readings += variation.values.size + 20_000
    return np.array(found)


def from_simulated() -> np.ndarray:
    rng, found = np.random.default_rng(0), []
    for kind in list(KINDS) * SIMULATED_EACH:
        found += examples(simulated(kind, rng), rng)
    for _ in range(PLAIN):
        found += examples(plain(rng), rng)
    return np.array(found)


def without_real_faults(by_network: list[np.ndarray], from_simulations: np.ndarray) -> np.ndarray:
    """All examples, less the unplanted stretches that are plainly faults to trees which have not seen their network.

    Measured networks have faults of their own that nobody has labelled. Taught as sound, their like would pass.
    """
    kept = [from_simulations]
    for fold in range(FOLDS):
        others = np.vstack([from_simulations, *(own for k, own in enumerate(by_network) if k % FOLDS != fold)])
        trees = _boosted(others[:, :-1], others[:, -1])
        kept += [own[(own[:, -1] > 0) | (trees.predict(own[:, :-1]) < PLAIN_FAULT)] for own in by_network[fold::FOLDS]]
    return np.vstack(kept)


def fit(rows: np.ndarray) -> dict[str, np.ndarray]:
    """A stretch is a fault as far as it matches one."""
    inputs, match = rows[:, :-1].astype(np.float32), rows[:, -1].astype(np.float32)
    return {name: np.float32(own) for name, own in (_perceptron(inputs, match) | _trees(inputs, match)).items()}


def _boosted(inputs: np.ndarray, match: np.ndarray) -> lightgbm.Booster:
    settings = {
        "objective": "cross_entropy", "max_depth": DEPTH, "num_leaves": 48, "learning_rate": 0.08, "max_bin": 63,
        "feature_fraction": 0.3, "lambda_l2": 10, "num_threads": 1, "verbose": -1, "use_missing": False,
    }  # fmt: skip
    return lightgbm.train(settings, lightgbm.Dataset(inputs, match), TREES)


def _trees(inputs: np.ndarray, match: np.ndarray) -> dict[str, np.ndarray]:
    inner, leaves = [], []
    for tree in _boosted(inputs, match).dump_model()["tree_info"]:
        level = [tree["tree_structure"]]
        for _ in range(DEPTH):  # a leaf that comes early is copied down
            inner += [(node.get("split_feature", 0), node.get("threshold", 0)) for node in level]
            level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
        leaves.append([node["leaf_value"] for node in level])
    measure, cut = np.array(inner).T.reshape(2, len(leaves), -1)
    return {"measure": measure, "cut": cut, "leaves": np.array(leaves)}


def _perceptron(inputs: np.ndarray, match: np.ndarray) -> dict[str, np.ndarray]:
    """The mean log-odds of a few, as one."""
    centre, scale, some = inputs.mean(axis=0), inputs.std(axis=0) + 0.1, match > 0
    both = (np.vstack([inputs, inputs[some]]) - centre) / scale
    labels, weights = np.r_[np.zeros(len(inputs)), np.ones(some.sum())], np.r_[1 - match, match[some]]
    members = [
        MLPClassifier((UNITS,), alpha=0.05, batch_size=512, learning_rate_init=0.004, max_iter=15, random_state=seed)
        .fit(both, labels, sample_weight=weights)
        for seed in range(MEMBERS)
    ]  # fmt: skip
    hidden = np.hstack([one.coefs_[0] for one in members]) / scale[:, None]
    return {
        "hidden": hidden,
        "hidden_bias": np.hstack([one.intercepts_[0] for one in members]) - centre @ hidden,
        "output": np.hstack([one.coefs_[1][:, 0] for one in members]) / MEMBERS,
        "output_bias": np.mean([one.intercepts_[1][0] for one in members]),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen = [one for one in measured(Path(sys.argv[1])) if one.name in sys.argv[2:]]
    np.savez_compressed(WEIGHTS, **fit(without_real_faults([*map(from_measured, chosen)], from_simulated())))
