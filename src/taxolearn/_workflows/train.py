"""The one route from rows to a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from scipy import sparse

from taxolearn._cluster.features import fit_features
from taxolearn._cluster.shards import ShardedBatch
from taxolearn._data.corpus import Corpus, with_class_weights
from taxolearn._data.folds import Fold, calibration_folds
from taxolearn._data.keys import batch_keys
from taxolearn._data.ledger import Ledger
from taxolearn._data.schema import TEXT
from taxolearn._features.encoders.loading import ENGLISH, MULTILINGUAL
from taxolearn._features.matrix import has_mixed_units, holds_counts
from taxolearn._features.ngrams import choose_recipe
from taxolearn._features.union import Design, Features
from taxolearn._methods.learner import Learner, Task
from taxolearn._methods.scorer import Scorer
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._model.model import Model
from taxolearn._rerank.precedents import collect_precedents
from taxolearn._rerank.second_stage import fixed_second_stage
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.parameters import seed_of
from taxolearn._runtime.progress import log
from taxolearn._trust.calibration import Calibration, names_only_calibration
from taxolearn._trust.known import KnownTexts
from taxolearn._trust.label_sets import SetRule
from taxolearn._workflows.column_weights import with_column_weights
from taxolearn._workflows.encoders import BlindFold, Encoding, choose_encoder, fit_encodings
from taxolearn._workflows.folds import FoldTrial, calibrate_from_folds, try_on_folds
from taxolearn._workflows.gates import ROWS_FOR_A_GATE
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.trimming import without_unused_features

_ENOUGH_BLANKS = 20
_FEW_ROWS = 5  # a project's first rows may be one text that its coders disagree on


def train(plan: Plan, corpus: Corpus, threads: int) -> Model:
    """Train a model on a corpus, and calibrate it if the plan says so."""
    model = Training.of(plan, complete_corpus(plan, corpus), threads).model()
    if isinstance(model.ledger, Ledger) and (corpus.weights != 1).any():
        return replace(model, ledger=replace(model.ledger, weighted=True))
    return model


def complete_corpus(plan: Plan, corpus: Corpus) -> Corpus:
    """Check a corpus, apply the class weights, and add the labels and rows that the taxonomy gives."""
    if len(corpus) and corpus.schema.named(TEXT):
        empty = batch_keys(corpus.schema, corpus.as_rows([""]))
        if (corpus.keys == empty).all():
            raise InputError(
                f"There is not one word in the training texts: {listing(corpus.schema.named(TEXT))} is empty "
                "in every row. Check which column holds them."
            )
        is_one_text = (corpus.keys == corpus.keys[0]).all() and len(np.unique(corpus.exact_keys)) == 1
        if is_one_text and len(corpus.labels) > 1 and len(corpus) > _FEW_ROWS:
            raise InputError(
                f"Every training row has the same text in {listing(corpus.schema.named(TEXT))}, so nothing "
                "tells the labels apart. Check which column holds the texts."
            )
    weights, used = weights_and_used_rows(plan, corpus)
    corpus = replace(corpus, weights=weights)
    if len(used) < len(corpus):
        corpus = corpus.take(used)
    corpus = corpus.with_labels(plan.learner.answers_without_rows(corpus.labels))
    if plan.use_names:
        corpus = corpus.with_names(plan.use_descriptions)
    if not len(corpus):
        raise InputError("There is nothing to learn from. Give examples, or a taxonomy with names.")
    if plan.none_label is not None and plan.none_label not in corpus.labels.numbers:
        log.warning(f"No row has the label {plan.none_label!r}, so none teaches what fits no category.")
    return corpus


def weights_and_used_rows(plan: Plan, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's weight with its class's applied, and the rows that are learned from."""
    weights = with_class_weights(corpus.weights, corpus.labels, corpus.Y, plan.learner.class_weight)
    return weights, np.flatnonzero((weights > 0) | plan.learner.needs_every_row)


def supports_of(Y: sparse.csr_array) -> np.ndarray:
    """Return log(1 + the number of rows) for each label."""
    return np.log1p(np.bincount(Y.indices, minlength=Y.shape[1])).astype(np.float32)


