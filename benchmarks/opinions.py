"""The people's share of a batch, with second opinions, under each target, and from no examples.

    python benchmarks/opinions.py DATA [part ...]

DATA holds the folders spending, naics and mwpd. The first two have opinions.csv: a language model's recorded
answers, which are model-labelled. The true labels stand in for people, who code the whole queue before each
run. SEEDS and BATCHES in the environment change the number of repeats.
"""

import json
import os
import shutil
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tasks import TextTask, print_table, run_parts

from taxolearn import Project
from taxolearn._project import models

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from chat_server import chat_server, coded, completion

SEEDS, BATCHES = int(os.environ.get("SEEDS", 10)), int(os.environ.get("BATCHES", 200))
INPUTS = {"spending": ["text", "shop"], "naics": ["text"], "mwpd": ["name"]}
COLUMNS = {"opinion": "opinion", "opinion_confidence": "confidence"}


def table(task, part):
    return pd.read_csv(task.file(part), dtype=str, keep_default_na=False)


def batch_of(task):
    """The test rows, with their recorded opinions."""
    return table(task, "test").merge(table(task, "opinions"), how="left").fillna("")


@contextmanager
def taught(task, preset="default", earlier=None):
    """Train once. Yields a function that gives a fresh copy of the project, with some settings.

    People have coded the `earlier` rows as a batch with opinions, and no model has learned from them.
    """
    with TemporaryDirectory() as scratch:
        start = Project.create(Path(scratch, "start"), task.taxonomy, preset=preset)
        start.add(task.file("train"), text=INPUTS[task.name])
        if earlier is not None:
            earlier = earlier.assign(id=[f"earlier {at}" for at in range(len(earlier))])
            start.add(earlier.drop(columns="label"), batch="earlier", **COLUMNS)
        start.run()
        if earlier is not None:
            start.label(earlier[["id", "label"]], by="truth")
            start.run(model=1)

        def fresh(**settings):
            shutil.rmtree(folder := Path(scratch, "copy"), ignore_errors=True)
            project = Project(shutil.copytree(start.folder, folder))
            project.set(**settings)
            return project

        yield fresh


def exported(project, **options):
    project.export(path := project.folder.with_name("rows.jsonl"), batch="new", **options)
    return pd.DataFrame(map(json.loads, path.read_bytes().splitlines()))


def code_a_batch(project, rows, model=None, **columns):
    """Code the queue and run, until nothing is left. Give the export, with the number of sittings."""
    truth = rows.label.to_numpy(object)
    project.add(rows.drop(columns="label").assign(id=range(len(rows))), batch="new", **columns)
    status, sittings = project.run(model=model), 0
    while len(queue := exported(project, queue=True)) and len(ids := queue.id[queue.reason != "suspect"]):
        project.label(pd.DataFrame({"id": ids, "label": truth[ids.astype(int)]}), by="truth")
        # Only a lesson is worth the time that training takes.
        status = project.run(model=model if status.batches[-1].stage == "lesson" else status.model)
        sittings += 1
    rows = exported(project)
    assert rows.source.astype(bool).all(), "rows were left with no answer"
    return rows.assign(right=rows.label == truth), sittings


def summary(results):
    shares = [(rows.source == "person").mean() for rows, _ in results]
    return (
        f"{np.mean(shares):.1%}",
        f"{min(shares):.0%} to {max(shares):.0%}",
        f"{np.mean([rows.right[rows.source != 'person'].mean() for rows, _ in results]):.1%}",
        f"{np.mean([rows.right.mean() for rows, _ in results]):.1%}",
        f"{np.mean([rows.certificate.isin(['unaudited', 'promised']).mean() for rows, _ in results]):.1%}",
        f"{np.mean([sittings for _, sittings in results]):.1f}",
    )


SUMMARY = ["Coded by people", "Range", "Right among the others", "Right in all", "Under no audit", "Sittings"]


def spoiled(kind, rows, leaves, rng):
    """The rows with opinions of another quality."""
    guesses = rng.choice(leaves, len(rows))
    if kind == "random":
        return rows.assign(opinion=guesses, confidence=rng.random(len(rows)))
    if kind == "sure and wrong":  # the next code, which is mostly a near miss
        following = dict(zip(leaves, [*leaves[1:], leaves[0]], strict=True))
        return rows.assign(opinion=[following.get(label, leaves[0]) for label in rows.label], confidence=0.99)
    if kind == "drifting":  # as sure as before, but it has forgotten some codes
        codes = rows.opinion.unique()
        forgotten = rng.choice(codes, int(rng.uniform(0.02, 0.2) * len(codes)), replace=False)
        return rows.assign(opinion=np.where(rows.opinion.isin(forgotten), guesses, rows.opinion))
    return rows


