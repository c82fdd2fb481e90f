"""What the detectors conclude about one series."""

from dataclasses import dataclass

from monitor.alerts.alert import AlertKind


@dataclass(frozen=True, slots=True)
class Finding:
    """Series are given by their place in their group."""

    series: int
    shape: str
    """level, noise, sluggish, astray, link or stuck; or the name of a detector that gives a score of its own."""
    onset: int
    """A row."""
    view: int = 0
    """The reference that shows it best."""
    side: int = 0
    """1 if it reads high, -1 if low, and 0 if neither."""
    witnesses: tuple[int, ...] = ()
    links: tuple[int, ...] = ()
    """The parents that it has stopped following."""
    copies: tuple[int, ...] = ()

    @property
    def kind(self) -> AlertKind:
        if self.shape in ("stuck", "never_moved"):
            return "stuck"
        return "dependency" if self.witnesses or self.links else "univariate"
