"""Classifying a data frame, a file in batches, or a folder file by file so that the work can resume."""

import hashlib
import os
import pickle
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.columns import collect_lazy
from taxolearn._data.texts import Coded
from taxolearn._io.batches import Records, read_batches
from taxolearn._io.source import format_suffix
from taxolearn._io.writer import ENDINGS, renamed_inputs, write_table
from taxolearn._model.file import model_id
from taxolearn._model.model import Model
from taxolearn._model.predictions import REVIEW, NewTexts, Predictions, Request
from taxolearn._model.tables import answer_columns, coded_columns
from taxolearn._runtime.atomic import Place, check_output, locked, replacing
from taxolearn._runtime.errors import InputError, warn
from taxolearn._runtime.partitions import Partition, is_partitioned, partitions
from taxolearn._runtime.progress import Advance, log, progress
from taxolearn._runtime.workers import CLUSTER, overlapped
from taxolearn._trust.drift import LEAST_ROWS, drift_statement
from taxolearn._workflows.second_opinion import SecondOpinion, advised_columns

# Readers of folders pass over names that start with an underscore.
_RECEIPTS, _JOB, _SUCCESS = "_finished", "_job", "_SUCCESS"
_SAMPLE = 20_000  # new texts of a file, which are tested for drift
_ADVISED_ROWS = 100_000  # at a time, among which the most useful are asked about first


@dataclass(frozen=True)
class Written:
    """What `predict_file` wrote."""

    model_id: str
    rows: int = 0  # in a folder, those of this run
    decisions: dict[str, int] = field(default_factory=dict)  # the rows of each
    drift: tuple[str, ...] = ()  # how the rows are unlike those that the promise was measured on


def decide_batch(
    model: Model, batch: Batch, request: Request, threads: int, ignore_drift: bool
) -> tuple[Predictions, bool]:
    """Answer a batch as a whole, and say whether drift has sent its new texts to review."""
    found = model.infer(batch, request, threads)
    if request.promise is None or request.allowed is not None or len(batch) < LEAST_ROWS:
        return found, False
    if warnings := model.drift(found.profile(model.labels)):
        warn(drift_statement(warnings, reviewed=not ignore_drift))
    is_void = bool(warnings) and not ignore_drift
    return found.with_new_texts_reviewed() if is_void else found, is_void


def _advised_reviewed(columns: dict[str, list], found: Predictions) -> dict[str, list]:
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
    found, is_void = decide_batch(model, batch, request, threads, ignore_drift)
    if opinion is None:
        answers = answer_columns(model, found)
    elif is_void:
        answers = _advised_reviewed(advised_columns(opinion, batch, X, request, threads), found)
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
    """A parent's id may be a text although the labels are numbers."""
    if len(set(map(type, cells)) - {type(None)}) > 1:
        return [None if cell is None else str(cell) for cell in cells]
    return cells


class _Answered(NamedTuple):
    records: Records
    found: Predictions
    advised: dict[str, list] | None  # the columns with a second opinion

    def columns(self, model: Model, is_void: bool) -> Mapping[str, Sequence[object]]:
        if self.advised is not None:
            return _advised_reviewed(self.advised, self.found) if is_void else self.advised
        return coded_columns(model, self.found.with_new_texts_reviewed() if is_void else self.found)


def predict_file(
    model: Model,
    identity: str,
    source: Place,
    target: Place | None,
    request: Request,
    *,
    protect_formulas: bool = True,
    ignore_drift: bool = False,
    threads: int = 1,
    opinion: SecondOpinion | None = None,
    **reading: Any,
) -> Written:
    """Write each input row with its answers and the model's id. A target of None is standard output.

    Drift is a matter of the whole file, so decisions wait in a temporary file until all rows are read.
    """
    check_output(target, [source])
    watches = model.certificate is not None and request.allowed is None
    request = replace(request, sets=True, offers=watches, parents=request.promise is not None)
    sample: list[NewTexts] = []

    def watched(parts: Iterable[_Answered], advance: Advance) -> Iterator[_Answered]:
        for part in parts:
            if watches:
                new = part.found.new_texts
                if sample and len(sample[0].keys) == _SAMPLE:  # only a lower key can enter
                    new = new.take(new.keys < sample[0].keys[-1])
                sample[:] = [NewTexts.join([*sample, new]).distinct().take(slice(_SAMPLE))]
            advance(len(part.records.block))
            yield part

    def drift() -> list[str]:
        return model.drift(sample[0].profile(model.labels)) if sample else []

    rows, decisions, write, is_void, ids = 0, Counter[str](), None, False, [identity]
    with ExitStack() as stack:
        advance = stack.enter_context(progress("Classifying rows" if target else None))
        parts = watched(_answered(model, source, request, threads, opinion, reading), advance)
        if watches and request.promise and not ignore_drift:
            parts = _spooled(parts, stack.enter_context(TemporaryFile()))
            is_void = bool(drift())
        for part in parts:
            answers = {
                **part.columns(model, is_void),
                "model_id": Coded(ids, np.zeros(len(part.records.block), int)),
            }
            if write is None:
                header = [*renamed_inputs(part.records.columns, list(answers)), *answers]
                labels = _value_labels(model, part.records, header)
                write = stack.enter_context(
                    write_table(target, header, protect_formulas=protect_formulas, value_labels=labels)
                )
            write.columns([*part.records.block.columns, *answers.values()])
            rows += len(part.records.block)
            decisions.update(map(str, answers.get("decision", ())))
    return Written(identity, rows, dict(sorted(decisions.items())), tuple(drift()))


