"""The model in service, and the file that may replace it."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from taxolearn._model.file import Origin, read_model
from taxolearn._model.model import Model
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import log
from taxolearn._web.model.answering import warm

POLL_SECONDS = 1.0
SHARED_COPIES = "TAXOLEARN_SHARED_COPIES"  # a folder that a server's workers have in common


class WatchedModel:
    """The model in a file, which is loaded again when the file changes.

    A request reads `model` once, so a swap in the middle of it changes nothing.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()
        self.name, self._stamp = self._path.name, self._file_stamp()
        self.generation, self.reload_failed = 1, False
        try:
            self.model, self.checksum = _load_and_warm(self._path)
        except (InputError, OSError):
            if not (copies := _shared_copies()):
                raise
            # A worker that replaces another joins the rest, which still serve the last sound file.
            self.model, self.checksum = _load_and_warm(copies[0])
            self.reload_failed = True

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Poll the file in a background thread for as long as the context lasts."""
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(POLL_SECONDS):
                self._refresh()

        threading.Thread(target=watch, name="taxolearn-watch", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _refresh(self) -> None:
        """Load the file if it has changed. If that fails, keep the earlier model."""
        if (stamp := self._file_stamp()) == self._stamp:
            return
        self._stamp = stamp  # taken before reading, so that a file still being copied is read again
        try:
            self.model, self.checksum = _load_and_warm(self._path)
        except Exception as error:  # whatever is wrong with the new file, the old model must go on
            self.reload_failed = True
            log.warning(f"The earlier model stays in service. {error}")
        else:
            self.generation, self.reload_failed = self.generation + 1, False
            log.info(f"Now serving the new {self._path}.")

    def _file_stamp(self) -> tuple[int, ...] | None:
        """Return the file's inode, size and times, or None if it is missing."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _load_and_warm(path: Path) -> tuple[Model, str]:
    """Return the model in a file, ready to answer at once, and the file's checksum."""
    origin, model = Origin.of(path), _read_private_copy(path)
    warm(model)
    return model, (origin.checksum or b"").decode()


def _shared_copies() -> list[Path]:
    """List the copies of model files that the server's workers share."""
    folder = os.environ.get(SHARED_COPIES)
    return list(Path(folder).glob("?" * 64)) if folder else []  # each is named by its checksum


def _read_private_copy(path: Path) -> Model:
    """Read a model so that later writes to its file cannot harm it.

    A lone process reads it into memory, and workers map one copy.
    """
    if (folder := os.environ.get(SHARED_COPIES)) and (checksum := Origin.of(path).checksum):
        copy = Path(folder, checksum.decode())
        with FileLock(Path(folder, "lock")):
            try:
                if not copy.exists():
                    shutil.copyfile(path, copy)
                model = read_model(copy)
            except (InputError, OSError):  # the disk is full, or the file's own fault is told below
                copy.unlink(missing_ok=True)
            else:
                for earlier in set(_shared_copies()) - {copy}:
                    with suppress(OSError):  # on Windows, while another worker still maps it
                        earlier.unlink()
                return model
    return read_model(path, mapped=False)
