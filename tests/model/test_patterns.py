"""Many patterns matched as one set, against trying each in turn."""

import random

import pytest

from taxolearn._model import patterns
from taxolearn._model.patterns import Pattern, PatternSet

PARTS = [
    "farm",
    "Öl",
    "straße",
    "k",
    r"\d",
    r"\d\d",
    r"\s",
    r"\w+",
    r"\b",
    ".*",
    "(soy|corn)",
    r"[\dx]",
    "s?",
    r"\Q\d\E",
]
WORDS = [
    "farm",
    "FARMS",
    "öl",
    "ÖL",
    "STRAẞE",
    "\u212a",
    "k",
    "12",
    "١٢",
    " ",
    "\u00a0",
    "soy",
    "corn",
    "x",
    r"\d",
]


@pytest.mark.parametrize("has_filter", [True, False])
def test_a_set_finds_the_first_pattern_that_fits_in_any_script(monkeypatch, has_filter):
    monkeypatch.setattr(patterns, "_FILTERED_TOGETHER", 7)
    if not has_filter:
        monkeypatch.setattr(patterns, "_filter", lambda _: None)
    rng = random.Random(0)
    given = ["".join(rng.choices(PARTS, k=rng.randint(3, 4))) for _ in range(40)]
    alone, together, found = list(map(Pattern, given)), PatternSet(given), set()
    for _ in range(3000):
        text = "".join(rng.choices(WORDS, k=rng.randint(0, 5)))
        expected = next((at for at, pattern in enumerate(alone) if pattern.fits(text)), None)
        assert together.first_fit(text) == expected, text
        found.add(expected)
    assert len(found) > 12


def test_only_patterns_whose_words_are_in_a_text_are_tried(monkeypatch):
    together, tried = PatternSet([rf"\bword{at}x\b.*\d" for at in range(600)]), []
    fits = Pattern.fits
    monkeypatch.setattr(Pattern, "fits", lambda self, text: tried.append(self) or fits(self, text))
    assert together.first_fit("WORD555X, número ٣") == 555
    assert len(tried) == 1


def test_patterns_without_a_literal_part_are_still_tried():
    together = PatternSet([r"\d\d", r"\w+"])
    assert [together.first_fit(text) for text in ("a 12", "é", "-")] == [0, 1, None]
