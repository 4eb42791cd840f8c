"""TreeClassifier on the matrices and labels that trip other libraries."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from support import grid_taxonomy, topic_matrix, topic_texts

from taxolearn import Taxonomy, TreeClassifier

X, Y = topic_matrix(2500, 12, 15, noise=0.2)
NEW, NEW_Y = topic_matrix(200, 12, 15, noise=0.2, seed=1)
TAXONOMY = grid_taxonomy(12, 15)


@pytest.fixture(scope="module")
def model():
    return TreeClassifier(TAXONOMY).fit(X, Y)


def separable(labels, copies=6):
    """Rows with one feature for each label."""
    return sparse.csr_array(np.tile(np.eye(len(labels), 20), (copies, 1))), list(labels) * copies


@pytest.mark.parametrize("tree", ["auto", "taxonomy", "kmeans", "flat"])
@pytest.mark.parametrize("n_trees", [1, 3])
def test_every_tree_learns_and_all_its_answers_agree(tree, n_trees):
    model = TreeClassifier(TAXONOMY, tree=tree, n_trees=n_trees).fit(X, Y)
    assert model.score(NEW, NEW_Y) > 0.75
    labels, scores = model.predict_top_k(NEW, 30)
    table = model.predict_proba(NEW)
    np.testing.assert_allclose(table.sum(axis=1), 1)
    np.testing.assert_array_equal(labels[:, 0], model.predict(NEW))
    np.testing.assert_array_equal(labels[:, 0], model.classes_[table.argmax(axis=1)])
    np.testing.assert_array_equal(labels[:, :3], model.predict_top_k(NEW, 3)[0])
    np.testing.assert_allclose(scores, -np.sort(-table)[:, :30])


def untidy(matrix):
    """Each entry split in two halves, and the rows' entries reversed."""
    rows = [slice(start, end) for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)]
    indices = np.concatenate([np.tile(matrix.indices[row][::-1], 2) for row in rows])
    values = np.concatenate([np.tile(matrix.data[row][::-1] / 2, 2) for row in rows])
    return sparse.csr_matrix((values, indices, 2 * matrix.indptr), matrix.shape)


def read_only(matrix):
    matrix = matrix.copy()
    matrix.data.flags.writeable = matrix.indices.flags.writeable = matrix.indptr.flags.writeable = False
    return matrix


def wide_indices(matrix):
    return sparse.csr_array(
        (matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)), matrix.shape
    )


@pytest.mark.parametrize(
    "form",
    [
        untidy,
        read_only,
        wide_indices,
        sparse.coo_matrix,
        sparse.csc_array,
        lambda m: m.astype(float),
        lambda m: m.toarray(),
    ],
)
def test_any_form_of_a_matrix_gives_the_same_model_and_is_left_alone(model, form):
    given = form(X)
    before = pickle.dumps(given.data if sparse.issparse(given) else given)
    other = TreeClassifier(TAXONOMY).fit(given, Y)
    np.testing.assert_array_equal(other.predict_proba(form(NEW)), model.predict_proba(NEW))
    assert pickle.dumps(given.data if sparse.issparse(given) else given) == before


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_what_is_not_finite_is_refused_by_row(model, bad):
    rows = NEW.toarray().astype(float)
    rows[7, 3] = bad
    with pytest.raises(ValueError, match="row 7, column 3"):
        model.predict(rows)
    with pytest.raises(ValueError, match="row 7, column 3"):
        TreeClassifier().fit(sparse.csr_array(rows), NEW_Y)


def test_the_wrong_width_and_indices_out_of_range_are_refused(model):
    with pytest.raises(ValueError, match=f"X has 10 features.*{X.shape[1]} features"):
        model.predict(NEW[:, :10])
    damaged = NEW.copy()
    damaged.indices[0] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        model.predict(damaged)


def test_a_frames_columns_are_found_by_name():
    frame = pd.DataFrame(NEW.toarray()).add_prefix("c")
    model = TreeClassifier().fit(frame, NEW_Y)
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(frame))
    with pytest.raises(ValueError, match="lacks the columns 'c0'"):
        model.predict(frame.iloc[:, 1:])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1000, 0), (1e-4, 0), (1, 500)])
def test_dense_features_need_no_scaling(scale, shift):
    pixels, digits = load_digits(return_X_y=True)
    pixels = pixels * scale + shift
    assert TreeClassifier().fit(pixels[::2], digits[::2]).score(pixels[1::2], digits[1::2]) > 0.92


def test_k_past_the_labels_is_padded_and_a_batch_equals_its_rows():
    model = TreeClassifier(TAXONOMY, tree="taxonomy", beam=1).fit(X, Y)
    labels, scores = model.predict_top_k(NEW[:9], 500)
    assert labels.shape == scores.shape == (9, 500)
    assert set(labels[:, 15:].ravel()) == {None}
    assert not scores[:, 15:].any()
    np.testing.assert_allclose(model.predict_proba(NEW[:9]).sum(axis=1), 1)
    for row in range(9):
        alone = model.predict_top_k(NEW[[row]], 500)
        assert (alone[0][0].tolist(), alone[1][0].tolist()) == (labels[row].tolist(), scores[row].tolist())


def test_a_very_sure_row_has_a_probability_of_at_most_one(model):
    scores = model.predict_top_k(NEW * 1e4, 2)[1]
    assert 0.99 < scores.max() <= 1


def test_no_rows_give_no_answers(model):
    assert model.predict_top_k(NEW[:0], 3)[0].shape == (0, 3)
    assert len(model.predict(NEW[:0])) == 0


