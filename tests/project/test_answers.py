"""A person, then a match, then a rule, then the model."""

import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import add_work, answers, code, dump, exported, frame, taught

from taxolearn._project import models
from taxolearn._project.facts import match_key

SURE = "leaf1x2w0 leaf1x2w1 leaf1x2w2 group1w0"


def test_each_source_yields_to_the_one_before(folder):
    project = taught("project", noise=0.05)
    texts = [f"{SURE} oak", f"{SURE.upper()}  Oak ", f"{SURE} oak elm", SURE]
    project.add(frame(id=list("pmrs"), text=texts))
    project.decide("p", "g0.0", by="first")
    project.rules(frame(phrase=["oak"], label=["g3.3"]))
    project.run()
    assert answers(project, *"pmrs") == [
        ("g0.0", "person"),
        ("g0.0", "match"),
        ("g3.3", "rule"),
        ("g1.2", "model"),
    ]
    assert exported(project)["s"]["certificate"] == "promised"
    assert "have no certificate, and rest on a test" in str(project.status())
    before = dump(project)
    assert not project.run().done
    assert dump(project) == before


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text("aéßİΣж7-", min_size=1), min_size=1), st.text(" \t\n\xa0", min_size=1))
def test_case_and_spacing_make_no_other_text(words, space):
    key = match_key([" ".join(words)])
    assert match_key([space + space.join(words).upper() + space]) == key
    assert match_key([" ".join([*words, "x"])]) != key


def test_examples_that_disagree_send_their_text_to_review_once(project):
    project.add(frame(id=list("abcd"), text=["oak"] * 4, label=["g0.0", "g0.1", "", ""]))
    project.run()
    assert answers(project, "d") == [("", "")]
    (card,) = project.next_rows("first", 5)
    assert "different labels" in card.remark
    assert {each.id for each in card.suggestions} == {"g0.0", "g0.1"}
    project.decide(card.id, "g0.2", by="first")
    project.add(frame(id=["e"], text=["Oak"]), batch="later")
    assert [label for label, _ in answers(project, *"abcde")] == ["g0.0", "g0.1", "g0.2", "g0.2", "g0.2"]


def test_a_decision_is_only_superseded(project):
    project.add(frame(id=["a", "b"], text=["oak", "Oak"]))
    project.decide("a", ["g0.1", "g2.0"], by="first")
    last = project.decide("a", [], by="second", note="too vague")
    assert answers(project, "b") == [("cannot be coded", "match")]
    project.undo(last, by="second")
    assert answers(project, "a", "b") == [("g0.1|g2.0", "person"), ("g0.1|g2.0", "match")]
    (entry,) = project.history("vague")
    assert [(each.kind, each.who) for each in entry.trail] == [
        ("decision", "first"),
        ("decision", "second"),
        ("undo", "second"),
    ]
    for statement in ("DELETE FROM decisions", "UPDATE decisions SET who = ''"):
        with pytest.raises(sqlite3.IntegrityError), project._store.writing() as db:
            db.execute(statement)


def test_an_export_that_comes_back_teaches_only_what_people_changed(folder):
    project = taught("project", noise=0.05)
    add_work(project, "may", 30, noise=0)
    project.run()
    rows = frame(
        **{
            name: [row[name] for row in exported(project, batch="may").values()]
            for name in ("id", "label", "label_name", "source")
        }
    )
    assert (rows.source == "model").sum() > 20
    rows.loc[rows.source.eq("model").idxmax(), "label"] = "cannot be coded: a test"
    assert project.label(rows).decided == 1
    assert project.label(rows).decided == 0


