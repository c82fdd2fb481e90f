"""The pipeline for one group: its rows are encoded, flagged, predicted, measured and scored."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.detection import flags, score, trees
from monitor.detection.detectors import LEARNED, STATISTICS
from monitor.detection.errors import Errors
from monitor.detection.inputs import alert_inputs, is_huge
from monitor.detection.learner import Learner
from monitor.detection.sampling import Samples, held, sample
from monitor.detection.state import KEPT, Running
from monitor.jit import kernel
from monitor.models.neighbours.columns import calendar
from monitor.models.neighbours.references import RECENT
from monitor.tuning import STILL_WRONG, USUAL_PAST

_SUMMED = tuple(map(STATISTICS.index, ("old_3", "old_size_12", "baseline_3", "usual_3", "forecast_error_8")))


@dataclass(frozen=True, slots=True)
class Scores:
    """Consecutive rows of a group, NaN where there is nothing."""

    band: NDArray[np.float64]
    """Expected, low and high; like the next two, by row and series."""
    score: NDArray[np.float64]
    flag: NDArray[np.uint8]
    misfit: NDArray[np.float64]
    """By row: how far the group's errors together exceed their usual size."""
    errors: Errors
    present: NDArray[np.int64]
    """By row and channel, a bit for each witness that took part."""
    samples: Samples
    statistics: NDArray[np.float32]
    """By sample, the logarithms of `STATISTICS` and, last, the chance of a fault."""
    evidence: dict[str, NDArray[np.float64]]
    """By row and channel: the learned score under "", and every other detector's under its name."""
    running: Running
    """After the last row."""


