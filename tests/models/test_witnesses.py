import numpy as np

from connectors.core.times import HOUR
from monitor.models.neighbours.columns import EACH, calendar
from monitor.models.neighbours.memory import recall
from monitor.models.neighbours.moments import summarise
from monitor.models.neighbours.witnesses import ALIKE, BARRED, choose_witnesses
from monitor.simulate import wander
from monitor.tuning import WITNESSES


def test_rounding_decides_neither_the_witnesses_nor_what_they_leave():
    rows, count, rng = 480, 24, np.random.default_rng(0)
    values = wander(rng, rows, 3, 10) @ rng.normal(size=(3, count)) + rng.normal(0, 0.5, (rows, count))
    days, smoothed = calendar(HOUR * np.arange(rows)), np.full((count, EACH), np.nan)
    block, _ = summarise(0, values, values, values, days, smoothed, None, values.std(axis=0))
    memory = recall([block], np.zeros(count, np.int64), rows)
    credibility = np.where(np.eye(count), BARRED, ALIKE).astype(np.int8)
    (chosen, _, left), (again, _, left_again) = (
        choose_witnesses(memory, credibility, np.full((count, WITNESSES), -1), day) for day in (24.0, 24.0 + 1e-9)
    )
    assert (chosen == again).all() and np.allclose(left, left_again) and left.min() > 0.01
