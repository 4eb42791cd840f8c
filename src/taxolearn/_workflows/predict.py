"""Classifying rows in memory, as a batch or a data frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.columns import collect_lazy
from taxolearn._model.file import model_id
from taxolearn._model.model import Model
from taxolearn._model.predictions import REVIEW, Predictions, Request
from taxolearn._model.tables import answer_columns
from taxolearn._runtime.errors import InputError, warn
from taxolearn._trust.drift import LEAST_ROWS, drift_statement
from taxolearn._workflows.second_opinion import SecondOpinion, advised_columns


def decide_batch(
    model: Model, batch: Batch, request: Request, threads: int, ignore_drift: bool
) -> tuple[Predictions, bool]:
    """Answer a batch as a whole, and say whether drift has sent its new texts to review."""
    found = model.infer(batch, request, threads)
    if request.promise is None or request.allowed is not None or len(batch) < LEAST_ROWS:
        return found, False
    if warnings := model.drift(found.profile(model.labels)):
        warn(drift_statement(warnings, reviewed=not ignore_drift))
    is_drifted = bool(warnings) and not ignore_drift
    return found.with_new_texts_reviewed() if is_drifted else found, is_drifted


def advised_columns_after_drift(columns: dict[str, list], found: Predictions) -> dict[str, list]:
    """Return the columns of a second opinion with all rows but known texts sent to review."""
    assert found.offers
    return columns | {"decision": np.where(found.offers.known, columns["decision"], REVIEW).tolist()}


def predict_frame(
    model: Model,
    X: Any,
    request: Request,
    threads: int,
    opinion: SecondOpinion | None = None,
    ignore_drift: bool = False,
) -> Any:
    """Answer as a frame in the library of X, and with its index. For any other X, in pandas."""
    import narwhals  # only those who ask for a frame wait for it
    from narwhals.dependencies import is_into_dataframe, is_into_series

    X = collect_lazy(X)
    batch, request = model.read(X), replace(request, sets=True)
    found, is_drifted = decide_batch(model, batch, request, threads, ignore_drift)
    if opinion is None:
        answers = answer_columns(model, found)
    elif is_drifted:
        answers = advised_columns_after_drift(advised_columns(opinion, batch, X, request, threads), found)
    else:
        answers = advised_columns(opinion, batch, X, request, threads)
        opinion.announce(request.promise)
    columns = {name: _of_one_type(cells) for name, cells in answers.items()}
    columns["model_id"] = [model_id(model)] * len(batch)
    if is_into_dataframe(X) or is_into_series(X):
        given = narwhals.from_native(X, eager_only=True, allow_series=True)
        frame = narwhals.from_dict(columns, backend=given.implementation).to_native()
        index = narwhals.maybe_get_index(given)
        return frame if index is None else frame.set_axis(index)
    try:
        return narwhals.from_dict(columns, backend="pandas").to_native()
    except ImportError as error:
        raise InputError("Give X as a data frame or a series of your library, or install pandas.") from error


def _of_one_type(cells: list) -> list:
    """Turn cells of mixed types into texts. A parent's id may be a text although the labels are numbers."""
    if len(set(map(type, cells)) - {type(None)}) > 1:
        return [None if cell is None else str(cell) for cell in cells]
    return cells
