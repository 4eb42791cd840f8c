"""A model as plain data, which files and pickles both store. Only the listed parts are ever constructed.

A change to `PARTS`, their stored names and fields, needs a new format and a migration.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from taxolearn._arrays.checks import require
from taxolearn._arrays.rows import Rows, as_kernel_array
from taxolearn._data.batch import Batch
from taxolearn._data.ledger import Corrections, Ledger, RowSample
from taxolearn._data.reading import Reading
from taxolearn._data.schema import Schema
from taxolearn._features.columns import CategoryColumn, NumberColumn, VectorColumn
from taxolearn._features.embedding import Embedding
from taxolearn._features.encoders.model import StoredEncoder
from taxolearn._features.matrix import ColumnScales, CountWeights, MatrixFeatures
from taxolearn._features.text import TextColumn
from taxolearn._features.union import Features
from taxolearn._methods.baselines.nodes import Nodes, NodeScorer
from taxolearn._methods.baselines.per_parent import Choice, PerParentScorer
from taxolearn._methods.mmr.kernels import Kernel
from taxolearn._methods.mmr.products import SparseMatrix
from taxolearn._methods.mmr.scorer import Inversion, KernelMMR, LinearMMR
from taxolearn._methods.network.scorer import Network, Networks, Outputs
from taxolearn._methods.tree.blocks import Blocks, Scaling
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._methods.tree.search.codebook import Codebook
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._migrations.formats import MIGRATIONS, State
from taxolearn._migrations.pickles import GONE
from taxolearn._model.cascade import EarlyExit, Ranker
from taxolearn._model.overrides import Overrides
from taxolearn._model.rules import Rule
from taxolearn._rerank.judge import Judge
from taxolearn._rerank.precedents import Precedents
from taxolearn._rerank.second_stage import SecondStage
from taxolearn._taxonomy.labels import Labels
from taxolearn._trust.calibration import Calibration
from taxolearn._trust.certificate import Certificate, Outcomes
from taxolearn._trust.drift import Profile
from taxolearn._trust.known import KnownTexts
from taxolearn._trust.label_sets import SetRule
from taxolearn._trust.weighing import TrackRecord, Weighing

MODEL_FIELDS = (
    "schema features scorer labels calibration set_rule supports settings certificate ledger "
    "corrections precedents second_stage none_label track_record known filled overrides exits"
)

FORMAT_VERSION = len(MIGRATIONS) + 1


@dataclass(frozen=True)
class Settings:
    """The estimator that fitted a model, and its parameters as they were given."""

    estimator: str
    parameters: dict[str, Any]


PARTS: dict[str, tuple[type, str]] = {
    "batch": (Batch, "columns"),
    "blocks": (Blocks, "sizes biases run_starts features lengths siblings weights"),
    "calibration": (Calibration, "exclusive depth weights sharpness elsewhere unfamiliar subtree_weights"),
    "category_column": (CategoryColumn, "name categories"),
    "certificate": (Certificate, "planning testing basis left_out known profile"),
    "choice": (Choice, "classifiers children columns dense exclusive"),
    "codebook": (Codebook, "code blocks scaling n_features"),
    "column_scales": (ColumnScales, "centers spreads limit"),
    "corrections": (Corrections, "overruled added merged retired added_keys"),
    "count_weights": (CountWeights, "columns idf"),
    "early_exit": (EarlyExit, "gate calibration ranker"),
    "embedding": (Embedding, "columns name digest center encoder version prompt"),
    "features": (Features, "blocks shares"),
    "forest": (Forest, "trees blocks scaling n_labels n_features beam patience slack skips_far_branches"),
    "inversion": (Inversion, "vectors biases members candidates exclusive lead"),
    "kernel": (Kernel, "kind gamma degree coef0 dense_input"),
    "kernel_mmr": (KernelMMR, "weights inversion choices gap sweeps kernel support"),
    "known_texts": (KnownTexts, "keys rows starts numbers votes n_labels weights"),
    "label_tree": (LabelTree, "child_counts labels"),
    "labels": (Labels, "values form taxonomy indicator_type drops_ancestors"),
    "ledger": (Ledger, "keys starts numbers n_labels n_names exact_keys weighted"),
    "linear_mmr": (LinearMMR, "weights inversion choices gap sweeps"),
    "matrix_features": (MatrixFeatures, "width names counts scales"),
    "network": (Network, "weights biases"),
    "network_outputs": (Outputs, "width exclusive of_labels node_ids of_nodes implications"),
    "networks": (Networks, "members scaling outputs dropout"),
    "judge": (Judge, "weights"),
    "node_scorer": (NodeScorer, "nodes weights biases exclusive spelled_out joint sweeps"),
    "nodes": (Nodes, "parents paths own"),
    "number_column": (NumberColumn, "name center spread limit"),
    "outcomes": (Outcomes, "confidence right fallback_confidence fallback_right repeated disputed"),
    "precedents": (
        Precedents,
        "row_starts roles views posting_starts postings vectors vector_scales sum_lengths text_starts texts",
    ),
    "overrides": (Overrides, "keys answers scores label_sets rules rule_scores"),
    "per_parent_scorer": (PerParentScorer, "tree choices beam n_labels n_features"),
    "profile": (Profile, "rows unknown confidence labels"),
    "ranker": (Ranker, "features scorer precedents second_stage"),
    "reading": (Reading, "format label label_sep path_sep unlabelled drop_zero options"),
    "row_sample": (RowSample, "n_rows counts sample"),
    "rows": (Rows, "starts columns values width"),
    "rule": (Rule, "phrase pattern column labels within review decided agree"),
    "scaling": (Scaling, "center row_length"),
    "schema": (Schema, "kinds width reading rule_columns"),
    "second_stage": (SecondStage, "judge depth"),
    "set_rule": (SetRule, "threshold most may_be_empty"),
    "settings": (Settings, "estimator parameters"),
    "sparse_matrix": (SparseMatrix, "starts columns values width"),
    "stored_encoder": (StoredEncoder, "graph tokenizer prompt"),
    "text_column": (TextColumn, "name pairs shortest longest keys idf kind_lengths signs alphabet"),
    "track_record": (TrackRecord, "adviser weighing certificate"),
    "weighing": (Weighing, "weights"),
    "vector_column": (VectorColumn, "name center length"),
}


_NAMES = {kind: name for name, (kind, _) in PARTS.items()}
_SCALARS = {
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "str": (str,),
    "int | None": (int, type(None)),
}


Whole = TypeVar("Whole")


def to_state(model: object) -> State:
    """Turn a model into plain data."""
    return _state_of_part("model", model, MODEL_FIELDS)


def _state_of_part(name: str, part: object, fields: str) -> State:
    """Turn a part into a `State` with this name, which holds the fields named in a spaced list."""
    return State(name, {field: _store(getattr(part, field)) for field in fields.split()})


def _store(value: object) -> object:
    """Return a value with each model part in it turned into a `State`."""
    name = _NAMES.get(type(value))
    return _map_items(_store, value) if name is None else _state_of_part(name, value, PARTS[name][1])


def state_of_attributes(attributes: dict[str, object]) -> State:
    """Turn the attributes that release 0.1.0 pickled into a `State` of format 1, whose fields they name."""

    def state_of(value: object) -> object:
        if (name := (_NAMES | GONE).get(type(value))) and hasattr(value, "__dict__"):
            return State(name, {field: state_of(item) for field, item in vars(value).items()})
        return _map_items(state_of, value)

    return State("model", {name: state_of(value) for name, value in attributes.items()})


def from_state(kind: type[Whole], state: State, version: int) -> Whole:
    """Migrate a stored state from its format version to today's, and build a `kind` from it."""
    require(
        isinstance(state, State) and state.part == "model" and 0 < version <= FORMAT_VERSION,
        "a model of a known format",
    )
    for migrate in MIGRATIONS[version - 1 :]:
        state = migrate(state)
    return _build_part(state, kind, MODEL_FIELDS)


def _build_part(state: State, kind: type[Whole], names: str) -> Whole:
    """Construct a `kind` from the named fields of a state, after checking the types of its scalars."""
    fields = {name: _restore(state.fields[name]) for name in names.split()}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        annotation = field.type.__name__ if isinstance(field.type, type) else str(field.type)
        if annotation in _SCALARS:
            require(
                isinstance(fields[field.name], _SCALARS[annotation]), f"{field.name} of type {annotation}"
            )
    return kind(**fields)


def _restore(value: object) -> object:
    """Return a stored value with each `State` in it built into its model part."""
    if isinstance(value, np.ndarray):
        return as_kernel_array(value)
    return _build_part(value, *PARTS[value.part]) if isinstance(value, State) else _map_items(_restore, value)


def _map_items(change: Callable[[object], object], value: object) -> object:
    """Apply `change` to the items of a dict, list or tuple.

    A NumPy scalar becomes Python's; the rest stays.
    """
    if type(value) is dict:
        return {key: change(item) for key, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)(item if type(item) is str else change(item) for item in value)
    return value.item() if isinstance(value, np.generic) else value
