"""Files on their way in or out, which last no longer than the server."""

import os
import re
import secrets
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from taxolearn._runtime.errors import InputError

MAX_UPLOAD_BYTES = 1_000_000_000
_KEPT = 8  # uploads


class Scratch:
    def __init__(self) -> None:
        self._directory = TemporaryDirectory(prefix="taxolearn-", ignore_cleanup_errors=True)
        self.folder, self._uploads = Path(self._directory.name), dict[str, Path]()

    def close(self) -> None:
        self._directory.cleanup()

    async def receive(self, name: str, content: AsyncIterator[bytes]) -> str:
        """Give the upload's key. The file keeps its name, which tells its format and names its batch."""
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
        """Complaints about it name the file as its sender knows it."""
        if (path := self._uploads.get(key)) is None:
            raise InputError("The server no longer has that file. Choose it again.")
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(f"{path.parent}{os.sep}", "")) from error
