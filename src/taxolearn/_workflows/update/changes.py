"""How the categories differ from those that a model has, and what an update did."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from taxolearn._model.model import Model
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.labels import Label
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known, without_leaves


@dataclass(frozen=True)
class Changes:
    """What an update did. Print it.

    Attributes
    ----------
    added, renamed, moved, retired : tuple of str
        The ids of the categories that are new, have another name or other parents, or are gone.
    merged : dict of str to str
        The new id of each category that was merged into another.
    new_rows, corrected_rows : int
        The number of rows with a new text, and with another label than before.
    dropped_rows : int
        The number of rows whose only categories were retired.
    refitted : float
        The share of the model's groups of classifiers that was trained again.
    calibrated : bool
        Whether `decide` still works.
    missing_rows : int
        The number of rows that the model had learned, but was not given again.
    conflicts : int
        The number of texts that were given with different labels, all of which were learned.
    outdated : bool
        Whether the promise was measured before this update, and so is only an estimate.
    """

    added: tuple[str, ...]
    renamed: tuple[str, ...]
    moved: tuple[str, ...]
    retired: tuple[str, ...]
    merged: dict[str, str]
    new_rows: int = 0
    corrected_rows: int = 0
    dropped_rows: int = 0
    refitted: float = 0.0
    calibrated: bool = False
    missing_rows: int = 0
    conflicts: int = 0
    outdated: bool = False

    def __str__(self) -> str:
        merged = [f"{old} into {new}" for old, new in self.merged.items()]
        kinds = {
            "Added": self.added,
            "Renamed": self.renamed,
            "Moved": self.moved,
            "Retired": self.retired,
            "Merged": merged,
        }
        lines = [f"{kind} {len(nodes):,}: {listing(nodes)}" for kind, nodes in kinds.items() if nodes]
        lines.append(
            f"Rows: {self.new_rows:,} new, {self.corrected_rows:,} corrected, "
            f"{self.dropped_rows:,} dropped with retired categories."
        )
        if self.missing_rows:
            lines.append(
                f"{self.missing_rows:,} rows that the model had learned were not given, and are forgotten."
            )
        if self.conflicts:
            lines.append(
                f"{self.conflicts:,} texts have conflicting labels, and the model has learned both. If the "
                "later row corrects the earlier, use --later-wins (in Python, later_wins=True)."
            )
        lines.append(f"Refitted {self.refitted:.0%} of the model.")
        if not self.calibrated:
            lines.append("It promises no precision until it is calibrated on held-out rows.")
        elif self.outdated:
            lines.append("Its precision is an estimate from before the update, until it is calibrated again.")
        return "\n".join(lines)


@dataclass(frozen=True)
class Categories:
    """The taxonomy after an update, with the merged and retired ids of this update and earlier ones."""

    taxonomy: Taxonomy | None  # as it now is
    merges: dict[str, str]  # of this update
    merged: dict[str, tuple[str, str]]  # of all updates, by old id: the new id, and the old name
    retired: tuple[str, ...]  # in all updates

    @classmethod
    def of(
        cls, model: Model, taxonomy: Taxonomy | None, given: Mapping[Label, Label], reused: Collection[str]
    ) -> Categories:
        """Check the `given` merges, and work out the categories after an update to this taxonomy.

        `reused` are the labels of rows that are known to follow the new taxonomy.
        """
        old, past = model.labels.hierarchy, model.corrections
        ids = {as_id(node): as_id(new) for node, new in given.items()}
        done = {node for node, (new, _) in past.merged.items() if ids.get(node) == new and node not in old}
        merges = {node: new for node, new in ids.items() if node != new and node not in done}
        check_known(old, merges, "A merge's old id must be one of the model's.")
        merged = {node: (merges.get(new, new), name) for node, (new, name) in past.merged.items()}
        merged |= {node: (new, old.name(node)) for node, new in merges.items()}
        if taxonomy is None:
            return cls(
                None,
                merges,
                {node: to for node, to in merged.items() if node not in merges.values()},
                past.retired,
            )
        check_known(taxonomy, merges.values(), "A merge's new id must be in the new taxonomy.")
        # A merged category that the taxonomy still lists would be learned again from its name.
        in_use = {*merges.values(), *(merges.keys() & reused), *(model.labels.numbers.keys() - merges.keys())}
        leftovers = {
            node
            for node, (_, name) in merged.items()
            if node in taxonomy
            and node not in in_use
            and taxonomy.name(node) == name
            and not taxonomy.children(node)
        }
        taxonomy = without_leaves(taxonomy, leftovers)
        retired = [
            node
            for node in dict.fromkeys([*past.retired, *old])
            if node not in taxonomy and node not in merged
        ]
        return cls(
            taxonomy,
            merges,
            {node: to for node, to in merged.items() if node not in taxonomy},
            tuple(retired),
        )

    @property
    def successors(self) -> dict[str, str]:
        """The new id of each merged id that is no longer in use."""
        return {node: new for node, (new, _) in self.merged.items()}

    def is_gone(self, label: str) -> bool:
        """Tell whether there is a taxonomy, and it no longer has this label."""
        return self.taxonomy is not None and label not in self.taxonomy

    def changes_from(self, old: Taxonomy | None) -> Changes:
        """List the categories that were added, renamed, moved, retired or merged since the old taxonomy."""
        new = self.taxonomy
        if old is None or new is None:
            return Changes(new.ids if new else (), (), (), (), self.merges)
        both = [node for node in new if node in old]
        return Changes(
            added=tuple(node for node in new if node not in old),
            renamed=tuple(node for node in both if old.name(node) != new.name(node)),
            moved=tuple(node for node in both if old.parents(node) != new.parents(node)),
            retired=tuple(node for node in old if node not in new and node not in self.merges),
            merged=self.merges,
        )
