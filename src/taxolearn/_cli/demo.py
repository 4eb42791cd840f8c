"""A whole job on real data, with the commands that a user would type."""

import os
import shlex
import subprocess
from pathlib import Path

import click

from taxolearn._cli import flags
from taxolearn._cli.evaluate import evaluate
from taxolearn._cli.project import project as project_commands
from taxolearn._cli.terminal import say
from taxolearn._cli.train import train

_TEXTS = (
    "acute appendicitis with perforation",
    "type 2 diabetes with foot ulcer",
    "sprain of ligament of left ankle",
    "bitten by a dog",
    "malignant neoplasm",
    "fracture of the arm",
    "feeling a bit odd",
)
_FILES = ("train.csv", "test.csv", "taxonomy.csv", "icd10.model", "report.html", "batch.csv")
_ABOUT_FILE = "ABOUT.txt"
_ABOUT = (
    "ICD-10-CM, by the US National Center for Health Statistics, from the package simple-icd-10-cm.\n"
    "This is an illustration, not for clinical use."
)


@click.command()
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="taxolearn-demo",
    show_default=True,
    help="Where to write its files.",
)
@flags.preset_option
@click.option("--project", is_flag=True, help="Also leave a coding project, with a batch to review.")
def demo(folder: Path, preset: str, project: bool) -> None:
    """Try it all on the 1,900 categories of ICD-10-CM."""
    from taxolearn._io.icd10 import write_icd10

    paths = [folder / name for name in _FILES]
    if not (folder / _ABOUT_FILE).exists() and any(path.exists() for path in paths):
        raise click.UsageError(f"The demo would overwrite files in {folder}. Give another --folder.")
    say(_ABOUT)
    write_icd10(folder)
    (folder / _ABOUT_FILE).write_text(_ABOUT + "\n")
    training, test, taxonomy, model, report, _ = map(str, paths)
    chosen = [] if preset == "default" else ["--preset", preset]
    for command, arguments in (
        (train, [training, "--taxonomy", taxonomy, *chosen, "-o", model]),
        (evaluate, [model, test, "--report", report]),
    ):
        say(f"\n$ {_command_line(str(command.name), *arguments)}")
        command.main(arguments, standalone_mode=False)
    _show_decisions(model)
    if project:
        _create_project(folder, preset)
    say(f"\nOpen {report} in a browser, and try:")
    say("  " + _command_line("predict", model, test, "--precision", "0.95", "-o", str(folder / "coded.xlsx")))
    say("  " + _command_line("explain", model, _TEXTS[0]))
    say("  " + _command_line("taxonomy", taxonomy))
    if project:
        say("  " + _command_line("project", "review", str(folder / "project")))
    else:
        say("  " + _command_line("serve", model))


def _create_project(folder: Path, preset: str) -> None:
    """Create and run a coding project in the demo's folder, with the test rows as its batch.

    A project that is there already may hold decisions, so it is left as it is.
    """
    from taxolearn import read_examples
    from taxolearn._io.writer import write_table

    project, batch = folder / "project", folder / "batch.csv"
    if project.exists():
        return
    with write_table(batch, ["text"]) as write:
        write(zip(read_examples(folder / "test.csv").X["text"]))
    for arguments in (
        ["create", project, "--taxonomy", folder / "taxonomy.csv", "--preset", preset],
        ["add", project, folder / "train.csv"],
        ["add", project, batch],
        ["run", project],
    ):
        say(f"\n$ {_command_line('project', *map(str, arguments))}")
        project_commands.main(list(map(str, arguments)), standalone_mode=False)


def _command_line(*arguments: str) -> str:
    """Write a taxolearn command as it is typed in this system's shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["taxolearn", *arguments])


def _show_decisions(model_path: str) -> None:
    """Print a table of the model's decisions on a few sample texts."""
    from rich.console import Console
    from rich.table import Table

    from taxolearn import load

    model = load(model_path)
    table = Table("text", "decision", "predicted", "name", "confidence", title="\nDecisions at 95% precision")
    for text, row in zip(_TEXTS, model.decide(_TEXTS, 0.95), strict=True):
        name = model.taxonomy_.name(row.predicted)  # type: ignore[union-attr]
        table.add_row(text, row.decision, row.predicted, name, f"{row.confidence:.2f}")
    Console(markup=False).print(table)
    say("The 95% is of all accepted rows together, so some of them have a far lower confidence.")
