"""A project's taxonomies, and what the labels of one mean in a later one."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from taxolearn._project.facts import Choices
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.crosswalk import Crosswalk
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet
from taxolearn._taxonomy.taxonomy import Taxonomy


class Revisions:
    """Moves labels to later taxonomies. Versions count from 1, and a fact keeps that of its making."""

    def __init__(self, first: Taxonomy, crosswalks: Sequence[Crosswalk] = ()) -> None:
        self.crosswalks = crosswalks
        self._taxonomies = [first, *(each.new for each in crosswalks)]
        self.version = len(self._taxonomies)
        self.choices = lru_cache(1 << 16)(self._choices)

    def taxonomy(self, version: int | None = None) -> Taxonomy:
        """Give one version; by default, that in force."""
        return self._taxonomies[(version or self.version) - 1]

    def check_not_retired(self, codes: Iterable[str], version: int) -> None:
        """Refuse a code that only earlier taxonomies have, which a reader might repair into another."""
        for code in codes:
            if code not in self.taxonomy(version) and any(code in x for x in self._taxonomies[: version - 1]):
                raise InputError(
                    f"The code {listing([code])} was revised away. Give one of the new taxonomy."
                )

    def _choices(self, labels: LabelSet, version: int, to: int | None = None) -> Choices:
        """Give the codes that each label may have become."""
        return self.narrowed(tuple((label,) for label in labels), version, to)

    def narrowed(self, choices: Choices, version: int, to: int | None = None) -> Choices:
        """Move each group of candidates to a later version."""
        for crosswalk in self.crosswalks[version - 1 : (to or self.version) - 1]:
            choices = tuple(tuple(sorted(crosswalk.targets(group))) for group in choices)
        return tuple(sorted(set(choices) - {(CANNOT_BE_CODED,)}))

    def moved(self, labels: LabelSet, version: int) -> LabelSet | None:
        """Give the labels in the taxonomy in force, unless one was split or dropped."""
        return chosen(self.choices(labels, version))

    def candidates(self, labels: Sequence[str], version: int) -> list[str]:
        """Give all that some ranked labels may have become, in their order."""
        for crosswalk in self.crosswalks[version - 1 :]:
            labels = crosswalk.targets(labels)
        return list(labels)


@lru_cache(1 << 16)
def chosen(choices: Choices) -> LabelSet | None:
    """Give the labels, if each has just one candidate."""
    return tuple(group[0] for group in choices) if all(len(group) == 1 for group in choices) else None
