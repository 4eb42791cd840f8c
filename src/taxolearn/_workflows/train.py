"""The one route from rows to a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._arrays.ranked import entries
from taxolearn._arrays.rows import Rows
from taxolearn._cluster.client import delegated
from taxolearn._cluster.features import fit_features
from taxolearn._cluster.reading import read_sharded
from taxolearn._cluster.shards import ShardedBatch
from taxolearn._data.corpus import Corpus, with_class_weights
from taxolearn._data.folds import Fold, calibration_folds, grouped_folds
from taxolearn._data.keys import batch_keys
from taxolearn._data.ledger import Ledger
from taxolearn._data.options import DataOptions
from taxolearn._data.schema import TEXT
from taxolearn._features.encoders.loading import ENGLISH, MULTILINGUAL
from taxolearn._features.matrix import has_mixed_units, holds_counts
from taxolearn._features.ngrams import KIND_MASK, WORD, choose_recipe
from taxolearn._features.text import TextColumn
from taxolearn._features.union import Design, Features
from taxolearn._io.examples import Examples, expected_headings, read_examples
from taxolearn._io.opening import open_rows
from taxolearn._io.table import Table
from taxolearn._methods.learner import Learner, Task
from taxolearn._methods.scorer import Scorer
from taxolearn._methods.tree.learner import TreeLearner
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._model.model import Model
from taxolearn._rerank.precedents import collect
from taxolearn._rerank.second_stage import untaught_second_stage
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.parameters import seed_of
from taxolearn._runtime.partitions import Partition, is_partitioned, partitions
from taxolearn._runtime.progress import log, progress
from taxolearn._runtime.workers import CLUSTER
from taxolearn._trust.calibration import Calibration, names_only_calibration
from taxolearn._trust.known import KnownTexts
from taxolearn._trust.label_sets import SetRule
from taxolearn._workflows.encoders import BlindFold, Encoding, choose_encoder, fit_encodings
from taxolearn._workflows.folds import FoldTrial, taught_by_folds, tried_on_folds
from taxolearn._workflows.gates import ROWS_FOR_A_GATE
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.presets import preset_named

_ENOUGH_BLANKS = 20
_FEW_ROWS = 5  # a project's first rows may be one text that its coders disagree on
_LEAST_ROWS, _MOST_ROWS = 200, 8000  # on which the columns are weighed
_STEP, _MOST_STEPS = 4.0, 3

_SHARDED_TREES = "auto", "kmeans", "taxonomy", "flat"


def train(plan: Plan, corpus: Corpus, threads: int) -> Model:
    model = Training.of(plan, complete_corpus(plan, corpus), threads).model()
    if isinstance(model.ledger, Ledger) and (corpus.weights != 1).any():
        return replace(model, ledger=replace(model.ledger, weighted=True))
    return model


def complete_corpus(plan: Plan, corpus: Corpus) -> Corpus:
    """With the class weights applied, and the labels and rows that the taxonomy adds."""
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
    corpus = corpus.with_names(plan.use_descriptions) if plan.use_names else corpus
    if not len(corpus):
        raise InputError("There is nothing to learn from. Give examples, or a taxonomy with names.")
    if plan.none_label is not None and plan.none_label not in corpus.labels.numbers:
        log.warning(f"No row has the label {plan.none_label!r}, so none teaches what fits no category.")
    return corpus


def weights_and_used_rows(plan: Plan, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight, and the rows that are learned from."""
    weights = with_class_weights(corpus.weights, corpus.labels, corpus.Y, plan.learner.class_weight)
    return weights, np.flatnonzero((weights > 0) | plan.learner.needs_every_row)


def supports_of(Y: sparse.csr_array) -> np.ndarray:
    return np.log1p(np.bincount(Y.indices, minlength=Y.shape[1])).astype(np.float32)


def known_texts(corpus: Corpus) -> KnownTexts | None:
    """The votes of the user's rows, if they have text."""
    if not (corpus.n_own and corpus.schema.named(TEXT)):
        return None
    return KnownTexts.of(corpus.exact_keys, corpus.Y[: corpus.n_own], corpus.weights[: corpus.n_own])


