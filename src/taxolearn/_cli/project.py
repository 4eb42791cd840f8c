"""The commands of a coding project."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, TypedDict, Unpack

import click

from taxolearn._cli import flags
from taxolearn._cli.flags import data_options, taxonomy_options
from taxolearn._cli.predict import AddressFlags, chosen_token, listening_options
from taxolearn._cli.results import Result, ResultCommand, wants_json
from taxolearn._cli.terminal import Command, Output, say
from taxolearn._data.options import CrosswalkKeywords, DataKeywords, ExampleKeywords, TaxonomyKeywords
from taxolearn._runtime.errors import listing
from taxolearn._workflows.presets import PRESETS

if TYPE_CHECKING:
    from taxolearn import Project
    from taxolearn._project.status import Status


class _ResultGroup(click.Group):
    """A group whose commands return a Result."""

    command_class = ResultCommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands in the order in which they were added, not by name."""
        return list(self.commands)


_folder = click.argument("folder", metavar="PROJECT", type=click.Path())
_taxonomy = click.option(
    "--taxonomy", "taxonomy_path", type=flags.FILE, required=True, help="The categories."
)
_batch = click.option("--batch", metavar="NAME", help="Only this batch.")
_by = click.option("--by", metavar="NAME", help="Who is deciding.  [default: your user name]")
_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would change.")
_drop_decisions = click.option(
    "--drop-decisions", is_flag=True, help="Even rows that people have decided may go."
)
_checks = flags.together(
    [
        click.option(
            "--fail-on-audit", is_flag=True, help="Exit with 3 if an audit has failed or is withdrawn."
        ),
        click.option("--fail-on-drift", is_flag=True, help="Exit with 3 if a batch has drifted."),
    ]
)


def _status_result(status: Status, *, fail_on_audit: bool, fail_on_drift: bool) -> Result:
    """Make the result that prints a status, and that fails on a failed audit or on drift if asked to.

    Batches that people have decided whole fail no check, since nothing in them rests on the machine.
    """
    batches = [each for each in status.batches if each.certificate.state != "decided"]
    failures = []
    if fail_on_audit and (names := [each.name for each in batches if each.has_failed_audit]):
        failures.append(f"Failed, since an audit of {listing(names)} does not pass.")
    if fail_on_drift and (names := [each.name for each in batches if each.drift]):
        failures.append(f"Failed, since {listing(names)} has drifted.")
    return Result(str(status), status, " ".join(failures))


def _open_project(folder: str, threads: int = -1) -> Project:
    """Open the project in a folder, to work on all cores unless `threads` says otherwise."""
    from taxolearn import Project

    return Project(folder, n_jobs=threads)


@click.group(cls=_ResultGroup)
def project() -> None:
    """Code batch after batch, with review, rules and certificates."""


class _SettingFlags(TypedDict, total=False):
    """The settings of a project that were given as flags."""

    precision: float
    accuracy: float
    confidence_level: float
    preset: str
    double_code: float
    encoder: str
    llm: str
    llm_url: str
    llm_rows: int
    random_state: int


_settings = flags.together(
    [
        click.option(
            "--precision", type=flags.SHARE, help="Of the answers that no person sees.  [at first: 0.95]"
        ),
        click.option("--accuracy", type=flags.SHARE, help="Instead: of the whole batch, with people's rows."),
        click.option(
            "--confidence-level", type=flags.SHARE, help="How sure a certificate is.  [at first: 0.9]"
        ),
        click.option(
            "--preset", type=click.Choice(list(PRESETS)), help="Of the models.  [at first: default]"
        ),
        click.option(
            "--double-code",
            type=click.FloatRange(0, 1),
            metavar="SHARE",
            help="Of the rows, for a second coder.",
        ),
        click.option("--encoder", metavar="NAME", help="A pretrained sentence model, or its folder."),
        flags.llm_options,
        click.option("--seed", "random_state", type=click.IntRange(0), help="Of all random choices."),
        flags.gather("settings", _SettingFlags.__annotations__),
    ]
)


@project.command()
@_folder
@_taxonomy
@_settings
@taxonomy_options
def create(
    folder: str, taxonomy_path: str, taxonomy_options: TaxonomyKeywords, settings: _SettingFlags
) -> Result:
    """Make the folder PROJECT."""
    from taxolearn import Project, Taxonomy

    created = Project.create(folder, Taxonomy.read(taxonomy_path, **taxonomy_options), **settings)
    return Result(f"Created {folder}. Now add examples and rows to code.", created.settings)


@project.command("set")
@_folder
@_settings
def change_settings(folder: str, settings: _SettingFlags) -> Result:
    """Change the options of `create`, or show them."""
    opened = _open_project(folder)
    opened.set(**settings)
    if settings:
        say("That holds from the next run on. What is certified stays as it is.", note=True)
    return Result.of(opened.settings)


class _BatchFlags(TypedDict):
    """The flags of `add` that say what a batch is, beside how its file is read."""

    batch: str | None
    id: str | None
    hide: tuple[str, ...]
    weight: str | None
    opinion: str | None
    opinion_confidence: str | None
    replace: bool
    drop_decisions: bool
    dry_run: bool


