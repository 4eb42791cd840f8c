"""Taxonomies in plain text: indented lines, ids parted by spaces, or one entry on each line."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise

from taxolearn._data.options import TaxonomyOptions
from taxolearn._io.evidence import LIKELY, SHOWN, Guess, share
from taxolearn._io.headings import is_code
from taxolearn._io.source import Source
from taxolearn._io.table import Row, Table, distinct_names
from taxolearn._io.taxonomies.choice import table_guesses
from taxolearn._io.taxonomies.columns import COMMENT
from taxolearn._io.taxonomies.links import family_guess
from taxolearn._taxonomy.ids import as_id, code_and_name
from taxolearn._taxonomy.outline import Outline, check_depth, split_path

Lines = list[tuple[int, str]]

_ID_AND_PATH = re.compile(r"(\S+?)(?:\s++[-:–]\s|:\s|\t)\s*(\S.*)")


def has_cells(source: Source, options: TaxonomyOptions) -> bool:
    """Whether most lines have a delimiter, and are neither paths, nor indented, nor pairs of ids."""
    texts = _sample(source)
    words = [text.split() for text in texts]
    is_pairs = all(len(row) == 2 and not re.search("[,;|]", row[0]) for row in words) and _are_links(words)
    if is_pairs or _has_paths(texts, options) or _is_indented(texts):
        return False
    return any(
        share(re.search(mark, text) for text in texts) >= 0.6 for mark in ("\t", r"[,;|](?! )|^\S*[,;|]")
    )


def is_aligned(source: Source) -> bool:
    """Tell whether a text file has columns of fixed widths."""
    return bool(_column_starts(_sample(source)))


def _sample(source: Source) -> list[str]:
    """Return the file's first lines, without blank ones and comments."""
    lines = source.sample.split("\n", 2000)[:2000]
    return [_without_branches(line.rstrip()) for line in lines if line.strip() and not COMMENT.match(line)]


def _without_branches(line: str) -> str:
    """Replace the branches of a drawn tree, such as "├──", by as many spaces."""
    drawn = None if line.isascii() else re.match(r"[│\s]*[├└]─*(?=.*\w)", line)
    return " " * drawn.end() + line[drawn.end() :] if drawn else line


def _column_starts(texts: list[str]) -> list[int]:
    """Return the offsets at which fields of fixed width start, or [] unless there are three or more."""
    if (
        len(texts) < 4
        or any("\t" in text or text[0] == " " for text in texts)
        or "  " not in "\n".join(texts)
    ):
        return []
    shared = set.intersection(*({word.start() for word in re.finditer(r"\S+", text[:500])} for text in texts))
    starts = [0]
    for start in sorted(shared - {0}):
        fields = [text[starts[-1] : start] for text in texts]
        if any(field.endswith("  ") for field in fields) or not any(" " in field.strip() for field in fields):
            starts.append(start)
    is_padded = any(text[:start].endswith("  ") for start in starts[2:] for text in texts)
    return starts if is_padded else []


def text_guesses(source: Source, options: TaxonomyOptions) -> Iterator[Guess[Outline]]:
    """Yield the guesses at how plain text holds a taxonomy: as paths, indents, columns, links or a list."""
    numbered = (
        (number, _without_branches(as_id(line.rstrip()))) for number, line in enumerate(source.lines(), 1)
    )
    lines = [(number, line) for number, line in numbered if line and not COMMENT.match(line)]
    if not lines:
        raise source.error("It has only comments. Check that it is the right file.")
    texts = [line for _, line in lines]
    if options.format in (None, "paths") and (options.format or _has_paths(texts, options)):
        yield from table_guesses(_path_table(source, lines), options)
        return
    if options.format == "indented" or _is_indented(texts):
        yield Guess(SHOWN, {"format": "indented"}, partial(_read_indented, source, lines))
        if not options.format:
            return
    if starts := _column_starts(_sample(source)):
        spans = list(pairwise([*starts, None]))
        rows = ((number, [line[start:end].strip() for start, end in spans]) for number, line in lines)
        yield from table_guesses(
            Table(source.name, "aligned text", distinct_names([""] * len(spans)), rows), options
        )
        return
    if options.format in (None, "flat") and (numbered_names := _numbered_names(lines)):
        yield from table_guesses(_table(source, ["name", "id"], numbered_names), options)
        return
    by_words = list(
        _word_guesses([text.split() for text in texts], is_asked=options.format in ("edges", "children"))
    )
    yield from by_words
    is_settled = not options.format and any(guess.score >= SHOWN for guess in by_words)
    if not is_settled and options.format not in ("edges", "children", "indented"):
        yield from table_guesses(_table(source, ["line"], [(n, [line]) for n, line in lines]), options)


