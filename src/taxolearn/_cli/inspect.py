"""The commands that show what a file, a taxonomy or a model holds."""

from __future__ import annotations

import dataclasses
import json

import click

from taxolearn._cli import flags
from taxolearn._cli.flags import taxonomy_options
from taxolearn._cli.terminal import Command, Output, say
from taxolearn._data.options import ExampleKeywords, TaxonomyKeywords


@click.command(cls=Command)
@flags.optional_data_argument
@flags.taxonomy_option
@click.option("--json", "as_json", is_flag=True, help="Print it all as JSON, with every label's count.")
@flags.features_option
@flags.training_data_options
@taxonomy_options
def preview(
    data: str | None,
    taxonomy_path: str | None,
    as_json: bool,
    example_options: ExampleKeywords,
    taxonomy_options: TaxonomyKeywords,
) -> None:
    """Show how train would read DATA and the taxonomy. It ends with the flags that repeat this reading."""
    from taxolearn._io.preview import preview

    shown = preview(data, taxonomy=taxonomy_path, taxonomy_options=taxonomy_options, **example_options)
    say(json.dumps(dataclasses.asdict(shown), indent=2, default=str) if as_json else shown)


@click.command(cls=Command)
@flags.model_argument
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print every contribution, as JSON.")
def explain(model_path: str, texts: tuple[str, ...], as_json: bool) -> None:
    """Show why a text gets its label. For a model with several columns, give a value for each."""
    from taxolearn._model.explanation import explain
    from taxolearn._model.file import model_id, read_model

    model = read_model(model_path)
    row = texts[0] if len(texts) == 1 else texts
    explanation = explain(model, model.read(model.schema.as_input(row)))
    if as_json:
        say(json.dumps(dataclasses.asdict(explanation) | {"model_id": model_id(model)}, indent=2))
    else:
        say(explanation)


@click.command(cls=Command)
@flags.model_argument
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@flags.precision_option
def info(model_path: str, as_json: bool, precision: float) -> None:
    """Show a model's date, size, data, settings and promise."""
    from taxolearn._model.file import Origin, read_model
    from taxolearn._model.info import Info

    origin = Origin.of(model_path)
    found = Info(read_model(model_path), precision, origin)
    say(json.dumps(found.facts, indent=2) if as_json else found)


@click.command(cls=Command)
@click.argument("file", type=flags.FILE_OR_INPUT)
@click.option("--json", "as_json", is_flag=True, help="Print only the counts, as JSON.")
@click.option("-o", "--output", type=Output(), metavar="FILE", help="Write it as .csv or .json.")
@click.option("--depth", type=click.IntRange(0), help="Levels to print.  [default: as many as fit 200 lines]")
@click.option("--learned", is_flag=True, help="For a model, its label tree even though it has a taxonomy.")
@taxonomy_options
def taxonomy(
    file: str,
    as_json: bool,
    output: str | None,
    depth: int | None,
    learned: bool,
    taxonomy_options: TaxonomyKeywords,
) -> None:
    """Check, summarise, print or convert a taxonomy. FILE may be a model."""
    from taxolearn._model.file import is_model_file, read_model
    from taxolearn._model.info import learned_tree
    from taxolearn._taxonomy.printing import outline_lines, summary
    from taxolearn._taxonomy.taxonomy import Taxonomy

    if is_model_file(file):
        model = read_model(file)
        shown = learned_tree(model) if learned or model.labels.taxonomy is None else model.labels.taxonomy
    elif learned:
        raise click.UsageError("--learned needs a model file.")
    else:
        shown = Taxonomy.read(file, **taxonomy_options)
    if output:
        shown.write(output)
    counts = summary(shown)
    if as_json:
        say(json.dumps(counts, indent=2))
        return
    say(", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items()).capitalize())
    if not output:
        for line in outline_lines(shown, depth):
            say(line)