@project.command()
@_folder
@flags.data_argument
@click.option("--batch", metavar="NAME", help="What to call it.  [default: the file's name]")
@click.option(
    "--id", metavar="COLUMN", help="The column that names the rows.  [default: id, or their numbers]"
)
@click.option("--hide", multiple=True, metavar="COLUMN", help="A column that coders must not see.")
@click.option("--weight", metavar="COLUMN", help="The column that weights the shares.")
@flags.opinion_column_options
@click.option("--replace", is_flag=True, help="It is a batch's corrected file.")
@_drop_decisions
@_dry_run
@flags.features_option
@flags.training_data_options
def add(folder: str, data: str, example_options: ExampleKeywords, **options: Unpack[_BatchFlags]) -> Result:
    """Add a batch. Rows with a label are examples, and the others are work."""
    return Result.of(_open_project(folder).add(data, **options, **example_options))


@project.command()
@_folder
@click.option("--model", type=click.IntRange(1), metavar="NUMBER", help="Go back to an earlier model.")
@click.option("--redo", metavar="BATCH", help="Answer this batch again, with a new audit.")
@_checks
@flags.threads_option
def run(folder: str, threads: int, model: int | None, redo: str | None, **checks: bool) -> Result:
    """Do whatever is due, and say what is left for people."""
    return _status_result(_open_project(folder, threads).run(model=model, redo=redo), **checks)


@project.command(cls=Command, context_settings={"show_default": True})
@_folder
@listening_options
@click.option("--user-header", metavar="NAME", help="The header in which a sign-in proxy names the user.")
@flags.threads_option
def review(
    folder: str, threads: int, token: str | None, user_header: str | None, **address: Unpack[AddressFlags]
) -> None:
    """Serve the page on which people review rows and add batches."""
    _open_project(folder, threads).review(token=chosen_token(token), user_header=user_header, **address)


@project.command()
@_folder
@flags.table_output
@_batch
@click.option("--queue", is_flag=True, help="Only the texts for people, in the order to do them.")
@click.option("--by", metavar="NAME", help="The coder whom the queue is for.")
@flags.raw_text_option
def export(
    folder: str, output: str | None, batch: str | None, queue: bool, by: str | None, raw_text: bool
) -> Result:
    """Write the rows with their answers."""
    if wants_json() and output in (None, "-"):
        raise click.UsageError(
            "With --json, name a file with -o. One that ends in .jsonl has the rows as JSON."
        )
    count = _open_project(folder).export(
        output, batch=batch, queue=queue, by=by, protect_formulas=not raw_text
    )
    say(f"Wrote {count:,} rows.", note=True)
    return Result("", {"output": output, "rows": count})


@project.command()
@_folder
@flags.data_argument
@_by
@click.option("--batch", metavar="NAME", help="Where the ids are, if several batches have them.")
@data_options
def label(folder: str, data: str, by: str | None, batch: str | None, data_options: DataKeywords) -> Result:
    """Record an export's changes, or a table of id and label."""
    return Result.of(_open_project(folder).label(data, by=by, batch=batch, **data_options))


@project.command()
@_folder
@click.argument("file", type=flags.FILE_OR_INPUT, required=False)
@click.option("--dry-run", is_flag=True, help="Only show how the file's rules fare on the decided rows.")
@data_options
def rules(folder: str, file: str | None, dry_run: bool, data_options: DataKeywords) -> Result:
    """List the rules, or replace them by those in FILE."""
    found = _open_project(folder).rules(file, dry_run=dry_run, **data_options)
    if file and not dry_run:
        say("They take effect at the next run.", note=True)
    return Result.of_list(found, "There are no rules.")


@project.command()
@_folder
@_taxonomy
@click.option("--crosswalk", type=flags.FILE, help="A table of old and new codes.")
@_dry_run
@flags.threads_option
@taxonomy_options
@flags.crosswalk_options
def revise(
    folder: str,
    taxonomy_path: str,
    crosswalk: str | None,
    dry_run: bool,
    threads: int,
    taxonomy_options: TaxonomyKeywords,
    crosswalk_options: CrosswalkKeywords,
) -> Result:
    """Move every row to a revised taxonomy, and run."""
    from taxolearn import Taxonomy

    opened, taxonomy = _open_project(folder, threads), Taxonomy.read(taxonomy_path, **taxonomy_options)
    revised = opened.revise(taxonomy, crosswalk=crosswalk, dry_run=dry_run, **crosswalk_options)
    return Result("\n".join(revised.done) if dry_run else str(revised), revised)


@project.command()
@_folder
@_batch
@_checks
def status(folder: str, batch: str | None, **checks: bool) -> Result:
    """What is done and open, and each batch's certificate."""
    return _status_result(_open_project(folder).status(batch=batch), **checks)


@project.command()
@_folder
@click.argument("query", default="")
@_batch
@click.option("--by", metavar="NAME", help="Only the rows that this person decided.")
@click.option("-n", type=click.IntRange(1), default=50, show_default=True, help="The most rows to show.")
def history(folder: str, query: str, batch: str | None, by: str | None, n: int) -> Result:
    """Find rows by id, code or words, and say who answered them."""
    return Result.of_list(_open_project(folder).history(query, batch=batch, by=by, n=n), "Nothing was found.")


