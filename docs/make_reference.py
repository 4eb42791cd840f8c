"""Write docs/reference.md from the docstrings of the public API: python docs/make_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import taxolearn
from taxolearn._estimators.base import Classifier
from taxolearn._model.explanation import Explanation
from taxolearn._model.info import Info
from taxolearn._project.cards import Card
from taxolearn._project.coders import Agreement, CoderRecord
from taxolearn._project.exchange.adding import Added, FilePreview
from taxolearn._project.exchange.labelling import LabelOutcome
from taxolearn._project.facts import ProjectSettings
from taxolearn._project.history import RowHistory, TrailEntry
from taxolearn._project.publish import Published
from taxolearn._project.removing import Erased, Removed
from taxolearn._project.statements import AuditStatus, BatchCertificate
from taxolearn._project.status import BatchStatus, Status
from taxolearn._workflows.curate import Suspect
from taxolearn._workflows.evaluate.evaluation import Comparison, Evaluation
from taxolearn._workflows.predict_file import Written
from taxolearn._workflows.tune import Tuning
from taxolearn._workflows.update.changes import Changes

PAGE = Path(__file__).with_name("reference.md")
MODULES = taxolearn, taxolearn.metrics, taxolearn.baselines, taxolearn.learnability, taxolearn.server
# Users get these, but never import or make them.
RESULTS = (
    *(Evaluation, Comparison, Tuning, Suspect, Written, Changes, Explanation, Info),
    *(ProjectSettings, Status, BatchStatus, BatchCertificate, AuditStatus, Added, FilePreview, LabelOutcome),
    *(Card, RowHistory, TrailEntry, CoderRecord, Agreement, Removed, Erased, Published),
)
FIRST = "TextClassifier"  # what most readers come for
SHARED = "Every estimator"

INTRODUCTION = """\
# API reference

`python docs/make_reference.py` makes this page from the docstrings, which `help()` shows too.
[api.md](api.md) gives an overview."""
LIST_SECTIONS = "Parameters", "Attributes", "Returns", "Yields", "Raises"


class Entry(NamedTuple):
    """A class, function, method or property that the page describes."""

    title: str
    level: int  # of its heading
    value: object
    signature: inspect.Signature | None  # None for what users do not call

    @property
    def docstring(self) -> str:
        return inspect.getdoc(self.value) or ""


def parts() -> dict[str, list[Entry]]:
    """Return the entries of each part of the page, by its heading."""
    found = {}
    for module in MODULES:
        found[module.__name__] = []
        for name in sorted(module.__all__, key=lambda name: name != FIRST):
            value = getattr(module, name)
            found[module.__name__] += [Entry(name, 3, value, plain_signature(value)), *members(value)]
        if module is taxolearn:
            found[SHARED] = [Entry("", 0, Classifier, None), *members(Classifier)]
    found["Results"] = []
    for result in RESULTS:
        found["Results"] += [Entry(result.__name__, 3, result, None), *members(result)]
    return found


def members(owner: object) -> Iterator[Entry]:
    """Yield a class's public methods and properties, but not scikit-learn's or those of every estimator."""
    if not inspect.isclass(owner):
        return
    for name, member in definitions(owner).items():
        if owner is Classifier:
            title, level = name, 3
        elif member is inspect.getattr_static(Classifier, name, None):
            continue
        else:
            title, level = f"{owner.__name__}.{name}", 4
        if isinstance(member, classmethod | staticmethod) or inspect.isfunction(member):
            method = getattr(owner, name)
            yield Entry(title, level, method, plain_signature(method))
        elif isinstance(member, property | cached_property):
            yield Entry(title, level, member, None)


def definitions(owner: type) -> dict[str, object]:
    """Return the public names that taxolearn defines in a class or its bases, in the order of the source."""
    found = {}
    for base in owner.__mro__:
        if base.__module__.startswith("taxolearn"):
            for name, member in vars(base).items():
                if not name.startswith("_"):
                    found.setdefault(name, member)
    return found


def plain_signature(function) -> inspect.Signature:
    """Return a signature as users call it: without `self`, and without annotations."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature(
        [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    )


def sections(docstring: str) -> dict[str, str]:
    """Split a numpydoc docstring at its underlined headings. The text before the first is under ""."""
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}$", docstring, flags=re.MULTILINE)
    return {"": summary.strip()} | {
        name: text.strip("\n") for name, text in zip(rest[::2], rest[1::2], strict=True)
    }


def items(section: str) -> Iterator[tuple[str, str, str]]:
    """Yield the names, the type and the description of each item of a section such as Parameters."""
    for head, body in re.findall(r"^(\S.*)((?:\n(?: .*)?$)*)", section, re.MULTILINE):
        names, _, kind = head.partition(" :")
        yield names, kind.strip(), " ".join(body.split())


def render_section(name: str, text: str) -> str:
    """Turn one section of a docstring into Markdown."""
    if name == "Examples":
        return f"```pycon\n{text}\n```"
    if name not in LIST_SECTIONS:
        return with_links(f"**{name}.** {text}" if name else text)
    lines = [f"**{name}**", ""]
    for names, kind, description in items(text):
        if name in ("Parameters", "Attributes") or kind:
            head = ", ".join(f"`{each}`" for each in names.split(", "))
        else:
            head = names  # a type alone
        if kind:
            head += f" ({kind})"
        lines.append(f"- {head}: {description}" if description else f"- {head}")
    return with_links("\n".join(lines))


def with_links(text: str) -> str:
    """Turn each mention of a page, such as docs/files.md, into a link."""
    return re.sub(r"docs/([\w-]+\.md(?:#[\w-]+)?)", r"[\1](\1)", text)


def render_entry(entry: Entry) -> Iterator[str]:
    """Yield the Markdown paragraphs of one entry."""
    if entry.title:
        yield f"{'#' * entry.level} `{entry.title}`"
    if entry.signature is not None:
        call = textwrap.fill(
            f"{entry.title}{entry.signature}", 100, subsequent_indent="    ", break_on_hyphens=False
        )
        yield f"```text\n{call}\n```"
    for name, text in sections(entry.docstring).items():
        if text:
            yield render_section(name, text)


def render_page() -> str:
    """Return the whole page, with a list of its parts at the top."""
    contents, paragraphs = [], []
    for heading, entries in parts().items():
        contents.append(f"- [{heading}](#{heading.lower().replace('.', '').replace(' ', '-')})")
        paragraphs.append(f"## {heading}")
        for entry in entries:
            paragraphs += render_entry(entry)
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *paragraphs]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
