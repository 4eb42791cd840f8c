"""Previews of how a file will be read."""

import json
import shlex

import pytest
from click.testing import CliRunner

from taxolearn import preview, read_examples
from taxolearn._cli import main
from taxolearn._runtime.errors import InputError

ROWS = (
    "Coded by hand\n\nActivity;Code;Note\nsoy farm;111;\ncorn and saws;111#21;ask\nsaw shop;21;\nmill;21#111;"
)
CODES = "code,title\n1,Farms\n111,Soy\n2,Shops\n21,Saws"
FILES = {
    "rows.csv": ("text,a,b\nsoy,1,0\ncorn,1,1", {"label": ["a", "b"]}),
    "levels.tsv": ('title\tl2\tl1\n5" nail\tNails\tTools\nsaw\tSaws\tTools', {"label": "l*"}),
    "numbers.csv": ("a;b;c;d;label\n1,5;2;3;4;x\n2,5;1;1;1;y", {}),
    "lines.csv": ('text,label\na,"x\ny"\nb,x\nc,y\nd,"y\nx"', {}),
    "dashes.jsonl": ('{"text": "a", "label": "x--y"}', {"path_sep": "--"}),
    "rows.txt": ("__label__a soy\n__label__b __label__a corn", {}),
    "rows.svm": ("1 0:1 3:2\n2 1:1", {}),
    "rows.arff": (
        "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x real\n@data\n1,1,2",
        {},
    ),
}


def run(*arguments):
    result = CliRunner().invoke(main, ["preview", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_it_shows_roles_rows_labels_and_the_taxonomy(file):
    rows, codes = file("rows.csv", ROWS), file("codes.csv", CODES)
    shown = preview(rows, taxonomy=codes, text="activity", label="code")
    assert shown.columns == {"Activity": "text", "Code": "label", "Note": "unused"}
    assert shown.rows[1] == {"line": 5, "labels": ["111", "21"], "inputs": ["corn and saws"]}
    assert shown.label_counts == {"111": 3, "21": 3}
    assert "Labels: 2, 1 to 2 to a row, 1.5 on average" in str(shown)
    assert "    111 Soy" in str(shown)
    assert {"--label-sep '#'", "--header-row 3", "--taxonomy-format codes"} <= {
        f"--{flag.strip()}" for flag in shown.flags.split("--")
    }
    assert run(rows, *shlex.split(shown.flags)).splitlines()[2:] == str(shown).splitlines()[2:]


@pytest.mark.parametrize("name", FILES)
def test_its_flags_and_options_repeat_the_reading(file, name):
    text, options = FILES[name]
    shown = preview(path := file(name, text), **options)
    again = json.loads(run(path, "--json", *shlex.split(shown.flags)))
    assert (again["rows"], again["columns"]) == (shown.rows, shown.columns)
    assert read_examples(path, **shown.options).y == read_examples(path, **options).y


def test_a_file_that_stops_still_shows_its_columns(file):
    with pytest.raises(InputError, match=r"(?s)--label.*Activity +soy farm \| corn"):
        preview(file("rows.csv", ROWS))


def test_a_taxonomy_alone(file):
    assert "--taxonomy-id code" in run("--taxonomy", file("codes.csv", CODES))