@project.command()
@_folder
@click.argument("query", default="")
@click.option("--under", metavar="CODE", help="List this category's subcategories instead.")
@click.option(
    "-n", type=click.IntRange(1), default=20, show_default=True, help="The most results of a search."
)
def categories(folder: str, query: str, under: str | None, n: int) -> Result:
    """Search for a code, or walk the taxonomy from its top."""
    if query and under:
        raise click.UsageError("Give either a query or --under.")
    opened = _open_project(folder)
    found = opened.categories(query, n=n) if query else opened.subcategories(under)
    return Result.of_list(found, "Nothing was found.")


@project.command()
@_folder
@click.option("--send-back", metavar="NAME", help="Queue this coder's rows again, for someone else.")
@_batch
@_by
def coders(folder: str, send_back: str | None, batch: str | None, by: str | None) -> Result:
    """List each coder's record, the most often overruled last."""
    opened = _open_project(folder)
    if send_back is not None:
        rows = opened.send_back(send_back, by=by, batch=batch)
        return Result(f"Sent back {rows:,} rows of {send_back}.", {"coder": send_back, "rows": rows})
    if batch is not None:
        raise click.UsageError("A record covers all batches. --batch goes with --send-back.")
    return Result.of_list(opened.coders(), "Nobody has coded a row of the queue yet.")


@project.command()
@_folder
@click.option("--batch", metavar="NAME", required=True, help="The batch to take out.")
@_drop_decisions
@_dry_run
def remove(folder: str, batch: str, drop_decisions: bool, dry_run: bool) -> Result:
    """Take a batch out, as if it had never been added."""
    opened = _open_project(folder)
    if sys.stdin.isatty() and not (drop_decisions or dry_run):
        planned = opened.remove(batch, dry_run=True)
        if planned.decisions:
            drop_decisions = click.confirm(f"This removes {planned.contents}. Go on?", abort=True, err=True)
    return Result.of(opened.remove(batch, dry_run=dry_run, drop_decisions=drop_decisions))


@project.command()
@_folder
@click.option("--id", required=True, help="The row's id.")
@click.option("--batch", metavar="NAME", help="Only in this batch.  [default: in all that have the id]")
@_dry_run
def erase(folder: str, id: str, batch: str | None, dry_run: bool) -> Result:
    """Delete every trace of a row's cells and notes."""
    return Result.of(_open_project(folder).erase(id, batch=batch, dry_run=dry_run))


@project.command()
@_folder
@click.option("-o", "--output", type=Output(), required=True, metavar="FILE", help="The zip file to write.")
def backup(folder: str, output: str) -> Result:
    """Write the project to one file, while people go on working."""
    _open_project(folder).backup(output)
    return Result(f"Wrote {output}. To restore it, unzip it into an empty folder.", {"output": output})


@project.command()
@_folder
@flags.model_output
def publish(folder: str, output: str) -> Result:
    """Write one model file for predict and serve. It has the project's matches and rules."""
    return Result.of(_open_project(folder).publish(output))


@project.command()
@_folder
@click.option("--batch", metavar="NAME", required=True, help="The batch to report on.")
@click.option(
    "-o", "--output", type=click.Path(), required=True, help="A page (.html), or a table for the shares."
)
@click.option("--level", type=click.IntRange(1), help="Shares at this level only; 1 is the top.")
def report(folder: str, output: str, batch: str, level: int | None) -> Result:
    """Write a batch's page for the auditors."""
    _open_project(folder).report(output, batch=batch, level=level)
    say(f"Wrote {output}.", note=True)
    return Result("", {"output": output})


@project.group(cls=_ResultGroup)
def user() -> None:
    """Say who may sign in to the page."""


@user.command("add")
@_folder
@click.argument("name")
@click.option("--role", type=click.Choice(["coder", "lead"]), help="What they may do.  [default: coder]")
@click.option(
    "--url", default="http://127.0.0.1:8000/", show_default=True, help="Where people reach the page."
)
def add_user(folder: str, name: str, role: str | None, url: str) -> Result:
    """Print a person's secret sign-in link, which ends any earlier one."""
    opened = _open_project(folder)
    link = opened.add_user(name, role=role, url=url)
    say(f"Send this link to {name} alone. It cannot be shown again.", note=True)
    if all(each.role != "lead" for each in opened.users()):
        say("Everyone must sign in now, and nobody is a lead yet. Add one with --role lead.", note=True)
    return Result(link, {"name": name, "link": link})


@user.command("remove")
@_folder
@click.argument("name")
def remove_user(folder: str, name: str) -> Result:
    """End a person's sign-in at once. Their decisions stay."""
    _open_project(folder).remove_user(name)
    return Result(f"{name} can no longer sign in.", {"name": name})


@user.command("list")
@_folder
def list_users(folder: str) -> Result:
    """List the users and their roles."""
    users = _open_project(folder).users()
    return Result("\n".join(f"{each.name}: {each.role}" for each in users) or "There are no users.", users)
