"""The sentence that tells an operator what is wrong and what to look at."""

import math
from collections.abc import Sequence

from connectors.series import Series
from connectors.times import iso
from monitor.alerts.finding import Finding

_TROUBLE = {
    "spike": ("jumped", "check for a knock or a loose connection, and its calibration if it stays off"),
    "jump": ("has been moving off course", "check its mounting, power and connection"),
    "level": ("has been reading {side}", "check its calibration, siting and clock"),
    "noise": ("has been much noisier than usual", "check its wiring and power supply"),
    "astray": ("has been straying from its usual course", "check its scaling and clock, and that its values are live"),
    "link": ("has stopped following {links}", "check what changed between them"),
    "negative": ("has gone below zero, as it never does,", "check its zero point and wiring"),
    "river": ("has been behaving unusually", "look at its recent readings"),
}


def describe(finding: Finding, series: Sequence[Series], since: int) -> str:
    one = series[finding.series]
    observed, expected = _amounts(one, finding.observed, finding.expected)
    witnesses, links = (_listed([series[j].name for j in some]) for some in (finding.witnesses, finding.links))
    basis = f"{witnesses} suggest{'s' * (len(finding.witnesses) == 1)}" if witnesses else "its own history suggests"
    if finding.shape == "range":
        return (
            f"{one.name} reads {observed} at {iso(since)}, outside its possible range; check the sensor and its wiring."
        )
    if finding.shape == "stuck":
        against = f" while {basis} {expected}" if witnesses else ", far longer than it ever holds a value"
        return f"{one.name} has been stuck at {observed} since {iso(since)}{against}; check the sensor and its logger."
    trouble, advice = _TROUBLE[finding.shape]
    side = "unusually" if one.kind in ("angle", "state") else "high" if finding.observed > finding.expected else "low"
    moved = f", and its link to {links} moved" if links and finding.shape != "link" else ""
    if finding.likeness == "erratic" and finding.typical > 0 and not one.states:  # one value may well look right
        moved = f", and is typically {_amounts(one, finding.typical, 0)[0]} off{moved}"
    when = "at" if finding.shape == "spike" else "since"
    return (
        f"{one.name} {trouble.format(side=side, links=links)} {when} {iso(since)}: it reads {observed} where {basis} "
        f"{expected}{moved}; {advice}."
    )


def with_companions(summary: str, names: Sequence[str]) -> str:
    """The first finding's sentence, extended to the series that went wrong with it."""
    return f"{summary.partition(' Affected with it: ')[0]} Affected with it: {_listed(names)}."


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _amounts(series: Series, observed: float, expected: float) -> tuple[str, str]:
    """Both in the series' unit, with enough digits to tell them apart."""
    gap = abs(observed - expected)
    size = min(gap / 10 if gap > 0 else math.inf, max(abs(observed), gap if gap > 0 else 0) / 100) or 1
    digits = min(max(0, -math.floor(math.log10(size))), 9 if observed else 3)

    def amount(value: float) -> str:
        if math.isnan(value):
            return "another value"
        if series.states and 0 <= value < len(series.states):
            return repr(series.states[int(value)])
        return f"{value:.{digits}f} {series.unit}".rstrip()

    return amount(observed), amount(expected)
