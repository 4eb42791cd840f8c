"""Seeded: any taxonomy reads back from each format, and a damaged file is read or refused."""

import csv
import io
import json
import random
from contextlib import suppress

import pandas as pd
import pytest
import rdflib

from taxolearn import Taxonomy, read_examples
from taxolearn._io.taxonomies import read_taxonomy
from taxolearn._runtime.errors import InputError

WORDS = ["Food", "Home & Garden", "Nuts, salted", "Ünï", "Family", "Code", '12" rules', "Tools/Saws", "Art!"]


def random_tree(seed):
    """Its codes spell it, and its nodes come in outline order."""
    draw, parents = random.Random(seed), {}

    def grow(code, depth):
        for digit in range(1, draw.randint(3, 4)):
            parents[child := f"{code}{digit}" if code else f"{digit:02}"] = [code]
            if depth == 1 or (depth < 4 and draw.random() < 0.4):
                grow(child, depth + 1)

    grow("", 1)
    names = {
        code: f"{draw.choice(WORDS)} {chr(97 + at % 26) * (2 + at // 26)}" for at, code in enumerate(parents)
    }
    return Taxonomy(parents, names=names)


def table(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def written(tree):
    name, depth = tree.name, max(map(tree.depth, tree))

    def up(node):
        return "".join(tree.parents(node))

    def levels(node):
        return [*map(name, tree.path(node)), *[""] * (depth - tree.depth(node))]

    def record(node):
        return {"id": node, "name": name(node), "children": list(map(record, tree.children(node)))}

    def step(node, *cells):
        return [*[""] * (tree.depth(node) - 1), *cells, *[""] * (depth - tree.depth(node))]

    skos = rdflib.Graph()
    for node in tree:
        skos.add((concept := rdflib.URIRef(node), rdflib.RDF.type, rdflib.SKOS.Concept))
        skos.add((concept, rdflib.SKOS.prefLabel, rdflib.Literal(name(node), "en")))
        skos.addN((concept, rdflib.SKOS.broader, rdflib.URIRef(p), skos) for p in tree.parents(node))
    headings = [f"Level {number + 1}" for number in range(depth)]
    records = [{"id": n, "name": name(n), "parent": up(n) or None} for n in tree]
    stanzas = (f"[Term]\nid: {n}\nname: {name(n).replace('!', chr(92) + '!')}\nis_a: {up(n)}\n" for n in tree)
    return {
        "parents.csv": table([["id", "parent", "name"], *([n, up(n), name(n)] for n in tree)]),
        "bare-parents.tsv": table(([n, up(n), name(n)] for n in tree), "\t"),
        "children.csv": table(
            [["id", "name", "children"], *([n, name(n), "|".join(tree.children(n))] for n in tree)]
        ),
        "codes.csv": table([["Code", "Title"], *([n, name(n)] for n in tree)], ";"),
        "bare-codes.csv": table([n, name(n)] for n in tree),
        "codes.txt": "".join(f"{n} {name(n)}\n" for n in tree),
        "depths.csv": table([["level", "id", "name"], *([tree.depth(n), n, name(n)] for n in tree)]),
        "levels.csv": table([["id", *headings], *([n, *levels(n)] for n in tree)]),
        "bare-levels.csv": table([n, *levels(n)] for n in tree),
        "pairs.csv": table(
            [
                [f"{rank} {kind}" for rank in "wxyz"[:depth] for kind in ("code", "title")],
                *([cell for up in tree.path(n) for cell in (up, name(up))] for n in tree.leaves),
            ]
        ),
        "stairs.csv": table([[*headings, "Title"], *([*step(n, n), name(n)] for n in tree)]),
        "steps.csv": table(step(n, n, name(n)) for n in tree),
        "paths.txt": "".join(f"{n} - {' > '.join(map(name, tree.path(n)))}\n" for n in tree),
        "indented.txt": "".join(f"{'  ' * (tree.depth(n) - 1)}{n} {name(n)}\n" for n in tree),
        "nested.json": json.dumps(list(map(record, tree.roots))),
        "records.json": json.dumps({"name": "A list", "results": records}),
        "records.jsonl": "\n".join(map(json.dumps, records)),
        "terms.obo": "\n".join(stanzas),
        "skos.ttl": skos.serialize(format="turtle"),
        "skos.rdf": skos.serialize(format="xml"),
    }


def facts(taxonomy):
    return {node: (taxonomy.parents(node), taxonomy.name(node)) for node in taxonomy}


@pytest.mark.parametrize("seed", range(8))
def test_a_taxonomy_reads_back_from_each_format(file, tmp_path, seed):
    tree = random_tree(seed)
    paths = [file(name, text) for name, text in written(tree).items()]
    for name in ("own.csv", "own.json", "own.xlsx", "own.parquet", "own.jsonl.gz"):
        tree.write(tmp_path / name)
        paths.append(tmp_path / name)
    for path in paths:
        assert facts(Taxonomy.read(path)) == facts(tree), path.name


def damaged(content, draw):
    start = draw.randrange(len(content))
    insert = bytes(draw.choices(b"\n\t ,;\"'{}[]<>:!%@\\01a-\x00\xff", k=draw.randrange(4)))
    return content[:start] + insert + content[start + draw.choice([0, 1, 5, 40, len(content)]) :]


def example_files():
    frame = pd.DataFrame({"text": ["soy", "corn", "rye"], "label": ["a", "a|b", "c"]})
    frame.to_excel(book := io.BytesIO(), index=False)
    header = "@attribute a {0,1}\n@attribute b {0,1}\n@attribute x real\n@data\n"
    texts = {
        "rows.csv": frame.to_csv(index=False),
        "rows.jsonl": '{"text": "soy", "label": {"a": 1}}\n'
        '{"text": "rye", "label": [{"uri": "b"}, ["c", "d"]]}',
        "rows.txt": "__label__a, soy\n__label__a,__label__b corn",
        "rows.tsv": "soy\t<http://example.org/a> <http://example.org/b>\nrye\t<http://example.org/b>",
        "meka.arff": f"@relation 'r: -C 2'\n{header}1,0,2.5,{{2}} % a note\n{{1 1,2 '3'}}",
        "clus.arff": "@relation r\n@attribute x real\n@attribute c hierarchical a,a/b\n@data\n1,a@a/b\n?,a",
    }
    return {name: text.encode() for name, text in texts.items()} | {
        "rows.parquet": frame.to_parquet(),
        "rows.xlsx": book.getvalue(),
    }


def test_a_damaged_file_is_read_or_refused(file):
    draw = random.Random(0)
    taxonomies = {name: text.encode() for name, text in written(random_tree(0)).items()}
    for read, files in ((Taxonomy.read, taxonomies), (read_examples, example_files())):
        for name, content in files.items():
            assert read(file(name, content))
            for _ in range(15):
                with suppress(InputError):
                    read(file(name, damaged(content, draw)))


@pytest.mark.parametrize("name", ["again.csv", "again.json"])
@pytest.mark.parametrize("parent", [None, "all"])
def test_a_written_taxonomy_comes_back_whatever_its_ids_spell(tmp_path, name, parent):
    taxonomy = Taxonomy.from_edges((parent, code) for code in random_tree(0))
    taxonomy.write(tmp_path / name)
    found = read_taxonomy(tmp_path / name)
    assert found.taxonomy == taxonomy
    assert "overrule its codes: --taxonomy-format codes" in found.summary
