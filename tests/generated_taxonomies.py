"""Random trees, written in each layout and disturbed as publishers do. `outcome(seed)` reads one back."""

import csv
import io
import json
import random
from itertools import count
from string import ascii_lowercase, ascii_uppercase

from taxolearn import Taxonomy

SYLLABLES = ["ba", "ker", "lo", "min", "sa", "tur", "vel", "dor", "fi", "nu", "pol", "ra"]
ROMAN = ["I", "II", "III", "IV", "V", "VI"]
RANKS = [
    ["Level 1", "Level 2", "Level 3", "Level 4"],
    ["Section", "Division", "Group", "Class"],
    ["Major group", "Minor group", "Broad group", "Detailed group"],
    ["Bereich", "Gruppe", "Art", "Sorte"],
]
UNORDERED = {"parents", "children", "paths", "named levels", "levels with ids", "coded levels", "pairs"}
SPELLED = ["digits", "dots", "padded", "letters", "roman", "section"]


def words(draw):
    made = ("".join(draw.choices(SYLLABLES, k=draw.randint(2, 3))) for _ in range(draw.randint(1, 3)))
    return " ".join(made).capitalize()


def random_tree(draw, scheme):
    """In outline order. Under the schemes in SPELLED, the codes and their order spell the tree."""
    parents, names, depth = {}, {}, draw.randint(2, 4)
    divisions, serials = count(1), count(1)

    def code_of(parent, level, number):
        has_sections = scheme in ("letters", "roman", "section")
        if scheme == "serial":
            return str(next(serials))
        if scheme == "opaque":
            return f"{draw.choice('KQT')}{draw.randrange(10**8, 10**9)}"
        if has_sections and level == 1:
            letter = ascii_uppercase[number - 1]
            return {"letters": letter, "roman": ROMAN[number - 1], "section": f"SECTION {letter}"}[scheme]
        if has_sections and level == 2:
            return f"{next(divisions):02}"
        if scheme == "padded":
            return f"{parent[: level - 1]}{number}".ljust(4, "0")
        if scheme == "dots":
            return f"{parent}.{number}".lstrip(".")
        return f"{parent}{number}" if parent else f"{number:02}"

    def grow(parent, level):
        for number in range(1, draw.randint(2, 5 if level == 1 else 4) + 1):
            parents[code := code_of(parent, level, number)] = [parent]
            while (name := words(draw)) in names.values():
                pass
            names[code] = name
            if level < depth and (level == 1 or draw.random() < 0.75):
                grow(code, level + 1)

    grow("", 1)
    return Taxonomy(parents, names=names)


def tables(tree, draw, scheme):
    """Each layout's rows, with the header first. "~" is a lower level that a row lacks."""
    name, depth = tree.name, max(map(tree.depth, tree))
    ranks = draw.choice(RANKS)[:depth]
    code, title = draw.choice([("Code", "Title"), ("id", "name"), ("ABC 2020 code", "Description")])
    listed = draw.choice([tree.ids, tree.leaves])

    def levels(node, spell):
        return [*map(spell, tree.path(node)), *["~"] * (depth - tree.depth(node))]

    def step(node, *cells):
        return [*[""] * (tree.depth(node) - 1), *cells, *[""] * (depth - tree.depth(node))]

    def pairs(node):
        return [cell for pair in zip(levels(node, str), levels(node, name), strict=True) for cell in pair]

    layouts = {
        "parents": [[code, "Parent", title], *([n, "".join(tree.parents(n)), name(n)] for n in tree)],
        "children": [[code, title, "Children"], *([n, name(n), "|".join(tree.children(n))] for n in tree)],
        "depths": [["Level", code, title], *([tree.depth(n), n, name(n)] for n in tree)],
        "dashes": [[code, title], *([n, "- " * (tree.depth(n) - 1) + name(n)] for n in tree)],
        "paths": [[code, "Path"], *([n, " > ".join(map(name, tree.path(n)))] for n in tree)],
        "named levels": [ranks, *(levels(n, name) for n in listed)],
        "levels with ids": [[code, *ranks], *([n, *levels(n, name)] for n in tree)],
        "coded levels": [[title, *ranks], *([name(n), *levels(n, str)] for n in tree)],
        "pairs": [[f"{rank} {x}" for rank in ranks for x in ("code", "title")], *map(pairs, listed)],
        "stairs": [[*ranks, title], *([*step(n, n), name(n)] for n in tree)],
        "steps": [[*ranks, ""], *(step(n, n, name(n)) for n in tree)],
        "named stairs": [ranks, *(step(n, name(n)) for n in tree)],
        "flat": [[code, title], *([n, name(n)] for n in tree)],
    }
    if scheme in SPELLED:
        layouts["codes"] = layouts["codes again"] = layouts.pop("flat")
    return layouts


