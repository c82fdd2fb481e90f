"""What the detectors conclude about one series."""

from dataclasses import dataclass

from monitor.alerts.alert import AlertKind


@dataclass(frozen=True, slots=True)
class Finding:
    """Series are given by their place in their group."""

    series: int
    shape: str
    """spike, jump, level, noise, astray, link, negative, stuck, range, river or (by the rules) excused."""
    rows: int
    """How many rows it has lasted, the current one included."""
    observed: float
    expected: float
    witnesses: tuple[int, ...] = ()
    links: tuple[int, ...] = ()
    typical: float = 0.0
    """How far from the expected value it has been over those rows, as a root mean square."""
    off: tuple[int, ...] = ()
    """All the series that are far from their level at this row, once this one is not believed."""

    @property
    def kind(self) -> AlertKind:
        return "stuck" if self.shape == "stuck" else "dependency" if self.witnesses else "univariate"

    @property
    def likeness(self) -> str:
        """What it shares with a repeat of the same trouble; empty for one that no model can be wrong about."""
        if self.shape in ("spike", "jump", "level"):
            return "high" if self.observed > self.expected else "low"
        return "erratic" if self.shape in ("noise", "astray", "link") else ""
