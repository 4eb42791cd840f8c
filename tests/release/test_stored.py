"""What users stored with a release opens, and gives the answers that it gave."""

import gzip
import json
import os
import pickle
from pathlib import Path

import pytest
from release_cases import CASES, TAXONOMY, answers, matrix, texts
from sklearn.base import clone

from taxolearn import load

FOLDER = Path(__file__).with_name("0.1.0")
EXPECTED = json.loads(gzip.decompress((FOLDER / "answers.json.gz").read_bytes()))


def unpickled(name):
    return pickle.loads(gzip.decompress((FOLDER / f"{name}.pickle.gz").read_bytes()))


def opened(name, form):
    return load(FOLDER / f"{name}.model") if form == "file" else unpickled(name)


def assert_holds(found, expected, tolerance=1e-4):
    """A later release may add keys, and another processor rounds differently."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, tolerance)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair, tolerance)
    else:
        assert found == (pytest.approx(expected, abs=tolerance) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("form", ["file", "pickle"])
@pytest.mark.parametrize("name", CASES)
def test_a_model_keeps_its_answers_also_when_stored_again(name, form, tmp_path):
    if name == "embedding" and not os.environ.get("TAXOLEARN_REQUIRE_ENCODER"):
        pytest.skip("It downloads an encoder. Set TAXOLEARN_REQUIRE_ENCODER.")
    model = opened(name, form)
    model.save(tmp_path / "again.model")
    for copy in (model, load(tmp_path / "again.model"), pickle.loads(pickle.dumps(model))):
        assert_holds(answers(copy, name), EXPECTED[name])


@pytest.mark.parametrize("form", ["file", "pickle"])
def test_a_model_can_be_updated_calibrated_and_fitted_again(form):
    model = opened("text", form)
    changes = model.update(["quince jam"] * 3, ["g1.2"] * 3, earlier=texts(150, 0))
    assert (changes.new_rows, changes.corrected_rows) == (3, 0)
    assert model.predict(["quince jam"]) == "g1.2"
    assert model.calibrate(*texts(200, 3)).promise().guaranteed
    assert clone(model).fit(*texts(150, 0)).score(*texts(200, 3)) > 0.6


def test_other_pickles_open():
    others = unpickled("others")
    assert_holds(others["projection"].transform(matrix(12, 2)[0]).tolist(), EXPECTED["projection"])
    assert others["taxonomy"] == TAXONOMY
    assert others["unfitted"].fit(*texts(150, 0)).score(*texts(200, 3)) > 0.6


def test_the_first_model_file_opens():
    model = load(FOLDER / "first.model")
    labels, scores = model.predict_top_k(["leaf1x0w0 group1w1", "leaf0x1w2 大豆", "leaf1x1w0 leaf0x0w1"], 1)
    assert labels[:, 0].tolist() == ["g1.0", "g0.1", "g1.1"]
    assert scores[:, 0] == pytest.approx([0.9927, 0.9997, 0.9588], abs=1e-4)