def work(data, name, cases):
    task = TextTask(data / name)
    rows, leaves = batch_of(task), list(task.taxonomy.leaves)

    def measured(fresh):
        for measure, kind in cases:
            results = []
            for seed in range(SEEDS):
                given = spoiled(kind, rows, leaves, np.random.default_rng(seed))
                project = fresh(**{measure: 0.95}, random_state=seed)
                if kind == "none":
                    results.append(code_a_batch(project, given[[*INPUTS[name], "label"]]))
                else:
                    results.append(code_a_batch(project, given, **COLUMNS))
            yield measure, kind, *summary(results)

    with taught(task) as fresh:
        title = f"{name} at 0.95, with opinions as a column; the mean of {SEEDS} seeds"
        print_table(["Target", "Opinions", *SUMMARY], measured(fresh), title)


_TARGETS = [(measure, kind) for measure in ("precision", "accuracy") for kind in ("none", "recorded")]
_USELESS = [(measure, kind) for measure in ("precision", "accuracy") for kind in ("random", "sure and wrong")]


def spending(data):
    work(data, "spending", _TARGETS)


def naics(data):
    work(data, "naics", _TARGETS)


def useless(data):
    work(data, "spending", _USELESS)


def useless_naics(data):
    work(data, "naics", _USELESS)


def replayed(data):
    """The recorded opinions from a stand-in server, which is asked about the unsure rows alone."""
    task = TextTask(data / "spending")
    rows = batch_of(task)
    recorded = {(row.text, row.shop): (row.opinion, float(row.confidence)) for row in rows.itertuples()}

    def answer(request):
        found = recorded.get((request.row["text"], request.row["shop"]))
        return coded(*found) if found else completion("")

    def measured(fresh):
        for measure in ("precision", "accuracy"):
            results, sent, twice = [], [], 0
            for seed in range(SEEDS):
                with chat_server(answer) as server:
                    project = fresh(**{measure: 0.95}, random_state=seed, llm="replay", llm_url=server.url)
                    results.append(code_a_batch(project, rows[["text", "shop", "label"]]))
                asked = Counter(tuple(request.row.values()) for request in server.requests)
                sent.append(asked.total() / len(rows))
                twice += asked.total() - len(asked)
            yield measure, *summary(results), f"{np.mean(sent):.1%}, at most {max(sent):.1%}", twice

    with taught(task) as fresh:
        title = f"spending at 0.95, with opinions from a server; the mean of {SEEDS} seeds"
        print_table(["Target", *SUMMARY, "Rows sent", "Sent twice"], measured(fresh), title)


def start(data, part="train"):
    task, results = TextTask(data / "mwpd"), []
    rows = table(task, part)[["name", "label"]]
    for seed in range(SEEDS):
        with TemporaryDirectory() as scratch:
            project = Project.create(Path(scratch, "new"), task.taxonomy, precision=0.9, random_state=seed)
            results.append(code_a_batch(project, rows, text="name"))
    title = f"{len(rows):,} of mwpd's titles at 0.9, from no examples; the mean of {SEEDS} seeds"
    print_table(SUMMARY, [summary(results)], title)


def small_start(data):
    start(data, "test")


def promises(data):
    """Each project has had one batch with good opinions, so it trusts them when they change."""
    task, kinds = TextTask(data / "naics"), ["recorded", "random", "sure and wrong", "drifting"]
    rows, leaves = batch_of(task), list(task.taxonomy.leaves)
    earlier, later = rows[:400], rows[400:]

    def falls_short(result, measure):
        """For each certificate, whether it is wrong."""
        if measure == "accuracy":
            return [result.right.mean() < 0.95] if (result.certificate == "batch accuracy").any() else []
        return list(result[result.certificate == "certified"].groupby("source").right.mean() < 0.95)

    def measured(fresh):
        for measure in ("precision", "accuracy"):
            tallies = {kind: Counter() for kind in kinds}
            for seed in range(BATCHES):
                kind, rng = kinds[seed % len(kinds)], np.random.default_rng(seed)
                project = fresh(**{measure: 0.95}, random_state=seed)
                given = spoiled(kind, later.sample(2000, random_state=seed), leaves, rng)
                wrong = falls_short(code_a_batch(project, given, model=1, **COLUMNS)[0], measure)
                tallies[kind].update(batches=1, certificates=len(wrong), wrong=int(any(wrong)))
            yield from ([measure, kind, *each.values()] for kind, each in tallies.items())

    with taught(task, "fast", earlier) as fresh:
        header = ["Target", "Opinions", "Batches", "Certificates", "Batches wrongly certified"]
        print_table(header, measured(fresh), "Batches of 2,000 naics rows: 10% may be certified wrongly")


def pace(data):
    task = TextTask(data / "spending")
    with taught(task, "fast") as fresh, chat_server(lambda _: time.sleep(1) or coded("01.1.1")) as server:
        project = fresh(llm="slow", llm_url=server.url, llm_rows=1000)
        project.add(table(task, "test")[INPUTS["spending"]], batch="new")
        started = time.monotonic()
        project.run()
        row = [f"{len(server.requests):,}", f"{time.monotonic() - started:.0f}"]
    print_table(["Rows sent", "Seconds for the run"], [row], "A server that takes a second for each row")


if __name__ == "__main__":
    models.refresh_suspects = lambda *_: None  # nobody looks at them here, and they take long to find
    parts = (spending, naics, useless, useless_naics, replayed, start, small_start, promises, pace)
    run_parts(__doc__, {part.__name__: part for part in parts})
