"""SPSS, Stata and SAS."""

from datetime import date, datetime, timedelta, timezone

import pandas as pd
import pyreadstat
import pytest

from taxolearn import Taxonomy, TextClassifier, read_examples
from taxolearn._io.opening import open_table
from taxolearn._io.writer import write_table
from taxolearn._runtime.errors import InputError

NAMES = {"1": "Managers", "2": "Carers", "21": "Nurses", "021": "Soldiers", "81": "Drivers"}
JOBS = Taxonomy(dict.fromkeys(NAMES, ()), names=NAMES)
TEXTS = ["ward nurse", "école bus", "no idea"]


def cells(path):
    with open_table(path, []) as table:
        return [row for _, row in table.rows]


def test_spss_value_labels_missing_values_and_dates(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "label": [21, 81, -9], "born": date(1985, 3, 4), "area": [1, 2, 1]})
    labels = {"label": {21: "Nurses", 81: "Drivers", -9: "Refused"}, "area": {1: "North", 2: "South"}}
    pyreadstat.write_sav(
        frame, path := tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"label": [-9]}
    )
    assert cells(path)[1:] == [["école bus", 81, date(1985, 3, 4), 2], ["no idea", None, date(1985, 3, 4), 1]]
    examples = read_examples(path, text="text", features="area")
    assert (examples.y, examples.X["area"], examples.taxonomy.name("81")) == (
        ["21", "81"],
        ["1", "2"],
        "Drivers",
    )
    assert read_examples(path, text="area", taxonomy=JOBS).X == {"area": ["North", "South"]}


def test_codes_that_only_count_their_labels_are_not_taken_for_ids(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "label": pd.Categorical(["021", "81", "Nurses"])})
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, version=118)
    assert read_examples(path, taxonomy=JOBS).y == ["021", "81", "21"]


@pytest.mark.parametrize(("write", "shown"), [("sav", "N3"), ("dta", "%03.0f"), ("xport", "Z3.")])
def test_rows_come_in_chunks_with_their_zeros(tmp_path, monkeypatch, write, shown):
    monkeypatch.setattr("taxolearn._io.formats.statistical._CHUNK_ROWS", 2)
    frame = pd.DataFrame({"text": list("abcd"), "label": [21.0, 81, 21, 1]})
    getattr(pyreadstat, f"write_{write}")(frame, path := tmp_path / "rows", variable_format={"label": shown})
    assert cells(path) == [["a", "021"], ["b", "081"], ["c", "021"], ["d", "001"]]
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match="not readable as"):
        cells(path)


@pytest.mark.parametrize("name", ["a.sav", "a.dta"])
@pytest.mark.parametrize("codes", [["21", "81", "1"], ["021", "81", "21"]])
def test_written_codes_have_their_names_and_read_back(tmp_path, name, codes):
    labels = {"label": {code: NAMES[code] for code in codes}}
    with write_table(
        path := tmp_path / name, ["text", "label", "Asked on?", "by"], value_labels=labels
    ) as write:
        write(zip(TEXTS, codes, [date(2024, 5, 1), "", None], [1.5, "x", None], strict=True))
    read = pyreadstat.read_sav if name == "a.sav" else pyreadstat.read_dta
    frame, about = read(path, apply_value_formats=True)
    assert [label.split()[-1] for label in frame["label"]] == [NAMES[code] for code in codes]
    assert (about.column_names, about.column_labels[2]) == (
        ["text", "label", "Asked_on", "v_by"],
        "Asked on?",
    )
    assert [str(row[1]) for row in cells(path)] == codes
    assert cells(path)[0][2:] == [date(2024, 5, 1), "1.5"]
    assert read_examples(path, taxonomy=JOBS).y == codes


def test_predictions_get_value_labels(file, tmp_path):
    model = TextClassifier(JOBS, calibrated=False, use_names=False).fit(TEXTS[:2], ["21", "81"])
    model.predict_file(file("a.csv", "text\nward nurse\n"), tmp_path / "a.sav")
    assert pyreadstat.read_sav(tmp_path / "a.sav", apply_value_formats=True)[0]["predicted"][0] == "Nurses"


def test_an_undeclared_code_for_no_answer_is_no_category(tmp_path):
    labels = {"label": {21: "Nurses", 81: "Drivers", 2: "Don't know"}}
    frame = pd.DataFrame({"text": TEXTS, "label": [21, 81, 2]})
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.raises(InputError, match=r"row 3.*Don't know"):
        read_examples(path, taxonomy=JOBS)


@pytest.mark.parametrize("name", ["a.sav", "a.dta"])
@pytest.mark.parametrize("n_blanks", [0, 150])
def test_each_type_of_column_reads_back_however_many_blanks_it_starts_with(tmp_path, name, n_blanks):
    noon = datetime(2024, 5, 1, 12, 30)
    columns = {
        "days": [date(2024, 5, 1), date(1900, 1, 1), date(9999, 12, 31)],
        "moments": [noon, datetime(1900, 1, 1), datetime(9999, 12, 31, 23, 59)],
        "both": [noon, date(2024, 5, 2), noon],
        "zones": [
            noon.replace(hour=12 + ahead, tzinfo=timezone(timedelta(hours=ahead))) for ahead in range(3)
        ],
        "numbers": [1, 2.5, -3],
        "mixed": [date(2024, 5, 1), 7, "soon"],
    }
    with write_table(path := tmp_path / name, ["id", *columns]) as write:
        write.columns([range(n_blanks + 3), *([None] * n_blanks + own for own in columns.values())])
    columns |= {"both": [noon, datetime(2024, 5, 2), noon], "mixed": ["2024-05-01", "7", "soon"]}
    columns["zones"] = [moment.replace(tzinfo=None) for moment in columns["zones"]]
    rows = [row[1:] for row in cells(path)]
    assert rows[n_blanks:] == list(map(list, zip(*columns.values(), strict=True)))
    assert not any(map(any, rows[:n_blanks]))


@pytest.mark.parametrize("name", ["a.sav", "a.dta"])
@pytest.mark.parametrize("names", [{"21": "Nurses"}, {"021": "Soldiers"}])
@pytest.mark.parametrize("texts", [[], TEXTS])
def test_a_column_of_codes_may_be_empty(tmp_path, name, names, texts):
    with write_table(path := tmp_path / name, ["text", "label"], value_labels={"label": names}) as write:
        write((text, "") for text in texts)
    assert [(text, label or None) for text, label in cells(path)] == [(text, None) for text in texts]
