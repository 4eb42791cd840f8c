"""Reads a file that comes back from a coder, and tells a person's labels from those that it went out with."""

from contextlib import suppress
from functools import cache, lru_cache

from taxolearn._data.cells import as_text
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.table import Table, heading_key
from taxolearn._project.deciding import checked_note, find_row
from taxolearn._project.exchange.faults import (
    AmbiguousCode,
    LineFaults,
    LostZeros,
    SlipDetector,
    could_be,
    is_other_code,
)
from taxolearn._project.exchange.label_columns import LabelColumns
from taxolearn._project.exchange.layout import cell_text
from taxolearn._project.exchange.unstamped import UnstampedLine, UnstampedLines
from taxolearn._project.facts import DECISION, REASONS, SOURCES, Reach, Row
from taxolearn._project.stamps import ACTS, Stamp, labels_hash, text_hash
from taxolearn._project.store import batches, catalogue, decisions
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import Entry
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet, folded, label_set

_IF_SHIFTED = "If the columns have shifted, put them back in line."

Cells = list[object]


class LabelFile:
    """Reads a coder's file, and sets aside the labels that they gave themselves.

    Call `stage` and then `check`.
    """

    def __init__(self, db: Database, table: Table, batch: str | None, path_sep: str | None, who: str) -> None:
        self._db, self.table, self._revisions = db, table, catalogue.revisions(db)
        self._batch = None if batch is None else batches.find_batch(db, batch).name
        self._batches = {each.id: each for each in batches.all_batches(db)}
        self._by_name = {each.name: each for each in self._batches.values()}
        self._secret, self._separator = catalogue.settings(db).key, batches.label_separator(db)
        self._reader = cache(
            lambda version: LabelReader(self._revisions.taxonomy(version), self._separator, path_sep)
        )
        self._at = LabelColumns(table, list(self._batches.values()), batches.all_headings(db))
        self._who = who
        self._unstamped = UnstampedLines(db, table, who, has_batch=self._at.batch is not None)
        self._zeros, self._ambiguous, self._has_stamps = LostZeros(table), list[AmbiguousCode](), False
        self._lone_notes: list[int] = []  # lines with a new note and no new label
        self._zeros_unchanged: list[int] = []
        self._is_other_name_cached = lru_cache(1 << 16)(self._is_other_name)
        self.unread: set[str] = set()  # the columns that a coder has added to an export, and filled
        self.faults, self.filled, self.blank = LineFaults(table), 0, 0

    @property
    def summary(self) -> str:
        """The file's format, and the columns that are read as ids and labels."""
        id, label = (self.table.columns[at] for at in (self._at.id, self._at.label))
        return f"{self.table.form}; ids {id!r}; labels {label!r}"

    def stage(self) -> None:
        """Read every line, put each new label into a temporary table, and note the faults."""
        decisions.start_staging(self._db)
        slips = SlipDetector()
        for line, cells in self.table.rows:
            labels = self._as_exported(cells[self._at.label])
            if labels is None:
                self.blank += 1
            else:
                self.filled += 1
            self._zeros.see_codes(cell_text(cells, at) for at in (self._at.label, *self._at.shown))
            with self.faults.of_line(line):
                if stamp := Stamp.parse(cell_text(cells, self._at.stamp)):
                    self._has_stamps = True
                    self.unread.update(
                        self.table.columns[at] for at in self._at.foreign if cell_text(cells, at)
                    )
                    is_edited = labels is not None and labels_hash(labels) != stamp.said
                    slips.see(line, stamp.said, labels_hash(labels))
                    if is_edited:
                        self._read_edited(line, cells, stamp)
                    else:
                        self._read_unedited(line, cells, stamp)
                elif labels is not None:
                    self._read_unstamped(line, cells)
        if moved := slips.lines:
            self.faults.add(
                "The labels seem to have been shifted or sorted on their own. Put them back beside their "
                "ids or, if they are meant, hand in the lines of one label at a time.",
                *moved,
            )
        for ambiguous in self._ambiguous:
            with self.faults.of_line(ambiguous.entry.line):
                self._settle(ambiguous)

    def check(self) -> None:
        """Refuse the file if a line has a fault, and warn of notes and codes that were passed over."""
        self.faults.check()
        if self.unread:
            read = self.table.columns[self._at.label]
            log.warning(f"Codes are read only from {read!r}, and not from {listing(sorted(self.unread))}.")
        if self._lone_notes:
            log.warning(
                f"A note is kept only with a new label, unlike on {self.faults.named(self._lone_notes)}."
            )
        if self._zeros_unchanged:
            log.warning(
                f"The codes on {self.faults.named(self._zeros_unchanged)} seem to have lost zeros in a "
                "spreadsheet, and count as unchanged. If you did change one, put the name after the code."
            )

    def _as_exported(self, cell: object) -> LabelSet | None:
        """Split a cell into labels as an export writes them, with no look at a taxonomy; None if blank."""
        if not (text := as_text(cell).strip()):
            return None
        return () if text == CANNOT_BE_CODED else label_set(text.split(self._separator or "|"))

    def _read_unedited(self, line: int, cells: Cells, stamp: Stamp) -> None:
        """Check a stamped line with no new label for other work that would be lost.

        A changed text is a fault, as is a code in the wrong column. A new note gets a warning.
        """
        self._check_name(cells, stamp)
        first_batch = next(iter(self._batches.values()), None)
        batch = self._by_name.get(cell_text(cells, self._at.batch), first_batch)
        texts = [cells[at] for at in self._at.texts[batch.id].values()] if batch else []
        note = cell_text(cells, self._at.note)
        shown = ("", cell_text(cells, self._at.label))
        other_codes = [at for at in self._at.input_labels if cell_text(cells, at) not in shown]
        if not note and not other_codes and (not texts or text_hash(texts) == stamp.text):
            return  # as nearly all lines do, with no look at the store
        row, is_current = self._stamped_row(cells, stamp)
        if row and is_current:
            self._check_text(row, cells)
            for at in other_codes:
                self._check_input_label(row, cells, at)
            if note and note not in decisions.notes(self._db, row.number):
                self._lone_notes.append(line)

    def _read_edited(self, line: int, cells: Cells, stamp: Stamp) -> None:
        """Stage the new label of a stamped line, once its stamp and text are found to fit its row."""
        row, is_current = self._stamped_row(cells, stamp)
        if row is None or stamp.taxonomy > self._revisions.version:
            raise InputError(
                f"The id {listing([cell_text(cells, self._at.id)])} is not the one that this line went out "
                f"with, or its row is not in this project. {_IF_SHIFTED} If the row was removed, delete "
                "the line."
            )
        if is_current:
            self._check_text(row, cells)
            (kind, reach), seen = ACTS[stamp.act], stamp.seen
        elif self._has_exact_text(row, cells):
            # Its coder corrected the text, and saw no decision on the new one.
            kind, reach, seen = DECISION, Reach.OWN, 0
        else:
            raise InputError(
                "Its text has been replaced since this export. Empty its label, and code it afresh."
            )
        entry, codes = self._entry(line, cells, row, stamp.taxonomy)
        if (labels_hash(entry.labels), entry.taxonomy) != (stamp.said, stamp.taxonomy):
            may_be_unchanged = any(labels_hash((code,)) == stamp.said for code in codes)
            entry = entry._replace(kind=kind, reach=reach, seen=seen, is_stamped=True, coder=stamp.coder)
            self._stage(entry, cells, codes, may_be_unchanged=may_be_unchanged)

    def _stamped_row(self, cells: Cells, stamp: Stamp) -> tuple[Row | None, bool]:
        """Return the row that has the line's id and stamp, or None, and whether its text is unchanged."""
        for look_up in (batches.rows_named, batches.rows_padded):
            for row in look_up(self._db, cell_text(cells, self._at.id)):
                for key in batches.keys_of(self._db, row.number):
                    if stamp == stamp.sealed(self._secret, self._batches[row.batch], row.id, key):
                        return row, key == row.key
        return None, False

    def _read_unstamped(self, line: int, cells: Cells) -> None:
        """Stage the label of a line that has no stamp, unless an export put it there."""
        if cell_text(cells, self._at.stamp) and (self._at.is_export or self._has_stamps):
            raise InputError("Its stamp has been changed. Copy the line's label to a fresh export.")
        if self._at.coder is not None and folded(cell_text(cells, self._at.coder)) != folded(self._who):
            raise InputError(
                "Its coder is not who hands it in, so it may be a line of an export. Hand in the export with "
                "its stamps or, if every line is this person's own decision, delete the column 'coder'."
            )
        row = self._named_row(cells)
        self._check_text(row, cells)
        is_queued = self._at.is_queue or cell_text(cells, self._at.reason) in REASONS
        if not (self._at.is_export or is_queued or cell_text(cells, self._at.source) in SOURCES):
            entry, codes = self._entry(line, cells, row, self._revisions.version)
            self._stage(entry, cells, codes)
            return
        entry, codes = self._entry(line, cells, row, self._unstamped.taxonomy(cells))
        if own := self._unstamped.own_entry(UnstampedLine(entry, cells, codes, is_queued)):
            self._stage(own, cells, codes)

    def _named_row(self, cells: Cells) -> Row:
        """Find a line's row by its id. If several batches have that, the line's batch or text may tell."""
        id, named = cell_text(cells, self._at.id), cell_text(cells, self._at.batch)
        batch = named if named in self._by_name else self._batch
        if batch is None and len(rows := batches.rows_named(self._db, id)) > 1:
            fitting = [row for row in rows if self._may_have_text(row, cells)]
            if len(fitting) == 1:
                return fitting[0]
        return find_row(self._db, id, batch)

    def _entry(self, line: int, cells: Cells, row: Row, version: int) -> tuple[Entry, LabelSet]:
        """Read a line into an entry, and also return the codes that it may mean if zeros were lost.

        The label is read in the taxonomy that its coder had or, if that lacks it, in the one in force.
        """
        cell = cells[self._at.label]
        try:
            labels, reason = self._reader(version)(cell)
        except InputError:
            version = self._revisions.version
            labels, reason = self._reader(version)(cell)
        if labels is None:
            raise InputError(f"{listing([cell])} is no label. Correct it, or empty the cell.")
        self._revisions.check_not_retired(self._as_exported(cell) or (), version)
        if not all(self._revisions.choices(labels, version)):
            raise InputError(f"The taxonomy no longer has {listing(labels)}. Give a code of the new one.")
        note = checked_note("; ".join(filter(None, [reason, cell_text(cells, self._at.note)])))
        may_be_exported = note and not self._at.is_queue
        if may_be_exported and note in decisions.notes(self._db, row.number, other_than=labels):
            note = ""  # it went out with the export, and is the earlier coder's
        shown = tuple(filter(None, (cell_text(cells, at) for at in self._at.shown)))
        entry = Entry(line, row.number, row.batch, row.key, labels, version, note, shown)
        return entry, self._zeros.readings(cell, labels, self._reader(version))

    def _stage(self, entry: Entry, cells: Cells, codes: LabelSet, *, may_be_unchanged: bool = False) -> None:
        """Stage an entry, or put it off until the end of the file if it may mean several `codes`."""
        if codes:  # only the whole file can tell
            is_number = not isinstance(cells[self._at.label], str)
            self._ambiguous.append(AmbiguousCode(entry, codes, may_be_unchanged, is_number))
        else:
            self._keep(entry)

    def _settle(self, ambiguous: AmbiguousCode) -> None:
        """Stage an ambiguous code as it stands, unless a spreadsheet may have dropped its zero.

        Then it counts as unchanged if it can be, and is otherwise refused.
        """
        is_saved_export = self._at.is_export and self.table.format is not None
        if self._zeros.are_intact(ambiguous):
            self._keep(ambiguous.entry)
        elif ambiguous.may_be_unchanged:
            self._zeros_unchanged.append(ambiguous.entry.line)
        elif ambiguous.is_number or self._zeros.are_lost or is_saved_export:
            raise InputError(
                f"The label could be {listing(ambiguous.codes)}, since a spreadsheet drops zeros. "
                "Put the name after the code, or work in an .xlsx export."
            )
        else:
            self._keep(ambiguous.entry)

    def _keep(self, entry: Entry) -> None:
        """Put an entry into the temporary table, or raise if an earlier line gave its row another label."""
        if (above := decisions.stage(self._db, entry)) and above.labels != entry.labels:
            id = batches.row(self._db, entry.row).id
            raise InputError(f"The id {listing([id])} has another label above. Keep one.")

    def _check_text(self, row: Row, cells: Cells) -> None:
        """Raise an `InputError` if a line's text cannot be that of its row."""
        if not self._may_have_text(row, cells):
            raise InputError(
                f"This text is not that of its id in the project. {_IF_SHIFTED} "
                "To correct a text, give the batch's file to `project add --replace`."
            )

    def _check_input_label(self, row: Row, cells: Cells, at: int) -> None:
        """Raise an `InputError` if a code was typed into a column that only repeats the row's own file."""
        headings = list(map(heading_key, self._batches[row.batch].upload.columns))
        key, cell = heading_key(self._at.input_labels[at]), cell_text(cells, at)
        stored = cell_text(row.cells, headings.index(key) if key in headings else None)
        if is_other_code(cell, stored, self._revisions.taxonomy()):
            raise InputError(self._wrong_column(at))

    def _check_name(self, cells: Cells, stamp: Stamp) -> None:
        """Raise an `InputError` if `label_name` has been changed to another label, and `label` has not."""
        if self._at.name is None or labels_hash(self._as_exported(cells[self._at.label])) != stamp.said:
            return
        name, label = cell_text(cells, self._at.name), cell_text(cells, self._at.label)
        if self._is_other_name_cached(name, label, min(stamp.taxonomy, self._revisions.version)):
            raise InputError(self._wrong_column(self._at.name))

    def _is_other_name(self, cell: str, label_cell: str, version: int) -> bool:
        """Tell whether a cell has codes or names of other labels than those in a line's label cell."""
        taxonomy, labels = self._revisions.taxonomy(version), self._as_exported(label_cell) or ()
        if not all(label in taxonomy for label in labels):  # a spreadsheet has changed them
            return False
        if cell == (self._separator or "|").join(map(taxonomy.name, labels)).strip():
            return False
        with suppress(InputError):
            return self._reader(version)(cell)[0] not in (None, labels)
        return False

    def _wrong_column(self, at: int) -> str:
        """Word the fault of a code that was typed into the column at `at`."""
        changed, read = self.table.columns[at], self.table.columns[self._at.label]
        return f"The column {changed!r} was changed, but only {read!r} is read. Move the code there."

    def _may_have_text(self, row: Row, cells: Cells) -> bool:
        """Tell whether a line's texts are the row's, or what a spreadsheet could make of them."""
        columns = self._at.texts[row.batch].items()
        return all(could_be(cell_text(cells, at), as_text(row.inputs[place])) for place, at in columns)

    def _has_exact_text(self, row: Row, cells: Cells) -> bool:
        """Tell whether a line has all of the row's inputs, the same but for case and spacing."""
        columns = self._at.texts[row.batch].values()
        if len(columns) != len(row.inputs):
            return False
        return text_hash(cells[at] for at in columns) == text_hash(row.inputs)
