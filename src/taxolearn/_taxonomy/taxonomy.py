"""A tree, forest or DAG of categories."""

from __future__ import annotations

import difflib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Any

from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_DEPTH, MAX_NODES
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.codes import from_codes
from taxolearn._taxonomy.ids import as_id, check_characters, lookalikes
from taxolearn._taxonomy.outline import Outline, from_paths, split_path
from taxolearn._taxonomy.printing import outline_html


class Taxonomy:
    """Categories and their parents. It is immutable, and a node is known by its id, which is text.

    `parents` maps each id to the ids of its parents; a root has none, or itself. `names`, `synonyms` and
    `descriptions` map ids to their texts, and `alt_ids` to the other codes by which a file may label rows.
    """

    def __init__(
        self,
        parents: Mapping[Any, Iterable[Any]],
        *,
        names: Mapping[Any, str] | None = None,
        synonyms: Mapping[Any, Iterable[str]] | None = None,
        descriptions: Mapping[Any, str] | None = None,
        alt_ids: Mapping[Any, Iterable[Any]] | None = None,
    ) -> None:
        if not 0 < len(parents) <= MAX_NODES:
            raise InputError(f"A taxonomy has 1 to {MAX_NODES:,} categories; this one has {len(parents):,}.")
        self._parents = {as_id(node): _other_ids(node, above) for node, above in parents.items()}
        self._children = _children_of(self._parents)
        self._depths = _depths_of(self._parents, self._children)
        self._positions = {node: position for position, node in enumerate(self._parents)}
        self._names = {as_id(node): str(name) for node, name in (names or {}).items() if name}
        self._synonyms = {as_id(node): tuple(_listed(s)) for node, s in (synonyms or {}).items() if s}
        self._descriptions = {as_id(node): text for node, text in (descriptions or {}).items() if text}
        self._alt_ids = {
            as_id(n): ids for n, codes in (alt_ids or {}).items() if (ids := _other_ids(n, codes))
        }
        texts = chain(self._names.values(), self._descriptions.values(), *self._synonyms.values())
        check_characters(map(str, texts), "A category's text")

    @classmethod
    def from_edges(
        cls, edges: Iterable[tuple[Any, Any]], *, names: Mapping[Any, str] | None = None
    ) -> Taxonomy:
        """Build from (parent, child) pairs. A parent of None or "" makes the child a root."""
        parents: dict[str, list[str]] = {}
        for parent, child in edges:
            above = [] if parent is None or parent == "" else [as_id(parent)]
            for node in above:
                parents.setdefault(node, [])
            parents.setdefault(as_id(child), []).extend(above)
        return cls(parents, names=names)

    @classmethod
    def from_paths(cls, paths: Iterable[str | Sequence[Any]], *, sep: str | None = None) -> Taxonomy:
        """Build from texts like "A > B", or from sequences of names.

        A node's id is its whole path, joined by " > ", and its name is the last part.
        """
        split = (split_path(as_id(p), sep) if isinstance(p, str) else map(as_id, p) for p in paths)
        return from_outline(from_paths([part.strip() for part in parts if part.strip()] for parts in split))

    @classmethod
    def from_codes(cls, codes: Iterable[Any], *, names: Mapping[Any, str] | None = None) -> Taxonomy:
        """Build from codes, where a code's parent is the longest other code that it starts with.

        Ranges ("31-33"), dots ("1.2.10") and padding with zeros ("1100" above "1110") are understood.
        """
        return cls(from_codes([as_id(code).strip() for code in codes]).parents, names=names)

    @classmethod
    def read(cls, path: str | os.PathLike[str], **options: Any) -> Taxonomy:
        """Read a table, a text file, nested JSON, SKOS or OBO, and tell the form by itself.

        `options` settle what it cannot tell: `format`, `language`, the columns `id`, `parent`, `name`,
        `paths` and `level`, `path_sep`, `sheet`, `header_row`, `delimiter`, `quoting` and `encoding`. See
        docs/files.md.
        """
        from taxolearn._io.taxonomies import read_taxonomy

        taxonomy = (found := read_taxonomy(path, **options)).taxonomy
        log.info(found.summary)
        if twins := lookalikes(taxonomy):
            log.warning(f"{path}: {listing(twins)} are two categories. If they are one, spell them alike.")
        return taxonomy

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, or a table such as CSV, by the path's ending. `read` gives the same taxonomy back."""
        from taxolearn._io.taxonomies import write_outline

        parents = {node: list(above) for node, above in self._parents.items()}
        synonyms = {node: list(texts) for node, texts in self._synonyms.items()}
        alt_ids = {node: list(codes) for node, codes in self._alt_ids.items()}
        write_outline(Outline("", parents, self._names, synonyms, self._descriptions, alt_ids), path)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self._parents)

    @property
    def roots(self) -> tuple[str, ...]:
        return tuple(node for node, above in self._parents.items() if not above)

    @property
    def leaves(self) -> tuple[str, ...]:
        return tuple(node for node, below in self._children.items() if not below)

    def index(self, node: Any) -> int:
        """The node's position in `ids`."""
        return self._positions[self._known(node)]

    def name(self, node: Any) -> str:
        """The node's name, or "" if it has none."""
        return self._names.get(self._known(node), "")

    def synonyms(self, node: Any) -> tuple[str, ...]:
        return self._synonyms.get(self._known(node), ())

    def description(self, node: Any) -> str:
        return self._descriptions.get(self._known(node), "")

    def alt_ids(self, node: Any) -> tuple[str, ...]:
        """The node's other codes, such as a SKOS notation or a former id."""
        return self._alt_ids.get(self._known(node), ())

    def parents(self, node: Any) -> tuple[str, ...]:
        return self._parents[self._known(node)]

    def children(self, node: Any) -> tuple[str, ...]:
        return self._children[self._known(node)]

    def ancestors(self, node: Any) -> tuple[str, ...]:
        """Every node above this one, once each, nearest first."""
        return _reachable(self._known(node), self._parents)

    def descendants(self, node: Any) -> tuple[str, ...]:
        """Every node below this one, once each, nearest first."""
        return _reachable(self._known(node), self._children)

    def path(self, node: Any) -> tuple[str, ...]:
        """The ids from a root down to the node. In a DAG it follows each node's first parent."""
        upward = [self._known(node)]
        while above := self._parents[upward[-1]]:
            upward.append(above[0])
        return tuple(reversed(upward))

    def depth(self, node: Any) -> int:
        """The number of nodes on the longest path from a root to this one; a root has depth 1."""
        return self._depths[self._known(node)]

    def _known(self, node: Any) -> str:
        if type(node) is not str or node not in self._parents:
            check_known(self, [node := as_id(node)])
        return node

    def __len__(self) -> int:
        return len(self._parents)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parents)

    def __contains__(self, node: object) -> bool:
        return as_id(node) in self._parents

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Taxonomy) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.ids)

    def __deepcopy__(self, memo: dict[int, Any]) -> Taxonomy:
        return self  # scikit-learn copies every parameter of every clone

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"_alt_ids": {}} | state)  # pickles of release 0.1.0 have none

    def _repr_html_(self) -> str:
        return outline_html(self)

    def __repr__(self) -> str:
        return f"<Taxonomy: {len(self):,} nodes, {len(self.roots):,} roots, {len(self.leaves):,} leaves>"


