"""The promise on rows as they come, at a precision of 0.95 with the default preset.

    python benchmarks/promises.py DATA [PART ...]

DATA holds the tasks of accuracy.py, and `spending`, whose rows have the columns text and shop.
"""

import re
import warnings
from functools import cache

import numpy as np
from sklearn.metrics import roc_auc_score
from tasks import TextTask, as_lists, print_table, run_parts

from taxolearn import TextClassifier, read_examples

PRECISION = 0.95
COLUMNS = {"spending": ["text", "shop"], "mwpd": ["name", "description", "category_text", "url"]}
TASKS = "spending", "naics", "jobs", "banking77", "clinc150", "mwpd"


@cache
def rows(data, name, part):
    task = TextTask(data / name)
    return read_examples(
        task.file(part), text=COLUMNS.get(name, "text"), label="label", taxonomy=task.taxonomy
    )


@cache
def model_of(data, name):
    return TextClassifier(TextTask(data / name).taxonomy).fit(rows(data, name, "train"))


def share(value):
    return "" if value is None else f"{value:.1%}"


def accepted(data):
    def line(name):
        figures = model_of(data, name).evaluate(rows(data, name, "test"), precision=PRECISION).figures
        keys = "known_share", "accepted_share", "accepted_precision", "new_accepted_precision"
        found = (share(figures.get(key)) for key in keys)
        return name, f"{figures['accuracy']:.2%}", f"{figures['calibration_error']:.4f}", *found

    header = ["Task", "P@1", "Calibration error", "Known", "Accepted", "Their precision", "That of new texts"]
    print_table(header, map(line, TASKS), "Test rows")


def parents(data):
    def line(name, precision):
        model, test = model_of(data, name), rows(data, name, "test")
        decided, truth = model.decide(test.X, precision), as_lists(test.y)
        chosen = np.flatnonzero(decided.decision == "parent")
        right = [
            any(decided.predicted[row] in (x, *model.taxonomy_.ancestors(x)) for x in truth[row])
            for row in chosen[np.argsort(decided.confidence[chosen])]
        ]
        thirds = [share(part.mean()) if len(part) else "" for part in np.array_split(right, 3)]
        return name, precision, len(chosen), *thirds

    lines = (line(name, precision) for name in ("naics", "jobs") for precision in (PRECISION, 0.9))
    print_table(["Task", "Precision", "Parents", "Least sure third", "Middle", "Surest"], lines, "Parents")


def zipf_weights(n_texts):
    weights = 1 / np.arange(1, n_texts + 1)
    return weights / weights.sum()


def zipf(data):
    """5,000 rows to train on and 5,000 to answer, drawn from job titles. Each has a label of its title."""
    task, pool = TextTask(data / "jobs"), rows(data, "jobs", "train")
    texts, labels = np.array(pool.X["text"], object), as_lists(pool.y)

    def line(seed):
        rng = np.random.default_rng(seed)
        drawn = rng.permutation(len(texts))[rng.choice(len(texts), 10_000, p=zipf_weights(len(texts)))]
        y = np.array([rng.choice(labels[at]) for at in drawn], object)
        model = TextClassifier(task.taxonomy).fit(texts[drawn[:5000]], y[:5000])
        decided = model.decide(texts[drawn[5000:]], PRECISION)
        best, confidence = (table[:, 0] for table in model.predict_top_k(texts[drawn[5000:]], 1))
        right, taken = best == y[5000:], decided.decision == "accept"
        hindsight = max(
            np.mean(confidence >= least)
            for least in set(confidence)
            if right[confidence >= least].mean() >= PRECISION
        )
        known = np.isin(drawn[5000:], drawn[:5000]).mean()
        return seed, *map(share, (known, taken.mean(), right[taken].mean(), hindsight))

    header = ["Seed", "Known", "Accepted", "Their precision", "Accepted in hindsight"]
    print_table(header, map(line, range(5)), "A stream of job titles")


