"""What predicts a series: one answer, from its witnesses and its links together, for the lists and the graph."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from monitor.engine.views import Link, Snapshot
from monitor.outputs.display import span

_STRENGTHS = ((0.5, "strong"), (0.2, "moderate"), (0, "weak"))


@dataclass(frozen=True, slots=True)
class Relation:
    """All that ties another series to one."""

    other: str
    words: str
    strength: float
    """0 for a witness that has no link of its own."""
    witness: bool
    broken: bool

    @property
    def grade(self) -> str:
        return next((word for least, word in _STRENGTHS if self.strength > least), "")


def all_links(snapshot: Snapshot, names: Collection[str]) -> tuple[Link, ...]:
    """The snapshot's links, and one of no strength from each witness of `names` that has none."""
    linked = {(link.source, link.target) for link in _directed(snapshot, names)}
    witnessed = ((other, one.name) for one in snapshot.series if one.name in names for other in one.witnesses)
    return (*snapshot.links, *(Link(*pair, lag=0, strength=0) for pair in witnessed if pair not in linked))


def predictors(snapshot: Snapshot, names: Collection[str]) -> dict[str, list[Relation]]:
    """For each of `names`, every series that predicts it: its witnesses in their order, then the strongest."""
    series = {one.name: one for one in snapshot.series if one.name in names}
    ties: dict[str, dict[str, list[Link]]] = {name: defaultdict(list) for name in names}
    for link in _directed(replace(snapshot, links=all_links(snapshot, names)), names):
        ties[link.target][link.source].append(link)
    found = {}
    for name, sources in ties.items():
        step, witnesses = (series[name].step, series[name].witnesses) if name in series else (0, ())
        relations = (_relation(other, links, step, "earlier", other in witnesses) for other, links in sources.items())
        found[name] = sorted(relations, key=lambda one: ((*witnesses, one.other).index(one.other), -one.strength))
    return found


def followers(snapshot: Snapshot, name: str) -> list[Relation]:
    """The series that `name` predicts ahead of time. Those that move with it are among its predictors."""
    later: dict[str, list[Link]] = defaultdict(list)
    for link in snapshot.links:
        if link.source == name != link.target and link.lag:
            later[link.target].append(link)
    steps = {one.name: one.step for one in snapshot.series if one.name in later}
    relations = (_relation(other, links, steps.get(other, 0), "later", False) for other, links in later.items())
    return sorted(relations, key=lambda one: -one.strength)


def _directed(snapshot: Snapshot, targets: Collection[str]) -> Iterator[Link]:
    """The links into `targets`. One at the same step counts both ways."""
    for link in snapshot.links:
        if link.source != link.target:
            if link.target in targets:
                yield link
            if link.source in targets and not link.lag and link.strength:
                yield replace(link, source=link.target, target=link.source)


def _relation(other: str, links: list[Link], step: int, when: str, witness: bool) -> Relation:
    strongest = max(links, key=lambda link: abs(link.strength))
    lagged = max((link for link in links if link.lag), key=lambda link: abs(link.strength), default=None)
    ways = ["at the same time"] * any(not link.lag for link in links)
    ways += [f"about {span(lagged.lag * step)} {when}"] if lagged else []
    words = f"changes {', and '.join(ways)}" if strongest.strength else "helps to estimate it, together with the others"
    return Relation(other, words, abs(strongest.strength), witness, any(link.broken for link in links))
