"""Training from files, whose rows stay on a cluster's workers where they can."""

from collections.abc import Sequence
from functools import partial

from taxolearn._cluster.client import run_on_cluster
from taxolearn._cluster.reading import read_sharded
from taxolearn._data.options import DataOptions, ExampleKeywords
from taxolearn._io.examples import Examples, expected_headings, read_examples
from taxolearn._io.opening import open_rows
from taxolearn._io.table import Table
from taxolearn._methods.tree.learner import TreeLearner
from taxolearn._model.model import Model
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.partitions import Partition, is_partitioned, partitions
from taxolearn._runtime.progress import log
from taxolearn._runtime.workers import CLUSTER
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.presets import preset_named
from taxolearn._workflows.train import train

_SHARDED_TREES = "auto", "kmeans", "taxonomy", "flat"


def train_on_files(plan: Plan, source: Place, reading: ExampleKeywords, threads: int) -> Model:
    """Read labelled files and train on them. On a cluster, the rows stay on the workers where they can."""
    if (cluster := CLUSTER.get()) and is_partitioned(source):
        if _trains_on_shards(plan) and _holds_tables(source, reading):
            files = list(map(Partition.of, partitions(source)))
            return run_on_cluster(cluster, partial(_train_on_shards, plan, str(source), files, reading))
        log.info(
            "This machine holds all the rows: workers keep only tables, for the usual trees with no encoder."
        )
    return _train_on_examples(plan, read_examples(source, taxonomy=plan.taxonomy, **reading), threads)


def _trains_on_shards(plan: Plan) -> bool:
    """Tell whether a plan can be trained while the rows stay spread over a cluster's workers."""
    learner = plan.learner
    is_usual = isinstance(learner, TreeLearner) and learner.tree in _SHARDED_TREES and learner.budget is None
    return is_usual and not (plan.encoder or plan.fine_tune or preset_named(plan.preset).pretrained)


def _holds_tables(source: Place, reading: ExampleKeywords) -> bool:
    """Tell whether the files are tables, not matrices. A file with other columns is refused."""
    options = DataOptions(**DataOptions.among(reading))
    headings = expected_headings(reading.get("text"), reading.get("features"), reading.get("label"))
    with open_rows(source, options, headings, None) as opened:
        return isinstance(opened, Table)


def _train_on_shards(
    plan: Plan, name: str, files: Sequence[Partition], reading: ExampleKeywords, threads: int
) -> Model:
    """Have the cluster's workers read the files, and train on the rows where they lie."""
    cluster = CLUSTER.get()
    assert cluster
    return _train_on_examples(
        plan, read_sharded(cluster, name, files, {**reading, "taxonomy": plan.taxonomy}), threads
    )


def _train_on_examples(plan: Plan, examples: Examples, threads: int) -> Model:
    """Log what was read, and train on it."""
    log.info(examples.summary)
    plan, corpus = plan.read(examples, None)
    del examples  # its labels are an object for each row
    return train(plan, corpus, threads)