def filled_columns(features: Features, corpus: Corpus) -> tuple[str, ...]:
    """The columns with too few empty cells to teach what an empty one means."""
    names = corpus.schema.names
    if corpus.schema.width is not None or list(corpus.schema.kinds.values()) == [TEXT] or not corpus.n_own:
        return ()
    blanks = corpus.batch.by_row(partial(features.blanks, names=names))[: corpus.n_own].sum(axis=0)
    return tuple(compress(names, blanks < min(_ENOUGH_BLANKS, corpus.n_own / 100)))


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
        encoding, blind_fold = fit_encodings(plan, corpus, threads)
        training = cls(plan, corpus, design, learner, threads, blind_fold)
        return training._encoded(encoding) if encoding else training

    @classmethod
    def of_folds(cls, plan: Plan, corpus: Corpus, threads: int) -> Training:
        """For fold models alone. A fine-tuned encoder would have seen the rows that they are tried on."""
        corpus = complete_corpus(plan, corpus)
        return cls.of(replace(choose_encoder(plan, corpus), fine_tune=False), corpus, threads)

    def _encoded(self, encoding: Encoding) -> Training:
        design = replace(self.design, embedding=encoding.embedding, embedding_share=encoding.share)
        return replace(self, design=design, corpus=replace(self.corpus, batch=encoding.batch))

    def model(self) -> Model:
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
        if not self.plan.calibrated:
            return model
        model = replace(model, known=known_texts(self.corpus))
        if model.precedents and not self.corpus.n_own:
            return replace(model, second_stage=untaught_second_stage(model.precedents))
        trial = self._tried_on_folds(model)
        model = taught_by_folds(trial, self._without_encoder(trial), self.corpus)
        return model if model.second_stage or model.has_examples else replace(model, precedents=None)

    def _tried_on_folds(self, model: Model) -> FoldTrial:
        """Answer held-out rows by stand-ins for a model, and teach it a second stage from that."""
        folding = self._encoded(self.blind_fold.encoding) if self.blind_fold else self
        folds, seed = folding._folds(model.scorer), seed_of(self.plan.random_state)
        tries_one_tree = self._may_cascade(model) and not model.features.embedding
        return tried_on_folds(model, folding.corpus, folds, seed, self.threads, tries_one_tree=tries_one_tree)

    def _without_encoder(self, trial: FoldTrial) -> FoldTrial | None:
        """Train and try the stage that spares sure rows the encoder, where there may be one."""
        model = trial.model
        if not (
            model.features.embedding and self._may_cascade(model) and len(trial.new.rows) >= ROWS_FOR_A_GATE
        ):
            return None
        design = replace(self.design, embedding=None, embedding_share=0.0)
        lexical = replace(self, design=design, blind_fold=None)
        fitted = lexical._fit(self.corpus, precedents=True, keep_texts=False)
        return lexical._tried_on_folds(replace(fitted, known=model.known))

    def _may_cascade(self, model: Model) -> bool:
        """Tell whether a model may have cheaper stages. A gate is sure of one label, not of a set."""
        is_usual = isinstance(model.scorer, Forest) and model.scorer.skips_far_branches
        return is_usual and self.keeps_precedents and model.labels.exclusive

    @property
    def keeps_precedents(self) -> bool:
        return self.plan.second_stage and bool(self.design.recipes)

    def fold_model(self, own_rows: np.ndarray, *, precedents: bool = False) -> Model:
        """Fitted on the names and some of the user's rows."""
        model = self._fit(self.corpus.take(own_rows), precedents=precedents, keep_texts=False)
        # A calibration will be given the full model's supports, so it must learn on their scale.
        return replace(model, supports=model.supports + np.float32(np.log(self.corpus.n_own / len(own_rows))))

    def _fit(self, corpus: Corpus, *, precedents: bool, keep_texts: bool) -> Model:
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
            kept = collect(features, corpus, X.take, self.threads, keep_texts=keep_texts)
            model = replace(model, precedents=kept)
        return without_unused_features(model)

    def _folds(self, scorer: Scorer) -> Iterator[tuple[Model, Fold]]:
        folding = replace(self, learner=self.learner.for_folds(scorer))
        keys, seed = self.corpus.keys[: self.corpus.n_own], seed_of(self.plan.random_state)
        usual = calibration_folds(keys, seed, thorough=self.keeps_precedents)
        for training, testing in [self.blind_fold.rows] if self.blind_fold else usual:
            yield folding.fold_model(training, precedents=self.keeps_precedents), (training, testing)


