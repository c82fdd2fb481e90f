"""The offsets of a panel's series at one moment, each put down to the series that best explains it."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.ongoing.change_points import Change, Days, Prior, present_change, size_along
from monitor.analysis.clean.ongoing.hourly import Hourly, means
from monitor.models.neighbours.witnesses import ALIKE
from monitor.tuning import WITNESSES

_PRIOR = Prior(walk=0.4, step_odds=-2.0, jump_odds=-12.0)  # the search has found most steps
_OWN_GAIN, _NEAR_GAIN = 0.7, 0.3  # how far slow errors may follow the estimate, and each of the nearest channels
_LIKELY = 3.0  # the log-odds from which an offset is taken out of the series that lean on it
_RIVAL_GAIN, _FELT_GAIN = 0.2, 0.1  # from which a witness may be the cause of an offset, and a series shows another's
_FREEDOM, _USUAL_SIZE = 4, 3.0


def offsets(hourly: Hourly, end: int) -> dict[int, Change]:
    """By series, in spreads. The plainest are taken out of the series that lean on them, where they show smaller."""
    daily = _Daily(hourly, end)
    found = {j: own for j in hourly.witnessed if (own := present_change(*daily.errors(j), _PRIOR))}
    waiting = list(found)
    while likely := [j for j in waiting if found[j].log_odds > _LIKELY]:
        plainest = max(likely, key=lambda k: found[k].size ** 2 / found[k].deviation)
        seen = found[plainest]
        shape = np.pad(seen.course / seen.size, (daily.count - len(seen.course), 0))
        j, size = _cause(daily, plainest, shape, waiting) or (plainest, seen.size)
        if j != plainest and len(found[j].course) <= seen.days:  # it began before this witness' baseline was set
            daily.taken_out[hourly.channel[j]] += size * shape
            found[plainest] = (present_change(*daily.errors(plainest), _PRIOR) or seen)._replace(explained=True)
            waiting.remove(plainest)
            continue
        if j not in likely or found[j].size * size < 0:
            deviation, course = max(found[j].deviation, abs(size) / 4), size * shape[-len(found[j].course) :]
            found[j] = seen._replace(size=size, deviation=deviation, course=course, days=min(seen.days, len(course)))
        found[j] = own = found[j]._replace(log_odds=max(found[j].log_odds, seen.log_odds))
        waiting.remove(j)
        if hourly.is_mended(j, end):
            continue
        c = hourly.channel[j]
        daily.taken_out[c, -len(own.course) :] += own.course
        for k in waiting:
            leaning, before = hourly.channel[k], found[k]
            if abs(hourly.gains[leaning, c] * own.size) > before.deviation / 4 or daily.near[leaning, c]:
                after = present_change(*daily.errors(k), _PRIOR)
                if after and after.log_odds < before.log_odds:
                    shrunk = before.log_odds > _LIKELY > after.log_odds and abs(after.size) < abs(before.size) / 2
                    found[k] = after._replace(explained=before.explained or shrunk)
    return found


class _Daily:
    """Each series' figures for the days up to `end`, and the columns that may explain a part of them."""

    def __init__(self, hourly: Hourly, end: int) -> None:
        self.hourly, hours = hourly, hourly.hours(end)
        self._levels, self._expected = (means(one[:, :hours], hourly.day) for one in (hourly.levels, hourly.expected))
        self._days = {j: _days(hourly.errors(j, end)) for j in hourly.witnessed}
        self.near = _nearest(self._levels, hourly.credibility >= ALIKE, hourly.trust > 0)
        self.count, self.taken_out = self._levels.shape[1], np.zeros(self._levels.shape)
        """The number of days, and each channel's known offset on them."""

    def errors(self, j: int) -> tuple[Days, NDArray[np.float64]]:
        """Against its witnesses' estimate."""
        c, days = self.hourly.channel[j], self._days[j]
        recent, near = slice(self.count - len(days.mean), None), self.near[c]
        moved, theirs = self.hourly.gains[c] @ self.taken_out, self._levels[near] - self.taken_out[near]
        others = np.vstack([_OWN_GAIN * (self._expected[c] - moved), _NEAR_GAIN * theirs])
        return days._replace(mean=days.mean + moved[recent]), others[:, recent]

    def levels(self, j: int, doubted: NDArray[np.intp]) -> tuple[Days, NDArray[np.float64]]:
        """Its own, which the `doubted` channels may not explain."""
        c, days = self.hourly.channel[j], self._days[j]
        recent, near = slice(self.count - len(days.mean), None), np.setdiff1d(np.flatnonzero(self.near[c]), doubted)
        others = _NEAR_GAIN * (self._levels[near] - self.taken_out[near])
        return days._replace(mean=self._levels[c, recent] + 0 * days.mean), others[:, recent]


def _cause(daily: _Daily, j: int, shape: NDArray[np.float64], series: list[int]) -> tuple[int, float] | None:
    """The witness, and the size of its offset, if one explains the `shape` in series `j`'s errors better than `j` does.

    An offset shows in the series' own level, in its errors, and in the errors of all that lean on it, each by its gain.
    """
    channel, gains = daily.hourly.channel, daily.hourly.gains
    rivals = [k for k in series if k == j or abs(gains[channel[j], channel[k]]) > _RIVAL_GAIN]
    if len(rivals) == 1:
        return None
    doubted = channel[rivals]
    shown = (np.eye(len(gains)) - gains)[np.ix_(channel, doubted)]
    leaning = [k for k in series if np.abs(shown[k]).max() > _FELT_GAIN]
    figures = [*map(daily.errors, leaning), *(daily.levels(k, doubted) for k in rivals)]
    seen, deviation = np.array([size_along(shape[-len(days.mean) :], days, rest, _PRIOR) for days, rest in figures]).T
    seen, patterns = seen / deviation, np.vstack([shown[leaning], np.eye(len(rivals))]) / deviation[:, None]
    sizes = seen @ patterns / (patterns**2).sum(axis=0)
    misfit = (_FREEDOM + 1) / 2 * np.log1p((seen[:, None] - patterns * sizes) ** 2 / _FREEDOM).sum(axis=0)
    best = int(np.argmin(misfit + np.log1p((sizes / _USUAL_SIZE) ** 2)))
    return None if rivals[best] == j else (rivals[best], float(sizes[best]))


def _days(errors: NDArray[np.float64]) -> Days:
    mean = np.nanmean(errors, axis=1)
    return Days(mean, np.nanmean(np.abs(errors - mean[:, None]), axis=1), (~np.isnan(errors)).mean(axis=1))


def _nearest(levels: NDArray[np.float64], alike: NDArray[np.bool_], allowed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each channel, the few whose daily `levels` move most like its own. Its slow errors may follow them.

    Over weeks, a series follows its witnesses otherwise than from hour to hour.
    """
    changes = np.diff(levels, prepend=levels[:, :1])
    changes -= np.median(changes, axis=1, keepdims=True)
    limit = 3 * np.abs(changes).mean(axis=1, keepdims=True)
    closeness = np.abs(np.nan_to_num(np.corrcoef(changes.clip(-limit, limit))))
    merit = closeness * (1 + alike) * allowed
    return (merit > 0) & (np.argsort(np.argsort(-merit)) < WITNESSES)
