"""The code for categories: a cluster keeps the background's frequencies except at its specific concepts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.clustering.attributes import Category
from monitor.clustering.scales import Floats

_TINY = 1e-12


@dataclass(frozen=True)
class Forest:
    """The concept trees of all categorical attributes, their nodes numbered so that siblings are adjacent."""

    attribute: NDArray[np.intp]
    names: tuple[str, ...]
    family: NDArray[np.intp]
    """Which group of siblings each node is in."""
    starts: NDArray[np.intp]
    """The first node of each family."""
    paths: tuple[NDArray[np.float32], ...]
    """Per attribute, a row per label marking its nodes among the attribute's own; last, a row of zeros for a blank."""

    def family_sum(self, values: Floats) -> Floats:
        """For each node, the sum over its family."""
        return np.add.reduceat(values, self.starts, axis=-1)[..., self.family]


def plant(categories: Sequence[Category]) -> Forest:
    nodes: list[tuple[int, tuple[str, ...], int, str]] = []
    paths = []
    for at, category in enumerate(categories):
        routes = [
            [(at, above[:depth], -1, concept) for depth, concept in enumerate(above)] + [(at, above, i, label)]
            for i, (label, above) in enumerate(zip(category.labels, category.concepts, strict=True))
        ]
        own = {node: i for i, node in enumerate(sorted({node for route in routes for node in route}))}
        path = np.zeros((len(routes) + 1, len(own)), np.float32)
        for i, route in enumerate(routes):
            path[i, [own[node] for node in route]] = 1
        nodes += own
        paths.append(path)
    first = np.array([i == 0 or node[:2] != nodes[i - 1][:2] for i, node in enumerate(nodes)], bool)
    attribute = np.array([node[0] for node in nodes], np.intp)
    names = tuple(node[3] for node in nodes)
    return Forest(attribute, names, np.cumsum(first) - 1, np.flatnonzero(first), tuple(paths))


def background_shares(forest: Forest, counts: Floats) -> Floats:
    """Each node's share of its parent in the whole table."""
    return (counts + 0.5) / forest.family_sum(counts + 0.5)


def fit_shares(forest: Forest, background: Floats, counts: Floats, naming: float) -> tuple[Floats, Floats]:
    """Each cluster's share for each node, and the nats that state them.

    Within every family the node that saves most is marked specific, for as long as one saves its price. Specific
    nodes take their frequency in the cluster; the others share the rest in the background's proportions.
    """
    total = forest.family_sum(counts)
    price = np.log(np.maximum(total, 1)) / 2 + naming
    free = np.ones(counts.shape, bool)
    surprise = counts * np.log(counts / background + _TINY)
    position = np.arange(counts.shape[1])
    active = np.arange(len(counts))
    while len(active) and len(position):
        own, unmarked = counts[active], free[active]
        rest, mass = forest.family_sum(own * unmarked), forest.family_sum(background * unmarked)
        others, their_mass = np.maximum(rest - own, 0), mass - background
        gain = surprise[active] + others * np.log(others / np.maximum(their_mass, _TINY) + _TINY)
        gain -= rest * np.log(rest / mass + _TINY) + price[active]
        gain[~unmarked | (their_mass < 1e-9)] = 0
        best = np.maximum.reduceat(gain, forest.starts, axis=1)[:, forest.family]
        pick = np.maximum.reduceat(np.where((gain == best) & (gain > 0), position, -1), forest.starts, axis=1)
        row, family = np.nonzero(pick >= 0)
        free[active[row], pick[row, family]] = False
        active = active[(pick >= 0).any(axis=1)]
    # One record's worth of background keeps every value codable.
    smoothed = (counts + background) / (total + 1)
    rest = forest.family_sum(smoothed * free) / forest.family_sum(background * free)
    return np.where(free, background * rest, smoothed), (price * ~free).sum(axis=1)
