"""Reading tables that lead from old codes to new ones."""

import pytest

from taxolearn import Taxonomy
from taxolearn._io.crosswalks import read_crosswalk
from taxolearn._runtime.errors import InputError

OLD = Taxonomy.from_codes(["01", "0101", "0102", "91"], names={"0101": "Nurses", "0102": "Drivers"})
NEW = Taxonomy.from_codes(["31", "32", "71", "91"], names={"31": "Nurses", "71": "Drivers"})
CHANGES = {"0101": ["31", "32"], "0102": ["71"]}


@pytest.mark.parametrize(
    "rows",
    [
        "old,new\n101,31|32\n102,71\n,91\n",
        "Jobs 2010 to 2025\n\nJOB 2010,Title,JOB 2025,Title\n0101,Nurses,31,Nurses\n0101,Nurses,32,Midwives\n"
        "0102,Drivers,71,Drivers\n91,Cleaners,91,Cleaners\nSource: the 2025 manual,,,\n",
        "No.,Now,Before\n1,31,ex 0101\n2,32,0101*\n3,71,0102\n4,91,n/a\n",
        '0101,"31, 32"\n0102,71\n',
    ],
)
def test_the_columns_are_found_by_the_ids(file, rows):
    assert read_crosswalk(file("a.csv", rows), OLD, NEW).changes == CHANGES


@pytest.mark.parametrize(
    ("rows", "message", "flags"),
    [
        ("from,to\n0101,31\n,32\n0102,71\n", "line 3.*--fill-down from", {"fill_down": "from"}),
        ("a,b,c\n0101,31,32\n0101,32,31\n0102,71,71\n", "could lead.*--new-column", {"new_column": "b"}),
    ],
)
def test_a_doubt_names_its_flag(file, rows, message, flags):
    with pytest.raises(InputError, match=message):
        read_crosswalk(file("a.csv", rows), OLD, NEW)
    assert read_crosswalk(file("a.csv", rows), OLD, NEW, **flags).changes == CHANGES


def test_labels_move_and_are_traced_back(file):
    crosswalk = read_crosswalk(file("a.csv", "old,new\n0101,31|32\n0102,71\n01,cannot be coded"), OLD, NEW)
    assert list(map(crosswalk.moved, [("0102", "91"), ("0101",), ("01",)])) == [("71", "91"), None, ()]
    assert crosswalk.traced_back(("32",), ("0102",)) == ("0101",)
