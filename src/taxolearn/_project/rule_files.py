"""Rules from a table."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.opening import open_table
from taxolearn._io.table import Table, at_line, heading_key
from taxolearn._project.files import Options, cell_text
from taxolearn._project.rule_matching import compiled, phrase_words, tried
from taxolearn._project.rules import Rule, write_rules
from taxolearn._project.settings import Settings
from taxolearn._project.store import Store
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import folded

_HEADINGS = ("phrase", "pattern", "column", "label", "within", "review")
_YES, _NO = ("yes", "y", "x", "true", "1"), ("", "no", "n", "false", "0")
_MAX_PATTERNS, _MAX_LENGTH = 1000, 1000


def set_rules(store: Store, data: Any, options: Options, *, dry_run: bool) -> list[Rule]:
    """Replace the project's rules by a file's, each with its record on the decided rows."""
    with store.alone():
        with store.reading() as db, open_table(data, _HEADINGS, **options) as table:
            known, taxonomy = Settings.read(db).columns, store.taxonomy(db)
            headings = [
                name for (stored,) in db.execute("SELECT columns FROM batches") for name in json.loads(stored)
            ]
            rules = tried(db, _read(table, LabelReader(taxonomy, known.label_sep), headings), taxonomy)
        if not dry_run:
            with store.writing() as db:
                write_rules(db, rules)
    return rules


def _read(table: Table, read_labels: LabelReader, headings: Sequence[str]) -> list[Rule]:
    places = {name: table.first_of(name) for name in _HEADINGS}
    if places["phrase"] is None and places["pattern"] is None:
        raise table.error(f"It needs a column 'phrase' or 'pattern', but has {listing(table.columns, 12)}.")
    rules = []
    for line, cells in table.rows:
        with at_line(table, line):
            rules.append(
                _rule({name: cell_text(cells, at) for name, at in places.items()}, read_labels, headings)
            )
    if sum(bool(rule.pattern) for rule in rules) > _MAX_PATTERNS:
        raise table.error(f"It has more than {_MAX_PATTERNS:,} patterns. Write some of them as phrases.")
    return rules


def _rule(cells: dict[str, str], read_labels: LabelReader, headings: Sequence[str]) -> Rule:
    phrase, pattern, name, review = (
        cells["phrase"],
        cells["pattern"],
        cells["column"],
        folded(cells["review"]),
    )
    if bool(phrase) == bool(pattern):
        raise InputError("A rule has either a phrase or a pattern. Give one.")
    if len(phrase + pattern) > _MAX_LENGTH:
        raise InputError(f"A phrase or pattern has at most {_MAX_LENGTH:,} characters. Shorten it.")
    if phrase and not phrase_words(phrase):
        raise InputError(f"The phrase {listing([phrase])} has no word. Write it as a pattern.")
    if pattern:
        compiled(pattern)
    if name and heading_key(name) not in map(heading_key, headings):
        raise InputError(f"No batch has a column {listing([name])}. They have {listing(set(headings), 12)}.")
    if review not in _YES + _NO:
        raise InputError(f"The column 'review' holds yes or nothing, not {listing([cells['review']])}.")
    labels, within = read_labels(cells["label"])[0], read_labels(cells["within"])[0] or ()
    if (labels is not None) + bool(within) + (review in _YES) != 1:
        raise InputError("A rule has one effect. Fill in just one of 'label', 'within' and 'review'.")
    return Rule(phrase, pattern, name, labels, within, review in _YES)