def from_outline(outline: Outline) -> Taxonomy:
    return Taxonomy(
        outline.parents,
        names=outline.names,
        synonyms=outline.synonyms,
        descriptions=outline.descriptions,
        alt_ids=outline.alt_ids,
    )


def with_roots(taxonomy: Taxonomy, nodes: Iterable[str]) -> Taxonomy:
    """With those of the nodes that it lacks as further roots."""
    return _reshaped(taxonomy, taxonomy._parents | {node: () for node in nodes if node not in taxonomy})


def without_leaves(taxonomy: Taxonomy, leaves: Collection[str]) -> Taxonomy:
    return _reshaped(
        taxonomy, {node: above for node, above in taxonomy._parents.items() if node not in leaves}
    )


def _reshaped(taxonomy: Taxonomy, parents: Mapping[str, Sequence[str]]) -> Taxonomy:
    if len(parents) == len(taxonomy):
        return taxonomy
    facts = {name: getattr(taxonomy, f"_{name}") for name in ("names", "synonyms", "descriptions", "alt_ids")}
    return Taxonomy(parents, **{name: {n: of[n] for n in of if n in parents} for name, of in facts.items()})


def check_known(taxonomy: Taxonomy, ids: Iterable[str], remedy: str = "") -> None:
    """Refuse ids that the taxonomy lacks, and suggest the nearest that it has."""
    unknown = list(dict.fromkeys(node for node in ids if node not in taxonomy))
    if not unknown:
        return
    # Comparing takes time in the product of the lengths, so only a neighbourhood in sort order is tried.
    hints = []
    for node in unknown[:3]:
        ordered = sorted([*taxonomy, node])
        at = ordered.index(node)
        neighbours = ordered[max(0, at - 2000) : at] + ordered[at + 1 : at + 2000]
        if nearest := difflib.get_close_matches(node[:200], neighbours, cutoff=0.4):
            hints.append(f" Nearest to {listing([node])}: {listing(nearest)}.")
    remedy = remedy or "Correct the label, or add it to the taxonomy."
    raise InputError(f"Not in the taxonomy: {listing(unknown)}.{''.join(hints)} {remedy}")


