"""Results as paragraphs and tables, for a terminal and for a notebook."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_WIDTH = 100  # of a paragraph
_CELL_WIDTH = 60


class DisplayTable(NamedTuple):
    """A table of texts to show."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column


DisplayBlock = str | DisplayTable


class Displayed:
    """A result that prints as text, and that a notebook shows as tables."""

    def _blocks(self) -> Iterable[DisplayBlock]:
        """Yield the paragraphs and tables to show."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(block, _WIDTH) if isinstance(block, str) else _text_table(block)
            for block in self._blocks()
        )

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def as_html(blocks: Iterable[DisplayBlock]) -> str:
    """Render paragraphs and tables as HTML, with their text escaped."""
    parts = (
        f"<p>{html.escape(block)}</p>" if isinstance(block, str) else _html_table(block) for block in blocks
    )
    # These classes keep a notebook from typesetting what stands between dollars.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{"".join(parts)}</div>'


def _text_table(table: DisplayTable) -> str:
    """Render a table as aligned columns of plain text."""
    lines = [list(map(_one_line, line)) for line in (table.header, *table.rows) if any(line)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    forms = [f"{side}{width}" for side, width in zip(table.align, widths, strict=True)]
    return "\n".join("  ".join(map(format, line, forms)).rstrip() for line in lines)


def _one_line(cell: str) -> str:
    """Put a cell on one line, and cut it short if it is long."""
    cell = " ".join(cell.splitlines())
    return cell if len(cell) <= _CELL_WIDTH else f"{cell[: _CELL_WIDTH - 1]}…"


def _html_table(table: DisplayTable) -> str:
    styles = [
        "text-align:left" if side == "<" else "text-align:right;white-space:nowrap" for side in table.align
    ]

    def line(cells: Sequence[str], tag: str) -> str:
        styled = zip(styles, map(html.escape, cells), strict=True)
        return "<tr>" + "".join(f'<{tag} style="{style}">{text}</{tag}>' for style, text in styled) + "</tr>"

    head = f"<thead>{line(table.header, 'th')}</thead>" if any(table.header) else ""
    return f"<table>{head}<tbody>{''.join(line(row, 'td') for row in table.rows)}</tbody></table>"
