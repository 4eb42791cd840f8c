"""Arguments and flags that several commands share, and reading labelled rows by them."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING

import click

from taxolearn._cli.terminal import Output, say
from taxolearn._data.options import (
    CrosswalkOptions,
    DataOptions,
    ExampleKeywords,
    ExampleOptions,
    TableOptions,
    TaxonomyOptions,
)
from taxolearn._runtime.partitions import is_pattern
from taxolearn._workflows.presets import PRESETS

if TYPE_CHECKING:
    from taxolearn._data.schema import Schema
    from taxolearn._io.examples import Examples
    from taxolearn._model.model import Model
    from taxolearn._taxonomy.taxonomy import Taxonomy

Callback = Callable[..., object]  # the function of a command
Decorator = Callable[[Callback], Callback]

_TYPES = {Path: click.Path(dir_okay=False)}


def together(options: Sequence[Decorator]) -> Decorator:
    """Combine decorators into one, as if they stood above a command in this order."""

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def gather(keyword: str, names: Collection[str], *, prefix: str = "") -> Decorator:
    """Make a decorator that hands a command some of its flags as one dict, in the argument `keyword`.

    Flags that were not given are left out. Click knows each flag by `prefix` and its name.
    """

    def decorate(command: Callback) -> Callback:
        @wraps(command)
        def with_dict(*args: object, **values: object) -> object:
            """Call the command with the gathered flags in one dict, and the others as they came."""
            taken = {name: values.pop(prefix + name, None) for name in names}
            given = {name: value for name, value in taken.items() if value not in (None, ())}
            return command(*args, **values, **{keyword: given})

        return with_dict

    return decorate


def _flags_for(options: type[TableOptions], prefix: str = "") -> Decorator:
    """Make a decorator that adds a flag for each field of `options`, known by `prefix` and its name."""
    flags = []
    for option in fields(options):
        about = option.metadata
        kind = (
            click.Choice(about["choices"]) if about["choices"] else _TYPES.get(about["kind"], about["kind"])
        )
        flag, name = options.flag(option.name), prefix + option.name
        flags.append(click.option(flag, name, type=kind, multiple=about["many"], help=about["about"]))
    return together(flags)


def _gathered_flags(options: type[TableOptions], keyword: str) -> Decorator:
    """Make a decorator that adds the flags of `options`, and hands them over in the dict `keyword`."""
    prefix, names = f"{keyword}_", [option.name for option in fields(options)]
    return together([_flags_for(options, prefix), gather(keyword, names, prefix=prefix)])


data_options = _gathered_flags(DataOptions, "data_options")  # for read_batches
crosswalk_options = _gathered_flags(CrosswalkOptions, "crosswalk_options")  # for read_crosswalk
taxonomy_options = _gathered_flags(TaxonomyOptions, "taxonomy_options")  # for Taxonomy.read
# For read_examples. It also gathers the flags that name columns, such as --text, where a command has them.
example_options = together(
    [_flags_for(ExampleOptions), gather("example_options", ExampleKeywords.__annotations__)]
)


class _Data(click.Path):
    """The type of an argument that is a file, a folder, a pattern of files, or - for standard input."""

    def convert(
        self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None
    ) -> str | bytes | os.PathLike[str]:
        """Let a pattern pass as it is, and check any other value as a path."""
        return value if is_pattern(value) else super().convert(value, param, ctx)


FILE = click.Path(exists=True, dir_okay=False)
FILE_OR_INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True)
DATA = _Data(exists=True, allow_dash=True)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

model_argument = click.argument("model_path", metavar="MODEL", type=FILE)
data_argument = click.argument("data", type=DATA)
optional_data_argument = click.argument("data", type=DATA, required=False)
taxonomy_option = click.option(
    "--taxonomy", "taxonomy_path", type=FILE, help="The categories, with parents and names."
)
model_output = click.option(
    "-o",
    "--output",
    type=Output("model_path"),
    required=True,
    metavar="MODEL",
    help="The model file to write.",
)
table_output = click.option(
    "-o",
    "--output",
    type=Output(),
    metavar="FILE",
    help=".csv, .tsv, .jsonl, .parquet, .xlsx, .sav or .dta.  [default: CSV on standard output]",
)
raw_text_option = click.option(
    "--raw-text",
    is_flag=True,
    help="In CSV, do not put ' before a text that starts like a formula.",
)
features_option = click.option(
    "--features", multiple=True, metavar="COLUMN", help="A column of numbers or categories; * matches any."
)
preset_option = click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    default="default",
    show_default=True,
    help="The smallest and quickest model, the best in seconds, or the best in minutes.",
)
text_option = click.option(
    "--text", multiple=True, metavar="COLUMN", help="A column of text; repeat it for several."
)
precision_option = click.option(
    "--precision", type=SHARE, default=0.95, show_default=True, help="The precision to decide at."
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    callback=lambda _context, _flag, value: value or -1,
    help="The most threads to use.  [default: all cores]",
)


def _labelled_data_options(*unknown_labels: str) -> Decorator:
    """Make a decorator that adds the flags of `read_examples`, handed over in the dict `example_options`.

    `unknown_labels` are the choices of that flag.
    """
    options = [
        text_option,
        click.option(
            "--label", multiple=True, metavar="COLUMN", help="The column of labels; repeat it for levels."
        ),
        click.option("--label-sep", help="What separates the labels of one row.  [default: |]"),
        click.option(
            "--unknown-labels",
            type=click.Choice(unknown_labels),
            default="error",
            show_default=True,
            help="What to do with a label that the taxonomy lacks.",
        ),
        example_options,
    ]
    return together(options)


training_data_options = _labelled_data_options("error", "skip")
test_data_options = _labelled_data_options("error", "skip", "wrong")


llm_options = together(
    [
        click.option("--llm", metavar="NAME", help="Ask this language model about the unsure rows."),
        click.option(
            "--llm-url", metavar="URL", help="Where to send them. The key is read from OPENAI_API_KEY."
        ),
        click.option("--llm-rows", type=click.IntRange(0), metavar="N", help="The most rows to send."),
    ]
)
opinion_column_options = together(
    [
        click.option(
            "--opinion", metavar="COLUMN", help="A column with a second opinion on each row's label."
        ),
        click.option("--opinion-confidence", metavar="COLUMN", help="How sure that opinion is, from 0 to 1."),
    ]
)
opinion_options = together(
    [
        llm_options,
        opinion_column_options,
        gather("opinion_options", ["llm", "llm_url", "llm_rows", "opinion", "opinion_confidence"]),
    ]
)


def read_labelled(
    data: str, reading: ExampleKeywords, taxonomy: Taxonomy | None, schema: Schema | None = None
) -> Examples:
    """Read a file of labelled rows, and print a note of how it was understood."""
    from taxolearn._io.examples import read_examples

    examples = read_examples(data, taxonomy=taxonomy, schema=schema, **reading)
    say(examples.summary, note=True)
    return examples


def read_test_examples(
    model: Model, data: str, reading: ExampleKeywords, extra_columns: Iterable[str | None] = ()
) -> Examples:
    """Read labelled rows in the way that the model's training file was read.

    The `extra_columns` are put in `X` too, although the model does not read them.
    """
    from taxolearn._data.schema import CATEGORICAL
    from taxolearn._taxonomy.taxonomy import with_roots

    if reading["unknown_labels"] == "wrong":  # the reader keeps them, and the evaluation counts them
        reading = reading | {"unknown_labels": "keep"}
    schema, taxonomy = model.schema, model.labels.taxonomy
    if taxonomy and model.corrections.merged:  # such rows count under their new ids
        taxonomy = with_roots(taxonomy, list(model.corrections.merged))
    extra = [name for name in extra_columns if name is not None and name not in schema.kinds]
    if not extra:
        return read_labelled(data, reading, taxonomy, schema)
    if not schema.kinds:
        raise click.UsageError("This model reads a matrix, which has no named column for --by.")
    wider = replace(schema, kinds=schema.kinds | dict.fromkeys(extra, CATEGORICAL), width=None)
    examples = read_labelled(data, reading, taxonomy, wider)
    return replace(examples, schema=replace(examples.schema, kinds=schema.kinds))
