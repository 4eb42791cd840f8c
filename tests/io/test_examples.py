"""Reading labelled tables with `read_examples`."""

import bz2
import gzip
import io
import json
import lzma
import math
import sys
import unicodedata
import zipfile

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taxolearn import Taxonomy
from taxolearn._io import source
from taxolearn._io.examples import read_examples
from taxolearn._runtime.errors import InputError

TEXTS, LABELS = ["Café, bar", "NA", "null"], ["0101", "b", "b"]
CLEAN = 'text,label\n"Café, bar",0101\nNA,b\nnull,b\n'
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
FORMS = {
    "clean.csv": CLEAN,
    "semicolons.csv": "Export, May\n\n Label ;TEXT\r0101;Café, bar\r;\r\rb;NA\rb;null",
    "declared.csv": "sep=|\r\ntext|label\r\nCafé, bar|0101\r\nNA|b\r\nnull|b\r\n",
    "spaced.csv": 'label, text\n0101, "Café, bar"\nb, NA\nb, null\n',
    "tabs.txt": "text\tlabel\nCafé, bar\t0101\nNA\tb\nnull\tb\n",
    "array.jsonl": json.dumps(RECORDS),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN),
    **{f"{code}.csv": CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    **{f"packed.csv.{m.__name__}": m.compress(CLEAN.encode()) for m in (gzip, bz2, lzma)},
    "rows.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "rows.json": json.dumps({"data": RECORDS}, indent=1),
    "columns.json": json.dumps({"text": TEXTS, "label": LABELS}),
    "fasttext.txt": "__label__0101 Café, bar\nNA __label__b\n__label__b null\n",
    "annif.tsv": "Café, bar\t<0101>\nNA\t<b>\nnull\t<b>\n",
}


def test_annif_uris_may_be_bare_and_parted_by_any_space(file):
    path = file(
        "rows.tsv", "soy\t<http://example.org/a>\t<http://example.org/b>\nrye\thttp://example.org/b\n"
    )
    assert read_examples(path).y == [
        ["http://example.org/a", "http://example.org/b"],
        ["http://example.org/b"],
    ]


@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_like_the_clean_file(file, name):
    examples = read_examples(file(name, FORMS[name]))
    assert (list(examples.X.values()), examples.y) == ([TEXTS], LABELS)


def test_frames_parquet_zip_and_standard_input(tmp_path, monkeypatch):
    pl.DataFrame(RECORDS).write_parquet(tmp_path / "rows.parquet")
    with zipfile.ZipFile(tmp_path / "rows.zip", "w") as archive:
        archive.writestr("rows.csv", CLEAN)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    for data in (pd.DataFrame(RECORDS), pl.DataFrame(RECORDS), *tmp_path.iterdir(), "-"):
        examples = read_examples(data)
        assert (examples.X, examples.y) == ({"text": TEXTS}, LABELS)


def test_sheets(workbook):
    rows = [[], ["", "Title"], ["", "text", "label"], ["", "farm", 111110]]
    examples = read_examples(workbook(notes=[["Read me"]], data=rows))
    assert (examples.y, examples.lines) == (["111110"], [4])
    two = workbook(old=rows, new=[["text", "label"], ["mine", 21]])
    with pytest.raises(InputError, match=r"'old', 'new'.*--sheet"):
        read_examples(two)
    assert read_examples(two, sheet="New").y == read_examples(two, sheet=2).y == ["21"]


def test_other_code_pages(file):
    text = "Выращивание зерновых культур и разведение крупного рогатого скота"
    assert {"text": [text]} == read_examples(file("a.csv", f"text,label\n{text},a".encode("cp1251"))).X
    assert read_examples(file("a.csv", "text,label\nč,a".encode("cp1250")), encoding="cp1250").X["text"] == [
        "č"
    ]


def test_stray_quotes_in_tsv_are_text(file):
    assert read_examples(file("a.tsv", 'text\tlabel\n"Big\ta\n12" pipe\tb')).X["text"] == ['"Big', '12" pipe']


