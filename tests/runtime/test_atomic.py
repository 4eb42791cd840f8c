"""No input is overwritten, no writer's work is lost, and no draft is left."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import fit, grid_taxonomy, run, topic_texts, write

from taxolearn import load

TEXTS, LABELS = topic_texts(300)


@pytest.fixture(autouse=True)
def files(folder):
    write("train.csv", text=TEXTS, label=LABELS)
    fit(TEXTS, LABELS).save("m")


def start(line, **options):
    command = [sys.executable, "-m", "taxolearn", *line.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        "train X.npy --label-file labels.txt -o labels.txt",
        "train train.csv --taxonomy codes.csv -o codes.csv",
        "train train.csv --structure codes.csv -o link",
        "calibrate m train.csv -o train.csv",
        "update m --earlier train.csv --merges codes.csv -o codes.csv",
        "evaluate m train.csv --report m",
        "taxonomy codes.csv -o codes.csv",
    ],
)
def test_no_input_is_overwritten(line):
    np.save("X.npy", np.eye(2))
    Path("labels.txt").write_text("a\nb\n")
    grid_taxonomy(4, 5).write("codes.csv")
    Path("link").symlink_to("codes.csv")
    before = contents()
    assert "also an input" in run(line, 1).stderr
    assert contents() == before


def test_two_updates_at_once_both_count():
    run("train train.csv --keep-texts --no-calibration -o m")
    fixes = {"quince": "g1.1", "medlar": "g2.2"}
    for text, label in fixes.items():
        write(f"{text}.csv", text=[text], label=[label])
    for process in [start(f"update m {text}.csv --earlier train.csv -o m") for text in fixes]:
        said = process.communicate()
        assert process.returncode == 0, said
    assert load("m").predict(list(fixes)).tolist() == list(fixes.values())


def test_a_model_does_not_replace_one_that_was_saved_since_it_was_loaded():
    first, second = load("m"), load("m")
    for model, text in ((first, "quince"), (second, "medlar")):
        model.update([text], ["g1.1"], earlier=(TEXTS, LABELS))
    first.save("m")
    with pytest.raises(ValueError, match="since"):
        second.save("m")


@pytest.mark.parametrize("target", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_full_disk_is_named_and_leaves_nothing(target):
    run(f"predict m train.csv -o {target}")  # so that no kernel is left to be cached
    before = contents()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))  # noqa: E731
    said = start(f"predict m train.csv -o {target}", preexec_fn=limit).communicate()[1]
    assert said.splitlines()[1:] == [f"Error: {target}: File too large."]
    assert contents() == before


def test_termination_leaves_no_draft():
    Path("many.csv").write_text("text\n" + "".join(f"leaf1x1w0 group1w0 {at}\n" for at in range(2_000_000)))
    before, process = set(Path().iterdir()), start("predict m many.csv -o out.csv")
    while set(Path().iterdir()) == before and process.poll() is None:
        time.sleep(0.05)
    os.kill(process.pid, signal.SIGTERM)
    process.communicate()
    assert process.returncode != 0
    assert set(Path().iterdir()) == before
