"""A project's taxonomies, and what the labels of one mean in a later one."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from taxolearn._project.facts import Choices
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.crosswalk import Crosswalk
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet
from taxolearn._taxonomy.taxonomy import Taxonomy


class Revisions:
    """A project's taxonomies and the crosswalks between them, which move labels to later versions.

    Versions count from 1, and a stored fact keeps the version under which it was made.
    """

    def __init__(self, first: Taxonomy, crosswalks: Sequence[Crosswalk] = ()) -> None:
        self.crosswalks = crosswalks
        self._taxonomies = [first, *(each.new for each in crosswalks)]
        self.version = len(self._taxonomies)
        self.choices = lru_cache(1 << 16)(self._choices)

    def taxonomy(self, version: int | None = None) -> Taxonomy:
        """Return the taxonomy of one version; by default, that in force."""
        return self._taxonomies[(version or self.version) - 1]

    def check_not_retired(self, codes: Iterable[str], version: int) -> None:
        """Refuse a code that only earlier taxonomies have, which a reader might repair into another."""
        for code in codes:
            if code not in self.taxonomy(version) and any(code in x for x in self._taxonomies[: version - 1]):
                raise InputError(
                    f"The code {listing([code])} was revised away. Give one of the new taxonomy."
                )

    def _choices(self, labels: LabelSet, version: int, to: int | None = None) -> Choices:
        """Return the codes that each label of `version` may have become in version `to`, or in the latest."""
        return self.narrowed(tuple((label,) for label in labels), version, to)

    def narrowed(self, choices: Choices, version: int, to: int | None = None) -> Choices:
        """Move each group of candidates from `version` to the version `to`, or to the latest."""
        for crosswalk in self.crosswalks[version - 1 : (to or self.version) - 1]:
            choices = tuple(tuple(sorted(crosswalk.targets(group))) for group in choices)
        return tuple(sorted(set(choices) - {(CANNOT_BE_CODED,)}))

    def moved(self, labels: LabelSet, version: int) -> LabelSet | None:
        """Return what labels of `version` are in the taxonomy in force; None if one was split or dropped."""
        return single_labels(self.choices(labels, version))

    def candidates(self, labels: Sequence[str], version: int) -> list[str]:
        """Return all codes in force that some ranked labels of `version` may have become, in order."""
        for crosswalk in self.crosswalks[version - 1 :]:
            labels = crosswalk.targets(labels)
        return list(labels)


@lru_cache(1 << 16)
def single_labels(choices: Choices) -> LabelSet | None:
    """Return the labels if each group has just one candidate, and otherwise None."""
    return tuple(group[0] for group in choices) if all(len(group) == 1 for group in choices) else None
