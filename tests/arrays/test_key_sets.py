"""Sets of keys by sorting, against NumPy's own."""

from itertools import product

import numpy as np

from taxolearn._arrays.sets import distinct, is_among, without


def test_sets_agree_with_numpy_even_if_empty():
    rng = np.random.default_rng(0)
    for sizes in product([0, 1, 2, 30], repeat=2):
        keys, others = (rng.integers(-10, 10, size) * 2**59 for size in sizes)
        np.testing.assert_array_equal(distinct(keys), np.unique(keys))
        np.testing.assert_array_equal(is_among(keys, others), np.isin(keys, others))
        np.testing.assert_array_equal(without(keys, others), np.setdiff1d(keys, others))
