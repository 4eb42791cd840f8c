"""Decisions that were made in a spreadsheet."""

import getpass
import json
import re
import sqlite3
from dataclasses import dataclass
from typing import Any

from taxolearn._data.schema import TEXT
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.opening import open_table
from taxolearn._io.table import Table, at_line
from taxolearn._project.database import Database, as_json, latest, scalar
from taxolearn._project.decisions import DECISION, Verdict, checked_name, checked_note, find_row, record
from taxolearn._project.files import Options, cell_text, source_column
from taxolearn._project.labels import packed
from taxolearn._project.settings import Columns, Settings
from taxolearn._project.store import Store
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import folded


@dataclass(frozen=True)
class Labelled:
    decided: int
    unchanged: int  # rows that had this very decision, or whose exported answer nobody touched
    blank: int

    def __str__(self) -> str:
        return (
            f"Recorded {self.decided:,} decisions. {self.unchanged:,} rows were unchanged, "
            f"and {self.blank:,} had no label."
        )


def label(store: Store, data: Any, by: str | None, options: Options) -> Labelled:
    who = checked_name(getpass.getuser() if by is None else by)
    with open_table(data, ["id", "label"], **options) as table:
        table.rows = iter(list(table.rows))  # so that reviewers do not wait for the file
    with store.writing() as db:
        known = Settings.read(db).columns
        sheet = _Sheet(
            table, known, LabelReader(store.taxonomy(db), known.label_sep, options.get("path_sep"))
        )
        verdicts, blank, repeated = sheet.verdicts(db)
        news = [verdict for verdict, row, source in verdicts if _is_news(db, verdict, row, source, who)]
        return Labelled(record(db, news, DECISION, who), len(verdicts) + repeated - len(news), blank)


class _Sheet:
    def __init__(self, table: Table, known: Columns, read_labels: LabelReader) -> None:
        id_at, label_at = table.first_of("id", known.id), table.first_of("label", "labels", known.label)
        if id_at is None or label_at is None:
            raise table.error(f"It needs the columns 'id' and 'label', but has {listing(table.columns, 12)}.")
        self._table, self._read_labels, self._id_at, self._label_at = table, read_labels, id_at, label_at
        self._note_at, self._source_at = table.first_of("note"), source_column(table)
        self._shown_at = [at for at, name in enumerate(table.columns) if re.fullmatch(r"suggestion_\d", name)]
        self._text_at = table.first_of(*known.inputs[:1]) if TEXT in known.kinds.values() else None

    def verdicts(self, db: Database) -> tuple[list[tuple[Verdict, sqlite3.Row, str]], int, int]:
        """Each with its row and its exported source; the number of blank lines, and of repeated ones."""
        found: dict[int, tuple[Verdict, sqlite3.Row, str]] = {}
        blank = total = 0
        strangers = []
        for line, cells in self._table.rows:
            with at_line(self._table, line):
                ids, reason = self._read_labels(cells[self._label_at])
                if ids is None:
                    blank += 1
                    continue
                total, labels = total + 1, packed(ids)
                row = find_row(db, cell_text(cells, self._id_at))
                note = checked_note("; ".join(filter(None, [reason, cell_text(cells, self._note_at)])))
                shown = as_json([text for at in self._shown_at if (text := cell_text(cells, at))])
                entry = Verdict(row["row"], labels, note, shown), row, cell_text(cells, self._source_at)
                if found.setdefault(row["row"], entry)[0].labels != labels:
                    raise InputError(f"The id {listing([row['name']])} has another label above. Keep one.")
            text = folded(cell_text(cells, self._text_at))
            if text and text != folded(json.loads(row["inputs"])[0]):
                strangers.append(line)
        # A spreadsheet spoils the odd text, but if most differ, these are the ids of another file.
        if len(strangers) > total / 2:
            raise self._table.error(
                f"This text and {len(strangers) - 1:,} more differ from those of their ids in the project. "
                "Use the ids that the project exported.",
                strangers[0],
            )
        return list(found.values()), blank, total - len(found)


def _is_news(db: Database, verdict: Verdict, row: sqlite3.Row, source: str, who: str) -> bool:
    trail = db.execute("SELECT * FROM decisions WHERE row = ? ORDER BY id", (verdict.row,)).fetchall()
    if source:  # an exported answer, which is a decision only where someone changed it
        if verdict.labels == row["labels"]:
            return False
        earlier = {
            "person": [each["labels"] for each in trail],
            "match": [row["frozen"]],
            "rule": [row["ruled"]],
            "model": [row["predicted"]],
        }
        if verdict.labels in earlier.get(source, ()):
            log.warning(
                f"Left out {listing([row['name']])}, whose label has changed since that export. "
                "To bring the exported label back, empty its source."
            )
            return False
    if row["decided"] is None or scalar(db, "SELECT 1 FROM suspects WHERE row = ?", verdict.row):
        return True
    # The same file again must not undo what someone else has corrected since.
    own = [each for each in trail if each["who"] == who and each["kind"] != "example"]
    said = verdict.labels, verdict.note, latest(db, "taxonomies")
    return not own or (own[-1]["labels"], own[-1]["note"], own[-1]["taxonomy"]) != said
