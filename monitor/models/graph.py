"""What a fit says about a network: its series, and which predict which."""

from dataclasses import dataclass

from connectors.core.series import Kind


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    family: str
    """A `FamilyName`, or "circular" for an angle. A counter's is that of its increments."""
    kind: Kind
    readings: int
    glitches: int = 0
    """Readings left out as impossible, or as spikes."""
    set_aside: str = ""
    """Why the series is not modelled; empty if it is."""
    copy_of: str = ""
    """The series that it is in another unit, if that is why."""
    family_given: bool = False


@dataclass(frozen=True, slots=True)
class Edge:
    source: str
    target: str
    lag: int
    """In steps: the lag that says most. 0 for a same-step association, which has no direction."""
    strength: float
    """From 0 to 1: the size of the partial correlation at that lag, or its equivalent in likelihood."""
    sign: int = 1
    """-1 if more of the source means less of the target; 0 where that has no meaning, as for states and angles."""
    lags: tuple[int, ...] = ()
    """Every lag in use."""
    p_value: float | None = None
    """From the classic test, adjusted for the number of pairs."""


@dataclass(frozen=True, slots=True)
class Graph:
    series: tuple[Node, ...]
    edges: tuple[Edge, ...]
    """Granger edges between different series, strongest first."""
    associations: tuple[Edge, ...]
    """Pairs whose surprises coincide within a step."""
    method: str
    lags: int
    """The longest lag that was tried."""
    common_factors: int = 0
    """Unmeasured drivers that move much of the network at once. The edges hold beyond them."""
