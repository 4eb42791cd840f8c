"""A new source of answers needs only its class, a place in the list and a name."""

from projects import certificate, code, frame, sheet

from taxolearn import Project, Taxonomy
from taxolearn._project import machine, status
from taxolearn._project.facts import SOURCES, Offer


class FirstWord:
    def offer(self, rows, offers):
        return [
            earlier if earlier.source else Offer("dictionary", (row.inputs[0].split()[0],), 0.995)
            for row, earlier in zip(rows, offers, strict=True)
        ]


def test_a_new_source_is_audited_exported_and_named(folder, monkeypatch):
    real = machine.Machine.own_sources
    monkeypatch.setattr(machine.Machine, "own_sources", lambda *given: [FirstWord(), *real(*given)[1:]])
    monkeypatch.setattr(status, "SOURCES", (*SOURCES, "dictionary"))
    project = Project.create("project", Taxonomy(dict.fromkeys("AB", ())), double_code=0)
    truth = {str(number): "AB"[number % 2] for number in range(390)}
    project.add(frame(id=list(truth), text=[f"{label} {id}" for id, label in truth.items()]), batch="may")
    monkeypatch.setattr("taxolearn._project.models.is_training_due", lambda *_, **__: False)
    project.run()
    audited = code(project, truth, "audit")
    assert project.run().batches[0].sources["dictionary"] == len(truth) - audited
    assert "of the dictionary's answers" in certificate(project).text
    rows = sheet(project).query("source == 'dictionary'")
    assert set(rows.certificate) == {"certified"}
    assert project.history(rows.id.iloc[0])[0].origin.startswith("The dictionary, with a confidence")


def test_rules_are_tried_on_decided_rows_only_when_a_round_is_due(folder, monkeypatch):
    real, calls = machine.with_records, []
    monkeypatch.setattr(machine, "with_records", lambda *given: calls.append(1) or real(*given))
    project = Project.create("project", Taxonomy(dict.fromkeys("AB", ())))
    for name in ("may", "june"):
        project.add(frame(text=[f"oak {name}", f"elm {name}"]), batch=name)
    project.rules(frame(phrase=["oak"], label=["A"]))
    project.run()
    assert len(calls) == 1
    project.run()
    assert len(calls) == 1
