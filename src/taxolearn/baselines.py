"""Other published methods, as estimators with the same interface as the main ones."""

from taxolearn._estimators.baselines import (
    HM3,
    HRLS,
    HSVM,
    ECOCClassifier,
    OneVsRestClassifier,
    PerNodeSVM,
    PerParentClassifier,
)

__all__ = [
    "HM3",
    "HRLS",
    "HSVM",
    "ECOCClassifier",
    "OneVsRestClassifier",
    "PerNodeSVM",
    "PerParentClassifier",
]
