"""Taxonomies in JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeGuard

from taxolearn._data.cells import as_list, as_text
from taxolearn._data.options import TaxonomyOptions
from taxolearn._io.evidence import SHOWN, Guess
from taxolearn._io.formats.records import json_table
from taxolearn._io.headings import is_code, role_of, words_of
from taxolearn._io.source import Source
from taxolearn._io.table import Table, distinct_names
from taxolearn._io.taxonomies.choice import asked_format, table_guesses
from taxolearn._io.taxonomies.columns import in_language
from taxolearn._taxonomy.outline import PATH_JOINT, Outline, check_depth

Record = dict[str, object]

_CHILD_WORDS = {"children", "child", "narrower", "nodes", "items", "categories", "subs", "kids"}
_OTHER_RELATIONS = {"part", "parts", "related", "attributes"}
_ENVELOPE_WORDS = {"data", "response", "result", "results", "payload", "taxonomy", "root"}
_NODE_WORDS = {"category", "node", "concept", "data", "attributes"}
_UPWARD = ("parent", "path")


def json_guesses(source: Source, document: object, options: TaxonomyOptions) -> Iterator[Guess[Outline]]:
    """Yield the guesses at how JSON holds a taxonomy: as a tree of records, or as a table."""
    links = document.get("links", document.get("edges")) if isinstance(document, dict) else None
    if isinstance(links, list) and any(isinstance(link, dict) and "target" in link for link in links):
        raise source.error(
            "It holds a graph's nodes and links. Save the links as a table of parent and child."
        )
    content = _without_envelope(document)
    asked = asked_format(options)
    if asked != "nested" and (rows := _plain_rows(content)):
        width = max(map(len, rows))
        numbered = enumerate((row + [None] * (width - len(row)) for row in rows), 1)
        yield from table_guesses(
            Table(source.name, "JSON", distinct_names([""] * width), numbered, "entry"), options
        )
    elif asked == "nested" or (asked is None and _is_nested(content)):
        yield Guess(SHOWN, {"format": "nested"}, partial(_TreeReader(source, options).outline, content))
    else:
        yield from table_guesses(json_table(source, content), options)


def _plain_rows(content: object) -> list[list[object]]:
    """Return the rows of JSON like {"01": "Food"}, {"Nuts": "Food"} or [["Food", "Nuts"]], and else []."""
    if isinstance(content, dict) and not _is_record(content) and any(content.values()):
        content = list(map(list, content.items()))
    if not isinstance(content, list) or not all(isinstance(row, list) and row for row in content):
        return []
    is_nested = any(isinstance(cell, list | dict) for row in content for cell in row)
    return [] if is_nested else content


def _is_nested(content: object) -> bool:
    """Tell whether JSON is a tree, rather than a flat list of records."""
    if not isinstance(content, list) or not all(isinstance(record, dict) for record in content):
        return True
    below = (child for record in content for child in _children(record))
    points_up = _point_upward(content)
    return any(isinstance(child, dict) or not points_up for child in below)


def _point_upward(records: list[Record]) -> bool:
    """Tell whether records name their parents or paths."""
    return any(role_of(key) in _UPWARD for record in records[:100] for key in record)


def _without_envelope(document: object, depth: int = 0) -> object:
    """Return the records inside an envelope such as {"version": 2, "categories": [...]}, or under their ids.

    An envelope may have a code and a name. It is a root only if it has them as its records do.
    """
    if not isinstance(document, dict) or not document or depth > 3:
        return document
    values = list(document.values())
    if all(isinstance(value, dict) for value in values) and _point_upward(values):
        return [{"id": key} | record for key, record in document.items()]
    held = {key: value for key, value in document.items() if _is_node_list(value)}
    lists = [records for key, records in held.items() if key.lower() in _CHILD_WORDS] or list(held.values())
    wrapped = [v for key, v in document.items() if isinstance(v, dict) and _ENVELOPE_WORDS & {*words_of(key)}]
    if len(wrapped) == 1 and not lists:
        inner = _without_envelope(wrapped[0], depth + 1)
        has_root = isinstance(inner, dict) and _is_record(_flattened_node(inner)) and _children(inner)
        if isinstance(inner, list) or has_root:
            return inner
    if len(lists) == 1:
        own, first = {key for key in document if role_of(key) in ("id", "name")}, lists[0][0]
        are_siblings = _point_upward(lists[0]) and not _point_upward([document]) and not _children(first)
        is_root = _is_record(document) and not own.isdisjoint(first) and not are_siblings
        return document if is_root else lists[0]
    inside = (_without_envelope(value, depth + 1) for value in values if isinstance(value, dict))
    found_in = [found for found in inside if isinstance(found, list)]
    return found_in[0] if len(found_in) == 1 and not lists and _point_upward(found_in[0]) else document


def _flattened_node(item: object) -> object:
    """Lift the inner fields of a node like {"category": {"id": 1}, "children": []}. Other items stay."""
    if not isinstance(item, dict) or _is_record(item):
        return item
    own = [value for value in item.values() if _is_record(value)]
    is_node = len(own) == 1 and not _children(own[0]) and not _NODE_WORDS.isdisjoint(item)
    return item | own[0] if is_node else item


def _field(record: Record, role: str) -> object:
    """Return a record's value for a role such as "id": that under the shortest key with the role, or None."""
    keys = [key for key in record if role_of(key) == role and not isinstance(record[key], dict | bool)]
    if role == "id" and not keys and _field(record, "name") is None:  # as in {"division": "01"}
        ranks = {key: value for key, value in record.items() if role_of(key) == "rank"}
        keys = [key for key, value in ranks.items() if isinstance(value, str) and is_code(value.upper())]
    return record[min(keys, key=len)] if keys else None


