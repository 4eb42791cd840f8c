import logging

import numpy as np

from taxolearn import Taxonomy, TextClassifier, load
from taxolearn._rerank.neighbours import CONTAINED
from taxolearn._rerank.second_stage import place_of

NAMES = {"b": "Bakeries", "c": "Carpenters and joiners", "d": "Dentists"}
TAXONOMY = Taxonomy(dict.fromkeys(NAMES, ()), names=NAMES)


def test_a_name_that_the_text_contains_overtakes_a_slightly_better_margin(tmp_path):
    TextClassifier(TAXONOMY).fit([]).save(tmp_path / "m")
    stage = load(tmp_path / "m")._model.second_stage
    evidence = np.zeros((2, 2, stage.judge.n_values), np.float32)
    evidence[:, :, 0] = 0.2, 0.1
    evidence[1, 1, place_of(0, CONTAINED)] = 1
    margins = stage.margins(evidence, np.array([2, 2]), exclusive=True)
    np.testing.assert_allclose(margins, [[0.2, 0.2 - 0.1 / 2], [0.2 - 0.75 / 2, 0.2 - 0.1 / 2]], atol=1e-6)


def test_it_can_be_switched_off_and_gives_way_once_there_are_rows():
    assert TextClassifier(TAXONOMY, second_stage=False).fit([])._model.second_stage is None
    model = TextClassifier(TAXONOMY).fit([])
    model.update(["bread", "tooth"], ["b", "d"])
    assert model._model.second_stage is None


def test_names_alone_give_a_confidence_that_ranks_and_advice_that_names_an_encoder(caplog):
    names = {f"n{at}": f"thing{at} sort{at % 50} goods" for at in range(2000)}
    with caplog.at_level(logging.INFO, "taxolearn"):
        model = TextClassifier(Taxonomy(dict.fromkeys(names, ()), names=names)).fit([], [])
    assert "--encoder sentence-transformers/" in caplog.text
    labels, confidence = model.predict_top_k(["cheap thing77 goods in blue", "cheap goods in blue"], 1)
    assert labels[0] == "n77"
    assert confidence[0] > 0.2 > 2 * confidence[1]
