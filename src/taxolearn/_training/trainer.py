"""One trainer for any structure."""

from collections.abc import Sequence

from scipy import sparse

from taxolearn._core.shuffle import derive_seed
from taxolearn._packed.block import Blocks
from taxolearn._structure.label_tree import LabelTree, Task
from taxolearn._training.jobs import SolverSettings, block_jobs
from taxolearn._training.scheduling import run_block_jobs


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
    return Blocks.join(run_block_jobs(task, trees, jobs, settings, threads))
