"""A file's bytes and lines, whatever its compression and encoding."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import IO, TYPE_CHECKING

from taxolearn._data.options import DataOptions, TableOptions
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_LINE, MAX_UNPACKED, MAX_UNPACKED_RATIO

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

COMPRESSORS: dict[str, ModuleType] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_SIGNATURES = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)", ".xz": rb"\xfd7zXZ\x00"}

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# Windows' and plain ASCII files are now and then taken for these, which nobody saves a table in.
_UNLIKELY = ["utf-7", "hz", "cp424", "cp500", "cp875", "cp1026", "cp1140", "cp273"]
_SUPERSETS = {"ascii": "utf-8", "iso8859-1": "cp1252"}  # the last has quotes and dashes for control codes
_CHUNK = 1 << 18  # bytes in a buffer, and in the head of a file
_CHUNK_CHARACTERS = 1 << 18
_EXAMINED = 1 << 24  # bytes, from which the encoding is told


class Source:
    """A file that can be read any number of times.

    `options` are the user's, and always hold. `defaults` are what a model's training file settled.
    """

    def __init__(self, path: Path, name: str, options: TableOptions, defaults: DataOptions) -> None:
        self.path, self.name, self.options, self.defaults = path, name, options, defaults
        self.size_limit = max(MAX_UNPACKED, MAX_UNPACKED_RATIO * path.stat().st_size)
        with path.open("rb") as file:
            start = file.read(16)
        self._compressor = _compressor_of(start)
        self._member = self._only_member() if start.startswith(b"PK\x03\x04") else None
        self.suffix = format_suffix(self._member or name)

    def error(self, message: str, line: int | None = None) -> InputError:
        """Return an error whose message starts with the file's name, and the line if one is given."""
        place = self.name if line is None else f"{self.name}, line {line}"
        return InputError(f"{place}: {message}")

    def check_size(self, unpacked: int) -> None:
        """Refuse the file if it unpacks to this many bytes, and that is past its limit."""
        if unpacked > self.size_limit:
            raise self.error(f"It unpacks to more than {self.size_limit:,} bytes. Unpack it yourself first.")

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes as a stream, unpacked if it is compressed."""
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self._member:
                file = stack.enter_context(stack.enter_context(self.archive(file)).open(self._member))
            elif self._compressor:
                file = stack.enter_context(self._compressor.open(file))
            yield stack.enter_context(io.BufferedReader(_CheckedStream(file, self), _CHUNK))

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Open the file's unpacked bytes for random access, through a temporary file if it is compressed."""
        if self._member or self._compressor:
            with self.binary() as packed, tempfile.TemporaryFile() as file:
                shutil.copyfileobj(packed, file)
                file.seek(0)
                yield file
        else:
            with self.path.open("rb") as plain:
                yield plain

    def archive(self, file: IO[bytes]) -> zipfile.ZipFile:
        """Open a zip archive, and refuse one that is damaged, encrypted or too large when unpacked."""
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise self.error("It is damaged or cut short. Save or fetch it again.") from error
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise self.error("It is encrypted. Save it without a password.")
        self.check_size(sum(member.file_size for member in archive.infolist()))
        return archive

    def _only_member(self) -> str | None:
        """Return the name of the one file in a zip archive, or None for a workbook or an .npz file."""
        with self.path.open("rb") as file, self.archive(file) as archive:
            names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if {"[Content_Types].xml", "content.xml"} & set(names) or all(n.endswith(".npy") for n in names):
            return None
        if len(names) > 1:
            raise self.error(f"It holds several files: {listing(names)}. Unpack the one to read.")
        return names[0]

    @cached_property
    def head(self) -> bytes:
        """The first 256 KB of the unpacked bytes."""
        with self.binary() as file:
            return file.read(_CHUNK)

    @cached_property
    def sample(self) -> str:
        """The first lines as one text with plain line feeds, from which the file's form is told."""
        lines, size = [], 0
        for line in self.lines():
            lines.append(line[:_CHUNK])
            if (size := size + len(line)) > _CHUNK:
                break
        return re.sub(r"\r\n?", "\n", "".join(lines))

    @cached_property
    def encoding(self) -> str:
        """The text's encoding: the user's, or else the one that chardet detects.

        If the training file had a code page, only that one and Unicode are considered.
        """
        if self.options.encoding:
            return self.options.encoding
        import chardet

        trained = self.defaults.encoding
        with self.binary() as file:
            found = chardet.detect(
                file.read(_EXAMINED),
                max_bytes=_EXAMINED,
                include_encodings=[*_UNICODE, trained] if trained else None,
                exclude_encodings=None if trained else _UNLIKELY,
                compat_names=False,
            )["encoding"]
        return _SUPERSETS.get(found, found) if found else "utf-8"

    def lines(self) -> Iterator[str]:
        """Yield each decoded line with its own ending, and refuse one that is undecodable or too long."""
        flag, number = self.options.flag("encoding"), 0
        try:
            with self.binary() as file:
                text = io.TextIOWrapper(file, self.encoding, newline="")
                while line := text.readline(MAX_LINE + 1):
                    number += 1
                    if len(line) > MAX_LINE:
                        raise self.error(f"It is longer than {MAX_LINE:,} characters. Split it.", number)
                    yield line.lstrip("\ufeff") if number == 1 else line
        except InputError:
            raise
        except UnicodeDecodeError as error:
            raise self.error(
                f"This is not {self.encoding} text. Name the encoding with {flag}, or save it as xlsx.",
                number + 1 + error.object.count(b"\n", 0, error.start),
            ) from error
        except (LookupError, ValueError) as error:
            raise self.error(f"It cannot be decoded ({error}). Give {flag} a name like cp1252.") from error

    def chunks(self) -> Iterator[str]:
        """Yield the same text as `lines`, many lines at a time."""
        with suppress(UnicodeError), self.binary() as file:
            text = io.TextIOWrapper(file, self.encoding, newline="")
            start = text.read(_CHUNK_CHARACTERS).lstrip("\ufeff")
            while True:
                rest_of_line = text.readline(MAX_LINE + 1)
                if not start and not rest_of_line:
                    return
                if len(start.rpartition("\n")[2]) + len(rest_of_line) > MAX_LINE:
                    break
                yield start + rest_of_line
                start = text.read(_CHUNK_CHARACTERS)
        # A line is too long or cannot be decoded. Reading line by line raises an error that names it.
        deque(self.lines(), maxlen=0)
        raise self.error(f"It has a line longer than {MAX_LINE:,} characters. Split it.")

    @property
    def is_large(self) -> bool:
        """Whether the file is large enough for reading in bulk to repay importing PyArrow."""
        return len(self.head) == _CHUNK

    def text(self) -> str:
        """Return the whole file, decoded."""
        return "".join(self.lines())


