"""A hash table from n-gram keys to their positions in a list."""

import numpy as np

from taxolearn._core import simd
from taxolearn._core.jit import inlined, kernel

_AHEAD = 16  # keys whose slots are fetched before they are needed


class KeyTable:
    """Numbers keys in order of arrival. A slot holds a key (never 0) and its number plus one."""

    def __init__(self, keys: np.ndarray | None = None) -> None:
        self._slots = np.zeros((1024, 2), np.int64)
        self._count = 0
        if keys is not None:
            self._resize(2 * len(keys))
            self.add(keys)

    @property
    def keys(self) -> np.ndarray:
        taken = self._slots[self._slots[:, 0] != 0]
        keys = np.empty(self._count, np.int64)
        keys[taken[:, 1] - 1] = taken[:, 0]
        return keys

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key, new or not."""
        numbers = np.empty(len(keys), np.int32)
        done = 0
        while True:
            added, self._count = _number(self._slots, self._count, True, keys[done:], numbers[done:])
            done += added
            if done == len(keys):
                return numbers
            self._resize(4 * len(self._slots))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key, or -1."""
        numbers = np.empty(len(keys), np.int32)
        _number(self._slots, self._count, False, keys, numbers)
        return numbers

    def _resize(self, n_slots: int) -> None:
        keys = self.keys
        self._slots, self._count = np.zeros((1 << max(n_slots - 1, 1023).bit_length(), 2), np.int64), 0
        self.add(keys)


@inlined
def _home(key: int, n_slots: int) -> int:
    return key >> 30 & n_slots - 1


@kernel
def _number(
    slots: np.ndarray, count: int, adding: bool, keys: np.ndarray, numbers: np.ndarray
) -> tuple[int, int]:
    """Stops before the table gets more than half full. Returns the keys done and the new count."""
    for position, key in enumerate(keys):
        simd.prefetch(slots, 2 * _home(keys[min(position + _AHEAD, len(keys) - 1)], len(slots)))
        at = np.uint64(_home(key, len(slots)))
        while slots[at, 0] != key and slots[at, 0] != 0:
            at = np.uint64(np.int64(at) + 1 & len(slots) - 1)
        if adding and slots[at, 0] == 0:
            if 2 * count >= len(slots):
                return position, count
            count += 1
            slots[at, 0], slots[at, 1] = key, count
        numbers[position] = slots[at, 1] - 1
    return len(keys), count
