"""The dependency graph as a drawing: series on two arcs, so that labels never collide, with the links between them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import hypot, sqrt

from monitor.engine.views import Link, Snapshot
from monitor.outputs.web.lookup import suspects
from monitor.outputs.web.plots.relations import all_links

MAX_SERIES = 72
_EDGES_PER_SERIES = 4
_LONGEST_LABEL = 36
_LETTER = 7.6
_NODE = 9
"""How far from the middle of a series' dot its links end."""


@dataclass(frozen=True, slots=True)
class DrawnNode:
    name: str
    label: str
    x: float
    y: float
    tone: str


@dataclass(frozen=True, slots=True)
class DrawnEdge:
    """All the links between two series."""

    ends: tuple[int, int]
    path: str
    width: float
    arrows: tuple[bool, bool]
    """Whether the first and the second end are predicted from the other's past."""
    links: Sequence[Link]

    @property
    def tone(self) -> str:
        return "broken" if any(link.broken for link in self.links) else "lagged" if any(self.arrows) else "same"


@dataclass(frozen=True, slots=True)
class Drawing:
    """Its origin is its middle."""

    width: int
    height: int
    nodes: Sequence[DrawnNode]
    edges: Sequence[DrawnEdge]


def draw_graph(snapshot: Snapshot, focus: Sequence[str] = (), fill: bool = True) -> Drawing | None:
    """`focus` and its neighbours and then, with `fill`, other linked series, as far as there is room."""
    known = {one.name for one in snapshot.series}
    names = _choose(snapshot.links, [name for name in focus if name in known], fill)
    return _draw(snapshot, names, snapshot.links, _EDGES_PER_SERIES if len(names) > 12 else len(names))


def draw_neighbours(snapshot: Snapshot, focus: Sequence[str]) -> Drawing | None:
    """Every tie of the series in `focus`, as the lists of predictors have them, and no other."""
    wanted = set(focus)
    links = [link for link in all_links(snapshot, wanted) if link.source in wanted or link.target in wanted]
    return _draw(snapshot, _choose(links, focus, fill=False), links, MAX_SERIES)


def _draw(snapshot: Snapshot, names: Collection[str], links: Sequence[Link], room: int) -> Drawing | None:
    """A series has `room` for so many edges."""
    states, labels = {one.name: one.state for one in snapshot.series}, short_names(names)
    links = [link for link in links if link.source in names and link.target in names]
    links = sorted((link for link in links if link.source != link.target), key=_importance)
    if not links:
        return None
    order, alerting = _ring_order(names, links), suspects(snapshot.alerts)
    rows = (len(order) + 1) // 2
    height = max(22 * rows, min(84 * rows, 340))
    radius = min(max(height * 0.65, 140), 330)
    nodes = [
        DrawnNode(
            name,
            labels[name],
            x * radius,
            y * height / 2,
            "alerting" if name in alerting else states.get(name, "set_aside"),
        )
        for name, (x, y) in zip(order, _ring(len(order)), strict=True)
    ]
    reach = max(abs(node.x) + _LETTER * len(node.label) for node in nodes) + 20
    return Drawing(round(2 * reach), height + 12, nodes, _edges(nodes, links, room))


def _importance(link: Link) -> tuple[bool, float]:
    return not link.broken, -link.strength


def _choose(links: Sequence[Link], focus: Sequence[str], fill: bool) -> Collection[str]:
    chosen = dict.fromkeys(focus[: MAX_SERIES // 2 if fill else MAX_SERIES])
    near = sorted((link for link in links if link.source in chosen or link.target in chosen), key=_importance)
    for link in (*near, *(links if fill else ())):
        if len(chosen) + (link.source not in chosen) + (link.target not in chosen) > MAX_SERIES:
            break
        chosen[link.source] = chosen[link.target] = None
    return chosen


def _ring_order(names: Iterable[str], links: Sequence[Link]) -> list[str]:
    """Series that track each other most closely end up side by side."""
    chains = {name: [name] for name in sorted(names)}
    for link in sorted(links, key=lambda link: -link.strength):
        if (first := chains[link.source]) is not (second := chains[link.target]):
            joined = sorted([first, second], key=min)
            chains.update(dict.fromkeys(first + second, joined[0] + joined[1]))
    return list(dict.fromkeys(name for chain in chains.values() for name in chain))


def _ring(count: int) -> list[tuple[float, float]]:
    """Down the left arc and up the right one, evenly spaced in height."""
    places = []
    for side, rows in ((-1, (count + 1) // 2), (1, count // 2)):
        heights = [-side * ((2 * row + 1) / rows - 1) for row in range(rows)]
        places += [(side * sqrt(1 - 0.85 * y * y), y) for y in heights]
    return places


def _edges(nodes: Sequence[DrawnNode], links: Sequence[Link], room: int) -> list[DrawnEdge]:
    position = {node.name: i for i, node in enumerate(nodes)}
    pairs: Mapping[tuple[int, int], list[Link]] = defaultdict(list)
    for link in links:
        first, second = sorted((position[link.source], position[link.target]))
        pairs[first, second].append(link)
    strongest = max(link.strength for link in links) or 1
    drawn: Counter[int] = Counter()
    edges = []
    for ends, between in pairs.items():
        # Every series keeps its strongest edge; further ones need room at both ends.
        if not between[0].broken and all(drawn[end] for end in ends) and max(drawn[end] for end in ends) >= room:
            continue
        drawn.update(ends)
        a, b = nodes[ends[0]], nodes[ends[1]]
        predicted = {link.target for link in between if link.lag}
        width = 0.7 + 1.9 * sqrt(abs(max(link.strength for link in between) / strongest))
        edges.append(
            DrawnEdge(ends, _curve(a, b), round(width, 1), (a.name in predicted, b.name in predicted), between)
        )
    return edges[::-1]


def _curve(a: DrawnNode, b: DrawnNode) -> str:
    """Bent towards the middle, the more the further apart its ends are."""
    x, y = (a.x + b.x) / 2, (a.y + b.y) / 2
    keep = max(0.0, 1 - (30 + 0.5 * hypot(a.x - b.x, a.y - b.y)) / (hypot(x, y) or 1))
    x, y = x * keep, y * keep

    def beside(node: DrawnNode) -> str:
        share = _NODE / hypot(x - node.x, y - node.y)
        return f"{node.x + (x - node.x) * share:.0f} {node.y + (y - node.y) * share:.0f}"

    return f"M{beside(a)}Q{x:.0f} {y:.0f} {beside(b)}"


def short_names(names: Collection[str]) -> dict[str, str]:
    """Long names lose their most common words first. A name that would then look like another stays whole."""
    words = {name: re.findall(r"[^\W_]+[\W_]*|[\W_]+", name) for name in names}
    uses = Counter(word for own in words.values() for word in set(own))
    short = {}
    for name, own in words.items():
        kept, short[name] = list(own), name
        for at in sorted(range(len(own)), key=lambda at: (-uses[own[at]], at))[:-1]:
            if len(short[name]) > _LONGEST_LABEL and uses[own[at]] > 1:
                kept[at] = "…"
                short[name] = re.sub("…+", "…", "".join(kept))
    alike = Counter(short.values())
    return {name: label if alike[label] == 1 else name for name, label in short.items()}
