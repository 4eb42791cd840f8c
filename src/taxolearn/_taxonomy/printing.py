"""Showing a taxonomy: its counts, an indented outline, and HTML for notebooks."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from taxolearn._taxonomy.taxonomy import Taxonomy

_SCREENFUL = 200
_NOTEBOOK_LINES = 500
_NOTEBOOK_WIDTH = 150


def summary(taxonomy: Taxonomy) -> dict[str, int]:
    """Count a taxonomy's nodes, roots, leaves, levels and nodes with several parents."""
    return {
        "nodes": len(taxonomy),
        "roots": len(taxonomy.roots),
        "leaves": len(taxonomy.leaves),
        "depth": max(map(taxonomy.depth, taxonomy)),
        "with_several_parents": sum(len(taxonomy.parents(node)) > 1 for node in taxonomy),
    }


def outline_lines(taxonomy: Taxonomy, depth: int | None = None) -> Iterator[str]:
    """Yield an indented line for each node, down to `depth` or as far as fits a screen.

    A node with several parents is expanded only under the first, since paths can be countless.
    """
    if depth is None:
        widths = Counter(map(taxonomy.depth, taxonomy))
        totals = accumulate(widths[level] for level in sorted(widths))
        depth = max(1, sum(total <= _SCREENFUL for total in totals))
    if depth == 0:
        return
    stack: list[tuple[str, str | None, int]] = [(root, None, 0) for root in reversed(taxonomy.roots)]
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


def outline_html(taxonomy: Taxonomy) -> str:
    """Render the upper categories, as many as fit, as a collapsible tree in HTML."""
    shown = dict.fromkeys(islice(taxonomy.roots, _NOTEBOOK_LINES), "")  # each with the parent it stands under
    queue = list(shown)
    for node in queue:
        unseen = (child for child in taxonomy.children(node) if child not in shown)
        for child in islice(unseen, _NOTEBOOK_LINES - len(shown)):
            shown[child] = node
            queue.append(child)

    def escaped(words: str) -> str:
        # The class "tex2jax_ignore" below keeps a notebook from typesetting what stands between dollars.
        return html.escape(words if len(words) <= _NOTEBOOK_WIDTH else f"{words[:_NOTEBOOK_WIDTH]}…")

    def siblings_html(nodes: tuple[str, ...], parent: str) -> str:
        here = [node for node in nodes if shown.get(node) == parent]
        rest = f"<div><i>{len(nodes) - len(here):,} more</i></div>" if len(here) < len(nodes) else ""
        return f'<div style="margin-left:1.2em">{"".join(map(node_html, here))}{rest}</div>'

    def node_html(node: str) -> str:
        name = taxonomy.name(node)
        is_path = name and node.endswith(name)
        line = escaped(name) if is_path else f"<code>{escaped(node)}</code> {escaped(name)}"
        if not (children := taxonomy.children(node)):
            return f'<div style="padding-left:1em">{line}</div>'
        below = siblings_html(children, node)
        return f'<details><summary style="display:list-item">{line}</summary>{below}</details>'

    return (
        '<div class="tex2jax_ignore" style="max-height:30em;overflow:auto;overflow-wrap:anywhere">'
        f"<b>{escaped(repr(taxonomy).strip('<>'))}</b>{siblings_html(taxonomy.roots, '')}</div>"
    )
