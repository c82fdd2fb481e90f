"""Fitting the score's three sets of trees with LightGBM, and writing them out as plain arrays."""

from collections.abc import Callable
from typing import NamedTuple

import lightgbm
import numpy as np
from scipy.special import expit
from scoring.examples import Examples, Weighted
from scoring.faults import SLOW

from monitor.detection.detectors import STATISTICS
from monitor.detection.inputs import is_huge
from monitor.detection.trees import DEPTH, STAGE, Trees

_SETTINGS = {
    "max_depth": DEPTH, "num_leaves": 31, "learning_rate": 0.28, "feature_fraction": 0.05, "max_bin": 63,
    "min_data_in_leaf": 400, "lambda_l2": 500, "num_threads": 1, "verbose": -1, "seed": 0, "use_missing": False,
    "force_col_wise": True, "bin_construct_sample_cnt": 20_000,
}  # fmt: skip
TREES, TREES_FOR_HUGE, TREES_IN_ALERT = 20 * STAGE, 6 * STAGE, 16 * STAGE
_HEALTHY_ROWS, _FAULTY_ROWS, _ROWS_IN_ALERT = 300_000, 160_000, 130_000
_HUGE_ROWS = 150_000, 50_000  # healthy and faulty
_HEALTHY_STRETCH = 1000  # rows of one series, which make one false alert at most
_HEALTHY_WEIGHT, _FAULT_WEIGHT, _ROW_WEIGHT = 26, 9, 0.12
_DRIFT_WEIGHT = 1.5  # of a slow fault beside a sudden one, since nobody notices it unaided
_MARGIN = 1.5  # log-odds by which a stretch should lie on its right side, so that plain faults stand well clear
_GROSS_MARGIN, _GROSS_WEIGHT, _GROSS_ROWS = 10.0, 0.7, 8  # the first rows of a gross fault must each alert at once
_ROWS_TO_ALERT = 4.5  # a stretch's odds are the sum of its examples' over this, since one odd row raises no alert
_UNLABELLED = 0.1  # the chance that a healthy stretch which looks faulty is so
_RIGHT_AGAIN_WEIGHT = 2.0  # of all rows in alert that are right again, beside all that are still wrong
_DOUBTFUL, _LOST = -2.5, 0.01  # of the healthy examples with higher log-odds, this share may leave at a stage

_COUNT = len(STATISTICS)
# The statistics that show a repair at once. Before an alert none rises, as sound sensors often break their records.
_RISE = np.float32([0.4 * name.endswith("_3") + 1.5 * name.startswith("run") for name in STATISTICS])
_ERRORS = ("recent_", "middle_", "old_", "baseline_", "least_", "plain_", "own_", "error_in_", "run")


class _Rows(NamedTuple):
    """An entry per example that is fitted on."""

    faulty: np.ndarray
    gross: np.ndarray
    stretch: np.ndarray
    """The number of its fault, or of its healthy stretch."""
    weight: np.ndarray
    share: np.ndarray
    """What its stretch counts for."""


