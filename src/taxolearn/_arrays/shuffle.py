"""Seeded randomness that does not depend on which thread asks."""

import hashlib

import numpy as np

from taxolearn._runtime.jit import kernel


def derive_seed(*parts: int) -> int:
    """Hash some numbers into a 32-bit seed."""
    digest = hashlib.blake2b(",".join(map(str, parts)).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little")


@kernel
def shuffle(order: np.ndarray, count: int, seed: int) -> None:
    """Shuffle order[:count] in place.

    It is Fisher-Yates, drawing on the high bits of Knuth's 64-bit congruential generator.
    """
    state = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15)
    for last in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (state >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]
