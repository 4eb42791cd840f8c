"""ARFF files."""

import pytest

from taxolearn import read_examples
from taxolearn._runtime.errors import InputError

HEADER = (
    "@relation plants\n@attribute height numeric % in metres\n@attribute kind {herb,'50% shrub'}\n@data\n"
)
MARKS = "@attribute herb {0,1}\n@attribute shrub {0,1}\n@attribute edible {0,1}\n"
SIZES = "@attribute height numeric\n@attribute leaves numeric\n"
LABELS_LAST = f"{SIZES}{MARKS}@data\n0.2,12,1,0,1\n{{0 1.5,3 1}}\n"
SETS = [["herb", "edible"], ["shrub"]]


@pytest.mark.parametrize(
    "rows",
    [
        "0.2,herb % measured twice, it's said\n1.5,'50% shrub'% too",
        "0.2\therb\n1.5 \t '50% shrub'",
        "0.2 herb\n1.5 '50% shrub'",
        "0.2,herb,{2}\n1.5, '50% shrub', {0.5}",
        "{0 0.2}, {2}\n{0 1.5, 1 '50% shrub'}",
    ],
)
def test_comments_separators_and_weights(file, rows):
    examples = read_examples(file("rows.arff", HEADER + rows))
    assert (examples.X, examples.y) == ({"height": [0.2, 1.5]}, ["herb", "50% shrub"])
    assert ("weights are ignored" in examples.summary) == ("{2}" in rows)


def test_a_value_must_be_declared(file):
    with pytest.raises(InputError, match="line 6: 'hreb' is not declared"):
        read_examples(file("rows.arff", HEADER + "0.2,herb\n0.3,hreb"))


def test_only_a_hierarchical_class_is_split(file):
    text = "@relation r\n@attribute x real\n@attribute class {a@b,c|d}\n@data\n1,a@b\n2,c|d"
    assert read_examples(file("rows.arff", text)).y == ["a@b", "c|d"]


@pytest.mark.parametrize(
    "text",
    [
        f"@relation 'plants: -C 3 -split 50'\n{MARKS}{SIZES}@data\n1,0,1,0.2,12\n0,1,0,1.5,0",
        f"@relation 'plants: -C -3'\n{LABELS_LAST}",
    ],
)
def test_meka_counts_its_labels_in_the_relation(file, text):
    examples = read_examples(path := file("rows.arff", text))
    assert (examples.X, examples.y) == ({"height": [0.2, 1.5], "leaves": [12, 0]}, SETS)
    assert read_examples(path, label="herb").y == ["1", "0"]


def test_mulan_names_its_labels_in_a_file_beside(file):
    path = file("plants-train.arff", f"@relation plants\n{LABELS_LAST}")
    with pytest.raises(InputError, match="--label-file"):
        read_examples(path)
    assert read_examples(path, label=["herb", "shrub", "edible"]).y == SETS
    xml = '<labels xmlns="urn:mulan"><label name="herb"/><label name="shrub"/><label name="edible"/></labels>'
    assert read_examples(path, label_file=file("other.xml", xml)).y == SETS
    file("plants.xml", xml)
    assert read_examples(path).y == SETS
    file(
        "plants.xml",
        '<labels><label name="herb"><label name="edible"/></label><label name="shrub"/></labels>',
    )
    assert read_examples(path).taxonomy.path("edible") == ("herb", "edible")


def test_listed_ancestors_leave_the_leaves(file):
    text = "@relation r\n@attribute x real\n@attribute class hierarchical a,a/x,a/y\n@data\n1,a@a/x\n2,a@a/y"
    assert read_examples(file("rows.arff", text)).y == ["a/x", "a/y"]