def _answered(
    model: Model,
    source: Place,
    request: Request,
    threads: int,
    opinion: SecondOpinion | None,
    reading: dict[str, Any],
) -> Iterator[_Answered]:
    def answer(job: tuple[Records, Batch]) -> _Answered:
        records, batch = job
        if opinion is None:
            return _Answered(records, model.infer(batch, request), None)
        table = dict(zip(records.columns, map(list, records.block.columns), strict=True))
        advised = advised_columns(opinion, batch, table, request, threads)
        return _Answered(records, model.infer(batch, request, threads), advised)

    size = _ADVISED_ROWS if opinion else _batch_rows(model)
    jobs = ((each, model.read(each.X)) for each in read_batches(source, model.schema, size=size, **reading))
    return map(answer, jobs) if opinion else overlapped(answer, jobs, threads)


def _spooled(parts: Iterable[_Answered], spool: IO[bytes]) -> Iterator[_Answered]:
    """Take in all the parts now, and give them back one by one."""
    count = 0
    for part in parts:
        pickle.dump(part._replace(records=replace(part.records, X=None)), spool, pickle.HIGHEST_PROTOCOL)
        count += 1
    spool.seek(0)
    return (pickle.load(spool) for _ in range(count))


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
        """Once the target is whole, it has the source's stamp, and then a line for each warning of drift."""
        return self.folder / _RECEIPTS / self.name

    @property
    def is_done(self) -> bool:
        return self.target.exists() and self.receipt.exists() and self._lines[0] == self.source.stamp

    @property
    def drift(self) -> list[str]:
        return [f"{self.name}: {warning}" for warning in self._lines[1:]]

    @property
    def _lines(self) -> list[str]:
        return self.receipt.read_text("utf-8").split("\n")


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
) -> Written:
    """As `predict_file`. In a folder, each input gets a file, unless an earlier run has finished it."""
    if target is None or not writes_folder(source, target):
        written = predict_file(
            model, model_id(model), source, target, request, threads=threads, opinion=opinion, **options
        )
    elif opinion:
        raise InputError("With a second opinion, write to one file. Its kept replies let the command resume.")
    else:
        written = _predict_folder(model, source, Path(target).absolute(), request, threads, options)
    if written.drift:
        reviewed = request.promise is not None and not options.get("ignore_drift")
        log.warning(drift_statement(written.drift, reviewed=reviewed))
    elif opinion:
        opinion.announce(request.promise)
    elif request.promise:
        log.info(str(request.promise))
    decisions = ", ".join(f"{rows:,} {action}" for action, rows in written.decisions.items())
    log.info(f"Wrote {written.rows:,} rows: {decisions}." if decisions else f"Wrote {written.rows:,} rows.")
    return written


def _predict_folder(
    model: Model, source: Place, folder: Path, request: Request, threads: int, options: dict[str, Any]
) -> Written:
    pieces, identity = _pieces(source, folder), model_id(model)
    reading = {
        name: value for name, value in options.items() if name not in ("protect_formulas", "ignore_drift")
    }
    next(read_batches(source, model.schema, size=1, **reading))  # names a file with other columns
    with locked(folder):
        _claim(folder, _fingerprint(identity, request, options))
        waiting = [piece for piece in pieces if not piece.is_done]
        if len(waiting) < len(pieces):
            log.info(f"{len(pieces) - len(waiting):,} of the {len(pieces):,} files are finished already.")
        work, done = partial(_predict, model, identity, request, options), []
        if waiting and (cluster := CLUSTER.get()):
            done = cluster.map(work, waiting, "Classifying files")
        else:
            with progress("Classifying files", len(waiting)) as advance:
                for piece in waiting:
                    done.append(work(piece, threads))
                    advance(1)
        for draft in folder.rglob(".*.part"):  # of a process that was killed
            draft.unlink()
        (folder / _SUCCESS).touch()
    decisions = sum((Counter(each.decisions) for each in done), Counter[str]())
    drift = tuple(warning for piece in pieces for warning in piece.drift)
    return Written(identity, sum(each.rows for each in done), dict(sorted(decisions.items())), drift)


def _predict(
    model: Model, identity: str, request: Request, options: dict[str, Any], piece: _Piece, threads: int = 1
) -> Written:
    piece.source.check_unchanged()
    if not (piece.folder / _JOB).exists():
        raise InputError(f"A worker cannot see {piece.folder}. Write to a folder that all share.")
    for path in (piece.target, piece.receipt):
        path.parent.mkdir(parents=True, exist_ok=True)
    written = predict_file(
        model, identity, piece.source.path, piece.target, request, threads=threads, **options
    )
    piece.receipt.write_text("\n".join([piece.source.stamp, *written.drift]), "utf-8")
    return written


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


def _fingerprint(identity: str, request: Request, options: dict[str, Any]) -> str:
    given = {name: value for name, value in options.items() if value not in (None, (), [])}
    allowed = None if request.allowed is None else request.allowed.tolist()
    asked = (
        request.k,
        allowed,
        request.examples,
        request.promise and (request.promise.precision, request.promise.confidence_level),
    )
    return hashlib.sha256(repr([identity, asked, sorted(given.items())]).encode()).hexdigest()
