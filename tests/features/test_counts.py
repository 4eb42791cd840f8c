import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from taxolearn import TextClassifier, TreeClassifier, load

RNG = np.random.default_rng(0)
COUNTS = sparse.random_array((400, 300), density=0.03, format="csr", rng=RNG)
COUNTS.data = np.ceil(9 * COUNTS.data)
Y = RNG.integers(5, size=400)


def test_counts_get_scikit_learns_tf_idf(tmp_path):
    TextClassifier(calibrated=False).fit(COUNTS, Y).save(tmp_path / "model")
    weighted = TfidfTransformer().fit_transform(COUNTS.log1p())
    expected = TreeClassifier().fit(weighted, Y).predict_proba(weighted)
    np.testing.assert_allclose(load(tmp_path / "model").predict_proba(COUNTS), expected, atol=0.01)


@pytest.mark.parametrize("X", [COUNTS / 2, -COUNTS, COUNTS.sign(), COUNTS.toarray() + 1])
def test_other_matrices_stay_as_they_are(X):
    found = TextClassifier(calibrated=False).fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(found, TreeClassifier().fit(X, Y).predict_proba(X))


def test_an_update_weighs_counts_as_training_did():
    model = TextClassifier(calibrated=False).fit(COUNTS[:390], Y[:390])
    model.update(COUNTS[390:], Y[390:], earlier=(COUNTS[:390], Y[:390]))
    retrained = TextClassifier(calibrated=False).fit(COUNTS, Y)
    assert np.mean(model.predict(COUNTS) == retrained.predict(COUNTS)) > 0.95
