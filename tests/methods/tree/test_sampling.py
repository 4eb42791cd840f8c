import numpy as np
import pytest
from scipy import sparse
from support import topic_matrix

from taxolearn import TreeClassifier
from taxolearn._arrays.rows import Rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.label_tree import flat_tree
from taxolearn._methods.tree.training import trainer
from taxolearn._methods.tree.training.jobs import block_jobs


def test_a_sample_keeps_rare_labels_and_each_labels_weight(monkeypatch):
    monkeypatch.setattr(trainer, "_MOST_ENTRIES", 3010)
    sizes = [10, 5000, 20_000, 8000]  # the last have no label
    labels = np.repeat(np.arange(4), sizes)
    Y = sparse.csr_array(labels[:, None] == np.arange(3))
    task = Task(Rows.dense(np.ones((len(labels), 1))), Y, np.ones(len(labels), np.float32))
    job = trainer.within_bounds(*block_jobs(task, flat_tree(3), 0), task)
    assert np.bincount(labels[job.rows]) == pytest.approx([10, 1000, 1000, 1000], rel=0.09)
    assert np.bincount(labels[job.rows], job.multiples) == pytest.approx(sizes, rel=0.09)
    assert job.positive_rows.tolist() == job.rows[labels[job.rows] < 3].tolist()


def test_sampled_blocks_learn_nearly_as_well(monkeypatch):
    (X, y), test = topic_matrix(4000, noise=0.1), topic_matrix(1000, noise=0.1, seed=1)
    whole = TreeClassifier().fit(X, y)
    monkeypatch.setattr(trainer, "_MOST_ENTRIES", X.nnz // 4)
    sampled = TreeClassifier().fit(X, y)
    assert (sampled.predict_proba(test[0]) != whole.predict_proba(test[0])).any()
    assert sampled.score(*test) > whole.score(*test) - 0.02
