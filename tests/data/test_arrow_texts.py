"""Columns in Arrow's buffers, against plain lists."""

import pickle

import numpy as np
import pytest

from taxolearn._data.batch import Batch
from taxolearn._data.characters import characters
from taxolearn._data.keys import batch_keys
from taxolearn._data.schema import Schema
from taxolearn._data.texts import Texts, coded, may_equal


def test_a_slice_travels_to_a_worker_without_the_rest_of_its_column():
    texts = [f"row number {number}" for number in range(10_000)]
    sent = pickle.dumps(Batch({"text": Texts.of(texts)}).take(slice(5000, 5010)))
    assert list(pickle.loads(sent).texts("text")) == texts[5000:5010]
    assert len(sent) < 2000


@pytest.mark.parametrize("texts", [[], [""], ["", ""], ["", "é", "", "é"]])
def test_no_texts_and_empty_texts_behave_as_in_a_list(texts):
    schema, whole = Schema({"text": "text"}), Texts.of(["before", *texts, "after"])
    sliced, taken = whole[1:-1], whole.take(np.arange(1, len(texts) + 1))
    for column in (Texts.of(texts), sliced, taken, pickle.loads(pickle.dumps(sliced))):
        assert list(column) == list(column.composed()) == list(coded(column)) == texts
        assert may_equal(column, "").tolist() == [text == "" for text in texts]
        np.testing.assert_equal(characters(column), characters(texts))
        keys = [batch_keys(schema, Batch({"text": each})).tolist() for each in (column, texts)]
        assert keys[0] == keys[1]
