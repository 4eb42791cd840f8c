"""What to train: a user's settings, checked and with their defaults filled in."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from numpy.typing import ArrayLike

from taxolearn._data.columns import is_matrix
from taxolearn._data.corpus import Corpus
from taxolearn._data.schema import Schema
from taxolearn._methods.baselines.hierarchical import HM3Learner, HRLSLearner, HSVMLearner, PerNodeLearner
from taxolearn._methods.baselines.per_parent_learner import PerParentLearner
from taxolearn._methods.learner import Learner, Seed
from taxolearn._methods.mmr.learner import MMRLearner
from taxolearn._methods.network.learner import VectorLearner
from taxolearn._methods.tree.builders.shapes import Builder
from taxolearn._methods.tree.flat import ECOCLearner, OneVsRestLearner
from taxolearn._methods.tree.learner import CUSTOM, TreeLearner
from taxolearn._model.parts import Settings
from taxolearn._rerank.precedents import MOST_KEPT_ROWS
from taxolearn._runtime.errors import InputError, check_choice
from taxolearn._runtime.parameters import check_number
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.taxonomy import Taxonomy, with_roots
from taxolearn._workflows.labelled import unpack_examples
from taxolearn._workflows.presets import FINE_TUNE_SECONDS, MANY_ROWS, Preset, preset_named

# A model of format 1 was trained before these parameters existed.
_LATER_PARAMETERS: dict[str, object] = {
    "preset": "default",
    "second_stage": "auto",
    "keep_texts": False,
    "none_label": None,
    "encoder_prompt": None,
    "fine_tune": "auto",
    "fine_tune_seconds": FINE_TUNE_SECONDS,
}
LEARNERS: dict[str, type[Learner]] = {
    "ECOCClassifier": ECOCLearner,
    "HM3": HM3Learner,
    "HRLS": HRLSLearner,
    "HSVM": HSVMLearner,
    "MMRClassifier": MMRLearner,
    "OneVsRestClassifier": OneVsRestLearner,
    "PerNodeSVM": PerNodeLearner,
    "PerParentClassifier": PerParentLearner,
    "TreeClassifier": TreeLearner,
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A user's checked settings for training.

    The defaults are those of a method on its own, which takes a matrix as it is. Two plans are equal if they
    would learn the same from one corpus.
    """

    learner: Learner
    settings: Settings = field(compare=False)  # as the model will store them
    taxonomy: Taxonomy | None = field(compare=False)
    makes_features: bool = False
    text_columns: tuple[str, ...] | None = None
    word_pairs: bool | str = "auto"
    char_ngrams: tuple[int, int] | str | None = "auto"
    encoder: str | None = None
    encoder_prompt: str | None = None
    fine_tune: bool | None = None  # None leaves it to the preset
    fine_tune_seconds: float = field(default=0, compare=False)
    use_names: bool = False
    use_descriptions: bool = False
    calibrated: bool = False
    preset: str = "fast"
    second_stage: bool = False
    keep_texts: bool = False
    none_label: str | None = None
    random_state: Seed = 0

    @classmethod
    def of(cls, settings: Settings) -> Plan:
        """Check an estimator's settings, and fill in what they leave to the preset."""
        given = dict(settings.parameters)
        taxonomy = given.pop("taxonomy")
        if settings.estimator in LEARNERS:
            return cls(
                learner=LEARNERS[settings.estimator](**given), settings=_storable(settings), taxonomy=taxonomy
            )
        given = {**_LATER_PARAMETERS, **given}
        for name in ("use_names", "use_descriptions", "calibrated", "keep_texts"):
            check_choice(name, given[name], [True, False])
        preset = preset_named(given["preset"])
        if (method := given.pop("estimator")) is None:
            method = Settings(
                "TreeClassifier",
                {"taxonomy": None, "n_trees": preset.n_trees, "random_state": given["random_state"]},
            )
        if not (isinstance(method, Settings) and method.estimator in LEARNERS):
            raise InputError(
                f"estimator must be one of taxolearn's, such as TreeClassifier(), not {method!r}. "
                "For another library's, use baselines.PerParentClassifier(estimator=...)."
            )
        inner, texts, encoder = cls.of(method), given["text_columns"], given["encoder"]
        if texts is not None:
            given["text_columns"] = (texts,) if isinstance(texts, str) else tuple(texts)
        if encoder is not None:  # a folder is recorded in full, so that the model works from any other
            given["encoder"] = str(Path(encoder).resolve() if Path(encoder).is_dir() else encoder)
        if not isinstance(given["encoder_prompt"], str | None):
            raise InputError(
                f"encoder_prompt must be a text like 'query: ', not {given['encoder_prompt']!r}."
            )
        check_choice("fine_tune", given["fine_tune"], ["auto", True, False])
        given["fine_tune"] = None if given["fine_tune"] == "auto" else bool(given["fine_tune"])
        check_number("fine_tune_seconds", given["fine_tune_seconds"], above=0)
        taxonomy = inner.taxonomy if taxonomy is None else taxonomy
        if given["none_label"] is not None:
            given["none_label"] = as_id(given["none_label"])
            if taxonomy:
                taxonomy = with_roots(taxonomy, [given["none_label"]])
        learner = inner.learner
        if isinstance(learner, TreeLearner):
            learner = replace(
                learner, prunes_hard=preset.prunes_hard, skips_far_branches=_is_default_tree(learner)
            )
        given["second_stage"] = _has_second_stage(given["second_stage"], given["calibrated"], preset, learner)
        return cls(
            learner=learner,
            settings=_storable(settings),
            taxonomy=taxonomy,
            makes_features=True,
            **given,
        )

    def learner_for_texts(self, n_rows: int) -> Learner:
        """Return the learner for so many texts.

        On many, a second stage gains more than the tree and the weights that it replaces. On more than it
        can keep, it gains little, and the second tree is back.
        """
        is_open = self.preset == "default" and self.settings.parameters.get("estimator") is None
        if is_open and self.second_stage and n_rows > MANY_ROWS and isinstance(self.learner, TreeLearner):
            return replace(self.learner, n_trees=2 if n_rows > MOST_KEPT_ROWS else 1, prunes_hard=True)
        return self.learner

    @property
    def learner_without_text(self) -> Learner:
        """The learner for rows without text, which tries neural networks if the preset does."""
        if preset_named(self.preset).networks and _is_default_tree(self.learner):
            return VectorLearner(linear=self.learner, random_state=self.random_state)
        return self.learner

    def with_parameters(self, **parameters: object) -> Plan:
        """Return a plan with other values for some of the outer estimator's parameters."""
        settings = replace(self.settings, parameters=self.settings.parameters | parameters)
        return replace(Plan.of(settings), learner=self.learner)

    def read(
        self,
        X: object,
        y: object,
        sample_weight: ArrayLike | None = None,
        classes: Sequence[object] | None = None,
    ) -> tuple[Plan, Corpus]:
        """Turn a user's rows into a corpus. Return it after the plan, completed by what their file told."""
        X, y, examples = unpack_examples(X, y)
        plan = self
        if examples and self.makes_features:
            plan = self.with_parameters(
                taxonomy=self.taxonomy or examples.taxonomy, text_columns=examples.text_columns
            )
            schema, batch = examples.schema, examples.schema.read(X)
        elif self.makes_features and not is_matrix(X):
            schema, batch = Schema.of_table(X, self.text_columns)
        else:
            schema, batch = Schema.of_matrix(X)
        if not len(batch):
            return plan, Corpus.without_rows(schema, plan.taxonomy, plan.use_descriptions)
        return plan, Corpus.of(
            schema, batch, y, plan.taxonomy, sample_weight, classes, plan.learner.stops_at_ancestors
        )


