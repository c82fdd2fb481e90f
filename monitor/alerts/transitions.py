"""Each series' own alert state, row by row.

| state    | when                                                                   | change  |
| -------- | ---------------------------------------------------------------------- | ------- |
| watched  | its score is 1 or more                                                 | FIRES   |
| in alert | its score is well under `RELEASE` for the rows that clear it           | CLEARS  |
| in alert | it stays far further off than ever in this alert, or freezes off       | WORSENS |

A row that says little, as when a pump with a dead meter rests, counts for little. One without a score
neither counts nor interrupts. One that the user's rules excuse counts as a low score.
"""

import numpy as np
from numpy.typing import NDArray

from monitor.jit import kernel
from monitor.tuning import CLEARING_SHARE, GRAVER, LONGEST_CLEARING, LONGEST_GLITCH, RELEASE, UNCLEARING_ROWS

FIRES, CLEARS, WORSENS = 1, 2, 3

COUNTERS = np.dtype(
    [
        ("in_alert", "?"),
        ("moved", "?"),  # whether its value has changed since its alert fired
        ("quiet_until", "i8"),  # the row before which it neither fires nor clears
        ("onset", "i8"),  # the row at which its fault began
        ("cleared", "i8"),  # the row at which its last alert ended by itself; 0 for none
        ("rising", "i8"),  # rows since its score was last under `RELEASE`
        ("below", "f8"),  # rows under `RELEASE`, each counting by how far, less those above it
        ("rows_to_clear", "i8"),
        ("worst", "f8"),  # its largest error in this alert
        ("graver", "i8"),
    ],
    align=True,
)


@kernel
def advance(
    counters: NDArray[np.void],
    start: int,
    day: int,
    score: NDArray[np.float64],
    excused: NDArray[np.bool_],
    error: NDArray[np.float64],
    repeats: NDArray[np.bool_],
    frozen: NDArray[np.bool_],
) -> tuple[int, NDArray[np.int64]]:
    """Move `counters` on through rows from `start`, up to the first at which a series changes its state.

    Returns the number of rows, and each series' change at the last. `day` is in rows.
    """
    changes = np.zeros(score.shape[1], np.int64)
    for t in range(len(score)):
        changed = False
        for j in range(len(changes)):
            own, value = counters[j], 0.0 * score[t, j] if excused[t, j] else score[t, j]
            own["rising"] = 0 if value < RELEASE else own["rising"] + (own["rising"] > 0 or value >= RELEASE)
            if np.isnan(value):
                continue
            own["below"] = max(own["below"] + min(max(np.log(RELEASE / value), -UNCLEARING_ROWS), 1.0), 0.0)
            own["moved"] |= not repeats[t, j]
            if own["in_alert"] and abs(error[t, j]) > own["worst"] * (1 if frozen[t, j] and own["moved"] else GRAVER):
                own["graver"] += 1
            else:
                own["graver"], own["worst"] = 0, np.fmax(own["worst"], abs(error[t, j]))
            if start + t < own["quiet_until"]:
                continue
            for_its_age = min(CLEARING_SHARE * (start + t - own["onset"]), LONGEST_CLEARING * day)
            if not own["in_alert"]:
                changes[j] = FIRES * (value >= 1)
            elif own["below"] >= own["rows_to_clear"] + for_its_age:
                changes[j] = CLEARS
            elif own["graver"] > LONGEST_GLITCH + 1 and value >= 1:
                changes[j] = WORSENS
            changed |= changes[j] > 0
        if changed:
            return t + 1, changes
    return len(score), changes
