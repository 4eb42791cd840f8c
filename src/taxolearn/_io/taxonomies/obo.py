"""Taxonomies in OBO, versions 1.0 to 1.4."""

import re
from collections import defaultdict
from collections.abc import Iterator

from taxolearn._io.source import Source
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.outline import Outline

Clauses = defaultdict[str, list[str]]  # the values of each tag

# A value ends at a comment, which starts with "!", or at qualifiers like {source="x"}.
_ID = re.compile(r"((?:[^\s\\!{]++|\\.)*)")
_UNQUOTED = re.compile(r"((?:[^\\!{]++|\\.|\{(?!\s*[\w:/.#-]+\s*=))*)")
_QUOTED = re.compile(r'"((?:[^"\\]++|\\.)*)')
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}
_SYNONYMS = ("synonym", "exact_synonym", "narrow_synonym", "broad_synonym", "related_synonym")
_TAGS = {"id", "name", "def", "is_a", "alt_id", "is_obsolete", *_SYNONYMS}


def obo_outline(source: Source) -> Outline:
    """Read the terms of an OBO file that are not obsolete, with `is_a` as the link to a parent."""
    terms: dict[str, Clauses] = {}
    for line, clauses in _term_stanzas(source):
        if len(ids := set(_values(clauses, _ID, "id"))) != 1:
            raise source.error("A [Term] needs exactly one id. Correct it.", line)
        if (first := terms.setdefault(ids.pop(), clauses)) is not clauses:  # one term, in several stanzas
            for tag, values in clauses.items():
                first[tag] += values
    live = {node: term for node, term in terms.items() if "true" not in _values(term, _ID, "is_obsolete")}
    if not live:
        raise source.error("It has no [Term] that is in use. Check that it is the right file.")
    outline = Outline("OBO")
    for node, term in live.items():
        outline.add(node, name=next(iter(_values(term, _UNQUOTED, "name")), ""))
        for parent in filter(live.__contains__, _values(term, _ID, "is_a")):
            outline.add(node, parent)
        outline.synonyms[node] = _values(term, _QUOTED, *_SYNONYMS)
        outline.descriptions[node] = next(iter(_values(term, _QUOTED, "def")), "")
        outline.alt_ids[node] = _values(term, _ID, "alt_id")
    return outline


def _term_stanzas(source: Source) -> Iterator[tuple[int, Clauses]]:
    """Yield the line number and the clauses of each [Term] in an OBO file."""
    start = 0  # the line of the open [Term], or 0 in the header and in other stanzas
    clauses: Clauses = defaultdict(list)
    for number, line in _lines(source):
        tag, colon, value = line.partition(":")
        if line[0] == "[":
            if start:
                yield start, clauses
            start = number if line.lower().startswith("[term]") else 0
            clauses = defaultdict(list)
        elif start and not colon:
            raise source.error("Expected a tag and its value, like 'is_a: X:1'. Correct it.", number)
        elif start and (tag := tag.rstrip()) in _TAGS:
            clauses[tag].append(value.lstrip())
    if start:
        yield start, clauses


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yield an OBO file's numbered lines, without blank ones and comments.

    A last backslash continues a line.
    """
    pending: list[str] = []
    for number, raw in enumerate(source.lines(), 1):
        line = raw.rstrip("\r\n")
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pending.append(line[:-1])
            continue
        line, pending = "".join([*pending, line]).strip(), []
        if line and line[0] != "!":
            yield number, line


def _values(term: Clauses, pattern: re.Pattern[str], *tags: str) -> list[str]:
    """Return a term's values under these tags, as far as `pattern` matches them, unescaped."""
    found = (match[1] for tag in tags for value in term.get(tag, ()) if (match := pattern.match(value)))
    return [text for value in found if (text := _unescaped(value))]


def _unescaped(text: str) -> str:
    """Undo OBO's backslash escapes, and strip the text."""
    return as_id(re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text) if "\\" in text else text).strip()
