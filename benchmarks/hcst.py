"""Learned trees under a budget: the tables and the figure of docs/learned-trees.md.

    python benchmarks/hcst.py DATA [PART]...

DATA holds the folders library, naics, jobs, lshtc and wordnet. Times are CPU times.
"""

import time
from functools import cache, partial
from itertools import combinations
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contenders import peak_megabytes
from matplotlib.figure import Figure
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import recall_score
from tasks import print_table, run_parts

from taxolearn import TreeClassifier, metrics, read_examples
from taxolearn._arrays.rows import as_rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders.budget import (
    Budget,
    TreeSelection,
    plain_treatments,
    treatments_by_shape,
)
from taxolearn._methods.tree.builders.confusions import confusions, held_out_guesses
from taxolearn._methods.tree.builders.engine import PRUNE, Engine
from taxolearn._methods.tree.builders.hcst import LearnabilityFilter, joint_size
from taxolearn._methods.tree.builders.ladder import ease, held_out_projection, sample
from taxolearn._methods.tree.builders.shapes import hcst_shaper, spectral_shaper
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.label_reading import read_labels
from taxolearn.baselines import ECOCClassifier, OneVsRestClassifier
from taxolearn.learnability import compare_partitions

HUNDREDS = ("hundred-1", "hundred-2", "hundred-3")
LIBRARY_ROWS = 8000
TREES = ("auto", "hcst", "hcst-greedy", "spectral", "kmeans")
FIGURE = Path(__file__).parent.parent / "docs" / "images" / "hcst-accuracy.png"


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


@cache
def examples(path):
    return read_examples(path)


