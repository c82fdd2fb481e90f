"""The cap on series: who holds a place, and who gets one when they are all taken.

A place is a lease that every reading extends. The longer a series has been heard, the longer it may then be silent,
so ids heard in passing soon give way and regular sensors do not. A lease that ran out is only taken when needed.
"""

import heapq
from collections import OrderedDict
from collections.abc import Mapping

from connectors.core.times import MINUTE
from monitor.ingest.settings import IngestSettings
from monitor.store.writer import Lease

SHORTEST_LEASE = 10 * MINUTE
LEAST_SPAN = MINUTE
"""Once the places are taken, a new series needs readings this far apart: a passing device's burst is not enough."""
MAX_WAITING = 100_000


class SeriesCap:
    def __init__(self, leases: Mapping[str, Lease], settings: IngestSettings) -> None:
        self.leases = dict(leases)
        self.changes: dict[str, Lease | None] = {}
        """Not yet in the store. Leases are extended in strides, so most commits change none."""
        self._settings = settings
        self._ends = sorted((until, name) for name, (_, until) in leases.items())
        self._waiting: OrderedDict[int, int] = OrderedDict()
        while len(self.leases) > settings.max_series:
            self.release(heapq.heappop(self._ends)[1])

    def renew(self, name: str, now: int) -> int:
        """Extend a lease, and return when that is next needed."""
        since, until = self.leases[name]
        allowance = min(max(10 * (now - since), SHORTEST_LEASE), self._settings.idle_after)
        if until < now + allowance + allowance // 20:
            self.leases[name] = self.changes[name] = since, now + allowance + allowance // 2
        return now + allowance // 20

    def admit(self, name: str, first: int, last: int, now: int) -> bool:
        """Give a place, if there is one, to a new series whose readings in hand run from `first` to `last`."""
        if len(self.leases) >= self._settings.max_series:
            first = self._waiting[hash(name)] = min(first, self._waiting.pop(hash(name), first))
            if len(self._waiting) > MAX_WAITING:
                self._waiting.popitem(last=False)
            if last - first < LEAST_SPAN or not self._free_a_place(now):
                return False
        self.leases[name] = now - (last - first), now
        self.renew(name, now)
        heapq.heappush(self._ends, (self.leases[name][1], name))
        return True

    def release(self, name: str) -> None:
        del self.leases[name]
        self.changes[name] = None

    def _free_a_place(self, now: int) -> bool:
        while self._ends[0][0] < now:
            _, name = heapq.heappop(self._ends)
            if (until := self.leases[name][1]) < now:
                self.release(name)
                return True
            heapq.heappush(self._ends, (until, name))
        return False
