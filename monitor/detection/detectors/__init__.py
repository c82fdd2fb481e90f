"""Detectors turn errors into named, scale-free statistics. A new one is a file here and an entry in `detectors`."""

from collections.abc import Sequence

from monitor.detection.detectors import glitches, granger_errors, jumps, level, never_moved, repeats, steps, texture
from monitor.detection.detectors.protocol import Detector
from monitor.detection.detectors.river_scores import river_detector

LEARNED = (level.DETECTOR, jumps.DETECTOR, steps.DETECTOR, texture.DETECTOR, repeats.DETECTOR, granger_errors.DETECTOR)
"""Those whose statistics the score has weights for. Any other's statistics are scores as they are: an alert takes 1."""

STATISTICS = tuple(name for detector in LEARNED for name in detector.names)


def detectors(river: Sequence[str]) -> tuple[Detector, ...]:
    return (*LEARNED, glitches.DETECTOR, never_moved.DETECTOR, *map(river_detector, river))
