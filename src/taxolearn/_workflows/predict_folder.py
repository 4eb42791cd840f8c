"""Classifying a file or many. A folder is written file by file, so that the work can resume."""

import hashlib
import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

from taxolearn._io.batches import read_batches
from taxolearn._io.source import format_suffix
from taxolearn._io.writer import ENDINGS
from taxolearn._model.file import model_id
from taxolearn._model.model import Model
from taxolearn._model.predictions import Request
from taxolearn._runtime.atomic import Place, check_output, locked, replacing
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.partitions import Partition, is_partitioned, partitions
from taxolearn._runtime.progress import log, progress
from taxolearn._runtime.workers import CLUSTER
from taxolearn._trust.drift import drift_statement
from taxolearn._workflows.answer_files import check_unedited
from taxolearn._workflows.predict_file import PredictOptions, UnlabelledKeywords, Written, predict_file
from taxolearn._workflows.second_opinion import SecondOpinion

# Readers of folders pass over names that start with an underscore.
_RECEIPTS, _JOB, _SUCCESS = "_finished", "_job", "_SUCCESS"


class _OutputFile(NamedTuple):
    """One file of answers in an output folder, and the input that it is made from."""

    source: Partition
    folder: Path
    name: str

    @property
    def target(self) -> Path:
        return self.folder / self.name

    @property
    def receipt(self) -> Path:
        """The file that marks the target as whole. It has the source's stamp, then any warnings of drift."""
        return self.folder / _RECEIPTS / self.name

    @property
    def is_done(self) -> bool:
        """Whether an earlier run finished this file, from the input as it now is."""
        return self.target.exists() and self.receipt.exists() and self._lines[0] == self.source.stamp

    @property
    def drift(self) -> list[str]:
        """The warnings of drift in the receipt, each after the file's name."""
        return [f"{self.name}: {warning}" for warning in self._lines[1:]]

    @property
    def _lines(self) -> list[str]:
        """The lines of the receipt."""
        return self.receipt.read_text("utf-8").split("\n")


def writes_folder(source: Place, target: Place | None) -> bool:
    """Tell whether each input gets its own file: the target is a folder, or a new name with no ending."""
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
    protect_formulas: bool = True,
    ignore_drift: bool = False,
    **reading: Unpack[UnlabelledKeywords],
) -> Written:
    """Classify a file or many, write the answers to one file or a folder, and log what was written.

    In a folder, each input gets a file, unless an earlier run has finished it.
    """
    options = PredictOptions(reading, protect_formulas, ignore_drift)
    if target is None or not writes_folder(source, target):
        check_output(target, [source])
        check_unedited(model, target)
        written = predict_file(model, model_id(model), source, target, request, options, threads, opinion)
    elif opinion:
        raise InputError("With a second opinion, write to one file. Its kept replies let the command resume.")
    else:
        written = _predict_folder(model, source, Path(target).absolute(), request, threads, options)
    if written.drift:
        reviewed = request.promise is not None and not ignore_drift
        log.warning(drift_statement(written.drift, reviewed=reviewed))
    elif opinion:
        opinion.announce(request.promise)
    elif request.promise:
        log.info(str(request.promise))
    decisions = ", ".join(f"{rows:,} {action}" for action, rows in written.decisions.items())
    log.info(f"Wrote {written.rows:,} rows: {decisions}." if decisions else f"Wrote {written.rows:,} rows.")
    return written


