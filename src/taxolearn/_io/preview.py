"""How files are read, to look at before training."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TypedDict, Unpack

from taxolearn._data.cells import as_text
from taxolearn._data.options import (
    DataOptions,
    ExampleKeywords,
    ExampleOptions,
    TaxonomyKeywords,
    TaxonomyOptions,
)
from taxolearn._io.examples import HEAD_ROWS, Examples, read_examples
from taxolearn._io.opening import open_rows
from taxolearn._io.table import Table
from taxolearn._io.taxonomies import read_taxonomy
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.printing import outline_lines, summary
from taxolearn._taxonomy.taxonomy import Taxonomy

_COLUMNS, _TAXONOMY_LINES, _CELL = 25, 12, 40  # the most that are shown


class PreviewRow(TypedDict):
    """A labelled row as a model gets it."""

    line: int
    labels: list[str]
    inputs: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Preview:
    """How a file of labelled rows or a taxonomy is read, as `preview` returns it.

    Print it, or take its fields.
    """

    summaries: list[str]
    """What was understood of each file, in words."""
    columns: dict[str, str] = field(default_factory=dict)
    """Each column's role: text, numeric, categorical, vector, label or unused."""
    cells: dict[str, list[str]] = field(default_factory=dict)
    """Each column's first cells."""
    rows: list[PreviewRow] = field(default_factory=list)
    """The first rows as a model gets them: `line`, `labels` and `inputs`."""
    label_form: str = ""
    """How many labels there are, in all and to a row, in words."""
    label_counts: dict[str, int] = field(default_factory=dict)
    """The rows of each label, commonest first."""
    taxonomy: dict[str, int] = field(default_factory=dict)
    """The taxonomy's numbers of nodes, roots, leaves, levels and nodes with several parents."""
    outline: list[str] = field(default_factory=list)
    """The taxonomy's first categories, as indented lines."""
    options: dict[str, object] = field(default_factory=dict)
    """The keywords of `read_examples` that repeat this reading."""
    taxonomy_options: dict[str, object] = field(default_factory=dict)
    """The keywords of `Taxonomy.read` that repeat this reading."""
    flags: str = ""
    """Both sets of keywords, as flags for the command line."""

    def __repr__(self) -> str:
        columns = [[name, role, _cells(self.cells[name])] for name, role in self.columns.items()]
        if len(columns) > _COLUMNS:
            columns.sort(key=lambda column: column[1] not in ("label", "text"))
        rows = [[row["line"], ", ".join(row["labels"]), _cells(row["inputs"])] for row in self.rows]
        counts = [[f"{count:,}", label] for label, count in self.label_counts.items()]
        if len(counts) > 10:
            counts = [*counts[:6], ["", "..."], *counts[-3:]]
        size = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in self.taxonomy.items())
        sections = {
            "Columns": _aligned(columns),
            "First rows, with their lines and labels": _aligned(rows),
            f"Labels: {self.label_form}": _aligned(counts),
            f"Taxonomy: {size}": self.outline,
            "To read it like this": [self.flags],
        }
        blocks = ("\n  ".join([title, *lines]) for title, lines in sections.items() if any(lines))
        return "\n\n".join(["\n".join(self.summaries), *blocks])


def preview(
    data: object = None,
    *,
    taxonomy: str | os.PathLike[str] | Taxonomy | None = None,
    taxonomy_options: TaxonomyKeywords | None = None,
    **options: Unpack[ExampleKeywords],
) -> Preview:
    """Show how labelled rows, a taxonomy's file, or both are read, without training anything.

    Parameters
    ----------
    data : path, list of paths or data frame, optional
        The labelled rows, as `read_examples` takes them.
    taxonomy : str, path-like or Taxonomy, optional
        The taxonomy, or its file.
    taxonomy_options : dict, optional
        The keywords of `Taxonomy.read`, for that file.
    **options
        The keywords of `read_examples`, such as `text` and `label`.

    Returns
    -------
    Preview
        The role of each column, the first rows, the labels' counts, the top of the taxonomy, and the options
        that repeat this reading.

    Examples
    --------
    >>> from pathlib import Path
    >>> from taxolearn import preview
    >>> _ = Path("goods.csv").write_text("text,label\\nraw almonds,nuts\\npecans,nuts\\npears,fruit\\n")
    >>> preview("goods.csv").label_counts
    {'nuts': 2, 'fruit': 1}
    """
    if data is None and taxonomy is None:
        raise InputError("There is nothing to preview. Give a file of labelled rows, a taxonomy, or both.")
    summaries, flags = [], []
    result = Preview(summaries=[])
    if isinstance(taxonomy, str | os.PathLike):
        found = read_taxonomy(taxonomy, **(taxonomy_options or {}))
        summaries.append(found.summary)
        flags += ["--taxonomy", shlex.quote(os.fspath(taxonomy)), TaxonomyOptions.flags(found.options)]
        taxonomy = found.taxonomy
        result = replace(result, taxonomy_options=found.options)
    if data is not None:
        try:
            examples = read_examples(data, taxonomy=taxonomy, **options)
        except InputError as error:
            raise InputError(f"{error}{_first_cells(data, options)}") from None
        summaries.append(examples.summary)
        taxonomy, result = examples.taxonomy, _with_rows(result, examples)
        flags.insert(0, ExampleOptions.flags(result.options))
    if taxonomy is not None:
        result = replace(result, taxonomy=summary(taxonomy), outline=_first_lines(taxonomy))
    return replace(result, summaries=summaries, flags=" ".join(filter(None, flags)))


