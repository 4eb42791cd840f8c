"""Streaming a table whose rows may have labels, which are read as `read_examples` reads them."""

import pickle
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple, Unpack

import numpy as np

from taxolearn._data.cells import as_text, is_blank
from taxolearn._data.options import ExampleKeywords, ExampleOptions, as_names
from taxolearn._data.schema import NUMERIC, TEXT, Schema
from taxolearn._io.columns import USUAL_LABELS, InputReader, choose_inputs, label_columns
from taxolearn._io.labels.ids import resolve_labels
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.labels.tally import LabelTally
from taxolearn._io.rows import RowBlock
from taxolearn._io.table import Table, heading_key
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.ids import LabelSet, label_set
from taxolearn._taxonomy.taxonomy import Taxonomy

_BLOCK_ROWS = 2000

# A row's labels: None for a blank, and () for "cannot be coded". And the reason why it cannot be.
Verdict = tuple[LabelSet | None, str]


class LabelledBlock(NamedTuple):
    """Consecutive rows of a table, with the model's inputs and each row's labels."""

    rows: RowBlock
    inputs: list[Sequence[object]]  # columns in the order of `kinds`. A missing number is None
    verdicts: list[Verdict]


class LabelledRows:
    """The rows of a table from `open_table`. Making it settles the columns, and iterating reads the rows.

    `kinds` are the inputs that an earlier table settled; `text` then names this one's headings for them.
    The columns at `reserved`, such as ids, are never taken for inputs. Where `is_unlabelled` holds for a
    row's cells, its labels count as blank. The other keywords are those of `read_examples`; with no
    `label`, a column called so is taken if there is one, and "" asks for none.

    Labels are understood by the whole column, so a table with labels waits in a temporary file, and a
    wrong label stops the reading before the first row is given.
    """

    def __init__(
        self,
        table: Table,
        taxonomy: Taxonomy,
        *,
        kinds: Mapping[str, str] | None = None,
        reserved: Sequence[int] = (),
        is_unlabelled: Callable[[list[object]], bool] | None = None,
        **keywords: Unpack[ExampleKeywords],
    ) -> None:
        self.table, self._taxonomy, self._is_unlabelled = table, taxonomy, is_unlabelled
        self._keywords, self._options = keywords, ExampleOptions.of(keywords)
        sample = RowBlock.of(table.peek(_BLOCK_ROWS), len(table.columns))
        if not len(sample):
            raise table.error("It has no rows below its header. Check the file, or --header-row.")
        named, text = as_names(keywords.get("label")), as_names(keywords.get("text"))
        has_labels = named or table.targets or any(map(table.matches, USUAL_LABELS))
        self.label_places = label_columns(table, named) if has_labels and named != [""] else []
        self.kinds = dict(kinds or {}) or choose_inputs(
            table,
            sample,
            [*self.label_places, *reserved],
            text=text,
            features=as_names(keywords.get("features")),
            categorical=as_names(self._options.categorical),
        )
        headings = self._headings(text if kinds else [])
        present = {name: heading for name, heading in headings.items() if table.matches(heading)}
        # An index of examples may have only titles, in a project whose rows have descriptions too.
        if not (self.label_places and present):
            present = headings
        self._lacking = [name for name in headings if name not in present]
        self._inputs = InputReader(table, Schema(self.kinds), present, self._options.decimal)
        self.input_places = self._inputs.positions  # by the name of each input that the table has
        if all(is_blank(cell) for at in self.input_places.values() for cell in sample.columns[at]):
            raise table.error(f"Its rows have nothing in {listing(self.kinds)}. Check the file, or --text.")
        if table.files:  # a block ends with its file, and the first file may not show the decimal mark
            self._inputs.settle_decimal(sample)
        self.left_out = 0  # rows that lost a label to unknown_labels="skip", and with no other are not given

    def __iter__(self) -> Iterator[LabelledBlock]:
        blocks = self._labelled_blocks() if self.label_places else self._unlabelled_blocks()
        for rows, verdicts in blocks:
            X = self._inputs(rows)
            if self._lacking and (None, "") in verdicts:
                raise self.table.error(
                    f"This row is to be coded, but the file lacks {listing(self._lacking)}. "
                    "Add the column, or name it with --text.",
                    int(rows.lines[verdicts.index((None, ""))]),
                )
            inputs = [_as_stored(X.get(name), kind, len(rows)) for name, kind in self.kinds.items()]
            yield LabelledBlock(rows, inputs, verdicts)

    def _headings(self, text: list[str]) -> dict[str, str]:
        """Return this table's heading for each input.

        The names in `text` that are no input's stand, in order, for the text inputs that `text` does not
        name.
        """
        texts = [name for name, kind in self.kinds.items() if kind == TEXT]
        others = [name for name in texts if heading_key(name) not in map(heading_key, text)]
        renamed = [name for name in text if heading_key(name) not in map(heading_key, texts)]
        if len(renamed) > len(others):
            raise self.table.error(
                f"The model reads {listing(texts)}. Give --text no more columns than those."
            )
        for heading in renamed:
            self.table.find(heading, "Correct --text.")
        return {name: name for name in self.kinds} | dict(zip(others, renamed, strict=False))

    def _unlabelled_blocks(self) -> Iterator[tuple[RowBlock, list[Verdict]]]:
        """Yield the blocks of a table that has no label column, with a blank verdict for each row."""
        return ((rows, [(None, "")] * len(rows)) for rows in self.table.blocks(_BLOCK_ROWS))

    def _labelled_blocks(self) -> Iterator[tuple[RowBlock, list[Verdict]]]:
        """Read all labels first, and then yield the rows that are not left out."""
        tally = LabelTally(self.table, [self.table.columns[at] for at in self.label_places])
        reason_of = LabelReader(self._taxonomy).uncodable_reason
        with tempfile.TemporaryFile() as waiting:
            for rows in self.table.blocks(_BLOCK_ROWS):
                labels = self._label_cells(rows)
                reasons = list(map(reason_of, labels.columns[0]))  # why rows cannot be coded
                tallied = labels.take(np.flatnonzero([reason is None for reason in reasons]))
                numbers = iter(tally.add(tallied.lines, tallied.columns).tolist())
                # Each row's number in the tally, or else its reason.
                entries = [next(numbers) if reason is None else reason for reason in reasons]
                pickle.dump((rows, entries), waiting)
            known, end = self._label_sets(tally), waiting.tell()
            waiting.seek(0)
            while waiting.tell() < end:
                rows, entries = pickle.load(waiting)
                kept = [isinstance(entry, str) or entry in known for entry in entries]
                verdicts: list[Verdict] = [
                    ((), entry) if isinstance(entry, str) else (known[entry], "")
                    for entry in compress(entries, kept)
                ]
                if verdicts:
                    yield rows.take(np.flatnonzero(kept)), verdicts

    def _label_cells(self, rows: RowBlock) -> RowBlock:
        """Return the label columns, emptied in the rows that count as unlabelled."""
        columns = [rows.columns[at] for at in self.label_places]
        if self._is_unlabelled:
            are_blank = [self._is_unlabelled(cells) for _, cells in rows]
            columns = [
                ["" if is_blank else cell for cell, is_blank in zip(cells, are_blank, strict=True)]
                for cells in columns
            ]
        return RowBlock(rows.lines, columns)

    def _label_sets(self, tally: LabelTally) -> dict[int, LabelSet | None]:
        """Resolve the tally's cells, and return the labels by tally number, or None for a blank.

        The numbers whose rows are left out are missing.
        """
        if not tally.cells:
            return {}
        codes = [as_text(cells[0]) for cells in tally.cells if as_text(cells[0]).strip()]
        # Rows to code may lie between examples in any way, so here only sorted codes show an index.
        may_be_index = codes == sorted(codes)
        found = resolve_labels(tally, self._taxonomy, self._keywords, may_be_index=may_be_index)
        stems = {re.sub(r"[\W\d_]", "", heading_key(heading)) for heading in tally.headings}
        are_slots = len(stems) == 1 or "*" in "".join(as_names(self._keywords.get("label")))
        if found.form == "lists" and not (are_slots or self._options.label_form):
            raise self.table.error(
                f"{listing(tally.headings)} are not the levels of one label. Give --label one of them, "
                "or pass --label-form lists if a row has the labels of all."
            )
        self.left_out = found.left_out
        pairs = enumerate(zip(found.labels, found.had_labels, strict=True))
        return {number: label_set(ids) or None for number, (ids, had) in pairs if ids or not had}


def _as_stored(values: Sequence[object] | None, kind: str, n_rows: int) -> Sequence[object]:
    """Return an input column with None for a missing number, or an empty one where the table has none."""
    if values is None:
        return ["" if kind == TEXT else None] * n_rows
    if kind == NUMERIC:
        return [None if number != number else number for number in values]  # only NaN differs from itself
    return values