def test_labels_that_look_alike_are_pointed_out(file):
    assert "'FOOD', 'Food' are two" in read_examples(file("a.csv", "text,label\na,Food\nb,FOOD")).summary


def test_label_lists_and_rows_with_none(file):
    path = file("a.csv", "text,label\nw,a | b\nx,\"['a', 'c']\"\ny,\nz,a;b")
    assert read_examples(path).y == [["a", "b"], ["a", "c"], [], ["a;b"]]
    assert read_examples(path, label_sep=";", unlabelled="skip").y == [["a | b"], ["a", "c"], ["a", "b"]]


def test_paths_and_level_columns_give_the_taxonomy(file):
    path = file(
        "a.csv", "text,label,top,sub\nx,Tools>Other,Tools,Other\ny,Toys > Other,Toys,Other\nz,Toys,Toys,"
    )
    for label in ("label", ["top", "sub"], ["sub", "top"]):
        examples = read_examples(path, label=label)
        assert examples.y == ["Tools > Other", "Toys > Other", "Toys"]
        assert examples.taxonomy.roots == ("Tools", "Toys")
    assert read_examples(path, path_sep="").taxonomy is None


def test_labels_are_repaired_where_one_reading_is_left(file):
    names = {"01": "Food", "0101": "Other", "111110": "Soy", "01.10": "Other", "02": "Tools"}
    taxonomy = Taxonomy({"01": [], "02": [], "0101": ["01"], "111110": ["01"], "01.10": ["02"]}, names=names)
    path = file("a.csv", "text,label\na,111110.0\nb,101\nc,1.1\nd,soy\ne,Tools>Other\nf,Other\ng,***")
    with pytest.raises(
        InputError, match=r"2 rows \(line 7, 8\).*could be '0101', '01.10'.*--unknown-labels skip"
    ):
        read_examples(path, taxonomy=taxonomy)
    examples = read_examples(path, taxonomy=taxonomy, unknown_labels="skip")
    assert examples.y == ["111110", "0101", "01.10", "111110", "01.10"]
    assert "5 rows used, 2 skipped" in examples.summary
    assert read_examples(path, taxonomy=taxonomy, unknown_labels="keep").y[-1] == "***"


def test_feature_columns_and_a_remembered_schema(file):
    path = file("a.csv", "size;zip;colour;kind\n1,5;10;red;a/b\n1.200,25;20;NA;b\nNA;10;;a")
    first = read_examples(path, features="*", categorical="zip", label="kind", label_sep="/")
    assert first.X["size"][:2] == [1.5, 1200.25]
    assert math.isnan(first.X["size"][2])
    assert (first.X["zip"], first.X["colour"]) == (["10", "20", "10"], ["red", "NA", ""])
    schema = first.schema
    later = read_examples(file("b.csv", "Kind,colour,zip,size\nb/c,7,30,2.5"), schema=schema)
    assert (later.X, later.y) == ({"size": [2.5], "zip": ["30"], "colour": ["7"]}, [["b", "c"]])


def test_a_doubtful_number_needs_the_flag(file):
    path = file("a.csv", 'size,label\n"1,234",a\n5,b')
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        read_examples(path)
    assert [read_examples(path, decimal=mark).X["size"][0] for mark in ".,"] == [1234, 1.234]


def test_arff_trees_and_dags(file):
    head = "% note\n@RELATION r\n@ATTRIBUTE 'a b' numeric\n@attribute c {x,'y, z'}\n"
    head += "@attribute class hierarchical "
    tree = read_examples(file("t.arff", head + "1,1/1,2/1\n@DATA\n?,'y, z',1/1@2\n{2 2/1}"))
    assert (tree.y, tree.X["c"], tree.X["a b"][1]) == ([["1/1", "2"], ["2/1"]], ["y, z", "x"], 0)
    assert tree.taxonomy.parents("2/1") == ("2",)
    dag = read_examples(file("d.arff", head + "root/a,root/b,a/c,b/c\n@data\n1,x,c"))
    assert (dag.taxonomy.roots, dag.taxonomy.parents("c")) == (("a", "b"), ("a", "b"))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("a ,'\"\\?%{}@\n", max_size=6), min_size=2, max_size=2), st.booleans())
