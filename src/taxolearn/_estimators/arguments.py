"""The types of the arguments that users give to estimators."""

from collections.abc import Iterable
from typing import Protocol, TypeAlias

from numpy.typing import ArrayLike
from scipy import sparse

from taxolearn._io.examples import Examples
from taxolearn._taxonomy.labels import Label
from taxolearn._workflows.predict_file import UnlabelledKeywords


class FrameLike(Protocol):
    """A data frame of any library, which may be lazy, or a DuckDB relation."""

    @property
    def columns(self) -> object: ...


Matrix: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
Inputs: TypeAlias = Matrix | FrameLike | Examples | Iterable[object]  # the last: texts, or a dict of columns
Targets: TypeAlias = Matrix | FrameLike | Iterable[Label | Iterable[Label] | None]
NodeIds: TypeAlias = str | int | Iterable[Label] | None


class PredictFileKeywords(UnlabelledKeywords, total=False):
    """The keywords that `predict_file` passes on to its reader and its writer."""

    ignore_drift: bool
    protect_formulas: bool
