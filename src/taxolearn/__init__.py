"""Classify texts or feature vectors into large taxonomies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taxolearn._core.cluster import use_cluster
    from taxolearn._estimators.mmr import MMRClassifier
    from taxolearn._estimators.text import TextClassifier
    from taxolearn._estimators.tree import TreeClassifier
    from taxolearn._loading import load
    from taxolearn._taxonomy.examples import read_examples
    from taxolearn._taxonomy.taxonomy import Taxonomy

__version__ = "0.1.0"
__all__ = [
    "MMRClassifier",
    "Taxonomy",
    "TextClassifier",
    "TreeClassifier",
    "load",
    "read_examples",
    "use_cluster",
]

# Names load on first use, because the command line must start without NumPy or scikit-learn.
_HOMES = {
    "MMRClassifier": "_estimators.mmr",
    "Taxonomy": "_taxonomy.taxonomy",
    "TextClassifier": "_estimators.text",
    "TreeClassifier": "_estimators.tree",
    "load": "_loading",
    "read_examples": "_taxonomy.examples",
    "use_cluster": "_core.cluster",
}


def __getattr__(name: str) -> Any:
    if name in ("baselines", "learnability", "metrics", "server"):
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
