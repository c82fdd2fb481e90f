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

    @property
    def kind(self) -> AlertKind:
        return "stuck" if self.shape == "stuck" else "dependency" if self.witnesses else "univariate"

    @property
    def side(self) -> int:
        """Which way it left its own history; 0 for any other kind of finding."""
        alone = not self.witnesses and self.shape in ("spike", "jump", "level")
        return (self.observed > self.expected) - (self.observed < self.expected) if alone else 0
