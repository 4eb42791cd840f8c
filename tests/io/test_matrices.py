"""LIBSVM and NumPy files."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from taxolearn._io.batches import read_batches
from taxolearn._io.examples import read_examples
from taxolearn._io.formats import libsvm
from taxolearn._runtime.errors import InputError

values = st.tuples(st.floats(-1e30, 1e30), st.sampled_from(["{!r}", "{:+.3f}", "{:.8E}", "{:.25f}"]))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.dictionaries(st.integers(0, 50), values, min_size=1), min_size=1, max_size=5))
def test_libsvm_agrees_with_scikit_learn(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.svm"
    pairs = (" ".join(f"{i}:{form.format(x)}" for i, (x, form) in sorted(row.items())) for row in rows)
    path.write_text("\n".join(f"{label} {text}" for label, text in enumerate(pairs)))
    X, y = load_svmlight_file(path, zero_based=True)
    examples = read_examples(path)
    np.testing.assert_allclose(examples.X.toarray(), X.toarray(), rtol=1e-7, atol=1e-37)
    assert examples.y == [str(int(label)) for label in y]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("019:.e-+, \t\r\n#qid", max_size=20))
def test_any_libsvm_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "noise.svm"
    path.write_bytes(f"a 1:1\n{text}".encode())
    try:
        examples = read_examples(path)
    except InputError:
        return
    examples.X.check_format()
    assert examples.X.shape[0] == len(examples.y)


@pytest.mark.parametrize("block", [5, 1000])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_untidy_libsvm(file, monkeypatch, block, newline):
    monkeypatch.setattr(libsvm, "_BLOCK", block)
    text = "# note\n3, 17 2:1 1:2 2:3 \n 1:1\n\n+1 qid:4 0:5 # a:b\nGO:7\n2:1".replace("\n", newline)
    examples = read_examples(file("rows.txt", text))
    assert examples.y == [["3", "17"], [], ["1"], ["GO:7"], []]
    assert examples.X.toarray().tolist() == [[0, 2, 4], [0, 1, 0], [5, 0, 0], [0, 0, 0], [0, 0, 1]]
    assert examples.lines == [2, 3, 5, 6, 7]


def test_a_header_is_three_plain_integers(file):
    assert read_examples(file("a.txt", "3 9 4\n0,1 1:1\n\n2 3:1\n")).X.shape == (3, 9)
    assert read_examples(file("b.txt", "2 1:1 4:1\n3 2:1\n")).X.shape == (2, 5)


def test_later_files_keep_their_columns(file):
    schema = read_examples(file("train.svm", "a 0:1 2:1\nb 1:1")).schema
    assert read_examples(file("test.svm", "a 1:7"), schema=schema).X.toarray().tolist() == [[0, 7, 0]]
    (batch,) = read_batches(file("new.svm", "2:7 99999999:1"), schema)
    assert batch.X.toarray().tolist() == [[0, 0, 7]]


def test_document_numbers_are_dropped(file):
    path = file("a.txt", "".join(f"{n % 2} 0:{n + 1} {500 + n}:2\n" for n in range(30)))
    examples = read_examples(path)
    assert examples.X.nnz == 30
    assert read_examples(file("b.txt", "1 0:77 500:1"), schema=examples.schema).X.nnz == 1
    assert read_examples(path, feature_zero="keep").X.nnz == 60


@pytest.mark.parametrize("token", ["1:nan", "1:1e99", "1:", "-1:2", "1:2x", "x", "1:1,5", f"{10**30}:1"])
def test_bad_features_name_their_line(file, token):
    with pytest.raises(InputError, match="line 2"):
        read_examples(file("a.svm", f"a 1:1\nb {token} 3:1\n"))


def test_numpy_files(tmp_path, file):
    X = np.arange(4.0).reshape(2, 2)
    np.savez(tmp_path / "both.npz", X=X, y=[[1, 1], [0, 1]])
    assert read_examples(tmp_path / "both.npz").y == [["0", "1"], ["1"]]
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", ["a", "b"])
    sparse.save_npz(tmp_path / "X.npz", sparse.csc_array(X))
    for matrix, labels in (("X.npy", tmp_path / "y.npy"), ("X.npz", file("y.txt", "a\nb\n"))):
        examples = read_examples(tmp_path / matrix, label_file=labels)
        assert (examples.X.sum(), examples.y) == (6, ["a", "b"])
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    for name, message in (("X.npy", "--label-file"), ("objects.npy", "cannot read")):
        with pytest.raises(InputError, match=message):
            read_examples(tmp_path / name)
