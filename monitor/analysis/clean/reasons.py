"""Why a reading does not simply pass, and the QARTOD flag that each reason gives."""

from enum import IntEnum

import numpy as np

PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING = 1, 2, 3, 4, 9


class Reason(IntEnum):
    NONE = 0
    TOO_FEW = 1
    STRAY_TIME = 2
    IGNORED = 3
    VISIT = 4
    CALIBRATION = 5
    OFFSET = 6
    DRIFT = 7
    GAIN = 8
    CLOCK = 9
    NOISE = 10
    SLUGGISH = 11
    ASTRAY = 12
    SPIKE = 13
    FROZEN = 14
    DROPOUT = 15
    IMPOSSIBLE = 16
    RANGE = 17
    SOURCE = 18
    MISSING = 19


WORDS = ("", *(reason.name.lower() for reason in list(Reason)[1:]))
_FIRSTS = {Reason.NONE: PASS, Reason.TOO_FEW: NOT_EVALUATED, Reason.CALIBRATION: SUSPECT, Reason.SPIKE: FAIL}
FLAGS = np.array([_FIRSTS[max(first for first in _FIRSTS if first <= one)] for one in Reason], np.uint8)
"""By reason."""
FLAGS[Reason.MISSING] = MISSING
