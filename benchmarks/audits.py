"""Whether certificates hold, under disturbed batches and with coders who make mistakes.

    python benchmarks/audits.py DATA [part ...]

DATA holds the folders clinc150 and banking77. People are simulated from the true labels. BATCHES in the
environment changes the number of seeded batches.
"""

import os
import shutil
from collections import Counter
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
from project import exported, taught
from tasks import TextTask, print_table, run_parts

from taxolearn import Project, Taxonomy

BATCHES, BATCH_ROWS, PRECISION = int(os.environ.get("BATCHES", 200)), 2000, 0.95


class Team:
    """A coder and a lead, each wrong at random on a share of the rows, and one batch that they work on."""

    def __init__(self, project, texts, labels, rng, coder=0.0, lead=0.0):
        self.project, self.truth, self.rng = project, np.array(labels, object), rng
        self.errors, self.codes, self.decisions = {"coder": coder, "lead": lead}, sorted(set(labels)), 0
        project.add(pd.DataFrame({"id": range(len(texts)), "text": texts}), batch="new")
        self.status = project.status(batch="new", shares=False)
        self.run()

    def run(self):
        """The model stays, since a newer one would not change an audited batch."""
        self.status = self.project.run(model=self.status.model)

    def queue(self, *reasons, by=None):
        queue = pd.DataFrame(exported(self.project, batch="new", queue=True, by=by))
        return queue[queue.reason.isin(reasons)] if len(queue) else queue

    def code(self, rows, who):
        """A lead who errs takes the other side of a ruling, which is the worst case for the certificate."""
        if len(rows):
            right = self.truth[rows.id.astype(int)]
            wrong = self.rng.choice(self.codes, len(rows))
            if who == "lead":
                wrong = np.where(rows.suggestion_1 == right, rows.suggestion_2, rows.suggestion_1)
            labels = np.where(self.rng.random(len(rows)) < self.errors[who], wrong, right)
            self.decisions += self.project.label(rows.assign(label=labels), by=who).decided
        return len(rows)

    def finish_audits(self):
        while self.status.queue["audit"] or self.status.queue["adjudicate"]:
            reason, who = ("audit", "coder") if self.status.queue["audit"] else ("adjudicate", "lead")
            if not self.code(self.queue(reason, by=who), who):
                break
            self.run()
        return self

    def rows(self):
        rows = pd.DataFrame(exported(self.project, batch="new"))
        return rows.assign(right=rows.label == self.truth)


@contextmanager
def copies(task, preset="fast"):
    """Train once. Yields a function that gives a fresh copy of the project, with a seed of its own."""
    with taught(task, preset) as start:
        start.run()

        def fresh(seed):
            shutil.rmtree(folder := start.folder.with_name("copy"), ignore_errors=True)
            project = Project(shutil.copytree(start.folder, folder))
            project.set(random_state=seed)
            return project

        yield fresh


def drawn(texts, labels, rng, size=BATCH_ROWS, weights=None, repeats=False):
    rows = rng.choice(len(texts), size, repeats, None if weights is None else weights / weights.sum())
    return [texts[row] for row in rows], [labels[row] for row in rows]


def with_new_meanings(labels, rng, share=1 / 40):
    codes = sorted(set(labels))
    moved = {code: rng.choice(codes) for code in rng.choice(codes, int(share * len(codes)))}
    return [str(moved.get(label, label)) for label in labels]


def as_they_are(project, rows, rng):
    return Team(project, *drawn(*rows["test"], rng), rng).finish_audits()


def other_shares_and_lost_words(project, rows, rng):
    texts, labels = rows["test"]
    weights = rng.gamma(0.5, size=len(texts))[np.unique(labels, return_inverse=True)[1]]
    texts, labels = drawn(texts, labels, rng, weights=weights)
    texts = [" ".join(word[::-1] if rng.random() < 0.1 else word for word in text.split()) for text in texts]
    return Team(project, texts, labels, rng).finish_audits()


