"""A coding project's figures, with the true labels standing in for people.

    python benchmarks/project.py DATA [part ...]

DATA holds the folders naics, spending, jobs and banking77, with train.csv, test.csv and taxonomy.csv.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tasks import TextTask, print_table, run_parts

from taxolearn import Project, Taxonomy, TextClassifier

SEEDS, SIZES = 10, (1_000_000,)
CASES = [
    ("naics", "fast", 0.95),
    ("naics", "default", 0.95),
    ("spending", "default", 0.95),
    ("jobs", "default", 0.95),
    ("jobs", "default", 0.85),
]


def table(task, part):
    return pd.read_csv(task.file(part), dtype=str, keep_default_na=False)


def inputs_of(task):
    return ["text", "shop"] if task.name == "spending" else ["text"]


@contextmanager
def taught(task, preset, **settings):
    with TemporaryDirectory() as scratch:
        project = Project.create(
            Path(scratch, "project"), task.taxonomy, preset=preset, n_jobs=-1, **settings
        )
        project.add(task.file("train"), text=inputs_of(task))
        yield project


def exported(project, **options):
    (path := project.folder.with_name("rows.jsonl")).unlink(missing_ok=True)
    project.export(path, **options)
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def code_a_batch(project, rows):
    """Do what the queue asks, the audit first. Give the export, and whether each row is right."""
    truth = np.array(["|".join(sorted(labels.split("|"))) for labels in rows.label], object)
    project.add(rows.drop(columns="label").assign(id=range(len(rows))), batch="new")
    project.run(model=1)  # a newer one would not change an audited batch
    for reason in ("audit", "review"):
        while ids := [x["id"] for x in exported(project, batch="new", queue=True) if x["reason"] == reason]:
            project.label(pd.DataFrame({"id": ids, "label": truth[list(map(int, ids))]}), by="truth")
            project.run(model=1)
    found = pd.DataFrame(exported(project, batch="new"))
    return found.assign(right=found.label == truth)


def work(data, cases=CASES):
    def measured():
        for name, preset, precision in cases:
            found = []
            with taught(task := TextTask(data / name), preset, precision=precision) as start:
                start.run()
                for seed in range(SEEDS):
                    project = Project(shutil.copytree(start.folder, start.folder.with_name(str(seed))))
                    project.set(random_state=seed)
                    found.append(code_a_batch(project, table(task, "test")[[*inputs_of(task), "label"]]))
            shares, rows = [(each.source == "person").mean() for each in found], pd.concat(found)
            others = rows[rows.source != "person"]
            means = np.mean(shares), (rows.certificate == "certified").mean(), others.right.mean()
            yield (
                name,
                preset,
                precision,
                *(f"{x:.1%}" for x in means),
                f"{min(shares):.0%} to {max(shares):.0%}",
            )

    header = [
        "Task",
        "Preset",
        "Precision",
        "Coded by people",
        "Certified",
        "Right among the others",
        "People's range",
    ]
    print_table(header, measured(), f"The test rows as one batch, the mean of {SEEDS} seeds")


def suspects(data):
    def measured():
        for task in (TextTask(data / name) for name in ("banking77", "naics")):
            (texts, labels), counts = task.rows("train"), []
            for rng in map(np.random.default_rng, range(3)):
                spoiled, swapped = list(labels), rng.choice(len(labels), 200, replace=False)
                for row in swapped:
                    spoiled[row] = str(rng.choice(sorted(set(labels) - {labels[row]})))
                found = TextClassifier(task.taxonomy, n_jobs=-1).suspects(texts, spoiled, n=300)
                counts.append(f"{np.isin([each.row for each in found], swapped).sum() / 200:.1%}")
            yield task.name, ", ".join(counts)

    print_table(["Task", "Found, with three seeds"], measured(), "200 swapped labels among 300 suspects")


def picks(data):
    def curve(task, step, by_pick, seed):
        texts, labels = (np.array(column, object) for column in task.rows("train"))
        order = np.random.default_rng(seed).permutation(len(texts))
        known = order[:step]
        for _ in range(5):
            model = TextClassifier(task.taxonomy, n_jobs=-1).fit(list(texts[known]), list(labels[known]))
            yield model.score(*task.rows("test"))
            rest = order[~np.isin(order, known)]
            known = np.append(known, rest[model.pick(list(texts[rest]), step)] if by_pick else rest[:step])

    for name, step in (("banking77", 400), ("naics", 1000)):
        task, rows = TextTask(data / name), []
        for way in ("Random", "pick"):
            accuracy = np.mean([list(curve(task, step, way == "pick", seed)) for seed in range(2)], axis=0)
            rows.append([way, *(f"{each:.1%}" for each in accuracy)])
        header = ["Labels", *(f"{step * rounds:,}" for rounds in range(1, 6))]
        print_table(header, rows, f"Test accuracy on {name}, the mean of two seeds")


def command(*arguments):
    """CPU seconds and peak megabytes. A small parent starts it, since a child inherits its parent's peak."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used[0] + used[1], used.ru_maxrss)"
    )
    line = [sys.executable, "-c", parent, sys.executable, "-m", "taxolearn", "project", *map(str, arguments)]
    seconds, kilobytes = map(float, subprocess.check_output(line).split())
    return f"{seconds:.0f} s, {kilobytes / 1000:.0f} MB"


