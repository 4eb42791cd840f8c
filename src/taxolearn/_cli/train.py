"""The commands that write a model: train, calibrate and update."""

from __future__ import annotations

import time
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from taxolearn._cli import flags
from taxolearn._cli.flags import read_labelled, read_test_examples, taxonomy_options
from taxolearn._cli.terminal import Command, say
from taxolearn._data.options import ExampleKeywords, TaxonomyKeywords
from taxolearn._runtime.atomic import locked
from taxolearn._runtime.errors import InputError
from taxolearn._workflows.presets import FINE_TUNE_SECONDS, PRESETS

if TYPE_CHECKING:
    from taxolearn._estimators.base import Classifier
    from taxolearn._io.examples import Examples
    from taxolearn._workflows.second_opinion import OpinionOptions

METHODS = ("auto", "taxonomy", "kmeans", "hcst", "hcst-greedy", "hcst-paper", "spectral", "flat", "mmr")


@click.command(cls=Command)
@flags.optional_data_argument
@flags.model_output
@flags.taxonomy_option
@flags.preset_option
@click.option(
    "--method", type=click.Choice(METHODS), default="auto", show_default=True, help="A kind of tree, or MMR."
)
@click.option(
    "--structure", type=flags.FILE, help="A label tree to train on, as the taxonomy command writes it."
)
@click.option("--trees", type=click.IntRange(1, 100), help="Trees in the ensemble.  [default: by the preset]")
@click.option(
    "--budget", type=float, help="The share of a flat model's work that a prediction may cost, such as 0.05."
)
@click.option(
    "--kernel", type=click.Choice(["linear", "poly", "rbf"]), help="MMR's kernel.  [default: linear]"
)
@click.option("--balanced", is_flag=True, help="Give rare categories as much weight as common ones.")
@click.option("--no-names", is_flag=True, help="Do not use the categories' names and synonyms as examples.")
@click.option("--descriptions", is_flag=True, help="Use the categories' descriptions as examples too.")
@click.option("--no-calibration", is_flag=True, help="Train faster; --precision then needs calibrate first.")
@click.option("--no-second-stage", is_flag=True, help="Answer by the trees alone.")
@click.option("--keep-texts/--no-texts", help="Keep training texts in the model file, to show as examples.")
@click.option("--none-label", metavar="LABEL", help="The label of rows that fit no category.")
@click.option(
    "--encoder",
    type=click.Path(),
    metavar="NAME",
    help="A pretrained sentence model, such as sentence-transformers/all-MiniLM-L6-v2, or a folder.",
)
@click.option(
    "--encoder-prompt", metavar="TEXT", help="What goes before each text, such as 'query: ' for E5."
)
@click.option(
    "--fine-tune/--no-fine-tune", default=None, help="Train the encoder too.  [default: by the preset]"
)
@click.option(
    "--fine-tune-seconds",
    type=click.FloatRange(0, min_open=True),
    default=FINE_TUNE_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="The most time for fine-tuning.",
)
@click.option(
    "--tune",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="First search for better settings.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of all random choices.")
@flags.threads_option
@flags.features_option
@flags.training_data_options
@taxonomy_options
def train(
    data: str | None,
    output: str,
    taxonomy_path: str | None,
    taxonomy_options: TaxonomyKeywords,
    preset: str,
    method: str,
    structure: str | None,
    trees: int | None,
    budget: float | None,
    kernel: str | None,
    balanced: bool,
    no_names: bool,
    descriptions: bool,
    no_calibration: bool,
    no_second_stage: bool,
    keep_texts: bool,
    none_label: str | None,
    encoder: str | None,
    encoder_prompt: str | None,
    fine_tune: bool | None,
    fine_tune_seconds: float,
    tune: float | None,
    scheduler: str | None,
    seed: int,
    threads: int,
    example_options: ExampleKeywords,
) -> None:
    """Learn from a file of labelled rows. DATA may be - for standard input.

    With --taxonomy, DATA may be left out: it then learns from the names alone.
    """
    if data is None and not taxonomy_path:
        raise click.UsageError("Give DATA, a file of labelled rows, or a --taxonomy with names.")
    from taxolearn import Taxonomy, TextClassifier, use_cluster
    from taxolearn._model.file import check_model_target
    from taxolearn._taxonomy.taxonomy import with_roots

    check_model_target(output)
    estimator = _inner_estimator(
        PRESETS[preset].n_trees, method, structure, trees, budget, kernel, balanced, seed
    )
    taxonomy = Taxonomy.read(taxonomy_path, **taxonomy_options) if taxonomy_path else None
    if taxonomy and none_label:
        taxonomy = with_roots(taxonomy, [none_label])
    model = TextClassifier(
        taxonomy,
        preset=preset,
        estimator=estimator,
        encoder=encoder,
        encoder_prompt=encoder_prompt,
        fine_tune="auto" if fine_tune is None else fine_tune,
        fine_tune_seconds=fine_tune_seconds,
        use_names=not no_names,
        use_descriptions=descriptions,
        calibrated=not no_calibration,
        second_stage=False if no_second_stage else "auto",
        keep_texts=keep_texts,
        none_label=none_label,
        n_jobs=threads,
        random_state=seed,
    )
    with nullcontext() if scheduler is None else use_cluster(scheduler):
        if scheduler and data and not tune:
            started = time.monotonic()
            model.fit_file(data, **example_options)
        else:
            examples: Examples | list[str] = (
                [] if data is None else read_labelled(data, example_options, taxonomy)
            )
            if tune:
                say(model.tune(examples, seconds=tune))
            started = time.monotonic()
            model.fit(examples)
    model.save(output)
    say(
        f"Learned {len(model.classes_):,} labels in {time.monotonic() - started:.1f} s, and wrote {output}.",
        note=True,
    )
    if data and (advice := PRESETS[preset].advice(has_text=bool(model.layout_.get("text")))):
        say(advice, note=True)