def codes_with_a_new_meaning(project, rows, rng):
    texts, labels = drawn(*rows["test"], rng)
    return Team(project, texts, with_new_meanings(labels, rng), rng).finish_audits()


def repeated_texts(project, rows, rng):
    weights = rng.pareto(1.2, len(rows["test"][0])) + 0.01
    return Team(project, *drawn(*rows["test"], rng, weights=weights, repeats=True), rng).finish_audits()


def nine_in_ten_known(project, rows, rng):
    (known, known_labels), (new, labels) = drawn(*rows["train"], rng, 5400), drawn(*rows["test"], rng, 600)
    return Team(project, known + new, known_labels + with_new_meanings(labels, rng), rng).finish_audits()


def a_revision_in_mid_audit(project, rows, rng):
    """People give up to a tenth of the rows one code that the model does not expect, which is then split."""
    texts, labels = drawn(*rows["test"], rng)
    code, old = labels[0], project.taxonomy
    labels = np.where(rng.random(len(labels)) < rng.uniform(0, 0.1), code, labels).tolist()
    team = Team(project, texts, labels, rng)
    team.code(team.queue("audit"), "coder")
    new = Taxonomy({node: old.parents(node) for node in old} | {"part": old.parents(code)})
    project.revise(new, crosswalk=pd.DataFrame({"old": [code, code], "new": [code, "part"]}))
    team.status = project.status(shares=False)
    return team.finish_audits()


def corrections_after_the_audit(project, rows, rng):
    """A lead then reads up to half of the certified rows, and corrects what is wrong."""
    team = codes_with_a_new_meaning(project, rows, rng)
    certified = team.rows().query("certificate == 'certified'").drop(columns="right")
    read = certified.sample(frac=rng.uniform(0, 0.5), random_state=rng)
    if len(read):
        project.label(read.assign(label=team.truth[read.id.astype(int)]), by="lead")
    return team


def coders_who_err(project, rows, rng):
    texts, labels = drawn(*rows["test"], rng)
    labels = with_new_meanings(labels, rng, rng.uniform(0, 0.03))
    return Team(project, texts, labels, rng, coder=rng.uniform(0.01, 0.25), lead=0.02).finish_audits()


def promises(data, kinds, batches=BATCHES):
    """A batch is short if any source's certified rows are right less often than the precision."""
    task = TextTask(data / "clinc150")
    rows = {part: task.rows(part) for part in ("train", "test")}

    def tally(kind, fresh):
        counts = Counter()
        for seed in range(batches):
            team = kind(fresh(seed), rows, np.random.default_rng(seed))
            found, batch = team.rows(), team.project.status(batch="new").batches[0]
            precisions = found[found.certificate == "certified"].groupby("source").right.mean()
            truth = Counter(team.truth)
            intervals = [each for each in batch.shares if each.low is not None and each.low < each.high]
            counts.update(
                warned=int(bool(batch.drift)),
                certified=int("model" in precisions),
                short=int((precisions < PRECISION).any()),
                intervals=len(intervals),
                missed=sum(
                    not x.low - 1e-9 <= truth[x.label] / len(found) <= x.high + 1e-9 for x in intervals
                ),
            )
        missed = f"{counts['missed'] / max(counts['intervals'], 1):.2%} of {counts['intervals']:,}"
        name = kind.__name__.replace("_", " ").capitalize()
        return name, batches, counts["warned"], counts["certified"], counts["short"], missed

    with copies(task) as fresh:
        print_table(
            [
                "Batches",
                "Number",
                "Drift warnings",
                "Model certified",
                "Certified wrongly",
                "Intervals that miss",
            ],
            (tally(kind, fresh) for kind in kinds),
            "10% of the batches may be certified wrongly, and 5% of the intervals may miss",
        )


