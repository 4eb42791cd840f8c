"""Reading single label cells, such as those of a rule or of an export that a coder hands back."""

from functools import lru_cache

from taxolearn._data.cells import as_list, as_text
from taxolearn._io.labels.cells import SEPARATORS
from taxolearn._io.labels.repair import LabelMatcher
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet, folded, label_set
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known


class LabelReader:
    """Reads one cell at a time against a taxonomy. A code may have lost its zeros, or be given by name."""

    def __init__(self, taxonomy: Taxonomy, separator: str = "|", path_sep: str | None = None) -> None:
        self._taxonomy, self._separator = taxonomy, separator
        self._readings = LabelMatcher(taxonomy, path_sep)
        self._of_text = lru_cache(1 << 16)(self._labels)

    def __call__(self, cell: object) -> tuple[LabelSet | None, str]:
        """Return a cell's labels (None if it is empty), and the reason if it says "cannot be coded: REASON".

        Such a cell has the labels (). Any other has the reason "".
        """
        return self._of_text(cell) if isinstance(cell, str) else self._labels(cell)

    def node(self, label: str) -> str:
        """Return the one id that a label means, or raise an error if none or several fit."""
        found = self._readings(label)
        if len(found) != 1:
            check_known(self._taxonomy, [label], f"It could be {listing(found)}." if found else "")
        return found[0]

    def candidates(self, cell: object) -> LabelSet:
        """Return every code that a cell may have been before a spreadsheet made it a number, itself too."""
        label = as_text(cell).strip()
        return label_set([*self._readings(label), *self._readings.as_number(label)])

    def uncodable_reason(self, cell: object) -> str | None:
        """Return the reason, perhaps empty, if a cell says "cannot be coded", and else None."""
        if not isinstance(cell, str):
            return None
        verdict, _, reason = cell.partition(":")
        return reason.strip() if folded(verdict) == CANNOT_BE_CODED and not self._readings(cell) else None

    def _labels(self, cell: object) -> tuple[LabelSet | None, str]:
        """Do what `__call__` does, uncached: split a cell at the first separator that gives known labels."""
        if isinstance(cell, str) and cell in self._taxonomy:
            return (as_text(cell),), ""
        if (reason := self.uncodable_reason(cell)) is not None:
            return (), reason
        separators = (self._separator, *SEPARATORS) if self._separator else ("",)
        splits = (as_list(cell, separator) for separator in separators)
        labels = next((parts for parts in splits if all(map(self._readings, parts))), None)
        return label_set(map(self.node, labels or as_list(cell, self._separator))) or None, ""
