"""A tree, forest or DAG of categories."""

from __future__ import annotations

import difflib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_DEPTH, MAX_NODES
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.codes import from_codes
from taxolearn._taxonomy.ids import as_id, check_characters, lookalikes
from taxolearn._taxonomy.outline import Outline, from_paths, split_path
from taxolearn._taxonomy.printing import outline_html

if TYPE_CHECKING:
    from taxolearn._data.options import TaxonomyKeywords

Item = TypeVar("Item")


class Taxonomy:
    """An immutable tree, forest or directed acyclic graph of categories.

    A category, or node, is known by its id, which is text: `101` and `101.0` stand for "101". A method
    raises `InputError` for a node that the taxonomy lacks. `len`, `in` and iteration work on the ids.

    Parameters
    ----------
    parents : mapping
        The ids of each node's parents, by its id. A root has none, or itself.
    names : mapping, optional
        The name of each node, by its id.
    synonyms : mapping, optional
        A list of other names for each node.
    descriptions : mapping, optional
        The definition of each node.
    alt_ids : mapping, optional
        A list of other codes by which a file may label rows with each node.

    Examples
    --------
    >>> from taxolearn import Taxonomy
    >>> taxonomy = Taxonomy({"1": [], "11": ["1"], "12": ["1"]}, names={"1": "Food", "11": "Nuts"})
    >>> taxonomy.children("1")
    ('11', '12')
    >>> [taxonomy.name(node) for node in taxonomy.path("11")]
    ['Food', 'Nuts']
    """

    def __init__(
        self,
        parents: Mapping[Any, Iterable[object]],
        *,
        names: Mapping[Any, str] | None = None,
        synonyms: Mapping[Any, Iterable[str]] | None = None,
        descriptions: Mapping[Any, str] | None = None,
        alt_ids: Mapping[Any, Iterable[object]] | None = None,
    ) -> None:
        if not 0 < len(parents) <= MAX_NODES:
            raise InputError(f"A taxonomy has 1 to {MAX_NODES:,} categories; this one has {len(parents):,}.")
        self._parents = {as_id(node): _other_ids(node, above) for node, above in parents.items()}
        self._children = _children_of(self._parents)
        self._depths = _depths_of(self._parents, self._children)
        self._positions = {node: position for position, node in enumerate(self._parents)}
        self._names = {as_id(node): str(name) for node, name in (names or {}).items() if name}
        self._synonyms = {as_id(node): _as_texts(s) for node, s in (synonyms or {}).items() if s}
        self._descriptions = {as_id(node): text for node, text in (descriptions or {}).items() if text}
        other_ids = {as_id(node): _other_ids(node, codes) for node, codes in (alt_ids or {}).items()}
        self._alt_ids = {node: codes for node, codes in other_ids.items() if codes}
        texts = chain(self._names.values(), self._descriptions.values(), *self._synonyms.values())
        check_characters(map(str, texts), "A category's text")

    @classmethod
    def from_edges(
        cls, edges: Iterable[tuple[object, object]], *, names: Mapping[Any, str] | None = None
    ) -> Taxonomy:
        """Build a taxonomy from links between parents and children.

        Parameters
        ----------
        edges : iterable of (parent, child)
            Pairs of ids. A parent of None or "" makes the child a root.
        names : mapping, optional
            The name of each node, by its id.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> from taxolearn import Taxonomy
        >>> Taxonomy.from_edges([("food", "nuts"), ("food", "fruit")]).leaves
        ('nuts', 'fruit')
        """
        parents: dict[str, list[str]] = {}
        for parent, child in edges:
            above = [] if parent is None or parent == "" else [as_id(parent)]
            for node in above:
                parents.setdefault(node, [])
            parents.setdefault(as_id(child), []).extend(above)
        return cls(parents, names=names)

    @classmethod
    def from_paths(cls, paths: Iterable[str | Sequence[object]], *, sep: str | None = None) -> Taxonomy:
        """Build a taxonomy from paths of names.

        A node's id is its whole path, joined by " > ", and its name is the last part.

        Parameters
        ----------
        paths : iterable of str or of sequences
            Texts like "Food > Nuts", or sequences of names from the top down.
        sep : str, optional
            What separates the names in a text, if not ">".

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> from taxolearn import Taxonomy
        >>> Taxonomy.from_paths(["Food > Nuts", ("Food", "Fruit")]).ids
        ('Food', 'Food > Nuts', 'Food > Fruit')
        """

        def names_in(path: str | Sequence[object]) -> list[str]:
            parts = split_path(as_id(path), sep) if isinstance(path, str) else map(as_id, path)
            return [part.strip() for part in parts if part.strip()]

        return from_outline(from_paths(map(names_in, paths)))

    @classmethod
    def from_codes(cls, codes: Iterable[object], *, names: Mapping[Any, str] | None = None) -> Taxonomy:
        """Build a taxonomy from codes, where a code's parent is the longest other code that it starts with.

        Parameters
        ----------
        codes : iterable
            The ids. Ranges ("31-33"), dots ("1.2.10") and padding with zeros ("1100" above "1110") are
            understood.
        names : mapping, optional
            The name of each node, by its code.

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> from taxolearn import Taxonomy
        >>> Taxonomy.from_codes(["31-33", "311", "3111"]).path("3111")
        ('31-33', '311', '3111')
        """
        return cls(from_codes([as_id(code).strip() for code in codes]).parents, names=names)

    @classmethod
    def read(cls, path: str | os.PathLike[str], **options: Unpack[TaxonomyKeywords]) -> Taxonomy:
        """Read a taxonomy from a table, a text file, nested JSON, SKOS or OBO.

        The file's form and columns are detected. Where they are ambiguous, `InputError` names the option
        that settles them.

        Parameters
        ----------
        path : str or path-like
            The file.
        format : str, optional
            Its form: "parents", "children", "edges", "paths", "levels", "codes", "ordered", "flat",
            "indented", "nested", "skos" or "obo".
        id, parent, name, paths : str, optional
            The columns of ids or codes, of parents, of names and of paths.
        level : str or list of str, optional
            The columns of the levels, from the top down.
        language : str, optional
            The language of names in SKOS or in a table's headings, such as "de".
        path_sep : str, optional
            What separates the parts of a path, if not ">"; "" for no paths.
        sheet : str or int, optional
            A sheet's name or its number from 1, or an SDMX code list's id.
        header_row : int, optional
            The line that names the columns; 0 if none does.
        delimiter : str, optional
            The character between cells, or "tab".
        quoting : {"double", "none"}, optional
            Whether double quotes enclose cells.
        encoding : str, optional
            The file's encoding, such as "utf-8" or "cp1250".

        Returns
        -------
        Taxonomy

        Examples
        --------
        >>> from pathlib import Path
        >>> from taxolearn import Taxonomy
        >>> _ = Path("goods.csv").write_text("code,parent,name\\n1,,Food\\n11,1,Nuts\\n")
        >>> Taxonomy.read("goods.csv").name("11")
        'Nuts'
        """
        from taxolearn._io.taxonomies import read_taxonomy

        found = read_taxonomy(path, **options)
        taxonomy = found.taxonomy
        log.info(found.summary)
        if twins := lookalikes(taxonomy):
            log.warning(f"{path}: {listing(twins)} are two categories. If they are one, spell them alike.")
        return taxonomy

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the taxonomy to a file, from which `read` gives it back.

        Parameters
        ----------
        path : str or path-like
            The file. Its ending chooses JSON, or a table such as CSV.
        """
        from taxolearn._io.taxonomies import write_outline

        parents = {node: list(above) for node, above in self._parents.items()}
        synonyms = {node: list(texts) for node, texts in self._synonyms.items()}
        alt_ids = {node: list(codes) for node, codes in self._alt_ids.items()}
        write_outline(Outline("", parents, self._names, synonyms, self._descriptions, alt_ids), path)

    @property
    def ids(self) -> tuple[str, ...]:
        """The ids of all nodes, in the order in which they were given."""
        return tuple(self._parents)

    @property
    def roots(self) -> tuple[str, ...]:
        """The ids of the nodes that have no parent."""
        return tuple(node for node, above in self._parents.items() if not above)

    @property
    def leaves(self) -> tuple[str, ...]:
        """The ids of the nodes that have no children."""
        return tuple(node for node, below in self._children.items() if not below)

    def index(self, node: object) -> int:
        """Return a node's position in `ids`.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        int
        """
        return self._positions[self._checked_id(node)]

    def name(self, node: object) -> str:
        """Return a node's name, or "" if it has none.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        str
        """
        return self._names.get(self._checked_id(node), "")

    def synonyms(self, node: object) -> tuple[str, ...]:
        """Return a node's other names.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        tuple of str
        """
        return self._synonyms.get(self._checked_id(node), ())

    def description(self, node: object) -> str:
        """Return a node's definition, or "" if it has none.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        str
        """
        return self._descriptions.get(self._checked_id(node), "")

    def alt_ids(self, node: object) -> tuple[str, ...]:
        """Return a node's other codes, such as a SKOS notation or a former id.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        tuple of str
        """
        return self._alt_ids.get(self._checked_id(node), ())

    def parents(self, node: object) -> tuple[str, ...]:
        """Return the ids of the nodes directly above a node.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        tuple of str
        """
        return self._parents[self._checked_id(node)]

    def children(self, node: object) -> tuple[str, ...]:
        """Return the ids of the nodes directly below a node.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        tuple of str
        """
        return self._children[self._checked_id(node)]

    def ancestors(self, node: object) -> tuple[str, ...]:
        """Return the ids of all nodes above a node, each once, nearest first.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        tuple of str
        """
        return _reachable(self._checked_id(node), self._parents)

    def descendants(self, node: object) -> tuple[str, ...]:
        """Return the ids of all nodes below a node, each once, nearest first.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        tuple of str
        """
        return _reachable(self._checked_id(node), self._children)

    def path(self, node: object) -> tuple[str, ...]:
        """Return the ids from a root down to a node, by way of each node's first parent.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        tuple of str
        """
        upward = [self._checked_id(node)]
        while above := self._parents[upward[-1]]:
            upward.append(above[0])
        return tuple(reversed(upward))

    def depth(self, node: object) -> int:
        """Return the number of nodes on the longest path from a root to a node. A root has depth 1.

        Parameters
        ----------
        node : str or int
            The node's id.

        Returns
        -------
        int
        """
        return self._depths[self._checked_id(node)]

    def _checked_id(self, node: object) -> str:
        """Return a node's id as text. Raise InputError if the taxonomy lacks it."""
        if type(node) is str and node in self._parents:
            return node
        node_id = as_id(node)
        check_known(self, [node_id])
        return node_id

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

    def __deepcopy__(self, memo: dict[int, object]) -> Taxonomy:
        return self  # scikit-learn copies every parameter of every clone

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"_alt_ids": {}} | state)  # pickles of release 0.1.0 have none

    def _repr_html_(self) -> str:
        return outline_html(self)

    def __repr__(self) -> str:
        return f"<Taxonomy: {len(self):,} nodes, {len(self.roots):,} roots, {len(self.leaves):,} leaves>"


