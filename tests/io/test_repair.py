"""Matching labels to a taxonomy's ids when they are spelled in another way."""

import pytest

from taxolearn import Taxonomy, read_examples
from taxolearn._runtime.errors import InputError

DOTTED = Taxonomy.from_codes(["F14", "F14.1", "F14.8", "1", "1.1", "1.1.1", "1.11", "1.12"])
SHORT = Taxonomy.from_codes(["3", "31", "310", "312", "3121", "5", "54", "541", "5411"])


@pytest.fixture
def matched(file):
    return lambda label, taxonomy: read_examples(file("r.csv", f"text,label\na,{label}"), taxonomy=taxonomy)


@pytest.mark.parametrize(
    ("taxonomy", "label", "node"),
    [
        (DOTTED, "F141", "F14.1"),
        (DOTTED, "f14-8", "F14.8"),
        (DOTTED, "(F14)", "F14"),
        (SHORT, "3120", "312"),
        (SHORT, "5000", "5"),
        (SHORT, "54.11", "5411"),
    ],
)
def test_a_code_in_another_form_is_matched_with_a_note(matched, taxonomy, label, node):
    examples = matched(label, taxonomy)
    assert examples.y == [node]
    assert f"{label!r} to {node!r}" in examples.summary


def test_an_id_that_exists_is_never_changed(matched):
    assert matched("310", SHORT).y == ["310"]


@pytest.mark.parametrize(
    ("taxonomy", "label"),
    [(DOTTED, "111"), (DOTTED, "11.2"), (SHORT, "3100"), (Taxonomy(dict.fromkeys(["3", "12"], ())), "30")],
)
def test_two_matches_or_a_far_one_stop(matched, taxonomy, label):
    with pytest.raises(InputError, match="Not in the taxonomy"):
        matched(label, taxonomy)


@pytest.mark.parametrize("label", ["-3", "−3", "- 3", "3-", "(3)", "-3.0"])
def test_a_negative_number_is_not_its_code(matched, label):
    with pytest.raises(InputError, match="Not in the taxonomy"):
        matched(label, SHORT)
