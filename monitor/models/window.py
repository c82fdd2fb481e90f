"""A window of raw values, made ready for any of the methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.series import Kind, Series
from monitor.models import cleaning
from monitor.models.channels import IDENTITY, LOG, Channel, Coding, increments
from monitor.models.choice import channels_of, choose_family
from monitor.models.families import GAUSSIAN
from monitor.models.gram import Mapper
from monitor.models.graph import Node
from monitor.models.kinds import infer_kind
from monitor.models.seasons import SeasonBasis, Seasons

MIN_ROWS = 20
"""A series with fewer readings is set aside."""

_CHUNK = 64  # series prepared together: they fit the processor's cache


@dataclass(frozen=True, slots=True)
class Window:
    """Matrices have a row per series or channel and a column per step."""

    nodes: tuple[Node, ...]
    values: NDArray[np.float64]
    """Per series: without glitches; a counter's increments."""
    resolution: NDArray[np.float64]
    """Per series: the least difference between two of its values."""
    coding: Coding
    family: NDArray[np.int64]
    response: NDArray[np.float64]
    seasons: Seasons
    scale: NDArray[np.float64]
    persistence: NDArray[np.float64]
    cycle: NDArray[np.float64]
    """What the seasons expect of each channel, less its level and divided by its scale."""
    inputs: NDArray[np.float64]
    """The standardised rest, carried a little way into gaps and NaN beyond."""
    bridged: NDArray[np.float64]
    """The same with every gap bridged. That uses later readings, so it serves only to shortlist predictors."""
    seen: NDArray[np.bool_]

    @property
    def active(self) -> NDArray[np.bool_]:
        """Per channel: whether its series is modelled."""
        return np.array([not node.set_aside for node in self.nodes], bool)[self.coding.series]


def prepare(
    values: NDArray[np.floating],
    clock: NDArray[np.int64] | None,
    series: Sequence[Series],
    families: Mapping[str, str],
    before: Mapping[str, Node],
    mapper: Mapper = map,
) -> Window:
    """`families` are the user's choices; `before` holds what the last window found."""
    basis = SeasonBasis(np.arange(len(values)) if clock is None else clock, trend=True, cycles=clock is not None)

    def chunk(start: int) -> Window:
        own = slice(start, start + _CHUNK)
        return _prepare(np.array(values[:, own].T, np.float64, order="C"), basis, series[own], families, before)

    parts = list(mapper(chunk, range(0, max(len(series), 1), _CHUNK)))
    return parts[0] if len(parts) == 1 else _join(parts, mapper)


def set_copies_aside(window: Window, products: NDArray[np.float64]) -> Window:
    """Of series that are the same but for their unit, keep the most complete. `products` are those of the channels."""
    first = window.coding.first[:-1]
    size = np.sqrt(products.diagonal()[first]) + 1e-100
    alike = np.abs(products if len(first) == len(products) else products[np.ix_(first, first)]) / size
    np.fill_diagonal(alike, 0)
    suspects = np.flatnonzero(alike.max(axis=1, initial=0) > 0.7 * size)
    nodes, kept = list(window.nodes), np.zeros(len(first), bool)
    for j in sorted(suspects, key=lambda i: -nodes[i].readings):
        for i in np.argsort(-alike[j] * kept, kind="stable")[:6]:
            if kept[i] and cleaning.is_copy(*window.values[[i, j]], window.resolution[i], window.resolution[j]):
                nodes[j] = replace(nodes[j], set_aside=f"a copy of {nodes[i].name}", copy_of=nodes[i].name)
                break
        else:
            kept[j] = True
    return replace(window, nodes=tuple(nodes))


