"""How a group learns: each block of healthy rows is summarised, and its expectations are then worked out anew."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from monitor.detection.detectors import LEARNED, detectors
from monitor.detection.expectations import Expectations, ScorerSettings
from monitor.detection.model import GroupModel
from monitor.detection.norms import Tally, norms_of, pooled, without_first_errors
from monitor.detection.rules import Rules
from monitor.detection.state import KEPT, ScorerState
from monitor.models.neighbours.blocks import with_block
from monitor.models.neighbours.columns import calendar
from monitor.models.neighbours.moments import merged, summarise
from monitor.models.neighbours.references import RECENT, References, fit_references
from monitor.tuning import (
    BLOCKS_A_LIFE,
    FAR_CLOSER,
    KEPT_BLOCKS,
    KEPT_TALLIES,
    LONGEST_BLOCK,
    NEED,
    SHORTEST_BLOCK,
)


class Learner:
    def __init__(self, state: ScorerState, settings: ScorerSettings, rules: Rules) -> None:
        self.state, self.settings, self.rules = state, settings, rules
        self.detectors = detectors(settings.river)
        if state.model and state.norms:
            self._take_on(state.model)
            self.expectations = Expectations(state.model, state.references, state.norms, settings, rules)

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
        channels = self.model.channels(recoded)
        state.smoothed[channels], state.running.flags[channels] = np.nan, 0
        state.running.estimator[channels] = np.nan

    def _take_on(self, model: GroupModel) -> None:
        self.model, self._owner = model, model.encoding.series
        self._credibility = model.credibility(self.rules.witnesses)
        widths = {detector.name: detector.width for detector in self.detectors}
        self.state.running = self.state.running.widened(len(self._owner), widths)
        # A series that was given its witnesses is not judged by a forecast that draws on others.
        sources = (model.network.sources(j) - {j, *given} for j, given in self.rules.witnesses.items())
        self.unforecast = [j for j, other in zip(self.rules.witnesses, sources, strict=True) if other]

    def restart(self, series: Sequence[int]) -> None:
        """Have the detectors forget these series' latest errors."""
        channels = self.model.channels(series)
        self.state.running.lasting[channels] = self.state.running.wait[channels] = 0
        for detector in LEARNED:
            self.state.running.detectors[detector.name][channels] = 0

    def distrust(self, series: int, onset: int, row: int) -> None:
        """Stop using a series as a witness, and drop what it has made of its own and others' errors since `onset`."""
        state, own, others = (
            self.state,
            self.model.channels([series]),
            self.model.channels(self.expectations.dependents(series)),
        )
        state.running.estimator[own], state.running.highest[own], state.running.wait[own] = np.nan, 0, 0
        for channels, since in ((own, onset), (others, max(onset, row - LONGEST_BLOCK))):
            # The older half stays in any case, so that no series is left without norms.
            kept = len(state.tallies) // 2 + 1
            state.tallies[kept:] = [one.without(channels) if one.stop > since else one for one in state.tallies[kept:]]
            state.tally = state.tally.without(channels)

    def skip(self) -> None:
        """Go on after a long gap, across which no change means anything."""
        self.restart(range(len(self.model.series)))
        self.state.running.flags[:] = 0
        self.state.running.estimator[:] = np.nan

    def learn(self, row: int, faulty: NDArray[np.bool_]) -> None:
        """End the block under way at `row`. `faulty` marks its rows by series, as they are known by now."""
        state, start, oldest = self.state, self.state.tally.start, row - self.settings.retention
        stop = start + len(faulty)
        value = np.where(faulty[:, self._owner], np.nan, state.value.read(start, stop))
        if not np.isnan(value).all():
            moments, state.smoothed = summarise(
                start, value, state.estimate.read(start, stop), state.deviation.read(start, stop) ** 2,
                calendar(self.settings.clock(start, stop)), state.smoothed,
                state.moments[-1] if state.moments else None, self.expectations.context.spread,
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
            references = fit_references(
                state.moments, since, row, self.settings.day, self._credibility, state.references
            )
        state.tallies = without_first_errors(state.tallies, references.life, row, self.settings.day)
        # The errors of a far poorer estimate are no standard, once there are enough of the new one's.
        comparable = np.maximum(since, np.where(row - state.improved >= NEED, state.improved, since))
        norms = norms_of(state.tallies or blank, comparable, row, self.settings.day)
        before = self.expectations.estimator.deviation[:, RECENT] if state.norms else np.empty(0)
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
        self.expectations = Expectations(self.model, references, norms, self.settings, self.rules)
        after = self.expectations.estimator.deviation[: len(before), RECENT]
        state.improved[np.flatnonzero(FAR_CLOSER * after < before)] = row
