"""Regressions for finding faults: what a channel's witnesses say that it should read, over the whole record."""

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.predictors import FORMS, Fitted, Predictors, ridge_fit, select
from monitor.models.neighbours.witnesses import ALIKE, RELATED
from monitor.tuning import PEER_CORRELATION

_BLOCK_DAYS = 5  # longer blocks let the seasons in, and shorter ones see only the daily cycle
_RIDGE = 3.0  # of a peer's variance, times the share left unexplained, in a record of 30 days
_RELATED, _STRANGER = 3.0, 10.0  # times a peer's ridge
_CALENDAR_RIDGE = 0.1
_MOST_STRETCH = 1.5  # by which the ridge's shrinking is undone
_LEAST_GAIN = 0.002  # the share of the variance left that a column must explain


class LevelRegression:
    """Leans on many witnesses a little, and on peers most: a close fit to a few would not outlast a season."""

    def __init__(
        self,
        filled: NDArray[np.float64],
        clock: NDArray[np.int64],
        days: tuple[float, int],
        trust: NDArray[np.float64],
        credibility: NDArray[np.int8],
    ) -> None:
        """`filled` has a row per channel, without gaps. `days` are the rows in the calendar's day and in the search's.

        `trust[c, k]` is 0 to 1 for `k` as a witness of `c`.
        """
        own = self.predictors = Predictors(filled, clock, days[0], block=_BLOCK_DAYS * days[1], blocks=1, carry=0.0)
        products = own.products()
        plain = products[::FORMS, ::FORMS]
        close = plain**2 > PEER_CORRELATION**2 * np.outer(plain.diagonal(), plain.diagonal())
        doubt = np.where((credibility >= ALIKE) | close, 1.0, np.where(credibility == RELATED, _RELATED, _STRANGER))
        doubt /= np.min(doubt, axis=1, where=trust > 0, initial=_STRANGER, keepdims=True)
        stiffness = _RIDGE * np.sqrt(30 * days[1] / own.rows)
        self._chosen, self._ridge = [], []
        for c in range(own.channels):
            trusted, ridge = np.repeat(trust[c], FORMS), np.repeat(doubt[c], FORMS)
            ridge *= stiffness * select(products, FORMS * c, trusted, 0.01 * ridge, 5 * _LEAST_GAIN)[1]
            chosen = select(products, FORMS * c, trusted, ridge, _LEAST_GAIN)[0]
            self._chosen.append(np.append(chosen, own.cycles))
            self._ridge.append(np.append(ridge[chosen], np.full(len(own.cycles), _CALENDAR_RIDGE)))

    def fit(self, c: int, values: NDArray[np.float64]) -> Fitted:
        """`values` are channel `c`'s, with their gaps."""
        own, chosen = self.predictors, self._chosen[c]
        gram = own.grams(values, chosen).sum(axis=0)
        weights = ridge_fit(gram, self._ridge[c])
        # The ridge is to share the weight out, not to shrink the estimate.
        weights *= min(weights @ gram[:-1, -1] / (weights @ gram[:-1, :-1] @ weights + 1e-30), _MOST_STRETCH)
        return Fitted(own.combine(chosen, weights[None]).ravel()[: own.rows], own.gains(chosen, weights))
