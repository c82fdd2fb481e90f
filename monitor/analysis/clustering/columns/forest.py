"""The concept trees of a table's categories, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.attributes import Category
from monitor.analysis.clustering.columns.scales import Floats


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


def forest_of(categories: Sequence[Category]) -> Forest:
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
