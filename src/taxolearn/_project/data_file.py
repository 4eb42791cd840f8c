"""A file of rows to add, read as the project's earlier files were."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from taxolearn._data.options import DataOptions
from taxolearn._io.labelled_rows import LabelledRows
from taxolearn._io.opening import open_table
from taxolearn._io.table import Table
from taxolearn._project.files import Options, cell_text, source_column
from taxolearn._project.settings import Columns
from taxolearn._taxonomy.taxonomy import Taxonomy

# The other options describe one file, and would misread the next.
_REMEMBERED = ("format", "sheet", "decimal", "path_sep")
_MACHINE = ("match", "rule", "model")  # whose answers in an export are no examples


class Wishes(NamedTuple):
    """The columns that the user named for one file."""

    text: Sequence[str] = ()
    features: Sequence[str] = ()
    categorical: Sequence[str] = ()
    label: Sequence[str] = ()
    id: str | None = None
    label_sep: str | None = None


def file_name(data: Any) -> str:
    return Path(data).name if isinstance(data, str | os.PathLike) and data != "-" else ""


def ending(data: Any) -> str:
    return Path(file_name(data)).suffix.lower()


def _with_remembered(data: Any, known: Columns, options: Options) -> Options:
    return {**known.options.get(ending(data), {}), **options}


class DataFile:
    def __init__(
        self, table: Table, taxonomy: Taxonomy, known: Columns, wishes: Wishes, options: Options
    ) -> None:
        self.table = table
        if wishes.id is None:
            self.id_at = table.first_of(known.id, "id")
        else:
            self.id_at = table.find(wishes.id, "Correct --id.") if wishes.id else None
        label_sep = known.label_sep if wishes.label_sep is None else wishes.label_sep
        source_at = source_column(table)
        self.rows = LabelledRows(
            table,
            taxonomy,
            kinds=known.kinds,
            reserved=[] if self.id_at is None else [self.id_at],
            is_unlabelled=lambda cells: cell_text(cells, source_at) in _MACHINE,
            text=wishes.text,
            features=wishes.features,
            categorical=wishes.categorical,
            label=wishes.label or (known.label if known.label and table.matches(known.label) else None),
            label_sep=wishes.label_sep if label_sep == "|" else label_sep,
            **options,
        )
        self.label_at = next(iter(self.rows.label_places), None)
        self.columns = replace(
            known,
            kinds=self.rows.kinds,
            label=wishes.label[0] if len(wishes.label) == 1 else known.label,
            id=wishes.id or known.id,
            label_sep=label_sep,
        )

    @staticmethod
    def open_table(
        data: Any, known: Columns, wishes: Wishes, options: Options
    ) -> AbstractContextManager[Table]:
        named = [*wishes.text, *(name for name in wishes.features if "*" not in name)]
        return open_table(
            data,
            named or known.inputs or ["text"],
            **DataOptions.among(_with_remembered(data, known, options)),
        )

    @classmethod
    @contextmanager
    def open(
        cls, data: Any, taxonomy: Taxonomy, known: Columns, wishes: Wishes, options: Options
    ) -> Iterator["DataFile"]:
        options = _with_remembered(data, known, options)
        with cls.open_table(data, known, wishes, options) as table:
            file = cls(table, taxonomy, known, wishes, options)
            kept = {name: value for name, value in options.items() if name in _REMEMBERED}
            file.columns = replace(file.columns, options={**known.options, ending(data): kept})
            yield file
