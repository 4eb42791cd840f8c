import numpy as np
import pytest
from support import topic_texts

from taxolearn import TextClassifier, TreeClassifier
from taxolearn._workflows import tune as tuning


def test_tuning_mends_a_bad_setting_and_reports_the_gain():
    texts, labels = topic_texts(2000)
    model = TextClassifier(estimator=TreeClassifier(C=0.003))
    found = model.tune(texts, labels, seconds=600)
    assert model.estimator.C == found.settings["estimator__C"] > 0.003
    assert found.accuracy_after > found.accuracy_before + 0.05
    assert model.fit(texts, labels).score(*topic_texts(2000, seed=1)) == pytest.approx(
        found.accuracy_after, abs=0.1
    )


@pytest.mark.parametrize("seconds", [3, 20, 100])
def test_the_search_ends_in_time_and_holds_its_test_rows_out(monkeypatch, seconds):
    clock = [0.0]

    def trial(settings, training, testing):
        assert not np.intersect1d(keys[training], keys[testing]).size
        clock[0] += len(training) / 5000
        return np.full(len(testing), settings.get("x") == 1)

    keys = np.arange(100_000) // 2
    monkeypatch.setattr(tuning.time, "monotonic", lambda: clock[0])
    found = tuning.search(trial, [{"x": x} for x in range(50)], keys, seconds, 0)
    assert clock[0] <= seconds
    assert found.settings == {"x": 1}