def test_rules_show_their_record_and_limit_or_hold_rows(folder):
    project = taught("project", noise=0.05)
    texts = [f"{SURE} leaf3x1w0", SURE, f"{SURE} oaken", "a" * 50_000 + "!"]
    project.add(frame(id=list("abcd"), text=texts, site=["Mill 7", "dock", "", ""]))
    project.add(frame(text=["oak", "old oak", "OAK tree"], label=["g0.0", "g0.0", "g0.1"]))
    rules = frame(
        phrase=["oak", "", "dock", ""],
        pattern=["", r"^mill \d", "", "^(a+)+$"],
        column=["", "Site", "site", ""],
        label=["g0.0", "", "", "g0.0"],
        within=["", "g3", "", ""],
        review=["", "", "yes", ""],
    )
    first, *_ = project.rules(rules, dry_run=True)
    assert (first.agree, first.disagree, project.rules()) == (2, 1, [])
    project.rules(rules)
    project.run()
    assert answers(project, *"bcd") == [("", ""), ("g1.2", "model"), ("", "")]
    assert exported(project, queue=True)["a"]["suggestion_1"] == "g3.1"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"pattern": "(a", "label": "g0.0"}, "is not valid"),
        ({"phrase": "oak", "label": "g9"}, "'g9'"),
        ({"phrase": "oak"}, "one effect"),
        ({"phrase": "oak", "phrase2": "elm", "label": "g0.0"}, "A rule has no 'phrase2'"),
        ({"phrase": "oak", "label": "g0.0", "column": "town"}, "No batch has a column 'town'"),
    ],
)
def test_a_bad_rule_names_its_row(project, rule, message):
    with pytest.raises(ValueError, match=f"row 1: .*{message}"):
        project.rules(frame(**{name: [cell] for name, cell in rule.items()}))


def test_the_model_learns_label_sets_and_what_cannot_be_coded(project):
    kinds = {"oak elm": "g0.0|g1.1", "oak": "g0.0", "elm": "g1.1", "dunno": "cannot be coded: vague"}
    texts = [f"{text} w{number % 7} v{number % 31}" for number in range(100) for text in kinds]
    project.add(frame(text=texts, label=list(kinds.values()) * 100))
    project.add(frame(id=["both", "none"], text=["oak elm w1", "dunno w1"]))
    project.run()
    assert answers(project, "both", "none") == [("g0.0|g1.1", "model"), ("cannot be coded", "model")]


def test_a_worse_model_is_not_used_and_an_old_one_comes_back(folder):
    project = taught("project", n_rows=1000)
    assert project.run().model == 1
    truth = add_work(project, "may", 1200)
    project.label(frame(id=list(truth), label="g0.0"), by="careless")
    status = project.run()
    assert (status.model, status.models) == (1, [1, 2])
    assert "is not used" in str(status)
    assert project.run(model=2).model == 2
    with pytest.raises(ValueError, match="Model 7 cannot be used"):
        project.run(model=7)


def test_only_the_last_models_and_the_one_in_use_are_kept(project, monkeypatch):
    monkeypatch.setattr(models, "_KEPT", 1)
    project.add(frame(id=["a", "b"], text=["oak", "elm"], label=["g0.0", "g0.1"]))
    for label in ("g1.0", "g1.1", "g1.2"):
        project.decide("a", label, by="first")
        status = project.run()
    assert status.models == [2, 3]
    assert sorted(path.name for path in (project.folder / "models").iterdir()) == ["2.model", "3.model"]


def test_a_project_starts_with_no_examples(project):
    truth = add_work(project, "may", 60)
    assert project.run().queue["review"] == code(project, truth, "review") == 60
    assert project.run().batches[0].certificate.state == "decided"


def test_a_suspect_label_is_asked_about_once(folder):
    project = taught("project", noise=0.05)
    project.add(frame(id=["odd"], text=[SURE], label=["g3.3"]))
    project.run()
    row = exported(project, queue=True)["odd"]
    assert (row["reason"], row["suggestion_1"]) == ("suspect", "g1.2")
    assert project.label(frame(id=["odd"], label=["g3.3"])).decided == 1
    add_work(project, "may", 5)
    assert project.run().models == [1, 2]
    assert "odd" not in [card.id for card in project.suspects()]
