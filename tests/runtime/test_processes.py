"""Threads, forks, signals and locked-down installations."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core import caching
from scipy import sparse
from support import topic_texts

from taxolearn import TextClassifier
from taxolearn._arrays.rows import as_rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.label_tree import flat_tree
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._methods.tree.training.trainer import train_trees
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import run_jobs

TEXTS, LABELS = topic_texts(3000)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def fit_and_predict(_=None):
    return TextClassifier(calibrated=False, n_jobs=2).fit(TEXTS, LABELS).predict(TEXTS).tolist()


def test_many_threads_share_a_model():
    model = TextClassifier(calibrated=False).fit(TEXTS, LABELS)
    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(lambda text: model.predict_top_k([text], 3)[1][0], TEXTS[:600]))
    np.testing.assert_array_equal(scores, model.predict_top_k(TEXTS[:600], 3)[1])


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_fork():
    expected = fit_and_predict()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(fit_and_predict() != expected)
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


@posix_only
def test_ctrl_c_stops_the_workers_of_a_fit_that_would_never_end(interruptible):
    rng = np.random.default_rng(0)
    task = Task(
        as_rows(rng.random((500, 5))),
        sparse.csr_array(rng.random((500, 300)) < 0.5),
        np.ones(500, np.float32),
    )
    train_trees(task, [flat_tree(300)], SolverSettings(1.0, 0.0, 1.0), 0, 2)  # leaves nothing to compile
    endless = SolverSettings(1.0, 0.0, 1.0, tolerance=-1.0, max_epochs=2**60)
    before = set(threading.enumerate())
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        train_trees(task, [flat_tree(300)], endless, 0, 2)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_a_failed_job_fails_the_run():
    with pytest.raises(ZeroDivisionError):
        run_jobs(lambda number: 1 / number, [2, 0, 1], 2)


def test_a_kernel_runs_where_no_folder_is_writable(monkeypatch):
    def refuse(_locator):
        raise PermissionError

    def double(number):
        return 2 * number

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(double)(4) == 8


def test_help_imports_nothing_heavy():
    code = "import sys, taxolearn._cli; print({'numpy', 'numba', 'rich', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
