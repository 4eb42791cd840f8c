"""Adding a file as a batch, or as a batch's corrected file: whole or not at all, and only once."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from taxolearn._data.cells import as_text
from taxolearn._io.table import Table
from taxolearn._project.deciding import checked_name
from taxolearn._project.exchange.layout import cell_text, is_export, is_queue
from taxolearn._project.exchange.row_file import (
    ColumnChoice,
    RowFile,
    file_name,
    open_rows,
    peek,
    strip_export,
)
from taxolearn._project.facts import ProjectBatch, Upload
from taxolearn._project.stamps import Stamp
from taxolearn._project.store import batches, catalogue, decisions, staging
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._project.store.staging import BatchOverlap
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._runtime.progress import log

_PREVIEWED, _PREVIEWED_CHARACTERS = 6, 200
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst", ".zip")
# A file is taken for a version of a batch if it has this share of its texts under the same ids. In a file
# with a name of its own, fewer are a panel's next wave.
_SAME_TEXTS, _SAME_TEXTS_ELSEWHERE = 0.5, 0.8


@dataclass(frozen=True)
class Added:
    batch: str | None  # None if the project had the file already
    examples: int  # new labels that came with it
    work: int  # new rows without one
    known: int  # rows that the project had already
    changed: int = 0  # rows with another text than before
    dropped: int = 0  # rows that the corrected file lacks
    left_out: int = 0  # for an unknown label, or because they were erased
    conflicts: list[str] = field(default_factory=list)  # ids of examples whose text has another label too
    is_replacement: bool = False
    is_done: bool = True  # False for a dry run

    def __str__(self) -> str:
        if self.batch is None:
            return f"The project has these {self.known:,} rows already. Nothing changed."
        news = f"{self.examples:,} examples and {self.work:,} rows to code"
        if self.is_replacement:
            text = (
                f"{'Replaced' if self.is_done else 'It would replace'} the batch {self.batch!r}. New: "
                f"{news}. Texts changed: {self.changed:,}. Rows dropped: {self.dropped:,}."
            )
        else:
            text = f"{'Added' if self.is_done else 'It would add'} {news} as the batch {self.batch!r}."
        if self.left_out:
            text += f" Left out: {counted(self.left_out, 'row')}."
        if self.conflicts:
            text += (
                f" In conflict with the label that the project has for the same text: "
                f"{counted(len(self.conflicts), 'example')}, such as {listing(self.conflicts[:5])}. "
                "They change no decision and no certified answer."
            )
        return text if self.is_done else f"{text} Nothing changed."


@dataclass(frozen=True)
class FilePreview:
    """How a file would be read."""

    columns: list[str]
    rows: list[list[str]]  # the first few
    summary: str = ""
    inputs: list[str] = field(default_factory=list)  # the columns that a model reads
    label: str | None = None
    id: str | None = None
    fault: str = ""  # why its columns cannot be used as they are
    is_export: bool = False  # of this project, so that it is for `label`


@dataclass(frozen=True)
class Placing:
    """Where a file is to go."""

    batch: str | None = None
    replace: bool = False
    dry_run: bool = False
    drop_decisions: bool = False
    keeps_examples: bool = False  # it is an export, whose column of examples may be older than the taxonomy


def preview(store: Store, data: Any, choice: ColumnChoice) -> FilePreview:
    with store.reading() as db:
        earlier = batches.all_batches(db)
        with open_rows(data, earlier, choice) as (table, keywords):
            first = [[as_text(x)[:_PREVIEWED_CHARACTERS] for x in cells] for cells in peek(table, _PREVIEWED)]
            seen = FilePreview(table.columns, first)
            if _exported_batches(db, table):
                return replace(seen, summary=f"{table.form}; an export of this project", is_export=True)
            try:
                file = RowFile(table, catalogue.revisions(db), earlier, choice, keywords)
            except InputError as error:
                return replace(seen, fault=str(error).removeprefix(f"{table.name}: "))
    label, id = next(iter(file.labels), None), None if file.id_at is None else table.columns[file.id_at]
    return replace(seen, summary=file.summary, inputs=file.inputs, label=label, id=id)


def add(store: Store, data: Any, placing: Placing, choice: ColumnChoice) -> Added:
    wish = None if placing.batch is None else checked_name(placing.batch, "A batch's name")
    with store.alone() if placing.replace else nullcontext(), store.connected() as db:
        with db.reading():
            earlier, revisions = batches.all_batches(db), catalogue.revisions(db)
            with open_rows(data, earlier, choice) as (table, keywords):
                if exported := _exported_batches(db, table):
                    batch = _batch_of_export(db, table, exported, wish, placing)
                    strip_export(table, batch, revisions.version)
                    wish = batch.name
                    choice = replace(choice, id=batch.upload.id_column or "id", reads_labels=False)
                    log.info("Only the export's rows are read. For the labels in it, use: project label")
                file = RowFile(table, revisions, earlier, choice, keywords)
                size = staging.stage(db, file.rows())
            upload = file.upload(data)
            if repeated := staging.repeated_id(db):
                remedy = "Correct it, or pass --id '' to have the rows numbered."
                raise table.error(
                    f"The id {listing([repeated[1]])} stands on an earlier row too. {remedy}", repeated[0]
                )
        log.info(f"Read {table.name} ({file.summary}).")
        with db.writing():
            schema = batches.schema(db)
            if catalogue.revisions(db).version != revisions.version or (
                schema and schema.kinds != upload.kinds
            ):
                raise InputError("The project changed while the file was read. Add it again.")
            added = _store(
                db,
                table,
                upload,
                _stem(data),
                replace(placing, batch=wish, keeps_examples=bool(exported)),
                size,
            )
            if placing.dry_run:
                db.rollback()
    return replace(added, left_out=added.left_out + file.left_out, is_done=not placing.dry_run)


def _exported_batches(db: Database, table: Table) -> set[int]:
    """Give the batches whose rows a table starts with, if it is an export of this project."""
    if not is_export(table):
        return set()
    secret, id_at, stamp_at = catalogue.settings(db).key, table.first_of("id"), table.first_of("stamp")
    by_number, found = {each.id: each for each in batches.all_batches(db)}, set()
    for cells in peek(table, 200):
        stamp = Stamp.parse(cell_text(cells, stamp_at))
        for row in batches.rows_named(db, cell_text(cells, id_at)):
            seals = (
                stamp.sealed(secret, by_number[row.batch], row.id, x)
                for x in batches.keys_of(db, row.number)
                if stamp
            )
            if stamp is None or stamp in seals:
                found.add(row.batch)
    return found


def _batch_of_export(
    db: Database, table: Table, exported: set[int], wish: str | None, placing: Placing
) -> ProjectBatch:
    if not placing.replace or is_queue(table):
        raise table.error(
            "It is an export of this project. Hand its labels in with `project label`. "
            "For corrected texts, add a batch's whole export with --replace."
        )
    if wish is None and len(exported) > 1:
        raise table.error("It has the rows of several batches. Name the one to replace with --batch.")
    return (
        batches.find_batch(db, wish) if wish else next(x for x in batches.all_batches(db) if x.id in exported)
    )


def _stem(data: Any) -> str:
    """Give a file's name without its endings; nothing for a data frame."""
    path = Path(file_name(data))
    stem = (Path(path.stem) if path.suffix.lower() in _COMPRESSED else path).stem
    return " ".join("".join(filter(str.isprintable, stem))[:90].split())


