"""Adding a file as a batch, or as a batch's corrected file: whole or not at all, and only once."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from taxolearn._data.cells import as_text
from taxolearn._io.table import Table
from taxolearn._project.deciding import checked_name
from taxolearn._project.exchange.faults import is_other_code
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
from taxolearn._project.store.pairing import MayBeErased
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
    """What `Project.add` did, or would do. Print it.

    Attributes
    ----------
    batch : str or None
        The batch's name; None if the project had the file already.
    examples : int
        New labels that came with the file.
    work : int
        New rows without a label.
    known : int
        Rows that the project had already.
    changed : int
        Rows with another text than before.
    dropped : int
        Rows of the batch that the corrected file lacks.
    left_out : int
        Rows that were skipped for an unknown label, or because they were erased.
    conflicts : list of str
        The ids of examples whose text has another label too.
    is_replacement : bool
        Whether the file replaced that of an earlier batch.
    is_done : bool
        False for a dry run.
    withdrawn : int
        Rows that had a label in the earlier file, and have none in the corrected one.
    """

    batch: str | None
    examples: int
    work: int
    known: int
    changed: int = 0
    dropped: int = 0
    left_out: int = 0
    conflicts: list[str] = field(default_factory=list)
    is_replacement: bool = False
    is_done: bool = True
    withdrawn: int = 0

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
        if self.withdrawn:
            text += f" Labels withdrawn: {self.withdrawn:,}."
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
    """How `Project.add` would read a file.

    Attributes
    ----------
    columns : list of str
        Its headings.
    rows : list of list of str
        Its first few rows.
    summary : str
        The reading in words.
    inputs : list of str
        The columns that a model would read.
    label, id : str or None
        The columns of labels and of ids.
    fault : str
        Why its columns cannot be used as they are; empty if they can.
    is_export : bool
        Whether it is an export of this project, and so for `Project.label`.
    """

    columns: list[str]
    rows: list[list[str]]
    summary: str = ""
    inputs: list[str] = field(default_factory=list)
    label: str | None = None
    id: str | None = None
    fault: str = ""
    is_export: bool = False


@dataclass(frozen=True)
class AddOptions:
    """The options of `add` that say which batch a file becomes, and what it may change."""

    batch: str | None = None
    replace: bool = False
    dry_run: bool = False
    drop_decisions: bool = False
    keeps_examples: bool = False  # it is an export, whose column of examples may be older than the taxonomy


def preview(store: Store, data: object, choice: ColumnChoice) -> FilePreview:
    """Work out how a file would be read, with its first rows, and store nothing."""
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


def add(store: Store, data: object, options: AddOptions, choice: ColumnChoice) -> Added:
    """Read a file and store it as a new batch, or as the corrected file of an earlier one."""
    name = None if options.batch is None else checked_name(options.batch, "A batch's name")
    with store.exclusive() if options.replace else nullcontext(), store.connected() as db:
        with db.reading():
            earlier, revisions = batches.all_batches(db), catalogue.revisions(db)
            with open_rows(data, earlier, choice) as (table, keywords):
                if exported := _exported_batches(db, table):
                    batch = _batch_of_export(db, table, exported, name, options)
                    strip_export(table, batch, revisions.version)
                    name = batch.name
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
            has_other_columns = schema is not None and schema.kinds != upload.kinds
            if has_other_columns or catalogue.revisions(db).version != revisions.version:
                raise InputError("The project changed while the file was read. Add it again.")
            options = replace(options, batch=name, keeps_examples=bool(exported))
            added = _store(db, table, upload, _stem(data), options, size)
            if options.dry_run:
                db.rollback()
    return replace(added, left_out=added.left_out + file.left_out, is_done=not options.dry_run)


def _exported_batches(db: Database, table: Table) -> set[int]:
    """Return the numbers of the batches that a table's first rows were exported from.

    The set is empty unless the table is an export of this project.
    """
    if not is_export(table):
        return set()
    secret, id_at, stamp_at = catalogue.settings(db).key, table.first_of("id"), table.first_of("stamp")
    by_number, found = {each.id: each for each in batches.all_batches(db)}, set()
    for cells in peek(table, 200):
        stamp = Stamp.parse(cell_text(cells, stamp_at))
        for row in batches.rows_named(db, cell_text(cells, id_at)):
            batch, keys = by_number[row.batch], batches.keys_of(db, row.number)
            if stamp is None or any(stamp == stamp.sealed(secret, batch, row.id, key) for key in keys):
                found.add(row.batch)
    return found


def _batch_of_export(
    db: Database, table: Table, exported: set[int], name: str | None, options: AddOptions
) -> ProjectBatch:
    """Return the batch that an export replaces, or raise if the export is not meant for `add`."""
    if not options.replace or is_queue(table):
        raise table.error(
            "It is an export of this project. Hand its labels in with `project label`. "
            "For corrected texts, add a batch's whole export with --replace."
        )
    if name is None and len(exported) > 1:
        raise table.error("It has the rows of several batches. Name the one to replace with --batch.")
    if name:
        return batches.find_batch(db, name)
    return next(each for each in batches.all_batches(db) if each.id in exported)


def _stem(data: object) -> str:
    """Return a file's name without its endings, to name a batch; "" for a data frame."""
    path = Path(file_name(data))
    stem = (Path(path.stem) if path.suffix.lower() in _COMPRESSED else path).stem
    return " ".join("".join(filter(str.isprintable, stem))[:90].split())


