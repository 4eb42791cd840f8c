"""Writing the rows with their answers, or the queue, to a file."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice

from taxolearn._io.table import heading_key
from taxolearn._io.writer import Target, renamed_inputs, write_table
from taxolearn._project.database import Database, latest
from taxolearn._project.guessing import SUGGESTIONS
from taxolearn._project.labels import as_set, as_stored, name_of, spelled, unpacked
from taxolearn._project.settings import Settings
from taxolearn._project.store import Store, chosen_batches
from taxolearn._runtime.progress import progress
from taxolearn._taxonomy.crosswalk import Crosswalk

# What stands behind a machine's answer. The query must join the row's batch and its audit's verdict.
ASSURANCE = """CASE
    WHEN source IS NULL OR checked THEN ''
    WHEN reason IS NOT NULL THEN 'provisional'
    WHEN choices IS NULL AND (basis IS NULL OR basis = 'audit' AND verdicts.audit IS NULL) THEN 'provisional'
    WHEN answers.step <= verdicts.step THEN 'certified'
    WHEN basis = 'promise' AND source = 'model' AND choices IS NULL THEN 'promised'
    ELSE 'unaudited' END"""
WITH_VERDICT = (
    "CROSS JOIN batches ON batches.id = answers.batch LEFT JOIN verdicts ON verdicts.audit = batches.audit"
)

_ANSWER = ["id", "label", "label_name", "source", "confidence"]
_SUGGESTED = [f"suggestion{part}_{rank + 1}" for rank in range(SUGGESTIONS) for part in ("", "_name")]
_CHUNK = 2000  # rows

Line = tuple[sqlite3.Row, list[object]]  # a stored row, and the cells to add to its own


def export(store: Store, target: Target, name: str | None, *, queue: bool, protect_formulas: bool) -> int:
    with store.reading() as db:
        batches, exporter = chosen_batches(db, name), _Exporter(store, db)
        if queue:
            added, lines = [*_ANSWER, "reason", "note", "why", *_SUGGESTED], exporter.queue(batches)
        else:
            added, lines = [*_ANSWER, "certificate", *exporter.old_columns], exporter.answers(batches)
        own, places = _input_columns(batches)
        header, count = [*renamed_inputs(own, added), *added], 0
        with (
            write_table(target, header, inputs=[store.folder], protect_formulas=protect_formulas) as write,
            progress("Writing rows" if target else None) as advance,
        ):
            while chunk := list(islice(lines, _CHUNK)):
                write([*_placed(row, places), *cells] for row, cells in chunk)
                advance(len(chunk))
                count += len(chunk)
    return count


def _input_columns(batches: list[sqlite3.Row]) -> tuple[list[str], dict[int, list[int | None]]]:
    """The columns of all batches, and where each batch has them, but for an "id" that gave the ids."""
    names: dict[str, str] = {}
    found = {}
    for batch in batches:
        own = found[batch["id"]] = dict[str, int]()
        for at, name in enumerate(json.loads(batch["columns"])):
            key = heading_key(name) if heading_key(name) not in own else f"{name}\n{at}"
            if not (key == "id" and name == batch["id_column"]):
                names.setdefault(key, name)
                own[key] = at
    return list(names.values()), {batch: [own.get(key) for key in names] for batch, own in found.items()}


def _placed(row: sqlite3.Row, places: dict[int, list[int | None]]) -> list[object]:
    cells = json.loads(row["cells"])
    return [None if at is None else cells[at] for at in places[row["batch"]]]


class _Exporter:
    def __init__(self, store: Store, db: Database) -> None:
        self._db, self._taxonomy = db, store.taxonomy(db)
        self._separator = Settings.read(db).columns.label_sep or "|"
        self._spelled: Callable[[str | None], tuple[str, str]] = lru_cache(1 << 16)(self._codes_and_names)
        self._crosswalks = {  # by the taxonomy that each leads from, the latest first
            version - 1: Crosswalk(
                store.taxonomy(db, version - 1), store.taxonomy(db, version), json.loads(changes)
            )
            for version, changes in db.execute(
                "SELECT id, crosswalk FROM taxonomies WHERE id > 1 ORDER BY id DESC"
            )
        }
        self.old_columns = [
            "old_label" + f"_{back}" * (back > 1) for back in range(1, latest(db, "taxonomies"))
        ]

    def answers(self, batches: list[sqlite3.Row]) -> Iterator[Line]:
        query = f"""SELECT row, batch, cells, rows.name, labels, source, confidence, {ASSURANCE} AS assurance
            FROM answers CROSS JOIN rows ON rows.id = row {WITH_VERDICT} WHERE batch = ? ORDER BY row"""
        for row in chain.from_iterable(self._db.execute(query, (batch["id"],)) for batch in batches):
            confidence = round(row["confidence"], 4) if row["source"] == "model" else None
            answer = [*self._spelled(row["labels"]), row["source"] or "", confidence, row["assurance"]]
            yield row, [row["name"], *answer, *self._old_labels(row)]

    def queue(self, batches: list[sqlite3.Row]) -> Iterator[Line]:
        """Each text once, with no answer filled in."""
        chosen = json.dumps([batch["id"] for batch in batches])
        open_rows = """SELECT batch, cells, name, reason, suggestions, iif(disputed, ?2, '') AS why FROM (
                SELECT row, min(batch * 1e6 + priority) AS place FROM answers
                WHERE reason IS NOT NULL AND batch IN (SELECT value FROM json_each(?1))
                GROUP BY key ORDER BY place
            ) CROSS JOIN answers USING (row) CROSS JOIN rows ON id = row ORDER BY place, row"""
        suspects = """SELECT batch, cells, name, 'suspect' AS reason, suggested AS suggestions, why
            FROM suspects CROSS JOIN answers USING (row) CROSS JOIN rows ON id = row
            WHERE batch IN (SELECT value FROM json_each(?1)) ORDER BY rank"""
        dispute = "People have given this text different labels."
        for row in chain(
            self._db.execute(open_rows, (chosen, dispute)), self._db.execute(suspects, (chosen,))
        ):
            labels = [*unpacked(row["suggestions"]), *[""] * SUGGESTIONS][:SUGGESTIONS]
            suggested = [cell for label in labels for cell in (label, name_of(self._taxonomy, label))]
            yield row, [row["name"], "", "", "", None, row["reason"], "", row["why"], *suggested]

    def _codes_and_names(self, labels: str | None) -> tuple[str, str]:
        names = [self._taxonomy.name(label) for label in unpacked(labels)]
        return spelled(labels, self._separator), self._separator.join(names) if any(names) else ""

    def _old_labels(self, row: sqlite3.Row) -> Iterator[str]:
        query = "SELECT taxonomy, labels FROM former_labels WHERE row = ?"
        former = dict(self._db.execute(query, (row["row"],))) if self._crosswalks else {}
        labels = row["labels"]
        for version, crosswalk in self._crosswalks.items():
            labels = as_stored(crosswalk.traced_back(as_set(labels), as_set(former.get(version))))
            yield spelled(labels, self._separator)
