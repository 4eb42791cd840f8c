"""Which sentence encoder a plan takes for some rows, and fitting or fine-tuning it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import Fold, calibration_folds
from taxolearn._data.schema import TEXT
from taxolearn._features.embedding import Embedding, sentences
from taxolearn._features.encoders.loading import default_encoder, import_pytorch, tunable
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import seed_of
from taxolearn._runtime.progress import log
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.presets import preset_named

# The encoder's share of the features, with labelled rows and with the categories' names alone.
_SHARE, _NAMES_ONLY_SHARE = 0.4, 0.85
_FEWEST_TO_TUNE = 2000  # rows. Tuning leaves only a fifth of them to calibrate on


@dataclass(frozen=True, eq=False)
class Encoding:
    """A fitted sentence encoder, with the vectors that it gave the training rows."""

    embedding: Embedding
    batch: Batch  # the corpus's, with its vectors
    share: float  # of the features


@dataclass(frozen=True, eq=False)
class BlindFold:
    """The one calibration fold of a fine-tuned model, with the encoder before it saw the held-out rows."""

    encoding: Encoding
    rows: Fold


def choose_encoder(plan: Plan, corpus: Corpus) -> Plan:
    """Return the plan with its encoder chosen, and with whether to fine-tune it decided for these rows.

    An encoder that is to be fine-tuned is fetched now, so that what is missing is named at once.
    """
    columns = tuple(corpus.schema.named(TEXT))
    preset_has_encoder = preset_named(plan.preset).pretrained
    is_asked_for = plan.encoder is not None or plan.fine_tune
    if is_asked_for and not columns:
        raise InputError("An encoder needs a column of text. Name one, or leave the encoder out.")
    if not (columns and (is_asked_for or preset_has_encoder)):
        return plan
    name, fine_tune = plan.encoder, plan.fine_tune
    has_few_rows = corpus.n_own < _FEWEST_TO_TUNE
    if fine_tune is None and preset_has_encoder:
        fine_tune = not has_few_rows
        if has_few_rows:
            log.info(f"With fewer than {_FEWEST_TO_TUNE:,} labelled rows, the encoder is not fine-tuned.")
    if fine_tune:
        import_pytorch()
    if name is None:
        name = default_encoder(sentences(corpus.batch, columns), large=has_few_rows and not fine_tune)
        log.info(f"The encoder is {name}.")
    if fine_tune:
        tunable(name)
    return replace(plan, encoder=name, fine_tune=bool(fine_tune))


def fit_encodings(plan: Plan, corpus: Corpus, threads: int) -> tuple[Encoding | None, BlindFold | None]:
    """Fit or fine-tune the plan's encoder, if it has one, and encode the corpus.

    Returns the encoding and, for a fine-tuned encoder, the fold on which the model can be calibrated.
    """
    plan, columns = choose_encoder(plan, corpus), tuple(corpus.schema.named(TEXT))
    if plan.encoder is None:
        return None, None
    share = _SHARE if corpus.n_own else _NAMES_ONLY_SHARE
    if not plan.fine_tune:
        embedding, batch = Embedding.fit(plan.encoder, columns, corpus.batch, threads, plan.encoder_prompt)
        return Encoding(embedding, batch, share), None
    seed = seed_of(plan.random_state)
    fold = next(calibration_folds(corpus.keys[: corpus.n_own], seed), None) if plan.calibrated else None
    tuned = Embedding.tuned(
        plan.encoder,
        columns,
        corpus.batch,
        corpus.Y,
        threads,
        held_out=fold[1] if fold else np.empty(0, int),
        seconds=plan.fine_tune_seconds,
        seed=seed,
        prompt=plan.encoder_prompt,
        weights=corpus.weights,
    )
    stages = [Encoding(embedding, batch, share) for embedding, batch in tuned]
    return stages[-1], BlindFold(stages[0], fold) if fold else None
