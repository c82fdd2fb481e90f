"""What a refit takes over from the last window, whose series and channels may have been others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.models.channels import Coding
from monitor.models.fitted import NetworkFit
from monitor.models.glm import FIXED
from monitor.models.graph import Graph, Node
from monitor.models.problem import Problem
from monitor.models.window import Window


def inherit(previous: NetworkFit, window: Window, lags: int) -> dict[int, dict[int, float]]:
    """The last coefficients as `Problem.before` holds them, for the channels that still mean the same."""
    now = {key: c for c, key in enumerate(_meanings(window.nodes, window.coding, window.family))}
    place = [now.get(key, -1) for key in _meanings(previous.graph.series, previous.coding, previous.family)]
    inherited = {}
    rows = zip(place, previous.column.tolist(), previous.lag.tolist(), previous.beta.tolist(), strict=True)
    for target, columns, own_lags, beta in rows:
        if target >= 0 and not np.isnan(beta[0]):
            inherited[target] = {-1: beta[0], -2: beta[1]} | {
                lag * len(window.family) + place[column]: weight
                for column, lag, weight in zip(columns, own_lags, beta[FIXED:], strict=True)
                if column >= 0 and place[column] >= 0 and lag <= lags
            }
    return inherited


def shown(graph: Graph, problem: Problem) -> dict[int, dict[int, float]]:
    """The last graph's edges as `Problem.before` holds them, without coefficients."""
    first = problem.window.coding.first.tolist()
    channels = {node.name: range(first[i], first[i + 1]) for i, node in enumerate(problem.window.nodes)}
    before: dict[int, dict[int, float]] = {}
    for edge in graph.edges:
        columns = [
            lag * problem.width + c for lag in edge.lags if lag <= problem.lags for c in channels.get(edge.source, ())
        ]
        for target in channels.get(edge.target, ()):
            before.setdefault(target, {}).update(dict.fromkeys(columns, 0.0))
    return before


def _meanings(nodes: Sequence[Node], coding: Coding, family: NDArray[np.int64]) -> list[tuple[object, ...]]:
    first = coding.first.tolist()
    return [
        (nodes[i].name, nodes[i].kind == "counter", c - first[i], transform, code)
        for c, (i, transform, code) in enumerate(
            zip(coding.series.tolist(), coding.transform.tolist(), family.tolist(), strict=True)
        )
    ]
