"""What is known about a series apart from its values."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["gauge", "count", "amount", "counter", "angle", "binary", "state"]
"""A level; events per reading; a zero-heavy amount such as rain; a running total; degrees; 0 or 1; a text state."""
SWITCH = ("off", "on")
"""The first states of a binary series that went on to show others, so that its 0 and 1 keep their meaning."""


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    unit: str = ""
    kind: Kind | None = None
    """None leaves it to be inferred from the values."""
    states: tuple[str, ...] = ()
    """For text states: a reading's value is its position in this tuple."""
    device: str = ""
    """What it shares with the other series of one instrument or station. Empty if its source does not say."""
    quantity: str = ""
    """What it shares with the series that measure the same thing elsewhere. Empty if its source does not say."""
    former_name: str = ""
    """What its source used to call it, if that differs. A store that knows only that name carries on under it."""

    def updated(self, new: "Series") -> "Series":
        """With what `new` says of it. Known states keep their positions."""
        states = tuple(dict.fromkeys(self.states + new.states))
        labels = new.device or self.device, new.quantity or self.quantity, new.former_name or self.former_name
        return Series(new.name, new.unit or self.unit, new.kind or self.kind, states, *labels)
