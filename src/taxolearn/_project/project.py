"""A coding project, as Python sees it."""

from __future__ import annotations

import dataclasses
import getpass
import os
import secrets
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Unpack

from taxolearn._data.options import CrosswalkKeywords, DataKeywords, ExampleKeywords, Names, as_names
from taxolearn._model.rules import Rule
from taxolearn._opinions.language_model import LanguageModel
from taxolearn._opinions.questions import Function, Question
from taxolearn._project import accounts, deciding, removing, reviewing
from taxolearn._project.cards import Card, Dealer
from taxolearn._project.categories import CodeFinder
from taxolearn._project.coders import Agreement, CoderRecord, agreement, records
from taxolearn._project.deciding import checked_name, checked_note, find_row
from taxolearn._project.exchange import adding, exporting, labelling, rule_file
from taxolearn._project.exchange.row_file import ColumnChoice
from taxolearn._project.facts import ACCURACY, EXAMPLE, PRECISION, ProjectSettings, Target
from taxolearn._project.history import RowHistory, history
from taxolearn._project.publish import Published, publish
from taxolearn._project.report import write_report
from taxolearn._project.revise import revise
from taxolearn._project.running import run
from taxolearn._project.sources.rules import with_records
from taxolearn._project.status import Status, batch_shares, status
from taxolearn._project.store import answers, batches, catalogue, decisions, queue, users
from taxolearn._project.store.folder import Store
from taxolearn._project.store.users import User
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, import_extra
from taxolearn._runtime.parameters import check_share, check_whole
from taxolearn._runtime.workers import thread_count
from taxolearn._taxonomy.ids import as_id, check_characters
from taxolearn._taxonomy.search import Category
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._trust.certificate import CONFIDENCE_LEVEL
from taxolearn._trust.shares import Share
from taxolearn._workflows.presets import preset_named


