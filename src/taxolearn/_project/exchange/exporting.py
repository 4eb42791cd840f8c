"""Writing the rows with their answers, or the queue, to a file."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice

from taxolearn._io.table import heading_key
from taxolearn._io.writer import Target, renamed_inputs, write_table
from taxolearn._project.cards import CardMaker, shown_labels
from taxolearn._project.certificates import Certificates
from taxolearn._project.exchange.layout import ADDED_COLUMNS, QUEUE_COLUMNS, answer_columns
from taxolearn._project.exchange.overwriting import check_target
from taxolearn._project.facts import RECODE, Answer, ProjectBatch, Row
from taxolearn._project.sources.model import SUGGESTIONS
from taxolearn._project.stamps import coder_mark, stamp
from taxolearn._project.status import batch_status
from taxolearn._project.store import batches, catalogue, proposals, queue, summaries
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._project.store.summaries import ExportedBlock
from taxolearn._runtime.progress import progress
from taxolearn._taxonomy.ids import LabelSet

_QUEUED_AT_ONCE = 2000  # rows

Columns = list[Sequence[object]]
Block = tuple[Sequence[Row], Columns]  # some rows, and the columns to add to their own


def export(
    store: Store, target: Target, name: str | None, *, is_queue: bool, who: str | None, protect_formulas: bool
) -> int:
    """Write the rows with their answers, or the queue, to a file. Return the number of rows."""
    check_target(store, target)
    with store.reading() as db:
        chosen, maker = batches.chosen_batches(db, name), _AddedColumns(db)
        if is_queue:
            added, blocks, sheets = QUEUE_COLUMNS, maker.queue(chosen, who), {}
        else:
            added = answer_columns(len(catalogue.revisions(db).crosswalks))
            blocks, sheets = maker.answers(chosen), {"Certificate": _certificates(db, chosen)}
        own, places = _own_columns(chosen, for_coders=is_queue)
        taxonomy = catalogue.taxonomy(db)
        names = {"label": {node: taxonomy.name(node) for node in taxonomy}}  # for SPSS and Stata
        # No input keeps the name of a column of either kind of export, since those tell them apart.
        header, count = [*renamed_inputs(own, [*added, *ADDED_COLUMNS]), *added], 0
        with (
            write_table(
                target, header, protect_formulas=protect_formulas, sheets=sheets, value_labels=names
            ) as write,
            progress("Writing rows" if target else None) as advance,
        ):
            for rows, columns in blocks:
                write.columns([*_placed(rows, places), *columns])
                advance(len(rows))
                count += len(rows)
    return count


def _certificates(db: Database, chosen: Sequence[ProjectBatch]) -> Iterator[list[object]]:
    """Yield the lines of a workbook's sheet of certificates: a header, and then one for each batch."""
    yield ["Batch", "Rows", "Open rows", "State", "Certificate", "Drift"]
    for batch in chosen:
        own = batch_status(db, batch)
        yield [own.name, own.rows, own.open, own.certificate.state, own.certificate.text, " ".join(own.drift)]


def _own_columns(
    chosen: Sequence[ProjectBatch], *, for_coders: bool
) -> tuple[list[str], dict[int, list[int | None]]]:
    """Return the headings of all the batches' columns, and where each batch has each of them.

    A column "id" that gave the ids is left out, since the export has its own. Coders get no hidden column,
    and no label column but the export's, which they could fill in by mistake.
    """
    names: dict[str, str] = {}
    found = {}
    for batch in chosen:
        upload, own = batch.upload, dict[str, int]()
        left_out = [*upload.hidden, *upload.label_columns] if for_coders else []
        for at, name in enumerate(upload.columns):
            key = heading_key(name) if heading_key(name) not in own else f"{name}\n{at}"
            if not (key == "id" and name == upload.id_column) and name not in left_out:
                names.setdefault(key, name)
                own[key] = at
        found[batch.id] = own
    return list(names.values()), {batch: [own.get(key) for key in names] for batch, own in found.items()}


def _placed(rows: Sequence[Row], places: dict[int, list[int | None]]) -> Columns:
    """Return the rows' own cells as the export's columns, with None where a batch has none."""
    lines = ([None if at is None else row.cells[at] for at in places[row.batch]] for row in rows)
    return list(zip(*lines, strict=True))


