import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taxolearn import Taxonomy
from taxolearn._taxonomy.search import CategorySearch

NAMES = {
    "1": "Épicerie",
    "1.1": "食パン",
    "1.2": "Crème fraîche",
    "1.3": "Großbäckerei",
    "1.4": "Пивоварни",
    "1.5": "किताबों की दुकान",
    "1.6": "Smørrebrød",
    "2": "Trades",
    "2.1": "Plumbing contractors",
    "2.2": "Libraries",
    "2.3": "Rye farming",
    "2.3.1": "Rye farming",
    "2.4": "Garages",
    "2.5": "Shoe repair",
    "21": "Others",
}
TAXONOMY = Taxonomy(
    {code: [code.rpartition(".")[0]] for code in NAMES},
    names=NAMES,
    synonyms={"2.4": ["Wheelwright"]},
    descriptions={"2.2": "Places that lend books"},
    alt_ids={"2.5": ["X-99"]},
)
ROWS = [("Car repair", ["2.4"]), ("Car dealer", ["21"]), ("Boot repair", ["2.5"]), ("Gone", ["9"])]
SEARCH = CategorySearch(TAXONOMY, ROWS)


def ids(query, n=20, **options):
    return [each.id for each in SEARCH.find(query, n, **options) if not each.is_related]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("epicerie", "1"),
        ("CREME", "1.2"),
        ("パン", "1.1"),
        ("ﾊﾟﾝ", "1.1"),
        ("食", "1.1"),
        ("backerei", "1.3"),
        ("пивоварня", "1.4"),
        ("किताब", "1.5"),
        ("smorrebrod", "1.6"),
        ("plumber", "2.1"),
        ("plu", "2.1"),
        ("library", "2.2"),
        ("farms", "2.3.1"),
        ("rye farming", "2.3.1"),
        ("lending", "2.2"),
        ("wheelwrights", "2.4"),
        ("repairing cars", "2.4"),
        ("x99", "2.5"),
        ("2.1", "2.1"),
        ("21", "21"),
    ],
)
def test_the_first_result(query, first):
    assert ids(query)[0] == first


def test_a_result_says_why_it_was_found_and_where_it_stands():
    garage = SEARCH.find("car repair", 1)[0]
    assert (garage.found_by, garage.above, garage.path) == ("Car repair", ("2",), ("Trades",))
    assert SEARCH.find("garage", 1)[0].found_by == ""
    assert ids("plumber") == ["2.1"]
    assert any(each.is_related for each in SEARCH.find("plumber", 5))
    assert SEARCH.find("zebra", 5) == SEARCH.find(" ", 5) == SEARCH.find("gone", 5) == []


def test_pages_of_results_join_up():
    assert ids("2")[:4] == ["2", "2.1", "21", "2.2"]
    for query in ("2", "repair"):
        pages = [each for skip in range(0, 21, 3) for each in SEARCH.find(query, 3, skip=skip)]
        assert pages == SEARCH.find(query, 21)


def test_rows_for_one_query_replace_the_others():
    assert ids("car", coded=[("Car wash", ["2.1"])]) == ["2.1"]


def test_the_row_in_hand_orders_all_results_but_the_first():
    names = ["Shop", "Hat shop", "Toy shop", "Fish shop"]
    search = CategorySearch(Taxonomy({name: [] for name in names}))
    assert [each.id for each in search.find("shops", 2, context="sells fish")] == ["Shop", "Fish shop"]
    assert [each.id for each in search.find("shops", 2, context="sells toys")] == ["Shop", "Toy shop"]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text(min_size=1, max_size=12), st.text(max_size=12))
def test_any_name_finds_itself(name, context):
    search = CategorySearch(Taxonomy({"a": [], "b": []}, names={"a": "other", "b": f"{name} thing"}))
    assert search.find(f"{name} thing", 1, context=context)[0].id == "b"
