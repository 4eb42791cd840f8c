"""A project's matches and rules, which answer before the model that it published."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.checks import require, require_array
from taxolearn._data.batch import Batch
from taxolearn._data.columns import is_missing
from taxolearn._data.keys import exact_keys
from taxolearn._data.schema import Schema
from taxolearn._model.patterns import Pattern
from taxolearn._model.predictions import Offers, Predictions, Ranking
from taxolearn._model.rules import Matcher, Rule, phrase_words
from taxolearn._taxonomy.ids import CANNOT_BE_CODED
from taxolearn._taxonomy.labels import Labels, id_lists_of, indicator_of_ids

MATCH, RULE, MODEL = "match", "rule", "model"


class Effect(NamedTuple):
    """What a match or a rule does to a row."""

    source: str = MODEL
    labels: tuple[str, ...] = ()
    score: float = 0.0  # the expected chance that people agree
    within: tuple[str, ...] = ()
    is_held: bool = False  # it goes to review


@dataclass(frozen=True, eq=False)
class Overrides:
    """The matches and rules that answer before a published model.

    A match is a text's exact key, never the text. It comes before any rule, and the first rule wins.
    """

    keys: np.ndarray  # rising
    answers: np.ndarray  # each key's place among the label sets, of which the first is for disputed texts
    scores: np.ndarray
    label_sets: tuple[tuple[str, ...], ...]
    rules: tuple[Rule, ...]
    rule_scores: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.keys, "the matches' keys", np.int64, None)
        require_array(self.answers, "their answers", np.int32, len(self.keys), below=len(self.label_sets))
        require_array(self.scores, "their scores", np.float64, len(self.keys), below=2)
        require_array(self.rule_scores, "the rules' scores", np.float64, len(self.rules), below=2)
        for rule in self.rules:
            require(
                Pattern(rule.pattern) if rule.pattern else phrase_words(rule.phrase), "a rule's condition"
            )

    @cached_property
    def ids(self) -> set[str]:
        """The labels that the matches and rules can give."""
        given = (*self.label_sets, *(_rule_labels(rule) for rule in self.rules))
        return {label for labels in given for label in labels}

    def effects(self, schema: Schema, batch: Batch) -> list[Effect]:
        """Return the effect on each row of its match, or else of the first rule that fits it."""
        keys = exact_keys(schema, batch)
        places = np.searchsorted(self.keys, keys)
        first_fit = _matcher(self.rules, tuple(schema.own_kinds.items()), schema.rule_columns)
        cells = [batch.columns[name] for name in schema.rule_columns]
        inputs = [batch.columns[name] for name in schema.own_kinds]
        effects = []
        for row, place in enumerate(places.tolist()):
            if place < len(self.keys) and self.keys[place] == keys[row]:
                labels = self.label_sets[self.answers[place]]
                effects.append(Effect(MATCH, labels, self.scores[place]) if labels else Effect(is_held=True))
            else:
                effects.append(self._rule_effect(first_fit(_row(cells, row), _row(inputs, row))))
        return effects

    def _rule_effect(self, at: int | None) -> Effect:
        """Return the effect of the rule at this place. None, for no rule, leaves the row to the model."""
        if at is None:
            return Effect()
        rule = self.rules[at]
        if labels := _rule_labels(rule):
            return Effect(RULE, labels, self.rule_scores[at])
        return Effect(within=rule.within, is_held=rule.review)


@lru_cache(maxsize=4)
def _matcher(
    rules: tuple[Rule, ...], kinds: tuple[tuple[str, str], ...], headings: tuple[str, ...]
) -> Matcher:
    """Return a cached `Matcher` for these rules and columns."""
    return Matcher(rules, dict(kinds), headings)


def _row(columns: list, row: int) -> list[object]:
    """Return one row's cells from some columns, with None for a missing one."""
    return [None if is_missing(column[row]) else column[row] for column in columns]


def _rule_labels(rule: Rule) -> tuple[str, ...]:
    """Return the labels that a rule gives. They are none if it only restricts a row or holds it."""
    if rule.labels is None:
        return ()
    return rule.labels or (CANNOT_BE_CODED,)


def overridden(found: Predictions, effects: list[Effect], labels: Labels) -> Predictions:
    """Put the labels of matches and rules before the model's, which stay as suggestions."""
    ranking, sets = _overridden_ranking(found.ranking, effects, labels), found.sets
    if sets is not None:
        pairs = zip(effects, id_lists_of(sets, labels.ids), strict=True)
        sets = indicator_of_ids([list(effect.labels) or own for effect, own in pairs], labels.numbers)
    return replace(
        found,
        ranking=ranking,
        sets=sets,
        offers=None if found.offers is None else _overridden_offers(found.offers, effects),
        sources=np.array([effect.source for effect in effects], object),
    )


def _overridden_ranking(ranking: Ranking, effects: list[Effect], labels: Labels) -> Ranking:
    """Put each effect's labels first, with its score, and scale the other probabilities down."""
    numbers, probabilities = ranking.numbers.copy(), ranking.probabilities.copy()
    for row, effect in enumerate(effects):
        if given := [labels.numbers[label] for label in effect.labels]:
            others = ~np.isin(numbers[row], given)
            rest = (1 - effect.score) * probabilities[row, others]
            probabilities[row] = np.append([effect.score] * len(given), rest)[: numbers.shape[1]]
            numbers[row] = np.append(given, numbers[row, others])[: numbers.shape[1]]
    return replace(ranking, numbers=numbers, probabilities=probabilities)


def _overridden_offers(offers: Offers, effects: list[Effect]) -> Offers:
    """Offer only the effect's label for a row that has one, and nothing for a row that is held."""
    settled = np.array([bool(effect.labels) for effect in effects], bool)
    taken = settled | np.array([effect.is_held for effect in effects], bool)
    scores = np.array([effect.score if effect.labels else -1 for effect in effects], float)
    return replace(
        offers,
        confidence=np.where(taken, scores, offers.confidence),
        node_confidence=np.where(taken[:, None], -1, offers.node_confidence),
        known=offers.known | settled,
        settled=settled,
    )
