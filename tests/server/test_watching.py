import pytest
from support import topic_texts

from taxolearn import TextClassifier
from taxolearn._model.predictions import Request
from taxolearn._web.model.watching import SHARED_COPIES, WatchedModel


@pytest.mark.parametrize("workers", [False, True])
def test_a_large_model_serves_on_while_its_file_is_written_over(workers, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("taxolearn._model.file._LARGE", 0)
    (copies := tmp_path / "copies").mkdir()
    if workers:
        monkeypatch.setenv(SHARED_COPIES, str(copies))
    TextClassifier().fit(["a", "b"], ["c", "d"]).save(tmp_path / "next")
    TextClassifier().fit(*topic_texts(60)).save(path := tmp_path / "m")
    watched, following = WatchedModel(path), (tmp_path / "next").read_bytes()
    assert (watched.model.source is not None) == workers

    def answer():
        watched._refresh()
        return watched.model.infer(watched.model.read(["b leaf1x1w1"]), Request()).ranking.numbers.item()

    before = answer()
    path.write_bytes(following[:500])
    assert (answer(), watched.reload_failed) == (before, True)
    assert f"{path} is damaged" in caplog.text
    if workers:
        replacement = WatchedModel(path)
        assert (replacement.checksum, replacement.reload_failed) == (watched.checksum, True)
    path.write_bytes(following)
    assert (answer(), watched.generation) == (1, 2)
    assert len([copy for copy in copies.iterdir() if copy.name != "lock"]) == workers
