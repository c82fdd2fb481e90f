"""The stations' tree as lines beside their names."""

from dataclasses import dataclass

from monitor.analysis.clustering.result import Clustering
from monitor.outputs.web.axes import SIZE


@dataclass(frozen=True)
class Tree:
    leaves: list[tuple[str, int]]
    """Each station and its cluster, from the top."""
    paths: dict[int | None, str]
    """The lines within each cluster; under None, those between clusters. Each leaf is 1 high."""


def drawn_tree(result: Clustering) -> Tree | None:
    if not result.tree or result.names is None:
        return None
    count = len(result.labels)
    order, waiting = [], [2 * count - 2]
    while waiting:
        if (node := waiting.pop()) < count:
            order.append(node)
        else:
            waiting += [result.tree[node - count].right, result.tree[node - count].left]
    widest = 1.1 * max(join.distance or 0 for join in result.tree) or 1
    x, y = [0.0] * count, [0.0] * count
    for at, leaf in enumerate(order):
        y[leaf] = at + 0.5
    cluster: list[int | None] = result.labels.tolist()
    paths: dict[int | None, str] = {}
    for join in result.tree:
        a, b = join.left, join.right
        x.append(max(x[a], x[b], SIZE * (1 if join.distance is None else join.distance / widest)))
        y.append((y[a] + y[b]) / 2)
        cluster.append(cluster[a] if cluster[a] == cluster[b] else None)
        paths[cluster[-1]] = paths.get(cluster[-1], "") + f"M{x[a]:.0f} {y[a]:g}H{x[-1]:.0f}V{y[b]:g}H{x[b]:.0f}"
    return Tree([(result.names[leaf], int(result.labels[leaf])) for leaf in order], paths)