def from_outline(outline: Outline) -> Taxonomy:
    """Build a taxonomy from what a reader gathered, which checks its links."""
    return Taxonomy(
        outline.parents,
        names=outline.names,
        synonyms=outline.synonyms,
        descriptions=outline.descriptions,
        alt_ids=outline.alt_ids,
    )


def with_roots(taxonomy: Taxonomy, nodes: Iterable[str]) -> Taxonomy:
    """Return the taxonomy with those of `nodes` that it lacks added as roots."""
    return _with_nodes(taxonomy, taxonomy._parents | {node: () for node in nodes if node not in taxonomy})


def without_leaves(taxonomy: Taxonomy, leaves: Collection[str]) -> Taxonomy:
    """Return the taxonomy with these leaves removed."""
    return _with_nodes(
        taxonomy, {node: above for node, above in taxonomy._parents.items() if node not in leaves}
    )


def _with_nodes(taxonomy: Taxonomy, parents: Mapping[str, Sequence[str]]) -> Taxonomy:
    """Return a taxonomy of the nodes in `parents`, which adds or removes some.

    Those that stay keep their texts.
    """
    if len(parents) == len(taxonomy):
        return taxonomy

    def kept(by_node: Mapping[str, Item]) -> dict[str, Item]:
        return {node: value for node, value in by_node.items() if node in parents}

    return Taxonomy(
        parents,
        names=kept(taxonomy._names),
        synonyms=kept(taxonomy._synonyms),
        descriptions=kept(taxonomy._descriptions),
        alt_ids=kept(taxonomy._alt_ids),
    )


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


