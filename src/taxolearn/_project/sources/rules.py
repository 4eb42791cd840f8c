"""The first rule that fits a row gives its label, limits it to a branch, or holds it for review."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from taxolearn._model.rules import Matcher, Rule
from taxolearn._project.facts import RULE, Offer, ProjectBatch, Row
from taxolearn._project.store import batches, catalogue, proposals
from taxolearn._project.store.database import Database
from taxolearn._taxonomy.ids import LabelSet, label_set
from taxolearn._taxonomy.taxonomy import Taxonomy

_PRIOR, _PRIOR_ROWS = 0.98, 5  # a rule's precision, and how many decided rows that belief is worth


class Rules:
    """The source that applies the project's rules to the rows of one batch."""

    def __init__(self, rules: Sequence[Rule], batch: ProjectBatch) -> None:
        self._rules, self._first_fit = rules, Matcher(rules, batch.upload.kinds, batch.upload.columns)

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        """Apply the first rule that fits to each row that has no answer yet."""
        return [self._ruled(row, offer) for row, offer in zip(rows, offers, strict=True)]

    def _ruled(self, row: Row, offer: Offer) -> Offer:
        """Return the offer for one row after the rules have had their say."""
        if offer.source or offer.is_held or (at := self._first_fit(row.cells, row.inputs)) is None:
            return offer
        rule = self._rules[at]
        if rule.labels is None:
            return Offer(origin=at, is_held=rule.review, branch=label_set(rule.within) or None)
        return Offer(RULE, rule.labels, rule_score(rule), at)


def rule_score(rule: Rule) -> float:
    """Return the expected chance that people agree with a rule."""
    return (rule.agree + _PRIOR * _PRIOR_ROWS) / (rule.decided + _PRIOR_ROWS)


def with_records(db: Database, rules: Sequence[Rule]) -> list[Rule]:
    """Return the rules, each with how many decided rows it is the first to fit, and how many agree."""
    if not rules:
        return []
    fits, agree, taxonomy = Counter[int](), Counter[int](), catalogue.taxonomy(db)
    for batch in batches.all_batches(db):
        first_fit = Matcher(rules, batch.upload.kinds, batch.upload.columns)
        for row, labels in proposals.decided_rows(db, batch.id):
            if (at := first_fit(row.cells, row.inputs)) is not None:
                fits[at] += 1
                if _agrees(rules[at], labels, taxonomy):
                    agree[at] += 1
    return [replace(rule, decided=fits[at], agree=agree[at]) for at, rule in enumerate(rules)]


def _agrees(rule: Rule, labels: LabelSet, taxonomy: Taxonomy) -> bool:
    """Tell whether people's labels are those that a rule gives, or lie within its branch."""
    if rule.within:
        return bool(labels) and all({x, *taxonomy.ancestors(x)} & set(rule.within) for x in labels)
    return labels == rule.labels
