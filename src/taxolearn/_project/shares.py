"""Each category's share of a batch, corrected by what its audits found."""

from __future__ import annotations

from functools import cache

from taxolearn._project.cards import shown_labels
from taxolearn._project.facts import (
    ProjectBatch,
)
from taxolearn._project.store import catalogue, summaries
from taxolearn._project.store.database import Database
from taxolearn._taxonomy.ids import LabelSet
from taxolearn._trust.shares import Group, Share, estimate_shares


def batch_shares(db: Database, batch: ProjectBatch, level: int | None = None) -> list[Share]:
    """Estimate each category's share of a batch. A `level` sums codes up to that depth; 1 is the top."""
    revisions, groups, is_complete = catalogue.revisions(db), [], True
    taxonomy = revisions.taxonomy()

    @cache
    def at_level(labels: LabelSet | None) -> frozenset[str]:
        """Return the categories at the wanted level that some labels lie under."""
        paths = (taxonomy.path(label) if label in taxonomy else [label] for label in shown_labels(labels))
        return frozenset(path[:level][-1] for path in paths)

    for each in summaries.share_groups(db, batch):
        proposed = None if each.proposed is None else revisions.moved(each.proposed, each.taxonomy or 1)
        audit = None if proposed is None else each.audit
        if each.labels is None and audit is None:
            is_complete = False
        labels = at_level(proposed if each.labels is None else each.labels)  # an open row has its best guess
        is_drawn = bool(each.is_drawn) and audit is not None
        sums = each.rows, each.weight, each.squares
        groups.append(Group(labels, audit, at_level(proposed), each.is_seen, is_drawn, *sums))
    has_evidence = any(each.is_drawn for each in groups) or all(each.is_seen for each in groups)
    return estimate_shares(
        groups,
        with_intervals=is_complete and has_evidence,
        name=lambda label: taxonomy.name(label) if label in taxonomy else "",
    )