def test_rows_times_labels_above_two_to_the_31():
    n = 50_000
    model = TreeClassifier(n_jobs=2).fit(sparse.eye_array(n, 30_000_000, format="csr"), np.arange(n))
    assert model.score(sparse.eye_array(n, 30_000_000, format="csr"), np.arange(n)) > 0.9


@pytest.mark.parametrize("tree", ["taxonomy", "kmeans", "flat"])
def test_uneven_depth_inner_labels_twin_names_and_two_parents(tree):
    edges = [("tools", "t-other"), ("toys", "y-other"), ("tools", "saws"), ("saws", "jig"), ("toys", "jig")]
    edges += [("toys", "empty"), (None, "Home & Garden")]
    taxonomy = Taxonomy.from_edges(edges, names={"t-other": "Other", "y-other": "Other"})
    rows, labels = separable(["t-other", "y-other", "jig", "tools", "Home & Garden"])
    model = TreeClassifier(taxonomy, tree=tree).fit(rows, labels)
    assert model.predict(rows).tolist() == labels
    assert model.predict_proba(rows).max(axis=1).min() > 0.9
    assert sorted(model.predict_top_k(rows, 5)[0][0]) == sorted(set(labels))
    below = pd.DataFrame(model.predict_subtree_proba(rows), columns=taxonomy.ids)
    exact = pd.DataFrame(model.predict_proba(rows), columns=model.classes_)
    np.testing.assert_allclose(below["tools"], exact["tools"] + exact["t-other"] + exact["jig"])
    np.testing.assert_allclose(below["toys"], exact["y-other"] + exact["jig"])


def test_integer_labels_find_the_ids_that_spell_them():
    rows, labels = separable([11, 12, 21])
    model = TreeClassifier(Taxonomy.from_edges([("1", "11"), ("1", "12"), ("2", "21")]), tree="taxonomy")
    assert model.fit(rows, labels).predict(rows).tolist() == labels
    assert model.predict(rows, within=2).tolist() == [21] * 18


def test_an_unknown_label_is_named_with_its_nearest_ids():
    with pytest.raises(ValueError, match=r"'g1\.77'.*Nearest.*'g1\.7'"):
        TreeClassifier(TAXONOMY).fit(*separable(["g0.1", "g1.77"]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [["only"], list("abcdefgh")])
def test_one_class_or_one_row_a_class(labels):
    rows, labels = separable(labels, copies=1)
    assert TreeClassifier(n_trees=2).fit(rows, labels).predict(rows).tolist() == labels


def test_predictions_take_the_form_of_the_labels():
    rows, sets = separable([{"a"}, {"a", "b"}, set(), {"c"}])
    lists = [sorted(labels) for labels in sets]
    marks = np.array([[name in labels for name in "abc"] for labels in sets], np.int8)
    assert TreeClassifier().fit(rows, sets).predict(rows) == sets
    assert TreeClassifier().fit(rows, pd.Series(lists)).predict(rows) == lists
    dense = TreeClassifier().fit(rows, marks)
    np.testing.assert_array_equal(dense.predict(rows), marks, strict=True)
    assert dense.classes_.tolist() == [0, 1, 2]
    named = TreeClassifier().fit(rows, sparse.csr_array(marks), classes=["z", "y", "x"])
    np.testing.assert_array_equal(named.predict(rows).toarray(), marks)
    assert named.predict_top_k(rows[[3]], 1)[0].tolist() == [["x"]]
    assert named.predict_proba(rows[[2]]).max() < 0.2


@pytest.mark.parametrize("bad", [None, "", float("nan"), pd.NA])
def test_a_missing_label_is_refused_by_row(bad):
    with pytest.raises(ValueError, match="row 1"):
        TreeClassifier().fit(np.eye(3), ["a", bad, "b"])


def test_weights_tip_a_tie_and_a_zero_weight_drops_a_row():
    rows, labels = np.ones((4, 1)), ["a", "a", "a", "b"]
    assert TreeClassifier().fit(rows, labels, sample_weight=[1, 1, 1, 9]).predict(rows[:1]) == "b"
    assert TreeClassifier(class_weight={"b": 9}).fit(rows, labels).predict(rows[:1]) == "b"
    balanced = TreeClassifier(class_weight="balanced").fit(rows, labels).predict_proba(rows[:1])
    assert balanced[0, 0] == pytest.approx(0.5, abs=0.2)
    keep = np.arange(len(Y)) % 9 > 0
    weighted, dropped = TreeClassifier().fit(X, Y, keep), TreeClassifier().fit(X[keep], Y[keep])
    np.testing.assert_array_equal(weighted.predict_proba(NEW), dropped.predict_proba(NEW))


@pytest.mark.parametrize(
    "option",
    [
        {"tree": "oak"},
        {"n_trees": 0},
        {"beam": 0},
        {"beam": 1.5},
        {"C": 0},
        {"prune": -1},
        {"n_jobs": 0},
        {"class_weight": "x"},
    ],
)
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        TreeClassifier(**option).fit(NEW, NEW_Y)


def test_restricting_to_and_away_from_subtrees(model):
    labels, scores = model.predict_top_k(NEW, 20, within=["g1", "g2.3"], outside="g1.0")
    assert set(labels[:, :15].ravel()) == {"g2.3", *(f"g1.{leaf}" for leaf in range(1, 15))}
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    with pytest.raises(ValueError, match="leaves none"):
        model.predict(NEW, within="g1", outside="g1")


def test_grid_search_over_a_pipeline_with_label_lists():
    texts, labels = topic_texts(300)
    pipeline = make_pipeline(TfidfVectorizer(), TreeClassifier())
    search = GridSearchCV(pipeline, {"treeclassifier__C": [1e-4, 1]}, cv=KFold(3)).fit(
        texts, [[x] for x in labels]
    )
    assert search.best_params_ == {"treeclassifier__C": 1}
