"""Classify texts or feature vectors into large taxonomies."""

from importlib import import_module
from typing import TYPE_CHECKING

from taxolearn._migrations import pickles as _pickles

if TYPE_CHECKING:
    from taxolearn._cluster.client import use_cluster
    from taxolearn._estimators.loading import load
    from taxolearn._estimators.mmr import MMRClassifier
    from taxolearn._estimators.text import TextClassifier
    from taxolearn._estimators.tree import TreeClassifier
    from taxolearn._io.examples import read_examples
    from taxolearn._io.preview import preview
    from taxolearn._project.project import Project
    from taxolearn._taxonomy.taxonomy import Taxonomy

__version__ = "0.3.0"
__all__ = [
    "MMRClassifier",
    "Project",
    "Taxonomy",
    "TextClassifier",
    "TreeClassifier",
    "load",
    "preview",
    "read_examples",
    "use_cluster",
]

# Names load on first use, because the command line must start without NumPy or scikit-learn.
_HOMES = {
    "MMRClassifier": "_estimators.mmr",
    "Project": "_project.project",
    "Taxonomy": "_taxonomy.taxonomy",
    "TextClassifier": "_estimators.text",
    "TreeClassifier": "_estimators.tree",
    "load": "_estimators.loading",
    "preview": "_io.preview",
    "read_examples": "_io.examples",
    "use_cluster": "_cluster.client",
}

_pickles.install()


def __getattr__(name: str) -> object:
    if name in ("baselines", "learnability", "metrics", "server"):
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
