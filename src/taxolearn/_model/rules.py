"""Phrases and patterns that give a label, limit a row to a branch, or force review."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from taxolearn._data.cells import as_text
from taxolearn._data.schema import NUMERIC, VECTOR
from taxolearn._io.table import heading_key
from taxolearn._model.patterns import PatternSet
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, folded

_PLAIN_WORD = re.compile(r"\w+[+#]*")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"


@dataclass(frozen=True)
class Rule:
    """A phrase or a pattern, with one effect."""

    phrase: str
    pattern: str
    column: str
    labels: tuple[str, ...] | None  # empty for "cannot be coded"
    within: tuple[str, ...]
    review: bool
    decided: int = 0  # rows that people had decided, and that it was the first rule to fit
    agree: int = 0

    @property
    def disagree(self) -> int:
        """The number of decided rows that people coded otherwise than this rule does."""
        return 0 if self.review else self.decided - self.agree

    @property
    def condition(self) -> str:
        """The phrase or pattern and its column, as it is shown to users."""
        condition = repr(self.phrase) if self.phrase else f"/{self.pattern}/"
        return f"{condition} in {self.column}" if self.column else condition

    def __str__(self) -> str:
        if self.review:
            effect, record = "review", f"{self.decided:,} decided rows"
        else:
            effect = f"within {', '.join(self.within)}" if self.within else ", ".join(self.labels or ())
            record = f"{self.agree:,} decided rows agree, {self.disagree:,} disagree"
        return f"{self.condition} -> {effect or CANNOT_BE_CODED}: {record}"


class Matcher:
    """Finds the first rule that fits a row."""

    def __init__(self, rules: Sequence[Rule], kinds: dict[str, str], headings: Sequence[str]) -> None:
        self._inputs = [at for at, kind in enumerate(kinds.values()) if kind not in (NUMERIC, VECTOR)]
        # The project's own names come last, for a batch whose text column had another heading.
        places = {heading_key(name): at for at, name in reversed(list(enumerate([*headings, *kinds])))}
        by_place: dict[int | None, dict[int, Rule]] = {}
        for at, rule in enumerate(rules):
            if not rule.column or heading_key(rule.column) in places:
                place = places[heading_key(rule.column)] if rule.column else None
                by_place.setdefault(place, {})[at] = rule
        self._conditions = {place: _Conditions(own) for place, own in by_place.items()}

    def __call__(self, cells: Sequence[object], inputs: Sequence[object]) -> int | None:
        """Return the place of the first rule that fits a row's `cells` or its model `inputs`, or None."""
        fits: list[int] = []
        for place, conditions in self._conditions.items():
            read = [inputs[at] for at in self._inputs] if place is None else [[*cells, *inputs][place]]
            for cell in read:
                fits += conditions.fitting(as_text(cell))
        return min(fits, default=None)


class _Conditions:
    """The phrases and patterns of the rules for one column, each under its place among all rules."""

    def __init__(self, rules: dict[int, Rule]) -> None:
        self._phrases: dict[str, list[tuple[int, list[str]]]] = {}  # by their first word
        self._pattern_places = [at for at, rule in rules.items() if rule.pattern]
        self._patterns = PatternSet([rules[at].pattern for at in self._pattern_places])
        for at, rule in rules.items():
            if not rule.pattern:
                words = phrase_words(rule.phrase)
                self._phrases.setdefault(words[0], []).append((at, words))

    def fitting(self, text: str) -> Iterable[int]:
        """Yield the places of the phrases that fit a text, and that of the first such pattern."""
        words = phrase_words(text) if self._phrases else []
        for start, word in enumerate(words):
            for at, phrase in self._phrases.get(word, ()):
                if words[start : start + len(phrase)] == phrase:
                    yield at
        if (first := self._patterns.first_fit(text)) is not None:
            yield self._pattern_places[first]


def phrase_words(text: str) -> list[str]:
    """Split a text into words. Chinese, Japanese and Thai have no spaces, so each character counts as one."""
    text = folded(text)
    return (_PLAIN_WORD if text.isascii() else _word_with_marks()).findall(text)


@cache
def _word_with_marks() -> re.Pattern[str]:
    """Return the regular expression for a word in any script.

    Combining marks are the vowels of many scripts, but Python counts them among no word's characters.
    """
    marks = "".join(x for x in map(chr, range(0x20000)) if unicodedata.category(x).startswith("M"))
    return re.compile(rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\w{marks}])+[+#]*")
