"""Handing rows to people, a few at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from taxolearn._project.cards import Card, Dealer
from taxolearn._project.facts import hashed
from taxolearn._project.store import batches, catalogue, queue
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store

LEASE_SECONDS = 900
_MOST_COUNTED = 100_000


@dataclass(frozen=True)
class About:
    """What a coder's page needs to know, quickly."""

    name: str
    key: str  # tells this project from another that is served at the same address later
    batches: list[str]
    several: bool  # whether rows often have several labels
    taxonomy: int
    left: int  # rows in the queue
    left_is_more: bool  # counting stopped early
    unrun: list[str]  # the batches whose rows wait for a run


def next_rows(store: Store, who: str, holder: str, n: int, batch: str | None, seconds: float) -> list[Card]:
    """Give the holder's rows, topped up to n. Nobody else gets their texts for some seconds."""
    with store.connected() as db:
        db.forgo_syncing()  # a lease need not outlive a power cut
        with db.writing():
            number = None if batch is None else batches.find_batch(db, batch).id
            rows = queue.hand_out(db, who, holder, n, number, seconds)
        with db.reading():
            dealer = Dealer(db)
            cards = {row: dealer.card(row, from_queue=True) for row in queue.still_queued(db, rows)}
        with db.writing():
            note_handouts(db, list(cards), list(cards.values()), who)
    return list(cards.values())


def note_handouts(db: Database, rows: Sequence[int], cards: Sequence[Card], who: str) -> None:
    """Remember what a person was shown, for a decision that comes without its stamp."""
    for row, card in zip(rows, cards, strict=True):
        queue.note_handout(db, row, who, card.stamp)


def about(store: Store) -> About:
    with store.reading() as db:
        left, training = queue.rows_left(db, _MOST_COUNTED), catalogue.training_in_use(db)
        return About(
            store.folder.resolve().name.encode(errors="replace").decode(),  # a file system allows any bytes
            f"{abs(hashed(catalogue.settings(db).key)):016x}",
            [each.name for each in batches.all_batches(db)],
            bool(training and training.several),
            catalogue.revisions(db).version,
            left,
            left == _MOST_COUNTED,
            queue.unrun_batches(db),
        )
