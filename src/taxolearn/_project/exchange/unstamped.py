"""Tells what a person wrote in an export that has no stamps: one of store 1, or one that lost its column.

The line does not say what it went out with, so it is compared with all that it could have. Where that
leaves doubt, the line is refused: guessing would forge a decision or lose one.
"""

from typing import NamedTuple

from taxolearn._data.cells import as_number
from taxolearn._io.table import Table
from taxolearn._project.exchange.layout import cell_text
from taxolearn._project.facts import DECISION, EXAMPLE, MODEL, RULE, SUSPECT, UNDO, Decision, Reach
from taxolearn._project.store import answers, batches, catalogue, decisions, proposals
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import Entry
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.ids import LabelSet, folded


class UnstampedLine(NamedTuple):
    """A labelled line of an export that has no stamp."""

    entry: Entry
    cells: list[object]
    codes: LabelSet  # all that its label may have been, before a spreadsheet dropped zeros
    is_queue: bool


class UnstampedLines:
    """Decides whether each label in an export without stamps is the work of `who`."""

    def __init__(self, db: Database, table: Table, who: str, *, has_batch: bool) -> None:
        """`has_batch` says that the table has an export's column `batch`, which store 1 did not write."""
        self._db, self._table, self._who, self._revisions = db, table, who, catalogue.revisions(db)
        self._separator = batches.label_separator(db) or "|"
        self._at = {name: table.first_of(name) for name in ("source", "label_name", "confidence", "reason")}
        self._migration = None if has_batch else catalogue.migration(db)
        self._suggested = [
            (table.first_of(f"suggestion_{n}"), table.first_of(f"suggestion_name_{n}")) for n in (1, 2, 3)
        ]

    def taxonomy(self, cells: list[object]) -> int:
        """Return the version of the taxonomy under which a line was exported.

        Its columns of old labels tell, or else the names of its suggestions.
        """
        newest = self._migration.taxonomy if self._migration else self._revisions.version
        if self._table.matches("certificate"):
            return min(newest, 1 + sum(name.startswith("old_label") for name in self._table.columns))
        named = [(cell_text(cells, code), cell_text(cells, name)) for code, name in self._suggested]
        for version in range(newest, 0, -1):
            taxonomy = self._revisions.taxonomy(version)
            if all(code in taxonomy and taxonomy.name(code) == name for code, name in named if name):
                return version
        return newest

    def own_entry(self, line: UnstampedLine) -> Entry | None:
        """Return the line's entry with what its maker probably saw; None if it is not their own."""
        entry, source = line.entry, cell_text(line.cells, self._at["source"])
        made = list(decisions.on_texts(self._db, [entry.key]))
        is_answer = bool(source) or not (line.is_queue or self._at["source"] is not None)
        if is_answer and not self._was_edited(line, source, made):
            return None
        others = [each for each in made if each.kind not in (EXAMPLE, UNDO) and each.who != self._who]
        answer = answers.answer(self._db, entry.row)
        if answer.labels is None or not others or self._saw(line, source, others[-1]):
            return entry  # it is on the row as it stands
        own = [each.seen for each in made if each.who == self._who and each.row == entry.row]
        return entry._replace(kind=DECISION, reach=Reach.OWN, seen=max(own, default=0))

    def _saw(self, line: UnstampedLine, source: str, latest: Decision) -> bool:
        """Tell whether a line was exported after `latest`, someone else's decision on its text."""
        if self._migration and latest.id > self._migration.last_decision:
            return False
        if cell_text(line.cells, self._at["reason"]) == SUSPECT:
            return True
        name, now = cell_text(line.cells, self._at["label_name"]), answers.answer(self._db, line.entry.row)
        if source != now.source:
            return False
        names = [
            self._name(self._revisions.moved(x.labels, x.taxonomy), None)
            for x in decisions.on_row(self._db, line.entry.row)
        ]
        return name not in names or name == self._name(now.labels, None)

    def _was_edited(self, line: UnstampedLine, source: str, made: list[Decision]) -> bool:
        """Tell whether a line's label differs from all that an export could have put there.

        If that cannot be told, it raises an `InputError`.
        """
        entry, name = line.entry, folded(cell_text(line.cells, self._at["label_name"]))
        readings: list[LabelSet] = [(code,) for code in line.codes] or [entry.labels]
        names = [folded(self._name(labels, entry.taxonomy)) for labels in readings]
        if name and name not in names:
            return True  # the name beside it is still that of the exported label
        proposed = proposals.said_by_machine(self._db, entry.row, only_shown=not source)
        said = [(each.labels, each.taxonomy) for each in made if each.kind != UNDO]
        said += [(each.labels, each.taxonomy) for each in proposed]
        said += [
            (labels, version) for version, labels in proposals.former_labels(self._db, entry.row).items()
        ]
        if any(self._could_be(labels, version, readings, entry.taxonomy) for labels, version in said):
            return False
        if self._migration is None or source not in (MODEL, RULE, ""):
            return True  # all that it could have said is on record
        # Store 1 kept only the machine's latest answer. The confidence tells whether this line had that one.
        confidence = as_number(cell_text(line.cells, self._at["confidence"]), ".")
        scores = [round(each.score, 4) for each in proposed if each.source == MODEL and each.score]
        if source == MODEL and confidence in scores:
            return True
        if source == RULE and not any(self._is_given_by_a_rule(labels) for labels in readings):
            return True
        if name:
            return False  # it has the name that it went out with
        raise InputError(
            "The machine's answer has changed since this export, which has no stamps to tell whether its "
            "label was edited. If it is your own, empty its source; if not, empty the label."
        )

    def _could_be(self, labels: LabelSet, version: int, readings: list[LabelSet], exported: int) -> bool:
        """Tell whether labels of one taxonomy version equal any of a line's readings in another."""
        later = max(version, exported)
        return any(
            self._revisions.choices(labels, version, later) == self._revisions.choices(x, exported, later)
            for x in readings
        )

    def _is_given_by_a_rule(self, labels: LabelSet) -> bool:
        """Tell whether any rule that the project has ever had gives these labels."""
        sets = range(1, catalogue.rule_set(self._db) + 1)
        return any(rule.labels == labels for number in sets for rule in catalogue.rules(self._db, number))

    def _name(self, labels: LabelSet | None, version: int | None) -> str:
        """Return the labels' names in a taxonomy version, joined as an export writes them."""
        taxonomy = self._revisions.taxonomy(version)
        return self._separator.join(taxonomy.name(label) for label in labels or () if label in taxonomy)
