"""Training on a real Dask scheduler with worker processes, on loopback."""

import os
import sys

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from support import grid_taxonomy, run, topic_texts, write

from taxolearn import TextClassifier, use_cluster
from taxolearn._cluster import shards
from taxolearn._data import characters
from taxolearn._methods.tree.training import trainer

TEXTS, LABELS = topic_texts(4000, 15, 15)

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this module


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_ENTRIES", 60_000)
    monkeypatch.setattr(characters, "CHUNK_CHARACTERS", 20_000)


def trained_bytes(path):
    TextClassifier(grid_taxonomy(15, 15), calibrated=False).fit(TEXTS, LABELS).save(path)
    return path.read_bytes()


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_cluster_gives_the_same_bytes_and_is_left_running(client, tmp_path):
    with use_cluster(client.scheduler.address):
        spread = trained_bytes(tmp_path / "spread")
    assert tasks_run(client) > 40
    assert spread == trained_bytes(tmp_path / "local")


def test_a_cluster_gives_the_same_cascade(client):
    rows = topic_texts(1200, noise=0.3)
    with use_cluster(client):
        spread = TextClassifier().fit(*rows)
    assert spread._model.exits
    assert spread.model_id_ == TextClassifier().fit(*rows).model_id_


class DieOnce(WorkerPlugin):
    """The first worker to finish such a task is lost, with all that it holds."""

    def __init__(self, task, mark):
        self.task, self.mark = task, mark

    def transition(self, key, start, finish, **_):
        if finish == "memory" and self.task in str(key) and not self.mark.exists():
            self.mark.touch()
            os._exit(1)


def test_the_same_bytes_when_a_worker_dies_midway(client, tmp_path):
    client.register_plugin(DieOnce("on_pieces", tmp_path / "died"), name="die")
    with use_cluster(client):
        spread = trained_bytes(tmp_path / "spread")
    assert (tmp_path / "died").exists()
    assert spread == trained_bytes(tmp_path / "local")


def test_a_large_batch_is_classified_on_the_workers(client):
    model = TextClassifier(calibrated=False).fit(TEXTS, LABELS)
    client.wait_for_workers(2)
    before, texts = tasks_run(client), topic_texts(20_000, 15, 15)[0]
    with use_cluster(client):
        spread = model.predict_top_k(texts, 3)
    assert tasks_run(client) > before
    np.testing.assert_array_equal(spread[1], model.predict_top_k(texts, 3)[1])


def test_a_single_file_need_not_be_shared_with_the_workers(client, folder):
    write("rows.csv", text=TEXTS[:300], label=LABELS[:300])
    run("train rows.csv --no-calibration -o local")
    said = run(f"train rows.csv --no-calibration -o spread --scheduler {client.scheduler.address}").stderr
    assert said.startswith("Read rows.csv")
    assert (folder / "local").read_bytes() == (folder / "spread").read_bytes()


@pytest.mark.parametrize("scheduler", [None, ""])
def test_no_cluster_is_started_unasked(scheduler):
    with pytest.raises(ValueError, match="address"), use_cluster(scheduler):
        pass


def write_partitions(folder, n_files=5, **columns):
    folder.mkdir()
    rows = pd.DataFrame(columns)
    for at, part in enumerate(np.array_split(np.arange(len(rows)), n_files)):
        rows.iloc[part].to_csv(folder / f"part-{at + 8}.csv", index=False)
    rows[:0].to_csv(folder / "part-0.csv", index=False)


def set_on_workers(client, module, **values):
    client.run(lambda: vars(__import__(module, fromlist=["_"])).update(values))


@pytest.mark.parametrize("kind", ["default", "paths and sets", "numbers"])
def test_workers_read_a_folder_and_give_the_same_bytes(client, folder, monkeypatch, kind):
    texts = [f"{text} rare{chr(256 + row // 2)}" for row, text in enumerate(TEXTS[:1500])]
    labels, sizes = LABELS[:1500], [float(label[1:]) for label in LABELS[:1500]]
    paths = sorted(label.replace(".", " > ") for label in labels[:1400]) + ["g0 > 0|g1 > 1"] * 100
    (folder / "codes.csv").write_text(
        "id,name\n" + "\n".join(f"{x},name of {x}" for x in [*set(labels), "new"])
    )
    columns, flags = {
        "default": ({"text": texts, "label": labels}, "--taxonomy codes.csv"),
        "paths and sets": (
            {"text": texts, "size": sizes, "label": paths},
            "--preset fast --text text --features size",
        ),
        "numbers": ({"size": sizes, "label": [x[:2] for x in labels]}, "--preset fast --no-calibration"),
    }[kind]
    write_partitions(folder / "rows", **columns)
    if kind == "paths and sets":
        monkeypatch.setattr(trainer, "_MOST_ENTRIES", 5000)
    client.wait_for_workers(2)
    set_on_workers(client, "taxolearn._cluster.features", _SHARE_KEYS=5000)
    set_on_workers(client, "taxolearn._methods.tree.builders.centroids", _JOB_ROWS=600)
    set_on_workers(client, "taxolearn._data.characters", CHUNK_CHARACTERS=characters.CHUNK_CHARACTERS)
    set_on_workers(client, trainer.__name__, _MOST_ENTRIES=trainer._MOST_ENTRIES)
    run(f"train rows {flags} -o local")
    monkeypatch.setattr("taxolearn._workflows.train_on_files.read_examples", None)
    said = run(f"train rows {flags} -o spread --scheduler {client.scheduler.address}").stderr
    assert "The workers read rows (6 files): 1,500 rows used" in said
    assert (folder / "spread").read_bytes() == (folder / "local").read_bytes()


def test_a_bad_partition_is_named(client, folder):
    write_partitions(folder / "rows", text=TEXTS[:50], label=LABELS[:50])
    grid_taxonomy(15, 15).write("codes.csv")
    command = f"train rows --taxonomy codes.csv -o m --scheduler {client.scheduler.address}"
    (folder / "rows" / "part-99.csv").write_text("text,label,more\nx,g0.0,1\n")
    before = tasks_run(client)
    assert "part-99.csv: Its columns are not those" in run(command, status=1).stderr
    assert tasks_run(client) == before
    (folder / "rows" / "part-99.csv").write_text("text,label\nx,g0.0\ny,stray\n")
    assert "part-99.csv, 1 row (line 3)" in run(command, status=1).stderr


def test_a_lost_worker_costs_a_folder_only_time(client, folder):
    write_partitions(folder / "rows", text=TEXTS, label=LABELS)
    model = TextClassifier(preset="fast", calibrated=False)
    model.fit_file("rows").save("local")
    model.predict_file("rows", "expected")
    client.register_plugin(DieOnce("on_pieces", folder / "died in training"), name="die")
    with use_cluster(client):
        model.fit_file("rows").save("spread")
        client.register_plugin(DieOnce("call", folder / "died in predicting"), name="die")
        model.predict_file("rows", "found")
    assert len(list(folder.glob("died*"))) == 2
    assert (folder / "spread").read_bytes() == (folder / "local").read_bytes()
    found, expected = (
        {x.name: x.read_bytes() for x in folder.glob(f"{name}/*.csv")} for name in ("found", "expected")
    )
    assert found == expected != {}
