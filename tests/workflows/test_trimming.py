import numpy as np
import pytest
from support import topic_texts

from taxolearn import TextClassifier, TreeClassifier
from taxolearn._features.ngrams import KIND_MASK, WORD
from taxolearn._workflows.trimming import without_unused_features


@pytest.mark.parametrize("preset", ["fast", "default"])
def test_only_unused_ngrams_go_and_the_rest_keep_their_weights(preset, monkeypatch):
    monkeypatch.setattr("taxolearn._workflows.train.without_unused_features", lambda model: model)
    monkeypatch.setattr("taxolearn._rerank.precedents._ENTRIES", 2)
    texts, labels = topic_texts(300)
    X = {"size": np.arange(300) % 7, "text": texts}
    whole = TextClassifier(preset=preset, estimator=TreeClassifier(prune=0.6)).fit(X, labels)._model
    small = without_unused_features(whole)
    before, after = (model.features.blocks[1].keys for model in (whole, small))
    kept = np.append(True, np.isin(before, after))
    assert not kept.all()
    assert kept[1:][before & KIND_MASK == WORD].all()
    old, new = (model.scorer.blocks.matrix(model.features.width).toarray() for model in (whole, small))
    assert (old[:, kept] == new).all()
    assert not old[:, ~kept].any()
    if preset == "default":
        old, new = (np.diff(model.precedents.posting_starts) for model in (whole, small))
        assert (old[kept] == new).all()
