"""When a message's readings were taken, given what the device says and when the message came."""

from connectors.core.times import EARLIEST_SET, HOUR, MINUTE, SECOND, WEEK
from connectors.payloads.decoding.time_fields import TOLERANCE
from connectors.payloads.values import Refusal

MAX_LEAD = 10 * MINUTE
"""How far the distinct stamps of an untimed backlog may run ahead of the host's clock."""

_STEADY = 10 * SECOND
_STRAYS = 2
_PART_HOUR_ZONES = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_ZONE_OFFSETS = frozenset(round(hours * HOUR) for hours in (*range(-12, 15), *_PART_HOUR_ZONES))
_QUARTER = 15 * MINUTE


class DeviceClock:
    """What one device's stamps have shown so far."""

    __slots__ = ("_arrival", "_stamp", "_strays", "_suspect", "issued", "offset", "skew")

    def __init__(self, issued: int = 0, offset: int | None = None) -> None:
        self.offset = offset
        """The zone of its zoneless stamps, once two live messages agree on it."""
        self.skew = 0
        """How far ahead its clock was when a stamp was last overruled."""
        self.issued = issued
        """The last time given on arrival."""
        self._stamp: int | None = None
        self._arrival = 0
        self._strays = _STRAYS
        """Impossible stamps since the last possible one."""
        self._suspect: tuple[int, int] | None = None
        """Since when its full stamps have looked wrong, and their last skew."""

    def on_arrival(self, arrival: int) -> int:
        """The arrival time, moved past the last one given so that no two messages share a time."""
        lead = self.issued + 1 - arrival
        if MAX_LEAD < lead <= MAX_LEAD + SECOND:
            raise Refusal("too_fast", "more than 1,000 untimed messages a second from one device")
        # Further ahead than MAX_LEAD, the host's clock was set back.
        self.issued = arrival + lead if 0 < lead <= MAX_LEAD else arrival
        return self.issued

    def zoned(self, stamp: int, arrival: int, prompt: bool, allow_future: bool) -> int:
        """A full stamp is kept, unless the clock is plainly wrong.

        A clock that is unset or ahead is overruled at once, but a stray stamp from one that was right is left for the
        store to refuse as garbled. Future stamps stand for a minute if `allow_future`, or if a good clock runs over.
        An old stamp is history or a delayed feed, unless it ticks in real time for a minute, and is weeks behind,
        exactly a time zone behind, or from a `prompt` device.
        """
        skew = stamp - arrival
        impossible = stamp < EARLIEST_SET or skew > TOLERANCE
        allow_future |= not self._strays and skew <= _QUARTER  # the store takes these
        if impossible and (stamp < EARLIEST_SET or not allow_future):
            steady = abs(skew - self.skew) <= _STEADY
            garbled = (stamp == 0 or skew > 0) and self._strays < _STRAYS and not (self._strays and steady)
            self._strays, self.skew = self._strays + 1, skew
            return stamp if garbled else self.overrule(stamp, arrival)
        if not impossible:
            self._strays = 0
        late = skew < -TOLERANCE and (
            prompt or skew < -2 * WEEK or (skew < -1.5 * HOUR and _zone(skew, _STEADY) is not None)
        )
        if not impossible and not late:
            self._suspect = None
            return stamp
        if self._suspect is None or not (impossible or abs(skew - self._suspect[1]) <= _STEADY):
            self._suspect = arrival, skew
        self._suspect = self._suspect[0], skew
        return self.overrule(stamp, arrival) if arrival - self._suspect[0] >= MINUTE else stamp

    def zoneless(self, stamp: int, arrival: int) -> int:
        """A live message is timed on arrival, unless its clock shows UTC. A backlog keeps its spacing."""
        skew = stamp - arrival
        first = self._stamp is None
        ticked, waited = (0, 0) if self._stamp is None else (stamp - self._stamp, arrival - self._arrival)
        if first or ticked:
            self._stamp, self._arrival = stamp, arrival
        catching_up = ticked > 2 * waited
        steady = not first and not catching_up and abs(ticked - waited) <= TOLERANCE
        zone = _zone(skew, TOLERANCE)
        live = not catching_up and zone is not None
        if live and steady and ticked > 0:
            self.offset = zone
        corrected = stamp - (self.offset or 0)
        if (first or ticked) and EARLIEST_SET <= corrected <= arrival + TOLERANCE:
            late = self.offset is not None and not steady and not (live and (zone == self.offset or ticked < 0))
            if catching_up or late or (live and zone == 0 and not self.offset):
                return corrected
        return self.overrule(stamp, arrival)

    def overrule(self, stamp: int, arrival: int) -> int:
        self.skew = stamp - arrival
        return self.on_arrival(arrival)


def _zone(skew: int, within: int) -> int | None:
    """The offset of a real time zone that is this near to `skew`."""
    offset = round(skew / _QUARTER) * _QUARTER
    return offset if offset in _ZONE_OFFSETS and abs(skew - offset) <= within else None
