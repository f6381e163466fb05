import csv
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from surveys import STORED

from harken import Model
from harken.errors import HarkenError
from harken.tables.read import numbers, read_table
from harken.tables.write import write_table
from harken.training.runs import append_result


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+x", "-x", "@x", "'=x", "-1.5", "a;=b"]
    write_table(pd.DataFrame({"=name": cells, "n": -2.5}), tmp_path / "t.csv")
    written = (tmp_path / "t.csv").read_text().splitlines()
    assert written[0] == "'=name,n"
    assert written[1:] == [
        f"{cell},-2.5" for cell in ["'=1+1", "'+x", "'-x", "'@x", "''=x", "-1.5", '"a;=b"']
    ]
    assert read_table(tmp_path / "t.csv", expect=["n"])["=name"].tolist() == cells


def test_types_and_the_mark_that_excel_needs(tmp_path):
    frame = pd.DataFrame(
        {
            "label": pd.Categorical(["búho", None]),
            "channel": pd.array([2, None], dtype="Int64"),
            "score": pd.array([0.1, None], dtype="float32"),
            "time": pd.to_datetime(["2024-05-01 03:00+01:00", None]),
        }
    )
    write_table(frame, tmp_path / "t.csv")
    expected = "\ufefflabel,channel,score,time\nbúho,2,0.1,2024-05-01T03:00:00+01:00\n,,,\n"
    assert (tmp_path / "t.csv").read_bytes().decode() == expected
    assert pd.read_csv(tmp_path / "t.csv")["label"][0] == "búho"


def test_parquet_by_suffix_or_by_request(tmp_path):
    frame = pd.DataFrame({"label": ["=a"], "score": [0.25]})
    write_table(frame, tmp_path / "t.PARQUET")
    write_table(frame, tmp_path / "t.bin", "parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.bin"), frame)
    assert read_table(tmp_path / "t.PARQUET", expect=["label"]).to_numpy().tolist() == [["=a", "0.25"]]


def test_no_rows_and_many_rows(tmp_path):
    write_table(pd.DataFrame(columns=["a", "b"]), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "a,b\n"
    write_table(pd.DataFrame({"a": range(100_001)}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["a"].tolist() == list(range(100_001))


def test_a_failure_leaves_the_old_file(tmp_path):
    (tmp_path / "t.parquet").write_text("old")
    with pytest.raises(ValueError, match="convert"):
        write_table(pd.DataFrame({"a": [object()]}), tmp_path / "t.parquet")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


CELLS = st.text(" \t\n\r\"',;=+-@.1aé翻", max_size=8).map(str.strip)


@settings(
    derandomize=True, deadline=None, max_examples=80, database=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.tuples(CELLS, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=4))
def test_any_text_and_number_come_back(tmp_path, pairs):
    write_table(pd.DataFrame(pairs, columns=["text", "number"]), tmp_path / "t.csv")
    table = read_table(tmp_path / "t.csv", expect=["text", "number"])
    assert list(zip(table["text"], numbers(table, "number"), strict=True)) == pairs
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        for cell, _ in csv.reader(file):
            assert not cell.startswith(tuple("=+-@")) or float(cell) is not None


def test_a_table_of_runs_keeps_its_text_however_often_it_grows(tmp_path):
    model = replace(Model.load(STORED / "survey/model.harken"), name="=first")
    for seconds in (1, 2, 3):
        append_result(tmp_path / "runs.csv", model, seconds)
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert (runs["model"].tolist(), runs["seconds"].tolist()) == (["'=first"] * 3, [1, 2, 3])
    (tmp_path / "other.csv").write_bytes(bytes(range(256)))
    with pytest.raises(HarkenError, match="not a CSV table"):
        append_result(tmp_path / "other.csv", model, 1)
