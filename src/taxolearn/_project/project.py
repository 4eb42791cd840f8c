"""A coding project, as Python sees it."""

from __future__ import annotations

import dataclasses
import getpass
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Unpack

from taxolearn._data.options import CrosswalkKeywords, DataKeywords, ExampleKeywords, Names, as_names
from taxolearn._model.rules import Rule
from taxolearn._opinions.questions import FunctionAdviser, Question
from taxolearn._project import accounts, deciding, removing, reviewing
from taxolearn._project.cards import Card, CardMaker
from taxolearn._project.categories import CodeFinder
from taxolearn._project.coders import Agreement, CoderRecord, agreement, records
from taxolearn._project.deciding import checked_name, checked_note, find_row
from taxolearn._project.exchange import adding, exporting, labelling, rule_file
from taxolearn._project.exchange.row_file import ColumnChoice
from taxolearn._project.facts import EXAMPLE, ProjectSettings
from taxolearn._project.history import RowHistory, history
from taxolearn._project.publish import Published, publish
from taxolearn._project.report import write_report
from taxolearn._project.revise import revise
from taxolearn._project.running import run
from taxolearn._project.settings import changed_settings, default_settings
from taxolearn._project.shares import batch_shares
from taxolearn._project.sources.rules import with_records
from taxolearn._project.status import Status, status
from taxolearn._project.store import answers, batches, catalogue, decisions, queue, users
from taxolearn._project.store.folder import Store
from taxolearn._project.store.users import User
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, import_extra
from taxolearn._runtime.parameters import check_whole
from taxolearn._runtime.workers import thread_count
from taxolearn._taxonomy.ids import as_id, check_characters
from taxolearn._taxonomy.search import Category
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._trust.certificate import CONFIDENCE_LEVEL
from taxolearn._trust.shares import Share