def test_any_quoted_arff_string_reads_back(tmp_path_factory, texts, is_sparse):
    quoted = ["'" + t.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'" for t in texts]
    row = "{{0 {}, 1 {}, 2 y}}" if is_sparse else "{}, {},y"
    path = tmp_path_factory.getbasetemp() / "any.arff"
    path.write_text(
        f"@attribute a string\n@attribute b string\n@attribute c {{x,y}}\n@data\n{row.format(*quoted)}"
    )
    assert {"a": texts[:1], "b": texts[1:]} == read_examples(path).X


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\na,b\nc,d,e\n", "line 3: It has 3 cells"),
        ('text,label\na,b\n"c,d\ne,f\n', "line 3.*--quoting none"),
        ("title,body,label\na,b,c\n", "'title', 'body'.*--text"),
        ("text,code\na,b\n", "--label"),
        ("text,text,label\na,b,c\n", "Several columns"),
        ("text,label\n", "no rows"),
        ("size,label\n1,a\n2,a\nbig,b\n", "line 4: 'big'"),
        ("size,label\n$1,a\n$2,a\n", "line 2.*not a finite number"),
        ('{"text": "a", "label": "b"}\n{"text": \n', "line 2"),
        ('{"text": "a", "label": "b"}\n{"text": "a\\ud83d"}\n', "line 2: It has half of a character"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"PK\x03\x04 no archive", "damaged"),
        ("text,label\n" + "x" * 10_000_001 + ",a", "longer than"),
    ],
    ids=range(13),
)
def test_refusals(file, content, message):
    with pytest.raises(InputError, match=message):
        read_examples(file("rows.csv", content))


def test_size_limits(file, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED", 100_000)
    with pytest.raises(InputError, match="unpacks to more"):
        read_examples(file("a.csv.gz", gzip.compress(b"text,label\n" + b"a,b\n" * 500_000)))


def test_decoding_is_strict(file):
    path = file("a.csv", "text,label\n" + "é,a\n" * 5000)
    path.write_bytes(path.read_bytes() + b"\xff,b\n")
    with pytest.raises(InputError, match=r"line 5002: This is not utf-8.*--encoding"):
        read_examples(path, encoding="utf-8")
    for name in ("klingon", "hex", "utf-16"):
        with pytest.raises(InputError, match="--encoding"):
            read_examples(path, encoding=name)


@pytest.mark.parametrize("encoding", ["koi8-r", "cp866"])
def test_the_summary_names_the_code_page(file, encoding):
    texts = ["учитель истории", "продавец обуви", "водитель автобуса"] * 10
    examples = read_examples(
        file("a.csv", "".join(["text,label\n", *(f"{x},a\n" for x in texts)]).encode(encoding))
    )
    assert (examples.X["text"], encoding in examples.summary) == (texts, True)


def test_half_a_surrogate_pair_is_refused_at_entry():
    frame = pd.DataFrame({"text": ["a\ud800"], "label": ["b"]}, dtype=object)
    with pytest.raises(InputError, match="'text' has half of a character"):
        read_examples(frame)
    with pytest.raises(InputError, match="half of a character"):
        Taxonomy({"a": []}, names={"a": "\ud800"})


def test_ascii_is_not_taken_for_an_encoding_of_escapes(file):
    assert read_examples(file("a.csv", "text,label\nsee ~{VPND~} here,a")).X["text"] == ["see ~{VPND~} here"]


def test_what_is_taken_for_latin_1_keeps_the_quotes_of_windows(file, monkeypatch):
    monkeypatch.setattr("chardet.detect", lambda *_, **__: {"encoding": "iso8859-1"})
    path = file("a.csv", "text,label\nthe nurses’ café,a".encode("cp1252"))
    assert read_examples(path).X["text"] == ["the nurses’ café"]
