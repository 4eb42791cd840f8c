"""Label trees as a method: which shapes to build, and how to train them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from taxolearn._arrays.shuffle import derive_seed
from taxolearn._data.folds import one_of_each
from taxolearn._data.keys import row_keys
from taxolearn._methods.learner import Change, Learner, Task
from taxolearn._methods.scorer import Scorer
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._methods.tree.builders.budget import (
    Budget,
    TreeSelection,
    mostly_pairs,
    plain_treatments,
    treatments_by_shape,
)
from taxolearn._methods.tree.builders.centroids import label_centroids
from taxolearn._methods.tree.builders.confusions import confusions, held_out_guesses
from taxolearn._methods.tree.builders.engine import (
    PATIENCE,
    PRUNE,
    Engine,
    centered,
    stratified_folds,
    weighted_hits,
)
from taxolearn._methods.tree.builders.kmeans import kmeans_tree
from taxolearn._methods.tree.builders.shapes import (
    FROM_CONFUSIONS,
    Builder,
    Design,
    Shaper,
    budgeted_designs,
    custom_shaper,
    kmeans_shaper,
)
from taxolearn._methods.tree.label_tree import LabelTree, flat_tree, taxonomy_tree
from taxolearn._methods.tree.refit import refitted
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.parameters import check_number, check_whole, seed_of
from taxolearn._taxonomy.labels import Labels
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known

TREES = ("auto", "taxonomy", "kmeans", "hcst", "hcst-greedy", "hcst-paper", "spectral", "flat")

CUSTOM = "custom"  # stands for a builder object in a model file, which holds no code
_C_WITH_PAIRS = 3.0  # a row's length is spread over many n-grams that say the same, so errors must cost more
_C_WITH_HARD_NEGATIVES = 2.0  # they lie close to the positives, and take a tighter fit
_HARD_PRUNING, _PRUNE_POWER = 2.5, 0.25
_MANY_ROWS = 100_000  # from here on, so tight a fit swells the model and no longer pays
_L1 = 0.23  # for each step of sqrt(rows / _MANY_ROWS) past 1

_LARGER_CS = (8.0, 64.0, 512.0)
_FOLDS = 3
_MOST_ROWS = 3000


@dataclass(frozen=True, kw_only=True)
class TreeLearner(Learner):
    """Builds label trees, and trains a linear classifier for each of their nodes."""

    tree: str | Taxonomy | Builder = "auto"
    n_trees: int = 1
    beam: int | None = None
    budget: float | None = None
    C: float | str = "auto"
    prune: float | str = "auto"
    strict_budget: bool = True
    prunes_hard: bool = False  # whether prune="auto" keeps few weights, on the n-grams of short texts
    prune_power: float = 0.0  # as in `SolverSettings`
    l1: float = 0.0  # likewise
    skips_far_branches: bool = False  # as in `Forest`

    def fit(self, task: Task, labels: Labels, threads: int) -> Forest:
        """Check the settings, build the trees, and train them."""
        beam = 0 if self.beam is None else min(check_whole("beam", self.beam, 1), 2**31 - 1)
        budget = self._budget()
        task, scaling = centered(task)
        engine = Engine(self._solver_settings(scaling.row_length), seed_of(self.random_state), threads, beam)
        if self._validates_C(scaling):
            engine = with_validated_C(task, engine)
        n_trees = check_whole("n_trees", self.n_trees, 1, 100)
        engines = [replace(engine, seed=derive_seed(engine.seed, number)) for number in range(n_trees)]
        guesses = cache(partial(held_out_guesses, task))
        if self._learns_from_confusions:
            members = [(confusions(task, guesses(each)), each) for each in engines]
            designs = FROM_CONFUSIONS.get(str(self.tree), budgeted_designs)(task, members)
        else:
            designs = [self._shapers(task, labels, engines)]
        treat = partial(treatments_by_shape, partial(guesses, engines[0]), levels=self.tree == "auto")
        selection = TreeSelection(task, engine, treat if self._trains_by_shape else plain_treatments, budget)
        forest = selection.winner(designs)
        forest = replace(forest, scaling=scaling, skips_far_branches=self.skips_far_branches)
        return self._as_stored(forest)

    def for_folds(self, scorer: Scorer) -> TreeLearner:
        """Return the learner with a lenient budget: one that all rows meet must not fail on a fold."""
        return replace(self, strict_budget=False)

    def suited_to(self, n_rows: int, word_pairs: bool) -> TreeLearner:
        """Settle the automatic C, pruning and L1 penalty for this many short texts."""
        if not word_pairs:
            return self
        easing = float(np.clip(np.sqrt(n_rows / _MANY_ROWS), 1, _C_WITH_PAIRS))  # more rows, a looser fit
        if self.prune != "auto":
            C, suited = _C_WITH_PAIRS / easing, self
        elif self.prunes_hard:
            C, prune = _C_WITH_PAIRS / easing**0.5, PRUNE * _HARD_PRUNING * easing**0.25
            suited = replace(self, prune=prune, prune_power=_PRUNE_POWER, l1=_L1 * (easing - 1))
        else:
            C, suited = _C_WITH_PAIRS / easing, replace(self, prune=PRUNE * easing**0.5)
        return replace(suited, C=C) if self.C == "auto" else suited

    def refit(self, scorer: Scorer, change: Change, threads: int) -> tuple[Forest, float] | None:
        """Update a forest, and return it and the share that was touched; None if it must be fitted anew."""
        if not isinstance(scorer, Forest) or self.budget is not None or isinstance(self.tree, Taxonomy):
            return None
        if len(scorer.scaling.center) not in (0, change.n_features):  # a centre has no room for new features
            return None
        if self._validates_C(scorer.scaling):
            return None
        if self._trains_by_shape and any(map(mostly_pairs, scorer.trees)):
            return None
        settings = self._solver_settings(scorer.scaling.row_length)
        forest, share = refitted(scorer, change, Engine(settings, seed_of(self.random_state), threads))
        return self._as_stored(forest), share

    def _as_stored(self, forest: Forest) -> Forest:
        """Round a large forest's weights to bytes. A small one would not repay compiling for them."""
        return replace(forest, blocks=forest.blocks.in_bytes()) if self.l1 else forest

    def _validates_C(self, scaling: Scaling) -> bool:
        """Tell whether C is to be chosen on held-out rows, as it is for dense features."""
        return self.C == "auto" and len(scaling.center) > 0

    def _solver_settings(self, row_length: float) -> SolverSettings:
        """Check C and prune, and return the solver's settings with "auto" filled in."""
        usual_C = _C_WITH_HARD_NEGATIVES if self.tree == "auto" and self.budget is not None else 1.0
        C = usual_C if self.C == "auto" else check_number("C", self.C, above=0)
        prune = PRUNE if self.prune == "auto" else check_number("prune", self.prune, least=0)
        return SolverSettings(C, prune, row_length, prune_power=self.prune_power, l1=self.l1)

    def _budget(self) -> Budget | None:
        """Return the checked limit on classifiers for each row, or None if there is none."""
        if self.budget is None:
            return None
        return Budget(check_number("budget", self.budget, above=0), self.beam == 1, self.strict_budget)

    @property
    def _learns_from_confusions(self) -> bool:
        """Whether the tree is built from the labels that a first model confuses."""
        named = isinstance(self.tree, str) and self.tree in FROM_CONFUSIONS
        return named or (self.tree == "auto" and self.budget is not None)

    @property
    def _trains_by_shape(self) -> bool:
        """Whether the way of training depends on the tree's shape.

        A structure or a builder may hand back an HCST, which needs the same training.
        """
        return self._learns_from_confusions or not isinstance(self.tree, str)

    def _shapers(self, task: Task, labels: Labels, engines: Sequence[Engine]) -> Design:
        """Return a function for each tree of the forest, which builds its structure."""
        n_trees = len(engines)
        if isinstance(self.tree, Builder):
            return [custom_shaper(self.tree, task, each.seed) for each in engines]
        if (fixed := self._fixed_tree(labels)) is not None:
            return [lambda _: fixed]
        shapers: list[Shaper] = []
        if self.tree == "auto" and n_trees > 1 and labels.taxonomy is not None:
            given = taxonomy_tree(labels.taxonomy, labels.ids)
            shapers = [lambda _: given] if given.child_counts.max() <= PATIENCE / 2 else []
        centroids = label_centroids(task, engines[0].threads)
        return shapers + [kmeans_shaper(centroids, each) for each in engines[: n_trees - len(shapers)]]

    def _fixed_tree(self, labels: Labels) -> LabelTree | None:
        """Check `tree`, and return the structure that it gives, or None if one must be learned."""
        if isinstance(self.tree, Taxonomy):
            check_known(self.tree, labels.ids, "The structure given as the tree must hold every label.")
            return taxonomy_tree(self.tree, labels.ids)
        if not isinstance(self.tree, str) or self.tree not in TREES:
            hint = ""
            if isinstance(self.tree, str) and self.tree == CUSTOM:
                hint = " A model file does not hold its builder: set it again, or use learned_tree()."
            raise InputError(
                f"tree must be one of {listing(TREES, len(TREES))}, a Taxonomy, or an object with a build "
                f"method, not {listing([self.tree])}.{hint}"
            )
        if self.tree == "taxonomy":
            if labels.taxonomy is None:
                raise InputError('tree="taxonomy" needs a taxonomy. Give one, or use tree="auto".')
            return taxonomy_tree(labels.taxonomy, labels.ids)
        return flat_tree(len(labels)) if self.tree == "flat" else None


def with_validated_C(task: Task, engine: Engine) -> Engine:
    """Return the engine with C raised for as long as the held-out gain is above its standard error.

    Where dense columns are correlated, a few directions take up most of a row's length. What tells the
    labels apart may lie in the others, and then needs large weights.
    """
    distinct = one_of_each(row_keys(task.X))
    sample = task.take(np.sort(np.random.default_rng(engine.seed).permutation(distinct)[:_MOST_ROWS]))
    folds = [tuple(map(sample.take, fold)) for fold in stratified_folds(sample, _FOLDS, engine.seed)]
    tree = kmeans_tree(label_centroids(sample, engine.threads), engine.seed, engine.threads)

    def right(trial: Engine) -> np.ndarray:
        return np.concatenate([weighted_hits(trial.fit(part, [tree]), held_out) for part, held_out in folds])

    best = right(engine)
    for C in _LARGER_CS:
        trial = replace(engine, settings=replace(engine.settings, C=C))
        gains = (found := right(trial)) - best
        if gains.sum() <= np.sqrt(np.square(gains).sum()):
            break
        engine, best = trial, found
    return engine
