"""An encoder's files, in a folder or on Hugging Face: finding, fetching and checksumming them."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from taxolearn._runtime.atomic import replacing
from taxolearn._runtime.errors import InputError, import_extra

Parsed = TypeVar("Parsed")

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[0-9a-f]{40})?", re.ASCII)  # perhaps with a commit


class EncoderFiles:
    """The files of an encoder in a folder or on Hugging Face, which are downloaded as they are needed.

    Each is named by its path inside the encoder. Once they are on disk, the hub is asked nothing.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = Path(name) if name and os.path.isdir(name) else None  # noqa: PTH112, never raises
        self._read: dict[str, Path] = {}
        if self._folder:
            self.names = _names_in(self._folder)
        else:
            self.names = _names_on_hub(name)

    def first(self, *choices: str) -> str | None:
        """Return the first of these files that the encoder has, or None."""
        return next((file for file in choices if file in self.names), None)

    def path(self, file: str) -> Path:
        """Return a file's path on disk, and download it if need be. From now on the checksum covers it."""
        if file not in self.names:
            raise self.refusal(f"it has no {file}")
        if file not in self._read:
            self._read[file] = self._folder / file if self._folder else hub_file(self.name, file)
        return self._read[file]

    def settings(self, file: str) -> dict[str, Any]:
        """Read a file that holds a JSON object, or return {} if the encoder lacks it."""
        return self.json(file, dict) if file in self.names else {}

    def json(self, file: str, kind: type[Parsed]) -> Parsed:
        """Read a JSON file whose top value must be a `kind`, such as a dict."""
        content = self.path(file).read_bytes()
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(content), kind):
                return value
        raise self.refusal(f"its {file} is damaged")

    def digest(self, only: Iterable[str] | None = None) -> str:
        """Return one checksum of all files read so far, or of `only` these."""
        checksums = {file: _checksum(self.path(file)) for file in only or self._read}
        return hashlib.sha256(json.dumps(checksums, sort_keys=True).encode()).hexdigest()

    def refusal(self, reason: object, remedy: str = "Restore its files, or choose another.") -> InputError:
        """Make the error that says why this encoder cannot be used."""
        line = " ".join(str(reason).split())[:300].rstrip(".")
        return InputError(f"The encoder {self.name!r} cannot be used: {line}. {remedy}")


def pinned(name: str) -> str:
    """Add its commit to an encoder's name on the hub, so that a model can always get the same files.

    A folder's name is returned as it is.
    """
    if name and os.path.isdir(name):  # noqa: PTH112, never raises
        return name
    if (listing := _listing(name)) is None:
        raise InputError(_not_found_message(name))
    return listing[0]


def hub_file(name: str, file: str) -> Path:
    """Return the path of an encoder's file in Hugging Face's cache, and download it if it is not there."""
    repository, _, commit = name.partition("@")
    download = partial(import_extra("huggingface_hub", "encoder").hf_hub_download, revision=commit or None)
    with suppress(OSError, ValueError):
        return Path(download(repository, file, local_files_only=True))
    try:
        return Path(download(repository, file))
    except Exception as error:  # each version of the hub's client lets another HTTP library's errors through
        if isinstance(error, import_extra("huggingface_hub.errors", "encoder").GatedRepoError):
            raise InputError(
                f"The encoder {repository!r} is gated. Accept its terms on Hugging Face, and log in with "
                "`hf auth login` or HF_TOKEN."
            ) from error
        raise InputError(
            f"Cannot download {file} of the encoder {repository!r}. Check the name, the connection and the "
            "free disk space, or give a folder that holds the encoder."
        ) from error


def cache_folder(purpose: str) -> Path:
    """Return a folder of taxolearn's own in Hugging Face's cache."""
    return import_extra("huggingface_hub", "encoder").cached_assets_path("taxolearn", purpose)


def _listing(name: str) -> tuple[str, frozenset[str]] | None:
    """Return an encoder's name with its commit, and the names of its files. None if the hub cannot tell.

    The list is kept: a file that was never downloaded must not pass for one that the encoder lacks.
    """
    if not _HUB_NAME.fullmatch(name):
        raise InputError(_not_found_message(name))
    hub, (repository, _, commit) = import_extra("huggingface_hub", "encoder"), name.partition("@")

    def kept(name: str) -> Path:
        return cache_folder("commits") / f"{name.replace('/', '--')}.json"

    with suppress(OSError, ValueError):
        full, files = json.loads(kept(name).read_bytes())
        return full, frozenset(files)
    try:
        about = hub.model_info(repository, revision=commit or None)
    except Exception:  # as in hub_file
        return None
    full, files = f"{repository}@{about.sha}", [each.rfilename for each in about.siblings]
    for each in {name, full}:
        with suppress(OSError), replacing(kept(each)) as draft:
            draft.write_text(json.dumps([full, files]))
    return full, frozenset(files)


def _names_on_hub(name: str) -> frozenset[str]:
    """Return the names of an encoder's files on the hub, or without a connection those in the cache.

    These may be only some, so a checksum must vouch for them.
    """
    hub, (repository, _, commit) = import_extra("huggingface_hub", "encoder"), name.partition("@")
    with suppress(OSError, ValueError):  # models up to 0.2.0 name no commit, and were trained with this list
        return frozenset(
            json.loads((cache_folder("listings") / f"{name.replace('/', '--')}.json").read_bytes())
        )
    if listing := _listing(name):
        return listing[1]
    try:
        folder = hub.snapshot_download(repository, revision=commit or None, local_files_only=True)
    except (OSError, ValueError) as error:
        raise InputError(_not_found_message(name)) from error
    return _names_in(Path(folder))


def _names_in(folder: Path) -> frozenset[str]:
    """Return the relative paths of the files in a folder, up to three levels deep."""
    paths = (path for pattern in ("*", "*/*", "*/*/*") for path in folder.glob(pattern))
    return frozenset(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def _not_found_message(name: str) -> str:
    """Return the message for an encoder that cannot be found."""
    return (
        f"Cannot get the encoder {name!r}. Give a folder, or a name on Hugging Face such as "
        "sentence-transformers/all-MiniLM-L6-v2, and check the connection."
    )


def _checksum(path: Path) -> str:
    """Return a file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def inside(folder: str, file: str) -> str:
    """Join a folder and a file into a path inside the encoder."""
    return posixpath.normpath(posixpath.join(folder, file))
