"""The seven laws of a project, under random runs of commands and of stale files, beside a slow twin.

A toy stands in for the model, and audits are small, so that a batch of twenty rows can be certified.
TAXOLEARN_LAW_RUNS sets the number of runs, and TAXOLEARN_LAW_SEED their seed.
"""

import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from project_twin import BLIND, CORRECTION, EXAMPLE, RULING, Act, Sample, Twin
from projects import dump, exported_lines, frame

from taxolearn import Project, Taxonomy
from taxolearn._project import models, rounds
from taxolearn._project.facts import MODEL
from taxolearn._project.machine import Machine
from taxolearn._project.store import answers, audits
from taxolearn._project.store.database import unpacked
from taxolearn._trust.audit import AuditPlan, risk_of_look

CODES, LEVEL, CONFIDENCE = "ABCD", 0.6, 0.6
TEXTS = [f"w{number} thing" for number in range(28)]
CROSSWALKS = [{}, {"A": "B", "B": "A"}, {"C": "CD"}, {"D": "C"}]

codes, people = st.sampled_from(CODES), st.sampled_from(["first", "second", "third"])
batch_names, picks = st.sampled_from(["may", "june"]), st.integers(0, 1000)


def truth(text):
    return CODES[TEXTS.index(text) % 4]


class ToyModel:
    """It is wrong on one text in eight, and on others after each change of mind."""

    mind = 0

    def offer(self, rows, offers):
        def own(text, offer):
            luck = crc32(f"{text} {self.mind}".encode())
            label = truth(text) if luck % 8 else CODES[luck // 8 % 4]
            score = None if offer.branch or luck % 11 == 0 else 0.9 + luck % 7 / 100
            return offer._replace(source=MODEL, labels=(label,), score=score, suggestions=(label,))

        return [
            x if x.source or x.is_held else own(row.inputs[0], x) for row, x in zip(rows, offers, strict=True)
        ]


def toy_plan(scores, keys, claim, rng, **_):
    if len(scores) < 5:
        return None
    drawn = rng.permutation(len(scores)) < 0.4 * len(scores)
    return AuditPlan((scores < np.quantile(scores, 0.25)).astype(int), drawn, 0, 0)


class KeptConnections:
    """Opening a connection takes longer than most commands on so few rows, so each is used again."""

    def __init__(self, connected):
        self._connected, self._idle, self.stack = connected, [], ExitStack()

    @contextmanager
    def __call__(self):
        db = self._idle.pop() if self._idle else self.stack.enter_context(self._connected())
        parsed = db.parsed
        try:
            yield db
        finally:
            for table in db.column("SELECT name FROM temp.sqlite_schema WHERE type = 'table'"):
                db.execute(f"DROP TABLE temp.{table}")
            db.parsed = parsed
            self._idle.append(db)


class Laws(RuleBasedStateMachine):
    certified_rows = 0  # over all runs, to show that the laws on certificates were put to the test

    @initialize(start=picks, errors=st.integers(0, 1))
    def start(self, start, errors):
        self.scratch = Path(tempfile.mkdtemp())
        self.project = Project.create(
            self.scratch / "project",
            Taxonomy(dict.fromkeys(CODES, ())),
            precision=LEVEL,
            confidence_level=CONFIDENCE,
        )
        self.connections = self.project._store.connected = KeptConnections(self.project._store.connected)
        self.wrong_files = 0
        self.twin, self.files, self.cards, self.numbers = Twin(LEVEL), [], [], {}
        self.rows, self.uploads, self.audits, ToyModel.mind = {}, {}, set(), 0
        self.upload("examples", {f"e{at}": (text, truth(text)) for at, text in enumerate(TEXTS[:6])})
        self.add("may", start, 22, False)
        self.run(False, "may")
        if start % 3:
            self.code_the_audit("first", errors)
            self.run(False, "may")

    def teardown(self):
        if hasattr(self, "scratch"):
            self.connections.stack.close()
            shutil.rmtree(self.scratch)

    # Commands. Each is given twice, and tells `check` the texts that it was aimed at.

    def do(self, command):
        result = command()
        before = dump(self.project)
        command()
        assert dump(self.project) == before, "law 6: twice is not once"
        return result

    def upload(self, batch, rows):
        old, twin = self.uploads.get(batch), self.twin
        ids, (texts, labels) = list(rows), zip(*rows.values(), strict=True)
        data = frame(id=ids, text=texts, label=labels, batch_of_origin=batch)
        self.do(lambda: self.project.add(data, batch=batch, replace=old is not None, drop_decisions=True))
        changed = [id for id in {**(old or {}), **rows} if (old or {}).get(id) != rows.get(id)]
        versions = {}  # a code that a row had before keeps its meaning
        for act in twin.acts:
            if act.row[0] == batch and act.row[1] in changed and act.kind == EXAMPLE and not act.is_undone:
                versions[act.row[1], act.label] = act.version
                twin.undo(act)
        for id in changed:
            twin.texts.pop((batch, id), None)
            if id in rows:
                twin.texts[batch, id], label = rows[id]
                if label:
                    version = versions.get((id, label), twin.version)
                    twin.add(Act((batch, id), rows[id][0], batch, label, version, EXAMPLE, []))
        self.uploads[batch] = rows
        self.check({old[id][0] for id in changed if id in old} if old else ())

    @rule(batch=batch_names, start=picks, size=st.integers(1, 22), are_examples=st.booleans())
    def add(self, batch, start, size, are_examples):
        """Both waves have the same ids, and some texts stand on several rows."""
        if batch not in self.uploads:
            texts = [TEXTS[(start + at - (at % 7 == 6)) % len(TEXTS)] for at in range(size)]
            labels = [CODES[(start + at) % 4] if are_examples else "" for at in range(size)]
            self.upload(batch, {f"0{at}": row for at, row in enumerate(zip(texts, labels, strict=True))})

    @rule(pick=picks, text=st.sampled_from([*TEXTS, None]), label=st.sampled_from(["", "", "A"]))
    def replace(self, pick, text, label):
        batch = sorted(self.uploads)[pick % len(self.uploads)]
        rows = dict(self.uploads[batch])
        id = [*rows, f"new{pick}"][pick % (len(rows) + 1)]
        if text:
            rows[id] = text, label
        elif len(rows) > 1:
            rows.pop(id, None)
        self.upload(batch, rows)

    @rule(redo=st.sampled_from([False, False, False, True]), batch=batch_names)
    def run(self, redo, batch):
        redone = batch if redo and batch in self.uploads else None
        ToyModel.mind += redo
        self.do(lambda: self.project.run(redo=redone))
        self.note_samples()
        self.check(redone=redone)

    @rule(word=picks, effect=st.sampled_from(["label", "within", "review"]), code=codes)
    def rules(self, word, effect, code):
        pattern = "w1." if word % 3 == 0 else f"w{word % len(TEXTS)} "
        self.do(
            lambda: self.project.rules(
                frame(pattern=[pattern], **{effect: ["yes" if effect == "review" else code]})
            )
        )
        self.check()

    @precondition(lambda self: self.twin.version < 3)
    @rule(changes=st.sampled_from(CROSSWALKS))
    def revise(self, changes):
        taxonomy = Taxonomy(dict.fromkeys([*CODES, *"XYZ"[: self.twin.version + 1]], ()))
        pairs = [(old, new) for old in CODES for new in changes.get(old, old)]
        crosswalk = frame(old=[old for old, _ in pairs], new=[new for _, new in pairs])
        self.do(lambda: self.project.revise(taxonomy, crosswalk=crosswalk))
        self.twin.crosswalks.append(changes)
        self.note_samples()
        self.check(TEXTS)

    @rule(batch=batch_names)
    def remove(self, batch):
        if batch in self.uploads:
            self.project.remove(batch, drop_decisions=True)
            twin, aimed_at = (
                self.twin,
                {act.text for act in self.twin.acts if act.row[0] == batch and act.kind != EXAMPLE},
            )
            twin.acts = [act for act in twin.acts if act.row[0] != batch]
            twin.events = [act for act in twin.events if act.row[0] != batch]
            twin.texts = {row: text for row, text in twin.texts.items() if row[0] != batch}
            twin.samples = [each for each in twin.samples if each.batch != batch]
            self.files = [file for file in self.files if all(line["batch"] != batch for line, _ in file[1])]
            self.cards = [each for each in self.cards if each[0].batch != batch]
            del self.uploads[batch]
            self.check(aimed_at)

    @precondition(lambda self: self.wrong_files < 2)
    @rule(start=picks)
    def add_a_wrong_file_and_remove_it(self, start):
        self.wrong_files += 1
        before = exported_lines(self.project), exported_lines(self.project, queue=True)
        labels = [["", *CODES][(start + at) % 5] for at in range(len(TEXTS))]
        self.project.add(frame(text=TEXTS, label=labels), batch="wrong")
        self.project.remove("wrong")
        assert (exported_lines(self.project), exported_lines(self.project, queue=True)) == before, (
            "law 6: a trace"
        )

    @rule(queue=st.booleans())
    def export(self, queue):
        """Each line is kept with the acts that its reader could see."""
        lines = [(x, self.twin.view(x["text"])) for x in exported_lines(self.project, queue=queue)]
        self.files.append((self.twin.version, lines, {}))

    @precondition(lambda self: self.files)
    @rule(pick=picks, edits=st.dictionaries(picks, codes, max_size=3), who=people)
    def hand_in(self, pick, edits, who):
        """Any file that was ever exported comes back, with some more labels or with none."""
        version, lines, labels = self.files[pick % len(self.files)]
        if not lines:
            return
        filled = labels | {at % len(lines): code for at, code in edits.items()}
        data = frame(**{name: [line[name] for line, _ in lines] for name in lines[0][0]})
        data["label"] = [filled.get(at, line["label"]) for at, (line, _) in enumerate(lines)]
        edited = [(*lines[at], code) for at, code in sorted(filled.items()) if code != lines[at][0]["label"]]
        if any(self.twin.texts.get((line["batch"], line["id"])) != line["text"] for line, _, _ in edited):
            with pytest.raises(ValueError, match="Nothing from the file was recorded"):
                self.project.label(data, by=who)
            self.check()
            return
        labels.update(filled)
        acts = [self.act(line, saw, who, code, version) for line, saw, code in edited]
        self.do(lambda: self.project.label(data, by=who))
        self.twin.add(*[act for act in acts if self.is_news(act)])
        self.check({act.text for act in acts})

    def act(self, line, saw, who, code, version):
        row = line["batch"], line["id"]
        kind = {"d": BLIND, "r": RULING, "c": CORRECTION}[line["stamp"][0]]
        assert (kind == CORRECTION) == bool(line["label"]), "only a label that was shown can be corrected"
        is_party = who in self.parties(row)
        kind = BLIND if kind == RULING and is_party else kind
        return Act(row, line["text"], who, code, version, kind, saw, is_party=is_party)

    def parties(self, row):
        query = (
            "SELECT parties FROM answers JOIN rows ON rows.id = row JOIN batches ON batches.id = rows.batch"
        )
        with self.project._store.reading() as db:
            return unpacked(db.value(f"{query} WHERE batches.name = ? AND rows.name = ?", *row)) or ()

    def is_news(self, act):
        """A label is no news if anyone has handed it in from the same view of the row."""

        def says_the_same(other):
            has_moved = other.version != act.version and self.twin.meaning(other) == self.twin.meaning(act)
            return other.label == act.label or has_moved

        trail = [x for x in self.twin.on(act.text) if x.row == act.row and x.kind != EXAMPLE]
        if any(other.saw == act.saw and says_the_same(other) for other in trail):
            return False
        own = [other for other in trail if other.who == act.who]
        return not (own and act.kind == BLIND and act.is_party and says_the_same(own[-1]))

    @rule(who=people, errors=st.integers(0, 3))
    def code_the_audit(self, who, errors):
        lines = [
            x
            for x in exported_lines(self.project, queue=True, by=who)
            if x["reason"] in ("audit", "adjudicate")
        ]
        file = self.twin.version, [(x, self.twin.view(x["text"])) for x in lines], {}
        file[2].update({at: truth(x["text"]) if at >= errors else "C" for at, x in enumerate(lines)})
        self.files.append(file)
        self.hand_in(len(self.files) - 1, {}, who)

    @rule(who=people)
    def take_a_card(self, who):
        for card in self.project.next_rows(who, seconds=0):
            self.cards.append((card, who, self.twin.view(card.inputs["text"])))

    @precondition(lambda self: self.cards)
    @rule(pick=picks, code=codes)
    def decide_a_card(self, pick, code):
        card, who, saw = self.cards.pop(pick % len(self.cards))
        row, request = (card.batch, card.id), f"request{len(self.numbers)}"

        def decide():
            return self.project.decide(
                card.id, code, by=who, batch=card.batch, stamp=card.stamp, request=request
            )

        if self.twin.texts.get(row) != card.inputs["text"]:
            with pytest.raises(ValueError, match=r"is not as it was shown|No row has the id"):
                decide()
            return
        line = {
            "batch": card.batch,
            "id": card.id,
            "text": card.inputs["text"],
            "stamp": card.stamp,
            "label": "",
        }
        act = self.act(line, saw, who, code, card.taxonomy - 1)
        self.numbers[act] = self.do(decide)
        self.twin.add(act)
        self.check({act.text})

    @precondition(lambda self: self.rows)
    @rule(pick=picks, code=codes, who=people)
    def open_a_row_and_decide(self, pick, code, who):
        row = sorted(self.rows)[pick % len(self.rows)]
        card = self.project.row(row[1], batch=row[0])
        line = self.rows[row] | {"stamp": card.stamp}
        act, request = (
            self.act(line, self.twin.view(line["text"]), who, code, self.twin.version),
            f"request{len(self.numbers)}",
        )
        keywords = {"by": who, "batch": row[0], "stamp": card.stamp, "request": request}
        self.numbers[act] = self.do(lambda: self.project.decide(row[1], code, **keywords))
        self.twin.add(act)
        self.check({act.text})

    @precondition(lambda self: self.numbers)
    @rule(pick=picks)
    def undo(self, pick):
        act = list(self.numbers)[pick % len(self.numbers)]
        if act not in self.twin.acts:
            return
        later = [x for x in self.twin.live(act.text) if act in x.saw and x.row == act.row]
        if not act.is_undone and any(x.kind != BLIND or x.who == act.who for x in later):
            with pytest.raises(ValueError, match="A later decision"):
                self.project.undo(self.numbers[act], by=act.who)
            return
        self.do(lambda: self.project.undo(self.numbers[act], by=act.who))
        self.twin.undo(act)
        self.check({act.text})

    # The laws.

    def note_samples(self):
        """Tell the twin of new audits. Nothing has been decided since they were drawn."""
        query = """SELECT batches.name, rows.name, source, labels, step, is_drawn FROM proposals
            JOIN rows ON rows.id = row JOIN batches ON batches.id = batch WHERE audit = ?"""
        with self.project._store.reading() as db:
            for audit in audits.all_audits(db):
                if (name := (audit.id, audit.round.batch)) not in self.audits:
                    self.audits.add(name)
                    found = {(batch, id): rest for batch, id, *rest in db.execute(query, (audit.id,))}
                    members = {
                        row: (by, self.twin.texts[row], unpacked(x)[0], at)
                        for row, (by, x, at, _) in found.items()
                    }
                    drawn, risk = (
                        {row for row in found if found[row][-1]},
                        risk_of_look(CONFIDENCE, audit.look),
                    )
                    batch = next(iter(found))[0]
                    self.twin.samples.append(
                        Sample(batch, self.twin.version, risk, list(self.twin.acts), members, drawn)
                    )

    def check(self, aimed_at=(), redone=None):
        lines, twin = exported_lines(self.project), self.twin
        before, self.rows = self.rows, {(line["batch"], line["id"]): line for line in lines}
        assert {row: x["text"] for row, x in self.rows.items()} == twin.texts, "law 7: other ids"
        assert len(lines) == len(self.rows), "law 7: an id twice"
        self.check_decisions()
        for row, line in self.rows.items():
            self.check_peoples_word(row, line)
            if line["certificate"] == "certified":
                self.check_certificate(row, line)
            old = before.get(row)
            if old and old["certificate"] == "certified" and old["text"] not in aimed_at and row[0] != redone:
                assert (line["label"], line["source"]) == (old["label"], old["source"]), "law 5"
                assert line["certificate"] in ("certified", "withdrawn"), "law 5"
                is_untouched = not (aimed_at or redone)
                assert line["certificate"] == "certified" or not is_untouched, (
                    "law 5: the certificate is gone"
                )
        with self.project._store.writing() as db:
            stored = (
                db.execute("SELECT * FROM answers").fetchall(),
                db.execute("SELECT * FROM findings").fetchall(),
            )
            answers.refresh_all(db)
            fresh = (
                db.execute("SELECT * FROM answers").fetchall(),
                db.execute("SELECT * FROM findings").fetchall(),
            )
            db.rollback()
        assert stored == fresh, "what is stored is not what the facts give"

    def check_decisions(self):
        query = """SELECT batches.name, rows.name, who, labels FROM decisions JOIN rows ON rows.id = row
            JOIN batches ON batches.id = rows.batch WHERE kind IN ('decision', 'ruling')
            ORDER BY decisions.id"""
        with self.project._store.reading() as db:
            recorded = [
                ((batch, id), who, unpacked(labels)[0]) for batch, id, who, labels in db.execute(query)
            ]
        assert recorded == [(x.row, x.who, x.label) for x in self.twin.acts if x.kind != EXAMPLE], "law 1"

    def check_peoples_word(self, row, line):
        own, is_raced = self.twin.own_word(row)
        meanings = {self.twin.meaning(act) for act in own}
        if not own:
            assert line["source"] != "person", "law 1: nobody's decision"
        elif len(meanings) == 1 and not (is_raced and own[0].kind != EXAMPLE):
            (codes,) = meanings
            assert (line["label"], line["source"]) == ((*codes, "person") if len(codes) == 1 else ("", "")), (
                "law 2: lost"
            )
        elif line["label"]:  # only someone who saw both sides, or one side's own maker, can have settled it
            standing = self.twin.standing(line["text"])
            rivals = [x for x in (standing if is_raced else own) if x.row[0] == row[0] and x.kind != EXAMPLE]
            for loser in (x for x in rivals if self.twin.meaning(x) != {line["label"]}):
                assert any(loser in x.saw and (x.kind != BLIND or x.who == loser.who) for x in rivals), (
                    "law 2: a silent win"
                )

    def check_certificate(self, row, line):
        Laws.certified_rows += 1
        sample = next(each for each in reversed(self.twin.samples) if row in each.members)
        source, text, label, _ = sample.members[row]
        assert (source, text) == (line["source"], line["text"]), "law 3: another answer"
        assert self.twin.moved(label, sample.version) == {line["label"]}, "law 3: another label"
        assert self.twin.vouches(sample, row), "laws 3 and 4: its own source's evidence does not pass"


@pytest.fixture
def toys(monkeypatch):
    sources = Machine.sources
    monkeypatch.setattr(Machine, "sources", lambda *given, **named: [*sources(*given, **named), ToyModel()])
    monkeypatch.setattr(models, "is_training_due", lambda *_, **__: False)
    monkeypatch.setattr(rounds, "plan_audit", toy_plan)


@pytest.mark.timeout(0 if "TAXOLEARN_LAW_RUNS" in os.environ else 300)
@pytest.mark.usefixtures("toys")
def test_no_law_is_broken():
    options = settings(
        max_examples=int(os.environ.get("TAXOLEARN_LAW_RUNS", 10)),
        stateful_step_count=50,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(int(os.environ.get("TAXOLEARN_LAW_SEED", 0)))(Laws), settings=options)
    assert Laws.certified_rows > 100
