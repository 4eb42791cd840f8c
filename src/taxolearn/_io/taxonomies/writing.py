"""Writing a taxonomy, so that reading gives it back."""

import json
import os
import re
from typing import Any

from taxolearn._io.source import format_suffix
from taxolearn._io.writer import open_output, write_table
from taxolearn._taxonomy.outline import Outline


def write_outline(outline: Outline, path: str | os.PathLike[str]) -> None:
    """JSON has a record for each node, and a table a row for each of a node's parents."""
    texts: dict[str, Any] = {
        "name": outline.names,
        "synonyms": outline.synonyms,
        "description": outline.descriptions,
        "alt_ids": outline.alt_ids,
    }
    if format_suffix(path) == ".json":
        records = [
            {"id": node, "parents": above, "name": ""}
            | {k: of[node] for k, of in texts.items() if node in of}
            for node, above in outline.parents.items()
        ]
        lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
        with open_output(path) as file:
            file.write(f"[\n{lines}\n]\n".encode())
        return
    for key in ("synonyms", "alt_ids"):
        texts[key] = {node: _joined(listed) for node, listed in texts[key].items()}
    columns = [key for key, of in texts.items() if of or key == "name"]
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
    is_plain = not any(re.search(r"[|;\n\[]", text) for text in texts)
    return "|".join(texts) if is_plain else json.dumps(texts, ensure_ascii=False)
