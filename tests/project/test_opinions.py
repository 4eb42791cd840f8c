"""Second opinions in a project, the forecast, and a start from nothing."""

import shutil
from collections import Counter

import pytest
from chat_server import chat_server, coded, failure
from projects import TAXONOMY, code, dump, exported, frame, taught
from support import run, topic_texts
from toy_encoders import lookup_encoder

from taxolearn import Project, Taxonomy, load
from taxolearn._runtime.errors import InputError

TEXTS, LABELS = topic_texts(900, noise=0.5, seed=1)
TRUTH = {str(at): label for at, label in enumerate(LABELS)}
OF_TEXT = dict(zip(TEXTS, LABELS, strict=True))
WRONG = [TAXONOMY.leaves[TAXONOMY.leaves.index(label) - 1] for label in LABELS]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = taught(tmp_path_factory.mktemp("opinions") / "project", noise=0.5, precision=0.9)
    project.run()
    return project.folder


@pytest.fixture
def project(trained, tmp_path):
    return Project(shutil.copytree(trained, tmp_path / "project"))


def add(project, n_rows=None, batch="new", opinion=None, **columns):
    rows = frame(id=list(TRUTH), text=TEXTS, **columns)[:n_rows]
    project.add(rows, batch=batch, opinion=opinion)


def finish(project, **running):
    """Code the queue and run, until nothing is left. Give the export, and each run's stage."""
    stages = [project.run(**running).batches[-1].stage]
    while code(project, TRUTH, "audit", "review"):
        stages.append(project.run(**running).batches[-1].stage)
    return exported(project, batch="new"), stages


def sources(rows):
    return Counter(row["source"] for row in rows.values())


def test_a_good_opinion_earns_trust_and_a_certificate_of_its_own(project):
    add(project, opinion="old", old=LABELS)
    status = project.run()
    assert (status.queue["audit"], status.queue["review"]) == (60, 0)
    assert project.run().done == ()
    [card] = project.next_rows("first")
    assert TRUTH[card.id] in [each.id for each in card.suggestions]
    assert card.others == {}

    rows, stages = finish(project, model=1)
    assert stages[0] == "trial"
    assert sources(rows)["person"] < 350
    advised = [id for id, row in rows.items() if row["source"] == "opinion"]
    assert len(advised) > 100
    assert {(rows[id]["certificate"], rows[id]["label"] == TRUTH[id]) for id in advised} == {
        ("certified", True)
    }
    audits = project.status(batch="new").batches[0].audits
    assert {each.source for each in audits if each.state == "certified"} == {"model", "opinion"}
    [history] = project.history(advised[-1], n=1)
    assert "opinion of the column 'old'" in history.origin
    assert history.trail == []
    project.report(report := project.folder.with_name("report.html"), batch="new")
    assert "came from <bdi>the column &#39;old&#39;" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize("target", [{"precision": 0.9}, {"accuracy": 0.9}])
def test_an_opinion_that_is_sure_and_wrong_answers_no_row(project, target):
    project.set(**target)
    project.add(
        frame(id=list(TRUTH), text=TEXTS, old=WRONG, p=1), batch="new", opinion="old", opinion_confidence="p"
    )
    project.run()
    assert sources(exported(project, batch="new"))["opinion"] > 0  # provisional, at its word
    code(project, TRUTH, "audit")
    assert sources(finish(project, model=1)[0])["opinion"] == 0


def test_a_trusted_opinion_that_turns_bad_fails_its_own_audit(project):
    others, their_labels = topic_texts(300, noise=0.5, seed=2)
    ids = [f"other {at}" for at in range(300)]
    project.add(frame(id=ids, text=others, old=their_labels), batch="earlier", opinion="old")
    project.run()
    project.label(frame(id=ids, label=their_labels), by="first")
    add(project, old=[WRONG[at] if at % 5 == 0 else label for at, label in enumerate(LABELS)])
    rows, stages = finish(project, model=1)
    assert "trial" not in stages
    assert ("opinion", "failed") in {
        (x.source, x.state) for x in project.status(batch="new").batches[0].audits
    }
    assert sources(rows)["opinion"] == 0


