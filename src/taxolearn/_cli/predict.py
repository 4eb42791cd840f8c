"""The commands that apply a model: predict, pick, suspects and serve."""

from __future__ import annotations

import os
from contextlib import nullcontext
from typing import TYPE_CHECKING, TypedDict, Unpack

import click

from taxolearn._cli import flags
from taxolearn._cli.flags import data_options, taxonomy_options
from taxolearn._cli.terminal import Command, fail_check, say
from taxolearn._data.options import DataKeywords, ExampleKeywords, TaxonomyKeywords
from taxolearn._runtime.atomic import check_output
from taxolearn._web.limits import MAX_BATCH, MAX_BODY_BYTES

if TYPE_CHECKING:
    from taxolearn._workflows.second_opinion import OpinionOptions

_TOKEN_VARIABLE = "TAXOLEARN_TOKEN"


@click.command(cls=Command)
@flags.model_argument
@flags.data_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    metavar="FILE",
    help=".csv, .tsv, .jsonl, .parquet, .xlsx, .sav, .dta or a folder.  [default: CSV on standard output]",
)
@click.option(
    "-k", type=click.IntRange(1, 1000), default=1, show_default=True, help="Labels to suggest for each row."
)
@click.option("--precision", type=flags.SHARE, help="Add a decision: accept, parent or review. Try 0.95.")
@click.option("--confidence-level", type=flags.SHARE, help="How sure that precision is.  [default: 0.9]")
@click.option(
    "--within", multiple=True, metavar="ID", help="Answer only under this category; repeat it for several."
)
@click.option("--outside", multiple=True, metavar="ID", help="Never answer under this category.")
@click.option(
    "--examples", type=click.IntRange(0, 20), default=0, metavar="N", help="Add the nearest training rows."
)
@click.option("--ignore-drift", is_flag=True, help="Decide drifted rows as usual, with no promise.")
@click.option("--fail-on-drift", is_flag=True, help="Exit with status 3 if the rows have drifted.")
@flags.opinion_options
@flags.raw_text_option
@click.option("--scheduler", metavar="ADDRESS", help="Have this Dask scheduler's workers write the folder.")
@flags.threads_option
@flags.text_option
@data_options
def predict(
    model_path: str,
    data: str,
    output: str | None,
    k: int,
    precision: float | None,
    confidence_level: float | None,
    within: tuple[str, ...],
    outside: tuple[str, ...],
    examples: int,
    ignore_drift: bool,
    fail_on_drift: bool,
    opinion_options: OpinionOptions,
    raw_text: bool,
    scheduler: str | None,
    threads: int,
    text: tuple[str, ...],
    data_options: DataKeywords,
) -> None:
    """Classify each row of a file. DATA may be - for standard input.

    A folder or a pattern can be written to a folder, file by file. The same command then resumes.
    """
    from taxolearn._cluster.client import use_cluster
    from taxolearn._model.file import read_model
    from taxolearn._model.predictions import Request
    from taxolearn._runtime.workers import thread_count
    from taxolearn._trust.certificate import CONFIDENCE_LEVEL
    from taxolearn._workflows.predict_folder import predict_files, writes_folder
    from taxolearn._workflows.second_opinion import SecondOpinion

    if confidence_level and not precision:
        raise click.UsageError("--confidence-level needs --precision.")
    if not writes_folder(data, output):
        check_output(output, [model_path, data])
        if scheduler is not None:
            raise click.UsageError("--scheduler needs a folder or a pattern as DATA, and -o FOLDER.")
    model = read_model(model_path)
    allowed = model.allowed(within or None, outside or None)
    promise = None
    if precision is not None:
        promise = model.promise(precision, confidence_level or CONFIDENCE_LEVEL, allowed)
    opinion = SecondOpinion.of(model, **opinion_options)
    if fail_on_drift and (model.certificate is None or allowed is not None):
        raise click.UsageError(
            "--fail-on-drift needs a calibrated model, and neither --within nor --outside."
        )
    with nullcontext() if scheduler is None else use_cluster(scheduler):
        written = predict_files(
            model,
            data,
            output,
            Request(k, allowed, promise=promise, examples=examples),
            opinion=opinion,
            ignore_drift=ignore_drift,
            text=text,
            protect_formulas=not raw_text,
            threads=thread_count(threads),
            **data_options,
        )
    if fail_on_drift and written.drift:
        fail_check("Failed, since the rows have drifted.")


