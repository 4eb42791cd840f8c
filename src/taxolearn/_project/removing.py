"""Removing a wrong upload, and erasing a respondent."""

from dataclasses import dataclass

from taxolearn._project.running import void_answers_of
from taxolearn._project.store import answers, batches, removal
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import InputError, counted, listing


@dataclass(frozen=True)
class Removed:
    """What `Project.remove` took out, or would. Print it.

    Attributes
    ----------
    batch : str
        The batch's name.
    rows, examples : int
        Its rows, and the labels that came in its file.
    decisions : int
        The decisions that named people made in it.
    is_done : bool
        False for a dry run.
    """

    batch: str
    rows: int
    examples: int
    decisions: int
    is_done: bool

    @property
    def contents(self) -> str:
        """What the batch holds, in words."""
        parts = f"{counted(self.rows, 'row')}, {counted(self.examples, 'example')}"
        return f"the batch {self.batch!r}: {parts} and {counted(self.decisions, 'decision')} by people"

    def __str__(self) -> str:
        if self.is_done:
            return f"Removed {self.contents}."
        return f"It would remove {self.contents}. Nothing changed."


@dataclass(frozen=True)
class Erased:
    """What `Project.erase` deleted, or would. Print it.

    Attributes
    ----------
    batches : list of str
        The batches that had a row with the id.
    models : int
        How many models had learned from it, and were deleted.
    is_done : bool
        False for a dry run.
    """

    batches: list[str]
    models: int
    is_done: bool

    def __str__(self) -> str:
        if not self.batches:
            return "That row was erased already."
        if not self.is_done:
            return f"It would erase the row from {listing(self.batches, 12)}. Nothing changed."
        models = f" Deleted {counted(self.models, 'model')}, so a run is due." if self.models else ""
        return (
            f"Erased the row from {listing(self.batches, 12)}.{models} "
            "Exports and backups outside the project's folder may still hold it."
        )


def remove(store: Store, name: str, *, dry_run: bool, drop_decisions: bool) -> Removed:
    """Delete a batch and all that was said of it, and take back the answers of models that it taught."""
    with store.exclusive():
        with store.writing() as db:
            batch = batches.find_batch(db, name)
            removed = Removed(
                name, answers.size(db, batch.id), *removal.decisions_in(db, batch.id), not dry_run
            )
            if dry_run:
                return removed
            if removed.decisions and not drop_decisions:
                raise InputError(
                    f"The batch {name!r} holds {counted(removed.decisions, 'decision')} that people made. "
                    "Export it if you want to keep them, and then pass --drop-decisions."
                )
            void_answers_of(db, removal.remove_batch(db, batch.id))
        store.scrub()
    return removed


def erase(store: Store, id: str, batch: str | None, *, dry_run: bool) -> Erased:
    """Blank the rows with this id, in one batch or in all, and delete their traces from the disk."""
    with store.exclusive():
        with store.writing() as db:
            names = {each.id: each.name for each in batches.chosen_batches(db, batch)}
            rows = {row: names[own] for row, own in removal.rows_ever_named(db, id) if own in names}
            if not (rows or removal.was_erased(db, id)):
                raise InputError(f"No row has the id {listing([id])}. Give it as the project exports it.")
            models = removal.erase_rows(db, id, list(rows)) if rows and not dry_run else []
        store.scrub()
    return Erased(list(rows.values()), len(models), not dry_run)