def _is_default_tree(learner: Learner) -> bool:
    """Tell whether a learner is a label tree whose shape and budget the user left open.

    Whoever names a method or a budget wants to see that method's own answers and cost.
    """
    return isinstance(learner, TreeLearner) and learner.tree == "auto" and learner.budget is None


def _has_second_stage(choice: object, calibrated: bool, preset: Preset, learner: Learner) -> bool:
    """Settle a user's `second_stage` of "auto", True or False. True without calibration is refused."""
    check_choice("second_stage", choice, ["auto", True, False])
    if choice == "auto":
        return preset.second_stage and calibrated and _is_default_tree(learner)
    if choice and not calibrated:
        raise InputError("A second stage learns from the folds of calibration. Leave calibration on.")
    return bool(choice)


def _storable(settings: Settings) -> Settings:
    """Return settings that a model file can hold."""
    parameters = {name: _storable_value(value) for name, value in settings.parameters.items()}
    return replace(settings, parameters=parameters)


def _storable_value(value: object) -> object:
    """Return a parameter as it is stored: a path as text, and a user's own tree builder as a marker."""
    if isinstance(value, Settings):
        return _storable(value)
    if isinstance(value, Builder):
        return CUSTOM
    return os.fspath(value) if isinstance(value, os.PathLike) else value
