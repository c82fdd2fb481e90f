"""What a refit takes over from the last window, whose series and channels may have been others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.models.data.channels import Coding
from monitor.models.data.window import Window
from monitor.models.granger.fitted import NetworkFit
from monitor.models.granger.problem import Before, Problem
from monitor.models.graph import Graph, Node


def inherit(previous: NetworkFit | None, window: Window, lags: int) -> Before:
    """The last terms and coefficients, renumbered, of the channels that still mean the same."""
    q = len(window.family)
    if previous is None:
        return Before.nothing(q)
    now = {key: c for c, key in enumerate(_meanings(window.nodes, window.coding, window.family))}
    meanings = _meanings(previous.graph.series, previous.coding, previous.family)
    place = np.array([now.get(key, -1) for key in meanings], np.int64)
    source, kept = place[previous.column], place >= 0
    term = np.where((previous.column >= 0) & (source >= 0) & (previous.lag <= lags), previous.lag * q + source, -1)
    before = Before.nothing(q, term.shape[1])
    before.term[place[kept]], before.beta[place[kept]] = term[kept], previous.beta[kept]
    return before


def shown(graph: Graph, problem: Problem) -> Before:
    """The terms behind the last graph's edges, without coefficients."""
    first = problem.window.coding.first.tolist()
    channels = {node.name: range(first[i], first[i + 1]) for i, node in enumerate(problem.window.nodes)}
    terms: dict[int, list[int]] = defaultdict(list)
    for edge in graph.edges:
        lags = [lag for lag in edge.lags if lag <= problem.lags]
        for target in channels.get(edge.target, ()):
            terms[target] += [lag * problem.width + c for lag in lags for c in channels.get(edge.source, ())]
    before = Before.nothing(len(problem.series), max(map(len, terms.values()), default=0))
    for target, own in terms.items():
        before.term[target, : len(own)] = own
    return before


def carried_over(graph: Graph, nodes: tuple[Node, ...]) -> Graph:
    """The last graph's edges between those of `nodes` that are modelled."""
    names = {node.name for node in nodes if not node.set_aside}
    edges, associations = (
        tuple(edge for edge in own if edge.source in names and edge.target in names)
        for own in (graph.edges, graph.associations)
    )
    return replace(graph, series=nodes, edges=edges, associations=associations)


def _meanings(nodes: Sequence[Node], coding: Coding, family: NDArray[np.int64]) -> list[tuple[object, ...]]:
    first, columns = coding.first.tolist(), (part.tolist() for part in (coding.series, coding.transform, family))
    return [
        (nodes[i].name, nodes[i].kind == "counter", c - first[i], transform, code)
        for c, (i, transform, code) in enumerate(zip(*columns, strict=True))
    ]