def _prepare(
    values: NDArray[np.float64],
    basis: SeasonBasis,
    series: Sequence[Series],
    families: Mapping[str, str],
    before: Mapping[str, Node],
) -> Window:
    values[np.abs(values) > cleaning.HUGE] = np.nan
    judged = [
        _judge(row, one, families.get(one.name), before.get(one.name)) for row, one in zip(values, series, strict=True)
    ]
    nodes = [node for node, *_ in judged]
    coding = Coding.of([channels for _, channels, _, _ in judged], [last for _, _, last, _ in judged])
    family = np.array([channel.family for _, channels, _, _ in judged for channel in channels], np.int64)
    response, z = coding.encode(values)
    for i, node in enumerate(nodes):
        c = coding.first[i]
        if node.set_aside:
            response[c] = z[c] = np.nan
        elif coding.transform[c] in (IDENTITY, LOG) and node.kind != "counter":
            found = cleaning.spikes(z[c])
            if count := np.count_nonzero(found):
                values[i, found] = response[c, found] = z[c, found] = np.nan
                nodes[i] = replace(node, glitches=node.glitches + count)

    seasons = basis.fit(z)
    cycle = seasons.coefficients[1:].T @ basis.curves[:, 1:].T
    z -= seasons.coefficients[0][:, None]
    z -= cycle
    seen = ~np.isnan(z)
    known = np.where(seen, z, 0.0)
    swing = np.vecdot(cycle, cycle) / max(cycle.shape[1], 1)
    scale = np.sqrt(np.vecdot(known, known) / np.maximum(seen.sum(axis=1), 1) + 1e-6 * swing)
    scale[scale < 1e-100] = 1.0
    z /= scale[:, None]
    cycle /= scale[:, None]
    bridged, persistence = cleaning.bridge(z)
    resolution = np.array([least for *_, least in judged], np.float64)
    inputs = cleaning.carry(z, persistence)
    return Window(
        tuple(nodes), values, resolution, coding, family, response, seasons, scale, persistence, cycle, inputs, bridged,
        seen,
    )  # fmt: skip


def _judge(
    values: NDArray[np.float64], series: Series, family: str | None, before: Node | None
) -> tuple[Node, list[Channel], float, float]:
    """Settle a series' kind, family, channels, last state and resolution; blank in `values` what cannot be learned."""
    kind: Kind = "state" if series.states else series.kind or infer_kind(values, series.name, series.unit)
    acts_as = kind
    if kind == "counter":
        values[:] = increments(values)
        acts_as = infer_kind(values)
        if acts_as not in ("count", "amount"):
            acts_as = "count" if acts_as == "binary" else "gauge"
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.inf)]
    readings = len(ordered)

    def keep(low: float, high: float) -> NDArray[np.float64]:
        if len(ordered) and (ordered[0] < low or ordered[-1] > high):
            values[(values < low) | (values > high)] = np.nan
            return ordered[np.searchsorted(ordered, low) : np.searchsorted(ordered, high, side="right")]
        return ordered

    if acts_as in ("gauge", "count"):
        ordered = keep(*cleaning.plausible_range(ordered, acts_as == "count"))
    elif acts_as == "amount":
        ordered = keep(-np.inf, cleaning.plausible_range(ordered[np.searchsorted(ordered, 0, "right") :], True)[1])
    elif acts_as == "angle":
        ordered = keep(-360, 360)
    forced = family is not None
    if family is None:
        was = before.family.replace("negative_binomial", "poisson") if before else ""
        family = choose_family(values, ordered, acts_as, f"{series.name} {series.unit}", was)
    if family not in ("gaussian", "circular", "multinomial"):
        ordered = keep(1e-37 if family in ("gamma", "inverse_gaussian") else 0, 1 if family == "bernoulli" else np.inf)

    reason = ""
    if len(ordered) < MIN_ROWS:
        reason = f"too few readings: {len(ordered)} of the {MIN_ROWS} needed"
        if readings >= MIN_ROWS:
            reason = f"its readings are impossible under the {family} family"
    elif ordered[0] == ordered[-1]:
        reason = f"constant at {ordered[0]:g}"
        if kind == "counter":
            reason = f"gains {ordered[0]:g} at every step"
        elif series.states:
            reason = f"always {series.states[int(ordered[0])]}"
    node = Node(series.name, family, kind, len(ordered), readings - len(ordered), reason, family_given=forced)
    if reason:
        return node, [Channel(IDENTITY, GAUSSIAN)], 0.0, 0.0
    gaps = ordered[1:] - ordered[:-1]
    return node, *channels_of(family, ordered), float(gaps[gaps > 0].min())


def _join(parts: Sequence[Window], mapper: Mapper) -> Window:
    codings = [part.coding for part in parts]
    coding = Coding(
        np.cumsum(np.concatenate([[0], *(np.diff(one.first) for one in codings)])),
        np.concatenate([one.transform for one in codings]),
        np.concatenate([one.level for one in codings]),
        np.concatenate([one.last_state for one in codings]),
    )
    names = [name for name in Window.__slots__ if isinstance(getattr(parts[0], name), np.ndarray)]
    arrays = mapper(lambda name: np.concatenate([getattr(part, name) for part in parts]), names)
    return Window(
        nodes=tuple(node for part in parts for node in part.nodes),
        coding=coding,
        seasons=replace(parts[0].seasons, coefficients=np.hstack([part.seasons.coefficients for part in parts])),
        **dict(zip(names, arrays, strict=True)),
    )
