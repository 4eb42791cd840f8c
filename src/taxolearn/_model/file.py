"""The model file: a safetensors container with a JSON manifest, a format version and a checksum."""

import hashlib
import json
import mmap
import os
import pickle
import re
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import safetensors.numpy

from taxolearn._io.source import format_suffix
from taxolearn._io.writer import ENDINGS
from taxolearn._migrations.formats import State
from taxolearn._model.model import Model
from taxolearn._model.parts import FORMAT_VERSION
from taxolearn._runtime.atomic import locked, replacing
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.taxonomy import Taxonomy

# One entry of metadata, because safetensors writes several in no fixed order.
_STAMP = re.compile(rb'\{"__metadata__":\{"taxolearn":"format (\d+), sha256 ([0-9a-f]{64})"')
_STAMP_START, _HEAD = 8, 160
_BLANK = "0" * 64
_ID_LENGTH = 12
_ids: weakref.WeakKeyDictionary[Model, str] = weakref.WeakKeyDictionary()
_NUMBERS = {f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)}
_TYPES = _NUMBERS | {"BOOL": "?"}

_LARGE = 32 << 20  # bytes. A smaller file is read at once, and then nothing can happen to it


class Origin(NamedTuple):
    """A model file as it was at some time."""

    path: Path
    checksum: bytes | None  # None if it was no model

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Origin":
        """Read the checksum that the file at a path now states, without verifying it."""
        stamp = None
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                stamp = _STAMP.match(file.read(_HEAD), _STAMP_START)
        return cls(Path(path).resolve(), stamp[2] if stamp else None)


def write_model(model: Model, path: str | os.PathLike[str], origin: Origin | None = None) -> Origin:
    """Write a model to a file, atomically, and return the file's new `Origin`.

    `origin` is the file that the model was made from. It is replaced only if it is still the same.
    """
    check_model_target(path)
    content, at = _content(model)
    with locked(path):
        now = Origin.of(path)
        if origin and origin.path == now.path and now.checksum not in (None, origin.checksum):
            raise InputError(
                f"{path} has been replaced since it was read, and writing would undo that work. "
                "Start again from the new file, or write to another."
            )
        with replacing(path) as draft, draft.open("wb") as file:
            checksum = _checksum(content, at)
            file.writelines([content[:at], checksum, memoryview(content)[at + len(_BLANK) :]])
    _ids[model] = checksum[:_ID_LENGTH].decode()
    return Origin(now.path, checksum)


def check_model_target(path: str | os.PathLike[str]) -> None:
    """Refuse to write a model over a table, which may hold people's labels."""
    is_table = format_suffix(path) in set(ENDINGS) - {""}
    if is_table and Path(path).is_file() and Path(path).stat().st_size and not is_model_file(path):
        raise InputError(f"{path} is a table, and a model would replace it. Write to a name like my.model.")


def _content(model: Model) -> tuple[bytes, int]:
    """Return the bytes of a model's file, and the place of its checksum, which is still blank."""
    stamp = {"taxolearn": f"format {FORMAT_VERSION}, sha256 {_BLANK}"}
    content = safetensors.numpy.save(to_arrays(model.to_state()), stamp)
    return content, content.index(_BLANK.encode())


def model_id(model: Model) -> str:
    """Return the start of the checksum of a model's file, or of the file that saving it would write."""
    if model not in _ids:
        try:
            checksum = _checksum(*_content(model)).decode()
        except InputError:  # it holds foreign code, so only a pickle can store it
            checksum = hashlib.sha256(pickle.dumps(model)).hexdigest()
        _ids[model] = checksum[:_ID_LENGTH]
    return _ids[model]


def id_of_file(path: str | os.PathLike[str]) -> str:
    """Give the id of the model in a file without reading all of it; nothing, if it holds none."""
    return (Origin.of(path).checksum or b"")[:_ID_LENGTH].decode()


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Tell whether a file starts as a model file does."""
    return Origin.of(path).checksum is not None


def read_model(path: str | os.PathLike[str], *, mapped: bool = True) -> Model:
    """Read a model file, and refuse one that is damaged or too new. A large one is `mapped`, not copied."""
    with Path(path).open("rb") as file:
        head = file.read(_HEAD)
        if (stamp := _STAMP.match(head, _STAMP_START)) is None:
            raise InputError(
                f"{path} is not a taxolearn model, or its start is damaged. Give a file that train wrote."
            )
        source = MappedFile(file) if mapped and is_worth_mapping(file) else None
        content = memoryview(source.content if source else bytearray(head) + file.read())
    if _checksum(content, stamp.start(2)) != stamp[2]:
        raise InputError(f"{path} is damaged: it was cut short or changed. Copy it again, or train again.")
    if int(stamp[1]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {int(stamp[1])}, which needs a newer taxolearn. Upgrade it."
        )
    try:
        model = replace(Model.from_state(from_arrays(_tensors(content)), int(stamp[1])), source=source)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{path} is not a valid model ({error}). Train it again.") from error
    _ids[model] = stamp[2][:_ID_LENGTH].decode()
    return model


def _tensors(content: memoryview) -> dict[str, np.ndarray]:
    """Return the arrays in a safetensors file's bytes, as views. The library would copy them."""
    body = _STAMP_START + int.from_bytes(content[:_STAMP_START], "little")
    header = json.loads(bytes(content[_STAMP_START:body]))
    del header["__metadata__"]
    arrays = {}
    for name, entry in header.items():
        start, stop = entry["data_offsets"]
        arrays[name] = np.frombuffer(content[body:][start:stop], _TYPES[entry["dtype"]]).reshape(
            entry["shape"]
        )
    return arrays


