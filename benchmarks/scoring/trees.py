"""Fitting the score's trees with LightGBM, and writing them out as plain arrays."""

import lightgbm
import numpy as np
from scoring.examples import Examples, Weighted, features

from monitor.detection.classifiers import DEPTH, Trees
from monitor.detection.inputs import ALERT, IN_ALERT

_SETTINGS = {
    "objective": "binary", "max_depth": DEPTH, "num_leaves": 31, "learning_rate": 0.13, "feature_fraction": 0.06,
    "max_bin": 63, "min_data_in_leaf": 40, "lambda_l2": 10, "num_threads": 1, "verbose": -1, "seed": 0,
    "use_missing": False, "boost_from_average": False, "force_col_wise": True, "bin_construct_sample_cnt": 20_000,
}  # fmt: skip
TREES = 240
_HEALTHY_ROWS, _FAULTY_ROWS = 160_000, 100_000
_HEALTHY_WEIGHT = 3


def fit_trees(sets: list[Weighted]) -> Trees:
    rng, (row, refit, sign) = np.random.default_rng(0), features(sets[0].examples.by_refit.shape[1], ALERT)
    chances = [np.array(_chances(one)) * [[healthy], [faulty]] for one, healthy, faulty in sets]
    scale = np.array([[_HEALTHY_ROWS], [_FAULTY_ROWS]]) / sum(own.sum(axis=1, keepdims=True) for own in chances)
    x, y, weight = [], [], []
    for (one, _, _), own in zip(sets, chances, strict=True):
        chance = (own * scale).sum(axis=0)
        at = np.flatnonzero(rng.random(len(chance)) < chance)
        by_row, by_refit = one.by_row[at].astype(np.float32), one.by_refit.astype(np.float32)[one.refit[at]]
        x.append(by_row.take(row, 1) + sign.astype(np.float32) * by_refit.take(refit, 1))
        y.append(one.fault[at] >= 0)
        weight.append(np.maximum(chance[at], 1) * np.where(y[-1], 1, _HEALTHY_WEIGHT))
    data = lightgbm.Dataset(np.concatenate(x), np.concatenate(y), weight=np.concatenate(weight))
    trees = lightgbm.train(_SETTINGS, data, TREES).dump_model()["tree_info"]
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
