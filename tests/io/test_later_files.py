"""What a training file settled is the default for later files."""

import pytest

from taxolearn import read_examples
from taxolearn._io.batches import read_batches
from taxolearn._runtime.errors import InputError

POLISH = "text,label\nświeca,candle\nręcznik,towel\n"


def trained(path, **options):
    return read_examples(path, **options).schema


def column(path, schema, name="text", size=2, **options):
    return [cell for batch in read_batches(path, schema, size=size, **options) for cell in batch.X[name]]


@pytest.fixture
def prices(file):
    rows = "text;price;label\ndesk;1.200;dear\ndesk;1,20;cheap\n"
    return trained(file("t.csv", rows), text="text", features="price")


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("others", [[], ["1,20"], ["7", "7", "7", "1,20"]])
def test_a_number_does_not_depend_on_its_neighbours(file, prices, others, size):
    path = file("n.csv", "text;price\n" + "".join(f"desk;{x}\n" for x in ["1.200", *others, "1.200"]))
    first, *_, last = column(path, prices, "price", size)
    assert first == last == 1200


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("rows", ["text;price\na;1.200\nb;2.5\n", "text,price\na,1.200\n"])
def test_a_file_that_may_have_another_decimal_mark_stops(file, prices, rows, size):
    with pytest.raises(InputError, match=r"line 2: '1.200'.*--decimal"):
        column(file("n.csv", rows), prices, "price", size)
    assert column(file("n.csv", rows), prices, "price", size, decimal=".")[0] == 1.2


def test_numbers_with_one_reading_need_no_mark(file, prices):
    assert column(file("n.csv", "text,price\na,2.5\nb,1200.25\n"), prices, "price") == [2.5, 1200.25]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8", "utf-8-sig", "utf-16"])
def test_the_code_page_is_kept_unless_the_file_is_unicode(file, encoding):
    schema = trained(file("t.csv", POLISH.encode("cp1250")), encoding="cp1250")
    assert column(file("n.csv", "text\nę\n".encode(encoding)), schema) == ["ę"]
    assert column(file("n.csv", "text\nê\n".encode("cp1252")), schema, encoding="cp1252") == ["ê"]


def test_the_sheet_is_kept_where_it_exists(file, workbook):
    a, b = ([["text", "label"], [text, "x"]] for text in "ab")
    schema = trained(workbook(A=a, B=b), sheet=2)
    assert column(workbook(B=b, A=a), schema) == ["b"]
    assert column(workbook(B=b, A=a), schema, sheet="A") == column(workbook(C=a), schema) == ["a"]
    assert column(workbook(B=[["Notes"]], C=a), schema) == column(file("n.csv", "text\na"), schema) == ["a"]
    with pytest.raises(InputError, match="--sheet"):
        column(workbook(C=a, D=b), schema)


def test_the_delimiter_and_header_row_are_kept_where_they_fit(file):
    rows = "text~label\nold~x\n\ntext~label\na, b~x\n"
    schema = trained(file("t.csv", rows), delimiter="~", header_row=4)
    assert column(file("n.csv", rows), schema) == ["a, b"]
    assert column(file("n.csv", "id,text\n1,a~b\n2,c\n3,d\n4,e\n"), schema) == ["a~b", "c", "d", "e"]


def test_a_file_with_no_header_is_remembered(file):
    schema = trained(file("t.csv", "a,x\nb,y\n"), header_row=0, text="column 1", label="column 2")
    assert column(file("n.txt", "c,x\nd,y\n"), schema, "column 1") == ["c", "d"]
    assert column(file("n.csv", "id,what\n1,c\n"), schema, "column 1", text=["what"]) == ["c"]
    with pytest.raises(InputError, match=r"looks like a header.*--header-row"):
        column(file("n.csv", "text,label\nc,x\n"), schema, "column 1")


def test_quotes_that_were_text_stay_text(file):
    schema = trained(file("t.tsv", 'text\tlabel\n"Big" pipe\ta\n'))
    assert column(file("n.tsv", 'text\tid\n"Big"\t1\n'), schema) == ['"Big"']
    assert column(file("n.tsv", '"text"\t"id"\n"Big"\t1\n'), schema) == ["Big"]
    assert column(file("n.csv", 'text,id\n"Big",1\n'), schema) == ["Big"]


def test_a_file_without_a_header_is_told_the_flag(file):
    with pytest.raises(InputError, match="--header-row 0"):
        read_examples(file("t.tsv", "what a fine kite\t27\tab\nthe string broke\t2,14\tcd\n"))
