import pytest
from projects import answers, code, dump, exported, frame

from taxolearn import Project, Taxonomy

OLD = Taxonomy({code: [] for code in "ABCDE"})
NAMES = {"X": "pear orchard", "Y": "plum grove"}
NEW = Taxonomy({code: [] for code in "ABMXY"}, names=NAMES)
CROSSWALK = frame(old=list("ABCDEE"), new=list("BAMMXY"))


@pytest.fixture
def project(folder):
    project = Project.create("project", OLD, preset="fast")
    texts = [f"{fruit} w{number}" for number in range(40) for fruit in ("pear", "plum")]
    project.add(frame(id=list("abcd"), text=["oak", "elm", "ash", "yew"], label=list("ABCD")))
    project.add(frame(id=texts, text=texts, label="E"))
    return project


def test_codes_move_once_and_splits_are_recoded(project):
    project.rules(frame(phrase=["oak", "pear"], label=["A", "E"]))
    before = dump(project)
    assert "move 4 rows to a new code, and split the code of 80" in str(
        project.revise(NEW, crosswalk=CROSSWALK, dry_run=True)
    )
    assert (dump(project), project.taxonomy) == (before, OLD)
    project.revise(NEW, crosswalk=CROSSWALK)
    before = dump(project)
    assert "Nothing changed" in str(project.revise(NEW, crosswalk=CROSSWALK))
    assert dump(project) == before
    assert answers(project, *"abcd") == [(label, "person") for label in "BAMM"]
    assert [(rule.labels, rule.within) for rule in project.rules()] == [(("B",), ()), (None, ("X", "Y"))]

    truth = {id: "X" if "pear" in id else "Y" for id in exported(project) if len(id) > 1}
    queue = list(exported(project, queue=True).values())
    assert {(row["reason"], *sorted([row["suggestion_1"], row["suggestion_2"]])) for row in queue} == {
        ("recode", "X", "Y")
    }
    first = [row["id"] for row in queue[:40]]
    project.label(frame(id=first, label=[truth[id] for id in first]))
    project.run()
    assert code(project, truth, "recode") < len(queue) - 40
    rows = exported(project)
    assert {id: rows[id]["label"] for id in truth} == truth
    assert "".join(row["old_label"] for row in rows.values()) == "ABCD" + "E" * 80
    assert [(each.labels[0].id, each.taxonomy) for each in project.history("a")[0].trail] == [("A", 1)]


@pytest.mark.parametrize(
    ("crosswalk", "message"),
    [
        (None, "lacks 'C', 'D', 'E'.* the row 'c'"),
        (CROSSWALK[:4], "lacks 'E'.* the row 'pear w0'"),
        (frame(old=["C", "D"], new=["M", "Z"]), "row 2: .*'Z'"),
        (frame(old=["C", "D"], new=["M", ""]), "row 2: The new code is missing"),
    ],
)
def test_a_crosswalk_with_gaps_changes_nothing(project, crosswalk, message):
    before = dump(project)
    with pytest.raises(ValueError, match=message):
        project.revise(NEW, crosswalk=crosswalk)
    assert dump(project) == before
