"""The first look at each series: its kind and family, and which of its readings cannot be learned from."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Kind, Series
from monitor.jit import kernel
from monitor.models.data.channels import IDENTITY, Channel, increments
from monitor.models.data.compass import compass_of
from monitor.models.data.family_choice import channels_of, choose_families
from monitor.models.data.gaps import HUGE, plausible_range
from monitor.models.data.kinds import infer_kinds
from monitor.models.glm.families import GAUSSIAN
from monitor.models.graph import Node

MIN_ROWS = 20
"""A series with fewer readings is set aside."""

_ANY, _GAUGE, _COUNT, _AMOUNT = range(4)
_TAILS = {"gauge": _GAUGE, "count": _COUNT, "amount": _AMOUNT}
_POSITIVE = (1 / HUGE, np.inf)
_SUPPORT = {
    "gaussian": (-np.inf, np.inf),
    "multinomial": (-np.inf, np.inf),
    "circular": (-360.0, 360.0),
    "bernoulli": (0.0, 1.0),
    "gamma": _POSITIVE,
    "inverse_gaussian": _POSITIVE,
}


def vet(
    values: NDArray[np.float64], series: Sequence[Series], given: Mapping[str, str], before: Mapping[str, Node]
) -> list[tuple[Node, list[Channel], float]]:
    """Each series' node, channels and last state.

    In `values`, which has a row per series, counters become their increments and glitches NaN.
    """
    values[np.abs(values) > HUGE] = np.nan
    kinds, acts_as = _kinds(values, series, given)
    ordered = np.sort(values)
    span = np.zeros((len(values), 2), np.int64)
    span[:, 1] = readings = values.shape[1] - np.isnan(values).sum(axis=1)

    tails = np.array([_TAILS.get(kind, _ANY) for kind in acts_as], np.int64)
    _keep(values, ordered, span, _plausible(ordered, span, tails))
    usual = [before[one.name].family if one.name in before else "" for one in series]
    chosen = choose_families(values, ordered, span, acts_as, series, usual)
    families = [given.get(one.name, family) for one, family in zip(series, chosen, strict=True)]
    _keep(values, ordered, span, np.array([_SUPPORT.get(family, (0, np.inf)) for family in families]).reshape(-1, 2))

    vetted = []
    for i, (one, family, (low, high), read) in enumerate(
        zip(series, families, span.tolist(), readings.tolist(), strict=True)
    ):
        own = ordered[i, low:high]
        reason = _reason(one, kinds[i], family, own, read)
        node = Node(one.name, family, kinds[i], len(own), read - len(own), reason, family_given=one.name in given)
        channels, last_state = ([Channel(IDENTITY, GAUSSIAN)], 0.0) if reason else channels_of(family, own)
        vetted.append((node, channels, last_state))
        if reason:
            values[i] = np.nan
    return vetted


def _kinds(
    values: NDArray[np.float64], series: Sequence[Series], given: Mapping[str, str]
) -> tuple[list[Kind], list[Kind]]:
    """What each series is, and what it acts as once counters are increments and compass points degrees."""
    kinds: list[Kind] = ["state" if one.states else one.kind or "gauge" for one in series]
    if unknown := [i for i, one in enumerate(series) if not (one.states or one.kind)]:
        for i, kind in zip(unknown, infer_kinds(values[unknown], [series[i] for i in unknown]), strict=True):
            kinds[i] = kind
    acts_as = kinds.copy()
    for i, one in enumerate(series):
        if one.name not in given and (compass := compass_of(i, one.states)):
            values[i], acts_as[i] = compass.to_degrees(values[i]), "angle"
    if counters := [i for i, kind in enumerate(kinds) if kind == "counter"]:
        values[counters] = gained = increments(values[counters])
        for i, kind in zip(counters, infer_kinds(gained, [Series("")] * len(counters)), strict=True):
            acts_as[i] = "count" if kind in ("count", "binary") else "amount" if kind == "amount" else "gauge"
    return kinds, acts_as


def _reason(series: Series, kind: Kind, family: str, ordered: NDArray[np.float64], readings: int) -> str:
    """Why a series with these usable values must be set aside, if it must."""
    if len(ordered) < MIN_ROWS:
        if readings >= MIN_ROWS:
            return f"its readings are impossible under the {family} family"
        return f"too few readings: {len(ordered)} of the {MIN_ROWS} needed"
    if ordered[0] != ordered[-1]:
        return ""
    if kind == "counter":
        return f"gains {ordered[0]:g} at every step"
    return (
        f"always {series.states[int(ordered[0])]}"
        if series.states and family != "circular"
        else f"constant at {ordered[0]:g}"
    )


@kernel
def _plausible(ordered: NDArray[np.float64], span: NDArray[np.int64], tails: NDArray[np.int64]) -> NDArray[np.float64]:
    bounds = np.empty((len(ordered), 2))
    for i in range(len(ordered)):
        first, last = span[i, 0], span[i, 1]
        while tails[i] == _AMOUNT and first < last and ordered[i, first] <= 0:
            first += 1
        low, high = plausible_range(ordered[i, first:last], tails[i] != _GAUGE)
        bounds[i, 0] = low if tails[i] in (_GAUGE, _COUNT) else -np.inf
        bounds[i, 1] = high if tails[i] != _ANY else np.inf
    return bounds


@kernel
def _keep(
    values: NDArray[np.float64], ordered: NDArray[np.float64], span: NDArray[np.int64], bounds: NDArray[np.float64]
) -> None:
    """Blank the values outside each series' bounds, and narrow its span of `ordered` to the rest."""
    for i in range(len(values)):
        low, high, had = bounds[i, 0], bounds[i, 1], span[i, 1] - span[i, 0]
        while span[i, 0] < span[i, 1] and ordered[i, span[i, 0]] < low:
            span[i, 0] += 1
        while span[i, 0] < span[i, 1] and ordered[i, span[i, 1] - 1] > high:
            span[i, 1] -= 1
        if span[i, 1] - span[i, 0] < had:
            for t in range(values.shape[1]):
                if not low <= values[i, t] <= high:
                    values[i, t] = np.nan
