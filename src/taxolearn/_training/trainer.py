"""One trainer for any structure."""

from collections.abc import Sequence

from scipy import sparse

from taxolearn._core.shuffle import derive_seed
from taxolearn._core.workers import run_jobs
from taxolearn._packed.block import Blocks
from taxolearn._structure.label_tree import LabelTree, Task
from taxolearn._training.jobs import SolverSettings, block_jobs, train_block


def train_trees(
    task: Task,
    trees: Sequence[LabelTree],
    settings: SolverSettings,
    seed: int,
    threads: int,
    suspects: sparse.csr_array | None = None,
) -> Blocks:
    jobs = [
        job
        for at, tree in enumerate(trees)
        for job in block_jobs(task, tree, derive_seed(seed, at), suspects)
    ]
    blocks = run_jobs(
        lambda job: train_block(task.X, task.weights, job, settings),
        jobs,
        threads,
        title="Training",
        sizes=[job.effort for job in jobs],
    )
    return Blocks.join(blocks)
