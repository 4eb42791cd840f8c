"""The cascade: which rows stop early, and that nothing else shows it."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from support import grid_taxonomy, topic_texts
from toy_encoders import lookup_encoder

from taxolearn import Taxonomy, TextClassifier, load
from taxolearn._features.encoders.model import SentenceModel
from taxolearn._model.model import Model
from taxolearn._model.overrides import Overrides
from taxolearn._model.predictions import Ranking, Request
from taxolearn._model.rules import Rule
from taxolearn._taxonomy.labels import Labels, indicator_of_ids
from taxolearn._taxonomy.taxonomy import with_roots
from taxolearn._workflows.gates import choose_gates
from taxolearn._workflows.labelled import Truth

TEXTS, LABELS = topic_texts(500, noise=0.3, seed=1)


@pytest.fixture(scope="module")
def model():
    return TextClassifier(grid_taxonomy(4, 5)).fit(*topic_texts(2000, noise=0.3))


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


def test_the_guarantee_holds_where_both_stages_give_accepted_answers(model):
    """At a confidence level of 0.9, more than 6 misses in 25 calibrations would have a chance of 1%."""
    texts, labels = map(np.array, topic_texts(4000, noise=0.45, seed=3))
    precisions = []
    for seed in range(100, 125):
        calibrated = copy.copy(model).calibrate(*topic_texts(1000, noise=0.45, seed=seed))
        decided = calibrated.decide(texts, 0.85)
        accepted = decided.decision == "accept"
        precisions.append(np.mean(decided.predicted[accepted] == labels[accepted]))
    whole = calibrated._model
    stops_early = whole.exits[0].is_sure(ranked(whole.stages[0], texts))
    assert 0.1 < stops_early[accepted].mean() < 0.9
    assert np.mean(decided.predicted == labels) < 0.8
    assert sum(np.greater_equal(precisions, 0.85)) >= 19


def test_only_unsure_rows_meet_the_encoder_also_after_an_update(tmp_path, monkeypatch):
    rows, embedded, vectors = topic_texts(1500, noise=0.3), [], SentenceModel.vectors
    model = TextClassifier(grid_taxonomy(4, 5), encoder=lookup_encoder(tmp_path)).fit(*rows)
    assert [early.ranker is None for early in model._model.exits] == [True, False]
    parents = {node: model.taxonomy_.parents(node) for node in model.taxonomy_} | {"a": []}
    model.update([f"quince jam {at}" for at in range(9)], ["a"] * 9, earlier=rows, taxonomy=Taxonomy(parents))
    model.save(tmp_path / "m")
    loaded = load(tmp_path / "m")._model
    for stage in loaded.stages:
        assert loaded.labels.named(ranked(stage, ["jam of quince"]).numbers)[0, 0] == "a"
    monkeypatch.setattr(SentenceModel, "vectors", lambda *a: embedded.extend(a[1]) or vectors(*a))
    found = loaded.labels.named(ranked(loaded).numbers[:, 0])
    assert 0 < len(embedded) < len(TEXTS) / 2
    assert (
        np.mean(found == LABELS)
        > np.mean(loaded.labels.named(ranked(loaded.stages[-1]).numbers[:, 0]) == LABELS) - 0.01
    )


def test_earlier_rows_must_come_as_a_pair(model):
    with pytest.raises(ValueError, match=r"a pair \(X, y\)"):
        model.update(TEXTS, LABELS, earlier=TEXTS)


def test_a_restricted_answer_is_accepted_only_if_it_is_the_one_that_was_vouched_for(model):
    whole = replace(model._model, known=None)
    (early,), texts = whole.exits, topic_texts(3000, noise=0.6, seed=2)[0]
    whole = replace(whole, exits=(replace(early, gate=0.5),))
    batch, allowed = whole.read(texts), whole.allowed(outside="g3.4")
    free, bound = (whole.infer(batch, Request(1, mask, offers=True)) for mask in (None, allowed))
    differ = free.ranking.numbers[:, 0] != bound.ranking.numbers[:, 0]
    assert (differ & allowed[free.ranking.numbers[:, 0]]).any()
    assert (bound.offers.confidence[differ] == -1).all()


def test_a_damaged_cascade_is_refused_when_the_model_is_made(model):
    whole = model._model
    (early,) = whole.exits
    for exits in (
        (early, early),  # one tree of one tree
        (replace(early, calibration=replace(early.calibration, exclusive=False)),),
        (replace(early, calibration=replace(early.calibration, depth=3)),),
    ):
        with pytest.raises(ValueError, match=r"forest|calibration|equally deep"):
            replace(whole, exits=exits)


def test_rules_that_give_a_new_label_leave_the_other_rows_to_the_cascade(model):
    whole, rule = model._model, Rule("quince", "", "", ("jam",), (), False)
    nothing = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)
    overrides = Overrides(*nothing, ((),), (rule,), np.array([0.99]))
    taxonomy = with_roots(whole.labels.taxonomy, ["jam"])
    labels = replace(whole.labels, values=(*whole.labels.values, "jam"), taxonomy=taxonomy)
    published = pickle.loads(pickle.dumps(replace(whole, labels=labels, overrides=overrides)))
    found = ranked(published, ["quince", *TEXTS])
    assert labels.ids[found.numbers[0, 0]] == "jam"
    np.testing.assert_array_equal(found.probabilities[1:], ranked(whole).probabilities)
    assert len(ranked(published, []).numbers) == 0


def test_a_cascade_of_columns_with_gaps_gives_one_answer_by_every_route():
    def table(n_rows, seed):
        texts, labels = topic_texts(n_rows, noise=0.3, seed=seed)
        notes = [text.split()[0] if at % 3 else None for at, text in enumerate(texts)]
        return {"title": texts, "note": notes}, labels

    model = TextClassifier(keep_texts=True, none_label="g0.0").fit(*table(1300, 0))
    model = pickle.loads(pickle.dumps(model.calibrate(*table(500, 1))))
    X = table(40, 2)[0]
    X["title"][1] = None
    sure = model._model.exits[0].is_sure(ranked(model._model.stages[0], X))
    assert 0 < sure.mean() < 1
    decided = model.decide(X, 0.8)
    assert set(decided.decision[model.predict(X) == "g0.0"]) == {"review"}
    assert decided.decision[1] == "review"  # training never had an empty title
    for at, (label, chance) in enumerate(zip(*model.predict_top_k(X, 1), strict=True)):
        row = {name: cells[at : at + 1] for name, cells in X.items()}
        assert model.decide(row, 0.8).tolist() == [decided[at].tolist()]
        explained = model.explain({name: cells[at] for name, cells in X.items()})
        assert (explained.label, explained.confidence) == (label[0], chance[0])
        assert explained.steps
        assert explained.examples


def test_few_rows_and_label_sets_get_no_cascade():
    texts, labels = topic_texts(1500, noise=0.3)
    assert not TextClassifier().fit(texts[:600], labels[:600])._model.exits
    assert not TextClassifier().fit(texts, [[label, label[:2]] for label in labels])._model.exits


def stage(confidence, wrong=()):
    """A ranking of 1,000 rows, whose best label is 0 but in the rows `wrong`."""
    numbers, probabilities = np.tile([0, 1], (1000, 1)), np.column_stack([confidence, 1 - confidence])
    numbers[list(wrong)] = 1, 0
    return Ranking(numbers, probabilities, probabilities, probabilities, np.ones((1000, 2)))


def truth(wrong=()):
    labels = indicator_of_ids([["b" if row in wrong else "a"] for row in range(1000)], {"a": 0, "b": 1})
    return Truth.known(Labels(("a", "b"), "single", None), labels)


FALLING = np.linspace(1, 0.7, 1000)


@pytest.mark.parametrize(("wrong", "lowest"), [([], 0.75), ([300, 600], FALLING[600]), ([10, 20], np.inf)])
def test_a_gate_stands_where_accuracy_would_be_lost(wrong, lowest):
    """Each wrong row costs 0.8 of a row, and 1,000 rows may lose one."""
    (gate,) = choose_gates([stage(FALLING, wrong)], stage(np.full(1000, 0.9)), truth())
    assert lowest <= gate <= lowest + 0.025


def test_a_gate_stands_where_fewer_rows_could_be_accepted():
    """Both stages give the same labels, but only the last knows which of them are wrong."""
    wrong = range(500, 1000, 2)
    last = stage(np.where(np.isin(np.arange(1000), wrong), 0.51, 0.6))
    (gate,) = choose_gates([stage(FALLING)], last, truth(wrong))
    assert FALLING[680] < gate < FALLING[500]
