"""A certificate says no more than its evidence does, whatever happens during the audit or after it."""

from collections import Counter

import numpy as np
import pytest
from projects import TAXONOMY, answers, certificate, code, dump, exported, frame, sheet
from support import topic_texts

from taxolearn import Taxonomy
from taxolearn._project.facts import Finding
from taxolearn._project.store import audits


def marked(project, mark="certified", batch="may"):
    return {
        id: row["label"] for id, row in exported(project, batch=batch).items() if row["certificate"] == mark
    }


def audit_ids(project):
    return [id for id, row in exported(project, queue=True).items() if row["reason"] == "audit"]


def wrong(label):
    return "g0.1" if label == "g0.0" else "g0.0"


def test_splitting_a_code_in_mid_audit_keeps_the_errors_that_had_it(auditing, truth):
    ids = audit_ids(auditing)
    code(auditing, truth | dict.fromkeys(ids[::4], "g3.4"), "audit")
    wider = Taxonomy({node: TAXONOMY.parents(node) for node in TAXONOMY} | {"g3.5": ["g3"]})
    status = auditing.revise(wider, crosswalk=frame(old=["g3.4", "g3.4"], new=["g3.4", "g3.5"]))
    assert "too many for a certificate" in str(status)
    assert not marked(auditing)


def test_matches_lend_the_model_no_allowance(trained):
    """The model is sure of the new texts, and right on half of them."""
    known, known_labels = topic_texts(800, noise=0.2)
    new, labels = topic_texts(500, noise=0, seed=5)
    labels = [label if at % 2 else wrong(label) for at, label in enumerate(labels)]
    truth = dict(zip(map(str, range(2900)), 3 * known_labels + labels, strict=True))
    trained.add(frame(id=list(truth), text=3 * known + [f"{text} {text}" for text in new]), batch="may")
    trained.run()
    while code(trained, truth, "audit"):
        trained.run(model=1)
    rows = sheet(trained, batch="may")
    assert set(rows[rows.certificate == "certified"].source) == {"match"}
    assert not (rows.source == "model").any()
    states = {each.source: each.state for each in trained.status(batch="may").batches[0].audits}
    assert states == {"match": "certified", "model": "failed"}
    assert "of the matches" in certificate(trained).text
    assert "An audit of the model's answers could not show" in certificate(trained).text


def test_errors_in_the_sample_that_are_found_later_withdraw_the_certificate(certified, truth):
    rows = sheet(certified, batch="may")
    sample = list(rows[rows.source == "person"].id)
    certified.label(frame(id=sample, label=[wrong(truth[id]) for id in sample]), by="second")
    assert not marked(certified)
    assert certificate(certified).state == "withdrawn"
    assert f"is withdrawn: people differ on {len(sample)} of the {len(sample)}" in certificate(certified).text
    assert "withdrawn" in str(certified.run(model=1))
    assert not (sheet(certified, batch="may").source == "model").any()


def test_errors_outside_the_sample_count_too_but_a_few_are_expected(certified):
    before = marked(certified)
    ids = list(before)
    certified.decide(ids[0], wrong(before[ids[0]]), by="second")
    assert len(marked(certified)) >= len(before) - 2
    certified.label(frame(id=ids[:150], label=[wrong(before[id]) for id in ids[:150]]), by="second")
    assert not marked(certified)
    assert "have corrected" in certificate(certified).text


def test_undoing_a_correction_takes_the_certificate_from_its_copies(trained):
    texts, labels = topic_texts(800, noise=0.2)
    correction = trained.decide("examples#1", wrong(labels[0]), by="first")
    truth = {str(at): label for at, label in enumerate([wrong(labels[0]), *labels[1:]])}
    trained.add(frame(id=list(truth), text=texts), batch="may")
    trained.run(model=1)
    code(trained, truth, "audit")
    trained.run(model=1)
    assert marked(trained)["0"] == wrong(labels[0])
    trained.undo(correction, by="first")
    assert answers(trained, "0") == [(labels[0], "match")]
    assert "0" not in marked(trained)


def test_new_examples_leave_a_certified_batch_alone_and_show_their_conflicts(certified):
    before = sheet(certified, batch="may").query("label != ''")
    added = certified.add(frame(text=before.text, label=np.roll(before.label, 1)), batch="shuffled")
    assert len(added.conflicts) > 0.8 * len(before)
    assert "In conflict" in str(added)
    certified.run(model=1)
    columns = ["label", "source", "certificate"]
    assert sheet(certified, batch="may").loc[before.id, columns].equals(before[columns])


def test_drift_is_measured_from_the_promise_and_not_from_a_drifted_batch(trained):
    for seed, name in enumerate(["may", "june"], 3):
        trained.add(
            frame(text=[f"{text} qqq zzz" for text in topic_texts(40, noise=0, seed=seed)[0]]), batch=name
        )
        batch = trained.run().batches[-1]
        assert "words are unknown" in batch.drift[0]
        assert (batch.sources["model"], batch.certificate.state) == (0, "unaudited")


