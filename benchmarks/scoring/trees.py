"""Fitting the score's trees with LightGBM, and writing them out as plain arrays."""

from typing import NamedTuple

import lightgbm
import numpy as np
from scipy.special import expit
from scoring.examples import Examples, Weighted, features
from scoring.faults import SLOW

from monitor.detection.classifiers import DEPTH, Trees
from monitor.detection.inputs import ALERT, IN_ALERT

_SETTINGS = {
    "max_depth": DEPTH, "num_leaves": 31, "learning_rate": 0.35, "feature_fraction": 0.06, "max_bin": 63,
    "min_data_in_leaf": 400, "lambda_l2": 500, "num_threads": 1, "verbose": -1, "seed": 0, "use_missing": False,
    "force_col_wise": True, "bin_construct_sample_cnt": 20_000,
}  # fmt: skip
TREES = 240
_HEALTHY_ROWS, _FAULTY_ROWS = 200_000, 125_000
_HEALTHY_STRETCH = 1000  # rows of one series, which make one false alert at most
_HEALTHY_WEIGHT, _FAULT_WEIGHT, _ROW_WEIGHT = 26, 9, 0.03
_DRIFT_WEIGHT = 1.5  # of a slow fault beside a sudden one, since nobody notices it unaided
_MARGIN = 1.5  # log-odds by which a stretch should lie on its right side, so that plain faults stand well clear
_ROWS_TO_ALERT = 4.5  # a stretch's odds are the sum of its examples' over this, since one odd row raises no alert
_UNLABELLED = 0.1  # the chance that a healthy stretch which looks faulty is so


class _Rows(NamedTuple):
    """An entry per example that is fitted on."""

    faulty: np.ndarray
    stretch: np.ndarray
    """The number of its fault, or of its healthy stretch."""
    weight: np.ndarray
    share: np.ndarray
    """What its stretch counts for."""


class _Loss:
    """The slope and curvature, in each example's log-odds, of a loss that counts alerts and hardly rows.

    A fault counts once, by its highest odds, and so does a healthy stretch. By rows, a long spell of misfit would
    count as thousands of false alerts, and the trees would learn to pass over faults that look like it.
    """

    def __init__(self, rows: _Rows) -> None:
        self._rows, self._stretch = rows, np.unique(rows.stretch, return_inverse=True)[1]
        self._faulty = np.bincount(self._stretch, rows.faulty) > 0
        share = np.bincount(self._stretch, rows.share) / np.bincount(self._stretch)
        self._weight = share / share[self._faulty].mean() * np.where(self._faulty, _FAULT_WEIGHT, _HEALTHY_WEIGHT)

    def __call__(self, log_odds: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(log_odds) / _ROWS_TO_ALERT
        total = np.bincount(self._stretch, odds)
        chance = expit(np.log(total) - np.where(self._faulty, _MARGIN, -_MARGIN))
        part = (self._weight / total)[self._stretch] * odds
        slope = chance - np.where(self._faulty, 1, total / (1 / _UNLABELLED + total))
        curvature = np.maximum(chance * (1 - chance), 0.3 * np.abs(slope))
        own, weight = expit(log_odds - np.where(self._rows.faulty, _MARGIN, -_MARGIN)), _ROW_WEIGHT * self._rows.weight
        return (
            part * slope[self._stretch] + weight * (own - self._rows.faulty),
            part * curvature[self._stretch] + weight * own * (1 - own),
        )


def fit_trees(sets: list[Weighted]) -> Trees:
    rng, (row, refit, sign) = np.random.default_rng(0), features(sets[0].examples.by_refit.shape[1], ALERT)
    chances = [np.array(_chances(one)) * [[healthy], [faulty]] for one, healthy, faulty in sets]
    scale = np.array([[_HEALTHY_ROWS], [_FAULTY_ROWS]]) / sum(own.sum(axis=1, keepdims=True) for own in chances)
    x, parts = [], []
    for run, ((one, healthy, faulty), own) in enumerate(zip(sets, chances, strict=True)):
        chance = (own * scale).sum(axis=0)
        at = np.flatnonzero(rng.random(len(chance)) < chance)
        by_row, by_refit = one.by_row[at].astype(np.float32), one.by_refit.astype(np.float32)[one.refit[at]]
        x.append(by_row.take(row, 1) + sign.astype(np.float32) * by_refit.take(refit, 1))
        wrong = one.fault[at] >= 0
        stretch = np.where(wrong, -1 - one.fault[at], (one.series[at] << 16) + one.row[at] // _HEALTHY_STRETCH)
        shares = np.array([*(faulty * (_DRIFT_WEIGHT if kind in SLOW else 1) for kind in one.kinds), healthy])
        parts.append((wrong, (run << 32) + stretch, np.maximum(chance[at], 1), shares[one.fault[at]]))
    rows = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
    data = lightgbm.Dataset(np.concatenate(x), rows.faulty)
    trees = lightgbm.train(_SETTINGS | {"objective": _Loss(rows)}, data, TREES).dump_model()["tree_info"]
    feature, cut, leaves = map(np.array, zip(*(_complete(tree["tree_structure"]) for tree in trees), strict=True))
    return Trees(
        by_row=row[feature].astype(np.uint16),
        by_refit=refit[feature].astype(np.uint16),
        sign=sign[feature].astype(np.float32),
        cut=cut.astype(np.float32),
        leaves=leaves.astype(np.float32),
    )


def _chances(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """How much each example counts as a healthy one, and as a faulty one.

    The examples already favour a fault's first rows and the healthy rows that break records. A long fault counts for
    only a little more than a short one, since one alert is enough for either.
    """
    own, faulty = examples.by_row[:, IN_ALERT] == 0, examples.fault >= 0
    rows = np.bincount(examples.fault + 1, own)[examples.fault + 1]
    counted = faulty & (examples.age >= 3)
    return (own & ~faulty) * np.sqrt(examples.weight), (own & counted) / np.sqrt(rows + 20)


def _complete(root: dict) -> tuple[list[int], list[float], list[float]]:
    """The nodes' features and cuts, level by level, and the leaves. A leaf that comes early is copied down."""
    level, nodes = [root], []
    for _ in range(DEPTH):
        nodes += level
        level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
    cuts = [node.get("threshold", 0.0) for node in nodes]
    return [node.get("split_feature", 0) for node in nodes], cuts, [node["leaf_value"] for node in level]
