"""Putting new series in groups: with their peers, on a step that suits them."""

from collections.abc import Sequence

import numpy as np

from connectors.core.readings import Readings
from connectors.core.series import Series
from monitor.engine.group import GroupState
from monitor.engine.roster import Roster
from monitor.engine.tiers import Tiers
from monitor.grid.axis import Axis
from monitor.grid.binning import bin_readings
from monitor.grid.cadence import by_series, cadence, common_step, origin_for
from monitor.grid.groups import GROUP_SIZE, split
from monitor.grid.habits import reports_on_change
from monitor.grid.table import with_kind
from monitor.models.data.identity import identified
from monitor.tuning import NEED

_FEWEST = 20  # readings with which a series comes along when another has enough
_SLOWER, _FASTER = 6, 12  # how far a series' cadence may be from its group's step


def place(held: Readings, until: int, roster: Roster, groups: list[Tiers], teach: tuple[int, int] | None) -> None:
    """Add the series that has enough readings by `until`, and its peers, to `groups` or to new ones.

    `held` is in time order. `teach` is a time, and how many rows from it only teach.
    """
    head = held.take(slice(int(np.searchsorted(held.time, until, "right"))))
    head = Readings(roster.catalogue.series, head.index, head.time, head.value)
    own = {i: head.take(at) for i, at in enumerate(by_series(head)) if len(at)}
    gaps = {i: cadence(one.time) for i, one in own.items()}
    leader = max(own, key=lambda i: len(np.unique(own[i].time)) if len(own[i]) >= NEED else 0)
    peers = [i for i in own if len(own[i]) >= _FEWEST and gaps[i] <= _SLOWER * gaps[leader]]
    step = roster.settings.step or common_step(np.array([gaps[i] for i in peers]))
    # In the order of their names, so that the order of a file's columns decides nothing.
    cohort = sorted({*peers, *(i for i in own if roster.own(i).on_change)}, key=lambda i: head.series[i].name)
    crowd = len(cohort) + sum(len(group.members) for group in groups)
    taught = teach[0] + teach[1] * (groups[0].first.axis.step if groups else step) if teach else until + step
    known = identified([roster.series(i) for i in range(len(roster))])
    for label in dict.fromkeys(roster.own(i).group or "" for i in cohort):
        labelled = [i for i in cohort if (roster.own(i).group or "") == label]
        for part in _related(head, labelled, roster, Axis(step, 0), until):
            group = _host(known, groups, label, part, step)
            if not group:
                times = np.concatenate([own[i].time for i in part])
                axis = Axis(step, origin_for(times, step))
                state = GroupState(
                    name=f"{label or 'group'}-{len(groups) + 1}", label=label, axis=axis, crowd=crowd, width=len(part),
                    first=axis.row(times.min()), position=axis.row(until), teach_until=axis.row(taught),
                    due=axis.row(until) + 1,
                )  # fmt: skip
                groups.append(group := Tiers([state], roster))
            kinds = [with_kind(roster.series(i), own[i].value).kind or "gauge" for i in part]
            said = [(roster.own(i).on_change, own[i]) for i in part]
            group.join(part, kinds, [reports_on_change(one.time, one.value) if on is None else on for on, one in said])


def _related(head: Readings, members: list[int], roster: Roster, axis: Axis, until: int) -> list[list[int]]:
    if len(members) <= GROUP_SIZE:
        return [members]
    stop = axis.row(until) + 1
    values = bin_readings(head, [one.kind for one in head.series], axis, stop - NEED, stop)[:, members]
    given = [(j, k) for j, i in enumerate(members) if roster.own(i).witnesses for k in roster.witnesses(i, members)]
    return [[members[k] for k in part] for part in split(identified([*map(roster.series, members)]), values, given)]


def _host(known: Sequence[Series], groups: Sequence[Tiers], label: str, part: list[int], step: int) -> Tiers | None:
    """The existing group with room and a fitting step that shares most devices with `part`."""
    devices = {known[i].device for i in part}

    def fits(group: Tiers) -> bool:
        near = group.first.axis.step / _FASTER <= step <= group.first.axis.step * _SLOWER
        return (
            group.first.state.label == label and len(group.members) + len(part) <= GROUP_SIZE and (near or bool(label))
        )

    def kinship(group: Tiers) -> tuple[int, bool]:
        return sum(known[i].device in devices for i in group.members), group.first.axis.step == step

    return max(filter(fits, groups), key=kinship, default=None)
