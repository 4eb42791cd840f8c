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
            f"{_title(self.node, self.name)}  (margin {self.margin:+.2f}, from a start of {self.bias:+.2f})"
        ]
        lines += [f"     {side + ':':8} {words}" for side, words in self._sides().items() if words]
        return "\n".join(lines)

    def _sides(self) -> dict[str, str]:
        """Return the strongest words "for" and "against" this step, as text."""
        signed = list(self.contributions.items())
        return {
            "for": _strongest_words([pair for pair in signed if pair[1] >= 0.005]),
            "against": _strongest_words([pair for pair in reversed(signed) if pair[1] <= -0.005]),
        }


def _strongest_words(pairs: list[tuple[str, float]]) -> str:
    """Format the first few words with their amounts, and the sum of the rest."""
    shown = [f"{word} {amount:+.2f}" for word, amount in pairs[:_WORDS_SHOWN]]
    if rest := pairs[_WORDS_SHOWN:]:
        shown.append(f"{len(rest)} more {sum(amount for _, amount in rest):+.2f}")
    return ", ".join(shown)


@dataclass(frozen=True)
class Explanation:
    """Why a row got its answer. Print it.

    Attributes
    ----------
    label, name, confidence
        The best label, its name, and the chance that it is right.
    steps : tuple
        The choices on the path to it. Each has a `node`, a `name`, a `margin`, a `bias` and the words'
        `contributions`. They are those of the model's first tree, whichever stage gave the answer.
    runner_up, runner_up_name, runner_up_confidence
        The same for the second label. It is None if no other label was reached.
    examples : tuple
        The nearest training rows, if the model keeps their texts. Each has a `text`, a `label`, a `name`
        and a `similarity`.
    source : str
        "model", or else "match" or "rule", which have no steps.
    """

    label: Label
    name: str
    confidence: float
    steps: tuple[ExplainedStep, ...]
    runner_up: Label | None
    runner_up_name: str
    runner_up_confidence: float
    examples: tuple[Example, ...] = ()
    source: str = MODEL

    def __str__(self) -> str:
        lines = [f"Answer: {_title(self.label, self.name)}  (confidence {self.confidence:.1%})"]
        if self.source != MODEL:
            lines.append(
                f"  It comes from one of the project's {'rules' if self.source == RULE else 'matches'}."
            )
        lines += [f"  {number}. {step}" for number, step in enumerate(self.steps, 1)]
        if self.runner_up is not None:
            title = _title(self.runner_up, self.runner_up_name)
            lines.append(f"Runner-up: {title}  (confidence {self.runner_up_confidence:.1%})")
        if self.examples:
            lines.append("Nearest examples:")
        lines += [
            f"  {each.text!r}: {_title(each.label, each.name)}  (similarity {each.similarity:.2f})"
            for each in self.examples
        ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        answers = [["Answer", _title(self.label, self.name), f"{self.confidence:.1%}"]]
        if self.runner_up is not None:
            title = _title(self.runner_up, self.runner_up_name)
            answers.append(["Runner-up", title, f"{self.runner_up_confidence:.1%}"])
        steps = [
            [_title(step.node, step.name), f"{step.margin:+.2f}", *step._sides().values()]
            for step in self.steps
        ]
        examples = [
            [each.text, _title(each.label, each.name), f"{each.similarity:.2f}"] for each in self.examples
        ]
        tables = [
            DisplayTable(["", "Category", "Confidence"], answers, "<<>"),
            DisplayTable(["Step", "Margin", "For", "Against"], steps, "<><<"),
            DisplayTable(["Nearest example", "Label", "Similarity"], examples, "<<>"),
        ]
        return as_html(table for table in tables if table.rows)


def explain(model: Model, batch: Batch) -> Explanation:
    """Explain the answer for a batch of one row: the path to its label, its runner-up and its examples."""
    if not isinstance(model.scorer, Explains):
        raise InputError(
            "Only linear models can be explained. Train one with no kernel, and not with the preset best."
        )
    if len(batch) != 1:
        raise InputError("explain takes one row. Call it for each.")
    n_examples = _EXAMPLES_SHOWN if model.has_examples else 0
    found = model.infer(batch, Request(k=2, features=True, examples=n_examples))
    assert found.features is not None
    x, numbers = Rows.of(found.features), found.ranking.numbers[0]
    owners = model.features.attribute(batch, x)
    source = MODEL if found.sources is None else found.sources[0]
    steps = model.scorer.steps(x, int(numbers[0])) if source == MODEL else []
    explained = tuple(_in_words(step, owners, model.labels, numbers[0]) for step in steps)
    labels = model.labels.named(numbers).tolist()
    names = ["" if label is None else model.labels.hierarchy.name(label) for label in labels]
    best, runner_up = zip(labels, names, found.ranking.probabilities[0].tolist(), strict=True)
    return Explanation(*best, explained, *runner_up, examples_of(model, found)[0], source)


def _in_words(step: Step, owners: list[Shares], labels: Labels, answer: int) -> ExplainedStep:
    """Turn a step's contributions by feature into ones by word. `owners` has each feature's words."""
    totals: dict[str, float] = defaultdict(float)
    for amount, shares in zip(step.contributions.tolist(), owners, strict=True):
        for word, share in shares.items():
            totals[word] += amount * share
    ranked = dict(sorted(totals.items(), key=lambda pair: -pair[1]))
    return ExplainedStep(
        *_step_category(step.labels, labels, answer), float(step.margin), float(step.bias), ranked
    )


def _step_category(numbers: np.ndarray, labels: Labels, answer: int) -> tuple[str | None, str]:
    """Return the id and name of the deepest category that holds just these labels.

    For a learned group that is no category, return None and a description.
    """
    hierarchy, members = labels.hierarchy, [labels.ids[number] for number in numbers]
    if len(members) == 1:
        return members[0], hierarchy.name(members[0])
    # In a DAG, a tree leaves out the labels that reach a node only through a second parent.
    shared = [node for node in hierarchy.path(labels.ids[answer]) if labels.under(node)[numbers].all()]
    if shared:
        others = np.setdiff1d(np.flatnonzero(labels.under(shared[-1])), numbers)
        if not any(shared[-1] in hierarchy.path(labels.ids[other]) for other in others):
            return shared[-1], hierarchy.name(shared[-1])
    own_path = set(hierarchy.path(labels.ids[answer]))
    members.sort(key=lambda label: -len(own_path.intersection(hierarchy.path(label))))  # the nearest first
    examples = "; ".join(hierarchy.name(label) or label for label in members[:2])
    return None, f"a learned group of {len(members)} labels, such as {examples}"


def _title(label: Label | None, name: str) -> str:
    """Join a category's id and name, leaving out whichever is missing."""
    return " ".join(str(part) for part in (label, name) if part not in (None, ""))
