"""Labelled rows from many files, which a cluster's workers read and keep."""

import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from taxolearn._arrays.rows import offsets
from taxolearn._cluster.client import Cluster
from taxolearn._cluster.shards import ShardedBatch, Shards
from taxolearn._data.batch import Batch
from taxolearn._data.schema import Schema
from taxolearn._io.examples import Examples, NoRows, read_examples
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.partitions import Partition
from taxolearn._taxonomy.outline import PATH_JOINT
from taxolearn._taxonomy.taxonomy import Taxonomy

_GUESSES = "label_sep", "label_form", "ancestors"


class _FileRows(NamedTuple):
    """One file's rows, as a worker keeps them."""

    batch: Batch
    examples: Examples  # without X


def read_sharded(
    cluster: Cluster, name: str, files: Sequence[Partition], reading: dict[str, Any]
) -> Examples:
    """Read labelled rows from many files, as `read_examples` does, and leave X on the workers.

    The first file with rows settles the columns.
    """
    schemas = (cluster.fetch(cluster.submit(partial(_schema, file, reading))) for file in files)
    if (schema := next(filter(None, schemas), None)) is None:
        raise InputError(f"{name} has no row with a label to use. Check the files, --label and --taxonomy.")
    later = reading | {"schema": replace(schema, reading=replace(schema.reading, label_sep=None))}
    shared = cluster.submit(partial(copy, later))
    futures = [cluster.submit(partial(_read, file), shared) for file in files]
    found = cluster.fetch_all([cluster.submit(_labels, own, shared) for own in futures], "Reading files")
    parts = [part for part in found if part]
    batches = [cluster.submit(_batch, own) for own, part in zip(futures, found, strict=True) if part]
    y = [row for part in parts for row in part.y]
    if not all(isinstance(part.y[0], str) for part in parts):
        y = [[row] if isinstance(row, str) else row for row in y]
    summary = f"The workers read {name} ({len(files):,} files): {len(y):,} rows used. {parts[0].summary}"
    return replace(
        parts[0],
        X=ShardedBatch({}, Shards(cluster, batches, offsets([len(part.y) for part in parts]))),
        y=y,  # type: ignore[arg-type]
        taxonomy=reading.get("taxonomy") or _implied_taxonomy(parts, y),
        schema=_agreed_schema(parts),
        summary=summary,
    )


def _read(file: Partition, reading: dict[str, Any]) -> _FileRows | None:
    """Read one file, or return None if it has no rows."""
    file.check_unchanged()
    try:
        examples = read_examples(file.path, **reading)
    except NoRows:
        return None
    return _FileRows(examples.schema.read(examples.X), replace(examples, X=None, lines=[]))


def _schema(file: Partition, reading: dict[str, Any]) -> Schema | None:
    """Return the schema that reading a file settles, or None if it has no rows."""
    read = _read(file, reading)
    return read.examples.schema if read else None


def _batch(read: _FileRows) -> Batch:
    return read.batch


def _labels(read: _FileRows | None, reading: dict[str, Any]) -> Examples | None:
    """Return a file's examples without X, made small for the trip back to the client.

    Each distinct label is sent once, and a taxonomy that was given is not sent back.
    """
    if read is None:
        return None
    y = [sys.intern(row) if isinstance(row, str) else list(map(sys.intern, row)) for row in read.examples.y]
    taxonomy = None if reading.get("taxonomy") else read.examples.taxonomy
    return replace(read.examples, y=y, taxonomy=taxonomy)  # type: ignore[arg-type]


def _implied_taxonomy(parts: Sequence[Examples], y: Sequence[str | list[str]]) -> Taxonomy | None:
    """Return the taxonomy on which all files agree, or else build one from all their paths."""
    if all(part.taxonomy == parts[0].taxonomy for part in parts):
        return parts[0].taxonomy
    paths = {label for row in y for label in ([row] if isinstance(row, str) else row)}
    return Taxonomy.from_paths(sorted(paths), sep=PATH_JOINT)


def _agreed_schema(parts: Sequence[Examples]) -> Schema:
    """Return the first file's schema with what the others guessed, refusing guesses that conflict."""
    settled: dict[str, tuple[str | int, str]] = {}
    for part in parts:
        guessed = {"label_sep": part.schema.reading.label_sep, **part.schema.reading.options}
        for key in _GUESSES:
            if not (guess := guessed.get(key)):
                continue
            value, file = settled.setdefault(key, (guess, part.source))
            if value != guess:
                flag = f"--{key.replace('_', '-')}"
                raise InputError(
                    f"{file} reads as with {flag} {value!r}, but {part.source} as with {guess!r}. "
                    f"Give {flag}."
                )
    options = {key: value for key, (value, _) in settled.items() if key != "label_sep"}
    first = parts[0].schema
    return replace(first, reading=replace(first.reading, options=first.reading.options | options))
