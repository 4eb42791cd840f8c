"""Release 0.3.0: its models and pickles, of format 3, and its project, of store 2, keep their answers."""

import gzip
import json
import pickle
import re
import tarfile
from pathlib import Path

import pytest
from format_3_cases import CASES, answers, said
from projects import certificate, code, exported, frame
from release.test_stored import assert_holds

from taxolearn import Project, load
from taxolearn._model.parts import PARTS

FOLDER = Path(__file__).with_name("0.3.0")


def unpacked(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


@pytest.mark.parametrize("name", CASES)
def test_a_model_keeps_its_answers(name):
    expected = json.loads(unpacked("answers.json"))[name]
    # Confidences have four decimals, and 8-bit rounding enlarges the differences between processors.
    tolerance = 5e-3 if name == "encoder-cascade" else 2e-4
    for model in (load(FOLDER / f"{name}.model"), pickle.loads(unpacked(f"{name}.pickle"))):
        assert_holds(answers(model, name), expected, tolerance)


def test_every_part_is_in_a_stored_model():
    stored = b"".join(map(Path.read_bytes, FOLDER.parent.glob("*/*.model")))
    found = {name.decode() for name in re.findall(rb'"part":"(\w+)"', stored)}
    assert set(PARTS) - found == {"per_parent_scorer", "choice"}  # which only a pickle can hold


def test_a_project_says_what_it_said_and_goes_on(folder):
    with tarfile.open(FOLDER / "project.tar.xz") as archive:
        archive.extractall(filter="data")
    project, stored = Project("project"), json.loads(unpacked("project.json"))
    assert_holds(said(project), stored["said"])
    assert "may-7" not in exported(project)
    project.add(frame(id=["new"], text=["invoice 7"]), batch="july")
    project.run()
    while code(project, stored["truth"] | {"new": "g2.1"}, "audit", "review"):
        project.run()
    assert [certificate(project, name).state for name in ("may", "june")] == ["certified"] * 2
    assert exported(project)["new"]["label"] == "g2.1"
