"""Compiled text features against scikit-learn's vectorizer."""

import unicodedata
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize
from support import topic_texts

from taxolearn._data import characters
from taxolearn._data.batch import Batch
from taxolearn._features.ngrams import Recipe
from taxolearn._features.text import TextColumn
from taxolearn._features.vocabulary import KeyTable

RECIPE = Recipe(True, 3, 4)
TRAINING = [*(text[:44] for text in topic_texts(200)[0]), "twice twice over", "ab", ""]


def stems(text):
    return [word[:5] for word in text.split()]


def near(text):
    own = stems(text)
    return [" ".join(sorted([stem, other])) for at, stem in enumerate(own) for other in own[at + 1 : at + 5]]


def pairs(text):
    return [" ".join(pair) for pair in pairwise(["^", *stems(text), "^"])] if text else []


def twin(training, texts):
    fragments = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4)).build_analyzer()
    parts = []
    for analyzer, length in [(str.split, 0.7), (stems, 0.7), (pairs, 0.9), (near, 0.7), (fragments, 1.0)]:
        known = TfidfVectorizer(analyzer=analyzer).fit(training)
        counts = (
            CountVectorizer(analyzer=analyzer, vocabulary=known.vocabulary_).transform(texts).astype(float)
        )
        counts.data = (1 + np.log(counts.data)) * known.idf_[counts.indices] ** 0.5
        parts.append(normalize(counts) * length)
    return normalize(sparse.hstack(parts))


def encode(column, texts):
    return column.transform(Batch({"text": texts}))


def gram(matrix):
    return (matrix @ matrix.T).toarray()


@pytest.mark.parametrize("chunk", [100, 2**19])
def test_rows_match_scikit_learn_up_to_the_order_of_columns(monkeypatch, chunk):
    monkeypatch.setattr(characters, "CHUNK_CHARACTERS", chunk)
    column, rows = TextColumn.fit("text", TRAINING, RECIPE, 2)
    assert column.width == twin(TRAINING, TRAINING).shape[1]
    np.testing.assert_allclose(gram(rows.matrix), gram(twin(TRAINING, TRAINING)), atol=1e-5)
    new = ["Twice unseen, group1w1!", "overs", *topic_texts(20, seed=1)[0]]
    plain = [text.lower().replace(",", "").replace("!", "") for text in new]
    rows, words = encode(column, new)
    np.testing.assert_allclose(gram(rows.matrix), gram(twin(TRAINING, plain)), atol=1e-5)
    assert words[:2].tolist() == [[3, 2], [1, 0]]


@pytest.mark.parametrize(
    ("text", "variant"),
    [
        ("Straße", "STRASSE"),
        ("café", unicodedata.normalize("NFD", "CAFÉ")),
        ("abc 12", "ＡＢＣ\u00a0１２"),
        ("οδός", "ΟΔΌΣ"),
    ],
)
def test_spelling_variants_give_the_same_row(text, variant):
    column, rows = TextColumn.fit("text", [text, "other"], RECIPE, 1)
    np.testing.assert_array_equal(encode(column, [variant])[0].matrix.toarray(), rows.matrix.toarray()[:1])


@pytest.mark.parametrize(
    ("text", "n_words"),
    [("大豆农场", 4), ("हिन्दी भाषा", 2), ("ไทย", 3), ("iPhoneケース", 4), ("a-b_c", 3)],
)
def test_words_in_several_scripts(text, n_words):
    assert encode(TextColumn.fit("text", ["x"], RECIPE, 1)[0], [text])[1][0, 0] == n_words


def test_rare_ngrams_go_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr("taxolearn._features.vocabulary._FEW_FEATURES", 2)
    column, rows = TextColumn.fit("text", ["a b", "a c", "d"], Recipe(False, 0, 0), 1)
    assert column.width == 2  # the word "a" and its stem
    assert np.diff(rows.starts).tolist() == [2, 2, 0]
    np.testing.assert_array_equal(encode(column, ["a b"])[0].values, rows.values[:2])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(max_size=30), min_size=1, max_size=6), st.sampled_from([RECIPE, Recipe(True, 1, 16)]))
def test_any_text_gives_a_unit_or_empty_row_whatever_its_neighbours(texts, recipe):
    column, rows = TextColumn.fit("text", [*texts, "word"], recipe, 1)
    for text, row in zip(texts, rows.matrix.toarray(), strict=False):
        np.testing.assert_array_equal(encode(column, [text])[0].matrix.toarray()[0], row)
        assert np.linalg.norm(row) == pytest.approx(float(row.any()), abs=1e-5)


def test_the_key_table_is_a_dict():
    keys = np.random.default_rng(0).choice(np.random.default_rng(1).integers(1, 2**62, 5000), 20_000)
    table, expected = KeyTable(), {}
    assert table.add(keys).tolist() == [expected.setdefault(key, len(expected)) for key in keys]
    assert table.keys.tolist() == list(expected)
    assert table.find(np.array([keys[0], -5])).tolist() == [0, -1]
