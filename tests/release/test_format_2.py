"""Release 0.2.0: its models and pickles, of format 2, keep their answers."""

import gzip
import json
import pickle
from pathlib import Path

import pytest
from format_2_cases import CASES, ONLY_PICKLED, answers
from release.test_stored import assert_holds
from release_cases import texts

from taxolearn import load

FOLDER = Path(__file__).with_name("0.2.0")
EXPECTED = json.loads(gzip.decompress((FOLDER / "answers.json.gz").read_bytes()))


def pickled(name):
    return gzip.decompress((FOLDER / f"{name}.pickle.gz").read_bytes())


@pytest.mark.parametrize("name", CASES)
def test_a_model_keeps_its_answers(name):
    assert_holds(answers(pickle.loads(pickled(name)), name), EXPECTED[name])
    if name not in ONLY_PICKLED:
        assert_holds(answers(load(FOLDER / f"{name}.model"), name), EXPECTED[name])


def test_a_stored_correction_outlasts_the_next_update():
    model, (words, labels) = load(FOLDER / "updated.model"), texts(400, 0)
    taught = model.predict(["quince jam"])
    model.update(["pear cider"], ["g1.1"], earlier=(words, labels))
    assert model.predict(["quince jam", "pear cider"]).tolist() == [*taught, "g1.1"]
