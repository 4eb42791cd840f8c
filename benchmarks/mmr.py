"""Rebuild the maximum margin regression paper's tables, and measure the method's time and memory.

    python benchmarks/mmr.py DATA [PART ...]

DATA holds the folders wipo, reuters, naics and wordnet. Settings are chosen on training rows only.
Times are CPU times.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from contenders import peak_megabytes
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC
from tasks import print_table, run_parts
from threadpoolctl import threadpool_limits

from taxolearn import MMRClassifier, Taxonomy, TextClassifier, TreeClassifier, metrics, read_examples
from taxolearn.baselines import HM3, HRLS, HSVM, PerNodeSVM

PAPER = {
    "reuters": {
        "SVM": "32.9 / 0.61 / 94.6 / 58.4 / 72.2",
        "H-SVM": "29.8 / 0.57 / 92.3 / 63.4 / 75.1",
        "H-RLS": "28.1 / 0.55 / 91.5 / 65.4 / 76.3",
        "H-M³, l_Δ": "27.1 / 0.58 / 91.0 / 64.1 / 75.2",
        "H-M³, l_H̃": "27.9 / 0.59 / 85.4 / 68.3 / 75.9",
        "MMR, linear": "27.8 / 0.71 / 82.7 / 60.4 / 69.8",
        "MMR, polynomial": "26.4 / 0.70 / 85.2 / 59.1 / 69.8",
    },
    "wipo": {
        "SVM": "87.2 / 1.84 / 93.1 / 58.2 / 71.6",
        "H-SVM": "76.2 / 1.74 / 90.3 / 63.3 / 74.4",
        "H-RLS": "72.1 / 1.69 / 88.5 / 66.4 / 75.9",
        "H-M³, l_Δ": "70.9 / 1.67 / 90.3 / 65.3 / 75.8",
        "H-M³, l_H̃": "65.0 / 1.73 / 84.1 / 70.6 / 76.7",
        "MMR, linear": "47.1 / 1.77 / 77.8 / 77.8 / 77.8",
    },
}
PAPER_SECONDS = {"reuters": 2.8, "wipo": 1.9}
AUTOMATIC = dict.fromkeys(("C", "r", "q", "center", "normalize"), "auto")


class FlatSVM(BaseEstimator):
    """One class for each label or label set. The best score wins."""

    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y):
        self.answers_, numbers = np.unique(np.fromiter(map(as_answer, y), object), return_inverse=True)
        self.svm_ = LinearSVC(C=self.C, random_state=0).fit(X, numbers)
        return self

    def predict(self, X):
        return [list(answer) for answer in self.answers_[self.svm_.predict(X)]]


def as_answer(labels):
    return (labels,) if isinstance(labels, str) else tuple(sorted(labels))


def feature_task(folder):
    taxonomy = Taxonomy.read(folder / "hierarchy.txt")
    train = read_examples(folder / "train.svm.xz", taxonomy=taxonomy)
    return taxonomy, train, read_examples(folder / "test.svm.xz", taxonomy=taxonomy, schema=train.schema)


def text_task(folder):
    taxonomy = Taxonomy.read(folder / "taxonomy.csv")
    parts = (read_examples(folder / f"{part}.csv.xz", taxonomy=taxonomy) for part in ("train", "test"))
    return taxonomy, *parts


def word_matrix(examples):
    return TfidfVectorizer(sublinear_tf=True).fit_transform(examples.X["text"])


def seconds(estimator, X, y, runs=3):
    """The best of a few fits, after a small one that loads the compiled code."""
    clone(estimator).fit(X[::20], y[::20])
    times = []
    while len(times) < runs and sum(times) < 2:
        start = time.process_time()
        clone(estimator).fit(X, y)
        times.append(time.process_time() - start)
    return min(times)


def accuracy(data):
    header = ["Method", "l_0/1", "l_Δ", "P", "R", "F1", "The paper's five", "Chosen"]
    for name in PAPER:
        print_table(header, accuracy_rows(name, *feature_task(data / name)), f"Table 1: {name}")


def accuracy_rows(name, taxonomy, train, test):
    # Given every node on a path as a label, a method may stop anywhere, as the paper's rivals do.
    paths = [sorted({node for label in as_answer(y) for node in taxonomy.path(label)}) for y in train.y]
    costs = {"C": [0.3, 1, 3, 10]}
    polynomials = {"degree": [2, 3], "coef0": [0, 0.1, 1], "C": [0.3, 1]}
    methods = {
        "SVM": (PerNodeSVM(taxonomy), costs, paths),
        "H-SVM": (HSVM(taxonomy), costs, paths),
        "H-RLS": (HRLS(taxonomy), {"alpha": [0.03, 0.1, 0.3, 1]}, paths),
        "H-M³, l_Δ": (HM3(taxonomy), costs, paths),
        "H-M³, l_H̃": (HM3(taxonomy, loss="hierarchical"), costs, paths),
        "H-M³, l_Δ, tuned `miss_cost`": (HM3(taxonomy), costs | {"miss_cost": [1, 1.5, 2, 3]}, paths),
        "MMR, linear": (MMRClassifier(taxonomy, **AUTOMATIC), None, train.y),
        "MMR, polynomial": (MMRClassifier(taxonomy, "poly"), polynomials, train.y),
        "Flat SVM that must choose": (FlatSVM(), costs, train.y),
        "TreeClassifier": (TreeClassifier(taxonomy), costs, train.y),
    }

    def merit(model, X, y):
        return -metrics.zero_one_loss(y, model.predict(X), taxonomy=taxonomy)

    for method, (model, grid, y) in methods.items():
        if grid:
            model = GridSearchCV(model, grid, scoring=merit, cv=KFold(3, shuffle=True, random_state=0))
        predicted = model.fit(train.X, y).predict(test.X)
        chosen = model.best_params_ if grid else model.chosen_
        shares = metrics.microlabel_precision, metrics.microlabel_recall, metrics.microlabel_f1
        yield (
            method,
            f"{100 * metrics.zero_one_loss(test.y, predicted, taxonomy=taxonomy):.1f}",
            f"{metrics.symmetric_difference_loss(test.y, predicted, taxonomy=taxonomy):.2f}",
            *(f"{100 * share(test.y, predicted, taxonomy=taxonomy):.1f}" for share in shares),
            PAPER[name].get(method, ""),
            ", ".join(f"{key}={value}" for key, value in chosen.items()),
        )


def times(data):
    rows = []
    for name, published in PAPER_SECONDS.items():
        taxonomy, train, _ = feature_task(data / name)
        models = (
            MMRClassifier(taxonomy),
            MMRClassifier(taxonomy, **AUTOMATIC),
            PerNodeSVM(taxonomy),
            HM3(taxonomy),
        )
        rows.append([name, published, *(f"{seconds(model, train.X, train.y):.3f}" for model in models)])
    header = ["Data", "The paper's MMR", "MMR", "MMR, choosing its settings", "SVM", "H-M³"]
    print_table(header, rows, "Table 2: seconds to fit")


def two_classes(taxonomy, y):
    """A binary task on the same rows: the first half of the labels in order, or having no label."""
    paths = [min(map(taxonomy.path, as_answer(labels)), default=()) for labels in y]
    middle = sorted(paths)[len(paths) // 2]
    return np.array([path <= middle for path in paths])


def dense_task(n_rows):
    X, y = make_classification(n_rows, 100, n_informative=30, n_classes=100, class_sep=2, random_state=0)
    taxonomy = Taxonomy.from_edges((f"group {label // 10}", label) for label in range(100))
    return taxonomy, X, list(map(str, y))


def kernel_cost(data):
    tasks = {}
    for name in PAPER:
        taxonomy, train, _ = feature_task(data / name)
        tasks[name] = taxonomy, train.X.toarray() if name == "wipo" else train.X, train.y
    taxonomy, train, _ = text_task(data / "naics")
    tasks["naics"] = taxonomy, word_matrix(train), train.y
    tasks["made-up, dense"] = dense_task(10_000)
    rows = []
    for name, (taxonomy, X, y) in tasks.items():
        for kernel in ("rbf", "poly"):
            shared = {"kernel": kernel, "degree": 2, "coef0": 1.0, "cache_size": 800}
            shared["gamma"] = X.shape[0] / (X**2 if isinstance(X, np.ndarray) else X.power(2)).sum()
            ours = seconds(MMRClassifier(taxonomy, **shared), X, y)
            theirs = seconds(SVC(**shared), X, two_classes(taxonomy, y))
            sizes = f"{X.shape[0]:,}", f"{len(set(map(as_answer, y))):,}"
            rows.append([name, *sizes, kernel, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"])
    header = ["Data", "Rows", "MMR's classes", "Kernel", "MMR", "Binary SVC", "Ratio"]
    print_table(header, rows, "Two-class complexity with a kernel: seconds to fit")


def linear_cost(data):
    """The same rows, labelled at each level of NAICS. Each class hangs from its sector, to fix the depth."""
    taxonomy, train, _ = text_task(data / "naics")
    X, paths = word_matrix(train), [taxonomy.path(label) for label in train.y]
    counts, lines = [], {"MMR, q = 0": [], "MMR, q = 0.5": [], "One-vs-rest LinearSVC": []}
    for level in range(min(map(len, paths))):
        y = [path[level] for path in paths]
        shallow = Taxonomy.from_edges((f"sector {path[0]}", path[level]) for path in paths)
        models = MMRClassifier(shallow), MMRClassifier(shallow, q=0.5), OneVsRestClassifier(LinearSVC())
        counts.append(len(set(y)))
        for line, model in zip(lines.values(), models, strict=True):
            line.append(seconds(model, X, y, runs=5))
    rows = [[name, *(f"{t:.3f}" for t in line), f"{line[-1] / line[0]:.1f}×"] for name, line in lines.items()]
    print_table(
        ["Classes", *map(str, counts), "Growth"], rows, "Two-class complexity, linear: seconds to fit"
    )


def short_texts(data):
    """The first row is what `train --method mmr` makes, and the last what plain `train` does."""
    taxonomy, train, test = text_task(data / "naics")
    mmr = MMRClassifier(**AUTOMATIC)
    methods = {
        "MMR": {"estimator": mmr},
        "MMR and the second stage": {"estimator": mmr, "second_stage": True},
        "The default trees": {"second_stage": False},
        "The default trees and the second stage": {},
    }

    def row(method):
        model, start = TextClassifier(taxonomy, **methods[method]), time.process_time()
        model.fit(train.X, train.y)
        fitting = time.process_time() - start
        return method, f"{100 * model.score(test.X, test.y):.1f}", f"{fitting:.0f}"

    print_table(["Method", "Accuracy", "Seconds"], map(row, methods), "naics, inside TextClassifier")


def wordnet_on_words(data):
    taxonomy, train, test = text_task(data / "wordnet")
    words = TfidfVectorizer(sublinear_tf=True)
    model = MMRClassifier(taxonomy, r=-0.001, q=0.25, center=False)
    return model.fit(words.fit_transform(train.X["text"]), train.y).score(
        words.transform(test.X["text"]), test.y
    )


def large_kernel(_data):
    taxonomy, X, y = dense_task(52_000)
    return MMRClassifier(taxonomy, "rbf").fit(X[:50_000], y[:50_000]).score(X[50_000:], y[50_000:])


def with_peak(job, data):
    score = job(data)
    return f"{peak_megabytes() / 1000:.2f}", f"{100 * score:.1f}"


def memory(data):
    jobs = {
        "wordnet, linear, r = -0.001, q = 0.25, word TF-IDF": wordnet_on_words,
        "50,000 made-up dense rows, 100 features, 100 classes, RBF": large_kernel,
    }
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = ([name, *pool.submit(with_peak, job, data).result()] for name, job in jobs.items())
        print_table(["Task", "GB", "Accuracy"], rows, "Peak memory of a process that fits and predicts")


PARTS = {
    "memory": memory,
    "accuracy": accuracy,
    "text": short_texts,
    "times": times,
    "kernel": kernel_cost,
    "linear": linear_cost,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        run_parts(__doc__, PARTS)
