"""The one route from rows to a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import calibration_folds
from taxolearn._data.ledger import Ledger
from taxolearn._data.schema import TEXT
from taxolearn._data.weights import with_class_weights
from taxolearn._features.counts import holds_counts
from taxolearn._features.fitting import Design
from taxolearn._features.matrix import has_mixed_units
from taxolearn._features.recipes import choose_recipe
from taxolearn._methods.learner import Learner
from taxolearn._methods.scorer import Scorer
from taxolearn._methods.task import Task
from taxolearn._model.model import Model
from taxolearn._rerank.collecting import collect
from taxolearn._rerank.untaught import untaught_second_stage
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import seed_of
from taxolearn._runtime.progress import log
from taxolearn._trust.calibration import Calibration
from taxolearn._trust.label_sets import SetRule
from taxolearn._workflows.column_weights import with_column_weights
from taxolearn._workflows.encoding import BlindFold, Encoding, encodings, with_encoder_settled
from taxolearn._workflows.held_out import taught_by_folds
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.trimming import trimmed


def train(plan: Plan, corpus: Corpus, threads: int) -> Model:
    return Training.of(plan, completed(plan, corpus), threads).model()


def completed(plan: Plan, corpus: Corpus) -> Corpus:
    """With the class weights applied, and the labels and rows that the taxonomy adds."""
    weights, used = weighed(plan, corpus)
    corpus = replace(corpus, weights=weights)
    if len(used) < len(corpus):
        corpus = corpus.take(used)
    corpus = corpus.with_labels(plan.learner.answers_without_rows(corpus.labels))
    corpus = corpus.with_names(plan.use_descriptions) if plan.use_names else corpus
    if not len(corpus):
        raise InputError("There is nothing to learn from. Give examples, or a taxonomy with names.")
    if plan.none_label is not None and plan.none_label not in corpus.labels.numbers:
        log.warning(f"No row has the label {plan.none_label!r}, so none teaches what fits no category.")
    return corpus


def weighed(plan: Plan, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight, and the rows that are learned from."""
    weights = with_class_weights(corpus.weights, corpus.labels, corpus.Y, plan.learner.class_weight)
    return weights, np.flatnonzero((weights > 0) | plan.learner.needs_every_row)


def supports_of(Y: sparse.csr_array) -> np.ndarray:
    return np.log1p(np.bincount(Y.indices, minlength=Y.shape[1])).astype(np.float32)


def design_for(plan: Plan, corpus: Corpus) -> tuple[Design, Learner]:
    """What the plan leaves open, settled for these rows."""
    recipes = {
        name: choose_recipe(corpus.batch.lengths(name)[: corpus.n_own], plan.word_pairs, plan.char_ngrams)
        for name in corpus.schema.named(TEXT)
    }
    matrix = plan.makes_features and corpus.schema.width is not None
    counts = matrix and holds_counts(corpus.batch.matrix)
    standardize = matrix and plan.learner.wants_scaled_columns and has_mixed_units(corpus.batch.matrix)
    learner = plan.learner_for_texts(corpus.n_own) if recipes else plan.learner_without_text
    return Design(recipes, counts, standardize, respell=plan.preset != "fast"), learner.suited_to(
        len(corpus), any(r.pairs for r in recipes.values())
    )


@dataclass(frozen=True, eq=False)
class Training:
    plan: Plan
    corpus: Corpus  # completed
    design: Design
    learner: Learner
    threads: int
    blind_fold: BlindFold | None = None

    @classmethod
    def of(cls, plan: Plan, corpus: Corpus, threads: int) -> Training:
        design, learner = design_for(plan, corpus)
        if plan.makes_features and plan.preset != "fast":
            design = with_column_weights(design, corpus, seed_of(plan.random_state), threads)
        if design.weigh_counts:
            log.info("The matrix holds sparse counts, which are weighted by TF-IDF.")
        if design.standardize:
            log.info("The matrix's columns differ widely in spread, so each is standardised.")
        encoding, blind_fold = encodings(plan, corpus, threads)
        training = cls(plan, corpus, design, learner, threads, blind_fold)
        return training._encoded(encoding) if encoding else training

    @classmethod
    def of_folds(cls, plan: Plan, corpus: Corpus, threads: int) -> Training:
        """For fold models alone. A fine-tuned encoder would have seen the rows that they are tried on."""
        corpus = completed(plan, corpus)
        return cls.of(replace(with_encoder_settled(plan, corpus), fine_tune=False), corpus, threads)

    def _encoded(self, encoding: Encoding) -> Training:
        design = replace(self.design, embedding=encoding.embedding, embedding_share=encoding.share)
        return replace(self, design=design, corpus=replace(self.corpus, batch=encoding.batch))

    def model(self) -> Model:
        model = self._fit(self.corpus, precedents=self.keeps_precedents, keep_texts=self.plan.keep_texts)
        model = replace(model, ledger=Ledger.of(self.corpus), none_label=self.plan.none_label)
        if not self.plan.calibrated:
            return model
        if model.precedents and not self.corpus.n_own:
            return replace(model, second_stage=untaught_second_stage(model.precedents))
        folding = self._encoded(self.blind_fold.encoding) if self.blind_fold else self
        seed = seed_of(self.plan.random_state)
        model = taught_by_folds(model, folding.corpus, folding._folds(model.scorer), seed, self.threads)
        return model if model.second_stage or model.has_examples else replace(model, precedents=None)

    @property
    def keeps_precedents(self) -> bool:
        return self.plan.second_stage and bool(self.design.recipes)

    def fold_model(self, own_rows: np.ndarray, *, precedents: bool = False) -> Model:
        """Fitted on the names and some of the user's rows."""
        model = self._fit(self.corpus.take(own_rows), precedents=precedents, keep_texts=False)
        # A calibration will be given the full model's supports, so it must learn on their scale.
        return replace(model, supports=model.supports + np.float32(np.log(self.corpus.n_own / len(own_rows))))

    def _fit(self, corpus: Corpus, *, precedents: bool, keep_texts: bool) -> Model:
        features, X = self.design.fit(corpus.schema, corpus.batch, self.threads)
        model = Model(
            corpus.schema,
            features,
            self.learner.fit(Task(X, corpus.Y, corpus.weights), corpus.labels, self.threads),
            corpus.labels,
            Calibration(corpus.labels.exclusive),
            SetRule.of(corpus.Y),
            supports_of(corpus.Y),
            self.plan.settings,
        )
        if precedents:
            kept = collect(features, corpus, X.take, self.threads, keep_texts=keep_texts)
            model = replace(model, precedents=kept)
        return trimmed(model)

    def _folds(self, scorer: Scorer) -> Iterator[tuple[Model, np.ndarray]]:
        folding = replace(self, learner=self.learner.for_folds(scorer))
        keys, seed = self.corpus.keys[: self.corpus.n_own], seed_of(self.plan.random_state)
        usual = calibration_folds(keys, seed, thorough=self.keeps_precedents)
        for training, testing in [self.blind_fold.rows] if self.blind_fold else usual:
            yield folding.fold_model(training, precedents=self.keeps_precedents), testing
