"""Splitting many series into groups of bounded size, with related series kept together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from connectors.core.series import Series

GROUP_SIZE = 64
_NEIGHBOURS = 6
_SLAB = 1024


def movements(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """Each column's changes from row to row, scaled so that dot products are correlations."""
    change = np.nan_to_num(np.diff(values, axis=0, prepend=values[:1]))
    change -= change.mean(axis=0)
    return (change / np.maximum(np.linalg.norm(change, axis=0), 1e-300)).astype(np.float32)


def split(series: Sequence[Series], values: NDArray[np.float64], given: Sequence[tuple[int, int]]) -> list[list[int]]:
    """Positions in `series`, in groups. The `given` pairs are joined and then the closest, while there is room."""
    names = [one.name for one in series]
    if len(names) <= GROUP_SIZE:
        return [list(range(len(names)))]
    members = {i: [i] for i in range(len(names))}
    home = list(range(len(names)))
    for a, b in (*given, *_close_pairs([one.device for one in series], values)):
        large, small = sorted((home[a], home[b]), key=lambda i: -len(members[i]))
        if large != small and len(members[large]) + len(members[small]) <= GROUP_SIZE:
            for i in members[small]:
                home[i] = large
            members[large] += members.pop(small)
    groups: list[list[int]] = []
    for part in sorted(members.values(), key=lambda part: min(names[i] for i in part)):
        if groups and len(groups[-1]) + len(part) <= GROUP_SIZE:
            groups[-1] += part
        else:
            groups.append(part)
    return [sorted(group) for group in groups]


def _close_pairs(devices: Sequence[str], values: NDArray[np.float64]) -> list[tuple[int, int]]:
    """Pairs that move together beyond chance or share a device, closest first."""
    moves = movements(values)
    chance = float(np.sqrt(2 * np.log(len(devices) * 20) / len(values)))
    pairs: list[tuple[float, int, int]] = []
    for start in range(0, len(devices), _SLAB):
        slab = moves[:, start : start + _SLAB].T
        closeness = np.abs(slab @ moves)
        for lag in (1, 2, 3):
            np.maximum(closeness, np.abs(slab[:, lag:] @ moves[:-lag]), out=closeness)
        nearest = np.argpartition(-closeness, _NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
        best = np.take_along_axis(closeness, nearest, axis=1)
        pairs += [(float(best[i, k]), start + int(i), int(nearest[i, k])) for i, k in np.argwhere(best > chance)]
    # A shared device counts for less than any measured likeness, but for more than nothing.
    previous: dict[str, int] = {}
    for i, device in enumerate(devices):
        if device:
            pairs.append((chance, previous.get(device, i), i))
            previous[device] = i
    return [(a, b) for _, a, b in sorted(pairs, key=lambda pair: -pair[0])]