def _compressor_of(start: bytes) -> ModuleType | None:
    """Return the module that unpacks a file with these first bytes, or None if it is not compressed."""
    for ending, signature in _SIGNATURES.items():
        if re.match(signature, start):
            return COMPRESSORS[ending]
    return None


class _CheckedStream(io.RawIOBase):
    """A stream that refuses a file once it has unpacked too far, and reports damage as an `InputError`."""

    def __init__(self, file: IO[bytes], source: Source) -> None:
        self._file, self._source, self._count = file, source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        """Fill a buffer from the file, and turn a failure to read or unpack it into a message."""
        view = memoryview(buffer)
        try:
            data = self._file.read(len(view))
        except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
            raise self._source.error(f"It is damaged or cut short ({error}). Fetch it again.") from error
        self._count += len(data)
        self._source.check_size(self._count)
        view[: len(data)] = data
        return len(data)


@contextmanager
def open_source(
    path: str | os.PathLike[str], options: TableOptions, defaults: DataOptions | None = None
) -> Iterator[Source]:
    """Open a file as a `Source`, and refuse one that is missing or empty.

    Standard input ("-") and pipes go through a temporary file, since they cannot be read twice.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    with ExitStack() as stack:
        try:
            is_file = path != "-" and Path(path).is_file()
            place = Path(path) if is_file else stack.enter_context(temporary_copy(path))
            source = Source(place, name, options, defaults or DataOptions())
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}. Check the file's name.") from error
        if not source.head:
            raise source.error("It is empty. Check that it is the right file.")
        yield source


@contextmanager
def temporary_copy(stream: str | os.PathLike[str]) -> Iterator[Path]:
    """Copy standard input ("-") or a pipe to a temporary file, and yield its path."""
    with tempfile.TemporaryDirectory() as folder:
        with (
            nullcontext(sys.stdin.buffer) if stream == "-" else Path(stream).open("rb") as source,
            (copy := Path(folder, "input")).open("wb") as target,
        ):
            shutil.copyfileobj(source, target)
        yield copy


def format_suffix(name: str | os.PathLike[str]) -> str:
    """Return the ending that tells a file's format: ".csv" for "rows.CSV.gz"."""
    path = Path(os.fspath(name).lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSORS else path.suffix
