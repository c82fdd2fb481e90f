"""A group's series as the channels that regressions on the neighbours work with.

A gauge is itself or its root, a counter its increments, an angle its cosine and sine, and a text state its commonest
values. What is remembered of a channel must stay valid, so channels are only ever added, and keep their coding.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series
from monitor.models.data.channels import COSINE, IDENTITY, SINE, STATE, Channel, Coding, as_levels
from monitor.models.data.compass import Compass, compass_of
from monitor.models.data.family_choice import channels_of
from monitor.models.data.roots import choose_knees, rooted, squared
from monitor.models.data.screening import MIN_ROWS
from monitor.models.glm.families import GAUSSIAN

_STATES = 3
_UNUSED = (IDENTITY, 0.0, np.nan, 1.0, np.inf)


@dataclass(frozen=True, slots=True)
class Encoding:
    """The arrays have an entry per channel. One that is not in use has a NaN centre."""

    series: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    transform: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    level: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    centre: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    scale: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    knee: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """See `roots`."""
    forms: tuple[str, ...] = ()
    """Per series: level, counter, angle or state; empty until it has been seen to vary."""
    first: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """Per series, its first channel."""
    counters: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    compasses: tuple[Compass, ...] = ()

    def encode(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """From a column per series, a column per channel. A counter's first row is unknown."""
        levels = as_levels(values[:, : len(self.forms)], self.counters, self.compasses)[self.series]
        if self.transform.any():
            levels = Coding(np.arange(len(levels) + 1), self.transform, self.level, self.level).encode(levels)[1]
        if len(bent := np.flatnonzero(self.knee < np.inf)):
            levels[bent] = rooted(levels[bent], self.knee[bent, None])
        return np.ascontiguousarray((levels.T - self.centre) / self.scale)

    def levels(self, coded: NDArray[np.float64]) -> NDArray[np.float64]:
        """Channels, along the last axis, without their centres, scales and roots."""
        levels = coded * self.scale + self.centre
        if len(bent := np.flatnonzero(self.knee < np.inf)):
            levels[..., bent] = squared(levels[..., bent], self.knee[bent])
        return levels

    def decode(self, coded: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The readings that `coded` stands for. `values` are the real ones, from one row earlier."""
        levels = self.levels(coded)
        out = levels[:, self.first]
        out[:, self.counters] += values[:-1, self.counters]
        for j in np.unique(self.series[self.transform != IDENTITY]).tolist():
            own = np.flatnonzero((self.series == j) & ~np.isnan(self.centre))
            if self.forms[j] == "angle":
                lowest = self.level[own[0]]
                out[:, j] = (np.degrees(np.arctan2(levels[:, own[1]], levels[:, own[0]])) - lowest) % 360 + lowest
            elif self.forms[j] == "state":
                out[:, j] = self.level[own[np.nan_to_num(levels[:, own]).argmax(axis=1)]] + 0 * out[:, j]
        for compass in self.compasses:
            out[:, compass.series] = compass.to_states(out[:, compass.series])
        return out


def extended(old: Encoding, series: Sequence[Series], values: NDArray[np.float64], *, roots: bool = True) -> Encoding:
    """`old` with channels for the series that are new or have changed their form. `series` have their kinds."""
    compasses = tuple(compass for j, one in enumerate(series) if (compass := compass_of(j, one.states)))
    angles = {compass.series for compass in compasses}
    wanted = [
        "angle" if j in angles else one.kind if one.kind in ("counter", "angle", "state") else "level"
        for j, one in enumerate(series)
    ]
    levels = as_levels(values, np.flatnonzero([form == "counter" for form in wanted]), compasses)
    forms = [*old.forms, *[""] * (len(series) - len(old.forms))]
    new = {j: levels[j, ~np.isnan(levels[j])] for j, form in enumerate(wanted) if form != forms[j]}
    new = {j: known for j, known in new.items() if len(known) >= MIN_ROWS and known.min() < known.max()}
    if not new and len(forms) == len(old.forms):
        return replace(old, compasses=compasses)
    rows = list(zip(old.series.tolist(), old.transform, old.level, old.centre, old.scale, old.knee, strict=True))
    rows += [(j, *_UNUSED) for j in range(len(old.forms), len(series))]
    plain = {j: known for j, known in new.items() if roots and wanted[j] in ("level", "counter")}
    earlier = {j: old.knee[old.first[j]] for j, form in enumerate(old.forms) if form and j not in new}
    chosen = choose_knees(series, plain, earlier)
    for j, known in new.items():
        knee = chosen.get(j, np.inf)
        forms[j], slots = wanted[j], [c for c, row in enumerate(rows) if row[0] == j]
        ordered = rooted(np.sort(known), knee)
        for c in slots:
            rows[c] = (j, *_UNUSED)
        for k, channel in enumerate(_channels(forms[j], ordered)):
            centre, scale = (ordered[len(ordered) // 2], ordered.std()) if channel.transform == IDENTITY else (0.0, 1.0)
            at = slots[k] if k < len(slots) else len(rows)
            rows[at : at + 1] = [(j, channel.transform, channel.level, centre, scale, knee)]
    owner, transform, level, centres, scales, knees = map(np.array, zip(*rows, strict=True))
    return Encoding(
        series=owner,
        transform=transform,
        level=level,
        centre=centres,
        scale=scales,
        knee=knees,
        forms=tuple(forms),
        first=np.unique(owner, return_index=True)[1],
        counters=np.flatnonzero([form == "counter" for form in forms]),
        compasses=compasses,
    )


def _channels(form: str, ordered: NDArray[np.float64]) -> list[Channel]:
    if form == "state":
        channels, last = channels_of("multinomial", ordered)
        return [*channels, Channel(STATE, GAUSSIAN, last)][:_STATES]
    if form == "angle":
        level = channels_of("circular", ordered)[0][0].level
        return [Channel(COSINE, GAUSSIAN, level), Channel(SINE, GAUSSIAN, level)]
    return [Channel(IDENTITY, GAUSSIAN)]
