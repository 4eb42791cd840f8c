"""The cascade: which rows stop early, and that nothing else shows it."""

from dataclasses import replace

import numpy as np
import pytest
from support import grid_taxonomy, topic_texts

from taxolearn import TextClassifier, load
from taxolearn._model.model import Model
from taxolearn._model.predictions import Ranking, Request
from taxolearn._workflows.gates import choose_gates

TEXTS, LABELS = topic_texts(500, noise=0.6, seed=1)


@pytest.fixture(scope="module")
def model():
    return TextClassifier(grid_taxonomy(4, 5)).fit(*topic_texts(2000, noise=0.6))


def ranked(model, texts=TEXTS):
    return model.infer(model.read(texts), Request(5)).ranking


def test_a_row_gets_the_answer_of_the_first_stage_that_is_sure_of_it(model, monkeypatch):
    whole = model._model
    (early,), (tree, last) = whole.exits, map(ranked, whole.stages)
    sure = early.is_sure(tree)
    assert 0.15 < sure.mean() < 0.99
    met, margins = [], Model._margins
    monkeypatch.setattr(Model, "_margins", lambda self, *a: met.append(len(a[0].batch)) or margins(self, *a))
    found = ranked(replace(whole, known=None))
    assert met == [len(TEXTS), (~sure).sum()]
    np.testing.assert_array_equal(found.numbers, np.where(sure[:, None], tree.numbers, last.numbers))
    expected = np.where(sure[:, None], tree.probabilities, last.probabilities)
    np.testing.assert_array_equal(found.probabilities, expected)


def test_an_answer_depends_on_neither_the_batch_nor_k_nor_the_file(model, tmp_path):
    model.save(tmp_path / "m")
    labels, chances = model.predict_top_k(TEXTS, 20)
    loaded = load(tmp_path / "m")
    for at in range(0, 500, 7):
        alone = loaded.predict_top_k([TEXTS[at]], 2)
        assert (alone[0].tolist(), alone[1].tolist()) == (
            [labels[at, :2].tolist()],
            [chances[at, :2].tolist()],
        )
    assert model.predict(TEXTS).tolist() == labels[:, 0].tolist()
    assert model.predict_top_k([], 3)[0].shape == (0, 3)


def test_calibrating_fits_every_stage_and_keeps_the_gates(model, tmp_path):
    model.save(tmp_path / "m")
    before, after = model._model, load(tmp_path / "m").calibrate(TEXTS, LABELS)._model
    assert [early.gate for early in after.exits] == [early.gate for early in before.exits]
    for old, new in zip(before.stages, after.stages, strict=True):
        assert not np.array_equal(old.calibration.weights, new.calibration.weights)
    kept = np.concatenate([after.certificate.planning.confidence, after.certificate.testing.confidence])
    assert np.isin(np.float32(kept), np.float32(ranked(after).probabilities[:, 0])).all()


def test_few_rows_and_label_sets_get_no_cascade():
    texts, labels = topic_texts(1500, noise=0.6)
    assert not TextClassifier().fit(texts[:600], labels[:600])._model.exits
    assert not TextClassifier().fit(texts, [[label, label[:2]] for label in labels])._model.exits


@pytest.mark.parametrize(("wrong", "gate"), [([], 0.001), ([700, 600, 500], 0.6), ([999, 998], np.inf)])
def test_a_gate_stands_where_the_expected_loss_passes_its_bound(wrong, gate):
    """Each wrong row costs 0.8 of a row, and 1,000 rows may lose one."""
    lead, words = np.arange(1, 1001) / 1000, np.ones((1000, 2))
    numbers, margins = np.tile([0, 1], (1000, 1)), np.column_stack([lead, 0 * lead])
    last = Ranking(numbers, margins, np.tile([0.9, 0.1], (1000, 1)), margins, words)
    early = replace(last, numbers=numbers.copy())
    early.numbers[np.array(wrong, int) - 1] = 1, 0
    assert choose_gates([early], last) == [pytest.approx(gate)]
