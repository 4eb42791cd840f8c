"""Finding a code, with the help of the rows that people have coded."""

import threading
from collections.abc import Iterable

from taxolearn._project.cards import row_text
from taxolearn._project.facts import Row
from taxolearn._project.store import catalogue, decisions, words
from taxolearn._project.store.database import Database
from taxolearn._taxonomy.ids import LabelSet
from taxolearn._taxonomy.search import Category, CategorySearch, CodedRow, search_words

# These bound the time and memory of a search, however large the project.
_SAMPLE = 30_000  # coded rows that tell what each category is like
_HITS = 1600  # about as many coded rows are read for one search
_CHARACTERS = 300  # of each


class CodeFinder:
    """Searches the taxonomy for a code, helped by the rows that people have coded.

    It reads those from the store's index, so that each decision and undo counts at once.
    """

    def __init__(self) -> None:
        self._lock, self._searches = threading.Lock(), dict[tuple[int, int], CategorySearch]()

    def find(self, db: Database, query: str, n: int, skip: int, row: Row | None) -> list[Category]:
        """Return n categories that fit a query, after the first `skip`, for someone who is coding `row`.

        Coded rows with that row's very text are left out, since they would give an answer away.
        """
        found = words.coded_with(db, search_words(query), _HITS, row.key if row else None)
        context = row_text(row.inputs) if row else ""
        return self.prepared(db).find(query, n, skip=skip, context=context, coded=_as_coded(found))

    def prepared(self, db: Database) -> CategorySearch:
        """Return the cached search. It is rebuilt for a new taxonomy, and when the decisions have doubled."""
        revisions = catalogue.revisions(db)
        state = revisions.version, decisions.last(db).bit_length()
        with self._lock:
            if state not in self._searches:
                sample = _as_coded(words.coded_sample(db, _SAMPLE))
                self._searches = {state: CategorySearch(revisions.taxonomy(), sample)}
            return self._searches[state]


def _as_coded(rows: Iterable[tuple[list[object], LabelSet]]) -> list[CodedRow]:
    """Turn rows' inputs and labels into the shortened texts and labels that the search takes."""
    return [(row_text(inputs)[:_CHARACTERS], labels) for inputs, labels in rows]
