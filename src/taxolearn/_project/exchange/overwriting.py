"""Refusing to write over a file that holds people's work, or that was an input."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from taxolearn._io.opening import open_table
from taxolearn._model.file import is_model_file
from taxolearn._project.deciding import Recorder
from taxolearn._project.exchange.label_file import LabelFile
from taxolearn._project.exchange.labelling import is_handed_in
from taxolearn._project.exchange.layout import is_export
from taxolearn._project.exchange.row_file import ColumnChoice, open_rows
from taxolearn._project.facts import UNDO
from taxolearn._project.stamps import holds_stamp
from taxolearn._project.store import answers, batches, catalogue, decisions
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._runtime.atomic import Place, check_output
from taxolearn._runtime.errors import InputError, counted, listing

_SEARCHED = 1_000_000  # bytes at the start of a file, or of each part of a workbook


def check_target(store: Store, target: Place | None, own_columns: Sequence[str] = ()) -> None:
    """Raise an `InputError` if a project must not write to this path.

    A table with exactly `own_columns` is taken for an earlier output of the same command.
    """
    check_output(target, [store.folder])
    if target is None or target == "-" or not Path(target).is_file() or is_model_file(target):
        return
    with store.reading() as db:
        if lines := _lines_not_handed_in(db, Path(target)):
            raise InputError(
                f"{target} has labels on {counted(len(lines), 'line')} that were not handed in "
                f"({listing(lines)}). Hand it in with `project label`, or write to another name."
            )
        if _is_file_of_rows(db, Path(target), own_columns):
            raise InputError(
                f"{target} is no export, but a file of rows like those that were added. "
                "Write to another name."
            )


def _lines_not_handed_in(db: Database, path: Path) -> list[int]:
    """Return the numbers of a file's lines that have a fault, or a label that was never recorded.

    It raises an `InputError` for an export that cannot be read, or that has a column of a coder's own.
    """
    table = None
    try:
        with open_table(path, ["id", "label", "stamp"]) as table:
            file = LabelFile(db, table, None, None, "")
            file.stage()
    except InputError as error:
        if (table and table.matches("stamp")) or _has_stamps(path):
            remedy = (
                "It is an export and may hold people's work, so it is not replaced. Mend it or delete it."
            )
            raise InputError(f"{error} {remedy}") from None
        return []
    if file.unread:
        raise InputError(
            f"{path} has gained {listing(sorted(file.unread))}, which may hold people's work. "
            "Write to another name, or delete it."
        )
    revisions, recorder, lines = catalogue.revisions(db), Recorder(db, ""), file.faults.lines
    for entry in decisions.staged(db):
        answer = answers.answer(db, entry.row)
        if entry.is_stamped:
            is_recorded = is_handed_in(db, entry, recorder.decision(entry, answer).seen)
        else:
            known = [each.labels for each in decisions.on_row(db, entry.row) if each.kind != UNDO]
            is_recorded = entry.labels in known or answer.labels == revisions.moved(
                entry.labels, entry.taxonomy
            )
        if not is_recorded:
            lines.append(entry.line)
    return sorted(lines)


def _has_stamps(path: Path) -> bool:
    """Tell whether a text file or a workbook has a stamp near its start, without reading it as a table."""
    with suppress(BadZipFile, RuntimeError, EOFError, zlib.error), ZipFile(path) as workbook:
        return any(holds_stamp(workbook.open(part).read(_SEARCHED)) for part in workbook.namelist())
    with path.open("rb") as file:
        return holds_stamp(file.read(_SEARCHED))


def _is_file_of_rows(db: Database, path: Path, own_columns: Sequence[str]) -> bool:
    """Tell whether a file has the input columns of one of the batches, and is no output of the project."""
    added = batches.all_batches(db)
    uploads = [batch.upload for batch in added]
    try:
        with open_rows(path, added, ColumnChoice()) as (table, _):
            if table.columns == list(own_columns) or is_export(table, batches.all_headings(db)):
                return False
            return any(all(map(table.matches, each.headings.values())) for each in uploads)
    except InputError:
        return False
