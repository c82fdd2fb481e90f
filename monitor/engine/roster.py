"""Every series that the engine has met, with the user's settings and marks for it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Catalogue
from connectors.core.series import Series
from monitor.alerts.alert import Mark
from monitor.detection.rules import Rules
from monitor.engine.settings import EngineSettings, SeriesSettings, matches

_DIRECTIONS = {"above": 1.0, "below": -1.0}


class Roster:
    def __init__(self, settings: EngineSettings, series: Sequence[Series], retention: int) -> None:
        self.settings, self.retention = settings, retention
        self.catalogue = Catalogue(series)
        self.marks: tuple[Mark, ...] = ()
        self._own: list[SeriesSettings] = []
        self._marked: dict[str, NDArray[np.bool_]] = {}

    def __len__(self) -> int:
        return len(self.catalogue.series)

    def renumber(self, keep: NDArray[np.bool_]) -> None:
        self.catalogue = Catalogue(list(compress(self.catalogue.series, keep)))
        self._own, self._marked = list(compress(self._own, keep)), {}

    def own(self, i: int) -> SeriesSettings:
        while len(self._own) <= i:
            self._own.append(self.settings.for_series(self.catalogue.series[len(self._own)].name))
        return self._own[i]

    def series(self, i: int) -> Series:
        one, own = self.catalogue.series[i], self.own(i)
        if own.unit is None and not (own.kind or own.device or own.quantity):
            return one
        return replace(
            one,
            unit=one.unit if own.unit is None else own.unit,
            kind=one.kind if one.states else own.kind or one.kind,
            device=own.device or one.device,
            quantity=own.quantity or one.quantity,
        )

    def rules(self, members: Sequence[int]) -> Rules:
        own = [self.own(i) for i in members]
        lowest, highest = np.array([one.range or (-np.inf, np.inf) for one in own], np.float64).reshape(-1, 2).T
        return Rules(
            lowest=lowest,
            highest=highest,
            min_deviation=np.array([one.min_deviation or 0.0 for one in own]),
            direction=np.array([_DIRECTIONS.get(one.direction or "", 0.0) for one in own]),
            glitches_alert=np.array([one.glitches == "alert" for one in own], bool),
            witnesses={
                j: self.witnesses(members[j], members) for j, one in enumerate(own) if one.witnesses is not None
            },
        )

    def witnesses(self, i: int, among: Sequence[int]) -> list[int]:
        """The places in `among` of the witnesses that the settings give series `i`."""
        patterns, series = self.own(i).witnesses or (), self.catalogue.series
        return [k for k, other in enumerate(among) if any(matches(one, series[other].name) for one in patterns)]

    def marked(self, mark: Mark) -> NDArray[np.bool_]:
        known = self._marked.get(mark.match, np.empty(0, bool))
        if len(known) < len(self):
            new = [matches(mark.match, one.name) for one in self.catalogue.series[len(known) :]]
            known = self._marked[mark.match] = np.concatenate([known, new])
        return known

    def ignored_until(self, time: float) -> NDArray[np.float64]:
        """For each series, the end of the maintenance that it is in at `time`; minus infinity if none."""
        until = np.full(len(self), -np.inf)
        for mark in self.marks:
            end = np.inf if mark.end is None else mark.end
            if mark.action == "ignore" and mark.start <= time < end:
                until = np.where(self.marked(mark), np.maximum(until, end), until)
        return until

    def answer(self, i: int, since: int, now: int) -> str:
        """The action of a mark that, by `now`, ends an alert which series `i` has had since then, or nothing."""
        if self.marks and self.ignored_until(now)[i] > now:
            return "ignore"
        later = (mark for mark in self.marks if mark.action != "ignore" and since <= mark.start <= now)
        return next((mark.action for mark in later if self.marked(mark)[i]), "")
