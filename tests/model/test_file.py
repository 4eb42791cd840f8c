import errno
import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import grid_taxonomy, topic_matrix, topic_texts

from taxolearn import TextClassifier, TreeClassifier, load
from taxolearn._model import file
from taxolearn._model import file as manifest
from taxolearn._model.parts import Settings
from taxolearn._runtime.errors import InputError

TEXTS, LABELS = topic_texts(300)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = TextClassifier(grid_taxonomy(4, 5), estimator=TreeClassifier(n_trees=2)).fit(TEXTS, LABELS)
    model.save(path := tmp_path_factory.mktemp("model") / "a.model")
    return model, path


def test_a_model_comes_back_whole(saved, tmp_path):
    model, path = saved
    for copy in (load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(TEXTS), model.predict_proba(TEXTS))
        assert copy.decide(TEXTS, 0.8).tolist() == model.decide(TEXTS, 0.8).tolist()
        assert (repr(copy), copy.taxonomy_) == (repr(model), model.taxonomy)
        copy.save(tmp_path / "again.model")
        assert (tmp_path / "again.model").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "labels", [[1, 2], [True, False], [1.0, 2.0], ["01", "1"], [["a"], []], np.eye(2, dtype=bool)]
)
def test_labels_keep_their_type(labels, tmp_path):
    model = TreeClassifier().fit(np.eye(2), labels)
    model.save(tmp_path / "m")
    assert repr(load(tmp_path / "m").predict(np.eye(2))) == repr(model.predict(np.eye(2)))


def test_any_number_of_threads_gives_the_same_bytes(tmp_path):
    texts, labels = topic_texts(12_000, 20, 20)
    for threads in (1, 2, 8):
        TextClassifier(grid_taxonomy(20, 20), n_jobs=threads).fit(texts, labels).save(tmp_path / str(threads))
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.one_of(st.integers(0, 400), st.integers(0, 10**7)), st.integers(0, 255))
def test_a_changed_byte_or_a_cut_is_refused(saved, place, change):
    content = bytearray(saved[1].read_bytes())
    place %= len(content)
    content[place] ^= change
    damaged = saved[1].with_name("damaged.model")
    damaged.write_bytes(content if change else content[:place])
    with pytest.raises(InputError, match="damaged"):
        load(damaged)


def test_arrays_that_contradict_each_other_are_refused_despite_a_good_checksum(saved, tmp_path, monkeypatch):
    model = saved[0]._model
    arrays = manifest.to_arrays(model.to_state())
    faults = [
        (name, array[:-1]) for name, array in arrays.items() if len(array) and not name.startswith("manifest")
    ]
    faults = [fault for fault in faults if not fault[0].startswith("alphabet")]  # of any length
    fenced = ("child_counts", "labels", "sizes", "run_starts", "features", "lengths", "siblings")
    faults += [
        (name, np.full_like(a, np.iinfo(a.dtype).max))
        for name, a in arrays.items()
        if name.startswith(fenced)
    ]
    for name, wrong in faults:
        monkeypatch.setattr(file, "to_arrays", lambda _, fault={name: wrong}: arrays | fault)
        file.write_model(model, tmp_path / "m")
        with pytest.raises(InputError, match="not a valid model"):
            load(tmp_path / "m")


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "FORMAT_VERSION", 99)
        saved[0].save(tmp_path / "m")
    with pytest.raises(InputError, match="format 99"):
        load(tmp_path / "m")


def test_a_full_disk_leaves_the_old_model_whole(saved, tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "m").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        saved[0].save(tmp_path / "m")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m", b"old")]


def test_what_is_not_data_is_refused(tmp_path):
    model = TreeClassifier().fit(*topic_matrix(50))._model
    with pytest.raises(InputError, match="a function as its kernel"):
        file.write_model(
            replace(model, settings=Settings("MMRClassifier", {"kernel": lambda: 0})), tmp_path / "m"
        )


@pytest.mark.skipif(os.name != "posix", reason="Files are mapped only where they can still be replaced")
def test_a_mapped_model_outlives_its_file_but_refuses_one_that_was_written_into(saved, tmp_path, monkeypatch):
    monkeypatch.setattr("taxolearn._model.file._LARGE", 0)
    (model, _), path = saved, tmp_path / "m"
    model.save(path)
    mapped = load(path)
    assert np.shares_memory(
        mapped._model.scorer.blocks.weights, np.frombuffer(mapped._model.source.content, "u1")
    )
    TextClassifier().fit(["a", "b"], ["c", "d"]).save(path)
    np.testing.assert_array_equal(mapped.predict_proba(TEXTS), model.predict_proba(TEXTS))
    mapped.save(tmp_path / "again")
    mapped = load(tmp_path / "again")
    (tmp_path / "again").write_bytes(b"short")
    for use in (lambda: mapped.predict(TEXTS), lambda: mapped.save(path), lambda: mapped.explain("a")):
        with pytest.raises(InputError, match="written over"):
            use()
