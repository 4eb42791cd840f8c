"""Writing the rows with their answers, or the queue, to a file."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from taxolearn._io.table import heading_key
from taxolearn._io.writer import Target, renamed_inputs, write_table
from taxolearn._project.cards import CardMaker, shown_labels
from taxolearn._project.certificates import Certificates
from taxolearn._project.exchange.layout import ADDED_COLUMNS, QUEUE_COLUMNS, answer_columns
from taxolearn._project.exchange.overwriting import check_target
from taxolearn._project.facts import RECODE, ProjectBatch, Row
from taxolearn._project.sources.model import SUGGESTIONS
from taxolearn._project.stamps import coder_mark, stamp
from taxolearn._project.status import batch_status
from taxolearn._project.store import batches, catalogue, proposals, queue, summaries
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._runtime.progress import progress
from taxolearn._taxonomy.ids import LabelSet

_CHUNK = 2000  # rows

Line = tuple[Row, list[object]]  # a row, and the cells to add to its own


def export(
    store: Store, target: Target, name: str | None, *, is_queue: bool, who: str | None, protect_formulas: bool
) -> int:
    """Write the rows with their answers, or the queue, to a file. Return the number of rows."""
    check_target(store, target)
    with store.reading() as db:
        chosen, lines = batches.chosen_batches(db, name), _Lines(db)
        if is_queue:
            added, found, sheets = QUEUE_COLUMNS, lines.queue(chosen, who), {}
        else:
            added = answer_columns(len(catalogue.revisions(db).crosswalks))
            found, sheets = lines.answers(chosen), {"Certificate": _certificates(db, chosen)}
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
            while chunk := list(islice(found, _CHUNK)):
                write([*_placed(row, places[row.batch]), *cells] for row, cells in chunk)
                advance(len(chunk))
                count += len(chunk)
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


def _placed(row: Row, places: list[int | None]) -> list[object]:
    """Return a row's cells in the export's order of columns, with None where its batch has none."""
    return [None if at is None else row.cells[at] for at in places]


class _Lines:
    """Builds the cells that an export adds to each row."""

    def __init__(self, db: Database) -> None:
        self._db, self._revisions, self._secret = db, catalogue.revisions(db), catalogue.settings(db).key
        self._separator = batches.label_separator(db) or "|"
        self._spelled = lru_cache(1 << 16)(self._codes_and_names)

    def answers(self, chosen: Sequence[ProjectBatch]) -> Iterator[Line]:
        """Yield every row of these batches, with the cells of its answer."""
        model_ids = catalogue.model_ids(self._db)
        for batch in chosen:
            certificates = Certificates(self._db, batch.id)
            for row, answer, coder, note, model in summaries.exported_rows(self._db, batch.id):
                confidence = None if answer.confidence is None else round(answer.confidence, 4)
                certificate = certificates.of(answer.assurance, answer.audit, answer.step)
                cells = [row.id, *self._spelled(answer.labels), answer.source or "", confidence, certificate]
                own = stamp(self._secret, self._revisions.version, batch, row, answer, from_queue=False)
                cells += [*self._old_labels(row, answer.labels), model_ids.get(model or 0, ""), coder, note]
                yield row, [*cells, batch.name, str(own)]

    def queue(self, chosen: Sequence[ProjectBatch], who: str | None) -> Iterator[Line]:
        """Yield a row for each queued text that suits `who`, with suggestions and no answer filled in."""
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

    def _old_labels(self, row: Row, labels: LabelSet | None) -> Iterator[str]:
        """Yield a row's codes in each earlier taxonomy, the latest first."""
        crosswalks = self._revisions.crosswalks
        former = proposals.former_labels(self._db, row.number) if crosswalks else {}
        for version in range(len(crosswalks), 0, -1):
            labels = crosswalks[version - 1].traced_back(labels, former.get(version))
            yield self._separator.join(shown_labels(labels))
