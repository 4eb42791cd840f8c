"""Finding the id that a label means, when it is not spelled as one."""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from taxolearn._taxonomy.ids import as_number, code_and_name, folded, unwrapped
from taxolearn._taxonomy.outline import OTHER_PATH_SEPARATORS, split_path
from taxolearn._taxonomy.taxonomy import Taxonomy

Spelling = Callable[[str], Hashable]  # what is left of a code when some of its form does not count

_PLAIN_NUMBER = re.compile(r"(0|[1-9]\d*)([.,](0|\d*[1-9]))?")  # as a spreadsheet or pandas writes one
_NEGATIVE = re.compile(r"[-–−]\s+\d+|[1-9]\d*\s*[-–−]|\([1-9]\d*\)")  # as ledgers and reports write one
AS_TEXT = "Write the column's codes in full, with their zeros, and as text."


class LabelMatcher:
    """Matches labels to a taxonomy's ids. Called with a label, it returns the ids that the label may mean.

    A label is repaired only if there is exactly one.
    """

    def __init__(self, taxonomy: Taxonomy, path_sep: str | None) -> None:
        self._taxonomy = taxonomy
        self._separators = (None, *OTHER_PATH_SEPARATORS) if path_sep is None else (path_sep,)
        self._indexes: dict[Spelling, dict[Hashable, list[tuple[str, str]]]] = {}

    def __call__(self, label: str) -> list[str]:
        """Return the ids that a label may mean.

        The closest kind of match decides, so that a loose one never competes with a close one.
        """
        if _NEGATIVE.fullmatch(label):
            return self.by_code(label)
        close = (self.by_code, self._by_name, self._by_path, self._by_code_and_name)
        for match in (*close, self._by_punctuation, self._by_padding):
            if found := match(label):
                return list(dict.fromkeys(found))
        return []

    def of_column(self, labels: Iterable[str], *, are_numbers: bool) -> dict[str, list[str]]:
        """Return the ids that each label of one column may mean.

        If its cells were numbers, or one code has plainly lost a zero, each code that could have lost one is
        in doubt. The column settles the doubt if all its other codes have one length.
        """
        found = {label: self(label) for label in dict.fromkeys(labels)}
        same_numbers = {x: self.as_number(x) for x in found if _PLAIN_NUMBER.fullmatch(x)}
        if not are_numbers and all(label in nodes or not nodes for label, nodes in same_numbers.items()):
            return found
        doubts = {label: nodes for label, nodes in same_numbers.items() if len(nodes) > 1}
        lengths = {len(nodes[0]) for label, nodes in found.items() if len(nodes) == 1 and label not in doubts}
        for label, nodes in doubts.items():
            found[label] = [node for node in nodes if {len(node)} == lengths] or nodes
        return found

    def as_number(self, label: str) -> list[str]:
        """Return the ids of which a spreadsheet makes the same number as of this label."""
        return [node for node, code in self._look_up(_number, _number(label)) if code == node]

    def by_code(self, label: str) -> list[str]:
        """Return the ids that a label spells as a code or an alternative id.

        It may be exact, wrapped, the same number, in another case, or the end of a URI, which are tried in
        turn.
        """
        if label in self._taxonomy:
            return [label]
        if _NEGATIVE.fullmatch(label):
            return []
        for spelling in (unwrapped, _number, _caseless):
            if found := self._look_up(spelling, spelling(label)):
                return [node for node, _ in found]
        return [node for node, _ in self._look_up(_uri_end, _caseless(label))]

    def _by_name(self, label: str) -> list[str]:
        """Return the ids of the categories that have this label as their name, in any case."""
        return self._names.get(folded(label), [])

    def _by_code_and_name(self, label: str) -> list[str]:
        """Return the ids that fit both parts of a label like "0111 Barley"."""
        code, name = code_and_name(label)
        return [node for node in self.by_code(code) if node in self._by_name(name)]

    def _by_path(self, label: str) -> list[str]:
        """Return the ids at the end of a path of codes or names. Paths that start at a root are preferred."""
        splits = (split_path(label, separator) for separator in self._separators)
        parts = next((split for split in splits if split != [label]), [])
        if not parts:
            return []
        last, *above = ({*self.by_code(part), *self._by_name(part)} for part in reversed(parts))
        trails = {(node, node) for node in last}  # a node, and the highest ancestor that fits so far
        for fitting in above:
            trails = {
                (node, up) for node, top in trails for up in fitting.intersection(self._taxonomy.parents(top))
            }
        whole = {node for node, top in trails if not self._taxonomy.parents(top)}
        return sorted(whole or {node for node, _ in trails})

    def _by_punctuation(self, label: str) -> list[str]:
        """Return the ids that differ from a label only in punctuation.

        So "F141" is "F14.1" and "K_9" is "K:9", but "1.12" is not "11.2".
        """
        parts = _segments(label)

        def fits(code: str) -> bool:
            theirs = _segments(code)
            if len(parts) == 1 and not label.startswith("0"):
                return True  # a spreadsheet may have dropped its first zeros too
            return parts == theirs or (1 in (len(parts), len(theirs)) and "".join(parts) == "".join(theirs))

        return [node for node, code in self._look_up(_bare, _bare(label)) if fits(code)]

    def _by_padding(self, label: str) -> list[str]:
        """Return the ids that differ from a label only in their last zeros, as "312" does from "3120".

        Such zeros fill a code up to the lowest level's width, but only where codes spell the hierarchy.
        """
        if (whole := re.sub(r"^(\d+)\.0+$", r"\1", label)) in self._taxonomy:
            return [whole]
        given = "".join(_segments(label))
        found = []
        for node, code in self._look_up(_stem, _stem(label)):
            widths = sorted([len(given), len("".join(_segments(code)))])
            if widths[0] < widths[1] == self._widest and self._has_prefix_link(node):
                found.append(node)
        return found

    def _has_prefix_link(self, node: str) -> bool:
        """Tell whether a node's code extends that of a parent, or is extended by that of a child."""
        links = [(node, child) for child in self._taxonomy.children(node)]
        links += [(parent, node) for parent in self._taxonomy.parents(node)]
        return any(_stem(parent) and _stem(child).startswith(_stem(parent)) for parent, child in links)

    @cached_property
    def _widest(self) -> int:
        """The length, without punctuation, of the longest code that spells its place in the hierarchy."""
        linked = filter(self._has_prefix_link, self._taxonomy)
        return max((len("".join(_segments(node))) for node in linked), default=0)

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        """The ids by their case-folded names."""
        names: dict[str, list[str]] = {}
        for node in self._taxonomy:
            names.setdefault(folded(self._taxonomy.name(node)), []).append(node)
        return names | {"": []}

    def _look_up(self, spelling: Spelling, key: Hashable) -> Iterable[tuple[str, str]]:
        """Return (node, code) for each id or alternative id that the function `spelling` turns into `key`."""
        if key in (None, ""):
            return []
        if spelling not in self._indexes:
            index = self._indexes[spelling] = {}
            for node in self._taxonomy:
                for code in (node, *self._taxonomy.alt_ids(node)):
                    index.setdefault(spelling(code), []).append((node, code))
        return self._indexes[spelling].get(key, [])


def _number(code: str) -> Hashable:
    """Return the number that a spreadsheet makes of a code, or None."""
    return as_number(unwrapped(code))


def _caseless(code: str) -> str:
    """Return a code case-folded, and without what is wrapped around it."""
    return folded(unwrapped(code))


def _uri_end(code: str) -> str:
    """Return a URI's last part in lower case, or "" for a code that is no URI."""
    return re.split("[/#]", _caseless(code))[-1] if "://" in code else ""


def _segments(code: str) -> list[str]:
    """Return the parts between a code's punctuation. A sign belongs to the first, and a word has no parts."""
    return re.findall(r"(?:^[-–−.,])?[^-–.,:_/\s]+", _caseless(code)) if re.search(r"\d", code) else []


def _bare(code: str) -> str:
    """Return a code without its punctuation and its first zeros."""
    return "".join(_segments(code)).lstrip("0")


def _stem(code: str) -> str:
    """Return a code without its punctuation and its last zeros."""
    return "".join(_segments(code)).rstrip("0")
