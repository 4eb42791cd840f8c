"""Arguments and flags that several commands share, and reading labelled rows by them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taxolearn._cli.terminal import Output, say
from taxolearn._data.options import (
    CrosswalkOptions,
    DataOptions,
    ExampleOptions,
    TableOptions,
    TaxonomyOptions,
)
from taxolearn._runtime.partitions import is_pattern
from taxolearn._workflows.presets import PRESETS

if TYPE_CHECKING:
    from taxolearn._io.examples import Examples
    from taxolearn._model.model import Model

Callback = Callable[..., object]

_TYPES = {Path: click.Path(dir_okay=False)}


def _flags(options: type[TableOptions], keyword: str) -> Callable[[Callback], Callback]:
    def decorate(command: Callback) -> Callback:
        @wraps(command)
        def gathering(*args: object, **values: object) -> object:
            given = {option.name: values.pop(f"{keyword}_{option.name}") for option in fields(options)}
            chosen = {name: value for name, value in given.items() if value not in (None, ())}
            return command(*args, **values, **{keyword: chosen})

        for option in reversed(fields(options)):
            about = option.metadata
            click.option(
                options.flag(option.name),
                f"{keyword}_{option.name}",
                type=click.Choice(about["choices"])
                if about["choices"]
                else _TYPES.get(about["kind"], about["kind"]),
                multiple=about["many"],
                help=about["about"],
            )(gathering)
        return gathering

    return decorate


data_options = _flags(DataOptions, "data_options")  # for read_batches
example_options = _flags(ExampleOptions, "example_options")  # for read_examples
crosswalk_options = _flags(CrosswalkOptions, "crosswalk_options")  # for read_crosswalk
taxonomy_options = _flags(TaxonomyOptions, "taxonomy_options")  # for Taxonomy.read


class _Data(click.Path):
    """A file, a folder or a pattern of files, or - for standard input."""

    def convert(
        self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None
    ) -> str | bytes | os.PathLike[str]:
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


def together(options: Sequence[Callable[[Callback], Callback]]) -> Callable[[Callback], Callback]:
    return lambda callback: reduce(lambda decorated, option: option(decorated), reversed(options), callback)


def _labelled_data_options(*unknown_labels: str) -> Callable[[Callback], Callback]:
    """A command that takes these passes them on to `read_examples`."""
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


_LLM_OPTIONS = [
    click.option("--llm", metavar="NAME", help="Ask this language model about the unsure rows."),
    click.option("--llm-url", metavar="URL", help="Where to send them. The key is read from OPENAI_API_KEY."),
    click.option("--llm-rows", type=click.IntRange(0), metavar="N", help="The most rows to send."),
]
_COLUMN_OPTIONS = [
    click.option("--opinion", metavar="COLUMN", help="A column with a second opinion on each row's label."),
    click.option("--opinion-confidence", metavar="COLUMN", help="How sure that opinion is, from 0 to 1."),
]


llm_options, opinion_column_options = together(_LLM_OPTIONS), together(_COLUMN_OPTIONS)


def opinion_options(command: Callback) -> Callback:
    """Gather the flags of a second opinion in the keyword `opinion_options`."""

    @wraps(command)
    def gathering(*args: object, **values: object) -> object:
        names = "llm", "llm_url", "llm_rows", "opinion", "opinion_confidence"
        given = {name: values.pop(name) for name in names}
        return command(*args, **values, opinion_options=given)

    return llm_options(opinion_column_options(gathering))


def read_labelled(data: str, *, example_options: dict[str, Any], **keywords: Any) -> Examples:
    from taxolearn._io.examples import read_examples

    examples = read_examples(data, **keywords, **example_options)
    say(examples.summary, note=True)
    return examples


def read_test_examples(model: Model, data: str, *, unknown_labels: str, **keywords: Any) -> Examples:
    """Read rows in the way that the model's training file was read."""
    fate = "keep" if unknown_labels == "wrong" else unknown_labels
    keywords = {"schema": model.schema, "taxonomy": model.labels.taxonomy} | keywords
    return read_labelled(data, unknown_labels=fate, **keywords)


def read_wider_examples(model: Model, data: str, more: Iterable[str | None], **keywords: Any) -> Examples:
    """Also read these columns, which stand in `X` although the model does not read them."""
    from taxolearn._data.schema import CATEGORICAL

    others = [name for name in more if name is not None and name not in model.schema.kinds]
    if not others:
        return read_test_examples(model, data, **keywords)
    if not model.schema.kinds:
        raise click.UsageError("This model reads a matrix, which has no named column for --by.")
    wider = replace(model.schema, kinds=model.schema.kinds | dict.fromkeys(others, CATEGORICAL), width=None)
    examples = read_test_examples(model, data, schema=wider, **keywords)
    return replace(examples, schema=replace(examples.schema, kinds=model.schema.kinds))
