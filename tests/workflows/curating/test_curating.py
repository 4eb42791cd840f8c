from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity
from support import fit, grid_taxonomy, records, run, topic_matrix, topic_texts, write

from taxolearn import TextClassifier, TreeClassifier
from taxolearn._workflows.curate import _choose_covering, cosines

TEXTS, LABELS = topic_texts(600, noise=0.1)
SWAPPED = range(0, 600, 40)
SPOILED = [f"g{3 - int(x[1])}{x[2:]}" if row in SWAPPED else x for row, x in enumerate(LABELS)]


def test_swapped_labels_come_first_with_the_right_one_suggested():
    found = TextClassifier().suspects([*TEXTS, "leaf0x0w0 group0w0"], [*SPOILED, "alone"])
    right = [each for each in found[:20] if each.row in SWAPPED]
    assert len(right) >= 11
    assert all(each.label == SPOILED[each.row] for each in found)
    assert np.mean([each.suggested == LABELS[each.row] for each in right]) > 0.8
    nearest = right[0].why.split('"')[1]
    assert SPOILED[TEXTS.index(nearest)] == right[0].suggested


def test_suspects_among_label_sets_and_in_a_matrix():
    sets = [[x, LABELS[row]] if row in SWAPPED else [x] for row, x in enumerate(SPOILED)]
    found = TextClassifier().suspects(TEXTS, sets, n=20)
    assert sum(each.row in SWAPPED and each.label == SPOILED[each.row] for each in found) >= 7
    found = TreeClassifier().suspects(topic_matrix(600, noise=0.1)[0], SPOILED, n=20)
    assert sum(each.row in SWAPPED for each in found) >= 11


def test_the_suspects_command_keeps_the_inputs_columns(folder):
    grid_taxonomy(4, 5).write("codes.csv")
    write("rows.csv", why=range(600), Job=TEXTS, Code=SPOILED)
    line = "--text Job --label Code --taxonomy codes.csv -n 5"
    rows = records(run(f"suspects rows.csv {line}"))
    assert list(rows[0]) == ["input_why", "Job", "Code", "suggested", "suggested_name", "why", "line"]
    assert [int(row["input_why"]) % 40 for row in rows] == [0] * 5
    assert all(int(row["line"]) == int(row["input_why"]) + 2 for row in rows)
    assert records(run(f"suspects - {line}", stdin=Path("rows.csv").read_bytes())) == rows


@pytest.mark.parametrize(
    ("texts", "labels"), [(["oak"], ["a"]), (["oak", "elm"], ["a", "b"]), (TEXTS, "a" * 600)]
)
def test_too_little_to_compare_gives_no_suspects(texts, labels):
    assert TextClassifier().suspects(texts, list(labels)) == []


def test_picks_are_new_unsure_and_varied(folder):
    model = fit(TEXTS, LABELS)
    torn = [f"leaf{group}x0w0 leaf{group}x1w0" for group in range(4)]
    texts = [
        *TEXTS[:50],
        "",
        *(f"{text} {'the ' * more}" for text in torn for more in range(5)),
        torn[0].upper(),
    ]
    texts += [f"leaf{group}x3w0 leaf{group}x3w1 leaf{group}x3w2" for group in range(4)]
    assert sorted(texts[row][:19] for row in model.pick(texts, 4)) == torn
    assert len(model.pick(texts, 100)) == 25
    model.save("m")
    write("new.csv", id=range(len(texts)), text=texts)
    rows = records(run("pick m new.csv -n 4"))
    assert [int(row["id"]) for row in rows] == model.pick(texts, 4).tolist()
    write("known.csv", text=TEXTS[:5])
    assert records(run("pick m known.csv")) == []


def test_lazy_covering_is_plain_greedy_on_scikit_learns_cosines():
    rng = np.random.default_rng(0)
    X = sparse.hstack([sparse.random_array((40, 60), density=0.05, rng=rng), rng.random((40, 2))], "csr")
    assert np.allclose(cosines(X, X), cosine_similarity(X))
    nearness, weights, chosen = cosine_similarity(X) ** 2, rng.random(40), []
    for _ in range(10):
        chosen.append(max(range(40), key=lambda row: nearness[[*chosen, row]].max(axis=0) @ weights))
    assert _choose_covering(cosines(X, X), weights, 10) == chosen


def test_suspects_keep_their_places_when_a_class_weight_leaves_rows_out():
    found = TreeClassifier(class_weight={"g0.0": 0}).suspects(topic_matrix(600, noise=0.1)[0], SPOILED, n=20)
    assert [each.label for each in found] == [SPOILED[each.row] for each in found] != []
