"""scikit-learn's own checks."""

from sklearn.utils.estimator_checks import parametrize_with_checks
from support import CONTRACT_EXCEPTIONS

from taxolearn import TextClassifier, TreeClassifier


@parametrize_with_checks(
    [TreeClassifier(), TextClassifier(calibrated=False)], expected_failed_checks=lambda _: CONTRACT_EXCEPTIONS
)
def test_estimators_pass_the_checks(estimator, check):
    check(estimator)