class Project:
    """A coding project: batches of rows, their labels from people and the machine, and their certificates.

    It is a folder, which threads and processes can share. Each method changes all that it should, or nothing.
    Start one with `Project.create`; `Project(folder)` opens one that exists.

    Parameters
    ----------
    folder : str or path
        The project's folder. One that an older version made is upgraded.
    n_jobs : int, optional
        The threads for training and answering. None is one, and -1 is all cores.

    Examples
    --------
    >>> from pathlib import Path
    >>> from taxolearn import Project, Taxonomy
    >>> project = Project.create("jobs", Taxonomy({"baker": [], "nurse": []}))
    >>> _ = Path("may.csv").write_text("id,text\\n1,bakes bread\\n2,works on a ward\\n")
    >>> print(project.add("may.csv"))
    Added 0 examples and 2 rows to code as the batch 'may'.
    >>> project.decide("1", "baker", by="First coder")
    1
    >>> may = Project("jobs").status().batches[0]
    >>> may.sources["person"], may.open
    (1, 1)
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
        """Start a project in a folder.

        Parameters
        ----------
        folder : str or path
            Where to keep it. The folder is made if need be, and must not be a project already.
        taxonomy : Taxonomy or path
            The categories, or a file of them.
        precision : float, optional
            The share of each source's certified answers that people must agree with. It is 0.95 unless this
            or `accuracy` is given.
        accuracy : float, optional
            A target in place of `precision`: the share of the whole batch that must be right, with people's
            rows counted as right. It is the weaker promise, and leaves fewer rows to people.
        confidence_level : float, default=0.9
            How sure an audit must make it that the target is met.
        preset : {"fast", "default", "best"}, default="default"
            How the models are trained, as for `TextClassifier`.
        double_code : float, optional
            The share of the coded rows that also go to a second coder, from 0 to 1. If it was never set, then
            once there are two coders it is 12% of each one's first 300 rows, and 3% of the rest.
        encoder : str or path, optional
            A pretrained text encoder for the models, by its name or its folder; "" for none.
        llm : str, optional
            A language model to ask about the rows that the model is unsure of; "" for none. Their texts are
            sent to it.
        llm_url : str, optional
            The address of its OpenAI-compatible API. The key comes from the environment, and is never stored.
        llm_rows : int, optional
            The most texts of each batch to send to it.
        random_state : int, default=0
            The seed for training, and for drawing the audits.
        n_jobs : int, optional
            The threads for training and answering. None is one, and -1 is all cores.

        Returns
        -------
        Project
            The new project, which has no rows yet.
        """
        settings = changed_settings(
            default_settings(),
            precision=precision,
            accuracy=accuracy,
            confidence_level=confidence_level,
            preset=preset,
            double_code=double_code,
            encoder=encoder,
            llm=llm,
            llm_url=llm_url,
            llm_rows=llm_rows,
            random_state=random_state,
        )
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
        """Change some settings, from the next run on.

        Those that are not given stay as they are, and so does all that is certified.

        Parameters
        ----------
        precision : float, optional
            The share of each source's certified answers that people must agree with.
        accuracy : float, optional
            A target in place of `precision`: the share of the whole batch that must be right, with people's
            rows counted as right. It is the weaker promise, and leaves fewer rows to people.
        confidence_level : float, optional
            How sure an audit must make it that the target is met.
        preset : {"fast", "default", "best"}, optional
            How the models are trained, as for `TextClassifier`.
        double_code : float, optional
            The share of the coded rows that also go to a second coder, from 0 to 1. If it was never set, then
            once there are two coders it is 12% of each one's first 300 rows, and 3% of the rest.
        encoder : str or path, optional
            A pretrained text encoder for the models, by its name or its folder; "" for none.
        llm : str, optional
            A language model to ask about the rows that the model is unsure of; "" for none. Their texts are
            sent to it.
        llm_url : str, optional
            The address of its OpenAI-compatible API. The key comes from the environment, and is never stored.
        llm_rows : int, optional
            The most texts of each batch to send to it.
        random_state : int, optional
            The seed for training, and for drawing the audits.
        """
        with self._store.exclusive(), self._store.writing() as db:
            settings = changed_settings(
                catalogue.settings(db),
                precision=precision,
                accuracy=accuracy,
                confidence_level=confidence_level,
                preset=preset,
                double_code=double_code,
                encoder=encoder,
                llm=llm,
                llm_url=llm_url,
                llm_rows=llm_rows,
                random_state=random_state,
            )
            catalogue.write_settings(db, settings)
            answers.refresh_doubles(db)

    @property
    def settings(self) -> ProjectSettings:
        """The project's settings as they are now."""
        with self._store.reading() as db:
            return catalogue.settings(db)

    @property
    def folder(self) -> Path:
        """The absolute path of the project's folder."""
        return self._store.folder

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy in force."""
        with self._store.reading() as db:
            return catalogue.taxonomy(db)

    def add(
        self,
        data: object,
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
        """Add a file of rows as a batch. Rows with a label are examples, and the others are work.

        The roles of the columns are remembered for later files. The same file twice changes nothing.

        Parameters
        ----------
        data : path or data frame
            The rows.
        batch : str, optional
            The batch's name; by default, the file's.
        id : str, optional
            The column of ids, which must be unique in the batch. By default it is the column that earlier
            files used, or "id". With none, or with "", the rows are numbered.
        hide : str or list of str, optional
            Columns that coders are not shown.
        weight : str, optional
            The column that weights the rows in the shares; "" for none.
        opinion : str, optional
            A column with a second opinion on each row, such as another system's label; "" for none.
        opinion_confidence : str, optional
            The column with the confidence of that opinion.
        replace : bool, default=False
            Take the data as the corrected file of a batch that the project has.
        dry_run : bool, default=False
            Only say what would happen, and change nothing.
        drop_decisions : bool, default=False
            Let a corrected file lack rows that people have decided, or all the labels that it had.
        **options
            Which columns hold the text and the labels, and how to read the file, as for `read_examples`.

        Returns
        -------
        Added
            The batch, and how many rows were new, changed or left out.
        """
        placing = adding.AddOptions(batch, replace, dry_run, drop_decisions)
        choice = ColumnChoice(id, as_names(hide), weight, options, opinion, opinion_confidence)
        return adding.add(self._store, data, placing, choice)

    def preview(
        self,
        data: object,
        *,
        id: str | None = None,
        hide: Names = (),
        weight: str | None = None,
        opinion: str | None = None,
        opinion_confidence: str | None = None,
        **options: Unpack[ExampleKeywords],
    ) -> adding.FilePreview:
        """Say how `add` would read some data, and change nothing.

        Parameters
        ----------
        data : path or data frame
            The rows.
        id : str, optional
            The column of ids, which must be unique in the batch. By default it is the column that earlier
            files used, or "id". With none, or with "", the rows are numbered.
        hide : str or list of str, optional
            Columns that coders are not shown.
        weight : str, optional
            The column that weights the rows in the shares; "" for none.
        opinion : str, optional
            A column with a second opinion on each row, such as another system's label; "" for none.
        opinion_confidence : str, optional
            The column with the confidence of that opinion.
        **options
            Which columns hold the text and the labels, and how to read the file, as for `read_examples`.

        Returns
        -------
        FilePreview
            The first rows and the roles of the columns, or why those cannot be used.
        """
        choice = ColumnChoice(id, as_names(hide), weight, options, opinion, opinion_confidence)
        return adding.preview(self._store, data, choice)

    def remove(self, batch: str, *, dry_run: bool = False, drop_decisions: bool = False) -> removing.Removed:
        """Take a batch out, as if it had never been added.

        Parameters
        ----------
        batch : str
            The batch's name.
        dry_run : bool, default=False
            Only say what would happen, and change nothing.
        drop_decisions : bool, default=False
            Remove it even if people have made decisions in it.

        Returns
        -------
        Removed
            How many rows, examples and decisions it held.
        """
        return removing.remove(self._store, batch, dry_run=dry_run, drop_decisions=drop_decisions)

    def erase(self, id: str, *, batch: str | None = None, dry_run: bool = False) -> removing.Erased:
        """Delete every trace of a row's id, cells and notes from the folder, and the models that learned it.

        Parameters
        ----------
        id : str
            The row's id.
        batch : str, optional
            The one batch to erase it from; by default, all that have the id.
        dry_run : bool, default=False
            Only say what would happen, and change nothing.

        Returns
        -------
        Erased
            The batches that had the row, and how many models were deleted.
        """
        return removing.erase(self._store, _checked_id(id), batch, dry_run=dry_run)

    def backup(self, target: Place) -> None:
        """Write the project to one zip file, while people go on working. Unpacked, that is the project.

        Parameters
        ----------
        target : str or path
            The file to write, outside the project's folder. Only an earlier backup is replaced.
        """
        self._store.backup(target)

    def publish(self, target: Place) -> Published:
        """Write one model file that answers by the project's matches and rules, and then by its model.

        Parameters
        ----------
        target : str or path
            The file to write, outside the project's folder.

        Returns
        -------
        Published
            The model's id, and what went into it.
        """
        return publish(self._store, target, self._threads)

    def run(
        self,
        *,
        model: int | None = None,
        redo: str | None = None,
        opinion: Callable[[Question], object] | None = None,
    ) -> Status:
        """Do whatever is due: judge finished audits, learn from new decisions, and answer new batches.

        Parameters
        ----------
        model : int, optional
            The number of an earlier model to go back to. No new one is trained in this run.
        redo : str, optional
            A batch to answer again, with a new audit, even if it is certified.
        opinion : callable, optional
            A function to ask about the unsure rows, in place of the project's language model. It takes a
            `Question`, and returns a label, a label and a confidence, or None. Its replies are kept under its
            name.

        Returns
        -------
        Status
            Where the project now stands, with what the run did in `done`.
        """
        adviser = None if opinion is None else FunctionAdviser(opinion)
        with self._store.exclusive():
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
        """Write the rows with their answers, or the queue of texts for people to code.

        It never replaces a file of rows like those that were added, or one whose labels were not handed in.

        Parameters
        ----------
        target : str or path, optional
            The file to write, whose ending chooses its format; by default, standard output.
        batch : str, optional
            The one batch to write; by default, all.
        queue : bool, default=False
            Write the queue: each text once, with suggestions and an empty label.
        by : str, optional
            The coder whom the queue is for. It leaves out the rows that wait for someone else, and its
            labels count beside those of another coder's queue.
        protect_formulas : bool, default=True
            Keep a spreadsheet from running a text as a formula.

        Returns
        -------
        int
            The number of rows written.
        """
        who = None if by is None else self._person(by)
        return exporting.export(
            self._store, target, batch, is_queue=queue, who=who, protect_formulas=protect_formulas
        )

    def label(
        self,
        data: object,
        *,
        by: str | None = None,
        batch: str | None = None,
        **options: Unpack[DataKeywords],
    ) -> labelling.LabelOutcome:
        """Record a table's labels as one person's decisions: all of them or, if a line has a fault, none.

        Parameters
        ----------
        data : path or data frame
            An export, in which only the labels that were filled in or changed count; or a table of `id` and
            `label`.
        by : str, optional
            The person's name; by default, the login name.
        batch : str, optional
            The batch of the rows, if the table does not say and several batches have the ids.
        **options
            How to read the file, such as `sheet`, `encoding` or `delimiter`, as for `read_examples`.

        Returns
        -------
        LabelOutcome
            How many rows were decided, unchanged, blank or disputed.
        """
        return labelling.label(self._store, data, self._person(_name_or_login(by)), batch, options)

    def rules(
        self, data: object = None, *, dry_run: bool = False, **options: Unpack[DataKeywords]
    ) -> list[Rule]:
        """Return the project's rules, or replace them by a table's from the next run on.

        Parameters
        ----------
        data : path or data frame, optional
            The new rules. Each line has a `phrase` or a `pattern`, perhaps a `column` to look in, and one
            effect: a `label`, a branch to stay `within`, or `review`.
        dry_run : bool, default=False
            Only try the new rules on the decided rows, and keep the old ones.
        **options
            How to read the file, such as `sheet`, `encoding` or `delimiter`, as for `read_examples`.

        Returns
        -------
        list of Rule
            The rules, each with how many decided rows it fits and how many of those agree with it.
        """
        if data is not None:
            return rule_file.set_rules(self._store, data, options, dry_run=dry_run)
        with self._store.reading() as db:
            return with_records(db, catalogue.rules(db))

    def revise(
        self,
        taxonomy: Taxonomy | Place,
        *,
        crosswalk: object = None,
        dry_run: bool = False,
        **options: Unpack[CrosswalkKeywords],
    ) -> Status:
        """Move the project and its labels to a new taxonomy, and then run it.

        Parameters
        ----------
        taxonomy : Taxonomy or path
            The new categories, or a file of them.
        crosswalk : path or data frame, optional
            A table with a line for each pair of an old and a new code. Codes that stay need none.
        dry_run : bool, default=False
            Only say what would happen, and change nothing.
        **options
            How to read the crosswalk: `old_column`, `new_column`, and file options as for `read_examples`.

        Returns
        -------
        Status
            Where the project now stands, with how many rows were moved or split in `done`.
        """
        with self._store.exclusive():
            news = revise(self._store, _as_taxonomy(taxonomy), crosswalk, options, dry_run=dry_run)
            if dry_run:
                return self._after(news)
            return self._after(news, *run(self._store, self._threads))

    def status(self, *, batch: str | None = None, shares: bool = True) -> Status:
        """Say what is done and what is open, with each batch's certificate, drift and shares.

        Parameters
        ----------
        batch : str, optional
            The one batch to cover; by default, all.
        shares : bool, default=True
            Also estimate each category's share, which takes longer.

        Returns
        -------
        Status
            The figures. Print it for the same in words.
        """
        return status(self._store, batch, shares=shares)

    def shares(self, batch: str, *, level: int | None = None) -> list[Share]:
        """Estimate each category's weighted share of a batch, corrected by what its audits found.

        Parameters
        ----------
        batch : str
            The batch's name.
        level : int, optional
            Sum the codes up to this level of the taxonomy, where 1 is the top.

        Returns
        -------
        list of Share
            The shares, the largest first, with 95% intervals where the evidence allows.
        """
        depth = None if level is None else check_whole("level", level, 1)
        with self._store.reading() as db:
            return batch_shares(db, batches.find_batch(db, batch), depth)

    def report(self, target: Place, *, batch: str, level: int | None = None) -> None:
        """Write a batch's report for auditors: its certificate, audits, coders and shares.

        Parameters
        ----------
        target : str or path
            An .html file, for the whole report. One that ends as a table does, such as in .xlsx, gets only
            the shares.
        batch : str
            The batch's name.
        level : int, optional
            The one level of the taxonomy to give the shares at, where 1 is the top. By default a page has
            every level.
        """
        write_report(self._store, target, batch, None if level is None else check_whole("level", level, 1))

    def add_user(self, name: str, *, role: str | None = None, url: str = accounts.LOCAL_URL) -> str:
        """Add a user, and return their secret sign-in link. From then on, everyone must sign in.

        Parameters
        ----------
        name : str
            The person's name. For a known name, the new link ends the old one.
        role : {"coder", "lead"}, optional
            What they may do. By default a new user is a coder, and a known one keeps their role.
        url : str, default="http://127.0.0.1:8000/"
            The address at which people reach the page.

        Returns
        -------
        str
            The link. It cannot be shown again.
        """
        with self._store.writing() as db:
            return accounts.add_user(db, checked_name(name, "A user's name"), role, url)

    def remove_user(self, name: str) -> None:
        """End a person's sign-in at once. Their decisions stay.

        Parameters
        ----------
        name : str
            The user's name.
        """
        with self._store.writing() as db:
            accounts.remove_user(db, name)

    def users(self) -> list[User]:
        """List the people who may sign in.

        Returns
        -------
        list of User
            Their names and roles, sorted by name.
        """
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
        """Serve the project's page for coders and leads, until interrupted. It needs the extra `server`.

        Parameters
        ----------
        host : str, default="127.0.0.1"
            The address to listen on. Beyond loopback, the project needs users or a `token`.
        port : int, default=8000
            The port to listen on; 0 takes any free one.
        token : str, optional
            A secret that everyone must give while the project has no users, or that a sign-in proxy must
            send.
        user_header : str, optional
            The header in which a sign-in proxy names the user, such as "X-Forwarded-User".
        allowed_hosts : collection of str, optional
            The host names under which a proxy offers the server.
        root_path : str, default=""
            The prefix under which a proxy offers it, such as "/codes".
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
        """Hand a person the first texts in the queue that nobody else has, and keep those for them.

        Parameters
        ----------
        by : str
            The person's name.
        n : int, default=1
            How many rows they should have in hand. Those that they have already come first.
        batch : str, optional
            The one batch to take them from.
        holder : str, optional
            A key that tells apart the windows of one person.
        seconds : float, optional
            How long the rows are kept; 15 minutes by default. Asking again renews that.

        Returns
        -------
        list of Card
            At most n cards, and none if the queue has nothing for this person.
        """
        who = self._person(by)
        kept = reviewing.LEASE_SECONDS if seconds is None else seconds
        return reviewing.next_rows(self._store, who, holder or who, check_whole("n", n, 1), batch, kept)

    def release(self, *, by: str, holder: str | None = None) -> None:
        """Put the rows that a person has in hand back into the queue.

        Parameters
        ----------
        by : str
            The person's name.
        holder : str, optional
            The one window whose rows to free; by default, all of theirs.
        """
        who = self._person(by)
        with self._store.writing() as db:
            queue.release(db, who, holder)

    def row(self, id: str, *, batch: str | None = None, by: str | None = None, own: bool = False) -> Card:
        """Return the card of any row, whether or not it is in the queue.

        Parameters
        ----------
        id : str
            The row's id.
        batch : str, optional
            The row's batch. It is needed only if several batches have the id.
        by : str, optional
            The person who is shown it. The project notes that they have seen it.
        own : bool, default=False
            Show only the decision of `by`. A decision on such a card overrules nobody else.

        Returns
        -------
        Card
            The row with its label, suggestions and stamp.
        """
        if by is None:
            if own:
                raise InputError("A person's own card needs their name. Pass `by`.")
            with self._store.reading() as db:
                return CardMaker(db).card(find_row(db, _checked_id(id), batch).number, from_queue=False)
        who = self._person(by)
        with self._store.writing() as db:
            row, maker = find_row(db, _checked_id(id), batch, who), CardMaker(db)
            card = maker.own_card(row, who) if own else maker.card(row.number, from_queue=False)
            queue.note_handout(db, row.number, who, card.stamp)
            return card

    def was_handed(self, id: str, *, by: str, batch: str | None = None) -> bool:
        """Tell whether a person has been given a row, or has decided it.

        Parameters
        ----------
        id : str
            The row's id.
        by : str
            The person's name.
        batch : str, optional
            The row's batch. It is needed only if several batches have the id.

        Returns
        -------
        bool
            True if so.
        """
        who = self._person(by)
        with self._store.reading() as db:
            row = find_row(db, _checked_id(id), batch, who)
            if queue.handout(db, row.number, who):
                return True
            return any(each.who == who and each.kind != EXAMPLE for each in decisions.on_row(db, row.number))

    def suspects(self, *, n: int = 50) -> list[Card]:
        """Return the decided rows that the last training found probably wrong. Decide one to settle it.

        Parameters
        ----------
        n : int, default=50
            The most to return.

        Returns
        -------
        list of Card
            The most suspect first, each with a likelier label and the reason in its `remark`.
        """
        with self._store.reading() as db:
            card_maker = CardMaker(db)
            return [
                card_maker.card(row, from_queue=False) for row in queue.suspects(db, check_whole("n", n, 1))
            ]

    def decide(
        self,
        id: str,
        labels: object,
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
        """Record a person's decision on one row.

        Parameters
        ----------
        id : str
            The row's id.
        labels : str or list of str
            A label, several, or [] for "cannot be coded".
        by : str
            The person's name.
        batch : str, optional
            The row's batch. It is needed only if several batches have the id.
        note : str, default=""
            A remark to keep with the decision.
        shown : list of str, optional
            The suggestions that they saw, in order.
        stamp : str, optional
            The stamp of the card that they saw; by default, of the last that they were given. If someone else
            has decided the row otherwise since, the two are in dispute.
        request : str, optional
            A key of the caller's. A call with a key that was used before changes nothing, so it can be
            repeated safely.
        taxonomy : int, optional
            The version of the taxonomy that the labels come from; by default, the card's.
        overrule : bool, default=False
            Let a party to a dispute settle it, as a lead may.

        Returns
        -------
        int
            The decision's number, for `undo`.
        """
        given = list(map(as_id, labels if isinstance(labels, list | tuple | set) else [labels]))
        check_characters([*given, *(shown or ())], "A label")
        who = self._person(by)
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
        """Take a decision back, so that what held before it holds again, and hand its row to the person.

        Parameters
        ----------
        decision : int or str
            The number that `decide` returned, or the `request` key that it was given.
        by : str
            The person's name.
        holder : str, optional
            The window that gets the row back, as for `next_rows`.
        """
        who = self._person(by)
        with self._store.writing() as db:
            undone = deciding.undo(db, decision, who)
            queue.lease(db, undone.row, who, holder or who, reviewing.LEASE_SECONDS)

    def skip(self, id: str, *, by: str, batch: str | None = None, note: str = "") -> None:
        """Leave a row's text to other people.

        Parameters
        ----------
        id : str
            The row's id.
        by : str
            The person's name.
        batch : str, optional
            The row's batch. It is needed only if several batches have the id.
        note : str, default=""
            A remark that the others are shown.
        """
        who = self._person(by)
        with self._store.writing() as db:
            queue.skip(db, find_row(db, _checked_id(id), batch, who).key, who, checked_note(note))

    def unskip(
        self, id: str | None = None, *, by: str, batch: str | None = None, holder: str | None = None
    ) -> None:
        """Let a person have a row that they skipped again, or all such rows.

        Parameters
        ----------
        id : str, optional
            The row's id; by default, all that they skipped.
        by : str
            The person's name.
        batch : str, optional
            The row's batch. It is needed only if several batches have the id.
        holder : str, optional
            The window that gets the row back, as for `next_rows`.
        """
        who = self._person(by)
        with self._store.writing() as db:
            row = None if id is None else find_row(db, _checked_id(id), batch, who)
            queue.unskip(db, row.key if row else None, who)
            if row:
                queue.lease(db, row.number, who, holder or who, reviewing.LEASE_SECONDS)

    def history(
        self, query: str = "", *, batch: str | None = None, by: str | None = None, n: int = 50, skip: int = 0
    ) -> list[RowHistory]:
        """Find rows, each with its decisions and the origin of its answer.

        Parameters
        ----------
        query : str, default=""
            An id, a label, or words of a text, a coder's name or a note. By default it lists the rows last
            decided, or else the rows of `batch`.
        batch : str, optional
            Keep to this batch.
        by : str, optional
            Keep to the rows that this person has decided.
        n : int, default=50
            The most to return.
        skip : int, default=0
            How many of the first to pass over.

        Returns
        -------
        list of RowHistory
            The rows, the closest matches first.
        """
        check_characters([query], "A query")
        with self._store.reading() as db:
            return history(db, query, batch, by, check_whole("n", n, 1), check_whole("skip", skip, 0))

    def categories(
        self, query: str, *, n: int = 20, skip: int = 0, id: str | None = None, batch: str | None = None
    ) -> list[Category]:
        """Search for a category by its code, name, synonyms and definition, and by the rows coded to it.

        Parameters
        ----------
        query : str
            A code, or some words.
        n : int, default=20
            The most to return.
        skip : int, default=0
            How many of the first to pass over.
        id : str, optional
            The row that is being coded, whose other words help to order the results.
        batch : str, optional
            The row's batch. It is needed only if several batches have the id.

        Returns
        -------
        list of Category
            The best first.
        """
        check_characters([query], "A query")
        with self._store.reading() as db:
            row = None if id is None else find_row(db, _checked_id(id), batch)
            return self._finder.find(db, query, check_whole("n", n, 1), check_whole("skip", skip, 0), row)

    def subcategories(self, code: str | None = None) -> list[Category]:
        """Return the categories right below one, or those at the top.

        Parameters
        ----------
        code : str, optional
            The parent; by default, the top of the taxonomy.

        Returns
        -------
        list of Category
            Its children. Each one's `above` leads back up.
        """
        taxonomy = self.taxonomy
        below = taxonomy.roots if code is None else taxonomy.children(code)
        return [Category.of(taxonomy, node) for node in below]

    def coders(self) -> list[CoderRecord]:
        """Return each coder's record: their rows, their pace, and how often they were overruled.

        Returns
        -------
        list of CoderRecord
            The most often overruled last.
        """
        with self._store.reading() as db:
            return records(db)

    def send_back(self, coder: str, *, by: str | None = None, batch: str | None = None) -> int:
        """Undo the decisions that rest on one coder's word alone, and queue their rows for someone else.

        Parameters
        ----------
        coder : str
            The coder whose work is doubted.
        by : str, optional
            Who sends it back; by default, the login name.
        batch : str, optional
            Keep to this batch.

        Returns
        -------
        int
            The number of rows sent back.
        """
        coder, lead = self._person(coder), self._person(_name_or_login(by))
        with self._store.writing() as db:
            return deciding.send_back(db, coder, lead, batch)

    def agreement(self) -> list[Agreement]:
        """Count how often each two people gave a text the same label.

        Returns
        -------
        list of Agreement
            One for each pair who have decided the same texts, those with the most first.
        """
        with self._store.reading() as db:
            return agreement(db)

    def _person(self, name: str) -> str:
        """Check a person's name, and return it as the project has it."""
        with self._store.reading() as db:
            return deciding.known_name(db, checked_name(name))

    def _page_info(self) -> reviewing.PageInfo:
        """Return the few facts about the project that a coder's page shows."""
        return reviewing.page_info(self._store)

    def _after(self, *done: str) -> Status:
        """Return the project's status, with the sentences on what a call has just `done`."""
        return dataclasses.replace(status(self._store, shares=False), done=done)

    def __repr__(self) -> str:
        return f"Project({os.fspath(self.folder)!r})"


def _as_taxonomy(given: Taxonomy | Place) -> Taxonomy:
    """Return a taxonomy as it is, or read it from a path."""
    return given if isinstance(given, Taxonomy) else Taxonomy.read(given)


def _checked_id(id: object) -> str:
    """Return a row's id as text, or raise an `InputError` if it has characters that cannot be stored."""
    check_characters([text := as_id(id)], "An id")
    return text


def _name_or_login(by: str | None) -> str:
    """Return a person's checked name; by default, the login name of this process's user."""
    try:
        return checked_name(getpass.getuser() if by is None else by)
    except (OSError, KeyError, ImportError):  # as in a container, whose user has no name
        raise InputError("This system does not say who you are. Give your name with --by.") from None
