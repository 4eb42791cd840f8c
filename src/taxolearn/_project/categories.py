"""Showing and finding categories."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from functools import lru_cache

from taxolearn._taxonomy.ids import folded
from taxolearn._taxonomy.taxonomy import Taxonomy


@dataclass(frozen=True)
class Category:
    id: str
    name: str = ""
    path: tuple[str, ...] = ()  # the names above it
    description: str = ""
    is_leaf: bool = True

    @classmethod
    def of(cls, taxonomy: Taxonomy, node: str) -> Category:
        if node not in taxonomy:
            return cls(node)
        path = tuple(taxonomy.name(each) or each for each in taxonomy.path(node)[:-1])
        return cls(node, taxonomy.name(node), path, taxonomy.description(node), not taxonomy.children(node))


def find_categories(taxonomy: Taxonomy, query: str, most: int) -> list[Category]:
    """By the start of a code, or by parts of the words of a name or synonym. Closer matches come first."""
    query = folded(query)
    words = query.split()

    def distance(codes: list[str], name: str, texts: list[str]) -> int | None:
        if query in codes or query == name:
            return int(query not in codes)
        if any(code.startswith(query) for code in codes):
            return 2
        fits = (
            4 * bool(place) + 3 + (not all(f" {word}" in f" {text}" for word in words))
            for place, text in enumerate([f"{name} {codes[0]}", *texts])
            if all(word in text for word in words)
        )
        return min(fits, default=None)

    found = (
        (far, far > 2 and bool(taxonomy.children(node)), len(node if far == 2 else name), node)
        for node, everything, codes, name, texts in _index(taxonomy)
        if words and words[0] in everything and (far := distance(codes, name, texts)) is not None
    )
    return [Category.of(taxonomy, each[-1]) for each in heapq.nsmallest(most, found)]


@lru_cache(2)
def _index(taxonomy: Taxonomy) -> list[tuple[str, str, list[str], str, list[str]]]:
    index = []
    for node in taxonomy:
        codes, name = list(map(folded, (node, *taxonomy.alt_ids(node)))), folded(taxonomy.name(node))
        texts = list(map(folded, taxonomy.synonyms(node)))
        index.append((node, " ".join([*codes, name, *texts]), codes, name, texts))
    return index