class _Loss:
    """The slope and curvature, in each example's log-odds, of a loss that counts alerts and hardly rows.

    A fault counts once, by the sum of its odds, and so does a healthy stretch. By rows, a long spell of misfit would
    count as thousands of false alerts, and the trees would learn to pass over faults that look like it.
    """

    def __init__(self, rows: _Rows) -> None:
        self._rows, self._stretch = rows, np.unique(rows.stretch, return_inverse=True)[1]
        self._faulty = np.bincount(self._stretch, rows.faulty) > 0
        share = np.bincount(self._stretch, rows.share) / np.bincount(self._stretch)
        self._weight = share / share[self._faulty].mean() * np.where(self._faulty, _FAULT_WEIGHT, _HEALTHY_WEIGHT)
        self._row_margin = np.where(rows.gross, _GROSS_MARGIN, np.where(rows.faulty, _MARGIN, -_MARGIN))
        self._row_weight = np.where(rows.gross, _GROSS_WEIGHT, _ROW_WEIGHT * rows.weight)

    def __call__(self, log_odds: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(log_odds) / _ROWS_TO_ALERT
        total = np.bincount(self._stretch, odds)
        chance = expit(np.log(total) - np.where(self._faulty, _MARGIN, -_MARGIN))
        part = (self._weight / total)[self._stretch] * odds
        slope = chance - np.where(self._faulty, 1, total / (1 / _UNLABELLED + total))
        curvature = np.maximum(chance * (1 - chance), 0.3 * np.abs(slope))
        own = expit(log_odds - self._row_margin)
        return (
            part * slope[self._stretch] + self._row_weight * (own - self._rows.faulty),
            part * curvature[self._stretch] + self._row_weight * own * (1 - own),
        )


def features(examples: Examples, in_alert: bool) -> np.ndarray:
    """What trees are fitted on. Two rows: an input by row, and the input by refit that is taken from it."""
    zero = examples.by_refit.shape[1] - 1
    parts = [(k, norm * _COUNT + k) for norm in range(3) for k in range(_COUNT)]
    parts += [(k, zero) for k in range(examples.by_row.shape[1] if in_alert else _COUNT)]
    parts += [(_COUNT, k) for k in range(3 * _COUNT, zero)]  # that input by row is always 0
    return np.array(parts).T


def _drawn(
    sets: list[Weighted], wanted: Callable[[Examples], np.ndarray], inputs: np.ndarray, counts: tuple[int, int]
) -> tuple[np.ndarray, _Rows]:
    """About so many healthy and faulty examples of those `wanted`: their features, and what the loss needs."""
    rng, (row, refit) = np.random.default_rng(0), inputs
    chances = [np.array(_chances(one, wanted(one))) * [[healthy], [faulty]] for one, healthy, faulty in sets]
    scale = np.array(counts)[:, None] / sum(own.sum(axis=1, keepdims=True) for own in chances)
    x, parts = [], []
    for run, ((one, healthy, faulty), own) in enumerate(zip(sets, chances, strict=True)):
        chance = (own * scale).sum(axis=0)
        gross = np.array([*(kind == "gross" for kind in one.kinds), False])[one.fault] & (one.age < _GROSS_ROWS)
        at = np.flatnonzero(rng.random(len(chance)) < np.where(gross, chance > 0, chance))
        by_row, by_refit = one.by_row[at].astype(np.float32), one.by_refit.astype(np.float32)[one.refit[at]]
        x.append(by_row.take(row, 1) - by_refit.take(refit, 1))
        wrong = one.fault[at] >= 0
        stretch = np.where(wrong, -1 - one.fault[at], (one.series[at] << 16) + one.row[at] // _HEALTHY_STRETCH)
        shares = np.array([*(faulty * (_DRIFT_WEIGHT if kind in SLOW else 1) for kind in one.kinds), healthy])
        parts.append((wrong, gross[at], (run << 32) + stretch, np.maximum(chance[at], 1), shares[one.fault[at]]))
    return np.concatenate(x), _Rows(*map(np.concatenate, zip(*parts, strict=True)))


def _chances(examples: Examples, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much each of the examples marked `own` counts as a healthy one, and as a faulty one.

    The examples already favour a fault's first rows and the healthy rows that break records. A long fault counts for
    only a little more than a short one, since one alert is enough for either.
    """
    faulty = examples.fault >= 0
    rows = np.bincount(examples.fault + 1, own)[examples.fault + 1]
    counted = faulty & (examples.age >= 3)
    return (own & ~faulty) * np.sqrt(examples.weight), (own & counted) / np.sqrt(rows + 20)


def fit_watched(sets: list[Weighted]) -> Trees:
    inputs = features(sets[0].examples, False)
    x, rows = _drawn(sets, lambda one: ~one.in_alert, inputs, (_HEALTHY_ROWS, _FAULTY_ROWS))
    fit = _boosted(x, rows, inputs, TREES)
    return _plain(fit, inputs, _RISE[:0])._replace(exits=_exits(fit, x[~rows.faulty][::4]))


def fit_huge(sets: list[Weighted]) -> Trees:
    inputs = features(sets[0].examples, False)
    x, rows = _drawn(sets, lambda one: is_huge(one.by_row) & ~one.in_alert, inputs, _HUGE_ROWS)
    return _plain(_boosted(x, rows, inputs, TREES_FOR_HUGE), inputs, _RISE[:0])


def _boosted(x: np.ndarray, rows: _Rows, inputs: np.ndarray, count: int) -> lightgbm.Booster:
    # Further beyond a record is never less of a fault.
    rising = ((inputs[1] >= _COUNT) & (inputs[1] < 2 * _COUNT)).astype(int).tolist()
    settings = {"objective": _Loss(rows), "monotone_constraints": rising}
    return lightgbm.train(_SETTINGS | settings, lightgbm.Dataset(x, rows.faulty), count)


def _exits(fit: lightgbm.Booster, healthy: np.ndarray) -> np.ndarray:
    sums = np.cumsum([fit.predict(healthy, first, STAGE) for first in range(0, TREES, STAGE)], axis=0)
    exits, left = [], np.ones(len(healthy), bool)
    for own in sums:
        below = np.quantile(own[sums[-1] > _DOUBTFUL], _LOST)
        leaving = left & (own < below)
        if leaving.sum() < 100:
            exits.append((-np.inf, 0, 0))
            continue
        exits.append((below, *np.polyfit(own[leaving], (sums[-1] - own)[leaving], 1)[::-1]))
        left &= ~leaving
    return np.array(exits, np.float32)


def fit_in_alert(sets: list[Weighted]) -> Trees:
    inputs = features(sets[0].examples, True)
    x, rows = _drawn(sets, lambda one: one.in_alert, inputs, (_ROWS_IN_ALERT, _ROWS_IN_ALERT))
    rising = [name.startswith(_ERRORS) for name in STATISTICS] + [False]
    settings = {"objective": "binary", "boost_from_average": False, "lambda_l2": 50, "feature_fraction": 0.1}
    settings["monotone_constraints"] = [int(rising[k % len(rising)]) for k in inputs[0]]
    weight = rows.weight * np.where(rows.faulty, 1, _RIGHT_AGAIN_WEIGHT)
    data = lightgbm.Dataset(x, rows.faulty, weight=weight, init_score=np.maximum(x[:, _COUNT : 2 * _COUNT], 0) @ _RISE)
    return _plain(lightgbm.train(_SETTINGS | settings, data, TREES_IN_ALERT), inputs, _RISE)


def _plain(fit: lightgbm.Booster, inputs: np.ndarray, rise: np.ndarray) -> Trees:
    trees = (_complete(tree["tree_structure"]) for tree in fit.dump_model()["tree_info"])
    feature, cut, leaves = map(np.array, zip(*trees, strict=True))
    exits = np.full((len(cut) // STAGE, 3), -np.inf, np.float32)
    return Trees(rise, *inputs.astype(np.uint16)[:, feature], cut.astype(np.float32), leaves.astype(np.float32), exits)


def _complete(root: dict) -> tuple[list[int], list[float], list[float]]:
    """The nodes' features and cuts, level by level, and the leaves. A leaf that comes early is copied down."""
    level, nodes = [root], []
    for _ in range(DEPTH):
        nodes += level
        level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
    cuts = [node.get("threshold", 0.0) for node in nodes]
    return [node.get("split_feature", 0) for node in nodes], cuts, [node["leaf_value"] for node in level]
