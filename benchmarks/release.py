"""This version beside another installation's, from file to file, in one run.

    python benchmarks/release.py DATA OTHER_PYTHON [PART ...] [--models FOLDER]

OTHER_PYTHON is the interpreter of an environment with the other version. DATA is as for peers.py. The two
take turns, and each time is the least of a few runs. The many rows are made by adding a word to each of
naics's training texts. Models in FOLDER, named like naics-best-other, are used and not trained again.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import compress
from pathlib import Path

import numpy as np
from commands import command, train
from tasks import TextTask, as_lists, print_table

from taxolearn._data.keys import batch_keys
from taxolearn._data.schema import Schema
from taxolearn._io.writer import write_table

N_ROWS, N_RULED_ROWS, N_PATTERNS = 500_000, 50_000, 1000
LOADED = """
import json, sys, time, taxolearn
model, texts = taxolearn.load(sys.argv[1]).set_params(n_jobs=-1), json.load(sys.stdin)
model.predict_top_k(texts[:200], 5)
started = time.perf_counter()
model.predict_top_k(texts, 5)
print(time.perf_counter() - started)
"""


class Bench:
    def __init__(self, data, other, scratch, models):
        self.data, self.scratch, self.models = data, scratch, models or scratch
        self.pythons = {"other": other, "this": sys.executable}

    def task(self, name):
        return TextTask(self.data / name)

    def run(self, version, *arguments):
        return command(*arguments, python=self.pythons[version])

    def model(self, version, task, preset):
        path = self.models / f"{task}-{preset}-{version}"
        if not path.exists():
            train(self.task(task), path, "--preset", preset, python=self.pythons[version])
        return path

    def table(self, name, columns, rows):
        with write_table(self.scratch / name, columns) as write:
            write(rows)
        return self.scratch / name

    def race(self, title, seconds_of, runs=3):
        """A table's row: each version's least time, and their ratio."""
        other, this = np.min([[seconds_of(version) for version in self.pythons] for _ in range(runs)], axis=0)
        return title, f"{other:.2f}", f"{this:.2f}", f"{other / this:.1f}×"

    def many_texts(self, count):
        texts, rng, made = self.task("naics").rows("train")[0], np.random.default_rng(0), {}
        words = " ".join(texts).split()
        while len(made) < count:
            made[f"{texts[rng.integers(len(texts))]} {words[rng.integers(len(words))]}"] = None
        return self.table(f"{count}.csv", ["text"], ([text] for text in made))


def print_races(rows):
    print_table(["Job", "Other, s", "This, s", "Speed-up"], rows)


def predict(bench):
    def race(title, source, preset, *flags, runs=3):
        def seconds(version):
            model = bench.model(version, "naics", preset)
            return bench.run(
                version, "predict", model, source, *flags, "-o", bench.scratch / "out.csv"
            ).seconds

        return bench.race(f"`predict`, {title}, `{preset}`", seconds, runs)

    many, one = bench.many_texts(N_ROWS), bench.table("one.csv", ["text"], [["soybean farm"]])
    print_races(
        [
            *(race(f"{N_ROWS:,} rows", many, preset) for preset in ("fast", "default")),
            race("the same with a precision", many, "default", "--precision", "0.95"),
            *(race("one row", one, preset, runs=7) for preset in ("fast", "default")),
        ]
    )


def loaded(bench, presets=("default",)):
    """The test rows, through a model that is already open."""

    def race(task, preset):
        texts = json.dumps(bench.task(task).rows("test")[0])

        def seconds(version):
            line = [bench.pythons[version], "-c", LOADED, bench.model(version, task, preset)]
            return float(subprocess.run(line, input=texts, capture_output=True, text=True, check=True).stdout)

        return bench.race(f"The test rows of {task}, `{preset}`", seconds)

    print_races(race(task, preset) for preset in presets for task in ("naics", "banking77"))


def best(bench):
    loaded(bench, ["best"])


def training(bench):
    def rows(task):
        for version, preset in (("other", "default"), ("this", "default"), ("this", "fast")):
            path = bench.models / f"{task.name}-{preset}-{version}"
            run = train(task, path, "--preset", preset, python=bench.pythons[version], peak=True)
            figures = json.loads(bench.run(version, "evaluate", path, task.file("test"), "--json").output)
            costs = f"{run.seconds:.1f}", f"{run.megabytes:,.0f}", f"{path.stat().st_size / 1e6:.0f}"
            updates = update_seconds(bench, version, task, path) if preset == "default" else ("", "")
            yield task.name, version, preset, f"{100 * figures['accuracy']:.1f}", *costs, *updates

    for version in bench.pythons:  # which compiles the code
        list(update_seconds(bench, version, bench.task("naics"), bench.model(version, "naics", "default")))
    costs = ["`train`, s", "Peak MB", "Model MB", "`update`, s", "With corrections, s"]
    tasks = map(bench.task, ("naics", "wordnet", "titles"))
    print_table(["Task", "Version", "Preset", "P@1", *costs], (row for task in tasks for row in rows(task)))


def update_seconds(bench, version, task, model):
    """With test rows for 1% of the training rows: only the new texts, and then with the repeated ones."""
    earlier, (texts, labels) = task.rows("train")[0], task.rows("test")
    rows = list(zip(texts, map("|".join, as_lists(labels)), strict=True))
    is_new = ~np.isin(*(batch_keys(*Schema.of_table(own, None)) for own in (texts, earlier)))
    for chosen in (list(compress(rows, is_new)), rows):
        new = bench.table("new.csv", ["text", "label"], chosen[: len(earlier) // 100])
        files = "--earlier", task.file("train"), "-o", bench.scratch / "updated"
        yield f"{bench.run(version, 'update', model, new, *files).seconds:.1f}"


def project(bench):
    task, folder = bench.task("naics"), bench.scratch / "project"
    many, some = bench.many_texts(N_ROWS), bench.many_texts(N_RULED_ROWS)
    texts, labels = task.rows("train")
    pairs = {}
    counts = Counter(re.findall(r"[a-z]{4,}", " ".join(texts).lower()))
    for text, label in zip(texts, labels, strict=True):
        if (
            len(words := sorted(set(re.findall(r"[a-z]{4,}", text.lower())), key=lambda x: (counts[x], x)))
            > 1
        ):
            first, second = sorted(words[:2], key=text.lower().index)
            pairs[rf"\b{first}\b.*\b{second}s?\b"] = label
    rules = bench.table("rules.csv", ["pattern", "label"], list(pairs.items())[::10][:N_PATTERNS])

    def create(version):
        shutil.rmtree(folder, ignore_errors=True)
        bench.run(version, "project", "create", folder, "--taxonomy", task.file("taxonomy"))

    def add(version):
        create(version)
        return bench.run(version, "project", "add", folder, many).seconds

    def run(version):
        create(version)
        for step in (("add", task.file("train")), ("run",), ("rules", rules), ("add", some)):
            bench.run(version, "project", step[0], folder, *step[1:])
        return bench.run(version, "project", "run", folder).seconds

    title = f"`project run`, {N_RULED_ROWS:,} rows and {N_PATTERNS:,} patterns"
    print_races([bench.race(f"`project add`, {N_ROWS:,} rows", add, 2), bench.race(title, run, 1)])


PARTS = {part.__name__: part for part in (predict, loaded, best, training, project)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("other")
    parser.add_argument(
        "parts", nargs="*", metavar="part", help=f"any of {', '.join(PARTS)}; by default, all"
    )
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data, options.other, Path(scratch), options.models)
        for name in options.parts or PARTS:
            PARTS[name](bench)


if __name__ == "__main__":
    main()
