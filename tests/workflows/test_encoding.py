"""Which encoder a plan takes, and how a fine-tuned one is calibrated."""

import sys

import numpy as np
import pytest
from support import run, topic_texts, write
from toy_encoders import lookup_encoder

from taxolearn import TextClassifier
from taxolearn._data.batch import Batch
from taxolearn._features.embedding import _VECTORS, Embedding
from taxolearn._features.encoders.loading import ENGLISH, LARGE_ENGLISH
from taxolearn._runtime.errors import InputError
from taxolearn._workflows import encoders


@pytest.mark.parametrize(
    ("settings", "n_rows", "expected"),
    [
        ({}, 2000, (None, None)),
        ({"encoder": "own"}, 2000, ("own", False)),
        ({"fine_tune": True}, 10, (ENGLISH, True)),
        ({"preset": "best"}, 2000, (ENGLISH, True)),
        ({"preset": "best"}, 1999, (LARGE_ENGLISH, False)),
        ({"preset": "best", "encoder": "own"}, 2000, ("own", True)),
        ({"preset": "best", "fine_tune": False}, 2000, (ENGLISH, False)),
    ],
)
def test_the_preset_fills_in_only_what_is_open(monkeypatch, settings, n_rows, expected):
    monkeypatch.setattr(encoders, "import_pytorch", lambda: None)
    monkeypatch.setattr(encoders, "tunable", lambda _name: None)
    texts = ["selling shoes and repairing them"] * n_rows
    plan = encoders.choose_encoder(*TextClassifier(**settings)._plan(texts).read(texts, ["a"] * n_rows))
    assert (plan.encoder, plan.fine_tune) == expected


def test_best_takes_a_matrix_without_an_encoder():
    X, y = np.tile(np.eye(2), (10, 1)), ["a", "b"] * 10
    assert TextClassifier(preset="best").fit(X, y).score(X, y) == 1
    with pytest.raises(InputError, match="column of text"):
        TextClassifier(fine_tune=True).fit(X, y)


@pytest.mark.parametrize("setting", [{"fine_tune": "yes"}, {"fine_tune_seconds": 0}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))} must"):
        TextClassifier(**setting).fit(*topic_texts(20))


@pytest.mark.parametrize(
    "flags", ["--preset best", "--fine-tune --tune 600", "--fine-tune --encoder no/such"]
)
def test_a_missing_extra_gets_one_line_before_any_download_or_training(folder, monkeypatch, flags):
    monkeypatch.setitem(sys.modules, "torch", None)
    write("rows.csv", **dict(zip(("text", "label"), topic_texts(2000), strict=True)))
    result = run(f"train rows.csv {flags} -o m", 1)
    assert result.stderr.splitlines()[-1].endswith('pip install ".[fine-tune]"')
    assert "The encoder is" not in result.stderr


def test_an_encoder_that_has_learned_noise_by_heart_earns_no_confidence(monkeypatch):
    rng = np.random.default_rng(0)
    texts, labels = [f"row{n}" for n in range(2000)], rng.integers(3, size=2000)

    knowing = np.eye(3, dtype=np.float32)[labels]

    def tuned(_name, columns, batch, *_, held_out, **__):
        blind, embedding = knowing.copy(), Embedding(columns, "", "", np.zeros(3, np.float32))
        blind[held_out] = rng.permutation(blind[held_out])
        return [(embedding, Batch(batch.columns | {_VECTORS: each})) for each in (blind, knowing)]

    monkeypatch.setattr(Embedding, "with_vectors", lambda _, batch, __: Batch({_VECTORS: knowing}))
    monkeypatch.setattr(encoders, "import_pytorch", lambda: None)
    monkeypatch.setattr(encoders, "tunable", lambda _name: None)
    monkeypatch.setattr(Embedding, "tuned", tuned)
    model = TextClassifier(encoder="crammer", fine_tune=True, second_stage=False).fit(texts, labels)
    variants = [f"{text}!" for text in texts]  # which are not known, but have the same features
    assert model.predict_top_k(variants, 1)[1].mean() < 0.5
    assert "accept" not in model.decide(texts, 0.8).decision


def test_suspects_are_not_judged_by_an_encoder_that_was_tuned_on_them(tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "import_pytorch", lambda: None)
    monkeypatch.setattr(encoders, "tunable", lambda _name: None)
    monkeypatch.setattr(Embedding, "tuned", lambda *_, **__: pytest.fail("It has seen the rows."))
    texts = [f"{word} {number}" for number in range(30) for word in ("bread", "cheese")]
    model = TextClassifier(encoder=lookup_encoder(tmp_path), fine_tune=True)
    assert model.suspects(texts, ["dairy", "dairy", *["baked", "dairy"] * 29])[0].row == 0
