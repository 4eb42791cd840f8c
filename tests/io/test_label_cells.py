"""The forms in which cells hold labels: lists, levels, marks and objects."""

import json
from itertools import combinations

import pytest

from taxolearn import Taxonomy, read_examples
from taxolearn._runtime.errors import InputError

NAMES = ["kites", "bells", "maps"]
SETS = [["kites"], ["bells"], ["maps"], ["kites", "bells"], ["bells", "maps"], ["kites", "maps"]]


def marks(row):
    return [int(name in row) for name in NAMES]


def table(file, headings, rows):
    quoted = [['"{}"'.format(str(cell).replace('"', '""')) for cell in row] for row in rows]
    lines = [",".join([f"text {at}", *row]) for at, row in enumerate(quoted)]
    return file("rows.csv", "\n".join([",".join(["text", *headings]), *lines]))


def records(file, cells):
    return file("rows.jsonl", "\n".join(json.dumps({"text": "a text", "label": cell}) for cell in cells))


SPELLINGS = {
    **{f"joined by {mark!r}": mark.join for mark in ("|", "#", ";", ", ", "\n")},
    "JSON": json.dumps,
    "Python": str,
    "tuple": lambda row: str(tuple(row)),
    "NumPy": lambda row: str(row).replace(",", ""),
    "R": lambda row: f"c({json.dumps(row)[1:-1]})",
    "bare list": lambda row: f"[{', '.join(row)}]",
    "PostgreSQL": lambda row: f"{{{','.join(row)}}}",
    "tags": lambda row: "".join(f"<{name}>" for name in row),
    "scores": lambda row: str(dict(zip(NAMES, map(float, marks(row)), strict=True))),
    "objects": lambda row: json.dumps([{"uri": name, "label": name.upper()} for name in row]),
}


@pytest.mark.parametrize("taxonomy", [None, Taxonomy(dict.fromkeys(NAMES, ()))], ids=["alone", "known"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_sets(file, spelling, taxonomy):
    path = table(file, ["label"], [[SPELLINGS[spelling](row)] for row in SETS])
    assert read_examples(path, taxonomy=taxonomy).y == SETS


def test_objects_in_json(file):
    assert read_examples(records(file, [{name: name in row for name in NAMES} for row in SETS])).y == SETS
    assert read_examples(records(file, [[{"id": name} for name in row] for row in SETS])).y == SETS
    with pytest.raises(InputError, match=r"line 1.*1 or 0"):
        read_examples(records(file, [{"kites": 0.7, "bells": 0.3}]))


@pytest.mark.parametrize("spell", [list, str, lambda row: " ".join(map(str, row))])
def test_lists_of_zeros_and_ones_mark_places(file, spell):
    examples = read_examples(records(file, [spell(marks(row)) for row in SETS]))
    assert examples.y == [[str(NAMES.index(name)) for name in row] for row in SETS]
    assert "places of the ones" in examples.summary


def test_marked_columns_and_slots(file):
    assert read_examples(table(file, NAMES, map(marks, SETS)), label=NAMES).y == SETS
    slots = table(file, ["label1", "label2"], [[*row, ""][:2] for row in SETS])
    assert read_examples(slots, label="label*").y == SETS
    assert read_examples(slots, label="label*", label_form="levels").y[3] == "kites > bells"


def test_a_comma_in_a_name_splits_nothing(file):
    labels = ["Nuts, salted", "Nuts, plain", "Fruit", "Nuts"]
    assert read_examples(table(file, ["label"], [[label] for label in labels])).y == labels


def test_two_readings_stop_and_name_their_flags(file):
    path = table(file, ["label"], [["kites"], ["bells"], ["kites;bells"]])
    with pytest.raises(InputError, match=r"(?s)-sep '\|'.*3 labels.*--label-sep ';'.*2 labels"):
        read_examples(path)
    assert read_examples(path, label_sep=";").y[2] == ["kites", "bells"]


def test_a_later_file_is_split_as_the_first_was(file):
    schema = read_examples(table(file, ["label"], [["#".join(row)] for row in SETS])).schema
    assert read_examples(table(file, ["label"], [["maps#bells"]]), schema=schema).y == [["maps", "bells"]]


def test_listed_ancestors_add_nothing(file):
    path = records(file, [["a", "a > x"], ["a", "a > y"], ["b"]])
    examples = read_examples(path)
    assert examples.y == ["a > x", "a > y", "b"]
    assert "--ancestors keep" in examples.summary
    assert read_examples(path, ancestors="keep").y[0] == ["a", "a > x"]


def test_labels_that_look_like_paths_get_a_note(file):
    path = records(file, ["Toys--Kites", "Toys--Tops", "Art--Maps", "Art--Bells"])
    assert "--path-sep=--" in read_examples(path).summary
    assert read_examples(path, path_sep="--").taxonomy.roots == ("Art", "Toys")


def test_lists_that_look_like_paths_get_a_note_and_later_files_follow_the_flag(file):
    path = records(file, [["Toys", "Kites"], ["Toys", "Tops"], ["Art", "Bells"]])
    assert "--label-form levels" in read_examples(path).summary
    examples = read_examples(path, label_form="levels")
    assert examples.y == ["Toys > Kites", "Toys > Tops", "Art > Bells"]
    assert read_examples(path, schema=examples.schema).y == examples.y


def test_strings_of_bits_get_a_note(file):
    path = records(file, ["010", "100", "011"])
    assert "--label-form marks" in read_examples(path).summary
    assert read_examples(path, label_form="marks").y == [["1"], ["0"], ["1", "2"]]


def test_few_words_in_many_combinations_may_be_labels(file):
    sets = [" ".join(words) for count in (2, 3, 4) for words in combinations("abcde", count)]
    with pytest.raises(InputError, match="--label-sep ' '"):
        read_examples(records(file, [cell for cell in sets if cell[0] == "a"]))