def _store(db: Database, table: Table, upload: Upload, stem: str, placing: Placing, size: int) -> Added:
    earlier, has_ids = batches.all_batches(db), upload.id_column is not None
    candidates = [each for each in earlier if not placing.replace or placing.batch in (None, each.name)]
    if any(_is_same(each.upload, upload) for each in candidates):
        return Added(None, 0, 0, size)
    overlaps = staging.overlaps(db, has_ids=has_ids)
    former = _former_batch(earlier, overlaps, stem, placing, has_ids=has_ids)
    if former and not placing.replace:
        raise table.error(
            f"It looks like another version of the batch {former.name!r}. To correct that batch, pass "
            "--replace. To add it as a batch of its own, give it a new name with --batch."
        )
    if placing.replace and not former:
        if placing.batch:
            batches.find_batch(db, placing.batch)  # which names those that there are
        raise table.error("It is like no batch of the project. Name the one to replace with --batch.")
    if former and has_ids != (former.upload.id_column is not None) and former.id not in overlaps:
        raise table.error(
            f"Its ids are not those of the batch {former.name!r}. Check --id, or remove that batch."
        )
    name = former.name if former else placing.batch or _free_name(earlier, stem or "batch")
    batch = ProjectBatch(former.id if former else batches.add_batch(db, name), name, upload)
    change, since = staging.line_up(db, batch, has_ids=has_ids), decisions.last(db)
    if change.dropped_decisions and not (placing.drop_decisions or placing.dry_run):
        raise table.error(
            f"It lacks {counted(change.dropped, 'row')} of the batch {name!r}, on which people made "
            f"{counted(change.dropped_decisions, 'decision')}. Put them back, or pass --drop-decisions."
        )
    examples = staging.store(db, batch, keeps_examples=placing.keeps_examples)
    known = size - change.erased - change.new
    found = change.changed, change.dropped, change.erased, staging.conflicts(db, batch.id, since)
    return Added(name, examples, change.work, known, *found, former is not None)


def _is_same(stored: Upload, new: Upload) -> bool:
    """Tell whether two files have the same cells, in the same roles."""
    roles: tuple[str, ...] = (
        "digest",
        "columns",
        "headings",
        "id_column",
        "label_columns",
        "hidden",
        "weight",
    )
    roles += ("opinion", "opinion_confidence")
    return all(getattr(stored, role) == getattr(new, role) for role in roles)


def _former_batch(
    earlier: list[ProjectBatch],
    overlaps: dict[int, BatchOverlap],
    stem: str,
    placing: Placing,
    *,
    has_ids: bool,
) -> ProjectBatch | None:
    """Give the batch of which a file is another version, by its name or by its rows."""
    if placing.batch is not None:
        return next((each for each in earlier if each.name == placing.batch), None)
    shares = {number: each.texts / max(each.rows, 1) for number, each in overlaps.items()}
    for each in earlier:
        is_alike = each.id in overlaps and (has_ids or shares[each.id] >= _SAME_TEXTS)
        if each.name == stem and (placing.replace or is_alike):
            return each
    # Without ids, equal texts in another file are only repeats.
    comparable = [x for x in earlier if x.id in shares and (has_ids or placing.replace)]
    best = max(comparable, key=lambda each: (shares[each.id], each.id), default=None)
    least = _SAME_TEXTS_ELSEWHERE if stem and not placing.replace else _SAME_TEXTS
    return best if best and shares[best.id] >= least else None


def _free_name(earlier: list[ProjectBatch], stem: str) -> str:
    taken = {each.name for each in earlier}
    return next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)
