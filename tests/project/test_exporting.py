import pandas as pd
import pytest
from projects import frame

READERS = {
    "csv": lambda name: pd.read_csv(name, dtype=str, keep_default_na=False),
    "parquet": pd.read_parquet,
    "jsonl": lambda name: pd.read_json(name, lines=True, dtype=False),
}


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize("is_queue", [False, True])
def test_an_export_is_the_same_in_blocks_of_any_size(auditing, truth, monkeypatch, ending, is_queue):
    auditing.add(frame(site=["=A1", None], id=["y", "z"], text=['oak, "old"', "elm\nash"]), batch="june")
    auditing.rules(frame(phrase=["oak"], review=["yes"]))
    auditing.run()
    for id, note in (("may-3", "+1, really"), ("may-500", "")):
        auditing.decide(id, truth[id], by="first", note=note)
    auditing.export(f"whole.{ending}", queue=is_queue)
    monkeypatch.setattr("taxolearn._project.store.database.CHUNK", 97)
    monkeypatch.setattr("taxolearn._project.exchange.exporting._QUEUED_AT_ONCE", 7)
    monkeypatch.setattr("taxolearn._io.writers.delimited._MANY_ROWS", 2)
    auditing.export(f"parts.{ending}", queue=is_queue)

    whole, parts = (READERS[ending](f"{name}.{ending}") for name in ("whole", "parts"))
    pd.testing.assert_frame_equal(whole, parts)
    rows = parts.set_index("id")
    assert rows.loc["y", ["text", "batch"]].tolist() == ['oak, "old"', "june"]
    assert rows.loc["y", "site"] == ("'=A1" if ending == "csv" else "=A1")
    if not is_queue:
        assert rows.loc["may-500", ["label", "coder", "note"]].tolist() == [truth["may-500"], "first", ""]
        assert rows.loc["may-3", "note"].endswith("+1, really")
    assert auditing.label(f"parts.{ending}", by="lead").decided == 0