def _listed(given: Any) -> Iterable[Any]:
    """A single text or number stands for a list of one."""
    return given if hasattr(given, "__iter__") and not isinstance(given, str) else [given]


def _other_ids(node: Any, given: Any) -> tuple[str, ...]:
    ids = dict.fromkeys(map(as_id, _listed(given)))
    ids.pop("", None)
    ids.pop(as_id(node), None)
    return tuple(ids)


def _children_of(parents: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    if "" in parents:
        raise InputError("A category has an empty id. Give every category an id.")
    children: dict[str, list[str]] = {node: [] for node in parents}
    undefined: dict[str, str] = {}
    for node, above in parents.items():
        for parent in above:
            if parent in children:
                children[parent].append(node)
            else:
                undefined.setdefault(parent, node)
    if undefined:
        raise InputError(
            f"These parents are never defined: {listing(undefined)} "
            f"(named by {listing(undefined.values())}). Add them as categories, or correct their ids."
        )
    return {node: tuple(below) for node, below in children.items()}


def _depths_of(parents: Mapping[str, Sequence[str]], children: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Peel the graph level by level; what cannot be peeled lies on or under a cycle.

    graphlib would do the same in three times as long, so it only names the cycle.
    """
    waiting = {node: len(above) for node, above in parents.items()}
    level = [node for node, count in waiting.items() if count == 0]
    depths: dict[str, int] = {}
    depth = 0
    while level:
        depth += 1
        if depth > MAX_DEPTH:
            raise InputError(
                f"The taxonomy is more than {MAX_DEPTH} levels deep at {listing(level)}. "
                "Check that parents and children are not mixed up."
            )
        depths.update(dict.fromkeys(level, depth))
        peeled, level = level, []
        for child in (child for node in peeled for child in children[node]):
            waiting[child] -= 1
            if waiting[child] == 0:
                level.append(child)
    if len(depths) < len(parents):
        try:
            TopologicalSorter({node: parents[node] for node in parents if node not in depths}).prepare()
        except CycleError as error:
            cycle = listing(error.args[1][:-1], 10)
            raise InputError(f"The taxonomy has a cycle through {cycle}. Remove one of its links.") from None
    return depths


def _reachable(start: str, neighbours: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    queue, seen = [start], {start}
    for node in queue:
        fresh = [other for other in neighbours[node] if other not in seen]
        seen.update(fresh)
        queue.extend(fresh)
    return tuple(queue[1:])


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
