"""A sentence encoder's vectors as features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.rows import Rows
from taxolearn._data.batch import Batch
from taxolearn._features.encoders.files import pinned
from taxolearn._features.encoders.loading import sentence_model, tunable, version_1_model
from taxolearn._features.encoders.model import SentenceModel, StoredEncoder
from taxolearn._features.featurizer import Encoded, Shares
from taxolearn._runtime.errors import InputError

_VECTORS = "\0vectors"  # a column in which training keeps them, since each fold would pay for them again


@dataclass(frozen=True, eq=False)
class Embedding:
    """A sentence encoder's centred vectors of the text columns, as features.

    It holds an encoder that was fine-tuned. Of any other, it records the name, commit and checksum.
    """

    columns: tuple[str, ...]  # of text, which are read as one
    name: str
    digest: str
    center: np.ndarray
    encoder: StoredEncoder | None = None
    version: int = 3  # of the rules by which the encoder's files are read. Before 3, no token was dropped
    prompt: str | None = None  # the user's, in place of the encoder's own

    def __post_init__(self) -> None:
        require_array(self.center, "the embedding's centre", np.float32, None)
        require(isinstance(self.encoder, StoredEncoder | None), "an encoder or none")
        require(self.version in (1, 2, 3), "an embedding of version 1 to 3")
        require(isinstance(self.prompt, str | None), "a prompt or none")

    @classmethod
    def fit(
        cls, name: str, columns: tuple[str, ...], batch: Batch, threads: int, prompt: str | None = None
    ) -> tuple[Embedding, Batch]:
        """Encode a batch with the named encoder. Return the embedding, and the batch with its vectors."""
        return cls._of(pinned(name), None, prompt, columns, batch, threads)

    @classmethod
    def tuned(
        cls,
        name: str,
        columns: tuple[str, ...],
        batch: Batch,
        Y: sparse.csr_array,
        threads: int,
        *,
        held_out: np.ndarray,
        seconds: float,
        weights: np.ndarray,
        seed: int,
        prompt: str | None = None,
    ) -> list[tuple[Embedding, Batch]]:
        """Fine-tune the named encoder, and return what `fit` does for each stage of that.

        The first stage has not seen the rows `held_out`.
        """
        source = tunable(name, prompt)
        from taxolearn._features.encoders.quantization import quantized
        from taxolearn._features.encoders.tuning import fine_tuned

        texts, Y = sentences(batch, columns), sparse.csr_array(Y, dtype=np.float32)
        stages = fine_tuned(source, texts, Y, weights, held_out, seconds=seconds, threads=threads, seed=seed)
        return [
            cls._of(name, quantized(encoder, texts), prompt, columns, batch, threads) for encoder in stages
        ]

    @classmethod
    def _of(
        cls,
        name: str,
        encoder: StoredEncoder | None,
        prompt: str | None,
        columns: tuple[str, ...],
        batch: Batch,
        threads: int,
    ) -> tuple[Embedding, Batch]:
        """Encode a batch with a tuned encoder, or else the named one, and return what `fit` does."""
        model = encoder.model if encoder else sentence_model(name, prompt, True)
        vectors = model.vectors(sentences(batch, columns), threads)
        embedding = cls(columns, name, model.digest, vectors.mean(axis=0), encoder, prompt=prompt)
        return embedding, Batch(batch.columns | {_VECTORS: vectors})

    @property
    def width(self) -> int:
        return len(self.center)

    def with_vectors(self, batch: Batch, threads: int) -> Batch:
        """Return the batch with this encoder's vectors in it, in place of any others."""
        vectors = self._model().vectors(sentences(batch, self.columns), threads)
        return Batch(batch.columns | {_VECTORS: vectors})

    def vectors(self, batch: Batch) -> np.ndarray:
        """Return a unit vector for each row, or zeros for one without tokens."""
        return (batch if _VECTORS in batch.columns else self.with_vectors(batch, 1)).numbers(_VECTORS)

    def transform(self, batch: Batch) -> Encoded:
        """Encode each text as the encoder's vector, less the training rows' mean."""
        return Encoded(Rows.dense(self.vectors(batch) - self.center))

    def extended(self, batch: Batch, fresh: np.ndarray) -> Embedding:
        """Return the embedding unchanged, since new rows bring it no new features."""
        return self

    def attribute(self, row: Batch, features: list[int]) -> list[Shares]:
        """Give every feature one name, since none stands for a word."""
        return [{"(the whole text's meaning)": 1.0} for _ in features]

    def _model(self) -> SentenceModel:
        """Load the encoder, and check that it is the one that was trained with."""
        if self.encoder:
            model = self.encoder.model
        elif self.version == 1:
            model = version_1_model(self.name)
        else:
            model = sentence_model(self.name, self.prompt, self.version > 2)
        if (model.digest, model.width) != (self.digest, self.width):
            raise InputError(
                f"The encoder {self.name!r} is not the one that this model was trained with. "
                "Restore its files, or train again."
            )
        return model


def sentences(batch: Batch, columns: tuple[str, ...]) -> list[str]:
    """Join each row's cells in these columns into one text."""
    return [". ".join(filter(None, cells)) for cells in zip(*map(batch.texts, columns), strict=True)]
