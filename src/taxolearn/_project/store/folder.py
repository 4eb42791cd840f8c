"""The project's folder: its database of a known version, and its model files."""

from __future__ import annotations

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import Timeout

from taxolearn._model.file import id_of_file
from taxolearn._project.facts import ProjectSettings
from taxolearn._project.revisions import Revisions
from taxolearn._project.store import catalogue, migrations, removal
from taxolearn._project.store.database import Database, connection, shared_lock
from taxolearn._runtime.atomic import Place, check_output, replacing
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.taxonomy import Taxonomy

DATABASE = "project.sqlite"
_APPLICATION = int.from_bytes(b"TAXO")


class Store:
    """A project's folder. Opening it checks the database, and upgrades an older one.

    Each use opens a connection of its own, so that threads and processes can share a project.
    """

    def __init__(self, folder: Place) -> None:
        self.folder = Path(folder).absolute()
        self._parsed: dict[int, Revisions] = {}
        if not (self.folder / DATABASE).is_file():
            raise InputError(f"{folder} is not a project. Make one with: taxolearn project create")
        with self.reading() as db:
            application, version = db.value("PRAGMA application_id"), db.value("PRAGMA user_version")
        if application != _APPLICATION:
            raise InputError(
                f"{self.folder / DATABASE} is not a project's database. Restore it from a backup."
            )
        if version > migrations.VERSION:
            raise InputError(f"{folder} was made by a newer taxolearn (store version {version}). Upgrade.")
        if version < migrations.VERSION:
            self._migrate()

    @classmethod
    def create(cls, folder: Place, settings: ProjectSettings, taxonomy: Taxonomy) -> Store:
        """Make the folder and the database of a new project, and open it."""
        path = Path(folder)
        if (path / DATABASE).exists():
            raise InputError(f"{folder} is a project already. Use it, or choose another folder.")
        if path.is_file():
            raise InputError(f"{folder} is a file, but a project is a folder. Choose another name.")
        (path / "models").mkdir(parents=True, exist_ok=True)
        with replacing(path / DATABASE) as draft, connection(_created(draft)) as db:
            with db.writing():
                migrations.create_tables(db)
                catalogue.write_settings(db, settings)
                catalogue.add_taxonomy(db, taxonomy, None)
                db.execute(f"PRAGMA application_id = {_APPLICATION}")
                db.execute(f"PRAGMA user_version = {migrations.VERSION}")
            db.execute("PRAGMA journal_mode = WAL")
        return cls(path)

    @contextmanager
    def connected(self) -> Iterator[Database]:
        """Open a connection with no transaction, for work that reads first and only then writes."""
        with connection(self.folder / DATABASE, self._parsed) as db:
            yield db

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """Open a connection in a read transaction. Writers neither wait for it nor hold it up."""
        with self.connected() as db, db.reading():
            yield db

    @contextmanager
    def writing(self) -> Iterator[Database]:
        """Open a connection in a write transaction, which saves all that the block does or nothing."""
        with self.connected() as db, db.writing():
            yield db

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold the lock for runs, revisions, replacements and removals, or raise if another has it.

        People can go on deciding.
        """
        with ExitStack() as stack:
            try:
                stack.enter_context(shared_lock(self.folder / DATABASE, "run.lock").acquire(timeout=0))
            except Timeout:
                raise InputError(f"{self.folder} is being run or changed. Try again after that.") from None
            self.scrub()  # what a killed `erase` or `remove` left
            yield

    def model_path(self, number: int) -> Path:
        return self.folder / "models" / f"{number}.model"

    def scrub(self) -> None:
        """Delete every trace on the disk of what was erased or removed. The caller holds `exclusive`."""
        with self.connected() as db:
            for number in catalogue.dropped_models(db):
                self.model_path(number).unlink(missing_ok=True)
            if removal.is_scrub_due(db):
                for pattern in ("models/.*.part", "project-*.sqlite", ".project-*.part*"):
                    for path in self.folder.glob(pattern):
                        path.unlink()
                removal.scrub(db)

    def backup(self, target: Place) -> None:
        """Write a zip file of the database as it is at one moment, and of the models that it names."""
        check_output(target, [self.folder])
        if Path(target).resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{target} is inside the project. Keep a backup somewhere else.")
        if Path(target).is_file() and Path(target).stat().st_size and not _is_backup(target):
            raise InputError(
                f"{target} is not an earlier backup, so it is not replaced. Choose another name."
            )
        with (
            replacing(target) as draft,
            TemporaryDirectory(dir=Path(target).absolute().parent, prefix=".backup-") as scratch,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            with self.connected() as db:
                db.execute("VACUUM INTO ?", (str(copy := Path(scratch, DATABASE)),))
            with connection(copy) as db:
                models = catalogue.trained_models(db)
                db.execute("PRAGMA journal_mode = WAL")
            for model in models:
                with suppress(FileNotFoundError):  # only the last few are kept
                    archive.write(self.model_path(model.id), f"models/{model.id}.model")
            archive.write(copy, DATABASE)

    def _migrate(self) -> None:
        """Upgrade an older database in one transaction, after copying it aside."""
        with self.connected() as db:
            db.execute("PRAGMA foreign_keys = OFF")  # tables are replaced; the runner checks them afterwards
            with db.writing():
                if (version := db.value("PRAGMA user_version")) == migrations.VERSION:
                    return  # another process was first
                aside = self.folder / f"project-{version}.sqlite"
                with replacing(aside) as draft, self.connected() as reader:
                    reader.execute("VACUUM INTO ?", (str(draft),))
                shutil.copymode(self.folder / DATABASE, aside)
                migrations.migrate(db, version)
                catalogue.fill_in_model_ids(db, lambda number: id_of_file(self.model_path(number)))
        log.info(f"Upgraded the project to store {migrations.VERSION}. The old one is kept as {aside}.")


def _is_backup(path: Place) -> bool:
    """Tell whether a file is a zip archive that holds a project's database."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return DATABASE in archive.namelist()


def _created(path: Path) -> Path:
    """Create an empty file whose permissions follow the umask, and return its path.

    SQLite would make one that a group cannot write to.
    """
    path.touch()
    return path
