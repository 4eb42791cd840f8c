"""Classifying a data frame, a file in batches, or a folder file by file so that the work can resume."""

import hashlib
import os
import pickle
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import narwhals
from narwhals.dependencies import is_into_dataframe, is_into_series

from taxolearn._data.batch import Batch
from taxolearn._io.batches import Records, read_batches
from taxolearn._io.source import format_suffix
from taxolearn._io.writer import ENDINGS, renamed_inputs, write_table
from taxolearn._model.file import to_arrays
from taxolearn._model.model import Model
from taxolearn._model.predictions import Predictions, Request
from taxolearn._model.tables import answer_columns
from taxolearn._runtime.atomic import Place, check_output, locked, replacing
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.partitions import Partition, is_partitioned, partitions
from taxolearn._runtime.progress import log, progress
from taxolearn._runtime.workers import CLUSTER, overlapped
from taxolearn._workflows.second_opinion import SecondOpinion, advised_columns

# Readers of folders pass over names that start with an underscore.
_RECEIPTS, _JOB, _SUCCESS = "_finished", "_job", "_SUCCESS"
_ADVISED_ROWS = 100_000  # at a time, among which the most useful are asked about first


def predict_frame(
    model: Model, X: Any, request: Request, threads: int, opinion: SecondOpinion | None = None
) -> Any:
    """In the library of X, and with its index. For any other X, in pandas."""
    batch, request = model.read(X), replace(request, sets=True)
    if opinion:
        answers = advised_columns(opinion, batch, X, request, threads)
        opinion.announce(request.promise)
    else:
        answers = answer_columns(model, model.infer(batch, request, threads))
    columns = {name: _of_one_type(cells) for name, cells in answers.items()}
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
    """A parent's id may be a text although the labels are numbers."""
    if len(set(map(type, cells)) - {type(None)}) > 1:
        return [None if cell is None else str(cell) for cell in cells]
    return cells


def predict_file(
    model: Model,
    source: Place,
    target: Place | None,
    request: Request,
    *,
    text: Sequence[str] = (),
    protect_formulas: bool = True,
    threads: int = 1,
    opinion: SecondOpinion | None = None,
    **options: Any,
) -> Counter[str]:
    """Write each input row with its answers beside it. A target of None is standard output.

    Give the number of rows for each decision, which is "" where none was asked for.
    """
    check_output(target, [source])
    request = replace(request, sets=True)
    tally: Counter[str] = Counter()

    def answered(job: tuple[Records, Batch]) -> tuple[Records, Predictions]:
        return job[0], model.infer(job[1], request)

    def with_answers() -> Iterator[tuple[Records, dict[str, list]]]:
        size = _ADVISED_ROWS if opinion else _batch_rows(model)
        batches = read_batches(source, model.schema, text=text, size=size, **options)
        jobs = ((each, model.read(each.X)) for each in batches)
        if opinion is None:
            for records, found in overlapped(answered, jobs, threads):
                yield records, answer_columns(model, found)
            return
        for records, batch in jobs:
            table = {name: [row[at] for row in records.rows] for at, name in enumerate(records.columns)}
            yield records, advised_columns(opinion, batch, table, request, threads)

    with ExitStack() as stack:
        advance = stack.enter_context(progress("Classifying rows" if target else None))
        write = None
        for records, answers in with_answers():
            if write is None:
                header = [*renamed_inputs(records.columns, list(answers)), *answers]
                labels = _value_labels(model, records, header)
                write = stack.enter_context(
                    write_table(target, header, protect_formulas=protect_formulas, value_labels=labels)
                )
            write(zip(*zip(*records.rows, strict=True), *answers.values(), strict=True))
            tally.update(answers.get("decision") or {"": len(records.rows)})
            advance(len(records.rows))
    return tally


def _value_labels(model: Model, records: Records, header: list[str]) -> dict[str, dict[str, str]]:
    """For SPSS and Stata: the input's own, and the categories' names for each column of answers."""
    hierarchy = model.labels.hierarchy
    names = {node: hierarchy.name(node) for node in hierarchy}
    own = {
        new: records.value_labels[old]
        for old, new in zip(records.columns, header, strict=False)
        if old in records.value_labels
    }
    return own | {name: names for name in header if re.fullmatch(r"predicted(_\d+)?", name)}


def _batch_rows(model: Model) -> int:
    """An encoder takes so long that progress and Ctrl-C would wait for a large batch."""
    return 256 if model.features.embedding else 8192


class _Piece(NamedTuple):
    source: Partition
    folder: Path
    name: str

    @property
    def target(self) -> Path:
        return self.folder / self.name

    @property
    def receipt(self) -> Path:
        """It has the source's stamp, once the target is whole."""
        return self.folder / _RECEIPTS / self.name

    @property
    def is_done(self) -> bool:
        return (
            self.target.exists() and self.receipt.exists() and self.receipt.read_text() == self.source.stamp
        )


