"""The commands that measure models on labelled rows."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

from taxolearn._cli import flags
from taxolearn._cli.flags import read_test_examples
from taxolearn._cli.terminal import Command, Output, fail_check, say
from taxolearn._data.options import ExampleKeywords

if TYPE_CHECKING:
    from taxolearn._workflows.second_opinion import OpinionOptions


@click.command(cls=Command)
@flags.model_argument
@flags.data_argument
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option(
    "--report", type=Output(), metavar="FILE.html", help="Also write a report that opens in a browser."
)
@click.option("--suspects", type=Output(), metavar="FILE", help="Also write the rows that look mislabelled.")
@click.option("--fail-on-miss", is_flag=True, help="Exit with status 3 if the precision is missed.")
@flags.precision_option
@click.option("--by", metavar="COLUMN", help="Also give figures for each value of this column.")
@click.option(
    "--folds",
    type=click.IntRange(2, 100),
    help="For the file that MODEL learned from: train its settings this many times, each without some rows.",
)
@flags.opinion_options
@flags.threads_option
@flags.test_data_options
def evaluate(
    model_path: str,
    data: str,
    as_json: bool,
    report: str | None,
    suspects: str | None,
    fail_on_miss: bool,
    precision: float,
    by: str | None,
    folds: int | None,
    opinion_options: OpinionOptions,
    threads: int,
    example_options: ExampleKeywords,
) -> None:
    """Measure a model on labelled rows."""
    from taxolearn._model.file import Origin, read_model
    from taxolearn._runtime.workers import thread_count
    from taxolearn._workflows.evaluate.evaluation import Evaluation, evaluate
    from taxolearn._workflows.labelled import Labelled
    from taxolearn._workflows.second_opinion import SecondOpinion

    unknown_labels = example_options["unknown_labels"]
    if folds and unknown_labels == "wrong":
        raise click.UsageError("Folds learn from the rows, so --unknown-labels must be error or skip.")
    origin, model = Origin.of(model_path), read_model(model_path)
    if fail_on_miss and model.certificate is None:
        raise click.UsageError("--fail-on-miss needs a calibrated model.")
    opinion = SecondOpinion.of(model, **opinion_options)
    if folds and opinion:
        raise click.UsageError("A second opinion is measured with one model, so leave out --folds.")
    opinion_columns = opinion.columns if opinion else ()
    examples = read_test_examples(model, data, example_options, [by, *opinion_columns])
    groups: object = by
    if by is not None and by not in model.schema.kinds:  # the model must not learn from it in folds
        groups = examples.X.pop(by)
    if folds:
        from taxolearn._workflows.cross_validation import cross_validate
        from taxolearn._workflows.plan import Plan

        trial = cross_validate(Plan.of(model.settings), examples, None, groups, folds, thread_count(threads))
        evaluation = Evaluation(trial, precision, origin)
    else:
        rows = Labelled.to_measure(model, examples, None, unknown_labels, groups, opinion)
        evaluation = evaluate(model, rows, precision, thread_count(threads), origin, opinion)
    plain: dict[str, object] = {
        **evaluation.figures,
        "model_id": evaluation.model_id or None,
        "drift": evaluation.drift,
    }
    if by:
        plain["groups"] = evaluation.groups
    say(json.dumps(plain, indent=2) if as_json else evaluation)
    if report:
        evaluation.write_report(report)
        say(f"Wrote {report}.", note=True)
    if suspects:
        say(f"Wrote {evaluation.write_suspects(suspects):,} rows to {suspects}.", note=True)
    if fail_on_miss and evaluation.figures.get("target_missed"):
        fail_check("Failed, since the target was missed.")


@click.command(cls=Command)
@click.argument("first", metavar="MODEL", type=flags.FILE)
@click.argument("second", metavar="MODEL", type=flags.FILE)
@flags.data_argument
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@click.option("-o", "--output", type=Output(), metavar="FILE", help="Write the rows whose answer changed.")
@click.option(
    "--fail-if-worse", is_flag=True, help="Exit with status 3 if the second is clearly less accurate."
)
@flags.precision_option
@flags.threads_option
@flags.test_data_options
def compare(
    first: str,
    second: str,
    data: str,
    as_json: bool,
    output: str | None,
    fail_if_worse: bool,
    precision: float,
    threads: int,
    example_options: ExampleKeywords,
) -> None:
    """Show whether the second model beats the first, and where."""
    from taxolearn._model.file import read_model
    from taxolearn._runtime.workers import thread_count
    from taxolearn._workflows.evaluate.evaluation import compare
    from taxolearn._workflows.labelled import Labelled

    models = read_model(first), read_model(second)
    read_alike = (
        len({model.labels.taxonomy for model in models}) == 1 and models[0].schema == models[1].schema
    )
    if data == "-" and not read_alike:
        raise click.UsageError("These models read the rows differently, so DATA must be a file.")
    rows, examples = [], None
    for model in models:
        if examples is None or not read_alike:
            examples = read_test_examples(model, data, example_options)
        rows.append(Labelled.to_measure(model, examples, None, example_options["unknown_labels"]))
    comparison = compare(models, rows, precision, thread_count(threads))
    say(json.dumps(comparison.to_dict(), indent=2) if as_json else comparison)
    if output:
        comparison.write_changes(output)
        say(f"Wrote {output}.", note=True)
    if fail_if_worse and comparison.is_worse:
        fail_check("Failed, since the second model is worse.")