def test_a_language_model_is_asked_once_within_its_budget_and_outages(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    project.add(frame(id=list(TRUTH), text=TEXTS, wage="secret")[:80], batch="new", hide="wage")
    quota = [5]

    def answer(request):
        return coded(OF_TEXT[request.text], 0.99) if len(server.requests) <= quota[0] else failure(402)

    with chat_server(answer) as server:
        run(f"project set {project.folder} --llm stand-in --llm-url {server.url} --llm-rows 30")
        result = run(f"project run {project.folder}")
        assert "quota is spent" in result.stderr
        assert "stand-in has failed" in result.stdout
        quota[0], paid = 1000, 5
        del server.requests[:]
        assert "since --llm-rows is reached" in str(project.run())
        project.run()
        assert len(server.requests) == 30 - paid
        project.set(llm_rows=1000)
        project.run()
        asked = [request.text for request in server.requests]
        project.add(frame(text=asked), batch="again")
        project.run()
    assert len(server.requests) == len(set(asked)) < 80 - paid
    assert all(len(request.coded_rows) == 3 for request in server.requests)
    assert "secret" not in str([request.body for request in server.requests])
    assert "sk-not" not in str(dump(project))
    for id, row in exported(project, batch="new", queue=True).items():
        if row["text"] in asked:
            assert TRUTH[id] in [each.id for each in project.row(id).suggestions]


def test_replies_outlive_ctrl_c_but_not_erasure_or_removal(project):
    asked = []

    def adviser(question):
        if len(asked) == 3 and "stop" not in asked:
            asked.append("stop")
            raise KeyboardInterrupt
        asked.append(question.text)
        return OF_TEXT[question.text]

    def replies():
        return len(dump(project)["replies"])

    add(project, 30)
    with pytest.raises(KeyboardInterrupt):
        project.run(opinion=adviser)
    project.run(opinion=adviser)
    assert replies() == len(set(asked)) - 1 == len(asked) - 1 > 3
    project.erase(str(TEXTS.index(asked[0])))
    assert replies() == len(asked) - 2
    project.remove("new")
    assert replies() == 0


def test_a_kept_reply_follows_a_revision(project):
    add(project, 30)
    project.run(opinion=lambda _: ("g0.0", 0.99))
    parents = {node.replace("g0.0", "g0.9"): TAXONOMY.parents(node) for node in TAXONOMY}
    project.revise(Taxonomy(parents), crosswalk=frame(old=["g0.0"], new=["g0.9"]))
    cards = project.next_rows("first", 5, batch="new")
    assert ["g0.9" in [each.id for each in card.suggestions] for card in cards] == [True] * 5


def test_the_forecast_is_near_the_work_under_each_target(project):
    add(project)
    status = project.run()
    forecast = status.batches[-1].forecast
    assert f"or {forecast['accuracy']:,} for --accuracy 0.9" in str(status)
    assert forecast["accuracy"] < forecast["precision"] - 100
    project.set(accuracy=0.9)
    assert sources(finish(project, model=1)[0])["person"] == pytest.approx(forecast["accuracy"], rel=0.25)


def test_a_start_from_nothing_leads_through_lessons_to_an_audit(tmp_path):
    texts, labels = topic_texts(900, noise=0.1, seed=1)
    truth = dict(zip(TRUTH, labels, strict=True))
    project = Project.create(tmp_path / "project", TAXONOMY, preset="fast", precision=0.9)
    project.add(frame(id=list(truth), text=texts), batch="new")
    status = project.run()
    assert (status.batches[0].stage, status.queue["review"]) == ("lesson", 100)
    assert status.next == "Left for people: 100 review. Then run again."
    while code(project, truth, "audit", "review"):
        status = project.run()
    assert (status.batches[0].certificate.state, status.batches[0].open) == ("certified", 0)
    assert status.batches[0].sources["person"] < 450


def test_a_redo_ends_the_lessons(tmp_path):
    project = Project.create(tmp_path / "project", TAXONOMY, preset="fast")
    add(project)
    assert project.run().queue["review"] == 100
    assert project.run(redo="new").queue["review"] == len(OF_TEXT)


def test_an_encoder_trains_a_new_model(project, tmp_path):
    project.set(encoder=lookup_encoder(tmp_path / "toy"))
    assert project.run().models == [1, 2]
    assert load(project.folder / "models" / "2.model").encoder == str(tmp_path / "toy")


def test_mistakes_are_named(project):
    with pytest.raises(InputError, match="needs --llm-url"):
        project.set(llm="stand-in")
    with pytest.raises(InputError, match="Correct --opinion"):
        add(project, opinion="old")
    with pytest.raises(InputError, match="--opinion"):
        add(project, opinion="label", label=LABELS)
    with pytest.raises(InputError, match="text"):
        add(project, opinion="text")
