"""A second look at faults that last. Their rows are never learned, so a wrong accusation would stand for ever."""

from monitor.alerts.alert import Alert
from monitor.alerts.faults import OFTEN, Fault
from monitor.detectors.acquittal import PIECES, excursions, stirred, vouched
from monitor.engine.judge import Judge
from monitor.grid.groups import quantity_of

_AGES = [PIECES * 2**k for k in range(8)]  # rows; by the first, there is enough of a fault to learn from


def reviews(judge: Judge, window: int) -> list[tuple[int, Fault]]:
    """The open faults, each with the rows before which it is looked at again."""
    faults = map(judge.verdicts.cases.current, judge.verdicts.cases.calm)
    return [(fault.start + age, fault) for fault in faults if fault.likeness for age in _AGES if age < window]


def review(judge: Judge, window: int, row: int, changes: list[Alert]) -> bool:
    """Acquit the suspects that deserve it, if `row` is the time to look. True if a refit must follow."""
    cases, due = judge.verdicts.cases, [fault for at, fault in reviews(judge, window) if at == row]
    together = sorted({j for fault in due for j in cases.case_of(fault.series).suspects})
    acquitted = [fault for fault in map(cases.current, together) if _borne_out(judge, window, fault, row)]
    acquitted += [fault for fault in due if fault not in acquitted and _cycling(judge, fault, row)]
    for fault in acquitted:
        changes += judge.clear(fault.series, row, judge.axis.time(row))
        fault.habit = True
    return bool(acquitted)


def _borne_out(judge: Judge, window: int, fault: Fault, row: int) -> bool:
    """No witness is left to gainsay it, and another station has done the same, as in a flood."""
    reference, j, age = judge.verdicts.reference, fault.series, row - fault.start
    fellows = judge.verdicts.cases.case_of(j).suspects
    if not (fault.likeness and reference and j < len(reference.have) and 0 < 2 * age <= window):
        return False
    if {*reference.witnesses(j)} - {*fellows}:
        return False
    values = judge.values(row - window, row)
    others = stirred(values[:-age], values[-2 * age :])
    others[fellows] = True
    names = [one.name for one in judge.described()]
    others &= [name != names[j] and quantity_of(name) == quantity_of(names[j]) for name in names]
    return vouched(values[-2 * age :], j, others)


def _cycling(judge: Judge, fault: Fault, row: int) -> bool:
    """By a young model, its error keeps coming and going, as with a motor that was at rest while it was learned."""
    reference, j = judge.verdicts.reference, fault.series
    if not (reference and judge.untried(j)):
        return False
    rows = judge.rows(reference, judge.values(fault.start - reference.depth, row), row)
    error = reference.features.encode(rows.values)[rows.context :] - reference.levels(rows)
    return excursions(error[:, reference.features.first[j]]) >= OFTEN
