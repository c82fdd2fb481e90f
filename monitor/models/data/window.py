"""A window of raw values, made ready for any of the methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from monitor.jit import vector_kernel
from monitor.models.data import gaps
from monitor.models.data.channels import IDENTITY, LOG, Coding
from monitor.models.data.screening import vet
from monitor.models.data.seasons import SeasonBasis, Seasons
from monitor.models.glm.gram import Mapper
from monitor.models.graph import Node

_CHUNK = 64  # series prepared together: they fit the processor's cache


@dataclass(frozen=True, slots=True, kw_only=True)
class Window:
    """Matrices have a row per series or channel and a column per step."""

    nodes: tuple[Node, ...]
    values: NDArray[np.float64]
    """Per series: without glitches; a counter's increments."""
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


def _prepare(
    values: NDArray[np.float64],
    basis: SeasonBasis,
    series: Sequence[Series],
    families: Mapping[str, str],
    before: Mapping[str, Node],
) -> Window:
    vetted = vet(values, series, families, before)
    nodes = [node for node, _, _ in vetted]
    coding = Coding.of([channels for _, channels, _ in vetted], [last for _, _, last in vetted])
    family = np.array([channel.family for _, channels, _ in vetted for channel in channels], np.int64)
    response, z = coding.encode(values)
    owner = coding.series
    levels = np.array([node.kind != "counter" for node in nodes], bool)[owner]
    for c in np.flatnonzero(levels & ((coding.transform == IDENTITY) | (coding.transform == LOG))).tolist():
        if not (count := int(np.count_nonzero(spikes := gaps.spikes(z[c])))):
            continue
        z[c, spikes] = np.nan
        i, blank = owner[c], np.isnan(z[c])
        values[i, blank] = response[c, blank] = np.nan
        nodes[i] = replace(nodes[i], readings=nodes[i].readings - count, glitches=nodes[i].glitches + count)

    seasons = basis.fit(z)
    cycle = basis.cycles(seasons)
    scale, seen = _standardise(z, seasons.coefficients[0], cycle), ~np.isnan(z)
    bridged, persistence = gaps.bridge(z)
    inputs = z if seen.all() else gaps.carry(z, persistence)
    return Window(
        nodes=tuple(nodes),
        values=values,
        coding=coding,
        family=family,
        response=response,
        seasons=seasons,
        scale=scale,
        persistence=persistence,
        cycle=cycle,
        inputs=inputs,
        bridged=bridged,
        seen=seen,
    )


@vector_kernel
def _standardise(z: NDArray[np.float64], level: NDArray[np.float64], cycle: NDArray[np.float64]) -> NDArray[np.float64]:
    """Take level and cycle out of `z`, and divide it and `cycle` by the size of what is left, which is returned."""
    scale, n = np.empty(len(z)), z.shape[1]
    for i in range(len(z)):
        own, usual, squares, count, swing = z[i], cycle[i], 0.0, 0.0, 0.0
        for t in range(n):
            own[t] = rest = own[t] - level[i] - usual[t]
            squares, count = squares + (rest * rest if rest == rest else 0.0), count + (1.0 if rest == rest else 0.0)
            swing += usual[t] * usual[t]
        size = np.sqrt(squares / max(count, 1) + 1e-6 * swing / max(n, 1))
        scale[i] = size = 1.0 if size < 1e-100 else size
        for t in range(n):
            own[t], usual[t] = own[t] * (1 / size), usual[t] * (1 / size)
    return scale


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
        seasons=Seasons.join([part.seasons for part in parts]),
        **dict(zip(names, arrays, strict=True)),
    )
