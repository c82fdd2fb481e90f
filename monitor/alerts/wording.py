"""The sentence that tells an operator what is wrong and what to look at."""

import math
from collections.abc import Sequence

from connectors.core.series import Series
from connectors.core.times import iso
from monitor.alerts.alert import Alert
from monitor.alerts.finding import Finding

_TROUBLE = {
    "level": ("has been reading {side}", "check its calibration, siting and clock"),
    "noise": ("has been much noisier than usual", "check its wiring and power supply"),
    "sluggish": ("has been moving much less than usual", "check for fouling, a blocked inlet or a failing probe"),
    "astray": ("has been straying from its usual course", "check its scaling and clock, and that its values are live"),
    "link": ("has stopped following {links}", "check what changed between them"),
    "glitches": ("has been sending impossible jumps or error codes", "check for a loose connection or a failing probe"),
    "never_moved": ("has never moved", "check that it is connected"),
    "stuck": ("has been stuck", "check the sensor and its logger"),
    "moving_again": ("was stuck and moves again, but has not been right", "check the sensor and its calibration"),
}
_OTHER = ("has been behaving unusually", "look at its recent readings")


def describe(alert: Alert, finding: Finding, series: Series, *, moved: bool) -> str:
    """For `alert`, which has the latest reading that shows the fault. That may have `moved` from its first."""
    error = 0 if alert.observed is None or alert.expected is None else alert.observed - alert.expected
    crossed = finding.side * error < 0 and series.kind not in ("angle", "state")
    shape = "moving_again" if moved and finding.kind == "stuck" else "astray" if crossed else finding.shape
    trouble, advice = _TROUBLE.get(shape, _OTHER)
    side = "unusually" if series.kind in ("angle", "state") else "high" if finding.side > 0 else "low"
    figures = ""
    if alert.observed is not None:
        observed, expected = _amounts(series, alert.observed, math.nan if alert.expected is None else alert.expected)
        witnesses = alert.witnesses[:3]
        basis = (
            f"{_listed(witnesses)} suggest{'s' * (len(witnesses) == 1)}" if witnesses else "its own history suggests"
        )
        figures = f": it reads {observed}"
        if alert.expected is not None:
            figures += f" where {basis} {expected}" if observed != expected else ", which is right for the moment"
    rest = [name for name in alert.remaining if name != alert.series]
    others = f" Affected with it: {_listed(rest)}." if rest else ""
    what = trouble.format(side=side, links=_listed(alert.links))
    return f"{alert.series} {what} since {iso(alert.since)}{figures}; {advice}.{others}"


def describe_limit(alert: Alert, series: Series, ends: tuple[float, float]) -> str:
    assert alert.observed is not None
    above = alert.observed > ends[1]
    observed, end = _amounts(series, alert.observed, ends[above])
    side, since = "above" if above else "below", iso(alert.since)
    if alert.kind == "limit":
        return f"{series.name} has been outside its limits since {since}: it reads {observed}, {side} {end}."
    return (
        f"{series.name} has been outside its possible range since {since}: it reads {observed}, {side} {end}; "
        "check the sensor and its wiring."
    )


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
        return f"{value:{'.4g' if abs(value) >= 1e15 else f'.{digits}f'}} {series.unit}".rstrip()

    return amount(observed), amount(expected)
