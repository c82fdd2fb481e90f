"""The pipeline for one group: its rows are encoded, flagged, predicted, measured and scored, and then learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import DAY, WEEK
from monitor.detection import flags, score
from monitor.detection.detectors import LEARNED, STATISTICS, detectors
from monitor.detection.errors import Context, Errors
from monitor.detection.inputs import refit_inputs, row_inputs
from monitor.detection.model import GroupModel
from monitor.detection.norms import Tally, norms_of, pooled
from monitor.detection.rules import Rules
from monitor.detection.sampling import Samples, held, sample
from monitor.detection.state import KEPT, Running, ScorerState
from monitor.grid.axis import Axis, local_clock
from monitor.models.neighbours.blocks import with_block
from monitor.models.neighbours.columns import calendar
from monitor.models.neighbours.estimate import Estimates, Estimator
from monitor.models.neighbours.moments import merged, summarise
from monitor.models.neighbours.references import AGES, BASELINE, RECENT, References, fit_references
from monitor.tuning import (
    BLOCKS_A_LIFE,
    CARRIED_VARIANCE,
    FAR_CLOSER,
    FIRST_BLOCKS,
    KEPT_BLOCKS,
    KEPT_TALLIES,
    LEAST_DEVIATION,
    LEAST_RESOLUTIONS,
    LOG_ODDS_A_UNIT,
    LONGEST_BLOCK,
    NEED,
    PAST_LOG_ODDS,
    PAST_SHARE,
    PLAINLY_WRONG,
    SHORTEST_BLOCK,
    SHORTEST_DAY,
    STILL_WRONG,
    USUAL_PAST,
    USUAL_PAST_ROWS,
)

_BAND = 4.0  # the band reaches this many of a series' usual errors to each side
_ERROR_SIZE = STATISTICS.index("recent_size_48")
_AGREED_AND_LATEST = [STATISTICS.index(name) for name in ("least_12", "recent_3")]
_SUMMED = [STATISTICS.index(name) for name in ("old_3", "old_size_12", "baseline_3", "usual_3", "forecast_error_8")]


@dataclass(frozen=True, slots=True)
class ScorerSettings:
    axis: Axis
    timezone: str
    budget: float
    river: tuple[str, ...]
    retention: int
    """In rows."""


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
    """By sample, the logarithms of `STATISTICS` and, last, a root of the odds of a fault."""
    evidence: dict[str, NDArray[np.float64]]
    """By row and channel: the learned score under "", and every other detector's under its name."""
    running: Running
    """After the last row."""