def _is_record(value: object) -> TypeGuard[Record]:
    """Tell whether a value is an object with an id or a name."""
    return isinstance(value, dict) and any(
        isinstance(_field(value, role), str | int | float) for role in ("id", "name")
    )


def _is_node(value: object) -> TypeGuard[Record]:
    """Tell whether a value is an object with an id, a name or a list of children."""
    return _is_record(value) or (isinstance(value, dict) and isinstance(value.get("children"), list))


def _is_node_list(value: object) -> bool:
    """Tell whether a value is a list of objects that starts with a category."""
    if not isinstance(value, list) or not value:
        return False
    return _is_node(value[0]) and all(type(item) is dict for item in value)


def _children(record: Record) -> list[object]:
    """Return a record's children: those under a usual key, or else under any key that holds records.

    Parts and related concepts are no children.
    """
    usual: list[object] = []
    others: list[object] = []
    for key, value in record.items():
        if not isinstance(value, list | dict) or role_of(key) in (*_UPWARD, "synonyms", "alt_ids"):
            continue
        words = words_of(key) or [""]
        if _CHILD_WORDS.intersection(words) or words[0].startswith("sub"):
            usual += value if isinstance(value, list) else [value]
        elif isinstance(value, list) and _OTHER_RELATIONS.isdisjoint(words):
            others += filter(_is_record, value)
    return usual or others


def _is_adjacency(document: object) -> TypeGuard[dict[str, list[object]]]:
    """Tell whether JSON is like {"a": ["b", "c"], "b": ["d"]}, where a child comes again as a key."""
    if not isinstance(document, dict) or not all(isinstance(value, list) for value in document.values()):
        return False
    below = [(key, child) for key, value in document.items() for child in value]
    plain = all(isinstance(child, str | int) for _, child in below)
    return plain and any(str(child) in document and str(child) != key for key, child in below)


def _is_flat(item: Record) -> bool:
    """Tell whether an object has several values, all of them texts or numbers."""
    return len(item) > 1 and all(isinstance(value, str | int | float) for value in item.values())


def _entries(value: object) -> Iterator[tuple[Record, object]]:
    """Yield each category at one level of nested JSON as a record, with what lies below it."""
    for item in map(_flattened_node, value if isinstance(value, list) else [value]):
        if _is_node(item):
            yield item, _children(item)
        elif isinstance(value, list) and isinstance(item, dict) and _is_flat(item):
            yield item, None  # a record too, but one with no id or name
        elif isinstance(item, dict):
            for key, below in item.items():
                if _is_record(below):
                    yield {"id": key, **below}, _children(below)
                else:
                    yield {"name": key}, below
        elif item is not None and item != "":
            yield {"name": item}, None


@dataclass
class _TreeReader:
    """Reads a tree of nested JSON into an outline."""

    source: Source
    options: TaxonomyOptions

    def outline(self, content: object) -> Outline:
        """Read lists of children by their parents, a list of paths, or nested records."""
        outline = Outline("nested JSON")
        if _is_adjacency(content):
            for parent, children in content.items():
                outline.add(as_text(parent))
                for child in children:
                    outline.add(as_text(child), as_text(parent))
        elif isinstance(content, list) and content and isinstance(content[-1], str) and ">" in content[-1]:
            for path in content:
                outline.add_path([part.strip() for part in as_text(path).split(">")])
        else:
            self._add(outline, content, "", 1, refers=False)
        return outline

    def _add(self, outline: Outline, value: object, parent: str, depth: int, *, refers: bool) -> None:
        """Add the categories in `value` under `parent`, and all that lie below them.

        `refers` says that the parent has an id, so that a bare text below it is an id too.
        """
        for record, below in _entries(value):
            node, name = self._text(record, "id"), self._text(record, "name")
            if isinstance(record.get("name"), list) or not (node or name):
                raise self.source.error(
                    f"A category under {parent or 'the top'!r} has no id or name. Give it one, "
                    "or name its keys with --taxonomy-id and --taxonomy-name."
                )
            check_depth(depth, node or name)
            has_id = bool(node)
            if not node and ((refers and below is None) or (name.startswith("/") or "://" in name)):
                node, name = name, ""
            if not node:
                node = f"{parent}{PATH_JOINT}{name}" if parent else name
            stated, path = as_text(_field(record, "parent")), _field(record, "path")
            if has_id and isinstance(path, list) and all(map(_is_record, path)):  # ancestors, from the top
                steps = [(self._text(step, "id"), self._text(step, "name")) for step in path]
                for (above, _), (step, title) in pairwise([("", ""), *steps]):
                    outline.add(step, above, title)
                stated = next((step for step, _ in reversed(steps) if step != node), stated)
            outline.add(node, stated if stated in outline.parents else parent, name)
            if synonyms := as_list(_field(record, "synonyms"), ""):
                outline.synonyms[node] = synonyms
            if description := as_text(_field(record, "description")):
                texts = outline.descriptions if name else outline.names
                texts[node] = description
            self._add(outline, below, node, depth + 1, refers=has_id)

    def _text(self, record: Record, role: str) -> str:
        """Return a record's "id" or "name" as text, from the key that the user named if the record has it.

        A name may come in several languages.
        """
        given = getattr(self.options, role)
        value = record[given] if given in record else _field(record, role)
        if value is None and role == "name":
            value = next((v for key, v in record.items() if role_of(key) == role and v), None)
        return as_text(in_language(value, self.options.language)).strip()