def _as_iterable(given: object) -> Iterable[object]:
    """Wrap a single text or number in a list. Return any other iterable as it is."""
    return given if hasattr(given, "__iter__") and not isinstance(given, str) else [given]


def _as_texts(given: object) -> tuple[str, ...]:
    """Return one text or several as a tuple."""
    return tuple(map(str, _as_iterable(given)))


def _other_ids(node: object, given: object) -> tuple[str, ...]:
    """Return the distinct ids in `given`, without empty ones and that of `node` itself."""
    ids = dict.fromkeys(map(as_id, _as_iterable(given)))
    ids.pop("", None)
    ids.pop(as_id(node), None)
    return tuple(ids)


def _children_of(parents: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Map each node to its children. Refuse an empty id, and a parent that is no node."""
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
    """Compute each node's depth, and refuse a cycle or too many levels.

    The graph is peeled level by level, and what is left lies on or under a cycle. graphlib would take three
    times as long, so it only names the cycle.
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
    """Return the nodes that can be reached from `start`, breadth first, without `start` itself."""
    queue, seen = [start], {start}
    for node in queue:
        unseen = [other for other in neighbours[node] if other not in seen]
        seen.update(unseen)
        queue.extend(unseen)
    return tuple(queue[1:])


def own_texts(taxonomy: Taxonomy, node: str, descriptions: bool) -> list[str]:
    """Return a category's distinct texts: its name, its synonyms and, if asked for, its description."""
    texts = [
        taxonomy.name(node),
        *taxonomy.synonyms(node),
        taxonomy.description(node) if descriptions else "",
    ]
    return [text for text in dict.fromkeys(texts) if text]


def categories_without_rows(taxonomy: Taxonomy, used: Iterable[str]) -> list[str]:
    """Return the categories that no row is labelled with, at the level at which rows are labelled.

    That is the leaves, unless no row is labelled with one: whoever codes to three digits wants no more.
    """
    used = set(used)
    if any(not taxonomy.children(node) for node in used) or not used:
        return [node for node in taxonomy.leaves if node not in used]
    level = max(map(taxonomy.depth, used))
    return [node for node in taxonomy if node not in used and taxonomy.depth(node) == level]
