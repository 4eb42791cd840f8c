"""The fence between a user's matrix and kernels that check no bounds."""

import numpy as np
import pytest
from scipy import sparse

from taxolearn._arrays import sets
from taxolearn._arrays.rows import as_rows

DENSE = np.array([[0, 0, 0], [1.5, 0, 2], [0, 0, 0], [0, 3, 4], [0, 0, 0]])


@pytest.mark.parametrize("seed", range(40))
def test_any_spelling_of_a_matrix_gives_the_same_rows(seed):
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *rng.integers(3, size=3)])
    entries = (
        rng.choice([0, 1.0, -1.0, 2.5], starts[-1], p=[0.1, 0.3, 0.3, 0.3]),
        rng.integers(4, size=starts[-1]),
    )
    matrix = sparse.csr_array((*entries, starts), (3, 4))
    found, expected = as_rows(matrix), sparse.csr_array(matrix.toarray())
    assert found.starts.tolist() == expected.indptr.tolist()
    assert found.columns.tolist() == expected.indices.tolist()
    assert found.values.tolist() == expected.data.tolist()


@pytest.mark.parametrize(
    ("part", "at", "value"),
    [
        ("indices", 3, 3),
        ("indices", 0, -1),
        ("indices", 3, 2**32 + 2),
        ("indptr", 0, 1),
        ("indptr", 2, 3),
        ("indptr", 2, 9),
        ("indptr", 1, -1),
        ("indptr", 5, 9),
        ("data", 2, np.nan),
        ("data", 2, -1e39),
    ],
)
def test_a_damaged_matrix_is_refused(part, at, value):
    matrix = sparse.csr_array(DENSE)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    getattr(matrix, part)[at] = value
    with pytest.raises(ValueError, match="row 3" if part == "data" else "damaged"):
        as_rows(matrix)


@pytest.mark.parametrize("sizes", [(0, 0), (0, 5), (5, 0), (300, 200)])
def test_sets_of_keys_are_numpys(sizes):
    rng = np.random.default_rng(0)
    keys, others = (rng.integers(-200, 200, size) << 55 for size in sizes)
    np.testing.assert_array_equal(sets.distinct(keys), np.unique(keys))
    np.testing.assert_array_equal(sets.is_among(keys, others), np.isin(keys, others))
    np.testing.assert_array_equal(sets.without(keys, others), np.setdiff1d(keys, others))