def _checksum(content: bytes | memoryview, at: int) -> bytes:
    """Return the SHA-256 of a file's bytes, without the checksum's own, which start `at`."""
    digest = hashlib.sha256(content[:at])
    digest.update(memoryview(content)[at + len(_BLANK) :])
    return digest.hexdigest().encode()


def to_arrays(state: object) -> dict[str, np.ndarray]:
    """Split a state into named arrays, with one more, "manifest", that holds all the rest as JSON."""
    arrays: dict[str, np.ndarray] = {}
    taxonomies: list[Taxonomy] = []

    def write(value: object, place: str) -> object:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            arrays[name := f"{place}.{len(arrays)}"] = np.ascontiguousarray(value)
            return {"array": name}
        if isinstance(value, list):
            return [write(item, place) for item in value]
        if isinstance(value, tuple):
            return {"tuple": write(list(value), place)}
        if isinstance(value, dict):
            keys = (key.item() if isinstance(key, np.generic) else key for key in value)
            return {"dict": [[write(key, place), write(value[key], str(key))] for key in keys]}
        if isinstance(value, Taxonomy):
            if value not in taxonomies:
                taxonomies.append(value)
            return {"taxonomy": taxonomies.index(value)}
        if isinstance(value, State):
            return {
                "part": value.part,
                "fields": {name: write(item, name) for name, item in value.fields.items()},
            }
        raise InputError(
            f"This model cannot be saved: it has a {type(value).__name__} as its {place}, and a model file "
            "holds only data. Keep the estimator with pickle or joblib, or train without that object."
        )

    manifest = {"model": write(state, "model"), "taxonomies": list(map(_taxonomy_rows, taxonomies))}
    return arrays | {
        "manifest": np.frombuffer(json.dumps(manifest, separators=(",", ":")).encode(), np.uint8)
    }


def from_arrays(arrays: dict[str, np.ndarray]) -> State:
    """Put together the state that `to_arrays` split."""
    manifest = json.loads(arrays["manifest"].tobytes())
    taxonomies = [_taxonomy_of(rows) for rows in manifest["taxonomies"]]

    def read(value: Any) -> Any:
        if isinstance(value, list):
            return [read(item) for item in value]
        if not isinstance(value, dict):
            return value
        match value:
            case {"array": name}:
                return arrays[name]
            case {"tuple": items}:
                return tuple(read(items))
            case {"dict": pairs}:
                return dict(read(pairs))
            case {"taxonomy": at}:
                return taxonomies[at]
        return State(value["part"], {name: read(item) for name, item in value["fields"].items()})

    return read(manifest["model"])


def _taxonomy_rows(taxonomy: Taxonomy) -> list[list[object]]:
    """Return a row for each category: its id, parents, name, synonyms, description and other ids."""
    facts = (taxonomy.parents, taxonomy.name, taxonomy.synonyms, taxonomy.description)
    return [[node, *(fact(node) for fact in facts), *taxonomy.alt_ids(node)] for node in taxonomy]


def _taxonomy_of(rows: list[list[Any]]) -> Taxonomy:
    """Build a taxonomy from the rows of `_taxonomy_rows`."""
    parents, names, synonyms, descriptions = ({row[0]: row[at] for row in rows} for at in range(1, 5))
    # Releases up to 0.2.0 let half of a surrogate pair into these texts.
    texts = json.dumps([names, synonyms, descriptions], ensure_ascii=False)
    names, synonyms, descriptions = json.loads(texts.encode(errors="replace"))
    alt_ids = {row[0]: row[5:] for row in rows if len(row) > 5}
    return Taxonomy(parents, names=names, synonyms=synonyms, descriptions=descriptions, alt_ids=alt_ids)


def is_worth_mapping(file: BinaryIO) -> bool:
    """Tell whether a file is large enough to map. Never on Windows, where it could not then be replaced."""
    return os.name == "posix" and os.fstat(file.fileno()).st_size >= _LARGE


class MappedFile:
    """A model file that is mapped into memory.

    Renaming another file over it, or deleting it, changes nothing here. Writing into it does.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._name, self._descriptor = file.name, os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._as_mapped = self._stamp()
        # Nothing is written, but Numba would compile again for arrays that are read-only.
        self.content = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_COPY)

    def check(self) -> None:
        """Raise an error if the file has been written into since it was mapped."""
        if self._stamp() != self._as_mapped:
            raise InputError(
                f"{self._name} was written over while in use. Open it again. "
                "To replace a model that is in use, write the new one beside it, and rename that."
            )

    def _stamp(self) -> tuple[int, int]:
        """Return the file's size and time of change."""
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns
