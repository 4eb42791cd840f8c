"""Writing a taxonomy, so that reading gives it back."""

import json
import os
import re
from collections.abc import Mapping

from taxolearn._io.source import format_suffix
from taxolearn._io.writer import open_output, write_table
from taxolearn._taxonomy.outline import Outline


def write_outline(outline: Outline, path: str | os.PathLike[str]) -> None:
    """Write a taxonomy as JSON, with a record for each node, or as a table, with a row for each link."""
    texts: dict[str, Mapping[str, object]] = {
        "name": outline.names,
        "synonyms": outline.synonyms,
        "description": outline.descriptions,
        "alt_ids": outline.alt_ids,
    }
    if format_suffix(path) == ".json":
        records = []
        for node, above in outline.parents.items():
            own = {key: by_node[node] for key, by_node in texts.items() if node in by_node}
            records.append({"id": node, "parents": above, "name": "", **own})
        lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
        with open_output(path) as file:
            file.write(f"[\n{lines}\n]\n".encode())
        return
    for key, lists in (("synonyms", outline.synonyms), ("alt_ids", outline.alt_ids)):
        texts[key] = {node: _joined(listed) for node, listed in lists.items()}
    columns = [key for key, by_node in texts.items() if by_node or key == "name"]
    with write_table(path, ["id", "parent", *columns]) as write:
        write(
            [node, parent, *(texts[key].get(node, "") for key in columns)]
            for node, above in outline.parents.items()
            for parent in above or [""]
        )


def is_written_here(headings: list[str]) -> bool:
    """Whether a table has the columns of `write_outline`. Its parents then hold, whatever its ids spell."""
    required = [heading for heading in headings if heading not in ("synonyms", "description", "alt_ids")]
    return required in (["id", "parent", "name"], ["id", "parents", "name"])


def _joined(texts: list[str]) -> str:
    """Join texts into one cell with bars, or as JSON if a text holds a separator."""
    is_plain = not any(re.search(r"[|;\n\[]", text) for text in texts)
    return "|".join(texts) if is_plain else json.dumps(texts, ensure_ascii=False)
