"""The commands that measure models on labelled rows."""

import json
from typing import Any

import click

from taxolearn._cli import flags
from taxolearn._cli.flags import read_test_examples, read_wider_examples
from taxolearn._cli.terminal import Command, Output, fail_check, say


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
    opinion_options: dict[str, Any],
    threads: int,
    unknown_labels: str,
    **reading: Any,
) -> None:
    """Measure a model on labelled rows."""
    from taxolearn._model.file import Origin, read_model
    from taxolearn._runtime.workers import thread_count
    from taxolearn._workflows.evaluate.evaluation import Evaluation, evaluate
    from taxolearn._workflows.labelled import Labelled
    from taxolearn._workflows.second_opinion import SecondOpinion

    if folds and unknown_labels == "wrong":
        raise click.UsageError("Folds learn from the rows, so --unknown-labels must be error or skip.")
    origin, model = Origin.of(model_path), read_model(model_path)
    if fail_on_miss and model.certificate is None:
        raise click.UsageError("--fail-on-miss needs a calibrated model.")
    opinion = SecondOpinion.of(model, **opinion_options)
    if folds and opinion:
        raise click.UsageError("A second opinion is measured with one model, so leave out --folds.")
    more = [by, *(opinion.columns if opinion else ())]
    examples = read_wider_examples(model, data, more, unknown_labels=unknown_labels, **reading)
    groups = by if by is None or by in model.schema.kinds else examples.X.pop(by)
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
    **reading: Any,
) -> None:
    """Show whether the second model beats the first, and where."""
    from taxolearn._model.file import read_model
    from taxolearn._runtime.workers import thread_count
    from taxolearn._workflows.evaluate.evaluation import compare
    from taxolearn._workflows.labelled import Labelled

    models = read_model(first), read_model(second)
    alike = len({model.labels.taxonomy for model in models}) == 1 and models[0].schema == models[1].schema
    if data == "-" and not alike:
        raise click.UsageError("These models read the rows differently, so DATA must be a file.")
    once = read_test_examples(models[0], data, **reading) if alike else None
    rows = [
        Labelled.to_measure(
            model, once or read_test_examples(model, data, **reading), None, reading["unknown_labels"]
        )
        for model in models
    ]
    comparison = compare(models, rows, precision, thread_count(threads))
    say(json.dumps(comparison.to_dict(), indent=2) if as_json else comparison)
    if output:
        comparison.write_changes(output)
        say(f"Wrote {output}.", note=True)
    if fail_if_worse and comparison.is_worse:
        fail_check("Failed, since the second model is worse.")
