"""The modules that older pickles name, and that have since moved or gone."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "_baselines.nodes": "_methods.baselines.nodes",
    "_confidence.calibration": "_trust.calibration",
    "_confidence.label_sets": "_trust.label_sets",
    "_core.rows": "_arrays.rows",
    "_decision.certificate": "_trust.certificate",
    "_decision.fallbacks": "_trust.fallbacks",
    "_estimators.flat": "_estimators.baselines",
    "_estimators.hierarchical": "_estimators.baselines",
    "_features.counts": "_features.matrix",
    "_features.key_table": "_features.vocabulary",
    "_features.table": "_migrations.pickles",
    "_mmr.inversion": "_methods.mmr.scorer",
    "_mmr.kernels": "_methods.mmr.kernels",
    "_mmr.products": "_methods.mmr.products",
    "_mmr.scorer": "_methods.mmr.scorer",
    "_model.migrations": "_migrations.formats",
    "_model.provenance": "_migrations.pickles",
    "_packed.block": "_methods.tree.blocks",
    "_packed.scaling": "_methods.tree.blocks",
    "_search.codebook": "_methods.tree.search.codebook",
    "_search.forest": "_methods.tree.search.forest",
    "_search.index": "_methods.tree.search.index",
    "_structure.label_tree": "_methods.tree.label_tree",
}
_PACKAGES = {name.partition(".")[0] for name in _MOVED}


class TableFeatures:
    """Holds a pickle's attributes until they are migrated."""


class Provenance:
    """Holds a pickle's attributes until they are migrated."""


GONE: dict[type, str] = {TableFeatures: "table_features", Provenance: "provenance"}  # and their stored names


class _OldModules(MetaPathFinder, Loader):
    """Imports a module that has moved, under its old name. It is asked last, so hides no real one."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        """Claim the import of a module that only old pickles name."""
        package, _dot, inner = name.partition(".")
        is_old = package == "taxolearn" and (inner in _MOVED or inner in _PACKAGES)
        return ModuleSpec(name, self, is_package=True) if is_old else None

    def exec_module(self, module: ModuleType) -> None:
        """Fill an old module with the names of the one that replaced it."""
        if home := _MOVED.get(module.__name__.removeprefix("taxolearn.")):
            found = vars(import_module(f"taxolearn.{home}"))
            vars(module).update({name: value for name, value in found.items() if isinstance(value, type)})


def install() -> None:
    """Make the old modules' names importable, so that older pickles open."""
    sys.meta_path.append(_OldModules())
