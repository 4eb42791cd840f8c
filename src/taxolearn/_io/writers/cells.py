"""A cell's value as the writers take it."""

import json
import math
import re
from collections.abc import Callable, Sequence

from taxolearn._data.cells import Shown

WriteColumns = Callable[[Sequence[Sequence[object]]], None]  # appends some rows, which are given by column


def plain_value(cell: object) -> object:
    """Return NumPy's values as Python's, NaN as missing, and a sheet's "1.50" as the number that it is."""
    if isinstance(cell, Shown):
        return cell.number if re.fullmatch(r"(0|[1-9]\d*)\.\d+", cell) else str(cell)
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell


def format_cell(cell: object) -> str:
    """Return a cell as text: a plain list with bars between its items, and anything nested as JSON."""
    cell = plain_value(cell)
    if isinstance(cell, list | tuple) and not any(isinstance(x, list | dict) or "|" in str(x) for x in cell):
        return "|".join(map(format_cell, cell))
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)
