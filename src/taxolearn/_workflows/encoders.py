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

_SHARE, _NAMES_ONLY_SHARE = 0.4, 0.85
_FEWEST_TO_TUNE = 2000  # rows. Tuning leaves only a fifth of them to calibrate on


@dataclass(frozen=True, eq=False)
class Encoding:
    embedding: Embedding
    batch: Batch  # the corpus's, with its vectors
    share: float  # of the features


@dataclass(frozen=True, eq=False)
class BlindFold:
    """The only fold of a fine-tuned model, with the encoder as it was before it saw the held-out rows."""

    encoding: Encoding
    rows: Fold


def with_encoder_settled(plan: Plan, corpus: Corpus) -> Plan:
    """An encoder that is to be fine-tuned is fetched now, so that what is missing is named at once."""
    columns, is_pretrained = tuple(corpus.schema.named(TEXT)), preset_named(plan.preset).pretrained
    is_asked_for = plan.encoder is not None or plan.fine_tune
    if is_asked_for and not columns:
        raise InputError("An encoder needs a column of text. Name one, or leave the encoder out.")
    if not (columns and (is_asked_for or is_pretrained)):
        return plan
    name, fine_tune, has_few_rows = plan.encoder, plan.fine_tune, corpus.n_own < _FEWEST_TO_TUNE
    if fine_tune is None and is_pretrained:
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


def encodings(plan: Plan, corpus: Corpus, threads: int) -> tuple[Encoding | None, BlindFold | None]:
    plan, columns = with_encoder_settled(plan, corpus), tuple(corpus.schema.named(TEXT))
    if plan.encoder is None:
        return None, None
    share = _SHARE if corpus.n_own else _NAMES_ONLY_SHARE
    if not plan.fine_tune:
        return Encoding(
            *Embedding.fit(plan.encoder, columns, corpus.batch, threads, plan.encoder_prompt), share
        ), None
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
    return stages[-1], fold and BlindFold(stages[0], fold)
