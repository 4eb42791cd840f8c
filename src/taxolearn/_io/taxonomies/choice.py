"""Every way in which a table may be a taxonomy, and the choice among the readings."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from itertools import islice

from taxolearn._data.options import TaxonomyOptions
from taxolearn._io.evidence import SHOWN, STATED, Guess, choose, is_close, share
from taxolearn._io.headings import is_heading
from taxolearn._io.source import Source
from taxolearn._io.table import Table
from taxolearn._io.taxonomies.columns import Columns
from taxolearn._io.taxonomies.levels import level_guesses
from taxolearn._io.taxonomies.links import children_guesses, parent_guesses
from taxolearn._io.taxonomies.lists import BY_ORDER, list_guesses
from taxolearn._io.taxonomies.paths import path_guesses
from taxolearn._io.taxonomies.proof import add_notes_and_objection, describe_shape
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.outline import Outline
from taxolearn._taxonomy.taxonomy import Taxonomy, from_outline

# Tags, records, list items, "key: value", and runs of codes.
_MARKUP = re.compile(r"<.*>$|\{.*\},?$|[-*•|] |[a-z_-]+:\s|([A-Z]?\d++\s++){5}")
_LINK = re.compile(r"\S+://\S+$")

_COLUMN_OPTIONS = ("id", "name", "parent", "paths", "level")
# Each with the best score that it gives, and its forms.
_GUESSERS: dict[Callable[[Columns], Iterator[Guess[Outline]]], tuple[float, list[str]]] = {
    parent_guesses: (STATED, ["parents"]),
    children_guesses: (SHOWN, ["children"]),
    path_guesses: (SHOWN, ["paths"]),
    level_guesses: (SHOWN, ["levels"]),
    list_guesses: (BY_ORDER, ["codes", "ordered", "flat"]),
}


@dataclass(frozen=True)
class TaxonomyReading:
    """A taxonomy that was read from a file, with an account of that reading."""

    taxonomy: Taxonomy
    summary: str  # what was understood, in words
    options: dict[str, object]  # which repeat this reading
    soundness: float  # how plausible it is, from 0 to 1
    objection: str  # the evidence against it, if there is any


def choose_reading(
    source: Source, options: TaxonomyOptions, guesses: list[Guess[Outline]]
) -> TaxonomyReading:
    """Read the taxonomy by the best guess, or by the form that the options ask for.

    Raise InputError, with the flags to choose from, if no guess fits or the evidence is divided.
    """
    if asked := asked_format(options):
        fitting = [guess for guess in guesses if guess.options.get("format") == asked] or guesses
        if not fitting:
            raise source.error(
                f"It has no columns for the form {asked!r}. See docs/files.md for their flags."
            )
        return _read_guess(source, options, max(fitting, key=lambda guess: guess.score))
    found = choose(
        (
            Guess(guess.score, guess.options, partial(_read_guess, source, options, guess))
            for guess in guesses
        ),
        check=lambda found: found.soundness,
        agree=lambda a, b: _links(a.taxonomy) == _links(b.taxonomy),
        describe=lambda found: describe_shape(found.taxonomy),
        error=source.error,
        options=TaxonomyOptions,
    )
    if found is None:
        raise source.error(
            "No hierarchy shows in it. Name its columns with --taxonomy-id and --taxonomy-parent, or with "
            "--taxonomy-level, or name its form with --taxonomy-format."
        )
    if found.objection:
        raise source.error(
            f"Its evidence disagrees. Choose one:\n  {options.flags(found.options)}\n"
            f"    gives {describe_shape(found.taxonomy)}\n  {found.objection}"
        )
    return found


def _read_guess(source: Source, options: TaxonomyOptions, guess: Guess[Outline]) -> TaxonomyReading:
    """Carry out a guess and build its taxonomy, which checks for unknown parents and cycles."""
    outline = guess.read()
    try:
        taxonomy = from_outline(outline)
    except InputError as error:
        raise InputError(f"{source.name} ({outline.form}): {error}") from None
    given = {f.name: value for f in fields(options) if (value := getattr(options, f.name)) is not None}
    summary = " ".join(
        [f"Read {source.name} ({outline.form}): {len(taxonomy):,} categories.", *outline.notes]
    )
    soundness = 1.0 if guess.score == STATED else _soundness(outline)
    return TaxonomyReading(
        taxonomy, summary, {**guess.options, **outline.options, **given}, soundness, outline.objection
    )


def _soundness(outline: Outline) -> float:
    """Score an outline up to 1, by how many rows gave a category and how many names look like names.

    A few notes or odd names cost nothing.
    """
    nodes = islice(outline.parents, 2000)
    odd = share(
        _MARKUP.match(outline.names.get(n, n)) or _LINK.match(outline.names.get(n, "")) for n in nodes
    )
    return min(1, share(outline.rows or [True]) / 0.7) * min(1, (0.6 - odd) / 0.4)


def _links(taxonomy: Taxonomy) -> dict[str, set[str]]:
    """Map each node to the set of its parents."""
    return {node: set(taxonomy.parents(node)) for node in taxonomy}


def asked_format(options: TaxonomyOptions) -> str | None:
    """Return the form that the options ask for, by `format` or by naming a column, or None."""
    implied = {"levels": options.level, "parents": options.parent, "paths": options.paths}
    return next((format for format, given in implied.items() if given), options.format)


def table_guesses(table: Table, options: TaxonomyOptions) -> Iterator[Guess[Outline]]:
    """Yield the guesses at how a table holds a taxonomy. Forms that can no longer win are skipped."""
    columns = Columns(table, options)
    asked = "parents" if (format := asked_format(options)) == "edges" else format
    best = 0.0
    for guesser, (most, formats) in _GUESSERS.items():
        if asked in formats or (asked is None and is_close(most, best)):
            for guess in guesser(columns):
                if asked in (None, guess.options["format"]):
                    best = max(best, guess.score)
                    yield _with_table_details(guess, columns)


def _with_table_details(guess: Guess[Outline], columns: Columns) -> Guess[Outline]:
    """Wrap a guess so that its outline also gets the table's form, options and notes, and is checked."""
    table = columns.table

    def usable(options: dict[str, object]) -> dict[str, object]:
        """Drop the options that name columns, if the file has no such headings."""
        has_headings = not (columns.is_rearranged or table.named_by_format)
        return {name: value for name, value in options.items() if has_headings or name not in _COLUMN_OPTIONS}

    def read() -> Outline:
        outline = guess.read()
        outline.form = f"{table.form}; {outline.form}"
        outline.options = usable(outline.options) | table.settled
        outline.notes += table.notes
        add_notes_and_objection(columns, outline)
        if _may_lack_header(columns):
            outline.notes.append(
                f"{listing(table.columns, 3)} is taken for the header; "
                "--taxonomy-header-row 0 makes it a category."
            )
        return outline

    return Guess(guess.score, usable(dict(guess.options)), read)


def _may_lack_header(columns: Columns) -> bool:
    """Tell whether the row that was guessed to be the header has no familiar heading."""
    is_guessed = columns.table.header_line is not None and columns.options.header_row is None
    return is_guessed and not any(map(is_heading, columns.table.columns))