def streams(data):
    """10 worlds of Zipf texts, on some of which coders disagree. In each, 20 streams calibrate the model.

    A promise fails if the world's true precision is under the target for known texts, or for new ones.
    """
    pool = rows(data, "banking77", "train")
    # Two spellings of one text would count as known to the model, and as new here.
    distinct = np.unique([re.sub(r"\W", "", text.lower()) for text in pool.X["text"]], return_index=True)[1]
    failures = {"Trained": [], "Calibrated": []}
    for world in range(10):
        rng = np.random.default_rng(world)
        chosen = rng.permutation(distinct)[:6000]
        texts, true = np.array(pool.X["text"], object)[chosen], np.array(pool.y, object)[chosen]
        other, weights = rng.permutation(true), zipf_weights(len(texts)) ** 0.8
        slip = rng.choice(
            [0.005, 0.1, 0.4], len(texts), p=[0.8, 0.12, 0.08] if world % 2 else [0.93, 0.05, 0.02]
        )

        def draw(chances, n_rows, rng=rng, texts=texts, true=true, other=other, slip=slip):
            at = rng.choice(len(texts), n_rows, p=chances / chances.sum())
            return at, texts[at], np.where(rng.random(n_rows) < slip[at], other[at], true[at])

        trained, *training = draw(weights, 6000)
        known = np.isin(np.arange(len(texts)), trained)
        model = TextClassifier().fit(*training)
        for known_share in [None, *np.linspace(0, 0.95, 20)]:
            if known_share is not None:
                mix = np.where(
                    known, known_share / weights[known].sum(), (1 - known_share) / weights[~known].sum()
                )
                model.calibrate(*draw(weights * mix, 4000)[1:])
            with warnings.catch_warnings(action="ignore"):
                decided = model.decide(texts, PRECISION, ignore_drift=True)
            right = (1 - slip) * (decided.predicted == true) + slip * (decided.predicted == other)
            taken = weights * (decided.decision == "accept")
            failed = [(taken * (right - PRECISION))[group].sum() < 0 for group in (known, ~known)]
            shares = [taken[group].sum() / weights[group].sum() for group in (known, ~known)]
            failures["Trained" if known_share is None else "Calibrated"].append(
                [*failed, any(failed), *shares]
            )
    lines = (
        (name, len(found), *np.sum(found, axis=0)[:3].astype(int), *map(share, np.mean(found, axis=0)[3:]))
        for name, found in failures.items()
    )
    header = ["Model", "Streams", "Failed: known", "New", "Either", "Accepted: known", "New"]
    print_table(header, lines, "Seeded streams")


def decisions(model, X):
    """Whether drift was reported, and the share of the rows that got an answer."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        decided = model.decide(X, PRECISION)
    return any("Drift" in str(each.message) for each in caught), np.mean(decided.decision != "review")


def drift(data):
    """Each model gets the test texts of every other task, and 100 random batches of its own in each size."""

    def line(name):
        model, own, rng = model_of(data, name), rows(data, name, "test").X, np.random.default_rng(0)
        feeds = [next(iter(rows(data, other, "test").X.values())) for other in TASKS if other != name]
        reported, answered = zip(*(decisions(model, dict.fromkeys(own, feed)) for feed in feeds), strict=True)
        n_rows, alarms = len(next(iter(own.values()))), []
        for size in (50, 500, 2000):
            batches = (rng.permutation(n_rows)[:size] for _ in range(100 if size < 2000 else 20))
            found = [
                decisions(model, {k: [v[at] for at in rows] for k, v in own.items()})[0] for rows in batches
            ]
            alarms.append(f"{sum(found)} of {len(found)}")
        return name, f"{sum(reported)} of {len(feeds)}", share(max(answered)), *alarms

    header = [
        "Model",
        "Wrong feeds reported",
        "Most answered",
        "Own batches reported: 50 rows",
        "500",
        "2,000",
    ]
    print_table(header, map(line, TASKS), "Drift")


def names(data):
    """Models of the categories' names alone."""

    def line(name):
        test = rows(data, name, "test")
        model = TextClassifier(TextTask(data / name).taxonomy).fit([], [])
        best, confidence = (table[:, 0] for table in model.predict_top_k(next(iter(test.X.values())), 1))
        right = np.array([label in truth for label, truth in zip(best, as_lists(test.y), strict=True)])
        ranks = f"{roc_auc_score(right, confidence):.2f}"
        return name, share(right.mean()), share(confidence.mean()), share(np.median(confidence[right])), ranks

    header = ["Task", "P@1", "Mean confidence", "Median, of right answers", "Area under the ROC curve"]
    print_table(header, map(line, TASKS), "Names alone")


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (accepted, parents, zipf, streams, drift, names)})