@cache
def load(data, name):
    """Word TF-IDF. A 100-class set trains on its first 3/5 and tests on its last 1/5."""
    if name == "lshtc":
        train, test = (examples(data / name / f"{part}.txt.xz") for part in ("validation", "test"))
        seen = np.unique(train.X.indices)
        weigh = TfidfTransformer(sublinear_tf=True).fit(train.X[:, seen])
        return Split(weigh.transform(train.X[:, seen]), train.y, weigh.transform(test.X[:, seen]), test.y)
    if name in HUNDREDS:
        rows, classes = (
            examples(data / "library" / "train.csv.xz"),
            (data / "library" / f"{name}.txt").read_text(),
        )
        wanted = {(label,) for label in classes.split()}
        texts, y = zip(
            *((t, y[0]) for t, y in zip(rows.X["text"], rows.y, strict=True) if tuple(y) in wanted),
            strict=True,
        )
        train, test = slice(len(y) * 3 // 5), slice(len(y) * 4 // 5, None)
        parts = Split(texts[train], np.array(y[train]), texts[test], np.array(y[test]))
    else:
        train, test = (examples(data / name / f"{part}.csv.xz") for part in ("train", "test"))
        kept = slice(LIBRARY_ROWS if name == "library" else None)
        parts = Split(train.X["text"][kept], train.y[kept], test.X["text"], test.y)
    long_texts = name in (*HUNDREDS, "library")
    words = TfidfVectorizer(sublinear_tf=True, min_df=2 if long_texts else 1, dtype=np.float32)
    return parts._replace(X=words.fit_transform(parts.X), X_test=words.transform(parts.X_test))


def per_class(y, predicted):
    return 100 * recall_score(y, predicted, labels=np.unique(y), average="macro")


def accuracy(name, y, best):
    """The paper's mean over classes on its kind of set, and P@1 on the others."""
    return per_class(y, best[:, 0]) if name in HUNDREDS else 100 * metrics.precision_at_k(y, best)


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


@cache
def measured(data, name, method, budget, seed):
    """Accuracy and ratio on the test rows, seconds to fit, and microseconds a row."""
    make = ECOCClassifier if method == "ECOC" else partial(TreeClassifier, tree=method)
    split, model = load(data, name), make(budget=budget, random_state=seed)
    try:
        fitting = timed(model.fit, split.X, split.y)[1]
    except InputError as error:
        if "cannot be met" not in str(error):
            raise
        return (np.nan,) * 4
    ratio = model.complexity_ratio(split.X_test)
    (best, _), predicting = min(
        (timed(model.predict_top_k, split.X_test, 1) for _ in range(3)), key=itemgetter(1)
    )
    return accuracy(name, split.y_test, best), ratio, fitting, 1e6 * predicting / len(best)


def grid(measure, names, n_seeds):
    """Data sets by seeds by figures."""
    return np.array([[measure(name=name, seed=seed) for seed in range(n_seeds)] for name in names])


def spread(values):
    return f"{np.mean(values):.1f} ({np.std(values, ddof=1):.1f})"


def paper_table(data):
    def row(method, budget):
        runs = grid(partial(measured, data, method=method, budget=budget), HUNDREDS, 3)
        scores, ratios, seconds, microseconds = runs.transpose(2, 0, 1)
        cost = (
            f"{ratios.mean():.3f} ({ratios.max():.3f})",
            f"{np.median(seconds):.1f}",
            f"{np.median(microseconds):.0f}",
        )
        return method, *map(spread, scores), f"{scores.mean():.1f}", *cost

    methods = [
        ("flat", None),
        *((tree, 0.2) for tree in (*TREES, "ECOC")),
        ("ECOC", 0.5),
        ("hcst-paper", 0.2),
    ]
    header = ["Method", "Set 1", "Set 2", "Set 3", "Mean", "Ratio (highest)", "Fit, s", "µs a row"]
    print_table(header, (row(*method) for method in methods), "100 classes at budget 0.2, 3 seeds")


def curve(axes, data, names, budgets, n_seeds):
    """Draws one panel, and yields its rows."""

    def mean(method, budget):
        return grid(partial(measured, data, method=method, budget=budget), names, n_seeds).mean(axis=(0, 1))

    flat = mean("flat", None)
    axes.axhline(flat[0], color="black", linestyle="--", linewidth=1, label="flat (ratio 1)")
    yield "flat", *[f"{flat[0]:.1f}"] * len(budgets), f"{flat[2]:.1f}", f"{flat[3]:.1f}"
    for method, marker in zip((*TREES, "ECOC"), "ov^Dxs", strict=True):
        runs = np.array([mean(method, budget) for budget in budgets])
        axes.plot(
            runs[:, 1], runs[:, 0], marker=marker, markersize=4, label=method, zorder=2 + (method == "auto")
        )
        cells = (f"{score:.1f} ({ratio:.3f})" if ratio > 0 else "not met" for score, ratio in runs[:, :2])
        yield method, *cells, *(f"{time:.1f}" for time in runs[1, 2:])


def curves(data):
    panels = {"100 classes": (HUNDREDS, (0.16, 0.2, 0.3, 0.5), 2)}
    panels |= {name: ([name], (0.03, 0.05, 0.15), 1) for name in ("naics", "jobs", "lshtc", "library")}
    figure = Figure(figsize=(8, 9), layout="constrained")
    *places, legend = figure.subplots(3, 2).flat
    for axes, (title, (names, budgets, n_seeds)) in zip(places, panels.items(), strict=True):
        header = ["Method", *map(str, budgets), f"Fit at {budgets[1]}, s", "µs a row"]
        print_table(
            header, curve(axes, data, names, budgets, n_seeds), f"{title}: accuracy (ratio) by budget"
        )
        measure = "Mean per-class accuracy" if names == HUNDREDS else "P@1"
        axes.set(title=title, xlabel="Complexity ratio on test rows", ylabel=f"{measure} (%)")
    legend.axis("off")
    legend.legend(*places[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(FIGURE, dpi=100)


def task_and_engine(split, seed, beam=0):
    task = Task(as_rows(split.X), read_labels(split.y, None)[1], np.ones(len(split.y), np.float32))
    return task, Engine(SolverSettings(1.0, PRUNE, 1.0), seed, 1, beam)


def forest_figures(forest, name, split):
    X, labels = as_rows(split.X_test), read_labels(split.y, None)[0]
    best = labels.named(forest.top_k(X, 1)[0])
    return accuracy(name, split.y_test, best), forest.costs(X).mean() / len(labels)


@cache
def variant(data, name, seed, *, treated=True, beam=0, window=0, recode=True, spectral=False):
    """A tree with settings that the estimator does not offer. A window of 0 is no filter."""
    split = load(data, name)
    task, engine = task_and_engine(split, seed, beam)
    graph = confusions(task, guesses := held_out_guesses(task, engine))
    if window >= task.n_labels**2:
        graph = sparse.csr_array(graph + 1e-9 * (1 - np.eye(task.n_labels)))
    judge = LearnabilityFilter(task, engine, window=window, recode=recode) if window else None
    treat = partial(treatments_by_shape, lambda: guesses, levels=True) if treated else plain_treatments
    contest = TreeSelection(task, engine, treat, Budget(0.2 if name in HUNDREDS else 0.05, beam == 1, True))
    shaper = spectral_shaper(graph, engine) if spectral else hcst_shaper(task, graph, joint_size, judge)
    return forest_figures(contest.winner([[shaper]]), name, split)


def variants(data):
    settings = {
        "No filter, plain training, greedy descent": {"treated": False, "beam": 1},
        "No filter, plain training": {"treated": False},
        "No filter": {},
        "Filter on 4 pairs, fixed code": {"window": 4, "recode": False},
        "Filter on 4 pairs, recoded": {"window": 4},
        "Filter on every pair, fixed code": {"window": 100**2, "recode": False},
        "The spectral tree, with hard negatives": {"spectral": True},
    }

    def cell(options, names):
        if options.get("window", 0) > 4 and names != HUNDREDS:
            return "too slow"
        return spread(grid(partial(variant, data, **options), names, 3)[..., 0].mean(axis=0))

    rows = ((title, cell(each, HUNDREDS), cell(each, ["naics"])) for title, each in settings.items())
    print_table(["HCST", "100 classes at 0.2", "naics at 0.05"], rows, "The parts of HCST, 3 seeds")


def skeleton(data, root, below, name, seed):
    """Labels placed at random, with the paper's training and greedy descent."""

    def grown(labels, fanout):
        if len(labels) <= fanout:
            return labels.tolist()
        return [grown(part, below) for part in np.array_split(labels, fanout)]

    task, engine = task_and_engine(split := load(data, name), seed, beam=1)
    tree = LabelTree.from_nested(grown(np.random.default_rng(seed).permutation(task.n_labels), root))
    return forest_figures(engine.fit(task, [tree]), name, split)


def structures(data):
    """A has a binary root over k-ary subtrees, and B the reverse."""

    def cells(root, below):
        runs = grid(partial(skeleton, data, root, below), HUNDREDS, 3)
        return f"{runs[..., 1].mean():.3f}", spread(runs[..., 0].mean(axis=0))

    rows = ((a, *cells(2, a), b, *cells(b, 2)) for a, b in ((7, 10), (17, 16), (50, 50)))
    header = ["A: k", "A: ratio", "A: accuracy", "B: k", "B: ratio", "B: accuracy"]
    print_table(header, rows, "Structures A and B, the three sets, 3 placements")


def confusion_graph(task, engine):
    return confusions(task, held_out_guesses(task, engine))


def pair_ease(measure, split, pairs, seed):
    task, engine = task_and_engine(split, seed)
    if measure == "Confusions":
        graph = confusion_graph(task, engine)
        return [-graph[pair] for pair in pairs]
    priorities = np.random.default_rng(seed).random(task.X.n_rows)
    rows = [sample(np.flatnonzero(task.Y.indices == label), priorities) for label in range(task.n_labels)]
    if measure == "Ladder, raw features":
        return [raw_ease(split.X, rows[one], rows[other]) for one, other in pairs]
    points = held_out_projection(task, [[label] for label in range(task.n_labels)], engine)
    return [ease(points, rows[one], rows[other]) for one, other in pairs]


def raw_ease(X, left, right):
    both = X[np.concatenate([left, right])]
    return ease(both[:, np.unique(both.indices)].toarray(), *np.split(np.arange(both.shape[0]), [len(left)]))


def steadiness(data):
    """On the most confused pairs of classes, which are the kind that a builder asks about."""
    split = load(data, HUNDREDS[0])
    graph, classes = sparse.triu(confusion_graph(*task_and_engine(split, 100))).tocoo(), np.unique(split.y)
    pairs = [(graph.row[at], graph.col[at]) for at in np.argsort(-graph.data)[:60]]
    truth = [routing_accuracy(split, classes[list(pair), None]) for pair in pairs]

    def row(measure):
        runs = [pair_ease(measure, split, pairs, seed) for seed in range(3)]
        between = np.mean([stats.spearmanr(*two).statistic for two in combinations(runs, 2)])
        foretelling = np.mean([stats.spearmanr(run, truth).statistic for run in runs])
        return measure, f"{between:.2f}", f"{foretelling:.2f}"

    rows = map(row, ("Ladder, ECOC projection", "Ladder, raw features", "Confusions"))
    header = ["Measure", "Between seeds", "With the pair's test accuracy"]
    print_table(header, rows, "Rank correlation over the 60 most confused pairs of set 1, 3 seeds")


def routing_accuracy(split, groups):
    """Of a linear classifier that tells these groups of classes apart."""
    numbers = {label: number for number, group in enumerate(groups) for label in group}
    y, y_test = (np.array([numbers.get(label, -1) for label in side]) for side in (split.y, split.y_test))
    model = OneVsRestClassifier(class_weight="balanced").fit(split.X[y >= 0], y[y >= 0])
    return per_class(y_test[y_test >= 0], model.predict(split.X_test[y_test >= 0]))


def partitions(data):
    split = load(data, HUNDREDS[0])
    classes = np.unique(split.y)
    found = {"Random": np.array_split(np.random.default_rng(0).permutation(classes), 6)}
    found["Runs of neighbouring codes"] = np.array_split(classes, 6)
    for name in ("kmeans", "spectral"):
        tree = TreeClassifier(tree=name, budget=0.2).fit(split.X, split.y).learned_tree()
        found[name] = [sorted({root, *tree.descendants(root)} & set(classes)) for root in tree.roots]
    scores = np.array(
        [compare_partitions(split.X, split.y, found.values(), random_state=s) for s in range(3)]
    )
    rows = (
        (name, f"{score.mean():.2f} ({score.std(ddof=1):.2f})", f"{routing_accuracy(split, groups):.1f}")
        for (name, groups), score in zip(found.items(), scores.T, strict=True)
    )
    header = ["Partition", "Learnability, 3 seeds", "Test accuracy of routing"]
    print_table(header, rows, "Partitions of set 1 into 6 groups")


def wordnet(data):
    score, ratio, seconds, _ = measured(data, "wordnet", "hcst", 0.05, 0)
    row = f"{score:.1f}", f"{ratio:.3f}", f"{seconds:.0f}", f"{peak_megabytes():,.0f}"
    print_table(["P@1", "Ratio", "Seconds", "Peak MB"], [row], "hcst on wordnet at budget 0.05")


PARTS = {
    "wordnet": wordnet,  # first, since it reports the peak memory of the process
    "table": paper_table,
    "curves": curves,
    "variants": variants,
    "structures": structures,
    "steadiness": steadiness,
    "partitions": partitions,
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
