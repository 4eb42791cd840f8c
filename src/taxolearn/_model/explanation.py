"""Why a row got its answer."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from taxolearn._arrays.rows import Rows
from taxolearn._data.batch import Batch
from taxolearn._features.featurizer import Shares
from taxolearn._methods.scorer import Explains, Step
from taxolearn._model.model import Model
from taxolearn._model.overrides import MODEL, RULE
from taxolearn._model.predictions import Request
from taxolearn._model.tables import Example, examples_of
from taxolearn._runtime.display import DisplayTable, as_html
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.labels import Label, Labels

_WORDS_SHOWN, _EXAMPLES_SHOWN = 6, 3


@dataclass(frozen=True)
class ExplainedStep:
    """One choice on the path. The bias and the contributions add up to the margin; above 0 means yes."""

    node: str | None  # None for a learned group of labels
    name: str
    margin: float
    bias: float
    contributions: dict[str, float]  # by word, from most for to most against

    def __str__(self) -> str:
        lines = [
            f"{_titled(self.node, self.name)}  (margin {self.margin:+.2f}, from a start of {self.bias:+.2f})"
        ]
        lines += [f"     {side + ':':8} {words}" for side, words in self._sides().items() if words]
        return "\n".join(lines)

    def _sides(self) -> dict[str, str]:
        signed = list(self.contributions.items())
        return {
            "for": _strongest([pair for pair in signed if pair[1] >= 0.005]),
            "against": _strongest([pair for pair in reversed(signed) if pair[1] <= -0.005]),
        }


def _strongest(pairs: list[tuple[str, float]]) -> str:
    shown = [f"{word} {amount:+.2f}" for word, amount in pairs[:_WORDS_SHOWN]]
    if rest := pairs[_WORDS_SHOWN:]:
        shown.append(f"{len(rest)} more {sum(amount for _, amount in rest):+.2f}")
    return ", ".join(shown)


@dataclass(frozen=True)
class Explanation:
    """An answer and the path to it. The steps of an ensemble are those of its first tree."""

    label: Label
    name: str
    confidence: float
    steps: tuple[ExplainedStep, ...]
    runner_up: Label | None  # None if no other label was reached
    runner_up_name: str
    runner_up_confidence: float
    examples: tuple[Example, ...] = ()  # the nearest training rows, if the model keeps their texts
    source: str = MODEL  # or "match" or "rule", which have no steps

    def __str__(self) -> str:
        lines = [f"Answer: {_titled(self.label, self.name)}  (confidence {self.confidence:.1%})"]
        if self.source != MODEL:
            lines.append(
                f"  It comes from one of the project's {'rules' if self.source == RULE else 'matches'}."
            )
        lines += [f"  {number}. {step}" for number, step in enumerate(self.steps, 1)]
        if self.runner_up is not None:
            title = _titled(self.runner_up, self.runner_up_name)
            lines.append(f"Runner-up: {title}  (confidence {self.runner_up_confidence:.1%})")
        if self.examples:
            lines.append("Nearest examples:")
        lines += [
            f"  {each.text!r}: {_titled(each.label, each.name)}  (similarity {each.similarity:.2f})"
            for each in self.examples
        ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        answers = [["Answer", _titled(self.label, self.name), f"{self.confidence:.1%}"]]
        if self.runner_up is not None:
            title = _titled(self.runner_up, self.runner_up_name)
            answers.append(["Runner-up", title, f"{self.runner_up_confidence:.1%}"])
        steps = [
            [_titled(step.node, step.name), f"{step.margin:+.2f}", *step._sides().values()]
            for step in self.steps
        ]
        examples = [
            [each.text, _titled(each.label, each.name), f"{each.similarity:.2f}"] for each in self.examples
        ]
        tables = [
            DisplayTable(["", "Category", "Confidence"], answers, "<<>"),
            DisplayTable(["Step", "Margin", "For", "Against"], steps, "<><<"),
            DisplayTable(["Nearest example", "Label", "Similarity"], examples, "<<>"),
        ]
        return as_html(table for table in tables if table.rows)


def explain(model: Model, batch: Batch) -> Explanation:
    if not isinstance(model.scorer, Explains):
        raise InputError(
            "Only linear models can be explained. Train one with no kernel, and not with the preset best."
        )
    if len(batch) != 1:
        raise InputError("explain takes one row. Call it for each.")
    found = model.infer(batch, Request(k=2, features=True, examples=_EXAMPLES_SHOWN * model.has_examples))
    assert found.features is not None
    x, numbers = Rows.of(found.features), found.ranking.numbers[0]
    owners = model.features.attribute(batch, x)
    source = MODEL if found.sources is None else found.sources[0]
    steps = (
        ()
        if source != MODEL
        else tuple(
            _in_words(step, owners, model.labels, numbers[0])
            for step in model.scorer.steps(x, int(numbers[0]))
        )
    )
    first, second = (
        (label, "" if label is None else model.labels.hierarchy.name(label), confidence)
        for label, confidence in zip(
            model.labels.named(numbers).tolist(), found.ranking.probabilities[0].tolist(), strict=True
        )
    )
    return Explanation(*first, steps, *second, examples_of(model, found)[0], source)


def _in_words(step: Step, owners: list[Shares], labels: Labels, answer: int) -> ExplainedStep:
    totals: dict[str, float] = defaultdict(float)
    for amount, shares in zip(step.contributions.tolist(), owners, strict=True):
        for word, share in shares.items():
            totals[word] += amount * share
    ranked = dict(sorted(totals.items(), key=lambda pair: -pair[1]))
    return ExplainedStep(*_subject(step.labels, labels, answer), float(step.margin), float(step.bias), ranked)


def _subject(numbers: np.ndarray, labels: Labels, answer: int) -> tuple[str | None, str]:
    """The deepest category that holds exactly these labels, or else a description of the group."""
    hierarchy, members = labels.hierarchy, [labels.ids[number] for number in numbers]
    if len(members) == 1:
        return members[0], hierarchy.name(members[0])
    # In a DAG, a tree leaves out the labels that reach a node only through a second parent.
    shared = [node for node in hierarchy.path(labels.ids[answer]) if labels.under(node)[numbers].all()]
    if shared:
        others = np.setdiff1d(np.flatnonzero(labels.under(shared[-1])), numbers)
        if not any(shared[-1] in hierarchy.path(labels.ids[other]) for other in others):
            return shared[-1], hierarchy.name(shared[-1])
    examples = "; ".join(hierarchy.name(label) or label for label in members[:2])
    return None, f"a learned group of {len(members)} labels, such as {examples}"


def _titled(label: Label | None, name: str) -> str:
    return " ".join(str(part) for part in (label, name) if part not in (None, ""))
