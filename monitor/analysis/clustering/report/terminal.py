"""A clustering as lines for a terminal."""

from monitor.analysis.clustering.descriptions.agreement import TITLES
from monitor.analysis.clustering.result import Clustering

_LISTED = 10
_MOST_IN_A_TREE = 40


def summary_lines(result: Clustering) -> list[str]:
    lines = [f"{result.headline}, by {result.method}", "", "id    size  description"]
    for one in result.clusters:
        lines.append(f"{one.id:>2} {one.size:>7,}  {one.description}")
        if result.kind in ("stations", "series"):
            lines.append(" " * 12 + _some(one.members, one.size))
    if result.noise:
        lines.append(f"-1 {result.noise:>7,}  noise: {_some(result.noise_members, result.noise)}")
    if 0 < len(result.tree) < _MOST_IN_A_TREE:
        lines += ["", "Who is nearest whom:", *_branch(result, 2 * len(result.tree))]
    if result.outliers:
        lines += [
            "",
            f"{len(result.outliers)} odd:",
            *(f"  {one.title}: {one.reason}" for one in result.outliers[:_LISTED]),
        ]
    elif result.kind == "periods":
        lines += ["", "No period is odd."]
    if moved := result.moved:
        lines += ["", f"{len(moved):,} moved:"]
        lines += [f"  {one['record']}: {one['from']} -> {one['to']}" for one in moved[:_LISTED]]
    if result.agreement:
        lines += ["", *(f"{TITLES[name]:<20}{score:.3f}" for name, score in result.agreement.items())]
    return lines


def _some(names: list[str], count: int) -> str:
    return ", ".join(names[:_LISTED]) + f" and {count - _LISTED:,} more" * (count > _LISTED)


def _branch(result: Clustering, node: int) -> list[str]:
    assert result.names is not None
    if node < len(result.labels):
        return [f"- {result.names[node]} ({result.labels[node]})"]
    join = result.tree[node - len(result.labels)]
    (first, *upper), (second, *lower) = _branch(result, join.left), _branch(result, join.right)
    return [f"-+{first}", *(f" |{line}" for line in upper), f" `{second}", *(f"  {line}" for line in lower)]
