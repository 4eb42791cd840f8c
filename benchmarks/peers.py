"""taxolearn beside PECOS, Omikuji, napkinXC and fastText, from one run.

    python benchmarks/peers.py [DATA] [--tasks NAME ...] [--plot FILE.png]

DATA holds a folder for each task, with train.csv, test.csv and perhaps taxonomy.csv; without it, the demo's
data is used. The peers are installed into an environment of their own, because PECOS needs NumPy 1.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
from contenders import CONTENDERS
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from tasks import as_lists, find_tasks, print_table

from taxolearn._taxonomy.labels import indicator_of_ids

HERE = Path(__file__).parent
PEERS = [
    "numpy==1.26.4",
    "scipy==1.13.1",
    "scikit-learn==1.9.1",
    "napkinxc==0.7.2",
    "omikuji==0.5.2",
    "fasttext-wheel==0.9.2",
]
ONE_TREE_PEERS = ("PECOS", "Omikuji", "napkinXC")
MANY_ROWS, MANY_LABELS, DENSE_WIDTH = 80_000, 20_000, 256
COLUMNS = {
    "accuracy": ("P@1", ".1f"),
    "fit": ("Fit, s", ".3g"),
    "row": ("µs a row", ",.1f"),
    "query": ("One query, µs", ",.0f"),
    "memory": ("Peak MB", ",.0f"),
    "size": ("Model MB", ",.1f"),
}


def peers_python(folder):
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS], check=True)
        # PECOS declares PyTorch, which its XR-Linear does not use.
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "libpecos==1.2.8"], check=True)
        (folder / "ready").touch()
    return python


def write_task(task, folder, dense):
    """The same word TF-IDF matrix for every library; if `dense`, its leading singular vectors."""
    folder.mkdir()
    (texts, labels), (test_texts, test_labels) = task.rows("train"), task.rows("test")
    classes = sorted({label for row in as_lists(labels) for label in row})
    numbers = {label: at for at, label in enumerate(classes)}
    words = TfidfVectorizer(sublinear_tf=True, min_df=2 if len(texts) > MANY_ROWS else 1, dtype=np.float32)
    X, X_test = words.fit_transform(texts).sorted_indices(), words.transform(test_texts).sorted_indices()
    Y, Y_test = (
        indicator_of_ids(as_lists(y), numbers).astype(np.float32).sorted_indices()
        for y in (labels, test_labels)
    )
    if dense:
        svd = TruncatedSVD(DENSE_WIDTH, random_state=0).fit(X)
        X, X_test = (np.ascontiguousarray(normalize(svd.transform(part))) for part in (X, X_test))
    for name, matrix in {"X": X, "X_test": X_test, "Y": Y, "Y_test": Y_test}.items():
        if sparse.issparse(matrix):
            sparse.save_npz(folder / f"{name}.npz", sparse.csr_matrix(matrix), compressed=False)
        else:
            np.save(folder / f"{name}.npy", matrix)
    for name, value in {"classes": classes, "X": texts, "Y": labels, "X_test": test_texts}.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    if task.taxonomy:
        task.taxonomy.write(folder / "taxonomy.json")
    # Omikuji refuses a row with no label or no feature.
    usable = (np.diff(Y.indptr) > 0) & (np.diff(sparse.csr_matrix(X).indptr) > 0)
    with (folder / "train.xc").open("wb") as file:
        file.write(f"{usable.sum()} {X.shape[1]} {len(classes)}\n".encode())
        dump_svmlight_file(sparse.csr_matrix(X[usable]), Y[usable], file, multilabel=True)
    return len(classes)


def measure(python, name, folder, seed):
    figures = {}
    for step in ("fit", "predict"):
        threads = {"OMP_NUM_THREADS": "2" if step == "fit" else "1"}
        command = [python, HERE / "contenders.py", step, name, folder, str(seed)]
        done = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed to {step}:\n{done.stderr[-2000:]}")
        figures |= json.loads((folder / "figures.json").read_text())
    model = folder / "model"
    shutil.rmtree(model) if model.is_dir() else model.unlink()
    return figures


def run_task(task, folder, dense, python, options):
    """Mean accuracy over the seeds, and the median of all else."""
    n_labels, results = write_task(task, folder, dense), {}
    for name in options.only or [name for name in CONTENDERS if "text" not in name]:
        ours = name.startswith("taxolearn")
        if ("text" in name and dense) or (name == "napkinXC" and n_labels > MANY_LABELS):
            continue
        slow = not ours and (n_labels > MANY_LABELS or name not in ONE_TREE_PEERS)
        runs = [
            measure(sys.executable if ours else python, name, folder, seed)
            for seed in range(1 if slow else options.seeds)
        ]
        results[name] = {
            key: (np.mean if key == "accuracy" else np.median)([run[key] for run in runs]) for key in COLUMNS
        }
        yield name, results[name]


def speed_ups(results, key):
    return {
        task: min(own[peer][key] for peer in ONE_TREE_PEERS if peer in own) / own["taxolearn"][key]
        for task, own in results.items()
    }


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.9), layout="constrained")
    colours = {"taxolearn": "#0b6e99", "PECOS": "#e69f00", "Omikuji": "#8a8a8a", "napkinXC": "#c9c9c9"}
    titles = {"fit": "Seconds to fit, 2 threads", "row": "Microseconds a row, top 5", "accuracy": "P@1, %"}
    for axes, (key, title) in zip(figure.subplots(1, 3, sharey=True), titles.items(), strict=True):
        for name, colour in colours.items():
            values = [own[name][key] if name in own else np.nan for own in results.values()]
            axes.plot(
                values, list(results), "o", color=colour, label=name, zorder=3 if name == "taxolearn" else 2
            )
        axes.set(title=title, xscale="linear" if key == "accuracy" else "log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(axis="y", color="#eee")
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, help="by default, those that take a matrix")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--environment", type=Path, default=HERE / ".venv-peers")
    options = parser.parse_args()
    python, results = peers_python(options.environment), {}

    def rows(scratch):
        tasks = find_tasks(options.data, scratch, options.tasks)
        for task, dense in [*((task, False) for task in tasks), (tasks[0], True)]:
            title = task.name + ", dense" * dense
            folder = scratch / f"task-{len(results)}"
            for name, figures in run_task(task, folder, dense, python, options):
                results.setdefault(title, {})[name] = figures
                yield [title, name, *(format(figures[key], form) for key, (_, form) in COLUMNS.items())]

    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Task", "Library", *(title for title, _ in COLUMNS.values())], rows(Path(scratch)))
    if not options.only or {"taxolearn", *ONE_TREE_PEERS} <= set(options.only):
        lines = []
        for title, key in (("Fit", "fit"), ("Top 5", "row")):
            ratios = speed_ups(results, key)
            mean = np.exp(np.mean(np.log(list(ratios.values())[:-1])))
            lines.append([title, *(f"{ratio:.1f}×" for ratio in (*ratios.values(), mean))])
        print_table(["Against the fastest peer", *results, "Geometric mean, sparse"], lines)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