class _AddedColumns:
    """Builds the columns that an export adds to the rows."""

    def __init__(self, db: Database) -> None:
        self._db, self._revisions, self._secret = db, catalogue.revisions(db), catalogue.settings(db).key
        self._separator = batches.label_separator(db) or "|"
        self._model_ids = catalogue.model_ids(db)
        self._spelled = lru_cache(1 << 16)(self._codes_and_names)

    def answers(self, chosen: Sequence[ProjectBatch]) -> Iterator[Block]:
        """Yield every row of these batches, with the columns of its answer."""
        for batch in chosen:
            certificates = Certificates(self._db, batch.id)
            for block in summaries.exported_blocks(self._db, batch.id):
                yield block.rows, self._answer_columns(batch, block, certificates)

    def _answer_columns(
        self, batch: ProjectBatch, block: ExportedBlock, certificates: Certificates
    ) -> Columns:
        """Return the `answer_columns` of a block. What rows have in common is worked out once."""
        rows, exported = block.rows, block.answers
        answers = exported.map(lambda each: each.answer)
        stamped = partial(stamp, self._secret, self._revisions.version, batch, from_queue=False)
        return [
            [row.id for row in rows],
            answers.map(lambda each: self._spelled(each.labels)[0]),
            answers.map(lambda each: self._spelled(each.labels)[1]),
            answers.map(lambda each: each.source or ""),
            [None if confidence is None else round(confidence, 4) for confidence in block.confidences],
            answers.map(lambda each: certificates.of(each.assurance, each.audit, each.step)),
            *(zip(*map(self._old_labels, rows, answers), strict=True) if self._revisions.crosswalks else ()),
            exported.map(lambda each: self._model_ids.get(each.model or 0, "")),
            exported.map(lambda each: each.coder),
            exported.map(lambda each: each.note),
            exported.map(lambda _: batch.name),
            list(map(str, map(stamped, rows, answers))),
        ]

    def queue(self, chosen: Sequence[ProjectBatch], who: str | None) -> Iterator[Block]:
        """Yield a row for each queued text that suits `who`, with suggestions and no answer filled in."""
        lines = self._queue_lines(chosen, who)
        while part := list(islice(lines, _QUEUED_AT_ONCE)):
            rows, cells = zip(*part, strict=True)
            yield rows, list(zip(*cells, strict=True))

    def _queue_lines(
        self, chosen: Sequence[ProjectBatch], who: str | None
    ) -> Iterator[tuple[Row, list[object]]]:
        """Yield each row of the queue with its cells in the `QUEUE_COLUMNS`."""
        card_maker, by_number = CardMaker(self._db), {batch.id: batch for batch in chosen}
        coder = coder_mark(who) if who else ""
        for row, answer in queue.in_order(self._db, list(by_number), who):
            question, batch = card_maker.question(row, answer, from_queue=True), by_number[row.batch]
            own = question.stamp._replace(coder=coder).sealed(self._secret, batch, row.id, row.key)
            why = "" if question.reason == RECODE else question.remark
            offered = question.sides or [(label,) for label in question.candidates]
            suggested: list[str] = []
            for rank in range(SUGGESTIONS):
                suggested += self._spelled(offered[rank] if rank < len(offered) else None)
            cells = [row.id, "", "", "", None, question.reason, "", why]
            yield row, [*cells, *suggested, batch.name, str(own)]

    def _codes_and_names(self, labels: LabelSet | None) -> tuple[str, str]:
        """Return the two cells for some labels: their codes and their names, each joined."""
        taxonomy = self._revisions.taxonomy()
        names = [taxonomy.name(label) for label in labels or () if label in taxonomy]
        return self._separator.join(shown_labels(labels)), self._separator.join(names) if any(names) else ""

    def _old_labels(self, row: Row, answer: Answer) -> Iterator[str]:
        """Yield a row's codes in each earlier taxonomy, the latest first."""
        crosswalks, labels = self._revisions.crosswalks, answer.labels
        former = proposals.former_labels(self._db, row.number)
        for version in range(len(crosswalks), 0, -1):
            labels = crosswalks[version - 1].traced_back(labels, former.get(version))
            yield self._separator.join(shown_labels(labels))
