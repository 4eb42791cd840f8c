"""Writing a file whole or not at all, and one writer at a time."""

import errno
import glob
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from taxolearn._runtime.errors import InputError
from taxolearn._runtime.partitions import is_pattern
from taxolearn._runtime.progress import log

Place = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OPEN_FILES_STAY = os.name == "nt"  # Windows replaces no file that a program, such as Excel, has open


def check_output(target: Place | None, inputs: Iterable[Place | None] = ()) -> None:
    """Refuse, before any work, a target that cannot be written or that is one of the inputs."""
    if target is None or target == "-":
        return
    path = Path(target)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or write elsewhere.")
    if path.exists() and not path.is_file():
        return
    for place in _places(inputs) if path.exists() else ():
        if place.exists() and (path.samefile(place) or path.resolve().is_relative_to(place.resolve())):
            raise InputError(f"{path} is also an input. Write to another file.")
    if _OPEN_FILES_STAY and path.exists():
        try:
            path.open("rb+").close()
        except PermissionError as error:
            raise InputError(
                f"{path} is open in another program, or read-only. Close it, or write elsewhere."
            ) from error
    try:
        with tempfile.TemporaryFile(dir=path.resolve().parent, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Write elsewhere.") from error


def _places(inputs: Iterable[Place | None]) -> Iterator[Path]:
    """Yield every path that the inputs stand for: patterns' matches, and links within folders too."""
    for source in filter(None, inputs):
        if is_pattern(source):
            yield from map(Path, glob.glob(os.fspath(source), recursive=True))  # noqa: PTH207
        else:
            yield Path("/dev/stdin" if source == "-" else source)
            yield from (link for link in Path(source).rglob("*") if link.is_symlink())


@contextmanager
def locked(target: Place) -> Iterator[None]:
    """Lock the file for the block, once this user's other writers have finished. It may be nested."""
    from filelock import FileLock, Timeout  # slow to import, and reading does not need it

    # Not beside the file: a lock file cannot be removed safely, and would litter the user's folder.
    name = hashlib.sha256(os.fsencode(f"{Path.home()}\0{Path(target).resolve()}")).hexdigest()[:24]
    lock = FileLock(Path(tempfile.gettempdir(), f"taxolearn-{name}.lock"), is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info(f"Waiting for another command to finish with {target}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(target: Place) -> Iterator[Path]:
    """Yield a path beside `target`, which takes its place if the block succeeds."""
    check_output(target)
    path = Path(target)
    in_place = path.exists() and not path.is_file()  # a device or a pipe must be written to, never replaced
    draft = path if in_place else path.resolve().with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        if not in_place:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            _put_in_place(draft, path.resolve())
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(target)) from None
        raise
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


def _put_in_place(draft: Path, path: Path) -> None:
    """Rename the draft to the path. If another program has that open, keep the draft beside it."""
    try:
        draft.replace(path)
    except PermissionError as error:
        if not _OPEN_FILES_STAY:
            raise
        kept = draft.rename(path.with_stem(f"{path.stem}-{secrets.token_hex(2)}"))
        raise InputError(f"{path} is open in another program. Close it, and rename {kept} to it.") from error