def known_texts(corpus: Corpus) -> KnownTexts | None:
    """Count the labels that the user's rows give each exact text. Rows without text give None."""
    if not (corpus.n_own and corpus.schema.named(TEXT)):
        return None
    return KnownTexts.of(corpus.exact_keys, corpus.Y[: corpus.n_own], corpus.weights[: corpus.n_own])


def filled_columns(features: Features, corpus: Corpus) -> tuple[str, ...]:
    """Return the columns with too few empty cells to teach what an empty one means."""
    names = corpus.schema.names
    if corpus.schema.width is not None or list(corpus.schema.kinds.values()) == [TEXT] or not corpus.n_own:
        return ()
    blanks = corpus.batch.by_row(partial(features.blanks, names=names))[: corpus.n_own].sum(axis=0)
    return tuple(compress(names, blanks < min(_ENOUGH_BLANKS, corpus.n_own / 100)))


def design_for(plan: Plan, corpus: Corpus) -> tuple[Design, Learner]:
    """Choose the features and the learner for these rows, where the plan leaves them open."""
    recipes = {
        name: choose_recipe(corpus.batch.lengths(name)[: corpus.n_own], plan.word_pairs, plan.char_ngrams)
        for name in corpus.schema.named(TEXT)
    }
    matrix = plan.makes_features and corpus.schema.width is not None
    counts = matrix and holds_counts(corpus.batch.matrix)
    standardize = matrix and plan.learner.wants_scaled_columns and has_mixed_units(corpus.batch.matrix)
    learner = plan.learner_for_texts(corpus.n_own) if recipes else plan.learner_without_text
    design = Design(recipes, counts, standardize, respell=plan.preset != "fast")
    has_word_pairs = any(recipe.pairs for recipe in recipes.values())
    return design, learner.suited_to(len(corpus), has_word_pairs)