def _with_rows(result: Preview, examples: Examples) -> Preview:
    """Return a preview with its fields on columns, rows and labels filled in."""
    assert examples._head
    schema, (columns, head, options) = examples.schema, examples._head
    roles = dict.fromkeys(schema.reading.label, "label") | schema.kinds
    sets = [[row] if isinstance(row, str) else row for row in examples.y]
    counts = Counter(chain.from_iterable(sets))
    return replace(
        result,
        columns={name: roles.get(name, "unused") for name in columns},
        cells={name: [as_text(row[at]) for row in head] for at, name in enumerate(columns)},
        rows=[
            PreviewRow(line=examples.lines[row], labels=labels, inputs=_inputs(examples, row))
            for row, labels in enumerate(sets[:HEAD_ROWS])
        ],
        label_form=_label_form(sets, counts),
        label_counts=dict(counts.most_common()),
        options=options,
    )


def _inputs(examples: Examples, row: int) -> list[str]:
    """Return a row's first inputs as texts: its cells, or the `index:value` pairs of a matrix."""
    X = examples.X
    if isinstance(X, dict):
        return [as_text(cells[row]) for cells in islice(X.values(), _COLUMNS)]
    from scipy import sparse

    values = sparse.csr_array(X[row : row + 1])
    return [f"{at}:{value:g}" for at, value in zip(values.indices[:_COLUMNS], values.data, strict=False)]


def _label_form(sets: list[list[str]], counts: Counter[str]) -> str:
    """Say in words how many labels there are, how many a row has, and how many have a single row."""
    fewest, most = min(map(len, sets)), max(map(len, sets))
    mean = counts.total() / len(sets)
    per_row = "one to a row" if fewest == most == 1 else f"{fewest} to {most} to a row, {mean:.1f} on average"
    return f"{len(counts):,}, {per_row}; {list(counts.values()).count(1):,} with a single row"


def _first_lines(taxonomy: Taxonomy) -> list[str]:
    """Return the first lines of a taxonomy's outline, shortened."""
    lines = [_short(line, 100) for line in islice(outline_lines(taxonomy, 4), _TAXONOMY_LINES + 1)]
    return [*lines[:_TAXONOMY_LINES], "..."] if len(lines) > _TAXONOMY_LINES else lines


def _first_cells(data: object, options: Mapping[str, object]) -> str:
    """List the columns and first cells of a file that could not be read, so that its flags can be chosen.

    Return "" for anything but a real file, since only that opens twice.
    """
    with suppress(InputError):
        settings = DataOptions(**DataOptions.among(options))
        if isinstance(data, str | os.PathLike) and Path(data).is_file():
            with open_rows(data, settings, ["text", "label"], None) as table:
                if isinstance(table, Table):
                    head = [cells for _, cells in islice(table.rows, HEAD_ROWS)]
                    columns = [
                        [name, _cells([row[at] for row in head])] for at, name in enumerate(table.columns)
                    ]
                    return "\n  ".join(["\n\nColumns", *_aligned(columns)])
    return ""


def _cells(cells: Sequence[object]) -> str:
    """Join cells into one line, each shortened."""
    return " | ".join(_short(as_text(cell), 70 if len(cells) == 1 else 22) for cell in cells)


def _short(text: str, most: int) -> str:
    """Shorten a text to one line of at most `most` characters."""
    text = text.replace("\n", "\\n").replace("\r", "").replace("\t", " ")
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """Lay rows out as lines with aligned columns, shortening long cells and leaving out the later rows."""
    shown = [
        [*(_short(str(cell), _CELL) for cell in row[:-1]), _short(str(row[-1]), 75)]
        for row in rows[:_COLUMNS]
    ]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in shown]
    return [*lines, f"and {len(rows) - _COLUMNS:,} more"] if len(rows) > _COLUMNS else lines
