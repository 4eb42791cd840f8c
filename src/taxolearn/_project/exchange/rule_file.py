"""Rules from a table."""

from collections.abc import Sequence

from taxolearn._data.options import DataKeywords
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.opening import open_table
from taxolearn._io.table import Table, at_line, heading_key
from taxolearn._model.patterns import check_pattern
from taxolearn._model.rules import Rule, phrase_words
from taxolearn._project.exchange.layout import cell_text
from taxolearn._project.sources.rules import with_records
from taxolearn._project.store import batches, catalogue
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import folded

_HEADINGS = ("phrase", "pattern", "column", "label", "within", "review")
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")  # columns for the writer's own use
_YES, _NO = ("yes", "y", "x", "true", "1"), ("", "no", "n", "false", "0")
_MAX_PATTERNS, _MAX_LENGTH = 1000, 1000


def set_rules(store: Store, data: object, options: DataKeywords, *, dry_run: bool) -> list[Rule]:
    """Replace the project's rules by a file's. Return each with its record on the decided rows."""
    with store.exclusive():
        with store.reading() as db, open_table(data, _HEADINGS, **options) as table:
            uploads = [each.upload for each in batches.all_batches(db)]
            headings = [name for each in uploads for name in (*each.columns, *each.kinds)]
            reader = LabelReader(catalogue.taxonomy(db), batches.label_separator(db))
            rules = with_records(db, _read(table, reader, headings))
        if not dry_run:
            with store.writing() as db:
                catalogue.add_rules(db, rules)
    return rules


def _read(table: Table, read_labels: LabelReader, headings: Sequence[str]) -> list[Rule]:
    """Read a rule from each line of a table. `headings` are the columns that a rule may name."""
    places = {name: table.first_of(name) for name in _HEADINGS}
    if places["phrase"] is None and places["pattern"] is None:
        raise table.error(f"It needs a column 'phrase' or 'pattern', but has {listing(table.columns, 12)}.")
    others = [at for at, name in enumerate(table.columns) if heading_key(name) not in _HEADINGS + _REMARKS]
    rules = []
    for line, cells in table.rows:
        if unknown := [table.columns[at] for at in others if cell_text(cells, at)]:
            raise table.error(
                f"A rule has no {listing(unknown)}, so that would be ignored. The columns are "
                f"{listing([*_HEADINGS, 'note'], 7)}, with one condition on each line.",
                line,
            )
        with at_line(table, line):
            rules.append(
                _rule({name: cell_text(cells, at) for name, at in places.items()}, read_labels, headings)
            )
    if sum(bool(rule.pattern) for rule in rules) > _MAX_PATTERNS:
        raise table.error(f"It has more than {_MAX_PATTERNS:,} patterns. Write some of them as phrases.")
    return rules


def _rule(cells: dict[str, str], read_labels: LabelReader, headings: Sequence[str]) -> Rule:
    """Check the cells of one line, by their heading, and build its rule."""
    phrase, pattern, name = cells["phrase"], cells["pattern"], cells["column"]
    review = folded(cells["review"])
    if bool(phrase) == bool(pattern):
        raise InputError("A rule has either a phrase or a pattern. Give one.")
    if len(phrase + pattern) > _MAX_LENGTH:
        raise InputError(f"A phrase or pattern has at most {_MAX_LENGTH:,} characters. Shorten it.")
    if phrase and not phrase_words(phrase):
        raise InputError(f"The phrase {listing([phrase])} has no word. Write it as a pattern.")
    if pattern:
        check_pattern(pattern)
    if name and heading_key(name) not in map(heading_key, headings):
        raise InputError(f"No batch has a column {listing([name])}. They have {listing(set(headings), 12)}.")
    if review not in _YES + _NO:
        raise InputError(f"The column 'review' holds yes or nothing, not {listing([cells['review']])}.")
    labels, within = read_labels(cells["label"])[0], read_labels(cells["within"])[0] or ()
    effects = [labels is not None, bool(within), review in _YES]
    if effects.count(True) != 1:
        raise InputError("A rule has one effect. Fill in just one of 'label', 'within' and 'review'.")
    return Rule(phrase, pattern, name, labels, within, review in _YES)