def _inner_estimator(
    preset_trees: int,
    method: str,
    structure: str | None,
    trees: int | None,
    budget: float | None,
    kernel: str | None,
    balanced: bool,
    seed: int,
) -> Classifier | None:
    """Build the estimator that the flags of a method ask for, or None if they leave it to the preset."""
    from taxolearn import MMRClassifier, Taxonomy, TreeClassifier

    if method == "auto" and not (structure or trees or kernel or balanced) and budget is None:
        return None
    class_weight = "balanced" if balanced else None
    if method == "mmr":
        if structure or trees or budget is not None:
            raise click.UsageError("--structure, --trees and --budget are for trees, not for mmr.")
        choices = dict.fromkeys(["C", "r", "q", "center", "normalize"], "auto")
        mmr = MMRClassifier(kernel=kernel or "linear", class_weight=class_weight, random_state=seed)
        return mmr.set_params(**choices)
    if kernel:
        raise click.UsageError("--kernel needs --method mmr.")
    if structure and method != "auto":
        raise click.UsageError("--structure is a tree already. Leave --method out.")
    if trees is None:
        can_be_ensemble = method in ("auto", "kmeans") and budget is None and not structure
        trees = preset_trees if can_be_ensemble else 1
    return TreeClassifier(
        tree=Taxonomy.read(structure) if structure else method,
        n_trees=trees,
        budget=budget,
        class_weight=class_weight,
        random_state=seed,
    )


@click.command(cls=Command)
@flags.model_argument
@flags.data_argument
@flags.model_output
@flags.opinion_options
@flags.threads_option
@flags.test_data_options
def calibrate(
    model_path: str,
    data: str,
    output: str,
    opinion_options: OpinionOptions,
    threads: int,
    example_options: ExampleKeywords,
) -> None:
    """Turn estimates into guarantees. DATA has labelled rows that the model has not seen."""
    from taxolearn._model.file import Origin, read_model, write_model
    from taxolearn._runtime.workers import thread_count
    from taxolearn._workflows.calibrate import calibrate
    from taxolearn._workflows.labelled import Labelled
    from taxolearn._workflows.second_opinion import SecondOpinion

    with locked(output):
        origin, model = Origin.of(model_path), read_model(model_path)
        opinion = SecondOpinion.of(model, **opinion_options)
        examples = read_test_examples(model, data, example_options, opinion.columns if opinion else ())
        rows = Labelled.to_measure(model, examples, None, example_options["unknown_labels"], opinion=opinion)
        model = calibrate(model, rows, thread_count(threads), opinion)
        write_model(model, output, origin)
    say(f"Wrote {output}. {model.promise(0.95)}", note=True)
    if opinion:
        say(opinion.verdict(model.promise(0.95)), note=True)


@click.command(cls=Command)
@flags.model_argument
@flags.optional_data_argument
@flags.model_output
@click.option(
    "--earlier",
    type=flags.DATA,
    multiple=True,
    help="The rows that the model has learned from, unless DATA holds them too. Repeatable.",
)
@flags.taxonomy_option
@click.option("--merges", type=flags.FILE, help="A table of old and new codes, of categories that merge.")
@click.option("--old-column", metavar="COLUMN", help="That table's column of old codes.")
@click.option("--new-column", metavar="COLUMN", help="That table's column of new codes.")
@click.option("--later-wins", is_flag=True, help="Where DATA gives one text two labels, keep only the later.")
@flags.threads_option
@flags.training_data_options
@taxonomy_options
def update(
    model_path: str,
    data: str | None,
    output: str,
    earlier: tuple[str, ...],
    taxonomy_path: str | None,
    merges: str | None,
    old_column: str | None,
    new_column: str | None,
    later_wins: bool,
    threads: int,
    taxonomy_options: TaxonomyKeywords,
    example_options: ExampleKeywords,
) -> None:
    """Take in new or corrected rows, or a revised taxonomy.

    DATA may be an output of predict whose column `predicted` a person has corrected.
    """
    if not (data or taxonomy_path or merges):
        raise click.UsageError("Give DATA, --taxonomy or --merges: there is nothing to update.")
    if (old_column or new_column) and not merges:
        raise click.UsageError("--old-column and --new-column need --merges.")
    # An estimator would import scikit-learn, which takes longer than a small update.
    from taxolearn import Taxonomy
    from taxolearn._model.file import Origin, read_model, write_model
    from taxolearn._runtime.workers import thread_count
    from taxolearn._workflows.plan import Plan
    from taxolearn._workflows.update.files import update_from

    taxonomy = Taxonomy.read(taxonomy_path, **taxonomy_options) if taxonomy_path else None
    with locked(output):
        origin, model = Origin.of(model_path), read_model(model_path)
        if model.settings.estimator != "TextClassifier":
            raise InputError(
                f"{model_path} was not made by train or by a TextClassifier. Fit it again instead."
            )
        model, changes = update_from(
            model,
            Plan.of(model.settings),
            data,
            None,
            earlier=earlier[0] if len(earlier) == 1 else earlier or None,
            taxonomy=taxonomy,
            merges=merges,
            merge_columns=(old_column, new_column),
            later_wins=later_wins,
            reading=example_options,
            threads=thread_count(threads),
        )
        write_model(model, output, origin)
    say(changes)