@click.command(cls=Command)
@flags.data_argument
@flags.table_output
@flags.taxonomy_option
@click.option("-n", type=click.IntRange(1), help="The most rows to write.  [default: all that are in doubt]")
@flags.raw_text_option
@flags.threads_option
@flags.features_option
@flags.training_data_options
@taxonomy_options
def suspects(
    data: str,
    output: str | None,
    taxonomy_path: str | None,
    raw_text: bool,
    threads: int,
    taxonomy_options: TaxonomyKeywords,
    n: int | None,
    example_options: ExampleKeywords,
) -> None:
    """List the rows whose label is probably wrong. The most suspect come first."""
    from taxolearn import Taxonomy, TextClassifier

    taxonomy = Taxonomy.read(taxonomy_path, **taxonomy_options) if taxonomy_path else None
    count = TextClassifier(taxonomy, n_jobs=threads).suspects_file(
        data, output, n=n, protect_formulas=not raw_text, **example_options
    )
    say(
        f"Wrote {count:,} rows. Check them from the top, and stop when the labels are mostly right.",
        note=True,
    )


@click.command(cls=Command)
@flags.model_argument
@flags.data_argument
@click.option("-n", type=click.IntRange(1), default=100, show_default=True, help="The rows to choose.")
@flags.table_output
@flags.raw_text_option
@flags.threads_option
@flags.text_option
@data_options
def pick(
    model_path: str,
    data: str,
    output: str | None,
    n: int,
    raw_text: bool,
    threads: int,
    data_options: DataKeywords,
    text: tuple[str, ...],
) -> None:
    """Choose the rows most worth labelling next. They are varied, and unlike what the model knows."""
    from taxolearn._model.file import read_model
    from taxolearn._runtime.workers import thread_count
    from taxolearn._workflows.curate import write_picks

    model = read_model(model_path)
    count = write_picks(
        model,
        data,
        output,
        n,
        thread_count(threads),
        protect_formulas=not raw_text,
        text=text,
        **data_options,
    )
    rest = " The others repeat these, or what the model has learned." if count < n else ""
    say(f"Wrote {count:,} rows.{rest}", note=True)


class AddressFlags(TypedDict):
    """The flags that say where a server listens, and how a proxy reaches it."""

    host: str
    port: int
    allowed_hosts: tuple[str, ...]
    root_path: str


listening_options = flags.together(
    [
        click.option("--host", default="127.0.0.1", help="The address to listen on."),
        click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port."),
        click.option(
            "--token", help=f"A bearer token that requests must carry. Safer: set {_TOKEN_VARIABLE}."
        ),
        click.option(
            "--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="A proxy's name. Repeatable."
        ),
        click.option("--root-path", default="", metavar="/PREFIX", help="The prefix that a proxy strips."),
    ]
)


def chosen_token(given: str | None) -> str | None:
    """Return the token of --token, or else that of the environment variable TAXOLEARN_TOKEN.

    Click's own `envvar` would take an empty variable for none, and leave the server open by mistake.
    """
    return os.environ.get(_TOKEN_VARIABLE) if given is None else given


@click.command(context_settings={"show_default": True})
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
@listening_options
@click.option("--max-body-bytes", type=click.IntRange(1), default=MAX_BODY_BYTES, help="The largest request.")
@click.option("--max-batch", type=click.IntRange(1), default=MAX_BATCH, help="The most inputs in a request.")
@click.option("--examples", is_flag=True, help="Let clients read the training texts that the model keeps.")
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes that answer.")
def serve(
    model: str,
    token: str | None,
    max_body_bytes: int,
    max_batch: int,
    examples: bool,
    workers: int,
    **address: Unpack[AddressFlags],
) -> None:
    """Answer over HTTP, with a page to try the model. Replace the file MODEL to swap in a new one."""
    from taxolearn import server

    server.serve(
        model,
        token=chosen_token(token),
        max_body_bytes=max_body_bytes,
        max_batch=max_batch,
        examples=examples,
        workers=workers,
        **address,
    )
