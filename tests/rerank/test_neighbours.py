import numpy as np
import pytest
from support import grid_taxonomy, topic_texts

from taxolearn import Taxonomy, TextClassifier
from taxolearn._data.ledger import Ledger
from taxolearn._rerank import neighbours, precedents
from taxolearn._rerank.precedents import StoredSketches, collect_precedents
from taxolearn._workflows.train import Training, complete_corpus


def stored(texts, labels, taxonomy=None):
    plan, corpus = TextClassifier(taxonomy, calibrated=False)._plan(texts).read(texts, labels)
    corpus = complete_corpus(plan, corpus)
    model = Training.of(plan, corpus, 1).model()
    return model, collect_precedents(
        model.features, corpus, model.features.rows(corpus.batch, 1).take, 1, keep_texts=True
    )


def unit_rows(model, kept, texts, view):
    X = model.features.transform(model.read(texts))[0].matrix.toarray() * (kept.views == view)
    return X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_measures_equal_dense_cosines(seed):
    texts, labels = topic_texts(150, seed=seed)
    texts = [" ".join(text.split()[:3]) for text in texts]  # short enough to be stored whole
    model, kept = stored(texts, labels, grid_taxonomy(4, 5))
    queries, rng = [*topic_texts(8, seed=9)[0], ""], np.random.default_rng(seed)
    candidates = np.array([[*rng.permutation(len(model.labels))[:4], -1] for _ in queries], np.int32)
    found = neighbours.measure(kept.store, model.features.transform(model.read(queries))[0], candidates)
    assert not found[:, -1].any()
    for view in range(kept.n_views):
        Q = unit_rows(model, kept, queries, view)
        for (row, rank), label in np.ndenumerate(candidates[:, :-1]):
            own = {text for text, y in zip(texts, labels, strict=True) if y == model.labels.ids[label]}
            R = unit_rows(model, kept, sorted(own), view)
            best = [*np.sort(R @ Q[row])[::-1], 0, 0][:3]
            centroid = R.sum(axis=0) @ Q[row] / np.linalg.norm(R.sum(axis=0))
            cover = (Q[row] ** 2)[R.any(axis=0)].sum()
            wanted = [
                neighbours.FIRST,
                neighbours.SECOND,
                neighbours.THIRD,
                neighbours.CENTROID,
                neighbours.COVER,
            ]
            assert found[row, rank, view, wanted] == pytest.approx([*best, centroid, cover], abs=0.01)


def test_names_and_ancestors_count_as_evidence_but_not_as_examples():
    names = {"food": "Food makers", "bread": "Bakeries", "beer": "Breweries"}
    model, kept = stored(
        ["rye loaves", "pale ale"],
        ["bread", "beer"],
        Taxonomy.from_edges([("food", "bread"), ("food", "beer")], names=names),
    )
    X = model.features.transform(model.read(["bakeries"]))[0]
    candidates = np.array([[model.labels.numbers["bread"], model.labels.numbers["beer"]]], np.int32)
    named = neighbours.measure(kept.store, X, candidates)[0, :, 0, neighbours.NAMED]
    assert named == pytest.approx([1, 0], abs=0.01)
    rows = neighbours.nearest(kept.store, X, candidates, 4)[0][0]
    assert {kept.text(row) for row in rows[rows >= 0]} <= {"rye loaves", "pale ale"}


def test_a_label_keeps_a_bounded_number_of_distinct_rows_and_the_latest(monkeypatch):
    monkeypatch.setattr(precedents, "_MOST_FOR_A_LABEL", 4)
    texts = [f"apple {n}" for n in range(9)] + ["pear", "PEAR", "pear "]
    _, kept = stored(texts, ["a"] * 9 + ["p"] * 3)
    assert [kept.text(row) for row in range(5)][:4] == ["apple 8", "apple 7", "apple 6", "apple 5"]
    assert np.diff(kept.row_starts).tolist() == [4, 1]


def test_known_rows_are_not_encoded_again_and_give_the_same_store():
    texts, labels = topic_texts(200, noise=0.6)
    plan, corpus = TextClassifier(grid_taxonomy(4, 5), calibrated=False)._plan(texts).read(texts, labels)
    corpus, asked = complete_corpus(plan, corpus), []
    features, earlier = Training.of(plan, corpus, 1).model().features, corpus.take(np.arange(190))
    X = features.rows(corpus.batch, 1)
    before = collect_precedents(features, earlier, features.rows(earlier.batch, 1).take, 1, keep_texts=True)
    known = StoredSketches.of(before, Ledger.of(earlier), np.arange(X.width, dtype=np.uint32), X.width)
    found = collect_precedents(
        features, corpus, lambda rows: asked.extend(rows) or X.take(rows), 1, keep_texts=True, known=known
    )
    whole = collect_precedents(features, corpus, X.take, 1, keep_texts=True)
    assert asked == list(range(190, 200))
    for name in ("postings", "posting_starts", "roles", "texts"):
        np.testing.assert_array_equal(getattr(found, name), getattr(whole, name))
    np.testing.assert_allclose(found.sum_lengths, whole.sum_lengths, rtol=0.01)
