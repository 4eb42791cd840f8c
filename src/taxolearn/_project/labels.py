"""The labels of a row, as they are stored."""

import json
from collections.abc import Iterable
from functools import lru_cache

from taxolearn._project.database import as_json
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet
from taxolearn._taxonomy.taxonomy import Taxonomy


def packed(labels: Iterable[str]) -> str:
    """Equal sets give equal texts, so that SQL can compare them."""
    return as_json(sorted(set(labels)))


def spelled(labels: str | None, separator: str) -> str:
    """As in a spreadsheet's cell."""
    return "" if labels is None else (separator or "|").join(unpacked(labels)) or CANNOT_BE_CODED


@lru_cache(1 << 16)
def unpacked(labels: str | None) -> tuple[str, ...]:
    return () if labels is None else tuple(json.loads(labels))


def listed(labels: str | None) -> tuple[str, ...]:
    """With "cannot be coded" as a label."""
    return () if labels is None else unpacked(labels) or (CANNOT_BE_CODED,)


def name_of(taxonomy: Taxonomy, label: str) -> str:
    """A decision may be older than the taxonomy."""
    return taxonomy.name(label) if label in taxonomy else ""


def titled(taxonomy: Taxonomy, label: str) -> str:
    return f"{label} {name_of(taxonomy, label)}".strip()


def as_set(labels: str | None) -> LabelSet | None:
    return None if labels is None else unpacked(labels)


def as_stored(labels: LabelSet | None) -> str | None:
    return None if labels is None else packed(labels)
