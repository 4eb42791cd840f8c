"""Handing rows to people, a few at a time."""

from dataclasses import dataclass

from taxolearn._project.cards import Card, CardMaker
from taxolearn._project.facts import hashed
from taxolearn._project.store import batches, catalogue, queue
from taxolearn._project.store.folder import Store

LEASE_SECONDS = 900
_MOST_COUNTED = 100_000


@dataclass(frozen=True)
class PageInfo:
    """The few facts about a project that a coder's page shows, all quick to read."""

    name: str
    key: str  # tells this project from another that is served at the same address later
    batches: list[str]
    several: bool  # whether rows often have several labels
    taxonomy: int
    left: int  # rows in the queue
    left_is_more: bool  # counting stopped early
    unrun: list[str]  # the batches whose rows wait for a run


def next_rows(store: Store, who: str, holder: str, n: int, batch: str | None, seconds: float) -> list[Card]:
    """Lease up to n queued rows to a person's window for some seconds, and return their cards."""
    with store.connected() as db:
        db.skip_fsync()  # a lease need not outlive a power cut
        with db.writing():
            number = None if batch is None else batches.find_batch(db, batch).id
            rows = queue.hand_out(db, who, holder, n, number, seconds)
        with db.reading():
            card_maker = CardMaker(db)
            cards = {row: card_maker.card(row, from_queue=True) for row in queue.still_queued(db, rows)}
        with db.writing():
            for row, card in cards.items():  # for a decision that comes without its stamp
                queue.note_handout(db, row, who, card.stamp)
    return list(cards.values())


def page_info(store: Store) -> PageInfo:
    """Read the facts that a coder's page shows: the project's name, its batches and the queue's length."""
    with store.reading() as db:
        left, training = queue.rows_left(db, _MOST_COUNTED), catalogue.model_in_use(db)
        return PageInfo(
            store.folder.resolve().name.encode(errors="replace").decode(),  # a file system allows any bytes
            f"{abs(hashed(catalogue.settings(db).key)):016x}",
            [each.name for each in batches.all_batches(db)],
            bool(training and training.several),
            catalogue.revisions(db).version,
            left,
            left == _MOST_COUNTED,
            queue.unrun_batches(db),
        )
