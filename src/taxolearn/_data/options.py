"""The options that settle how a file is read. Each is a keyword in Python and a flag on the command line."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Self, TypedDict

from taxolearn._runtime.errors import InputError, check_choice, listing

TABLE_FORMATS = (
    *("csv", "tsv", "sheet", "parquet", "json", "jsonl", "fasttext", "annif", "lines", "arff"),
    *("spss", "stata", "sas"),
)
MATRIX_FORMATS = ("libsvm", "numpy")
TAXONOMY_FORMATS = (
    *("parents", "children", "edges", "paths", "levels", "codes", "ordered", "flat"),
    *("indented", "nested", "skos", "obo"),
)

Names = str | Sequence[str] | None  # of columns


def as_names(names: Names) -> list[str]:
    """Return one column name, several or None as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _option(about: str, *, choices: Sequence[str] = (), kind: type = str, many: bool = False) -> Any:
    """Declare an option's field, with its help text. Its default, None, leaves the choice to the reader."""
    return field(default=None, metadata={"about": about, "choices": choices, "kind": kind, "many": many})


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The options for reading any table."""

    prefix: ClassVar[str] = ""

    encoding: str | None = _option("The file's encoding, such as utf-8 or cp1250.")
    delimiter: str | None = _option("The character between cells, or 'tab'.")
    quoting: str | None = _option("Whether double quotes enclose cells.", choices=("double", "none"))
    sheet: str | int | None = _option("The sheet's name or number from 1, or an SDMX code list's id.")
    header_row: int | None = _option("The line that names the columns; 0 if none does.", kind=int)
    path_sep: str | None = _option("What separates the parts of a path, if not '>'; '' for no paths.")

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if value is not None and option.metadata["choices"]:
                check_choice(option.name, value, option.metadata["choices"])

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Pick those of a user's keywords that are options of this class."""
        return {option.name: keywords[option.name] for option in fields(cls) if option.name in keywords}

    @classmethod
    def flag(cls, name: str) -> str:
        """Return an option's flag on the command line, such as --header-row."""
        return f"--{'' if name == 'language' else cls.prefix}{name.replace('_', '-')}"

    @classmethod
    def flags(cls, keywords: Mapping[str, object]) -> str:
        """Spell options and their values as they are typed in a shell."""
        words = []
        for name, given in keywords.items():
            for value in map(str, given if isinstance(given, list | tuple) else [given]):
                typed = shlex.quote({"\n": "\\n", "\t": "\\t"}.get(value, value))
                words.append(f"{cls.flag(name)}{'=' if typed.startswith('-') else ' '}{typed}")
        return " ".join(words)


@dataclass(frozen=True, kw_only=True)
class DataOptions(TableOptions):
    """The options for reading a file of rows, labelled or not."""

    format: str | None = _option("The form of the data.", choices=TABLE_FORMATS + MATRIX_FORMATS)
    decimal: str | None = _option("The decimal mark of numeric columns.", choices=(".", ","))
    fill_down: Names = _option("A column whose empty cells repeat the one above.", many=True)


@dataclass(frozen=True, kw_only=True)
class CrosswalkOptions(DataOptions):
    """The options for reading a table that leads from old codes to new ones."""

    old_column: str | None = _option("The crosswalk's column of old codes.")
    new_column: str | None = _option("The crosswalk's column of new codes.")


@dataclass(frozen=True, kw_only=True)
class ExampleOptions(DataOptions):
    """The options for reading a file of labelled rows."""

    categorical: Names = _option("A feature column whose numbers are categories.", many=True)
    label_form: str | None = _option(
        "What the label columns hold: the levels of a path, labels, or marks like 1 and 0.",
        choices=("levels", "lists", "marks"),
    )
    ancestors: str | None = _option(
        "Drop or keep a label that a row lists beside one below it.", choices=("drop", "keep")
    )
    unlabelled: str | None = _option(
        "Keep rows with no label, as negatives of a multi-label task, or skip them.", choices=("keep", "skip")
    )
    feature_zero: str | None = _option(
        "Drop LIBSVM's feature 0, where it is a document number, or keep it.", choices=("keep", "drop")
    )
    label_file: str | None = _option(
        "A NumPy matrix's labels (.npy, .npz or a line a row), or Mulan's XML for ARFF.", kind=Path
    )

    @classmethod
    def of(cls, keywords: "ExampleKeywords") -> Self:
        """Pick the options from the keywords of `read_examples`, refusing a misspelt keyword."""
        if unknown := [name for name in keywords if name not in ExampleKeywords.__annotations__]:
            raise InputError(f"There is no keyword {listing(unknown)}. Check the spelling.")
        return cls(**cls.among(keywords))


@dataclass(frozen=True, kw_only=True)
class TaxonomyOptions(TableOptions):
    """The options for reading a taxonomy."""

    prefix: ClassVar[str] = "taxonomy-"

    format: str | None = _option("The form of the taxonomy.", choices=TAXONOMY_FORMATS)
    language: str | None = _option("The language of names in SKOS or in a table's headings, such as de.")
    id: str | None = _option("The column of ids or codes.")
    parent: str | None = _option("The column of parents.")
    name: str | None = _option("The column of names.")
    paths: str | None = _option("The column of paths.")
    level: Names = _option("A level's column; repeat it from the top down.", many=True)


# The same options as keywords, for `Unpack`.


class TableKeywords(TypedDict, total=False):
    """The fields of `TableOptions`, and the format, as keywords."""

    format: str | None
    encoding: str | None
    delimiter: str | None
    quoting: str | None
    sheet: str | int | None
    header_row: int | None
    path_sep: str | None


class DataKeywords(TableKeywords, total=False):
    """The fields of `DataOptions`, as keywords."""

    decimal: str | None
    fill_down: Names


class CrosswalkKeywords(DataKeywords, total=False):
    """The fields of `CrosswalkOptions`, as keywords."""

    old_column: str | None
    new_column: str | None


class ExampleKeywords(DataKeywords, total=False):
    """The fields of `ExampleOptions`, and the choice of columns, as keywords."""

    text: Names
    features: Names
    label: Names
    label_sep: str | None
    unknown_labels: str
    categorical: Names
    label_form: str | None
    ancestors: str | None
    unlabelled: str | None
    feature_zero: str | None
    label_file: str | None


class TaxonomyKeywords(TableKeywords, total=False):
    """The fields of `TaxonomyOptions`, as keywords."""

    language: str | None
    id: str | None
    parent: str | None
    name: str | None
    paths: str | None
    level: Names
