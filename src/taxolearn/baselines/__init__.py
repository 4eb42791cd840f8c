"""Other published methods, as estimators with the same interface as the main ones."""

from taxolearn._estimators.hierarchical import HM3, HRLS, HSVM, PerNodeSVM
from taxolearn.baselines.ecoc import ECOCClassifier, OneVsRestClassifier

__all__ = ["HM3", "HRLS", "HSVM", "ECOCClassifier", "OneVsRestClassifier", "PerNodeSVM"]
