"""Generated tables with known groups."""

import numpy as np
import polars as pl
from sklearn.metrics import normalized_mutual_info_score

COLOURS = {"color": {"green": ["lime", "olive"], "pink": ["rose", "purple"], "blue": ["cyan"]}}


def nmi(truth, labels):
    return normalized_mutual_info_score(truth, labels, average_method="geometric")


def mixed(n=700, seed=0):
    """Three groups, told apart by a skewed number, a count, a plain number and a category; one column is noise."""
    random = np.random.default_rng(seed)
    group = random.integers(0, 3, n)
    stray = np.where(random.random(n) < 0.1, random.integers(0, 3, n), group)
    columns = {
        "load": np.exp(random.normal(np.array([0, 2.5, 1])[group], 0.4)).round(3),
        "starts": random.poisson(np.array([3, 12, 40])[group]).astype(float),
        "temperature": random.normal(np.array([20, 20, 35])[group], 3).round(1),
        "mode": np.array(["idle", "run", "boost"])[stray],
        "crew": random.choice(["a", "b", "c"], n),
    }
    return pl.DataFrame(columns), group


def colours(n=900, seed=0):
    """Groups that overlap in their numbers, each with the colours of one concept."""
    random = np.random.default_rng(seed)
    group = random.integers(0, 3, n)
    x, y = (random.normal(np.array(centres)[group], 1) for centres in ([0, 2.5, 1], [0, 0, 3]))
    names = np.array([["lime", "olive"], ["rose", "purple"], ["cyan", "cyan"]])
    return pl.DataFrame({"x": x, "y": y, "color": names[group, random.integers(0, 2, n)]}), group


def rings(n=800, seed=0):
    random = np.random.default_rng(seed)
    group, angle = random.integers(0, 2, n), random.uniform(0, 2 * np.pi, n)
    radius = 1 + group + random.normal(0, 0.08, n)
    return pl.DataFrame({"x": radius * np.cos(angle), "y": radius * np.sin(angle)}), group


def blobs(centres, n=700, seed=0):
    random = np.random.default_rng(seed)
    centres = np.array(centres, float)
    group = random.integers(0, len(centres), n)
    return pl.DataFrame(centres[group] + random.normal(size=(n, centres.shape[1]))), group


def with_blanks(frame, share, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame([one.clone().scatter(np.flatnonzero(random.random(len(one)) < share), None) for one in frame])
