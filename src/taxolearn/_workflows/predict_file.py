"""Classifying a file in batches, and writing its rows with their answers."""

import pickle
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.options import DataKeywords
from taxolearn._data.texts import Coded
from taxolearn._io.batches import RowBatch, read_batches
from taxolearn._io.writer import renamed_inputs, write_table
from taxolearn._model.model import Model
from taxolearn._model.predictions import NewTexts, Predictions, Request
from taxolearn._model.tables import coded_columns
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.progress import Advance, progress
from taxolearn._runtime.workers import overlapped
from taxolearn._workflows.predict import advised_columns_after_drift
from taxolearn._workflows.second_opinion import SecondOpinion, advised_columns

_SAMPLE = 20_000  # new texts of a file, which are tested for drift
_ADVISED_ROWS = 100_000  # at a time, among which the most useful are asked about first


class UnlabelledKeywords(DataKeywords, total=False):
    """The keywords that say how a file of rows to classify is read."""

    text: Sequence[str]


class PredictOptions(NamedTuple):
    """How a file is read, and its answers written."""

    reading: UnlabelledKeywords
    protect_formulas: bool  # keep a spreadsheet from running a cell that starts like a formula
    ignore_drift: bool


@dataclass(frozen=True)
class Written:
    """What `predict_file` wrote.

    Attributes
    ----------
    model_id : str
        The id of the model that answered.
    rows : int
        The number of rows written. In a folder, only those of this run count.
    decisions : dict of str to int
        The number of rows with each decision, if a precision was given.
    drift : tuple of str
        How the rows are unlike those that the promise was measured on, if they are.
    """

    model_id: str
    rows: int = 0
    decisions: dict[str, int] = field(default_factory=dict)
    drift: tuple[str, ...] = ()


class _AnsweredBatch(NamedTuple):
    """A batch of a file's records, with its answers."""

    records: RowBatch
    found: Predictions
    advised: dict[str, list] | None  # the columns with a second opinion

    def columns(self, model: Model, is_drifted: bool) -> Mapping[str, Sequence[object]]:
        """Return the columns of answers to write. After drift, new texts go to review."""
        if self.advised is not None:
            return advised_columns_after_drift(self.advised, self.found) if is_drifted else self.advised
        return coded_columns(model, self.found.with_new_texts_reviewed() if is_drifted else self.found)


def predict_file(
    model: Model,
    identity: str,
    source: Place,
    target: Place | None,
    request: Request,
    options: PredictOptions,
    threads: int = 1,
    opinion: SecondOpinion | None = None,
) -> Written:
    """Write each input row with its answers and the model's id. A target of None is standard output.

    Drift is a matter of the whole file, so decisions wait in a temporary file until all rows are read.
    """
    tests_drift = model.certificate is not None and request.allowed is None
    request = replace(request, sets=True, offers=tests_drift, parents=request.promise is not None)
    sample: list[NewTexts] = []

    def sampled(parts: Iterable[_AnsweredBatch], advance: Advance) -> Iterator[_AnsweredBatch]:
        """Pass the parts on, count their rows, and sample their new texts for the test for drift."""
        for part in parts:
            if tests_drift:
                new = part.found.new_texts
                if sample and len(sample[0].keys) == _SAMPLE:  # only a lower key can enter
                    new = new.take(new.keys < sample[0].keys[-1])
                sample[:] = [NewTexts.join([*sample, new]).distinct().take(slice(_SAMPLE))]
            advance(len(part.records.block))
            yield part

    @cache
    def drift() -> tuple[str, ...]:
        """Test the sample for drift, once all rows have been read."""
        return tuple(model.drift(sample[0].profile(model.labels))) if sample else ()

    rows, decisions, write, is_drifted, ids = 0, Counter[str](), None, False, [identity]
    with ExitStack() as stack:
        advance = stack.enter_context(progress("Classifying rows" if target else None))
        parts = sampled(_answer_batches(model, source, request, threads, opinion, options.reading), advance)
        if tests_drift and request.promise and not options.ignore_drift:
            parts = _spool(parts, stack.enter_context(TemporaryFile()))
            is_drifted = bool(drift())
        for part in parts:
            answers = {
                **part.columns(model, is_drifted),
                "model_id": Coded(ids, np.zeros(len(part.records.block), int)),
            }
            if write is None:
                header = [*renamed_inputs(part.records.columns, list(answers)), *answers]
                labels = _value_labels(model, part.records, header)
                write = stack.enter_context(
                    write_table(
                        target, header, protect_formulas=options.protect_formulas, value_labels=labels
                    )
                )
            write.columns([*part.records.block.columns, *answers.values()])
            rows += len(part.records.block)
            decisions.update(map(str, answers.get("decision", ())))
    return Written(identity, rows, dict(sorted(decisions.items())), drift())


def _answer_batches(
    model: Model,
    source: Place,
    request: Request,
    threads: int,
    opinion: SecondOpinion | None,
    reading: UnlabelledKeywords,
) -> Iterator[_AnsweredBatch]:
    """Read a file in batches, and answer them in order."""

    def answer(job: tuple[RowBatch, Batch]) -> _AnsweredBatch:
        records, batch = job
        if opinion is None:
            return _AnsweredBatch(records, model.infer(batch, request), None)
        table = dict(zip(records.columns, map(list, records.block.columns), strict=True))
        advised = advised_columns(opinion, batch, table, request, threads)
        return _AnsweredBatch(records, model.infer(batch, request, threads), advised)

    size = _ADVISED_ROWS if opinion else _batch_rows(model)
    jobs = ((each, model.read(each.X)) for each in read_batches(source, model.schema, size=size, **reading))
    return map(answer, jobs) if opinion else overlapped(answer, jobs, threads)


def _spool(parts: Iterable[_AnsweredBatch], spool: IO[bytes]) -> Iterator[_AnsweredBatch]:
    """Write all the parts to a temporary file now, and return an iterator that reads them back."""
    count = 0
    for part in parts:
        pickle.dump(part._replace(records=replace(part.records, X=None)), spool, pickle.HIGHEST_PROTOCOL)
        count += 1
    spool.seek(0)
    return (pickle.load(spool) for _ in range(count))


def _value_labels(model: Model, records: RowBatch, header: list[str]) -> dict[str, dict[str, str]]:
    """Return value labels for SPSS and Stata: the input's own, and category names for the answers."""
    hierarchy = model.labels.hierarchy
    names = {node: hierarchy.name(node) for node in hierarchy}
    own = {
        new: records.value_labels[old]
        for old, new in zip(records.columns, header, strict=False)
        if old in records.value_labels
    }
    return own | {name: names for name in header if re.fullmatch(r"predicted(_\d+)?", name)}


def _batch_rows(model: Model) -> int:
    """Return the rows to answer at a time: few with an encoder, or progress and Ctrl-C would wait."""
    return 256 if model.features.embedding else 8192
