"""A taxonomy's own words as training examples."""

from collections.abc import Iterable

from taxolearn._taxonomy.taxonomy import Taxonomy


def own_texts(taxonomy: Taxonomy, node: str, descriptions: bool) -> list[str]:
    texts = [
        taxonomy.name(node),
        *taxonomy.synonyms(node),
        taxonomy.description(node) if descriptions else "",
    ]
    return [text for text in dict.fromkeys(texts) if text]


def categories_without_rows(taxonomy: Taxonomy, used: Iterable[str]) -> list[str]:
    """Unused categories at the level at which rows are labelled.

    That is the leaves, unless no row is labelled with one: whoever codes to three digits wants no more.
    """
    used = set(used)
    if any(not taxonomy.children(node) for node in used) or not used:
        return [node for node in taxonomy.leaves if node not in used]
    level = max(map(taxonomy.depth, used))
    return [node for node in taxonomy if node not in used and taxonomy.depth(node) == level]
