"""Each series' device and quantity, read from the names where no source or setting has said. Only this parses names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from connectors.core.series import Series

_SEPARATORS = re.compile(r"[^\w.]+|_|(?<!\d)\.|\.(?!\d)")


def identified(series: Sequence[Series]) -> list[Series]:
    """`series`, each with a device and a quantity.

    The result does not depend on the style: `weir/level`, `weir_level` and `barn/sensor/weir/level/state` give the same
    pairs. A name with a single telling word is a quantity with no device, and nothing is assumed about it.
    """
    names = [_words(one.name) for one in series]
    words = _without_shared_ends(names)
    heads = Counter(own[:cut] for own in words for cut in range(1, len(own)))
    tails = Counter(own[cut:] for own in words for cut in range(1, len(own)))
    shared_tail = len(names) > 1 and len({own[-1:] for own in names}) == 1
    found = []
    for one, name, own in zip(series, names, words, strict=True):
        if len(own) > 1:
            # The cut that the most other names agree with. Of equals, the one at the last slash, or else the first.
            last_part = _words(one.name.rpartition("/")[2])
            cut = max(range(1, len(own)), key=lambda at: (heads[own[:at]] * tails[own[at:]], own[at:] == last_part))
            device, quantity = own[:cut], own[cut:]
        else:
            device, quantity = (own, name[-1:]) if shared_tail else ((), own)
        found.append(replace(one, device=one.device or "_".join(device), quantity=one.quantity or "_".join(quantity)))
    return found


def _words(name: str) -> tuple[str, ...]:
    return tuple(filter(None, _SEPARATORS.split(name.lower())))


def _without_shared_ends(names: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Without the leading and trailing words that all have, down to two words at the front and one at the back."""
    words = list(names)
    while len(words) > 1 and min(map(len, words)) > 1 and len({own[-1] for own in words}) == 1:
        words = [own[:-1] for own in words]
    fewest = 1 if words != list(names) else 2
    while len(words) > 1 and min(map(len, words)) > fewest and len({own[0] for own in words}) == 1:
        words = [own[1:] for own in words]
    return words