def _predict_folder(
    model: Model, source: Place, folder: Path, request: Request, threads: int, options: PredictOptions
) -> Written:
    """Write a file of answers for each input that is not finished yet, on the cluster if there is one."""
    outputs, identity = _output_files(source, folder), model_id(model)
    next(read_batches(source, model.schema, size=1, **options.reading))  # names a file with other columns
    with locked(folder):
        _claim_folder(folder, _fingerprint(identity, request, options))
        waiting = [output for output in outputs if not output.is_done]
        if len(waiting) < len(outputs):
            log.info(f"{len(outputs) - len(waiting):,} of the {len(outputs):,} files are finished already.")
        work, done = partial(_predict_output, model, identity, request, options), []
        if waiting and (cluster := CLUSTER.get()):
            done = cluster.map(work, waiting, "Classifying files")
        else:
            with progress("Classifying files", len(waiting)) as advance:
                for output in waiting:
                    done.append(work(output, threads))
                    advance(1)
        for draft in folder.rglob(".*.part"):  # of a process that was killed
            draft.unlink()
        (folder / _SUCCESS).touch()
    decisions = sum((Counter(each.decisions) for each in done), Counter[str]())
    drift = tuple(warning for output in outputs for warning in output.drift)
    return Written(identity, sum(each.rows for each in done), dict(sorted(decisions.items())), drift)


def _predict_output(
    model: Model,
    identity: str,
    request: Request,
    options: PredictOptions,
    output: _OutputFile,
    threads: int = 1,
) -> Written:
    """Write one file of an output folder, and then its receipt."""
    output.source.check_unchanged()
    if not (output.folder / _JOB).exists():
        raise InputError(f"A worker cannot see {output.folder}. Write to a folder that all share.")
    for path in (output.target, output.receipt):
        path.parent.mkdir(parents=True, exist_ok=True)
    written = predict_file(model, identity, output.source.path, output.target, request, options, threads)
    output.receipt.write_text("\n".join([output.source.stamp, *written.drift]), "utf-8")
    return written


def _output_files(source: Place, folder: Path) -> list[_OutputFile]:
    """Name an output for each input: the same name, with .csv added if that format cannot be written."""
    files = list(map(Partition.of, partitions(source)))
    if Path(source).is_dir():
        root = Path(source).absolute()
    else:
        root = Path(os.path.commonpath([Path(file.path).parent for file in files]))
    inside = Path(source).is_dir() and folder.resolve().is_relative_to(root.resolve())
    if inside or any(Path(file.path).resolve().is_relative_to(folder.resolve()) for file in files):
        raise InputError(f"{folder} overlaps the input, so answers would be read as rows. Write elsewhere.")
    outputs: dict[str, _OutputFile] = {}
    for file in files:
        name = os.path.relpath(file.path, root)
        if format_suffix(name) not in set(ENDINGS) - {".txt", ""}:
            name += ".csv"
        if name in outputs:
            raise InputError(
                f"{file.path} and {outputs[name].source.path} would both give {name}. Rename one."
            )
        outputs[name] = _OutputFile(file, folder, name)
    return list(outputs.values())


def _claim_folder(folder: Path, fingerprint: str) -> None:
    """Mark a folder as this job's, and refuse one that holds another job's answers or a user's files."""
    if (folder / _JOB).exists():
        if (folder / _JOB).read_text() != fingerprint:
            raise InputError(f"{folder} has answers of another model or other flags. Write to a new folder.")
    elif folder.exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} has other files in it. Write to a new or empty folder.")
    folder.mkdir(exist_ok=True)
    with replacing(folder / _JOB) as draft:
        draft.write_text(fingerprint)
    (folder / _SUCCESS).unlink(missing_ok=True)


def _fingerprint(identity: str, request: Request, options: PredictOptions) -> str:
    """Return a hash of the model's id, the request and the options, by which a job resumes only itself."""
    named = {
        **options.reading,
        "protect_formulas": options.protect_formulas,
        "ignore_drift": options.ignore_drift,
    }
    given = {name: value for name, value in named.items() if value not in (None, (), [])}
    allowed = None if request.allowed is None else request.allowed.tolist()
    asked = (
        request.k,
        allowed,
        request.examples,
        request.promise and (request.promise.precision, request.promise.confidence_level),
    )
    return hashlib.sha256(repr([identity, asked, sorted(given.items())]).encode()).hexdigest()