def _has_paths(texts: list[str], options: TaxonomyOptions) -> bool:
    """Tell whether a good part of the lines are paths like "Food > Nuts"."""
    return (
        share(len(split_path(text, options.path_sep)) > 1 for text in texts[:: len(texts) // 2000 + 1]) > 0.3
    )


def _is_indented(texts: list[str]) -> bool:
    """Tell whether over a fifth of the lines are indented, and the first is no row of a table."""
    return share(text[0].isspace() for text in texts) > 0.2 and not re.search(r"\S\t", texts[0])


def _table(source: Source, headings: list[str], rows: list[Row]) -> Table:
    """Make a table of a text file's rows, under headings that the file itself lacks."""
    return Table(source.name, "text", headings, iter(rows), named_by_format=True)


def _path_table(source: Source, lines: Lines) -> Table:
    """Make a table of lines that are paths, with a column of ids if every line starts with one."""
    pairs: list[Row] = []
    for number, line in lines:
        if pair := _ID_AND_PATH.fullmatch(line.strip()):
            pairs.append((number, list(pair.groups())))
    if len(pairs) == len(lines) and len({node for _, (node, _) in pairs}) > 0.6 * len(lines):
        return _table(source, ["id", "path"], pairs)
    return _table(source, ["path"], [(number, [line]) for number, line in lines])


def _numbered_names(lines: Lines) -> list[Row]:
    """Split lines like "Nuts 3" into name and number. Return [] unless the numbers count up from 0 or 1."""
    rows: list[Row] = [(number, line.rsplit(maxsplit=1)) for number, line in lines]
    ends, counted = [cells[-1] for _, cells in rows], list(map(str, range(len(rows) + 1)))
    names = {cells[0] for _, cells in rows} - set(ends)
    return rows if len(names) == len(rows) > 1 and ends in (counted[:-1], counted[1:]) else []


def _word_guesses(rows: list[list[str]], *, is_asked: bool) -> Iterator[Guess[Outline]]:
    """Yield the guesses for lines of ids: a parent and its children, or a chain from parent to child.

    Unless the form is asked for, pairs may have the child first: the parents are the fewer.
    """
    is_pairs = all(len(row) == 2 for row in rows)
    if not is_pairs:
        yield family_guess(rows)
    is_upward = is_pairs and not is_asked and len({a for a, _ in rows}) > len({b for _, b in rows})

    def read() -> Outline:
        outline = Outline(
            "a child and its parent on each line" if is_upward else "a chain of ids on each line"
        )
        for row in rows:
            outline.add_chain(row[::-1] if is_upward else row)
        return outline

    score = 0.0
    if _are_links(rows):
        score = SHOWN if is_pairs else LIKELY
    yield Guess(score, {"format": "parents" if is_upward else "edges"}, read)


def _are_links(rows: list[list[str]]) -> bool:
    """Tell whether lines of words look like ids that link to one another, rather than like names."""
    heads = {row[0] for row in rows}
    tails = {word for row in rows for word in row[1:]}
    is_linked = len(heads) < len(rows) or 3 * len(tails & heads) >= min(len(tails), len(heads))
    are_ids = bool(tails) and all(re.search(r"\w", head) for head in islice(heads, 100))
    return are_ids and (is_linked if all(len(row) == 2 for row in rows) else all(map(is_code, tails)))


def _read_indented(source: Source, lines: Lines) -> Outline:
    """Read the taxonomy from indented lines. If each starts with a code of its own, those are the ids.

    A line in braces is a synonym of the category that it stands under.
    """
    outline = Outline("indented text")
    trail: list[tuple[int, str, str]] = []  # the indent, name and id of each open category
    for number, line in lines:
        expanded = line.expandtabs(8)
        indent = len(expanded) - len(expanded.lstrip())
        text = re.sub(r"^[-*+•] +|(?<=\S):$", "", line.strip())  # without a bullet or a last colon
        is_synonym = text.startswith("{") and text.endswith("}")
        closed = None
        least = indent + 1 if is_synonym else indent  # a synonym may be flush with its category
        while trail and trail[-1][0] >= least:
            closed = trail.pop()[0]
        if is_synonym and trail:
            outline.synonyms.setdefault(trail[-1][2], []).append(text[1:-1].strip())
            continue
        if closed not in (None, indent):
            raise source.error("Its indent matches no line above it. Align it with its siblings.", number)
        check_depth(len(trail) + 1, text)
        trail.append((indent, text, outline.add_path([*(name for _, name, _ in trail), text])))
    coded = {node: code_and_name(name) for node, name in outline.names.items()}
    if len({code for code, _ in coded.values() if is_code(code)}) < len(coded):
        return outline
    outline.names = {node: name for node, (_, name) in coded.items()}
    return outline.renamed({node: code for node, (code, _) in coded.items()})