def texts(tree):
    """The layouts that are no tables, by file name."""

    def record(node):
        return {"id": node, "name": tree.name(node), "children": list(map(record, tree.children(node)))}

    def slug(node):
        return f"x:{tree.index(node)}"

    terms = (f"[Term]\nid: {slug(n)}\nname: {tree.name(n)}\n" for n in tree)
    links = ("".join(f"is_a: {slug(up)}\n" for up in tree.parents(n)) for n in tree)
    concepts = (
        f'{slug(n)} a s:Concept; s:prefLabel "{tree.name(n)}"'
        + "".join(f"; s:broader {slug(up)}" for up in tree.parents(n))
        for n in tree
    )
    prefixes = "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n@prefix x: <http://example.org/> .\n"
    joined = {node: tree.name(node).replace(" ", "_") for node in tree}
    return {
        "nested.json": json.dumps({"items": list(map(record, tree.roots))}),
        "indented.txt": "".join(f"{'  ' * (tree.depth(n) - 1)}{tree.name(n)}\n" for n in tree),
        "edges.txt": "".join(f"{joined[up]} {joined[n]}\n" for n in tree for up in tree.parents(n)),
        "terms.obo": "\n".join(map(str.__add__, terms, links)),
        "skos.ttl": prefixes + " .\n".join(concepts) + " .\n",
    }


def unrelated_column(draw, size):
    headings, make = draw.choice(
        [
            (["Grade", "Skill", "Weight"], lambda: draw.choice(["", *"12345"])),
            (["Note", "Regulated", "Change"], lambda: draw.choice(["new", "unchanged"])),
            (["Valid from", "Seit"], lambda: f"20{draw.randint(10, 24)}-01-01"),
            (["Key", "URI", "Ref"], lambda: str(draw.randrange(10**11, 10**12))),
            (
                ["Remarks", "Examples"],
                lambda: draw.choice(["", f"{words(draw)}, and also what goes with it."]),
            ),
            (["Unit", "Flag"], lambda: draw.choice(["", "", "kg", "x", *ascii_lowercase[:2]])),
        ]
    )
    return [draw.choice(headings), *(make() for _ in range(size))]


def disturbed(rows, draw, may_shuffle):
    """The rows as published, and what was done to them."""
    done = [kind for kind in ("column", "numbers", "heading", "n/a", "title") if draw.random() < 0.35]
    filler = draw.choice(["n/a", "na", "N/A", "-"]) if "n/a" in done else ""
    rows = [[filler if cell == "~" else cell for cell in row] for row in rows]
    if may_shuffle and draw.random() < 0.15:
        rows, done = [rows[0], *draw.sample(rows[1:], len(rows) - 1)], [*done, "shuffled"]
    if "column" in done:
        place = draw.choice([0, len(rows[0]), len(rows[0])])
        for row, cell in zip(rows, unrelated_column(draw, len(rows) - 1), strict=True):
            row.insert(place, cell)
    if "numbers" in done:
        rows = [
            [at or heading, *row]
            for heading in [draw.choice(["No.", "", "Seq", "Order"])]
            for at, row in enumerate(rows)
        ]
    if "heading" in done:
        rows.insert(draw.randint(2, len(rows)), rows[0])
    if "title" in done:
        rows = [
            ["The ABC classification, 2020 edition"],
            [],
            *rows,
            [],
            ["Source: the office of trades, 2020."],
        ]
    return rows, done


def case(seed):
    """A file's name and text, what it is, its tree, and whether it states that tree's ids."""
    draw = random.Random(seed)
    tree = random_tree(draw, scheme := draw.choice([*SPELLED, "serial", "opaque"]))
    if draw.random() < 0.1:
        name, text = draw.choice(list(texts(tree).items()))
        return name, text, name, tree, name == "nested.json"
    layout, rows = draw.choice(list(tables(tree, draw, scheme).items()))
    if layout == "flat":
        tree = Taxonomy(dict.fromkeys(tree, ()), names={node: tree.name(node) for node in tree})
    rows, done = disturbed(rows, draw, layout in UNORDERED)
    csv.writer(text := io.StringIO()).writerows(rows)
    return "table.csv", text.getvalue(), ", ".join([layout, scheme, *done]), tree, "named" not in layout


def paths_of(taxonomy):
    names = {node: (taxonomy.name(node) or node).replace("_", " ") for node in taxonomy}
    return {node: [names[up] for up in taxonomy.path(node)] for node in taxonomy}


def outcome(seed, folder):
    """Whether the case was "read", "stopped" or "misread"."""
    name, text, _, tree, has_ids = case(seed)
    (path := folder / name).write_text(text, newline="")
    try:
        found, expected = paths_of(Taxonomy.read(path)), paths_of(tree)
    except ValueError:
        return "stopped"
    is_same = found == expected if has_ids else sorted(found.values()) == sorted(expected.values())
    return "read" if is_same else "misread"
