"""Turning a model's answers into questions for an adviser, and pairing them with its opinions."""

from collections.abc import Sequence

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.schema import VECTOR
from taxolearn._model.model import Model
from taxolearn._model.predictions import Ranking, Request
from taxolearn._model.tables import examples_of
from taxolearn._opinions.questions import CANDIDATES, EXAMPLES, Opinion, Question
from taxolearn._taxonomy.ids import as_id
from taxolearn._trust.weighing import Pairs

UNSURE = 0.9  # the confidence below which a second opinion is worth asking for


def questions_about(model: Model, batch: Batch, threads: int) -> list[Question]:
    """Make a question of each row. It has examples only if the model keeps its training texts."""
    found = model.infer(batch, Request(CANDIDATES, examples=EXAMPLES if model.has_examples else 0), threads)
    columns = {name: batch.columns[name] for name, kind in model.schema.kinds.items() if kind != VECTOR}
    questions = []
    for row, examples in enumerate(examples_of(model, found)):
        cells = {name: as_id(column[row]) for name, column in columns.items()}  # type: ignore[index]
        numbers = found.ranking.numbers[row].tolist()
        candidates = tuple(model.labels.ids[number] for number in numbers if number >= 0)
        coded = tuple((example.text, as_id(example.label)) for example in examples)
        questions.append(Question(cells, candidates, coded))
    return questions


def pairs_of(model: Model, ranking: Ranking, opinions: Sequence[Opinion]) -> Pairs:
    """Pair the model's ranking of each row with the opinion on it, for a `Weighing`."""
    numbers = np.array([model.labels.numbers.get(opinion.label, -2) for opinion in opinions], int)
    places = ranking.numbers == numbers[:, None]
    return Pairs(
        agree=places[:, 0],
        confidence=ranking.probabilities[:, 0],
        stated=np.array([opinion.confidence for opinion in opinions], float),
        support=np.where(places, ranking.probabilities, 0).sum(axis=1),
    )
