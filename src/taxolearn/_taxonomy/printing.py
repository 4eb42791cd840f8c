"""A taxonomy for reading."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from taxolearn._taxonomy.taxonomy import Taxonomy

_SCREENFUL = 200


def summary(taxonomy: Taxonomy) -> dict[str, int]:
    return {
        "nodes": len(taxonomy),
        "roots": len(taxonomy.roots),
        "leaves": len(taxonomy.leaves),
        "depth": max(map(taxonomy.depth, taxonomy)),
        "with_several_parents": sum(len(taxonomy.parents(node)) > 1 for node in taxonomy),
    }


def outline_lines(taxonomy: Taxonomy, depth: int | None = None) -> Iterator[str]:
    """Indented lines. A node with several parents is opened under the first, since paths can be countless."""
    if depth is None:
        widths = Counter(map(taxonomy.depth, taxonomy))
        depth = max(
            1, sum(total <= _SCREENFUL for total in accumulate(widths[level] for level in sorted(widths)))
        )
    stack: list[tuple[str, str | None, int]] = (
        [(root, None, 0) for root in reversed(taxonomy.roots)] if depth else []
    )
    while stack:
        node, parent, level = stack.pop()
        line = "  " * level + " ".join(dict.fromkeys([node, taxonomy.name(node) or node]))
        children = taxonomy.children(node)
        if parent is not None and parent != taxonomy.parents(node)[0]:
            line += f"  (see under {taxonomy.parents(node)[0]})"
        elif children and level + 1 == depth:
            line += f"  (+{len(children):,} below)"
        else:
            stack.extend((child, node, level + 1) for child in reversed(children))
        yield line
