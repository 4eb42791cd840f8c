"""Formats with a text on each line."""

import pytest

from taxolearn import read_examples
from taxolearn._runtime.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "__label__kites, red kite\n__label__kites, __label__maps, map of kite fields",
        "__label__kites red kite\n__label__kites,__label__maps map of kite fields",
        "__label__kites,red kite\n__label__kites,__label__maps map of kite fields\n",
    ],
    ids=["after", "between", "before the text"],
)
def test_a_comma_may_follow_a_fasttext_label(file, text):
    examples = read_examples(file("rows.txt", text), delimiter="," if ",red" in text else None)
    assert examples.X == {"text": ["red kite", "map of kite fields"]}
    assert examples.y == [["kites"], ["kites", "maps"]]


def test_a_comma_within_a_fasttext_label_is_judged_by_the_others(file):
    assert read_examples(file("a.txt", "__label__1,red kite\n__label__1,box kite")).y == ["1", "1"]
    assert read_examples(file("b.txt", "__label__Art,_old a\n__label__Art,_new b")).y == [
        "Art,_old",
        "Art,_new",
    ]
    with pytest.raises(InputError, match="--delimiter ,"):
        read_examples(file("c.txt", "__label__kites box kite\n__label__kites,red kite"))


def test_libsvm_labels_are_numbers(file):
    text = "\n".join(f"{label} 1:0.5" for label in ("1", "1.0", "+1", "1e0", "-1.0", "0101"))
    assert read_examples(file("rows.svm", text)).y == ["1", "1", "1", "1", "-1", "0101"]


def test_annifs_first_text_may_have_no_subject(file):
    assert read_examples(file("rows.tsv", "soy\t\nrye\t<http://example.org/a>")).y == [
        [],
        ["http://example.org/a"],
    ]


def test_annifs_folder_of_full_texts(file, tmp_path):
    file("1.txt", "Soy\nfarms")
    file("1.tsv", "<http://example.org/a>\tsoy\n<http://example.org/b>\tfarms\n")
    file("2.txt", "Rye")
    file("2.key", "rye bread\n")
    examples = read_examples(tmp_path)
    assert examples.X == {"text": ["Soy\nfarms", "Rye"]}
    assert examples.y == [["http://example.org/a", "http://example.org/b"], ["rye bread"]]
    file("3.txt", "Oats")
    with pytest.raises(InputError, match=r"3\.txt.*subjects"):
        read_examples(tmp_path)
