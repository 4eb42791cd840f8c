"""Everything that a stored model may hold, under its stored name and with its stored fields.

A change to this table needs a new format and a migration.
"""

from taxolearn._arrays.rows import Rows
from taxolearn._data.batch import Batch
from taxolearn._data.ledger import Corrections, Ledger, RowSample
from taxolearn._data.reading import Reading
from taxolearn._data.schema import Schema
from taxolearn._features.columns import CategoryColumn, NumberColumn, VectorColumn
from taxolearn._features.counts import CountWeights
from taxolearn._features.embedding import Embedding
from taxolearn._features.encoders.stored import StoredEncoder
from taxolearn._features.matrix import ColumnScales, MatrixFeatures
from taxolearn._features.text import TextColumn
from taxolearn._features.union import Features
from taxolearn._methods.baselines.nodes import Nodes, NodeScorer
from taxolearn._methods.baselines.per_parent import Choice, PerParentScorer
from taxolearn._methods.mmr.inversion import Inversion
from taxolearn._methods.mmr.kernels import Kernel
from taxolearn._methods.mmr.products import SparseMatrix
from taxolearn._methods.mmr.scorer import KernelMMR, LinearMMR
from taxolearn._methods.network.outputs import Outputs
from taxolearn._methods.network.scorer import Network, Networks
from taxolearn._methods.tree.packed.block import Blocks
from taxolearn._methods.tree.packed.scaling import Scaling
from taxolearn._methods.tree.search.codebook import Codebook
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._methods.tree.structure.label_tree import LabelTree
from taxolearn._model.settings import Settings
from taxolearn._rerank.judge import Judge
from taxolearn._rerank.precedents import Precedents
from taxolearn._rerank.second_stage import SecondStage
from taxolearn._taxonomy.labels import Labels
from taxolearn._trust.calibration import Calibration
from taxolearn._trust.certificate import Certificate, Outcomes
from taxolearn._trust.label_sets import SetRule

MODEL_FIELDS = (
    "schema features scorer labels calibration set_rule supports settings certificate ledger "
    "corrections precedents second_stage none_label"
)
PARTS: dict[str, tuple[type, str]] = {
    "batch": (Batch, "columns"),
    "blocks": (Blocks, "sizes biases run_starts features lengths siblings weights"),
    "calibration": (Calibration, "exclusive depth weights sharpness elsewhere unfamiliar"),
    "category_column": (CategoryColumn, "name categories"),
    "certificate": (Certificate, "planning testing basis left_out"),
    "choice": (Choice, "classifiers children columns dense exclusive"),
    "codebook": (Codebook, "code blocks scaling n_features"),
    "column_scales": (ColumnScales, "centers spreads limit"),
    "corrections": (Corrections, "overruled added merged retired"),
    "count_weights": (CountWeights, "columns idf"),
    "embedding": (Embedding, "columns name digest center encoder version"),
    "features": (Features, "blocks shares"),
    "forest": (Forest, "trees blocks scaling n_labels n_features beam patience slack hasty"),
    "inversion": (Inversion, "vectors biases members candidates exclusive lead"),
    "kernel": (Kernel, "kind gamma degree coef0 dense_input"),
    "kernel_mmr": (KernelMMR, "weights inversion choices gap sweeps kernel support"),
    "label_tree": (LabelTree, "child_counts labels"),
    "labels": (Labels, "values form taxonomy indicator_type drops_ancestors"),
    "ledger": (Ledger, "keys starts numbers n_labels n_names"),
    "linear_mmr": (LinearMMR, "weights inversion choices gap sweeps"),
    "matrix_features": (MatrixFeatures, "width names counts scales"),
    "network": (Network, "weights biases"),
    "network_outputs": (Outputs, "width exclusive of_labels node_ids of_nodes implications"),
    "networks": (Networks, "members scaling outputs dropout"),
    "judge": (Judge, "weights"),
    "node_scorer": (NodeScorer, "nodes weights biases exclusive spelled_out joint sweeps"),
    "nodes": (Nodes, "parents paths own"),
    "number_column": (NumberColumn, "name center spread limit"),
    "outcomes": (Outcomes, "confidence right fallback_confidence fallback_right"),
    "precedents": (
        Precedents,
        "row_starts roles views posting_starts postings vectors vector_scales sum_lengths text_starts texts",
    ),
    "per_parent_scorer": (PerParentScorer, "tree choices beam n_labels n_features"),
    "reading": (Reading, "format label label_sep path_sep unlabelled drop_zero options"),
    "row_sample": (RowSample, "n_rows counts sample"),
    "rows": (Rows, "starts columns values width"),
    "scaling": (Scaling, "center row_length"),
    "schema": (Schema, "kinds width reading"),
    "second_stage": (SecondStage, "judge depth"),
    "set_rule": (SetRule, "threshold most may_be_empty"),
    "settings": (Settings, "estimator parameters"),
    "sparse_matrix": (SparseMatrix, "starts columns values width"),
    "stored_encoder": (StoredEncoder, "graph tokenizer prompt"),
    "text_column": (TextColumn, "name pairs shortest longest keys idf kind_lengths signs alphabet"),
    "vector_column": (VectorColumn, "name center length"),
}
