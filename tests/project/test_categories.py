import pytest
from projects import frame
from support import run

from taxolearn._runtime.errors import InputError


def found(project, query, **options):
    return [(each.id, each.found_by) for each in project.categories(query, **options) if not each.is_related]


def test_coded_rows_are_searched_in_any_script_while_they_stand(project):
    texts = ["Plumbing organizations", "Пивоварни", "天然酵母のパン屋", "Ψαράδες", "Crèche", "Car wash"]
    project.add(frame(text=texts, label=[f"g{at // 5}.{at % 5}" for at in range(6)]), batch="index")
    for query, text in zip(["plumber", "пивоварня", "パン", "ψαρας", "creches", "cars"], texts, strict=True):
        assert [quote for _, quote in found(project, query)] == [text]
    assert [each.text for each in project.history("パン")] == [texts[2]]

    project.add(frame(id=["a", "b"], text=["oak felling", "elm felling"]), batch="may")
    decision = project.decide("a", "g3.3", by="first")
    assert found(project, "oak") == found(project, "oak", id="b") == [("g3.3", "oak felling")]
    assert found(project, "oak", id="a") == []  # or a second coder would see the first one's answer
    assert run("project categories project oak -n 1").stdout == "g3.3 Kind 3.3 “oak felling”\n"
    assert run("project history project oak").stdout.startswith(
        "a in may: oak felling\n  g3.3. first's decision."
    )
    project.undo(decision, by="first")
    assert found(project, "oak") == []


def test_the_taxonomy_can_be_walked(project):
    assert [each.id for each in project.subcategories()] == ["g0", "g1", "g2", "g3"]
    assert {(each.above, each.is_leaf) for each in project.subcategories("g2")} == {(("g2",), True)}
    with pytest.raises(InputError, match="Not in the taxonomy"):
        project.subcategories("g9")
