"""Where a taxonomy's rows start. Many have no header, and names like "Family" look like headings."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from taxolearn._data.cells import as_text
from taxolearn._data.options import TaxonomyOptions, as_names
from taxolearn._io.evidence import share
from taxolearn._io.headings import is_code, is_heading, is_only_heading
from taxolearn._io.table import ExpectedHeader, Row, heading_key
from taxolearn._taxonomy.ids import is_nothing

_PROOF, _SIGN, _HINT = 3.0, 1.0, 0.4  # what a cell adds to the case that its row is data, or takes from it


def expected_header(options: TaxonomyOptions) -> ExpectedHeader:
    """Return the rules by which the header of a taxonomy's table is found."""
    given = (options.id, options.parent, options.name, options.paths, *as_names(options.level))
    named = {heading_key(heading) for heading in given if heading}

    def is_named(cell: str) -> bool:
        return heading_key(cell) in named

    return ExpectedHeader(lambda cell: is_named(cell) or is_heading(cell), 2, partial(_first_data, is_named))


def _first_data(is_named: Callable[[str], bool], sample: Sequence[Row]) -> int:
    """Return the position in `sample` of the first row of data, below any titles and header."""
    texts = ([as_text(cell).strip()[:200] for cell in cells] for _, cells in sample)
    filled = [(at, row) for at, row in enumerate(texts) if any(row)]
    rows = [row for _, row in filled]
    lone = None  # the first of a run of single cells, which are titles after all if a header follows
    has_header = False
    for number, (at, row) in enumerate(filled):
        if lone is not None and sum(map(bool, row)) == 1 and not any(map(is_named, row)):
            continue
        below = [other for other in rows[number + 1 :] if other != row]
        is_data = not any(map(is_named, row)) and _row_data_score(row, below) > 0
        is_apart = lone is not None and sample[at][0] > sample[filled[number - 1][0]][0] + 1  # below a gap
        if not is_data and (any(map(is_named, row)) or sum(map(is_heading, row)) > 1 or is_apart):
            lone, has_header = None, True
        elif sum(map(bool, row)) > 1 and (is_data or has_header or lone is not None):
            return at if lone is None else lone
        elif lone is None and (is_data or has_header):
            lone = at
    return len(sample) if lone is None else lone


def _row_data_score(row: list[str], below: list[list[str]]) -> float:
    """Score whether a row is data (above 0) or a header, by comparing it with the rows below."""
    later = {cell for other in below for cell in other}
    places = [at for at, cell in enumerate(row) if cell]
    next_places = [at for at, cell in enumerate(below[0]) if cell] if below else []
    if len(places) == 1 and next_places == [places[0] + 1]:
        return _SIGN  # the top of a staircase
    if (
        len(places) > 1
        and re.fullmatch(r"[A-Z]|\d[\d.]*", row[places[0]])
        and not any(map(is_only_heading, row))
    ):
        return _SIGN  # a header does not start with a code
    columns = [[other[at] for other in below if at < len(other) and other[at]] for at in places]
    case = sum(_cell_data_score(row[at], column, later) for at, column in zip(places, columns, strict=True))
    is_list = max(map(len, [row, *below])) == 1 and not any(">" in cell for cell in later)
    return _SIGN if is_list and case > -_SIGN and not is_only_heading(row[0]) else case


def _cell_data_score(cell: str, column: list[str], later: set[str]) -> float:
    """Score whether a cell is data (above 0) or a heading, given its column and all cells of later rows."""
    is_over_codes = share(is_code(other) for other in column if not is_nothing(other)) > 0.7
    if is_heading(cell) and is_over_codes and not is_code(cell):
        return -_PROOF
    if cell in later or " > " in cell or "://" in cell:
        return _SIGN if is_heading(cell) else _PROOF
    if re.fullmatch(r"[A-Z]?\d[\d.\- ]*|[A-Z]", cell) and (is_over_codes or not column):
        return _SIGN
    if re.match(r"\S*\d", cell) and _shape(cell) in map(_shape, column):
        return _SIGN
    if is_heading(cell):
        return -_HINT
    if any(re.match(r"[-./_:|>]| [>/]", other[len(cell) :]) for other in column if other.startswith(cell)):
        return _HINT  # as "Food" is above "Food > Nuts"
    if any(mark in cell and share(mark in other for other in column) > 0.6 for mark in "._/"):
        return _HINT
    if is_over_codes and is_code(cell):
        return _HINT if share(len(other) == len(cell) for other in column) > 0.9 else 0
    return -_SIGN if is_over_codes else 0


def _shape(cell: str) -> str:
    """Return the pattern of digits and letters in a cell's first word, so "01 Food" is like "02 Tools"."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]", "a", cell.split()[0]))
