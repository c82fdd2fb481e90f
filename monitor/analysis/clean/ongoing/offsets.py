"""The offsets of a panel's series at one moment, each put down to the series that best explains it."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.ongoing.changes import Change, Days, Prior, present_change
from monitor.analysis.clean.ongoing.hourly import Hourly, means
from monitor.models.neighbours.witnesses import ALIKE
from monitor.tuning import PEER_CORRELATION, WITNESSES

_PRIOR = Prior(walk=0.4, step_odds=-2.0, jump_odds=-12.0)  # the search has found most steps
_OWN_GAIN, _PEER_GAIN, _OTHER_GAIN = 0.3, 0.3, 0.05  # how far slow errors may follow the estimate, a peer and another
_RIVAL_SHARE = 0.4  # of a series' offset, that another's would explain
_LIKELY = 3.0  # the log-odds from which an offset is taken out of the series that lean on it


def offsets(hourly: Hourly, end: int) -> dict[int, Change]:
    """By series, in spreads. The plainest are taken out of the series that lean on them, where they show smaller."""
    levels, expected = (means(one[:, : hourly.hours(end)], hourly.day) for one in (hourly.levels, hourly.expected))
    days = {j: _days(hourly.errors(j, end)) for j in hourly.witnessed}
    slow, taken_out = _slow_gains(levels, hourly.credibility >= ALIKE, hourly.trust > 0), np.zeros(levels.shape)

    def weighed(j: int) -> Change | None:
        c, recent = hourly.channel[j], slice(levels.shape[1] - len(days[j].mean), None)
        moved, near = hourly.gains[c] @ taken_out, np.flatnonzero(slow[c])
        others = np.vstack([_OWN_GAIN * (expected[c] - moved), slow[c, near, None] * (levels[near] - taken_out[near])])
        return present_change(days[j]._replace(mean=days[j].mean + moved[recent]), others[:, recent], _PRIOR)

    def alone(j: int, rival: int) -> float:
        """The log-odds of series `j`'s offset, going only by its daily levels and by witnesses other than `rival`."""
        c, recent = hourly.channel[j], slice(levels.shape[1] - len(days[j].mean), None)
        near = [k for k in np.flatnonzero(slow[c]) if k != hourly.channel[rival]]
        others = _PEER_GAIN * (levels[near, recent] - taken_out[near, recent])
        own = present_change(days[j]._replace(mean=levels[c, recent] + 0 * days[j].mean), others, _PRIOR)
        return own.log_odds if own and own.size * found[j].size > 0 else -np.inf

    found = {j: own for j in days if (own := weighed(j))}
    waiting = list(found)
    while likely := [j for j in waiting if found[j].log_odds > _LIKELY]:
        j = max(likely, key=lambda k: found[k].size ** 2 / found[k].deviation)
        # Of two that lean mostly on each other, either may have moved. Only the rest can tell.
        shares = {
            k: -hourly.gains[hourly.channel[j], hourly.channel[k]] * found[k].size / found[j].size for k in likely
        }
        rival = max(shares, key=shares.__getitem__)
        if shares[rival] > _RIVAL_SHARE and alone(rival, j) > max(alone(j, rival), 0):
            j = rival
        waiting.remove(j)
        if hourly.is_mended(j, end):
            continue
        c, own = hourly.channel[j], found[j]
        taken_out[c, -len(own.course) :] = own.course
        for k in waiting:
            if (
                abs(hourly.gains[hourly.channel[k], c] * own.size) > found[k].deviation / 4
                or slow[hourly.channel[k], c]
            ):
                found[k] = min(found[k], weighed(k) or found[k], key=lambda one: one.log_odds)
    return found


def _days(errors: NDArray[np.float64]) -> Days:
    mean = np.nanmean(errors, axis=1)
    return Days(mean, np.nanmean(np.abs(errors - mean[:, None]), axis=1), (~np.isnan(errors)).mean(axis=1))


def _slow_gains(
    levels: NDArray[np.float64], alike: NDArray[np.bool_], allowed: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """How far each channel's slow errors may follow each other's daily `levels`: 0 but for the few most like it.

    Over weeks, a series follows its witnesses otherwise than from hour to hour.
    """
    changes = np.diff(levels, prepend=levels[:, :1])
    changes -= np.median(changes, axis=1, keepdims=True)
    limit = 3 * np.abs(changes).mean(axis=1, keepdims=True)
    closeness = np.abs(np.nan_to_num(np.corrcoef(changes.clip(-limit, limit))))
    merit = closeness * (1 + alike) * allowed
    kept = (merit > 0) & (np.argsort(np.argsort(-merit)) < WITNESSES)
    return kept * np.where(alike | (closeness > PEER_CORRELATION), _PEER_GAIN, _OTHER_GAIN)
