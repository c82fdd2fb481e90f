"""A graph as text for people, as JSON, and as Graphviz DOT."""

import json
from collections.abc import Sequence

from connectors.core.times import format_duration
from monitor.analysis.common.aligning import aligned
from monitor.models.graph import Edge, Graph, Node
from monitor.outputs.display import printable

_SIGNS = {1: "+", -1: "-", 0: ""}


def as_table(graph: Graph, step: int | None) -> str:
    def lags(edge: Edge) -> str:
        others = [str(lag) for lag in edge.lags if lag != edge.lag]
        return f"{edge.lag}" + (f" ({format_duration(edge.lag * step)})" if step else "") + ", ".join(["", *others])

    def strength(edge: Edge) -> str:
        return f"{_SIGNS[edge.sign]:1}{edge.strength:.2f}"

    tested = graph.method == "granger"
    tried = f"lags up to {graph.lags}" + (f", at a step of {format_duration(step)}" if step else "")
    parts = [f"{len(graph.series)} series; {graph.method}, {tried}."]
    if graph.common_factors:
        parts[0] += (
            f"\nUnmeasured drivers that move many series at once: {graph.common_factors}. The edges hold beyond them."
        )
    edges = [
        (edge.source, edge.target, lags(edge), strength(edge), *[f"{edge.p_value:.2g}" for _ in range(tested)])
        for edge in graph.edges
    ]
    heads = ("source", "predicts", "lag", "strength", *["adjusted p"] * tested)
    parts.append(_columns(heads, edges) if edges else "No series predicts another.")
    if graph.associations:
        pairs = [(edge.source, edge.target, strength(edge)) for edge in graph.associations]
        parts.append(_columns(("series", "moves in the same step as", "strength"), pairs))
    nodes = [
        (node.name, "" if node.set_aside else node.family, f"{node.readings:,}", _note(node)) for node in graph.series
    ]
    parts.append(_columns(("series", "family", "readings", "note"), nodes))
    return "\n\n".join(parts) + "\n"


def as_json(graph: Graph, step: int | None) -> str:
    series = [
        {
            "name": node.name,
            "family": node.family,
            "kind": node.kind,
            "readings": node.readings,
            "glitches": node.glitches,
            "set_aside": node.set_aside or None,
        }
        for node in graph.series
    ]
    edges = [
        {
            "source": edge.source,
            "target": edge.target,
            "lag": edge.lag,
            "strength": float(f"{edge.strength:.4g}"),
            "sign": edge.sign,
            "lags": edge.lags,
        }
        | ({} if edge.p_value is None else {"p_value": edge.p_value})
        for edge in graph.edges + graph.associations
    ]
    about = {"method": graph.method, "lags": graph.lags, "step_seconds": step and step / 1000}
    return (
        json.dumps(about | {"common_factors": graph.common_factors, "series": series, "edges": edges}, indent=1) + "\n"
    )


def as_dot(graph: Graph, step: int | None) -> str:
    lines = ["digraph grangerd {", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    for node in graph.series:
        label = _quoted(node.name, node.set_aside or node.family)
        lines.append(f"  {_quoted(node.name)} [label={label}{', color=gray, fontcolor=gray' * bool(node.set_aside)}];")
    for edge in graph.edges + graph.associations:
        delay = format_duration(edge.lag * step) if step else edge.lag
        look = f'label="{delay}"' if edge.lag else "dir=none, style=dashed, color=gray, constraint=false"
        lines.append(
            f"  {_quoted(edge.source)} -> {_quoted(edge.target)} [{look}, penwidth={0.5 + 4 * edge.strength:.1f}];"
        )
    return "\n".join([*lines, "}\n"])


FORMATS = {"table": as_table, "json": as_json, "dot": as_dot}


def _note(node: Node) -> str:
    if node.set_aside:
        return f"set aside: {node.set_aside}"
    notes = ["a counter: its increments are modelled"] * (node.kind == "counter")
    return "; ".join(notes + [f"glitches left out: {node.glitches:,}"] * bool(node.glitches))


def _columns(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(aligned([heads, *rows], ruled=True))


def _quoted(*lines: str) -> str:
    """A DOT string, in which backslashes, quotes and entities would otherwise have a meaning."""
    safe = (printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(safe) + '"'
