"""A taxonomy as plain data, and how paths make one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_DEPTH, MAX_ID, MAX_NODES

PATH_JOINT = " > "
OTHER_PATH_SEPARATORS = ("::", "->", "--", "»", "→", " / ", "/", "\\", "|")


@dataclass
class Outline:
    """A taxonomy as a reader gathers it: plain, mutable data, with notes on how the file was read."""

    form: str = ""  # how the file was understood, in words
    parents: dict[str, list[str]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    synonyms: dict[str, list[str]] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    alt_ids: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what the user should know about this reading
    options: dict[str, object] = field(default_factory=dict)  # which would repeat it
    rows: Sequence[str] = ()  # the category of each row of a table, or ""
    unused: list[str] = field(default_factory=list)  # the headings of columns that gave nothing
    objection: str = ""  # how the table's other evidence speaks against this reading

    def add(self, node: str, parent: str | None = None, name: str = "") -> None:
        """Add a node if it is new, and link it to `parent`. A node keeps the first name that it gets."""
        if len(node) > MAX_ID:
            raise InputError(f"The id or path {listing([node[:200]])} is longer than {MAX_ID:,} characters.")
        above = self.parents.setdefault(node, [])
        if parent and parent not in above[-1:]:
            above.append(parent)
        if name:
            self.names.setdefault(node, name)
        if len(self.parents) > MAX_NODES:
            raise InputError(f"A taxonomy has at most {MAX_NODES:,} categories; this one has more.")

    def add_path(self, parts: Sequence[str]) -> str:
        """Add a node for each prefix of a path of names, and return the id of the last.

        A node's id is its whole prefix, such as "Food > Nuts".
        """
        check_depth(len(parts), parts[0])
        node = ""
        for part in parts:
            parent = node
            node = f"{parent}{PATH_JOINT}{part}" if parent else part
            self.add(node, parent, part)
        return node

    def add_chain(self, nodes: Sequence[str]) -> None:
        """Add ids, each the parent of the next."""
        for parent, node in zip([None, *nodes], nodes, strict=False):
            self.add(node, parent)

    def renamed(self, ids: dict[str, str]) -> "Outline":
        """Return a copy in which `ids` replaces the ids of some nodes. Nodes that get the same id merge."""
        other = Outline(self.form, notes=self.notes, options=self.options, unused=self.unused)
        other.rows = [ids.get(node, node) for node in self.rows]
        for node, above in self.parents.items():
            for parent in above or [""]:
                other.add(ids.get(node, node), ids.get(parent, parent), self.names.get(node, ""))
        other.synonyms = {ids.get(node, node): texts for node, texts in self.synonyms.items()}
        other.descriptions = {ids.get(node, node): text for node, text in self.descriptions.items()}
        other.alt_ids = {ids.get(node, node): codes for node, codes in self.alt_ids.items()}
        return other


def check_depth(depth: int, near: str) -> None:
    """Raise InputError if `depth` is past the limit. `near` names the place in the message."""
    if depth > MAX_DEPTH:
        raise InputError(f"The taxonomy is more than {MAX_DEPTH} levels deep near {listing([near])}.")


def split_path(path: str, separator: str | None = None) -> list[str]:
    """Split a path like "Food > Nuts" into its names. A text that is no path gives one name.

    Where some ">" has spaces around it, only such a one separates: "Cars > Vans >3.5 t" has two parts.
    """
    if separator is None:
        separator = PATH_JOINT if PATH_JOINT in path else ">"
    parts = [part.strip() for part in path.split(separator)] if separator else [path.strip()]
    is_no_path = separator == ">" and (not all(parts) or "</" in path)  # like ">50" or "<b>Nuts</b>."
    return [path.strip()] if is_no_path else [part for part in parts if part]


def from_paths(paths: Iterable[Sequence[str]]) -> Outline:
    """Build an outline from paths, each a sequence of names from the top down."""
    outline = Outline("paths")
    for parts in filter(None, paths):
        outline.add_path(parts)
    return outline


def runs_upward(columns: Sequence[Sequence[str]]) -> bool:
    """Tell whether level columns run from the finest level to the broadest.

    The broadest is the one that is fuller, or else has fewer distinct values.
    """
    first, last = columns[0], columns[-1]
    only_first = any(a and not b for a, b in zip(first, last, strict=True))
    only_last = any(b and not a for a, b in zip(first, last, strict=True))
    if only_first or only_last:
        return not only_first and bool(last[0])
    n_pairs = len(set(zip(first, last, strict=True)))
    return len(set(first)) > len(set(last)) and n_pairs < 1.2 * len(set(first))
