"""Small fitted estimators with every part of model format 2, and the answers that they must go on giving.

Running this file stores them in tests/release/VERSION. They are never stored again.
"""

import gzip
import json
import pickle
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import release_cases
from release_cases import TAXONOMY, matrix, table, text_classifier, texts
from sklearn.linear_model import LogisticRegression
from toy_encoders import tiny_transformer

import taxolearn
from taxolearn import Taxonomy, TextClassifier
from taxolearn._methods.network import learner
from taxolearn.baselines import PerParentClassifier

FOLDER = Path(__file__).with_name("release")


def strays(n_rows, seed):
    words, labels = texts(n_rows, seed)
    return words, ["other" if label == "g1.2" else label for label in labels]


def vectors(n_rows, seed):
    X, labels = matrix(n_rows, seed)
    return {"text": texts(n_rows, seed)[0], "vector": list(X.toarray())}, labels


def checkers(n_rows, seed):
    X = np.random.default_rng(seed).normal(size=(n_rows, 4)) * [1, 10, 100, 1000]
    return X, [f"g{int(a * b > 0)}.{int(c * d > 0)}" for a, b, c, d in X]


def names_alone(words, labels):
    parents = {node: TAXONOMY.parents(node) for node in TAXONOMY}
    return TextClassifier(Taxonomy(parents, names=dict(zip(labels, words, strict=True)))).fit([], [])


def migrated(*_rows):
    return taxolearn.load(FOLDER / "0.1.0" / "text.model")


def updated_matrix(X, labels):
    model = text_classifier().fit(X, labels)
    model.update(*matrix(5, 1), earlier=(X, labels))
    return model


def updated(words, labels):
    model = text_classifier().fit(words, labels)
    other = "g0.1" if labels[0] == "g0.0" else "g0.0"
    model.update([words[0], "quince jam"], [other] * 2, earlier=(words, labels))
    return model


def networks(X, y):
    with patch.multiple(learner, _HIDDEN=(24, 12), _LEAST_STEPS=600):
        return TextClassifier(TAXONOMY, preset="best").fit(X, y)


def fine_tuned(words, labels):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        encoder = tiny_transformer("bert", sorted(set(" ".join(words).split())), width=8)
        with patch("huggingface_hub.cached_assets_path", lambda *_: Path(folder)):
            model = text_classifier(encoder=encoder, fine_tune=True).fit(words, labels)
    object.__setattr__(model._model.features.embedding, "name", encoder)  # without the folder's path
    return model


def as_before(name, *_rows):
    return release_cases.fitted(name)


CASES = {
    name: (partial(as_before, name), release_cases.CASES[name][1])
    for name in ("file", "counts", "tree-indicator", "linear-mmr", "kernel-mmr", "ecoc", "hsvm")
} | {
    "fast": (lambda *rows: TextClassifier(TAXONOMY, preset="fast").fit(*rows), texts),
    "second-stage": (lambda *rows: TextClassifier(second_stage=True, none_label="other").fit(*rows), strays),
    "no-texts": (lambda *rows: text_classifier(second_stage=True, keep_texts=False).fit(*rows), table),
    "names-alone": (names_alone, texts),
    "migrated": (migrated, texts),
    "updated": (updated, texts),
    "updated-matrix": (updated_matrix, matrix),
    "vectors": (lambda *rows: text_classifier().fit(*rows), vectors),
    "networks": (networks, checkers),
    "fine-tuned": (fine_tuned, texts),
    "per-parent": (
        lambda *rows: PerParentClassifier(TAXONOMY, estimator=LogisticRegression()).fit(*rows),
        matrix,
    ),
}
ONLY_PICKLED = {"per-parent"}


def answers(model, name):
    X = CASES[name][1](12, 2)[0]
    found = {
        "top_k": [part.tolist() for part in model.predict_top_k(X, 3)],
        "subtrees": model.predict_subtree_proba(X).tolist(),
    }
    if name not in ("names-alone", "per-parent"):
        found["decide"] = model.decide(X, 0.8, k=2).tolist()
        found["guaranteed"] = model.promise(0.8).guaranteed
    return json.loads(json.dumps(found, default=np.generic.item))


def store(folder):
    folder.mkdir()
    expected = {}
    for name, (fit, data) in CASES.items():
        model = fit(*data(400, 0))
        if name not in ONLY_PICKLED:
            model.save(folder / f"{name}.model")
        expected[name] = answers(model, name)
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(model), mtime=0))
    (folder / "answers.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    store(FOLDER / taxolearn.__version__)