class Project:
    """Batches of rows, what people and the machine have said of them, and a certificate for each batch.

    It is a folder, which threads and processes can share. Each method changes all that it should, or nothing.
    `data` is a path or a data frame, and `options` say how to read a file, as for `read_examples`. An id is
    unique within its batch, so `batch` is needed only where several have it.
    """

    def __init__(self, folder: Place, *, n_jobs: int | None = None) -> None:
        self._store, self._threads = Store(folder), thread_count(n_jobs)
        self._finder = CodeFinder()

    @classmethod
    def create(
        cls,
        folder: Place,
        taxonomy: Taxonomy | Place,
        *,
        precision: float | None = None,
        accuracy: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
        preset: str = "default",
        double_code: float | None = None,
        encoder: Place | None = None,
        llm: str | None = None,
        llm_url: str | None = None,
        llm_rows: int | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> Project:
        """Start a project. Its target is a `precision` of 0.95, unless that or `accuracy` says otherwise.

        The other options are those of `set`.
        """
        settings = ProjectSettings(
            Target(PRECISION, 0.95, CONFIDENCE_LEVEL), "default", 0, secrets.token_hex(16)
        )
        settings = _changed(
            settings, precision, accuracy, confidence_level, preset, double_code, random_state
        )
        settings = _with_models(settings, encoder, llm, llm_url, llm_rows)
        Store.create(folder, settings, _as_taxonomy(taxonomy))
        return cls(folder, n_jobs=n_jobs)

    def set(
        self,
        *,
        precision: float | None = None,
        accuracy: float | None = None,
        confidence_level: float | None = None,
        preset: str | None = None,
        double_code: float | None = None,
        encoder: Place | None = None,
        llm: str | None = None,
        llm_url: str | None = None,
        llm_rows: int | None = None,
        random_state: int | None = None,
    ) -> None:
        """Change some settings, from the next run on. What is certified stays as it is.

        `precision` is a target for each source's answers, and `accuracy` one for the whole batch.
        `double_code` is the share of the coded rows that go to a second coder. `encoder` is a pretrained
        model for the texts. The language model `llm`, at `llm_url`, is asked about at most `llm_rows` unsure
        rows of each batch. An empty `encoder` or `llm` does without.
        """
        with self._store.alone(), self._store.writing() as db:
            given = precision, accuracy, confidence_level, preset, double_code, random_state
            changed = _changed(catalogue.settings(db), *given)
            catalogue.write_settings(db, _with_models(changed, encoder, llm, llm_url, llm_rows))
            answers.refresh_doubles(db)

    @property
    def settings(self) -> ProjectSettings:
        with self._store.reading() as db:
            return catalogue.settings(db)

    @property
    def folder(self) -> Path:
        return self._store.folder

    @property
    def taxonomy(self) -> Taxonomy:
        with self._store.reading() as db:
            return catalogue.taxonomy(db)

    def add(
        self,
        data: Any,
        *,
        batch: str | None = None,
        id: str | None = None,
        hide: Names = (),
        weight: str | None = None,
        opinion: str | None = None,
        opinion_confidence: str | None = None,
        replace: bool = False,
        dry_run: bool = False,
        drop_decisions: bool = False,
        **options: Unpack[ExampleKeywords],
    ) -> adding.Added:
        """Add a batch. Rows with a label are examples, and the others are work. Columns are remembered.

        `hide` names columns that coders are not shown, and `weight` the one that weights the shares.
        `opinion` names a column of second opinions, and `opinion_confidence` one of their confidence.
        `replace` takes the data as a batch's corrected file. If that lacks rows which people have decided, it
        needs `drop_decisions`. A `dry_run` only says what would change.
        """
        placing = adding.Placing(batch, replace, dry_run, drop_decisions)
        choice = ColumnChoice(id, as_names(hide), weight, options, opinion, opinion_confidence)
        return adding.add(self._store, data, placing, choice)

    def preview(
        self,
        data: Any,
        *,
        id: str | None = None,
        hide: Names = (),
        weight: str | None = None,
        opinion: str | None = None,
        opinion_confidence: str | None = None,
        **options: Unpack[ExampleKeywords],
    ) -> adding.FilePreview:
        """Say how `add` would read the data, with its first rows."""
        choice = ColumnChoice(id, as_names(hide), weight, options, opinion, opinion_confidence)
        return adding.preview(self._store, data, choice)

    def remove(self, batch: str, *, dry_run: bool = False, drop_decisions: bool = False) -> removing.Removed:
        """Take a batch out as if it had never been added. People's decisions need `drop_decisions`."""
        return removing.remove(self._store, batch, dry_run=dry_run, drop_decisions=drop_decisions)

    def erase(self, id: str, *, batch: str | None = None, dry_run: bool = False) -> removing.Erased:
        """Delete every trace of a row's cells and notes from the folder: in one `batch`, or in all."""
        return removing.erase(self._store, _checked_id(id), batch, dry_run=dry_run)

    def backup(self, target: Place) -> None:
        """Write the project to one zip file, while people go on working. Unpacked, that is the project."""
        self._store.backup(target)

    def publish(self, target: Place) -> Published:
        """Write one model file that answers by the project's matches and rules, and then by its model."""
        return publish(self._store, target, self._threads)

    def run(
        self,
        *,
        model: int | None = None,
        redo: str | None = None,
        opinion: Callable[[Question], Any] | None = None,
    ) -> Status:
        """Judge finished audits, learn from new decisions, and answer new batches.

        `model` goes back to an earlier model. `redo` answers a batch again, with a new audit. `opinion`
        is a function to ask about the unsure rows; its replies are kept under its name.
        """
        adviser = None if opinion is None else Function(opinion)
        with self._store.alone():
            return self._after(*run(self._store, self._threads, model=model, redo=redo, adviser=adviser))

    def export(
        self,
        target: Place | None = None,
        *,
        batch: str | None = None,
        queue: bool = False,
        by: str | None = None,
        protect_formulas: bool = True,
    ) -> int:
        """Write the rows with their answers, or else the `queue` of texts for people. Give their number.

        With `by`, the queue leaves out the rows that wait for someone other than that coder.
        """
        who = None if by is None else checked_name(by)
        return exporting.export(
            self._store, target, batch, is_queue=queue, who=who, protect_formulas=protect_formulas
        )

    def label(
        self, data: Any, *, by: str | None = None, batch: str | None = None, **options: Unpack[DataKeywords]
    ) -> labelling.LabelOutcome:
        """Record what a person changed in an export, or all of a table of just `id` and `label`."""
        return labelling.label(self._store, data, _name_or_login(by), batch, options)

    def rules(
        self, data: Any = None, *, dry_run: bool = False, **options: Unpack[DataKeywords]
    ) -> list[Rule]:
        """Replace the rules by a table's, from the next run on. Give each with its record on decided rows."""
        if data is not None:
            return rule_file.set_rules(self._store, data, options, dry_run=dry_run)
        with self._store.reading() as db:
            return with_records(db, catalogue.rules(db))

    def revise(
        self,
        taxonomy: Taxonomy | Place,
        *,
        crosswalk: Any = None,
        dry_run: bool = False,
        **options: Unpack[CrosswalkKeywords],
    ) -> Status:
        """Move to a new taxonomy by a table of old and new codes, and run; or do a `dry_run`."""
        with self._store.alone():
            news = revise(self._store, _as_taxonomy(taxonomy), crosswalk, options, dry_run=dry_run)
            return self._after(news, *(() if dry_run else run(self._store, self._threads)))

    def status(self, *, batch: str | None = None, shares: bool = True) -> Status:
        """Say what is done and open, with each batch's certificate, drift and shares."""
        return status(self._store, batch, shares=shares)

    def shares(self, batch: str, *, level: int | None = None) -> list[Share]:
        """Give each category's weighted share of a batch, with an interval. Level 1 is the top."""
        depth = None if level is None else check_whole("level", level, 1)
        with self._store.reading() as db:
            return batch_shares(db, batches.find_batch(db, batch), depth)

    def report(self, target: Place, *, batch: str, level: int | None = None) -> None:
        """Write a batch's page for the auditors, with the shares at every level or at one.

        A `target` that ends as a table does, such as in .xlsx, gets only the shares.
        """
        write_report(self._store, target, batch, None if level is None else check_whole("level", level, 1))

    def add_user(self, name: str, *, role: str | None = None, url: str = accounts.LOCAL_URL) -> str:
        """Give a person a secret sign-in link to the page at `url`. From now on, everyone must sign in.

        `role` is "coder", as it is at first, or "lead". For a known name, the new link ends the old one.
        """
        with self._store.writing() as db:
            return accounts.add_user(db, checked_name(name, "A user's name"), role, url)

    def remove_user(self, name: str) -> None:
        """End a person's sign-in at once. Their decisions stay."""
        with self._store.writing() as db:
            accounts.remove_user(db, name)

    def users(self) -> list[User]:
        """List the people who may sign in, with their roles."""
        with self._store.reading() as db:
            return users.listed(db)

    def review(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        token: str | None = None,
        user_header: str | None = None,
        allowed_hosts: Collection[str] = (),
        root_path: str = "",
    ) -> None:
        """Serve the page until interrupted. It needs the extra `server`; most options are those of `serve`.

        `user_header` is the header in which a sign-in proxy names the user. Beyond loopback, the project
        needs users or a `token`.
        """
        import_extra("fastapi", "server")
        from taxolearn._web.project.app import serve_project

        serve_project(self, host, port, token, user_header, allowed_hosts, root_path)

    def next_rows(
        self,
        by: str,
        n: int = 1,
        *,
        batch: str | None = None,
        holder: str | None = None,
        seconds: float | None = None,
    ) -> list[Card]:
        """Give the first n texts in the queue that nobody else has in hand, and keep them for some `seconds`.

        That is 15 minutes by default, and asking again renews it.
        `holder` tells apart the windows of one person.
        """
        who = checked_name(by)
        kept = reviewing.LEASE_SECONDS if seconds is None else seconds
        return reviewing.next_rows(self._store, who, holder or who, check_whole("n", n, 1), batch, kept)

    def release(self, *, by: str, holder: str | None = None) -> None:
        """Give back the rows that a person has in hand: in one window, or in all."""
        with self._store.writing() as db:
            queue.release(db, checked_name(by), holder)

    def row(self, id: str, *, batch: str | None = None, by: str | None = None, own: bool = False) -> Card:
        """Give any row's card. With `by`, the project notes that this person has seen it.

        With `own`, the card has only their own decision, and a decision on it overrules nobody else.
        """
        if own and by is None:
            raise InputError("A person's own card needs their name. Pass `by`.")
        with self._store.reading() if by is None else self._store.writing() as db:
            row = find_row(db, _checked_id(id), batch, by)
            dealer = Dealer(db)
            card = (
                dealer.own_card(row, checked_name(by))
                if own and by
                else dealer.card(row.number, from_queue=False)
            )
            if by is not None:
                reviewing.note_handouts(db, [row.number], [card], checked_name(by))
            return card

    def was_handed(self, id: str, *, by: str, batch: str | None = None) -> bool:
        """Tell whether a person has been given a row, or has decided it."""
        with self._store.reading() as db:
            who, row = checked_name(by), find_row(db, _checked_id(id), batch, by)
            own = (
                each for each in decisions.on_row(db, row.number) if each.who == who and each.kind != EXAMPLE
            )
            return queue.handout(db, row.number, who) is not None or any(own)

    def suspects(self, *, n: int = 50) -> list[Card]:
        """Give the decided rows that the last training found probably wrong. Decide one to settle it."""
        with self._store.reading() as db:
            dealer = Dealer(db)
            return [dealer.card(row, from_queue=False) for row in queue.suspects(db, check_whole("n", n, 1))]

    def decide(
        self,
        id: str,
        labels: Any,
        *,
        by: str,
        batch: str | None = None,
        note: str = "",
        shown: Sequence[str] | None = None,
        stamp: str | None = None,
        request: str | None = None,
        taxonomy: int | None = None,
        overrule: bool = False,
    ) -> int:
        """Record a label, a list of labels, or [] for "cannot be coded". Give the decision's number.

        `stamp` is that of the card that the person saw; by default, of the last that they were given. If
        someone else has decided the row otherwise since, the two are in dispute. Only with `overrule` does a
        party to a dispute settle it. `shown` are the suggestions that they saw, and `taxonomy` the version
        that those came from. A `request` key that was used before changes nothing, so a call can be repeated.
        """
        given = list(map(as_id, labels if isinstance(labels, list | tuple | set) else [labels]))
        check_characters([*given, *(shown or ())], "A label")
        who = checked_name(by)
        with self._store.writing() as db:
            if request and (earlier := decisions.requested(db, request)):
                return earlier.id
            return deciding.decide(
                db,
                find_row(db, _checked_id(id), batch, who),
                given,
                who,
                note=note,
                shown=shown or (),
                stamp=stamp,
                taxonomy=taxonomy,
                request=request,
                overrule=overrule,
            )

    def undo(self, decision: int | str, *, by: str, holder: str | None = None) -> None:
        """Bring back what held before a decision, given by its number or its request key."""
        who = checked_name(by)
        with self._store.writing() as db:
            undone = deciding.undo(db, decision, who)
            queue.lease(db, undone.row, who, holder or who, reviewing.LEASE_SECONDS)

    def skip(self, id: str, *, by: str, batch: str | None = None, note: str = "") -> None:
        """Leave a row to other people, who are shown the `note`."""
        with self._store.writing() as db:
            queue.skip(db, find_row(db, _checked_id(id), batch, by).key, checked_name(by), checked_note(note))

    def unskip(
        self, id: str | None = None, *, by: str, batch: str | None = None, holder: str | None = None
    ) -> None:
        """Take a skipped row back; by default, all."""
        who = checked_name(by)
        with self._store.writing() as db:
            row = None if id is None else find_row(db, _checked_id(id), batch, who)
            queue.unskip(db, row.key if row else None, who)
            if row:
                queue.lease(db, row.number, who, holder or who, reviewing.LEASE_SECONDS)

    def history(
        self, query: str = "", *, batch: str | None = None, by: str | None = None, n: int = 50, skip: int = 0
    ) -> list[RowHistory]:
        """Find rows by their id, words, label, coder or note; by default, the last decided.

        `batch` and `by` keep to one batch, or to one person's rows. `skip` passes over the first.
        """
        check_characters([query], "A query")
        with self._store.reading() as db:
            return history(db, query, batch, by, check_whole("n", n, 1), check_whole("skip", skip, 0))

    def categories(
        self, query: str, *, n: int = 20, skip: int = 0, id: str | None = None, batch: str | None = None
    ) -> list[Category]:
        """Search the codes, names, synonyms and definitions, and the rows that people have coded.

        `id` names the row that is being coded, whose other words help to order the results.
        """
        check_characters([query], "A query")
        with self._store.reading() as db:
            row = None if id is None else find_row(db, _checked_id(id), batch)
            return self._finder.find(db, query, check_whole("n", n, 1), check_whole("skip", skip, 0), row)

    def subcategories(self, code: str | None = None) -> list[Category]:
        """Give the categories right below one, or those at the top. Each one's `above` leads back up."""
        taxonomy = self.taxonomy
        below = taxonomy.roots if code is None else taxonomy.children(code)
        return [Category.of(taxonomy, node) for node in below]

    def coders(self) -> list[CoderRecord]:
        """Give each coder's rows, pace and share of overruled rows, the most often overruled last."""
        with self._store.reading() as db:
            return records(db)

    def send_back(self, coder: str, *, by: str | None = None, batch: str | None = None) -> int:
        """Queue again, for someone else, the rows that rest on one coder's word alone. Give their number."""
        with self._store.writing() as db:
            return deciding.send_back(db, checked_name(coder), _name_or_login(by), batch)

    def agreement(self) -> list[Agreement]:
        """Say how often each two people gave a text the same label."""
        with self._store.reading() as db:
            return agreement(db)

    def _about(self) -> reviewing.About:
        return reviewing.about(self._store)

    def _after(self, *done: str) -> Status:
        return dataclasses.replace(status(self._store, shares=False), done=done)

    def __repr__(self) -> str:
        return f"Project({os.fspath(self.folder)!r})"


def _changed(
    settings: ProjectSettings,
    precision: float | None,
    accuracy: float | None,
    confidence_level: float | None,
    preset: str | None,
    double_code: float | None,
    seed: int | None,
) -> ProjectSettings:
    """Check the settings that a user gave, and put them in place of the old."""
    replace, target = dataclasses.replace, settings.target
    if precision is not None and accuracy is not None:
        raise InputError("A project has one target. Give either --precision or --accuracy.")
    for measure, level in ((PRECISION, precision), (ACCURACY, accuracy)):
        if level is not None:
            target = replace(target, measure=measure, level=check_share(measure, level))
    if confidence_level is not None:
        target = replace(target, confidence_level=check_share("confidence_level", confidence_level))
    if preset is not None:
        preset_named(preset)
        settings = replace(settings, preset=preset)
    if double_code is not None:
        share = double_code if double_code in (0, 1) else check_share("double_code", double_code)
        settings = replace(settings, double_code=float(share))
    if seed is not None:
        settings = replace(settings, seed=check_whole("random_state", seed, 0))
    return replace(settings, target=target)


def _with_models(
    settings: ProjectSettings, encoder: Place | None, llm: str | None, url: str | None, rows: int | None
) -> ProjectSettings:
    """Check the encoder and the language model that a user named, and put them in place of the old."""
    if encoder is not None:
        is_folder = encoder != "" and Path(encoder).exists()  # later runs may start elsewhere
        name = os.fspath(Path(encoder).resolve() if is_folder else encoder)
        settings = dataclasses.replace(settings, encoder=name or None)
    if llm == "":
        return dataclasses.replace(settings, llm=None, llm_url=None, llm_rows=None)
    if llm is url is rows is None:
        return settings
    checked = LanguageModel(llm or settings.llm or "", url or settings.llm_url or "")
    budget = settings.llm_rows if rows is None else check_whole("llm_rows", rows, 0)
    return dataclasses.replace(settings, llm=checked.name, llm_url=checked.url, llm_rows=budget)


def _as_taxonomy(given: Taxonomy | Place) -> Taxonomy:
    return given if isinstance(given, Taxonomy) else Taxonomy.read(given)


def _checked_id(id: object) -> str:
    check_characters([text := as_id(id)], "An id")
    return text


def _name_or_login(by: str | None) -> str:
    try:
        return checked_name(getpass.getuser() if by is None else by)
    except (OSError, KeyError, ImportError):  # as in a container, whose user has no name
        raise InputError("This system does not say who you are. Give your name with --by.") from None
