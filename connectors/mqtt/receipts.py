"""Which messages are stored although the broker may not know it yet.

After a crash or a broken link the broker sends those again. One without a time of its own would become a second
reading, so each batch's receipts are stored in its transaction, and forgotten once the broker has shown that it got
the acknowledgements.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence

RECEIPTS = "unacknowledged/"
"""Starts the key of each batch's cursor."""


class Receipts:
    def __init__(self, cursors: Mapping[str, str]) -> None:
        self._batches: dict[int, Sequence[int]] = {
            int(key.removeprefix(RECEIPTS)): [receipt for (receipt,) in struct.iter_unpack("<Q", b64decode(text))]
            for key, text in cursors.items()
            if key.startswith(RECEIPTS)
        }
        self._batch_of = {receipt: number for number in sorted(self._batches) for receipt in self._batches[number]}
        self._changes: dict[str, str | None] = {}
        self.number = max(self._batches, default=0) + 1
        """Of the open batch."""
        self.open: list[int] = []

    def add(self, receipt: int) -> bool:
        """Whether such a message was taken before."""
        known = receipt in self._batch_of
        self._batch_of[receipt] = self.number
        self.open.append(receipt)
        return known

    def seal(self) -> dict[str, str | None]:
        """Close the open batch. Returns the cursors to store with it."""
        if self.open:
            packed = struct.pack(f"<{len(self.open)}Q", *self.open)
            self._changes[f"{RECEIPTS}{self.number}"] = b64encode(packed).decode()
            self._batches[self.number] = self.open
        changes, self._changes, self.open = self._changes, {}, []
        self.number += 1
        return changes

    def forget(self, through: int) -> None:
        """The broker will not send the batches up to this number again."""
        for number in [number for number in self._batches if number <= through]:
            self._changes[f"{RECEIPTS}{number}"] = None
            for receipt in self._batches.pop(number):
                if self._batch_of.get(receipt) == number:
                    del self._batch_of[receipt]