def milliseconds(call, arguments):
    """Of CPU time: the median and the slowest."""
    times = []
    for argument in arguments:
        started = time.process_time()
        call(argument)
        times.append(1000 * (time.process_time() - started))
    return f"{np.median(times):.0f} ms, at most {max(times):.0f}"


def scale(data):
    """Each row is a test text with a word of another and a number. A tenth of them are then decided."""
    task, columns = TextTask(data / "naics"), {}
    texts, labels = (np.array(column, object) for column in task.rows("test"))
    for size in SIZES:
        first, second = np.random.default_rng(0).integers(len(texts), size=(2, size))
        mixed = [f"{texts[first[row]]} {texts[second[row]].split()[0]} {row}" for row in range(size)]
        with taught(task, "fast") as project:
            rows, folder = project.folder.with_name("rows.csv"), project.folder
            pd.DataFrame({"id": range(size), "text": mixed}).to_csv(rows, index=False)
            own = columns[f"{size:,} rows"] = {"add": command("add", folder, rows)}
            own["run"] = command("run", folder)
            own["export --queue"] = command("export", folder, "--queue", "-o", rows.with_name("queue.csv"))
            own["export"] = command("export", folder, "-o", whole := rows.with_name("export.csv"))
            own["label, the whole export"] = command("label", folder, whole)
            pd.DataFrame({"id": range(size), "label": labels[first]})[::10].to_csv(rows, index=False)
            own["label, a tenth of the rows"] = command("label", folder, rows)
            own["status"] = command("status", folder)
            project.categories("warm")
            own["The next row"] = milliseconds(project.next_rows, map(str, range(50)))
            own["A decision"] = milliseconds(partial(project.decide, labels=labels[0], by="a"), range(1, 50))
            words = ["manufacturing", "of and", "333", *(text.split()[0] for text in texts[:50])]
            own["Search of rows"] = milliseconds(project.history, words)
            own["Search of categories"] = milliseconds(project.categories, words)
    print_table(["", *columns], pd.DataFrame(columns).itertuples(), "CPU time, and peak memory")


def equal(data):
    def measured():
        for size in (3000, 12_000, 48_000):
            with TemporaryDirectory() as scratch:
                project = Project.create(Path(scratch, "project"), Taxonomy({"A": [], "B": []}))
                rows = pd.DataFrame({"id": range(size), "text": "the same", "label": "A"})
                decide = partial(project.decide, labels="B", by="lead")
                yield (
                    f"{size:,}",
                    milliseconds(project.add, [rows]).split(",")[0],
                    milliseconds(decide, ["0"]).split(",")[0],
                )

    print_table(["Equal examples", "Adding them", "Correcting one"], measured(), "CPU time")


if __name__ == "__main__":
    best = partial(work, cases=[("naics", "best", 0.95)])
    parts = {part.__name__: part for part in (work, suspects, picks, scale, equal)}
    run_parts(__doc__, parts | {"best": best})