@dataclass(frozen=True, eq=False)
class Training:
    """A plan that is settled for a corpus, from which the model and its fold models are fitted."""

    plan: Plan
    corpus: Corpus  # completed
    design: Design
    learner: Learner
    threads: int
    blind_fold: BlindFold | None = None

    @classmethod
    def of(cls, plan: Plan, corpus: Corpus, threads: int) -> Training:
        """Prepare to train on a completed corpus: choose features, weigh columns and fit any encoder."""
        design, learner = design_for(plan, corpus)
        if plan.makes_features and plan.preset != "fast":
            design = with_column_weights(design, corpus, seed_of(plan.random_state), threads)
        if design.weigh_counts:
            log.info("The matrix holds sparse counts, which are weighted by TF-IDF.")
        if design.standardize:
            log.info("The matrix's columns differ widely in spread, so each is standardised.")
        encoding, blind_fold = fit_encodings(plan, corpus, threads)
        training = cls(plan, corpus, design, learner, threads, blind_fold)
        return training._with_encoding(encoding) if encoding else training

    @classmethod
    def of_folds(cls, plan: Plan, corpus: Corpus, threads: int) -> Training:
        """Prepare to fit only fold models.

        The encoder is not fine-tuned, or it would see their held-out rows.
        """
        corpus = complete_corpus(plan, corpus)
        return cls.of(replace(choose_encoder(plan, corpus), fine_tune=False), corpus, threads)

    def _with_encoding(self, encoding: Encoding) -> Training:
        """Return this training with an encoder among its features, and its vectors in the corpus."""
        design = replace(self.design, embedding=encoding.embedding, embedding_share=encoding.share)
        return replace(self, design=design, corpus=replace(self.corpus, batch=encoding.batch))

    def model(self) -> Model:
        """Fit the model on all rows.

        If the plan calibrates, add a second stage, a cascade and a certificate.
        """
        model = self._fit(self.corpus, precedents=self.keeps_precedents, keep_texts=self.plan.keep_texts)
        model = replace(model, ledger=Ledger.of(self.corpus), none_label=self.plan.none_label)
        model = replace(model, filled=filled_columns(model.features, self.corpus))
        if not (self.corpus.n_own or model.features.embedding):
            log.info(
                "From names alone, it finds only texts that share words with a name. An encoder finds "
                f"far more: add --encoder {ENGLISH} (in Python, encoder=), or for other languages "
                f"{MULTILINGUAL}."
            )
            model = replace(model, calibration=names_only_calibration())
        if self.plan.keep_texts and not self.keeps_precedents:
            log.warning(
                "Only a model with a second stage keeps texts to show. Use the default preset for that."
            )
        if not self.plan.calibrated:
            return model
        model = replace(model, known=known_texts(self.corpus))
        if model.precedents and not self.corpus.n_own:
            return replace(model, second_stage=fixed_second_stage(model.precedents))
        trial = self._try_on_folds(model)
        model = calibrate_from_folds(trial, self._try_without_encoder(trial), self.corpus)
        return model if model.second_stage or model.has_examples else replace(model, precedents=None)

    def _try_on_folds(self, model: Model) -> FoldTrial:
        """Answer held-out rows by fold models, and teach it a second stage from that."""
        folding = self._with_encoding(self.blind_fold.encoding) if self.blind_fold else self
        folds, seed = folding._folds(model.scorer), seed_of(self.plan.random_state)
        tries_one_tree = self._may_cascade(model) and not model.features.embedding
        return try_on_folds(model, folding.corpus, folds, seed, self.threads, tries_one_tree=tries_one_tree)

    def _try_without_encoder(self, trial: FoldTrial) -> FoldTrial | None:
        """Train and try the stage that spares sure rows the encoder, where there may be one."""
        model = trial.model
        has_enough_rows = len(trial.new.rows) >= ROWS_FOR_A_GATE
        if not (model.features.embedding and self._may_cascade(model) and has_enough_rows):
            return None
        design = replace(self.design, embedding=None, embedding_share=0.0)
        lexical = replace(self, design=design, blind_fold=None)
        fitted = lexical._fit(self.corpus, precedents=True, keep_texts=False)
        return lexical._try_on_folds(replace(fitted, known=model.known))

    def _may_cascade(self, model: Model) -> bool:
        """Tell whether a model may have cheaper stages. A gate is sure of one label, not of a set."""
        is_usual = isinstance(model.scorer, Forest) and model.scorer.skips_far_branches
        return is_usual and self.keeps_precedents and model.labels.exclusive

    @property
    def keeps_precedents(self) -> bool:
        """Whether models keep their training rows' features, which a second stage needs."""
        return self.plan.second_stage and bool(self.design.recipes)

    def fold_model(self, own_rows: np.ndarray, *, precedents: bool = False) -> Model:
        """Fit an uncalibrated model on the categories' names and some of the user's rows."""
        model = self._fit(self.corpus.take(own_rows), precedents=precedents, keep_texts=False)
        # A calibration will be given the full model's supports, so it must learn on their scale.
        return replace(model, supports=model.supports + np.float32(np.log(self.corpus.n_own / len(own_rows))))

    def _fit(self, corpus: Corpus, *, precedents: bool, keep_texts: bool) -> Model:
        """Fit the features and the scorer to a corpus, and return them as an uncalibrated model."""
        if isinstance(corpus.batch, ShardedBatch):
            features, X = fit_features(self.design, corpus.schema, corpus.batch)
        else:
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
            kept = collect_precedents(features, corpus, X.take, self.threads, keep_texts=keep_texts)
            model = replace(model, precedents=kept)
        return without_unused_features(model)

    def _folds(self, scorer: Scorer) -> Iterator[tuple[Model, Fold]]:
        """Yield a fold model for each fold of calibration, with its training and testing rows."""
        folding = replace(self, learner=self.learner.for_folds(scorer))
        keys, seed = self.corpus.keys[: self.corpus.n_own], seed_of(self.plan.random_state)
        usual = calibration_folds(keys, seed, thorough=self.keeps_precedents)
        for training, testing in [self.blind_fold.rows] if self.blind_fold else usual:
            yield folding.fold_model(training, precedents=self.keeps_precedents), (training, testing)