class GroupScorer:
    """`score` changes nothing, so that rows can be scored again; `keep` moves on."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    @property
    def depth(self) -> int:
        """The earlier rows that `score` needs."""
        return max(fit.depth for fit in (self.learner.model.network, *self.learner.state.held.values()))

    def score(
        self, values: NDArray[np.float64], faulty: NDArray[np.bool_], start: int, views: Mapping[int, int]
    ) -> Scores:
        """Score the rows from `start`, before which `values` and `faulty` have `depth` more.

        `views` gives the series in alert, each with the reference that its alert rests on.
        """
        expected, state, depth = self.learner.expectations, self.learner.state, self.depth
        model, owner, running = expected.model, expected.owner, state.running.copy()
        count, stop = len(model.series), start + len(values) - depth
        clock, in_alert = self.learner.settings.clock(start - depth, stop), np.zeros(values.shape[1], bool)
        in_alert[list(views)] = True

        flag = np.where(self.learner.rules.outside_range(values), flags.RANGE, 0).astype(np.uint8)[:, :count]
        values, faulty = values[:, :count], faulty[:, :count]
        flag[flags.impossible(values, model.error_codes) & (flag == 0)] = flags.IMPOSSIBLE
        possible = np.where(flag > 0, np.nan, values)
        coded = model.encoding.encode(possible[depth - 1 :])[1:].clip(-1e6, 1e6)
        own_flag, run, doubtful = flags.flag(coded, model.habits, running.flags)
        flag[:depth] |= np.fmax(state.flag.read(start - depth, start), 0).astype(np.uint8)
        flag[depth:] |= own_flag[:, model.encoding.first]
        possible[flag == flags.SPIKE] = coded[own_flag == flags.SPIKE] = np.nan

        believed = np.where((faulty | (flag > 0))[depth:, owner] | doubtful, np.nan, coded)
        estimates = expected.estimator.estimate(believed, calendar(clock[depth:]), running.estimator)
        surprise, gradient, information, parents = self._forecast(possible, faulty, clock, views)[:, depth:].take(
            owner, 2
        )
        value = np.where(expected.measured, coded, np.nan)
        samples = sample(~np.isnan(value + estimates.change + estimates.mean[:, :, RECENT]), doubtful, running.wait)
        errors = Errors(
            value=value, run=run, sample=samples.number,
            glitch=((flag == flags.SPIKE) | (flag == flags.IMPOSSIBLE))[depth:].take(owner, 1),
            estimate=estimates.mean, deviation=estimates.deviation, estimate_change=estimates.change,
            surprise=surprise, gradient=gradient, information=information, parents=parents,
            dead=((values == model.dead_at) + 0 * (values + model.dead_at))[depth:].take(owner, 1),
        )  # fmt: skip

        statistics, evidence = self._measure(errors, len(samples.row), running)
        evidence[""], misfit = self._weigh(samples, statistics, in_alert[owner], running, start)
        by_channel = np.fmax.reduce(list(evidence.values()))
        by_series = by_channel[:, model.encoding.first]
        for c in np.flatnonzero(model.encoding.first[owner] != np.arange(len(owner))):
            by_series[:, owner[c]] = np.fmax(by_series[:, owner[c]], by_channel[:, c])
        band = expected.band(estimates, possible[depth - 1 :], views)
        return Scores(
            band=band, score=by_series, flag=flag[depth:], misfit=misfit, errors=errors._replace(value=coded),
            present=estimates.present, samples=samples, statistics=statistics, evidence=evidence, running=running,
        )  # fmt: skip

    def _measure(
        self, errors: Errors, count: int, running: Running
    ) -> tuple[NDArray[np.float32], dict[str, NDArray[np.float64]]]:
        """`Scores.statistics`, and the evidence of the detectors that give a score of their own. Moves `running` on."""
        # With two spare rows, a detector's columns are never contiguous, for which its kernel would be compiled again.
        statistics, evidence, at = np.ones((count + 2, KEPT), np.float32), {}, 0
        every = errors._replace(sample=np.arange(errors.value.size).reshape(errors.value.shape))
        context = self.learner.expectations.context
        for detector in self.learner.detectors:
            width, own = len(detector.names), running.detectors[detector.name]
            if detector in LEARNED:
                detector.measure(errors, context, own, statistics[:, at : at + width])
                at += width
            else:
                detector.measure(every, context, own, out := np.full((errors.value.size, width), np.nan, "f4"))
                evidence[detector.name] = np.fmax.reduce(out, axis=1).reshape(errors.value.shape).astype(np.float64)
        return np.log(statistics, out=statistics)[:count], evidence

    def _forecast(
        self,
        values: NDArray[np.float64],
        faulty: NDArray[np.bool_],
        clock: NDArray[np.int64],
        in_alert: Mapping[int, int],
    ) -> NDArray[np.float64]:
        """A series in alert is no input to any forecast but its own, which is the one from before the alert."""
        fits = {j: self.learner.state.held.get(j, self.learner.model.network) for j in in_alert if j < values.shape[1]}
        out = np.empty((4, *values.shape))
        runs = {id(fit): (fit, [j for j in fits if fits[j] is fit]) for fit in fits.values()}
        for fit, own in [(self.learner.model.network, []), *runs.values()]:
            inputs = np.where(faulty, np.nan, values)
            inputs[:, own] = values[:, own]
            found = fit.forecast(inputs[:, : len(fit.graph.series)], clock)
            for k, part in enumerate((found.normal, found.gradient, found.information, found.parents)):
                out[k][:, own or slice(None)] = part[:, own or slice(None)]
        out[0][:, self.learner.unforecast] = np.nan
        return out

    def _weigh(
        self,
        samples: Samples,
        statistics: NDArray[np.float32],
        in_alert: NDArray[np.bool_],
        running: Running,
        start: int,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The learned score by row and channel, and the sum of the errors by row.

        Fills in the last statistic, and moves `running` on.
        """
        expected, (number, _, channel) = self.learner.expectations, samples
        log_odds = self.log_odds(statistics, samples, in_alert[channel], running.highest, start)
        threshold = np.where(in_alert, STILL_WRONG, expected.threshold) - expected.allowance
        excess = held(log_odds, number, running.log_odds) - threshold
        above = score.lasting(excess, in_alert, expected.threshold, running.lasting)
        statistics[:, -1] = 1 / (1 + np.exp(-np.where(expected.watched[channel], log_odds, USUAL_PAST)))
        latest = np.flatnonzero(np.diff(channel, append=-1))
        running.statistics[channel[latest]] = statistics[latest]
        misfit = held(_misfit(statistics, expected.norms.mean, channel), number, running.misfit)
        originals = expected.watched & (expected.model.original[expected.owner] == expected.owner)
        return score.as_score(above), np.nansum(misfit[:, originals], axis=1)

    def log_odds(
        self,
        statistics: NDArray[np.float32],
        samples: Samples,
        in_alert: NDArray[np.bool_],
        highest: NDArray[np.float32],
        start: int,
    ) -> NDArray[np.float32]:
        """For samples of the rows from `start`. Moves `highest` on. The training script looks in here."""
        weights, by_refit, channel = score.weights(), self.learner.expectations.refit_inputs, samples.channel[in_alert]
        found = trees.log_odds(weights.watched, statistics, by_refit, np.where(in_alert, -1, samples.channel))
        if len(huge := np.flatnonzero(is_huge(statistics) & ~in_alert)):
            odds = trees.log_odds(weights.huge, statistics[huge], by_refit, samples.channel[huge])
            found[huge] = np.maximum(found[huge], odds)
        inputs = alert_inputs(statistics[in_alert], channel, highest)
        found[in_alert] = trees.log_odds(weights.in_alert, inputs, by_refit, channel)
        return found

    def keep(self, scores: Scores, start: int, faulty: NDArray[np.bool_], views: Mapping[int, int]) -> None:
        """Move on past the rows of `scores`. `faulty` marks them by series."""
        expected, state, errors = self.learner.expectations, self.learner.state, scores.errors
        flagged = (scores.flag > 0)[:, expected.owner]
        _, row, channel = scores.samples
        healthy = np.where((flagged | faulty[:, expected.owner])[row, channel], -1, channel)
        state.running, state.tally = scores.running, state.tally.after(scores.statistics, healthy)
        state.value.write(start, np.where(flagged, np.nan, errors.value))
        state.estimate.write(start, expected.shown(errors.estimate, views))
        state.deviation.write(start, expected.shown(errors.deviation, views))
        state.flag.write(start, scores.flag)


@kernel
def _misfit(
    statistics: NDArray[np.float32], usual: NDArray[np.float32], channel: NDArray[np.int64]
) -> NDArray[np.float32]:
    """By sample, the square of how far its errors exceed their channel's `usual` ones, in the mean."""
    out = np.zeros(len(channel), np.float32)
    for at, c in enumerate(channel):
        for s in _SUMMED:
            out[at] += np.maximum(statistics[at, s] - usual[c, s], 0) / len(_SUMMED)
    return out * out
