"""The files that a folder or a pattern of names stands for."""

import glob
import os
import re
from pathlib import Path
from typing import NamedTuple

from taxolearn._runtime.errors import InputError

_DATA = re.compile(
    r"\.(csv|tsv|txt|jsonl?|ndjson|parquet|parq|pq|part|xls[xmb]?|ods|arff|svm|libsvm|np[yz]|zip)"
    r"(\.(gz|bz2|xz))?$|^part-[^.]*$",
    re.IGNORECASE,
)
_BYSTANDER = re.compile(r"[._]|~\$|(readme|licen[cs]e)\b", re.IGNORECASE)  # like Spark's _SUCCESS


def is_pattern(data: str | os.PathLike[str]) -> bool:
    """Tell whether a name has wildcards. A file that exists is itself, whatever its name holds."""
    return bool(re.search(r"[*?\[]", os.fspath(data))) and not os.path.lexists(data)


def partitions(data: str | os.PathLike[str]) -> list[str]:
    """Return the data files in and below a folder, those that match a pattern, or else the one file.

    They come in natural order, so part-2 is before part-10. Empty ones are left out.
    """
    name = os.fspath(data)
    if is_pattern(name):
        found = list(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207, since it may be absolute
        found = [path for path in found if not path.name.startswith(("_", "~$"))]
    elif name != "-" and Path(name).is_dir():
        found = [
            path
            for path in Path(name).rglob("*")
            if _DATA.search(path.name) and not any(map(_BYSTANDER.match, path.relative_to(name).parts))
        ]
    else:
        return [name]
    if not (files := [str(path) for path in found if not path.is_dir() and path.stat().st_size]):
        raise InputError(
            f"{name} gives no file of data. Check the name, or give a pattern like 'rows/*.dat'."
        )
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), file))


def is_partitioned(data: object) -> bool:
    """Tell whether `data` names a folder or a pattern, and so perhaps many files."""
    return isinstance(data, str | os.PathLike) and (is_pattern(data) or Path(data).is_dir())


class Partition(NamedTuple):
    """A file as it was when it was listed. Other machines may read it, and more than once."""

    path: str
    stamp: str

    @classmethod
    def of(cls, file: str) -> "Partition":
        """Note a file's absolute path, size and time of change."""
        status = Path(file).stat()
        return cls(str(Path(file).absolute()), f"{status.st_size} {status.st_mtime_ns}")

    def check_unchanged(self) -> None:
        """Refuse a file that is missing, or whose size or time has changed since it was listed."""
        if not Path(self.path).exists():
            raise InputError(f"{self.path} is not there. Every worker needs the files under the same path.")
        if Partition.of(self.path) != self:
            raise InputError(f"{self.path} has changed during the work. Start again.")
