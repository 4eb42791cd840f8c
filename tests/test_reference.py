"""The public API is documented in full, its examples run, and docs/reference.md is current."""

import doctest
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

reference = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parent.parent / "docs" / "make_reference.py"))
)
ENTRIES = [entry for part in reference.parts().values() for entry in part]


def faults(entry):
    """What an entry's docstring lacks, or describes although the signature does not have it."""
    sections = reference.sections(entry.docstring)
    if entry.signature is None:
        return []
    found = [] if sections[""] else ["no summary"]
    described = set()
    for names, _, description in reference.items(sections.get("Parameters", "")):
        if description:
            described |= {name.lstrip("\\*") for name in names.split(", ")}
    parameters = entry.signature.parameters
    others = described - parameters.keys()
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and others:
            others = set()  # its keywords are described one by one
        elif name not in described:
            found.append(f"{name} is not described")
    return found + [f"{name} is no parameter" for name in sorted(others)]


def test_the_page_is_current():
    is_current = reference.PAGE.read_text(encoding="utf-8") == reference.render_page()
    assert is_current, "Run python docs/make_reference.py."


def test_every_parameter_is_described():
    assert {entry.title: faults(entry) for entry in ENTRIES if faults(entry)} == {}


def test_every_class_and_function_has_an_example():
    public = [getattr(module, name) for module in reference.MODULES for name in module.__all__]
    assert [
        each.__name__ for each in public if "Examples" not in reference.sections(inspect.getdoc(each))
    ] == []


def test_a_docstring_is_checked_and_rendered():
    def clip(values, low=0, *, high=1, step=None):
        """Limit some values. See docs/api.md.

        Parameters
        ----------
        low, high : float
            The bounds,
            both included.
        values : list
        scale
            Gone.

        Returns
        -------
        list of float
            The values.
        """

    entry = reference.Entry("clip", 3, clip, reference.plain_signature(clip))
    assert faults(entry) == ["values is not described", "step is not described", "scale is no parameter"]
    assert list(reference.render_entry(entry)) == [
        "### `clip`",
        "```text\nclip(values, low=0, *, high=1, step=None)\n```",
        "Limit some values. See [api.md](api.md).",
        "**Parameters**\n\n- `low`, `high` (float): The bounds, both included.\n- `values` (list)\n"
        "- `scale`: Gone.",
        "**Returns**\n\n- list of float: The values.",
    ]


def test_a_method_of_every_estimator_appears_once():
    assert [entry.title for entry in ENTRIES if entry.title.endswith("predict_top_k")] == ["predict_top_k"]


@pytest.mark.parametrize(
    "entry", [each for each in ENTRIES if ">>>" in each.docstring], ids=lambda each: each.title
)
def test_an_example_runs(entry, folder):
    example = doctest.DocTestParser().get_doctest(entry.docstring, {}, entry.title, None, None)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append).failed, "".join(report)
