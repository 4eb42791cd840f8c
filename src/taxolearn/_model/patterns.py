"""Patterns in RE2's syntax, whose words, digits and spaces are those of any script.

RE2 takes time in proportion to the text, whatever the pattern, but its \\w, \\d, \\s and \\b know only ASCII.
So a text with other characters meets a wider pattern. RE2 cannot look around, so for \\b that text gets
marks at each end of each word, which \\b must find and all else may step over.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.workers import slices

if TYPE_CHECKING:
    import re2

_MARK = "\uffff"  # no character, so no text has a use for it
_BOUNDARY = 4 * _MARK  # since several \b may meet the same place, as in \b.*\b
_FILTERED_TOGETHER = 500  # patterns, whose literal parts must fit in RE2's usual memory
_CLASSES = {"w": r"\pL\pM\pN_", "d": r"\p{Nd}", "s": r"\s\pZ"}
_ESCAPE = r"\\[pPx]\{\^?\w+\}|\\[pP]\w|\\x\w\w|\\[0-7]{1,3}|\\."
_TOKEN = re.compile(
    rf"(?P<structure>\(\?(?:P?<\w+>|[\w-]*[:)])|\{{\d+,?\d*\}}|[()|*+?^]|\\A)"
    rf"|(?P<atom>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|{_ESCAPE}|.)",
    re.DOTALL,
)


class Pattern:
    """A user's regular expression, which ignores case and knows the words of any script."""

    def __init__(self, pattern: str) -> None:
        self._plain = _compile(pattern, pattern)
        unquoted = re.sub(
            r"\\Q(.*?)(?:\\E|$)|\\.", lambda m: m[0] if m[1] is None else re.escape(m[1]), pattern
        )
        self.tokens = [token[0] for token in _TOKEN.finditer(unquoted)]
        self._needs_marks = r"\b" in self.tokens
        self._given, self._unquoted = pattern, unquoted

    @cached_property
    def _wide(self) -> re2._Regexp:
        """The compiled pattern for texts beyond ASCII. It is slow to compile, so it waits for such a text."""
        return _compile(_TOKEN.sub(self._widened, self._unquoted), self._given, megabytes=64)

    def fits(self, text: str) -> bool:
        """Tell whether the pattern matches somewhere in a text."""
        if text.isascii():
            return bool(self._plain.search(text))
        return bool(self._wide.search(_mark_words(text) if self._needs_marks else text))

    @property
    def loosened(self) -> str:
        """A pattern with the same literal parts, which fits every text that this one does, in any script."""

        def loosen(token: re.Match[str]) -> str:
            if token[0] in (r"\b", r"\B"):
                return "(?:)"
            return "(?s:.)" if token["atom"] and re.search(r"\\[wdsWDS]", token[0]) else token[0]

        return _TOKEN.sub(loosen, self._unquoted)

    def _widened(self, token: re.Match[str]) -> str:
        """Rewrite one token for any script. If the pattern has a word boundary, it may step over marks."""
        if not (atom := token["atom"]):
            return token[0]
        if atom == r"\b":
            return _MARK
        if re.fullmatch(r"\\[wdsWDS]", atom):
            atom = f"[{'^' if atom.isupper() else ''}{_CLASSES[atom[1].lower()]}]"
        elif atom.startswith("["):
            atom = re.sub(r"\\(.)", lambda escape: _CLASSES.get(escape[1], escape[0]), atom)
        if not self._needs_marks:
            return atom
        if atom == "." or atom.startswith("[^"):  # a mark is no character of the text
            atom = f"[^\\n{_MARK}]" if atom == "." else re.sub(r"(?<!\\)(-?\])\Z", rf"{_MARK}\1", atom)
        return f"(?:{_MARK}*{atom})"


class PatternSet:
    """Finds the first of many patterns that fits a text.

    RE2's filter looks for the literal parts of all patterns in one pass, and only the patterns whose parts
    are there are tried. One automaton for the whole patterns would need a state for each mix of `.*`.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = list(map(Pattern, patterns))
        groups = slices(len(patterns), _FILTERED_TOGETHER) if patterns else []
        self._filters = [(group, _filter(self._patterns[group])) for group in groups]

    def first_fit(self, text: str) -> int | None:
        """Return the place of the first pattern that fits, or None."""
        for group, prefilter in self._filters:
            possible = prefilter.Match(text, True) if prefilter else range(group.stop - group.start)
            for at in sorted(possible or ()):
                if self._patterns[group.start + at].fits(text):
                    return group.start + at
        return None


def _filter(patterns: Sequence[Pattern]) -> re2.Filter | None:
    """Build RE2's filter for some patterns, or return None if they are too large for one."""
    import re2

    prefilter = re2.Filter()
    try:
        for pattern in patterns:
            prefilter.Add(pattern.loosened, _options(8))
        prefilter.Compile()
    except re2.error:
        return None
    return prefilter


def _mark_words(text: str) -> str:
    r"""Put a mark at both ends of each word, by which a pattern's \b finds words beyond ASCII too."""

    def is_in_word(character: str) -> bool:
        return character == "_" or unicodedata.category(character)[0] in "LMN"

    runs = ((is_word, "".join(run)) for is_word, run in groupby(text.replace(_MARK, " "), is_in_word))
    return "".join(f"{_BOUNDARY}{run}{_BOUNDARY}" if is_word else run for is_word, run in runs)


def _options(megabytes: int) -> re2.Options:
    """Return RE2's options for ignoring case, within a limit of memory."""
    import re2  # most models have no pattern, and need not wait for it

    options = re2.Options()
    options.case_sensitive, options.log_errors, options.max_mem = False, False, megabytes << 20
    return options


def _compile(pattern: str, as_given: str, megabytes: int = 8) -> re2._Regexp:
    """Compile a pattern that ignores case. A fault is told of the pattern as the user gave it."""
    import re2

    try:
        return re2.compile(pattern, _options(megabytes))
    except re2.error as error:
        fault = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise InputError(
            f"The pattern {listing([as_given])} is not valid ({fault}). "
            "Patterns have RE2's syntax, without look-arounds and back-references."
        ) from None


def check_pattern(pattern: str) -> None:
    r"""Refuse an invalid pattern, or one with a form that knows only ASCII: \B, or \W, \D or \S in [ ]."""
    (parsed := Pattern(pattern)).fits("é")  # which compiles the wider one
    for token in parsed.tokens:
        is_class = token.startswith("[") and not re.fullmatch(r"\[(\\s\\S|\\S\\s|\\w\\W|\\W\\w)\]", token)
        if token == r"\B" or (is_class and {"W", "D", "S"}.intersection(re.findall(r"\\(.)", token))):
            raise InputError(
                rf"In {listing([pattern])}, {token} knows only ASCII. Use \w, \d, \s, \b or \pL."
            )
