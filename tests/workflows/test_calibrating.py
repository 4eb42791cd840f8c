"""The word "guarantee" is printed only where it holds."""

from copy import copy

import numpy as np
import pytest
from support import fit, grid_taxonomy, run, topic_texts, write

from taxolearn import baselines, load

TAXONOMY = grid_taxonomy(4, 5)
TEXTS, LABELS = topic_texts(1500, noise=0.5)
HELD_OUT = topic_texts(1500, noise=0.5, seed=1)


@pytest.fixture
def model():
    return fit(TEXTS, LABELS, TAXONOMY)


@pytest.mark.parametrize("spell", [str, str.upper, lambda text: f" {text.replace(' ', ',  ')}!"])
def test_training_rows_are_refused_in_any_spelling(model, spell):
    with pytest.raises(ValueError, match="has learned from 1,500 of these 1,500 rows"):
        model.calibrate(list(map(spell, TEXTS)), LABELS)


def test_training_rows_among_others_are_left_out(model):
    alone = copy(model).calibrate(*HELD_OUT).promise(0.8)
    assert model.calibrate(TEXTS + HELD_OUT[0], LABELS + HELD_OUT[1]).promise(0.8) == alone


def test_rows_of_an_update_are_refused(model):
    checked = HELD_OUT[0][:200], HELD_OUT[1][:200]
    model.update(*checked, earlier=(TEXTS, LABELS))
    with pytest.raises(ValueError, match="has learned from 200"):
        model.calibrate(*checked)


def test_repeated_texts_count_once_and_keep_the_guarantee(model):
    texts, labels = map(np.array, topic_texts(12_000, noise=0.5, seed=2))
    rng, broken, accepting = np.random.default_rng(0), 0, 0
    for _ in range(40):
        drawn = np.repeat(rng.choice(len(texts), 150, replace=False), 10)
        assert model.calibrate(texts[drawn], labels[drawn]).promise(0.8).rows <= 150
        decided = model.decide(texts, 0.8)
        right = (decided.predicted == labels)[decided.decision == "accept"]
        accepting += len(right) > 0
        broken += len(right) > 0 and right.mean() < 0.8
    assert broken <= 4 < accepting


def test_a_restriction_that_excludes_nothing_changes_no_label_set():
    texts = [f"{a} {b}" for a, b in zip(TEXTS, HELD_OUT[0], strict=True)]
    sets = [{a, b} for a, b in zip(LABELS, HELD_OUT[1], strict=True)]
    model = fit(texts[:400], sets[:400], TAXONOMY, estimator=baselines.PerNodeSVM())
    whole = model.predict(texts[400:600])
    assert model.predict(texts[400:600], within=TAXONOMY.roots) == whole
    for free, narrowed in zip(whole, model.predict(texts[400:600], outside="g0.0"), strict=True):
        assert "g0.0" not in narrowed
        assert narrowed == free - {"g0.0"} or free <= {"g0.0"}


def test_a_restriction_gets_no_guarantee(model, folder):
    model.calibrate(*HELD_OUT).save("m")
    write("new.csv", text=TEXTS[:5])
    assert "Guarantee" in run("predict m new.csv --precision 0.8").stderr
    assert "No precision is promised" in run("predict m new.csv --precision 0.8 --within g1").stderr
    assert not model.promise(0.8, outside="g1.1").guaranteed


def test_labels_outside_the_taxonomy_are_owned_up_to_or_count_as_errors(model, folder):
    model.save("m")
    write(
        "held.csv",
        text=HELD_OUT[0],
        label=["other" if at % 10 == 0 else x for at, x in enumerate(HELD_OUT[1])],
    )
    said = run("calibrate m held.csv --unknown-labels skip -o skipped").stderr
    assert "leaves out 150 rows" in said or "no threshold" in said
    skipped = load("skipped").promise(0.85)
    assert (skipped.guaranteed, skipped.left_out) == (False, 150)
    run("calibrate m held.csv --unknown-labels wrong -o counted")
    counted = load("counted").promise(0.85)
    assert counted.guaranteed
    assert counted.accept_threshold > skipped.accept_threshold
    assert '"rows": 1500' in run("evaluate m held.csv --unknown-labels wrong --json").stdout
