"""Audits that survive real coders: shuffled candidates, rulings, double coding and records."""

from collections import Counter

import pytest
from projects import answers, certificate, code, exported, frame, sheet
from support import run

from taxolearn import Project, Taxonomy


def audit_of(project):
    return sheet(project, queue=True).query("reason == 'audit'")


def sloppy(project, truth, every=8):
    """The coder "first" does the audit, and is wrong on some rows. Gives their ids."""
    slips = list(audit_of(project).id[::every])
    code(project, truth | {id: "g0.1" if truth[id] == "g0.0" else "g0.0" for id in slips}, "audit")
    project.run(model=1)
    return slips


def test_taking_the_first_candidate_fails_the_audit(auditing, truth):
    queue = audit_of(auditing)
    places = Counter(
        rank for rank in range(1, 6) for id, x in queue[f"suggestion_{rank}"].items() if x == truth[id]
    )
    assert min(places[rank] for rank in range(1, 6)) > len(queue) / 12
    assert queue.confidence.isna().all()
    card = auditing.row(queue.id.iloc[0])
    assert [each.id for each in card.suggestions] == [
        queue.iloc[0][f"suggestion_{rank}"] for rank in range(1, 6)
    ]
    auditing.label(queue.assign(label=queue.suggestion_1), by="first")
    status = auditing.run(model=1)
    assert (certificate(auditing).state, status.queue["adjudicate"], status.queue["audit"]) == (
        "unaudited",
        0,
        0,
    )


def test_a_second_persons_rulings_rescue_a_good_model(auditing, truth):
    slips = sloppy(auditing, truth)
    assert certificate(auditing).state == "unaudited"
    rulings = sheet(auditing, queue=True).query("reason == 'adjudicate'")
    assert set(slips) <= set(rulings.id)
    assert all(label in rulings.loc[id].tolist() for id, label in sheet(auditing).label[slips].items())
    assert "adjudicate" not in set(sheet(auditing, queue=True, by="first").reason)
    auditing.label(rulings.assign(label=rulings.id.map(truth)), by="lead")
    auditing.run(model=1)
    assert "that a second person ruled for the machine" in certificate(auditing).text
    assert (certificate(auditing).state, answers(auditing, slips[0])) == (
        "certified",
        [(truth[slips[0]], "person")],
    )
    (record,) = auditing.coders()
    assert (record.name, record.overruled) == ("first", len(slips))
    assert record.low < 1 / 8 < record.high


@pytest.mark.parametrize("is_queue", [True, False])
def test_a_coder_cannot_rule_on_their_own_rows(auditing, truth, is_queue):
    slips = sloppy(auditing, truth)
    rows = sheet(auditing, queue=is_queue).loc[slips]
    auditing.label(rows.assign(label=rows.id.map(truth)), by="first")
    auditing.run(model=1)
    assert certificate(auditing).state == "unaudited"


def test_each_disagreement_is_ruled_on_once(auditing, truth):
    slips = sloppy(auditing, truth)
    auditing.label(frame(id=slips, label="cannot be coded"), by="lead")
    auditing.label(frame(id=slips, label=[truth[id] for id in slips]), by="another lead")
    first, *_ = auditing.run(model=1).batches[-1].audits
    assert (first.state, first.upheld) == ("failed", 0)


def test_a_batch_can_finish_without_rulings(auditing, truth):
    sloppy(auditing, truth)
    code(auditing, truth, "review")
    status = auditing.status(batch="may")
    assert (status.queue["adjudicate"], status.batches[0].open) == (0, 0)


@pytest.fixture
def queued(folder):
    project = Project.create("project", Taxonomy(dict.fromkeys("ABC", ())))
    project.add(frame(id=range(200), text=[f"text {number}" for number in range(200)]), batch="may")
    project.run()
    return project


def hand_in(project, who, label, most=None):
    queue = sheet(project, queue=True, by=who)[:most]
    project.label(queue.assign(label=label), by=who)
    return list(queue.id)


def test_by_default_rows_are_coded_twice_only_once_there_are_two_coders(queued):
    hand_in(queued, "first", "A", 150)
    assert queued.status().queue["review"] == 50
    hand_in(queued, "second", "A", 1)
    assert 5 < queued.status().batches[0].second_codings < 35
    queued.set(double_code=0)
    assert queued.status().queue["review"] == 49


def test_a_second_coder_sees_no_label_and_a_third_rules(queued):
    queued.set(double_code=0.5)
    hand_in(queued, "first", "A")
    assert not queued.next_rows("first")
    (card,) = queued.next_rows("second")
    assert (card.reason, card.decided, card.sides) == ("review", [], [])
    doubled = hand_in(queued, "second", "B")
    assert 80 < len(doubled) < 120
    assert queued.status().batches[0].open == queued.status().queue["adjudicate"] == len(doubled)
    assert hand_in(queued, "lead", "B") == sorted(doubled, key=int)
    assert [(each.name, each.rows, each.rate) for each in queued.coders()] == [
        ("second", len(doubled), 0),
        ("first", 200, 1),
    ]

    assert (
        f"Sent back {200 - len(doubled)} rows"
        in run("project coders project --send-back first --by lead").stdout
    )
    assert queued.send_back("first", by="lead") == 0
    assert {row["label"] for row in exported(queued).values()} == {"", "B"}
    assert not queued.next_rows("first")
    assert len(hand_in(queued, "second", "C")) == 200 - len(doubled)
    assert "overruled on" in run("project coders project").stdout


def test_history_says_whose_decision_which_rule_or_which_model(trained):
    texts = ["oak", "Oak", "elm", "leaf1x2w0 leaf1x2w1 leaf1x2w2 group1w0", "dunno"]
    trained.set(precision=0.8)
    trained.add(frame(id=["p", "m", "r", "s", "n"], text=texts), batch="may")
    trained.decide("p", "g0.0", by="first")
    trained.decide("n", [], by="second", note="vague")
    trained.rules(frame(phrase=["elm"], label=["g3.3"]))
    trained.run(model=1)
    origins = [each.origin for each in trained.history(batch="may")]
    assert origins[:3] == ["first's decision.", "Matches first's decision on row p of may.", "Rule 1: 'elm'."]
    assert origins[3].startswith("Model 1, with a confidence of")
    for query, found in (
        ("cannot be coded", "n"),
        ("g1.2", "s"),
        ("kind 3.3", "r"),
        ("dun", "n"),
        ("second", "n"),
    ):
        assert [each.id for each in trained.history(query, batch="may")] == [found]
    assert [each.id for each in trained.history(batch="may", n=2, skip=2)] == ["r", "s"]
    assert [each.id for each in trained.history(by="first")] == ["p"]