def with_column_weights(design: Design, corpus: Corpus, seed: int, threads: int) -> Design:
    """Each column in turn is made lighter, or else heavier, for as long as held-out rows gain by it."""
    if len(design.recipes) < 2 or corpus.n_own < _LEAST_ROWS:
        return design
    used = min(1, _MOST_ROWS / corpus.n_own)
    if (fold := next(grouped_folds(corpus.keys[: corpus.n_own], seed, 1, 0.3 * used, used), None)) is None:
        return design
    training, testing, truth = corpus.take(fold[0]), corpus.batch.take(fold[1]), corpus.Y[fold[1]]
    features, X = design.fit(corpus.schema, training.batch, threads)
    held_out = features.rows(testing, threads)
    learner = TreeLearner(random_state=seed).suited_to(len(training), True)

    def merit(weights: dict[str, float]) -> float:
        """The mean reciprocal rank, which is less noisy than the accuracy."""
        shares = np.divide(replace(design, weights=weights).column_shares(corpus.schema), features.shares)
        scales = np.repeat(np.sqrt(shares, dtype=np.float32), np.diff(features.starts))
        forest = learner.fit(Task(_scaled(X, scales), training.Y, training.weights), corpus.labels, threads)
        hits = entries(truth, forest.top_k(_scaled(held_out, scales), 5)[0])
        return float(np.mean(hits.any(axis=1) / (1 + hits.argmax(axis=1))))

    weights = dict.fromkeys(design.recipes, 1.0)
    best = merit(weights)
    with progress("Weighing the columns", len(weights)) as advance:
        for name in design.recipes:
            for factor in (1 / _STEP, _STEP):
                steps = 0
                while steps < _MOST_STEPS:
                    trial = weights | {name: weights[name] * factor}
                    if (found := merit(trial)) <= best:
                        break
                    weights, best, steps = trial, found, steps + 1
                if steps:
                    break
            advance(1)
    total = sum(weights.values())
    shares = (f"{weight / total:.0%} ({name})" for name, weight in weights.items())
    log.info(f"The text columns weigh {', '.join(shares)}.")
    return replace(design, weights=weights)


def _scaled(X: Rows, scales: np.ndarray) -> Rows:
    return X._replace(values=X.values * scales[X.columns])


def without_unused_features(model: Model) -> Model:
    """Whole words stay, since they tell a known word from a slip."""
    forest, precedents, blocks = model.scorer, model.precedents, list(model.features.blocks)
    if not isinstance(forest, Forest) or len(forest.scaling.center) or model.schema.width is not None:
        return model
    used = np.diff(precedents.posting_starts) > 0 if precedents else np.zeros(forest.n_features, bool)
    used[forest.blocks.features] = True
    for at, own in enumerate(np.split(used, model.features.starts[1:-1])):
        if isinstance(column := blocks[at], TextColumn):
            own |= column.keys & KIND_MASK == WORD
            blocks[at] = replace(column, keys=column.keys[own], idf=column.idf[own])
        else:
            own[:] = True
    if precedents:
        starts = precedents.posting_starts[np.append(used, True)]
        precedents = replace(precedents, views=precedents.views[used], posting_starts=starts)
    numbers = np.cumsum(used, dtype=np.uint32) - np.uint32(1)
    weights = replace(forest.blocks, features=numbers[forest.blocks.features])
    return replace(
        model,
        features=replace(model.features, blocks=tuple(blocks)),
        scorer=replace(forest, blocks=weights, n_features=int(used.sum())),
        precedents=precedents,
    )


def train_on_files(plan: Plan, source: Place, reading: dict[str, Any], threads: int) -> Model:
    reading = reading | {"taxonomy": plan.taxonomy}
    if (cluster := CLUSTER.get()) and is_partitioned(source):
        if _trains_on_shards(plan) and _holds_tables(source, reading):
            files = list(map(Partition.of, partitions(source)))
            return delegated(cluster, partial(_train_on_shards, plan, str(source), files, reading))
        log.info(
            "This machine holds all the rows: workers keep only tables, for the usual trees with no encoder."
        )
    return _train(plan, read_examples(source, **reading), threads)


def _trains_on_shards(plan: Plan) -> bool:
    learner = plan.learner
    is_usual = isinstance(learner, TreeLearner) and learner.tree in _SHARDED_TREES and learner.budget is None
    return is_usual and not (plan.encoder or plan.fine_tune or preset_named(plan.preset).pretrained)


def _holds_tables(source: Place, reading: dict[str, Any]) -> bool:
    """Opening them also names a file with other columns."""
    options = DataOptions(**DataOptions.among(reading))
    headings = expected_headings(*map(reading.get, ("text", "features", "label")))
    with open_rows(source, options, headings, None) as opened:
        return isinstance(opened, Table)


def _train_on_shards(
    plan: Plan, name: str, files: Sequence[Partition], reading: dict[str, Any], threads: int
) -> Model:
    cluster = CLUSTER.get()
    assert cluster
    return _train(plan, read_sharded(cluster, name, files, reading), threads)


def _train(plan: Plan, examples: Examples, threads: int) -> Model:
    log.info(examples.summary)
    plan, corpus = plan.read(examples, None)
    del examples  # its labels are an object for each row
    return train(plan, corpus, threads)
