"""What outlasts a request: a run in the background, and files on their way in or out."""

import os
import re
import secrets
import shutil
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import Advance, showing

if TYPE_CHECKING:
    from taxolearn._project.project import Project

MAX_UPLOAD_BYTES = 1_000_000_000
_KEPT = 8  # uploads
_EMPTY = " ''"
_FIELDS = {
    **{
        name: name.capitalize()
        for name in ("text", "label", "id", "weight", "sheet", "delimiter", "encoding")
    },
    "hide": "Hide from coders",
    "opinion": "Second opinion",
    "opinion-confidence": "Its confidence",
    "batch": "Batch name",
    "replace": "Replace the batch",
    "unknown-labels": "Skip unknown labels",
    "header-row": "Header row",
    "label-sep": "Label separator",
    "decimal": "Decimal mark",
}


@dataclass
class RunState:
    """How far the background run has got, or how the last one ended."""

    running: bool = False
    step: str = ""
    share: float | None = None  # of the step that is done, if its size is known
    news: tuple[str, ...] = ()
    error: str = ""


class Runner:
    """Runs the project in a background thread, one run at a time, and keeps its `state` for the page."""

    def __init__(self, project: "Project") -> None:
        self._project, self._lock, self.state = project, threading.Lock(), RunState()

    def start(self) -> None:
        """Start a run, unless one is going. Stopping the server stops it, which loses nothing."""
        with self._lock:
            if not self.state.running:
                self.state = RunState(True, "Running")
                threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        """Run the project, and leave its news or its error in `state`."""
        outcome = RunState(error="The run failed. The server's log says why.")
        try:
            with showing(self._step):
                outcome = RunState(news=self._project.run().done or ("Nothing was due.",))
        except (InputError, OSError) as error:
            outcome = replace(outcome, error=str(error))
        finally:
            self.state = outcome

    @contextmanager
    def _step(self, title: str, total: float | None) -> Iterator[Advance]:
        """Show a step of the run in `state` while a block lasts, and yield the function that advances it."""
        outer, own = self.state, RunState(True, title, 0 if total else None)

        def advance(done: float) -> None:
            """Add some work that is done to the step's share."""
            if total:
                own.share = (own.share or 0) + done / total

        self.state = own
        try:
            yield advance
        finally:
            self.state = outer


class Uploads:
    """The latest files that leads have uploaded, in a temporary folder that downloads use too."""

    def __init__(self) -> None:
        self._directory = TemporaryDirectory(prefix="taxolearn-", ignore_cleanup_errors=True)
        self.folder, self._uploads = Path(self._directory.name), dict[str, Path]()

    def close(self) -> None:
        """Delete the temporary folder, with all that it holds."""
        self._directory.cleanup()

    async def receive(self, name: str, content: AsyncIterator[bytes]) -> str:
        """Save an upload, and return the key by which to ask for it.

        The file keeps its name, which tells its format and names its batch.
        """
        key = secrets.token_hex(8)
        path = self.folder / key / (re.sub(r"[^\w .()-]", "_", name)[-60:].strip(". ") or "upload")
        path.parent.mkdir()
        try:
            with path.open("wb") as file:
                async for part in content:
                    file.write(part)
        except BaseException:
            shutil.rmtree(path.parent)
            raise
        self._uploads[key] = path
        for old in list(self._uploads)[:-_KEPT]:
            shutil.rmtree(self._uploads.pop(old).parent, ignore_errors=True)
        return key

    @contextmanager
    def upload(self, key: str) -> Iterator[Path]:
        """Yield the path of the upload with this key, and reword errors about it for the page."""
        if (path := self._uploads.get(key)) is None:
            raise InputError("The server no longer has that file. Choose it again.")
        try:
            yield path
        except InputError as error:
            raise InputError(worded_for_page(str(error).replace(f"{path.parent}{os.sep}", ""))) from error


def worded_for_page(message: str) -> str:
    """Rewrite a message so that it names the page's fields in place of the command line's flags."""

    def field(found: re.Match[str]) -> str:
        """Return the page's words for one matched flag."""
        verb = {"pass ": "set ", "Pass ": "Set "}.get(found[1], "")
        if found[2] not in _FIELDS:
            return f"{found[0]} (on the command line only)"
        return f"{verb}“{_FIELDS[found[2]]}”{' to “None”' if found[3] == _EMPTY else ''}"

    message = message.replace("with `project label`", "by uploading it without “Replace the batch”")
    return re.sub(rf"([Pp]ass )?(?<![\w'-])--([a-z][a-z-]*)( skip|{_EMPTY}| [A-Z]+\b)?", field, message)
