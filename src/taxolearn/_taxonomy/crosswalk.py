"""How the codes of one taxonomy become those of the next."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet, label_set
from taxolearn._taxonomy.taxonomy import Taxonomy


@dataclass(frozen=True, eq=False)
class Crosswalk:
    """Maps each old code to its new ones. A code that `changes` does not list stays, if `new` has it."""

    old: Taxonomy
    new: Taxonomy
    changes: dict[str, list[str]]  # sorted; CANNOT_BE_CODED is a target like any other

    def targets(self, codes: Iterable[str]) -> list[str]:
        """Return every new code that one of these old codes leads to."""
        return list(dict.fromkeys(target for code in codes for target in self._targets(code)))

    def moved(self, labels: LabelSet | None) -> LabelSet | None:
        """Translate a row's labels into the new taxonomy. Return None unless each has just one new code."""
        if labels is None or any(len(self._targets(label)) != 1 for label in labels):
            return None
        return label_set(code for code in self.targets(labels) if code != CANNOT_BE_CODED)

    def traced_back(self, labels: LabelSet | None, former: LabelSet | None) -> LabelSet | None:
        """Translate a row's labels back into the old taxonomy, or return None if that is ambiguous.

        They are the `former` ones, unless the row has been corrected since.
        """
        if labels is None or (former is not None and set(labels) <= set(self.targets(former))):
            return former
        sources = [self._sources.get(label, []) for label in labels]
        return label_set(each[0] for each in sources) if all(len(each) == 1 for each in sources) else None

    def _targets(self, code: str) -> list[str]:
        """Return the new codes of one old code."""
        if code in self.changes:
            return self.changes[code]
        return [code] if code in self.new or code == CANNOT_BE_CODED else []

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        """The old codes that lead to each new code."""
        sources: dict[str, list[str]] = {}
        for code in self.old:
            for target in self._targets(code):
                sources.setdefault(target, []).append(code)
        return sources
