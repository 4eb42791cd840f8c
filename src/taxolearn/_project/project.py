"""A coding project, as Python sees it."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from taxolearn._data.options import Names, as_names
from taxolearn._project import adding, decisions, history, labelling, reviewing, rules
from taxolearn._project.agreement import Agreement, agreement
from taxolearn._project.categories import Category, find_categories
from taxolearn._project.data_file import Wishes
from taxolearn._project.exporting import export
from taxolearn._project.revising import revise
from taxolearn._project.rule_files import set_rules
from taxolearn._project.rule_matching import tried
from taxolearn._project.running import run
from taxolearn._project.settings import Settings
from taxolearn._project.status import Status, status
from taxolearn._project.store import Store
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import import_extra
from taxolearn._runtime.parameters import check_share, check_whole
from taxolearn._runtime.workers import thread_count
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._trust.certificate import CONFIDENCE_LEVEL
from taxolearn._web import starting
from taxolearn._workflows.presets import preset_named


class Project:
    """Batches of rows, what people and the machine have said of them, and a certificate for each batch.

    It is a folder, which threads and processes can share. Each method changes all that it should, or nothing.
    `data` is a path or a data frame, and `options` say how to read a file, as for `read_examples`.
    """

    def __init__(self, folder: Place, *, n_jobs: int | None = None) -> None:
        self._store, self._threads = Store(folder), thread_count(n_jobs)

    @classmethod
    def create(
        cls,
        folder: Place,
        taxonomy: Taxonomy | Place,
        *,
        precision: float = 0.95,
        confidence_level: float = CONFIDENCE_LEVEL,
        preset: str = "default",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> Project:
        """Start a project whose machine answers are to have this precision."""
        shares = check_share("precision", precision), check_share("confidence_level", confidence_level)
        preset_named(preset)
        seed = check_whole("random_state", random_state, 0)
        Store.create(folder, Settings(*shares, preset, seed), _as_taxonomy(taxonomy))
        return cls(folder, n_jobs=n_jobs)

    @property
    def folder(self) -> Path:
        return self._store.folder

    @property
    def taxonomy(self) -> Taxonomy:
        with self._store.reading() as db:
            return self._store.taxonomy(db)

    def add(
        self,
        data: Any,
        *,
        batch: str | None = None,
        id: str | None = None,
        text: Names = (),
        features: Names = (),
        categorical: Names = (),
        label: Names = None,
        label_sep: str | None = None,
        **options: Any,
    ) -> adding.Added:
        """Add a batch. Rows with a label are examples, and the others are work. Columns are remembered."""
        wishes = Wishes(
            as_names(text), as_names(features), as_names(categorical), as_names(label), id, label_sep
        )
        return adding.add(self._store, data, batch, wishes, options)

    def preview(
        self, data: Any, *, id: str | None = None, text: Names = (), label: str | None = None, **options: Any
    ) -> adding.Preview:
        """How `add` would read the data, with its first rows."""
        return adding.preview(
            self._store, data, Wishes(as_names(text), label=as_names(label), id=id), options
        )

    def run(self, *, model: int | None = None, redo: str | None = None) -> Status:
        """Judge finished audits, learn from new decisions, and answer new batches.

        `model` goes back to an earlier model. `redo` answers a batch again, with a new audit.
        """
        with self._store.alone():
            return self._after(*run(self._store, self._threads, model=model, redo=redo))

    def export(
        self,
        target: Place | None = None,
        *,
        batch: str | None = None,
        queue: bool = False,
        protect_formulas: bool = True,
    ) -> int:
        """Write the rows with their answers, or else the `queue` of texts for people. Give their number."""
        return export(self._store, target, batch, queue=queue, protect_formulas=protect_formulas)

    def label(self, data: Any, *, by: str | None = None, **options: Any) -> labelling.Labelled:
        """Record the decisions in a table with the columns `id`, `label` and perhaps `note`."""
        return labelling.label(self._store, data, by, options)

    def rules(self, data: Any = None, *, dry_run: bool = False, **options: Any) -> list[rules.Rule]:
        """Replace the rules by a table's, from the next run on. Give each with its record on decided rows."""
        if data is not None:
            return set_rules(self._store, data, options, dry_run=dry_run)
        with self._store.reading() as db:
            return tried(db, rules.stored_rules(db), self._store.taxonomy(db))

    def revise(self, taxonomy: Taxonomy | Place, *, crosswalk: Any = None, **options: Any) -> Status:
        """Move to a new taxonomy by a table with the columns `old` and `new`, and run."""
        with self._store.alone():
            news = revise(self._store, _as_taxonomy(taxonomy), crosswalk, options)
            return self._after(news, *run(self._store, self._threads))

    def status(self, *, batch: str | None = None, shares: bool = True) -> Status:
        """What is done and open, with each batch's certificate, drift and shares."""
        return status(self._store, batch, shares=shares)

    def review(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        token: str | None = None,
        allowed_hosts: Collection[str] = (),
        root_path: str = "",
    ) -> None:
        """Serve the page until interrupted. It needs the extra `server`; the options are those of `serve`."""
        starting.check_token(token)
        import_extra("fastapi", "server")
        from taxolearn._web.project.app import build_app

        make_app = partial(build_app, self, token)
        starting.run(make_app, self.folder.name, host, port, token, allowed_hosts, root_path)

    def next_rows(
        self, by: str, n: int = 1, *, batch: str | None = None, holder: str | None = None
    ) -> list[reviewing.Card]:
        """The first n texts in the queue that nobody else has in hand. They are kept for 15 minutes.

        `holder` tells apart the windows of one person.
        """
        who = decisions.checked_name(by)
        return reviewing.next_rows(self._store, who, holder or who, check_whole("n", n, 1), batch)

    def row(self, id: str) -> reviewing.Card:
        """Any row, as a reviewer sees it."""
        with self._store.reading() as db:
            return reviewing.card(db, decisions.find_row(db, as_id(id)), self._store.taxonomy(db))

    def suspects(self, *, n: int = 50) -> list[reviewing.Card]:
        """The decided rows that the last training found probably wrong. Decide one to settle it."""
        return reviewing.suspect_cards(self._store, check_whole("n", n, 1))

    def decide(
        self,
        id: str,
        labels: Any,
        *,
        by: str,
        note: str = "",
        shown: Sequence[str] | None = None,
        request: str | None = None,
        taxonomy: int | None = None,
    ) -> int:
        """Record a label, a list of labels, or [] for "cannot be coded". Give the decision's number.

        `shown` are the suggestions that the person saw, and `taxonomy` the version that they came from.
        A `request` key that was used before changes nothing, so a call can safely be repeated.
        """
        given = list(map(as_id, labels if isinstance(labels, list | tuple | set) else [labels]))
        who = decisions.checked_name(by)
        return reviewing.decide(self._store, as_id(id), given, who, note, shown, request, taxonomy)

    def undo(self, decision: int | str, *, by: str, holder: str | None = None) -> None:
        """Bring back what held before a row's latest decision, given by its number or its request key."""
        who = decisions.checked_name(by)
        with self._store.writing() as db:
            reviewing.lease(db, decisions.undo(db, decision, who), holder or who)

    def skip(self, id: str, *, by: str) -> None:
        """Leave a row to other people."""
        with self._store.writing() as db:
            reviewing.skip(db, as_id(id), decisions.checked_name(by))

    def unskip(self, id: str | None = None, *, by: str, holder: str | None = None) -> None:
        """Take a skipped row back; by default, all."""
        who = decisions.checked_name(by)
        with self._store.writing() as db:
            reviewing.unskip(db, None if id is None else as_id(id), who, holder or who)

    def history(self, query: str = "", *, n: int = 50) -> list[history.Entry]:
        """Rows by their id, words, label or decider, each with its trail. By default, the last decided."""
        return history.history(self._store, query, check_whole("n", n, 1))

    def categories(self, query: str, *, n: int = 20) -> list[Category]:
        """Search the taxonomy by code, name or synonym."""
        return find_categories(self.taxonomy, query, check_whole("n", n, 1))

    def agreement(self) -> list[Agreement]:
        """How often each two people gave a text the same label."""
        with self._store.reading() as db:
            return agreement(db)

    def _about(self) -> reviewing.About:
        return reviewing.about(self._store)

    def _after(self, *done: str) -> Status:
        return replace(status(self._store, shares=False), done=done)

    def __repr__(self) -> str:
        return f"Project({os.fspath(self.folder)!r})"


def _as_taxonomy(given: Taxonomy | Place) -> Taxonomy:
    return given if isinstance(given, Taxonomy) else Taxonomy.read(given)