def writes_folder(source: Place, target: Place | None) -> bool:
    """The target is a folder, or a new name with no ending."""
    if target is None or target == "-" or not is_partitioned(source):
        return False
    return (
        Path(target).is_dir()
        or os.fspath(target).endswith(("/", os.sep))
        or not (Path(target).suffix or Path(target).exists())
    )


def predict_files(
    model: Model,
    source: Place,
    target: Place | None,
    request: Request,
    *,
    threads: int = 1,
    opinion: SecondOpinion | None = None,
    **options: Any,
) -> None:
    """As `predict_file`. In a folder, each input gets a file, unless an earlier run has finished it."""
    if target is None or not writes_folder(source, target):
        tally = predict_file(model, source, target, request, threads=threads, opinion=opinion, **options)
        if opinion:
            opinion.announce(request.promise)
        decisions = ", ".join(f"{rows:,} {action}" for action, rows in sorted(tally.items()) if action)
        log.info(f"Wrote {tally.total():,} rows{': ' * bool(decisions)}{decisions}.")
        return
    if opinion:
        raise InputError("With a second opinion, write to one file. Its kept replies let the command resume.")
    folder = Path(target).absolute()
    pieces = _pieces(source, folder)
    reading = {name: value for name, value in options.items() if name != "protect_formulas"}
    next(read_batches(source, model.schema, size=1, **reading))  # names a file with other columns
    with locked(folder):
        _claim(folder, _fingerprint(model, request, options))
        waiting = [piece for piece in pieces if not piece.is_done]
        if len(waiting) < len(pieces):
            log.info(f"{len(pieces) - len(waiting):,} of the {len(pieces):,} files are finished already.")
        work = partial(_predict, model, request, options)
        if waiting and (cluster := CLUSTER.get()):
            cluster.map(work, waiting, "Classifying files")
        else:
            with progress("Classifying files", len(waiting)) as advance:
                for piece in waiting:
                    work(piece, threads)
                    advance(1)
        for draft in folder.rglob(".*.part"):  # of a process that was killed
            draft.unlink()
        (folder / _SUCCESS).touch()


def _predict(
    model: Model, request: Request, options: dict[str, Any], piece: _Piece, threads: int = 1
) -> None:
    piece.source.check_unchanged()
    if not (piece.folder / _JOB).exists():
        raise InputError(f"A worker cannot see {piece.folder}. Write to a folder that all share.")
    for path in (piece.target, piece.receipt):
        path.parent.mkdir(parents=True, exist_ok=True)
    predict_file(model, piece.source.path, piece.target, request, threads=threads, **options)
    piece.receipt.write_text(piece.source.stamp)


def _pieces(source: Place, folder: Path) -> list[_Piece]:
    """An output has its input's name, with .csv added if that format cannot be written."""
    files = list(map(Partition.of, partitions(source)))
    root = (
        Path(source).absolute()
        if Path(source).is_dir()
        else Path(os.path.commonpath([Path(file.path).parent for file in files]))
    )
    inside = Path(source).is_dir() and folder.resolve().is_relative_to(root.resolve())
    if inside or any(Path(file.path).resolve().is_relative_to(folder.resolve()) for file in files):
        raise InputError(f"{folder} overlaps the input, so answers would be read as rows. Write elsewhere.")
    pieces: dict[str, _Piece] = {}
    for file in files:
        name = os.path.relpath(file.path, root)
        if format_suffix(name) not in set(ENDINGS) - {".txt", ""}:
            name += ".csv"
        if name in pieces:
            raise InputError(
                f"{file.path} and {pieces[name].source.path} would both give {name}. Rename one."
            )
        pieces[name] = _Piece(file, folder, name)
    return list(pieces.values())


def _claim(folder: Path, fingerprint: str) -> None:
    """Answers of two models must never be mixed, nor a user's own files replaced."""
    if (folder / _JOB).exists():
        if (folder / _JOB).read_text() != fingerprint:
            raise InputError(f"{folder} has answers of another model or other flags. Write to a new folder.")
    elif folder.exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} has other files in it. Write to a new or empty folder.")
    folder.mkdir(exist_ok=True)
    with replacing(folder / _JOB) as draft:
        draft.write_text(fingerprint)
    (folder / _SUCCESS).unlink(missing_ok=True)


def _fingerprint(model: Model, request: Request, options: dict[str, Any]) -> str:
    given = {name: value for name, value in options.items() if value not in (None, (), [])}
    allowed = None if request.allowed is None else request.allowed.tolist()
    asked = (
        request.k,
        allowed,
        request.examples,
        request.promise and (request.promise.precision, request.promise.confidence_level),
    )
    digest = hashlib.sha256(repr([asked, sorted(given.items())]).encode())
    try:
        for array in to_arrays(model.to_state()).values():
            digest.update(array.data)
    except InputError:  # it holds foreign code
        digest.update(pickle.dumps(model))
    return digest.hexdigest()