class GroupScorer:
    """`score` changes nothing, so that rows can be scored again; `keep` moves on."""

    def __init__(self, state: ScorerState, settings: ScorerSettings, rules: Rules) -> None:
        self.state, self._settings, self._rules = state, settings, rules
        self._day = float(max(DAY // settings.axis.step, SHORTEST_DAY))
        self._detectors = detectors(settings.river)
        if state.model:
            self._take_on(state.model)
            self._prepare()

    @property
    def depth(self) -> int:
        """The earlier rows that `score` needs."""
        return max(fit.depth for fit in (self.model.network, *self.state.held.values()))

    def adopt(self, model: GroupModel, row: int, in_alert: Sequence[int]) -> None:
        """Go on with `model` from `row`, once the block before it is learned. `refit` must follow."""
        state, old = self.state, self.state.model
        state.widen(len(model.series), len(model.encoding.series))
        forms = old.encoding.forms if old else ()
        recoded = [j for j, form in enumerate(model.encoding.forms) if forms[j : j + 1] != (form,)]
        state.coded_from[recoded], state.model = row, model
        if old:
            state.held = {j: old.network for j in in_alert if j < len(forms)} | state.held
        self._take_on(model)
        self.restart(recoded)
        channels = self.channels(recoded)
        state.smoothed[channels], state.running.flags[channels] = np.nan, 0
        state.running.estimator[channels] = np.nan

    def _take_on(self, model: GroupModel) -> None:
        self.model, self._owner = model, model.encoding.series
        self._credibility = model.credibility(self._rules.witnesses)
        self._judged = np.array([not reason for reason in model.aside])[self._owner]
        widths = {detector.name: detector.width for detector in self._detectors}
        self.state.running = self.state.running.widened(len(self._owner), widths)
        # A series that was given its witnesses is not judged by a forecast that draws on others.
        sources = (model.network.sources(j) - {j, *given} for j, given in self._rules.witnesses.items())
        self._unforecast = [j for j, other in zip(self._rules.witnesses, sources, strict=True) if other]

    def channels(self, series: Sequence[int]) -> NDArray[np.intp]:
        return np.flatnonzero((self._owner[:, None] == np.array(series, np.int64)).any(axis=1))

    def restart(self, series: Sequence[int]) -> None:
        """Have the detectors forget these series' latest errors."""
        channels = self.channels(series)
        self.state.running.lasting[channels] = self.state.running.wait[channels] = 0
        for detector in LEARNED:
            self.state.running.detectors[detector.name][channels] = 0

    def distrust(self, series: int, onset: int, row: int) -> None:
        """Stop using a series as a witness, and drop what it has made of its own and others' errors since `onset`."""
        state, own, others = self.state, self.channels([series]), self.channels(self.dependents(series))
        state.running.estimator[own], state.running.alert[own], state.running.wait[own] = np.nan, 0, 0
        for channels, since in ((own, onset), (others, max(onset, row - LONGEST_BLOCK))):
            # The older half stays in any case, so that no series is left without norms.
            kept = len(state.tallies) // 2 + 1
            state.tallies[kept:] = [one.without(channels) if one.stop > since else one for one in state.tallies[kept:]]
            state.tally = state.tally.without(channels)

    def dependents(self, series: int) -> list[int]:
        """The other series that have it as a witness or a parent."""
        witnessed = (self.context.witnesses[:, :, None] == self.channels([series])).any(axis=(1, 2))
        return sorted({*self._owner[witnessed].tolist(), *self.model.network.targets(series)} - {series})

    def skip(self) -> None:
        """Go on after a long gap, across which no change means anything."""
        self.restart(range(len(self.model.series)))
        self.state.running.flags[:] = 0
        self.state.running.estimator[:] = np.nan

    def learn(self, row: int, faulty: NDArray[np.bool_]) -> None:
        """End the block under way at `row`. `faulty` marks its rows by series, as they are known by now."""
        state, start, oldest = self.state, self.state.tally.start, row - self._settings.retention
        stop = start + len(faulty)
        value = np.where(faulty[:, self._owner], np.nan, state.value.read(start, stop))
        if not np.isnan(value).all():
            moments, state.smoothed = summarise(
                start, value, state.estimate.read(start, stop), state.deviation.read(start, stop) ** 2,
                calendar(self._clock(start, stop)), state.smoothed, state.moments[-1] if state.moments else None,
                self.context.spread,
            )  # fmt: skip
            state.moments = with_block(state.moments, moments, merged, oldest, KEPT_BLOCKS)
        if state.norms and state.tally.count.any():
            tally = state.tally.closed(stop, state.norms)
            state.tallies = with_block(state.tallies, tally, pooled, oldest, KEPT_TALLIES)
        state.tally = Tally.blank(row, len(self._owner), KEPT)

    def refit(self, row: int, fresh_from: NDArray[np.int64], in_alert: NDArray[np.bool_]) -> None:
        """Work out the references and norms from the blocks so far, and begin the next. The arrays are by series."""
        state, channels = self.state, len(self._owner)
        since = np.maximum(state.coded_from, fresh_from[: len(state.coded_from)])[self._owner]
        references, blank = References.blank(channels), [Tally.blank(row, channels, KEPT)]
        if state.moments:
            references = fit_references(state.moments, since, row, self._day, self._credibility, state.references)
        # The errors of a far poorer estimate are no standard, once there are enough of the new one's.
        comparable = np.maximum(since, np.where(row - state.improved >= NEED, state.improved, since))
        norms = norms_of(state.tallies or blank, comparable, row, self._day)
        before = self._estimator.deviation[:, RECENT] if state.norms else np.empty(0)
        # A series in alert is held to what was known before it.
        kept = np.flatnonzero(in_alert[self._owner[: len(state.references.life)]])
        if len(kept) and state.norms:
            for field in fields(references):
                getattr(references, field.name)[kept] = getattr(state.references, field.name)[kept]
            for name in norms._fields:
                getattr(norms, name)[kept] = getattr(state.norms, name)[kept]
        state.references, state.norms = references, norms
        state.tally, state.held = blank[0], {j: fit for j, fit in state.held.items() if in_alert[j]}
        youngest = (row - since[~np.isnan(self.model.encoding.centre)]).min(initial=2**40)
        state.block_end = row + int(min(max(youngest // BLOCKS_A_LIFE, SHORTEST_BLOCK), LONGEST_BLOCK))
        self._prepare()
        state.improved[np.flatnonzero(FAR_CLOSER * self._estimator.deviation[: len(before), RECENT] < before)] = row

    def _prepare(self) -> None:
        """What stays the same until the next refit."""
        references, norms, habits = self.state.references, self.state.norms, self.model.habits
        assert norms
        grain = np.where(habits.changes > 0, habits.resolution, 1.0)
        spread = np.fmax(references.spread, grain)
        step = np.fmax(habits.step, 1e-4 * spread)
        least = np.maximum(LEAST_RESOLUTIONS * grain, LEAST_DEVIATION * spread)
        self._estimator = Estimator(references, least, np.floor(CARRIED_VARIANCE * (spread / step) ** 2))
        self._measured = (
            self._judged & (references.life >= FIRST_BLOCKS) & np.isfinite(self._estimator.deviation.sum(axis=1))
        )
        self.watched = self._measured & (norms.rows >= (NEED - FIRST_BLOCKS) / 2) & (references.life >= NEED)
        """By channel."""
        self.context = Context(
            spread=np.where(np.isnan(references.spread), np.inf, spread), step=step, repeats=habits.repeats,
            low=habits.low, high=habits.high, witnesses=references.witnesses, gains=self._estimator.gains,
            slow=np.clip(references.life / BLOCKS_A_LIFE, SHORTEST_DAY, 2 * self._day),
            glitches_alert=self._rules.glitches_alert[self._owner],
            chance=self._settings.budget / 100 * self._settings.axis.step / WEEK,
        )  # fmt: skip
        life = references.life + 1
        facts = (
            self._estimator.deviation.T / spread, step / spread, np.minimum(grain / step, 10) + 0.1, habits.repeats,
            np.minimum(life / self._day, 60) / 8, np.minimum(life, 8000) / 1000,
            (references.witnesses >= 0).sum(axis=1) + 1,
        )  # fmt: skip
        self.refit_inputs = refit_inputs(norms, np.log(np.vstack(facts)).T)
        # A series whose past has seldom looked faulty needs less evidence than one that often has.
        past = LOG_ODDS_A_UNIT * np.log(norms.mean[:, -1]) * norms.rows / (norms.rows + USUAL_PAST_ROWS)
        self._allowance = np.where(self.watched, -PAST_SHARE * past, np.nan)
        self._threshold = score.weights().threshold_at(self._settings.budget, self._settings.axis.step)
        self._witnesses: list[list[int]] = []
        self._band = _BAND * np.fmax(np.exp(norms.mean[:, _ERROR_SIZE]), 0.8)

    def _clock(self, start: int, stop: int) -> NDArray[np.int64]:
        return local_clock(self._settings.axis.times(start, stop), self._settings.timezone)

    def score(
        self, values: NDArray[np.float64], faulty: NDArray[np.bool_], start: int, views: Mapping[int, int]
    ) -> Scores:
        """Score the rows from `start`, before which `values` and `faulty` have `depth` more.

        `views` gives the series in alert, each with the reference that its alert rests on.
        """
        model, owner, depth, running = self.model, self._owner, self.depth, self.state.running.copy()
        count, stop = len(model.series), start + len(values) - depth
        clock, in_alert = self._clock(start - depth, stop), np.zeros(values.shape[1], bool)
        in_alert[list(views)] = True

        flag = np.where(self._rules.outside_range(values), flags.RANGE, 0).astype(np.uint8)[:, :count]
        values, faulty = values[:, :count], faulty[:, :count]
        flag[flags.impossible(values, model.error_codes) & (flag == 0)] = flags.IMPOSSIBLE
        possible = np.where(flag > 0, np.nan, values)
        coded = model.encoding.encode(possible[depth - 1 :])[1:].clip(-1e6, 1e6)
        own_flag, run, doubtful = flags.flag(coded, model.habits, running.flags)
        flag[:depth] |= np.fmax(self.state.flag.read(start - depth, start), 0).astype(np.uint8)
        flag[depth:] |= own_flag[:, model.encoding.first]
        possible[flag == flags.SPIKE] = coded[own_flag == flags.SPIKE] = np.nan

        believed = np.where((faulty | (flag > 0))[depth:, owner] | doubtful, np.nan, coded)
        estimates = self._estimator.estimate(believed, calendar(clock[depth:]), running.estimator)
        surprise, gradient, information, parents = self._forecast(possible, faulty, clock, views)[:, depth:].take(
            owner, 2
        )
        value = np.where(self._measured, coded, np.nan)
        samples = sample(~np.isnan(value + estimates.change + estimates.mean[:, :, RECENT]), doubtful, running.wait)
        errors = Errors(
            value=value, run=run, sample=samples.number,
            glitch=((flag == flags.SPIKE) | (flag == flags.IMPOSSIBLE))[depth:].take(owner, 1),
            estimate=estimates.mean, deviation=estimates.deviation, estimate_change=estimates.change,
            surprise=surprise, gradient=gradient, information=information, parents=parents,
            dead=((values == model.dead_at) + 0 * (values + model.dead_at))[depth:].take(owner, 1),
        )  # fmt: skip

        statistics, evidence = self._measure(errors, len(samples.row), running)
        evidence[""], misfit = self._weigh(samples, statistics, estimates, in_alert[owner], running, start)
        by_channel = np.fmax.reduce(list(evidence.values()))
        by_series = by_channel[:, model.encoding.first]
        for c in np.flatnonzero(model.encoding.first[owner] != np.arange(len(owner))):
            by_series[:, owner[c]] = np.fmax(by_series[:, owner[c]], by_channel[:, c])
        band = self._band_of(estimates, possible[depth - 1 :], views)
        return Scores(
            band=band, score=by_series, flag=flag[depth:], misfit=misfit, errors=errors._replace(value=coded),
            present=estimates.present, samples=samples, statistics=statistics, evidence=evidence, running=running,
        )  # fmt: skip

    def _measure(
        self, errors: Errors, count: int, running: Running
    ) -> tuple[NDArray[np.float32], dict[str, NDArray[np.float64]]]:
        """`Scores.statistics`, and the evidence of the detectors that give a score of their own. Moves `running` on."""
        statistics, evidence, at = np.ones((count, KEPT), np.float32), {}, 0
        every = errors._replace(sample=np.arange(errors.value.size).reshape(errors.value.shape))
        for detector in self._detectors:
            width, own = len(detector.names), running.detectors[detector.name]
            if detector in LEARNED:
                detector.measure(errors, self.context, own, statistics[:, at : at + width])
                at += width
            else:
                detector.measure(every, self.context, own, out := np.full((errors.value.size, width), np.nan, "f4"))
                evidence[detector.name] = np.fmax.reduce(out, axis=1).reshape(errors.value.shape).astype(np.float64)
        return np.log(statistics, out=statistics), evidence

    def _forecast(
        self,
        values: NDArray[np.float64],
        faulty: NDArray[np.bool_],
        clock: NDArray[np.int64],
        in_alert: Mapping[int, int],
    ) -> NDArray[np.float64]:
        """A series in alert is no input to any forecast but its own, which is the one from before the alert."""
        fits = {j: self.state.held.get(j, self.model.network) for j in in_alert if j < values.shape[1]}
        out = np.empty((4, *values.shape))
        runs = {id(fit): (fit, [j for j in fits if fits[j] is fit]) for fit in fits.values()}
        for fit, own in [(self.model.network, []), *runs.values()]:
            inputs = np.where(faulty, np.nan, values)
            inputs[:, own] = values[:, own]
            found = fit.forecast(inputs[:, : len(fit.graph.series)], clock)
            for k, part in enumerate((found.normal, found.gradient, found.information, found.parents)):
                out[k][:, own or slice(None)] = part[:, own or slice(None)]
        out[0][:, self._unforecast] = np.nan
        return out

    def _weigh(
        self,
        samples: Samples,
        statistics: NDArray[np.float32],
        estimates: Estimates,
        in_alert: NDArray[np.bool_],
        running: Running,
        start: int,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The learned score by row and channel, and the sum of the errors by row.

        Fills in the last statistic, and moves `running` on.
        """
        norms = self.state.norms
        assert norms
        widening = estimates.deviation[:, :, RECENT] / self._estimator.deviation[:, RECENT]
        number = samples.number
        inputs = row_inputs(
            statistics, number, norms, self.context.witnesses, widening, in_alert, running.statistics, running.alert
        )
        threshold = np.where(in_alert, STILL_WRONG, self._threshold) - self._allowance
        log_odds, (lowest, highest) = self.log_odds(inputs, samples, start), PAST_LOG_ODDS
        # The classifiers are no guide far beyond the errors that they were shown, so the error's size sets a floor.
        wrong = in_alert[samples.channel] & (statistics[:, _AGREED_AND_LATEST].min(axis=1) > np.log(PLAINLY_WRONG))
        log_odds[wrong] = np.fmax(log_odds[wrong], threshold[samples.channel[wrong]])
        above = score.lasting(held(log_odds, number, running.log_odds) - threshold, in_alert, running.lasting)
        statistics[:, -1] = np.exp((np.minimum(np.fmax(log_odds, lowest), highest) - USUAL_PAST) / LOG_ODDS_A_UNIT)
        misfit = held(np.maximum(inputs[:, _SUMMED], 0).mean(axis=1) ** 2, number, running.misfit)
        originals = self.watched & (self.model.original[self._owner] == self._owner)
        return score.as_score(above), np.nansum(misfit[:, originals], axis=1)

    def log_odds(self, inputs: NDArray[np.float32], samples: Samples, start: int) -> NDArray[np.float32]:
        """The log-odds, for samples of the rows from `start`. The training script looks in here."""
        return score.weights().log_odds(inputs, self.refit_inputs, samples.channel)

    def _band_of(
        self, estimates: Estimates, values: NDArray[np.float64], views: Mapping[int, int]
    ) -> NDArray[np.float64]:
        mean, reach = self._shown(estimates.mean, views), self._shown(estimates.deviation, views) * self._band
        encoding = self.model.encoding
        expected = encoding.decode(np.where(self._measured, mean, np.nan), values)
        reach = np.where(encoding.transform == 0, reach * encoding.scale, np.nan)[:, encoding.first]
        return np.stack([expected, expected - reach, expected + reach])

    def _shown(self, by_view: NDArray[np.float64], views: Mapping[int, int]) -> NDArray[np.float64]:
        """By row and channel: the recent view, or the one that a series' alert rests on."""
        shown = by_view[:, :, RECENT].copy()
        for j, view in views.items():
            shown[:, self._owner == j] = by_view[:, self._owner == j, view]
        return shown

    def keep(self, scores: Scores, start: int, faulty: NDArray[np.bool_], views: Mapping[int, int]) -> None:
        """Move on past the rows of `scores`. `faulty` marks them by series."""
        state, errors = self.state, scores.errors
        flagged = (scores.flag > 0)[:, self._owner]
        _, row, channel = scores.samples
        healthy = np.where((flagged | faulty[:, self._owner])[row, channel], -1, channel)
        state.running, state.tally = scores.running, state.tally.after(scores.statistics, healthy)
        state.value.write(start, np.where(flagged, np.nan, errors.value))
        state.estimate.write(start, self._shown(errors.estimate, views))
        state.deviation.write(start, self._shown(errors.deviation, views))
        state.flag.write(start, scores.flag)

    def all_witnesses(self) -> list[list[int]]:
        """Each series' witnesses, the weightiest first."""
        self._witnesses = self._witnesses or [self.witnesses(j) for j in range(len(self.model.series))]
        return self._witnesses

    def witnesses(self, j: int, present: int = -1) -> list[int]:
        """Series `j`'s, the weightiest first. `present` has a bit for each that counts."""
        c = self.model.encoding.first[j]
        others = self.context.witnesses[c]
        weight = np.abs(self.context.gains[c, :AGES]).sum(axis=0) * np.minimum(self.context.spread[others], 1e9)
        slots = [k for k in np.argsort(-weight, kind="stable").tolist() if others[k] >= 0 and present >> k & 1]
        return list(dict.fromkeys(self._owner[others[slots]].tolist()))

    def spread(self, j: int) -> float:
        """Series `j`'s standard deviation, in its unit."""
        c = self.model.encoding.first[j]
        return (
            np.inf if self.model.encoding.transform[c] else float(self.context.spread[c] * self.model.encoding.scale[c])
        )

    def expected(self, scores: Scores, j: int, view: int) -> float:
        """Series `j`'s expected value at the last row of `scores`, by that reference in place of the recent one."""
        c, estimate = self.model.encoding.first[j], scores.errors.estimate[-1]
        shift = (estimate[c, view] - estimate[c, RECENT]) * self.model.encoding.scale[c]
        return float(scores.band[0, -1, j] + (0 if self.model.encoding.transform[c] else shift))

    def offsets(self) -> NDArray[np.float64]:
        """By series, how far it has of late read above its baseline, in its unit."""
        encoding = self.model.encoding
        error = self.state.running.detectors["level"][:, STATISTICS.index("baseline_48")]
        offset = error * self._estimator.deviation[:, BASELINE] * encoding.scale
        return np.where(self.watched & (encoding.transform == 0), offset, np.nan)[encoding.first]
