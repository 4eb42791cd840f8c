"""The commands of a coding project."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from taxolearn._cli import flags
from taxolearn._cli.flags import data_options, taxonomy_options
from taxolearn._cli.predict import chosen_token, listening_options
from taxolearn._cli.terminal import say

if TYPE_CHECKING:
    from taxolearn import Project


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


_folder = click.argument("folder", metavar="PROJECT", type=click.Path())
_taxonomy = click.option(
    "--taxonomy", "taxonomy_path", type=flags.FILE, required=True, help="The categories."
)
_batch = click.option("--batch", metavar="NAME", help="Only this batch.")


def _opened(folder: str, threads: int = -1) -> Project:
    from taxolearn import Project

    return Project(folder, n_jobs=threads)


@click.group(cls=_InOrder)
def project() -> None:
    """Code batch after batch, with review, rules and certificates."""


@project.command(context_settings={"show_default": True})
@_folder
@_taxonomy
@click.option("--precision", type=flags.SHARE, default=0.95, help="Of the answers that no person sees.")
@click.option("--confidence-level", type=flags.SHARE, default=0.9, help="How sure a certificate is.")
@flags.preset_option
@click.option("--seed", "random_state", type=click.IntRange(0), default=0, help="Of all random choices.")
@taxonomy_options
def create(folder: str, taxonomy_path: str, taxonomy_options: dict[str, Any], **settings: Any) -> None:
    """Make the folder PROJECT."""
    from taxolearn import Project, Taxonomy

    Project.create(folder, Taxonomy.read(taxonomy_path, **taxonomy_options), **settings)
    say(f"Created {folder}. Now add examples and rows to code.")


@project.command()
@_folder
@flags.data_argument
@click.option("--batch", metavar="NAME", help="What to call it.  [default: the file's name]")
@click.option(
    "--id", metavar="COLUMN", help="The column that names the rows.  [default: id, or their numbers]"
)
@flags.features_option
@flags.training_data_options
def add(folder: str, data: str, example_options: dict[str, Any], **columns: Any) -> None:
    """Add a batch. Rows with a label are examples, and the others are work."""
    say(_opened(folder).add(data, **columns, **example_options))


@project.command()
@_folder
@click.option("--model", type=click.IntRange(1), metavar="NUMBER", help="Go back to an earlier model.")
@click.option("--redo", metavar="BATCH", help="Answer this batch again, with a new audit.")
@flags.threads_option
def run(folder: str, threads: int, **options: Any) -> None:
    """Do whatever is due, and say what is left for people."""
    say(_opened(folder, threads).run(**options))


@project.command(context_settings={"show_default": True})
@_folder
@listening_options
@flags.threads_option
def review(folder: str, threads: int, token: str | None, **options: Any) -> None:
    """Serve the page on which people review rows and add batches."""
    _opened(folder, threads).review(token=chosen_token(token), **options)


@project.command()
@_folder
@flags.table_output
@_batch
@click.option("--queue", is_flag=True, help="Only the texts for people, in the order to do them.")
@flags.raw_text_option
def export(folder: str, output: str | None, raw_text: bool, **options: Any) -> None:
    """Write the rows with their answers."""
    count = _opened(folder).export(output, protect_formulas=not raw_text, **options)
    say(f"Wrote {count:,} rows.", note=True)


@project.command()
@_folder
@flags.data_argument
@click.option("--by", metavar="NAME", help="Who decided.  [default: your user name]")
@data_options
def label(folder: str, data: str, by: str | None, data_options: dict[str, Any]) -> None:
    """Record decisions from a table with the columns id and label."""
    say(_opened(folder).label(data, by=by, **data_options))


@project.command()
@_folder
@click.argument("file", type=flags.FILE_OR_INPUT, required=False)
@click.option("--dry-run", is_flag=True, help="Only show how the file's rules fare on the decided rows.")
@data_options
def rules(folder: str, file: str | None, dry_run: bool, data_options: dict[str, Any]) -> None:
    """List the rules, or replace them by those in FILE."""
    found = _opened(folder).rules(file, dry_run=dry_run, **data_options)
    say("\n".join(map(str, found)) or "There are no rules.")
    if file and not dry_run:
        say("They take effect at the next run.", note=True)


@project.command()
@_folder
@_taxonomy
@click.option("--crosswalk", type=flags.FILE, help="A table of old and new codes.")
@flags.threads_option
@taxonomy_options
@flags.crosswalk_options
def revise(
    folder: str,
    taxonomy_path: str,
    crosswalk: str | None,
    threads: int,
    taxonomy_options: dict[str, Any],
    crosswalk_options: dict[str, Any],
) -> None:
    """Move every row to a revised taxonomy, and run."""
    from taxolearn import Taxonomy

    opened = _opened(folder, threads)
    say(
        opened.revise(
            Taxonomy.read(taxonomy_path, **taxonomy_options), crosswalk=crosswalk, **crosswalk_options
        )
    )


@project.command()
@_folder
@_batch
@click.option(
    "--json", "as_json", is_flag=True, help="Print all figures as JSON, with every category's share."
)
def status(folder: str, batch: str | None, as_json: bool) -> None:
    """What is done and open, and each batch's certificate."""
    found = _opened(folder).status(batch=batch)
    say(json.dumps(found.figures, indent=2) if as_json else found)
