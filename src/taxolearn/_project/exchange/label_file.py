"""Reads a file that comes back from a coder, and tells a person's labels from those that it went out with."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from taxolearn._data.cells import Shown, as_text
from taxolearn._data.schema import TEXT
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.table import Table, heading_key
from taxolearn._project.deciding import checked_note, find_row
from taxolearn._project.exchange.layout import cell_text, is_export, is_queue, own_column
from taxolearn._project.exchange.unstamped import UnstampedLine, UnstampedLines
from taxolearn._project.facts import DECISION, REASONS, SOURCES, Batch, Reach, Row
from taxolearn._project.stamps import ACTS, Stamp, labels_hash, text_hash
from taxolearn._project.store import batches, catalogue, decisions
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import Entry
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet, folded, label_set

_NAMED_LINES, _NAMED_FAULTS = 12, 4
_LEAST_SHIFTED, _SHIFTED_SHARE = 10, 0.9  # of the edited lines, with the exported label of the line beside
_NOT_A_NUMBER = re.compile(r"0\d+([.,]\d+)?|\d+[.,]\d*0")  # codes that a spreadsheet's number would change
_SPOILABLE = re.compile(r"[\W\d_]*(e[\W\d]*|[a-z]{3,9}[\W\d]*\d|[ap]m)?|[a-z]{3,9}\W*\d+|true|false|[-+=@].*")
_ADDED = ("id", "label", "source", "confidence", "certificate", "reason", "why", "coder", "batch", "stamp")
_MARKS = ("label_name", "confidence", "certificate", "model_id", "old_label", "why", "suggestion_1")
_OTHER_TEXT = (
    "This text is not that of its id in the project. If the columns have shifted, put them back in line. "
    "To correct a text, give the batch's file to `project add --replace`."
)


class _Doubt(NamedTuple):
    """A code that is also what a spreadsheet makes of another."""

    entry: Entry
    codes: LabelSet
    may_be_unchanged: bool
    is_number: bool


class LabelFile:
    """`stage` sets aside the labels that are a person's own, and `check` then refuses a file with faults."""

    def __init__(self, db: Database, table: Table, batch: str | None, path_sep: str | None, who: str) -> None:
        self._db, self.table, self._revisions = db, table, catalogue.revisions(db)
        self._batch = None if batch is None else batches.find_batch(db, batch).name
        self._batches = {each.id: each for each in batches.all_batches(db)}
        self._secret, self._separator = catalogue.settings(db).key, batches.label_separator(db)
        self._reader = cache(
            lambda version: LabelReader(self._revisions.taxonomy(version), self._separator, path_sep)
        )
        self._find_columns()
        self._unstamped = UnstampedLines(db, table, who)
        self.filled = self.blank = 0
        self.refused_work: list[int] = []  # lines with a fault and a label that may be a person's
        self._faults: dict[str, tuple[str, list[int]]] = {}
        self._doubts: list[_Doubt] = []
        self._keeps_zeros = self._loses_zeros = self._has_stamps = False
        self._edited, self._shifted = 0, defaultdict[int, list[int]](list)
        self._noted: list[int] = []

    def _find_columns(self) -> None:
        table, uploads = self.table, [each.upload for each in reversed(self._batches.values())]
        self._id_at = table.first_of("id", *(each.id_column for each in uploads))
        single = (each.label_columns[0] for each in uploads if len(each.label_columns) == 1)
        self._label_at = table.first_of("label", "labels", *single)
        if self._id_at is None or self._label_at is None:
            raise table.error(f"It needs the columns 'id' and 'label', but has {listing(table.columns, 12)}.")
        self._texts_at = {number: self._text_places(each) for number, each in self._batches.items()}
        texts = {at for places in self._texts_at.values() for at in places.values()}
        self._note_at, self._batch_at, self._stamp_at, self._source_at = (
            None if (at := table.first_of(name)) in texts else at
            for name in ("note", "batch", "stamp", "source")
        )
        self._shown_at = [at for at, name in enumerate(table.columns) if re.fullmatch(r"suggestion_\d", name)]
        self._names = {each.name: each for each in self._batches.values()}
        # One of these is enough to tell what is left of an export, unless a batch has such a column itself.
        own = {heading_key(name) for each in uploads for name in each.columns}
        self._is_export = is_export(table) or any(
            table.matches(x) for x in _MARKS if heading_key(x) not in own
        )
        self._reason_at, self._is_queue = table.first_of("reason"), is_queue(table)

    def _text_places(self, batch: Batch) -> dict[int, int]:
        """Give the column of each of a batch's text inputs that the table has, by the input's place."""
        upload, places = batch.upload, {}
        for place, (name, kind) in enumerate(upload.kinds.items()):
            heading = upload.headings.get(name, name)
            at = own_column(self.table, heading) if kind == TEXT else None
            is_added = (
                is_export(self.table) and at == self.table.first_of(heading) and folded(heading) in _ADDED
            )
            if at is not None and not is_added:
                places[place] = at
        return places

    def stage(self) -> None:
        decisions.start_staging(self._db)
        above: tuple[int, str, str | None] = 0, "", None  # its line, what it said, and what it says if edited
        for line, cells in self.table.rows:
            cell, stamp = cells[self._label_at or 0], Stamp.parse(cell_text(cells, self._stamp_at))
            said = labels_hash(self._as_exported(cell))
            is_untouched = stamp is not None and said == stamp.said
            try:
                self._read(line, cells, stamp, is_untouched=is_untouched)
            except InputError as error:
                kind = re.sub(r"'.*'", "", str(error))
                self._faults.setdefault(kind, (str(error), []))[1].append(line)
                if as_text(cell).strip() and not is_untouched:
                    self.refused_work.append(line)
            if stamp:
                self._has_stamps = True
                edit = None if is_untouched or not as_text(cell).strip() else said
                self._edited += edit is not None
                if edit == above[1]:
                    self._shifted[1].append(line)
                if above[2] == stamp.said:
                    self._shifted[-1].append(above[0])
                above = line, stamp.said, edit
        self._settle_doubts()

    def check(self) -> None:
        for lines in self._shifted.values():
            if len(lines) >= max(_LEAST_SHIFTED, _SHIFTED_SHARE * self._edited):
                self._faults["shifted"] = (
                    "The labels have slipped by a line. Put them back beside their ids.",
                    lines,
                )
        if self._faults:
            messages = []
            for message, (first, *others) in list(self._faults.values())[:_NAMED_FAULTS]:
                numbers = [self.table.locate(line)[1] for line in others]
                more = (
                    f" The same goes for {self.table.unit} {listing(numbers, _NAMED_LINES)}."
                    if others
                    else ""
                )
                messages.append(f"{self.table.error(message, first)}{more}")
            raise InputError("\n".join([*messages, "Nothing from the file was recorded."]))
        if self._noted:
            log.warning(
                f"A note is kept only with a label that was changed, unlike on {self.table.unit} "
                f"{listing(self._noted)}."
            )

    def _as_exported(self, cell: object) -> LabelSet | None:
        """Read a cell just as an export would have written it, with no look at a taxonomy."""
        text = as_text(cell).strip()
        return (
            () if text == CANNOT_BE_CODED else label_set(text.split(self._separator or "|")) if text else None
        )

    def _read(self, line: int, cells: list[object], stamp: Stamp | None, *, is_untouched: bool) -> None:
        cell = cells[self._label_at or 0]
        is_blank = not as_text(cell).strip()
        self.blank, self.filled = self.blank + is_blank, self.filled + (not is_blank)
        texts = (cell_text(cells, at) for at in (self._label_at, *self._shown_at))
        self._keeps_zeros = self._keeps_zeros or any(map(_NOT_A_NUMBER.fullmatch, texts))
        if stamp and (is_untouched or is_blank):
            self._check_untouched(line, cells, stamp)
        elif stamp:
            self._read_stamped(line, cells, stamp)
        elif not is_blank:
            if cell_text(cells, self._stamp_at) and (self._is_export or self._has_stamps):
                raise InputError("Its stamp has been changed. Copy the line's label to a fresh export.")
            self._read_unstamped(line, cells)

    def _check_untouched(self, line: int, cells: list[object], stamp: Stamp) -> None:
        """Make sure that a line with no new label has no other work on it, which would be lost."""
        batch = self._names.get(cell_text(cells, self._batch_at)) or next(iter(self._batches.values()), None)
        places = self._texts_at[batch.id].values() if batch else ()
        has_note = bool(cell_text(cells, self._note_at))
        if not has_note and (not places or text_hash(cells[at] for at in places) == stamp.text):
            return
        if (found := self._stamped_row(cells, stamp)) and found[1]:
            self._check_text(found[0], cells)
            if has_note and cell_text(cells, self._note_at) not in decisions.notes(self._db, found[0].number):
                self._noted.append(self.table.locate(line)[1])

    def _stamped_row(self, cells: list[object], stamp: Stamp) -> tuple[Row, bool] | None:
        """Give the row that has the line's id and stamp, and whether its text is still the same."""
        id = cell_text(cells, self._id_at)
        for look_up in (batches.rows_named, batches.rows_padded):
            for row in look_up(self._db, id):
                batch = self._batches[row.batch]
                if stamp == stamp.sealed(self._secret, batch, row.id, row.key):
                    return row, True
                if any(
                    stamp == stamp.sealed(self._secret, batch, row.id, x)
                    for x in batches.keys_of(self._db, row.number)
                ):
                    return row, False
        return None

    def _read_stamped(self, line: int, cells: list[object], stamp: Stamp) -> None:
        if stamp.taxonomy > self._revisions.version or (found := self._stamped_row(cells, stamp)) is None:
            raise InputError(
                f"The id {listing([cell_text(cells, self._id_at)])} is not the one that this line went out "
                "with, or its row is not in this project. If the columns have shifted, put them back in "
                "line. If the row was removed, delete the line."
            )
        row, is_current = found
        if not (is_current or self._has_its_very_text(row, cells)):
            raise InputError(
                "Its text has been replaced since this export. Empty its label, and code it afresh."
            )
        self._check_text(row, cells)
        entry = self._entry(line, cells, row, stamp.taxonomy)
        if labels_hash(entry.labels) == stamp.said and entry.taxonomy == stamp.taxonomy:
            self._loses_zeros = self._loses_zeros or self._is_spoiled(cells, entry)
            return
        if is_current:
            entry = entry._replace(
                kind=ACTS[stamp.act][0], reach=ACTS[stamp.act][1], seen=stamp.seen, is_stamped=True
            )
        else:  # its coder corrected the text, and has seen no decision on the new one
            entry = entry._replace(kind=DECISION, reach=Reach.OWN, seen=0, is_stamped=True)
        codes = self._codes(cells, entry)
        self._stage(entry, cells, codes, any(labels_hash((code,)) == stamp.said for code in codes))

    def _read_unstamped(self, line: int, cells: list[object]) -> None:
        named = cell_text(cells, self._batch_at)
        row = self._plain_row(cells, named if named in self._names else self._batch)
        self._check_text(row, cells)
        source = cell_text(cells, self._source_at)
        is_queued = self._is_queue or cell_text(cells, self._reason_at) in REASONS
        if not (self._is_export or is_queued or source in SOURCES):
            entry = self._entry(line, cells, row, self._revisions.version)
            self._stage(entry, cells, self._codes(cells, entry), False)
            return
        entry = self._entry(line, cells, row, self._unstamped.taxonomy(cells))
        codes = self._codes(cells, entry)
        if own := self._unstamped.own_entry(UnstampedLine(entry, cells, codes, is_queued)):
            self._stage(own, cells, codes, False)

    def _plain_row(self, cells: list[object], batch: str | None) -> Row:
        """Find a row by its id. Of several waves, the text may tell which is meant."""
        id = cell_text(cells, self._id_at)
        if batch is None and len(rows := batches.rows_named(self._db, id)) > 1:
            fitting = [row for row in rows if self._has_its_text(row, cells)]
            if len(fitting) == 1:
                return fitting[0]
        return find_row(self._db, id, batch)

    def _entry(self, line: int, cells: list[object], row: Row, version: int) -> Entry:
        """Read a label in the taxonomy that its coder had or, if that lacks it, in the one in force."""
        cell = cells[self._label_at or 0]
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
        note = checked_note("; ".join(filter(None, [reason, cell_text(cells, self._note_at)])))
        shown = tuple(filter(None, (cell_text(cells, at) for at in self._shown_at)))
        if note and not self._shown_at and note in decisions.notes(self._db, row.number, other_than=labels):
            note = ""  # it went out with the export, and is the earlier coder's
        return Entry(line, row.number, row.batch, row.key, labels, version, note, shown)

    def _codes(self, cells: list[object], entry: Entry) -> LabelSet:
        """Give the codes that a cell may stand for, if a spreadsheet could have made it out of another."""
        cell = cells[self._label_at or 0]
        is_kept_as_text = isinstance(cell, Shown) or (isinstance(cell, str) and self.table.format == "sheet")
        if is_kept_as_text or len(entry.labels) != 1 or _NOT_A_NUMBER.fullmatch(as_text(cell).strip()):
            return ()
        self._loses_zeros = self._loses_zeros or self._is_spoiled(cells, entry)
        codes = self._reader(entry.taxonomy).candidates(cell)
        return codes if len(codes) > 1 else ()

    def _is_spoiled(self, cells: list[object], entry: Entry) -> bool:
        text = cell_text(cells, self._label_at)
        return any(
            _NOT_A_NUMBER.fullmatch(code) and code != text and text[-1].isdigit() for code in entry.labels
        )

    def _stage(self, entry: Entry, cells: list[object], codes: LabelSet, may_be_unchanged: bool) -> None:
        if codes:
            is_number = not isinstance(cells[self._label_at or 0], str)
            self._doubts.append(_Doubt(entry, codes, may_be_unchanged, is_number))
        else:
            self._keep(entry)

    def _keep(self, entry: Entry) -> None:
        if (above := decisions.stage(self._db, entry)) and above.labels != entry.labels:
            id = batches.row(self._db, entry.row).id
            raise InputError(f"The id {listing([id])} has another label above. Keep one.")

    def _settle_doubts(self) -> None:
        """A code such as 210, beside 0210, is taken as it stands only from a file that shows no lost zero."""
        unchanged = []
        for entry, codes, may_be_unchanged, is_number in self._doubts:
            is_intact = self._keeps_zeros and not (self._loses_zeros or is_number)
            may_be_spoiled = (
                is_number or self._loses_zeros or (self._is_export and self.table.format is not None)
            )
            try:
                if may_be_unchanged and not is_intact:
                    unchanged.append(self.table.locate(entry.line)[1])
                elif may_be_spoiled and not is_intact:
                    raise InputError(
                        f"The label could be {listing(codes)}, since a spreadsheet drops zeros. "
                        "Put the name after the code, or work in an .xlsx export."
                    )
                else:
                    self._keep(entry)
            except InputError as error:
                self._faults.setdefault(re.sub(r"'.*'", "", str(error)), (str(error), []))[1].append(
                    entry.line
                )
                self.refused_work.append(entry.line)
        if unchanged:
            log.warning(
                f"The codes on {self.table.unit} {listing(unchanged)} seem to have lost zeros in a "
                "spreadsheet, and count as unchanged. If you did change one, put the name after the code."
            )

    def _check_text(self, row: Row, cells: Sequence[object]) -> None:
        if not self._has_its_text(row, cells):
            raise InputError(_OTHER_TEXT)

    def _has_its_very_text(self, row: Row, cells: Sequence[object]) -> bool:
        places = self._texts_at[row.batch]
        is_whole = len(places) == len(row.inputs)
        return is_whole and text_hash(cells[at] for at in places.values()) == text_hash(row.inputs)

    def _has_its_text(self, row: Row, cells: Sequence[object]) -> bool:
        places = self._texts_at[row.batch].items()
        return all(_could_be(cell_text(cells, at), as_text(row.inputs[place])) for place, at in places)


def _could_be(cell: str, text: str) -> bool:
    """Tell whether a cell is a text, or what a spreadsheet makes of it: a number, a date, or lost letters."""
    cell, text = folded(cell), folded(text)
    if cell == text or not cell or _SPOILABLE.fullmatch(text):
        return True
    return len(cell) == len(text) and all(
        ours in ("?", "\ufffd", theirs) for ours, theirs in zip(cell, text, strict=True)
    )