def test_a_redo_does_not_drop_evidence_that_was_seen(auditing, truth):
    ids = audit_ids(auditing)[1:]
    labels = [truth[id] if at % 3 else wrong(truth[id]) for at, id in enumerate(ids)]
    auditing.label(frame(id=ids, label=labels), by="first")
    auditing.run(redo="may", model=1)
    assert not (sheet(auditing, batch="may").source == "model").any()


def test_a_batch_of_few_texts_with_many_copies_passes_its_first_audit(trained):
    texts, labels = topic_texts(300, noise=0, seed=7)
    weights = 1 / np.arange(1, 301)
    rows = np.random.default_rng(0).choice(300, 10_000, p=weights / weights.sum())
    trained.add(frame(id=range(10_000), text=[f"{texts[at]} {texts[at]}" for at in rows]), batch="may")
    trained.run()
    assert code(trained, {str(id): labels[at] for id, at in enumerate(rows)}, "audit") < 250
    (audit,) = trained.run(model=1).batches[-1].audits
    assert (audit.state, audit.look) == ("certified", 1)


def test_a_rule_for_an_open_row_leaves_the_certificate(certified):
    before = marked(certified)
    row = exported(certified, batch="may")[next(iter(before))]
    certified.add(sheet(certified, batch="may").replace({"text": {row["text"]: "oak"}}), replace=True)
    before = marked(certified)
    certified.rules(frame(pattern=["^oak$", "group1w0$"], label=["g0.0", ""], review=["", "yes"]))
    assert len(before) > 500
    status = certified.run(model=1)
    assert answers(certified, row["id"]) == [("g0.0", "rule")]
    assert (marked(certified), status.queue["audit"]) == (before, 0)
    assert "No audit covers" in certificate(certified).text


def test_the_sentence_has_the_counts_that_stand_beside_it(certified):
    own = certificate(certified)
    assert (own.state, own.measure, own.rows) == ("certified", "precision", len(marked(certified)))
    assert (
        f"in {own.rows:,} rows. They coded a random {own.sample} more, and differed on {own.errors}."
        in own.text
    )


def test_a_new_target_answers_again_only_what_is_not_certified(certified):
    before = marked(certified)
    certified.set(precision=0.99)
    assert certified.run(model=1).precision == 0.99
    assert marked(certified) == before
    assert "at least 95%" in certificate(certified).text
    with pytest.raises(ValueError, match="one target"):
        certified.set(precision=0.9, accuracy=0.9)


def test_a_certificate_of_accuracy_cannot_be_taken_for_one_of_precision(auditing, truth):
    auditing.set(accuracy=0.95)
    auditing.run()
    code(auditing, truth, "audit")
    auditing.run(model=1)
    code(auditing, truth, "review")
    rows, own = sheet(auditing, batch="may"), certificate(auditing)
    assert set(rows.certificate) == {"", "batch accuracy"}
    assert (own.measure, own.text[:28]) == ("accuracy", "Accuracy of the whole batch ")
    assert (rows.label == rows.id.map(truth)).mean() >= 0.95


def test_a_redo_twice_is_one(certified):
    certified.run(redo="may")
    before = dump(certified)
    assert certificate(certified).state == "provisional"
    assert not certified.run(redo="may").done
    assert dump(certified) == before


def test_a_correction_is_learned_even_if_the_new_model_is_no_better(trained):
    """Near copies of a corrected example must not keep its error."""
    texts = [f"oak elm ash yew {word}" for word in "abcdef"]
    trained.add(frame(id=texts, text=texts, label="g0.0"), batch="odd")
    trained.add(frame(id=["near"], text=["oak elm ash yew"]), batch="may")
    trained.run()
    trained.label(frame(id=texts, label="g2.2"), by="first")
    assert trained.run(redo="may").model == 3
    assert trained.row("near").suggestions[0].id == "g2.2"


def test_a_correction_after_a_ruling_for_the_machine_is_an_error_for_good(certified):
    """A drawn answer is upheld once. Otherwise people could go on ruling until the machine won."""
    drawn = next(each for each in certified.history(batch="may", by="first") if each.source == "person")
    right = drawn.labels[0].id
    wrong = "g0.1" if right == "g0.0" else "g0.0"
    with certified._store.reading() as db:
        (audit,) = [each for each in audits.all_audits(db) if each.source == "model"]
        before = Counter(each.finding for each in audits.sample(db, audit))
    for who, label in (("second", wrong), ("third", right), ("fourth", wrong), ("fifth", right)):
        certified.decide(drawn.id, label, by=who)
    with certified._store.reading() as db:
        assert Counter(each.finding for each in audits.sample(db, audit)) - before == {Finding.WRONG: 1}


def test_new_rows_of_a_batch_certified_for_accuracy_go_to_people(auditing, truth):
    auditing.set(accuracy=0.95)
    auditing.run(model=1)
    code(auditing, truth, "audit")
    assert auditing.run(model=1).batches[-1].certificate.measure == "accuracy"
    rows = sheet(auditing, batch="may")
    grown = frame(id=[*rows.id, "new"], text=[*rows.text, f"{rows.text.iloc[0]} again"])
    auditing.add(grown, batch="may", replace=True)
    auditing.run(model=1)
    assert exported(auditing, queue=True)["new"]["reason"] == "review"
    assert answers(auditing, "new") == [("", "")]