def _store(db: Database, table: Table, upload: Upload, stem: str, options: AddOptions, size: int) -> Added:
    """Store the staged file of `size` rows as a new or a replaced batch, and report what changed.

    A file that the project has already changes nothing, and one that could be a mistake is refused.
    """
    earlier, has_ids = batches.all_batches(db), upload.id_column is not None
    candidates = [each for each in earlier if not options.replace or options.batch in (None, each.name)]
    if any(_is_same(each.upload, upload, is_replacement=options.replace) for each in candidates):
        return Added(None, 0, 0, size)
    overlaps = staging.overlaps(db, has_ids=has_ids)
    former = _former_batch(earlier, overlaps, stem, options, has_ids=has_ids)
    if former and not options.replace:
        raise table.error(
            f"It looks like another version of the batch {former.name!r}. To correct that batch, pass "
            "--replace. To add it as a batch of its own, give it a new name with --batch."
        )
    if options.replace and not former:
        if options.batch:
            batches.find_batch(db, options.batch)  # which names those that there are
        raise table.error("It is like no batch of the project. Name the one to replace with --batch.")
    if former and has_ids != (former.upload.id_column is not None) and former.id not in overlaps:
        raise table.error(
            f"Its ids are not those of the batch {former.name!r}. Check --id, or remove that batch."
        )
    if former:
        number, name = former.id, former.name
    else:
        name = options.batch or _free_name(earlier, stem or "batch")
        number = batches.add_batch(db, name)
    batch = ProjectBatch(number, name, upload)
    try:
        change, since = staging.line_up(db, batch, has_ids=has_ids), decisions.last(db)
    except MayBeErased as doubt:
        raise table.error(
            "A row with this text was erased, and without ids it cannot be told from others. Delete that "
            "row's line. If it is gone already, correct the batch's export instead, which has ids.",
            doubt.line,
        ) from None
    if change.dropped_decisions and not (options.drop_decisions or options.dry_run):
        raise table.error(
            f"It lacks {counted(change.dropped, 'row')} of the batch {name!r}, on which people made "
            f"{counted(change.dropped_decisions, 'decision')}. Put them back, or pass --drop-decisions."
        )
    withdrawn = 0 if options.keeps_examples else change.unlabelled
    if withdrawn and not (staging.has_labels(db) or options.drop_decisions or options.dry_run):
        raise table.error(
            f"It has no labels, and the batch {name!r} would lose {withdrawn:,}. "
            "Name their column with --label, or pass --drop-decisions."
        )
    if former and options.keeps_examples:
        _check_labels_are_unchanged(db, table, former.upload)
    examples = staging.store(db, batch, keeps_examples=options.keeps_examples)
    known = size - change.erased - change.new
    found = change.changed, change.dropped, change.erased, staging.conflicts(db, batch.id, since)
    return Added(name, examples, change.work, known, *found, former is not None, withdrawn=withdrawn)


def _check_labels_are_unchanged(db: Database, table: Table, earlier: Upload) -> None:
    """Raise if a staged export has another code in a batch's own label column, which is not read."""
    taxonomy = catalogue.taxonomy(db)
    names = [name for name in earlier.label_columns if name in table.columns]
    for line, cells, stored in staging.changed_cells(db):
        for name in names:
            cell = cell_text(cells, table.columns.index(name))
            if cell and is_other_code(cell, cell_text(stored, earlier.columns.index(name)), taxonomy):
                raise table.error(
                    f"The column {name!r} was changed, but an export's codes are read only from 'label', "
                    "by `project label`. Move the code there, and restore this cell.",
                    line,
                )


def _is_same(stored: Upload, new: Upload, *, is_replacement: bool) -> bool:
    """Tell whether two files have the same cells, in the same roles.

    A replacement must also have been read alike, since it may be there to correct a misreading.
    """
    roles = ["digest", "columns", "headings", "id_column", "label_columns", "hidden", "weight"]
    roles += ["opinion", "opinion_confidence"]
    if is_replacement:
        roles += ["reading_digest", "weight_decimal", "label_sep"]
    return all(getattr(stored, role) == getattr(new, role) for role in roles)


def _former_batch(
    earlier: list[ProjectBatch],
    overlaps: dict[int, BatchOverlap],
    stem: str,
    options: AddOptions,
    *,
    has_ids: bool,
) -> ProjectBatch | None:
    """Return the batch of which a file is another version, by its name or by its rows; or None."""
    if options.batch is not None:
        return next((each for each in earlier if each.name == options.batch), None)
    shares = {number: each.texts / max(each.rows, 1) for number, each in overlaps.items()}
    for each in earlier:
        is_alike = each.id in overlaps and (has_ids or shares[each.id] >= _SAME_TEXTS)
        if each.name == stem and (options.replace or is_alike):
            return each
    # Without ids, equal texts in another file are only repeats.
    comparable = [x for x in earlier if x.id in shares and (has_ids or options.replace)]
    best = max(comparable, key=lambda each: (shares[each.id], each.id), default=None)
    least = _SAME_TEXTS_ELSEWHERE if stem and not options.replace else _SAME_TEXTS
    return best if best and shares[best.id] >= least else None


def _free_name(earlier: list[ProjectBatch], stem: str) -> str:
    """Return `stem`, with a number after it if a batch has that name already."""
    taken = {each.name for each in earlier}
    if stem not in taken:
        return stem
    return next(f"{stem}-{n}" for n in count(2) if f"{stem}-{n}" not in taken)
