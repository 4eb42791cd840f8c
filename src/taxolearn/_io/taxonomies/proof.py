"""Checks that a reading of a taxonomy's table uses its rows and columns, and agrees with the rest of it."""

from collections.abc import Iterator

from taxolearn._io.evidence import share
from taxolearn._io.headings import is_only_heading
from taxolearn._io.taxonomies.columns import Column, Columns
from taxolearn._io.taxonomies.writing import is_written_here
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.codes import section_codes
from taxolearn._taxonomy.outline import PATH_JOINT, Outline
from taxolearn._taxonomy.taxonomy import Taxonomy

_ROWS = 10_000  # whose codes are checked


def add_notes_and_objection(columns: Columns, outline: Outline) -> None:
    """Add notes on unused rows and columns to an outline, and the first objection to its reading."""
    idle = [line for line, node in zip(columns.lines, outline.rows, strict=False) if not node]
    if lines := sorted(idle + columns.notes):
        outline.notes.append(f"No category stands on {columns.table.unit} {listing(lines)}.")
    if outline.unused:
        outline.notes.append(f"Not used: {listing(outline.unused, 8)}.")
        if not any(outline.parents.values()):
            outline.notes.append(
                "For a hierarchy, pass --taxonomy-parent, --taxonomy-level or --taxonomy-id."
            )
    objection = next(_objections(columns, outline), "") if outline.rows else ""
    if objection and is_written_here(columns.table.columns):
        outline.notes.append(f"Its parents overrule its codes: {' '.join(objection.split())}.")
    else:
        outline.objection = objection


def _objections(columns: Columns, outline: Outline) -> Iterator[str]:
    """Yield the evidence against a reading, each piece with the flags that ask for another reading."""
    for column in columns.filled:
        is_level = column.role == "depth" and is_only_heading(column.heading)
        may_be_ids = columns.given("id") in (None, column) and not column.repeats
        if is_level and (node := _misplaced_node(outline, column)):
            yield (
                "--taxonomy-format ordered, with the rows in outline order\n"
                f"    follows {column.heading!r}, by which {listing([node])} lies elsewhere"
            )
        elif may_be_ids and _contradicts_codes(outline, column):
            flags = columns.options.flags({"format": "codes", "id": column.heading})
            yield f"{flags}\n    gives {describe_shape(Taxonomy(column.spelled))}"
    if outline.unused and not any(outline.parents.values()) and share(outline.rows) < 0.9:
        yield f"--taxonomy-level, for each level\n    may place the rows that fill {listing(outline.unused)}"
    inner = {parent for above in outline.parents.values() for parent in above}
    sections = section_codes(outline.parents)
    if "prefix codes" in outline.form and len(sections) > 1 and inner.isdisjoint(sections):
        yield (
            "--taxonomy-parent, with a column of parents, or each section listed above its codes\n"
            f"    fills {listing(sorted(sections))}, which would hold nothing"
        )


def _misplaced_node(outline: Outline, levels: Column) -> str | None:
    """Return a category whose number in a column of levels contradicts its parents, if over 2% do."""
    if not all(value.isdecimal() for value in levels.values):
        return None
    level = {node: int(cell) for node, cell in zip(outline.rows, levels.cells, strict=True) if node and cell}
    top = min((level[node] for node in level if not outline.parents[node]), default=0)

    def fits(node: str) -> bool:
        above = outline.parents[node]
        return any(level.get(up, -1) < level[node] for up in above) if above else level[node] == top

    wrong = [node for node in level if not fits(node)]
    return wrong[0] if len(wrong) > 0.02 * len(level) else None


def _contradicts_codes(outline: Outline, codes: Column) -> bool:
    """Whether most codes nest, but the reading seldom puts a code's row below that of its prefix."""
    if len(codes.raw) > _ROWS:
        codes = Column(codes.heading, codes.raw[:_ROWS])
    node_of = dict(zip(codes.cells, outline.rows, strict=False))
    links = [(code, up) for code, above in codes.spelled.items() for up in above if up[0] == code[0]]

    def is_below(node: str, upper: str, steps: int = 4) -> bool:
        above = outline.parents.get(node, [])[:2] if steps else []
        return upper in above or any(is_below(parent, upper, steps - 1) for parent in above)

    kept = share(is_below(node_of[code], node_of[up]) for code, up in links[:2000])
    return len(links) >= max(4, len(codes.raw) / 2) and kept < 0.5


def describe_shape(taxonomy: Taxonomy) -> str:
    """Describe a taxonomy in a phrase: its size, its number of roots and its deepest path."""
    deepest = max(taxonomy, key=taxonomy.depth)
    path = PATH_JOINT.join(taxonomy.name(node) or node for node in taxonomy.path(deepest))
    return (
        f"{len(taxonomy):,} categories, {len(taxonomy.roots):,} at the top, and paths like {listing([path])}"
    )