def lazy(data):
    """The coder takes the first candidate of every audit row."""
    task, certified, audited = TextTask(data / "banking77"), 0, 0
    test = task.rows("test")
    with copies(task) as fresh:
        for seed in range(BATCHES // 2):
            rng = np.random.default_rng(seed)
            team = Team(fresh(seed), *drawn(*test, rng), rng)
            audited += len(team.queue("audit")) > 0
            while len(queue := team.queue("audit")):
                team.project.label(queue.assign(label=queue.suggestion_1), by="coder")
                team.run()
            certified += bool(team.finish_audits().rows().certificate.isin(["certified", "promised"]).any())
    print_table(["Batches", "Audited", "Certified"], [[BATCHES // 2, audited, certified]], "Lazy audits")


def rulings(data):
    """The test rows as one batch, with a coder who is wrong on a tenth, and a lead who is right."""
    task, found = TextTask(data / "banking77"), []
    with copies(task, "default") as fresh:
        for seed in range(10):
            team = Team(
                fresh(seed), *task.rows("test"), np.random.default_rng(seed), coder=0.1
            ).finish_audits()
            team.code(team.queue("review"), "coder")
            rows = team.rows()
            is_certified = rows.certificate == "certified"
            found.append([team.decisions / len(rows), is_certified.mean(), rows.right[is_certified].mean()])
    summaries = (("Mean", np.nanmean), ("Least", np.nanmin), ("Most", np.nanmax))
    print_table(
        ["Ten seeds", "Decisions, with rulings", "Rows certified", "Right among those"],
        ([name, *(f"{x:.1%}" for x in summary(found, axis=0))] for name, summary in summaries),
        "banking77 with a coder who is wrong on 10% of the rows",
    )


def records(data):
    """Five coders take 240 rows each, and then the second codings. A lead rules rightly on their disputes."""
    task = TextTask(data / "banking77")
    test, flat = task.rows("test"), Taxonomy(dict.fromkeys(task.taxonomy.leaves, ()))

    def is_worst_last(folder, errors, seed):
        shutil.rmtree(folder, ignore_errors=True)
        rng, project = np.random.default_rng(seed), Project.create(folder, flat, random_state=seed)
        team = Team(project, *drawn(*test, rng, 1200), rng)
        project.run(redo="new")  # the whole queue at once, and not a first lesson
        names = [f"coder {at}" for at in rng.permutation(5)]
        team.errors.update(zip(names, errors, strict=True))
        first = team.queue("review")
        for at, name in enumerate(sorted(names)):
            team.code(first[at::5], name)
        while sum(team.code(team.queue("review", by=name)[:6], name) for name in rng.permutation(names)):
            pass
        team.code(team.queue("adjudicate", by="lead"), "lead")
        return project.coders()[-1].name == names[-1], team.decisions / 1200 - 1

    def measured():
        with taught(task, "fast") as start:
            for errors in ([0.01, 0.02, 0.05, 0.1, 0.25], [0.01, 0.07, 0.13, 0.19, 0.25]):
                found = [
                    is_worst_last(start.folder.with_name("team"), errors, x) for x in range(BATCHES // 2)
                ]
                last, extra = np.sum(found, axis=0)
                yield (
                    ", ".join(f"{x:.0%}" for x in errors),
                    f"{last:.0f} of {len(found)}",
                    f"{extra / len(found):.0%}",
                )

    print_table(
        ["Coders' errors", "The worst ranks last", "Further decisions"], measured(), "Coders' records"
    )


if __name__ == "__main__":
    disturbed = [as_they_are, other_shares_and_lost_words, codes_with_a_new_meaning, repeated_texts]
    parts = {"disturbed": partial(promises, kinds=disturbed, batches=BATCHES // 4)}
    parts["known"] = partial(promises, kinds=[nine_in_ten_known])
    parts["revision"] = partial(promises, kinds=[a_revision_in_mid_audit])
    parts["corrections"] = partial(promises, kinds=[corrections_after_the_audit])
    parts["errors"] = partial(promises, kinds=[coders_who_err])
    run_parts(__doc__, parts | {part.__name__: part for part in (lazy, rulings, records)})
