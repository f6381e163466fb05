import sys

import numpy as np
import pandas as pd
import pytest
from recorders import audiomoth_info, noise, put, triggered, wav

import harken
from harken.audio.files import FILE_COLUMNS, cause_lines
from harken.cli.app import main
from harken.sites.summary import site_summary


@pytest.fixture
def cards(tmp_path):
    silence = np.zeros((8000, 1), "<i2")
    for name, data in {
        "pond/._20230405_060000.wav": b"\0\5\26\7",
        "pond/20230405_060000.wav": wav(np.r_[noise(16_000), silence], declared=44),
        "pond/20230408_020000.wav": wav(silence, 16_000),
        "pond/20230409_060000.wav": b"",
        "ridge/=1+1.wav": wav(np.c_[noise(8000), silence])[: 44 + 16_000],
        "ridge/moth.WAV": wav(triggered()[0], before=audiomoth_info()),
    }.items():
        put(tmp_path / "cards" / name, data)
    return tmp_path / "cards"


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["harken", "inspect", *map(str, arguments)])
    with pytest.raises(SystemExit) as end:
        main()
    return end.value.code


def test_headers_give_durations_but_claim_no_effort(cards):
    files = harken.inspect(cards)
    assert list(files.columns) == list(FILE_COLUMNS)
    assert files["status"].tolist() == ["skipped", "done", "done", "failed", "partial", "done"]
    assert files["duration_s"].fillna(-1).tolist() == [-1, 3, 0.5, -1, 0.5, 10]
    assert files["effort_s"].fillna(-1).tolist() == [0, -1, -1, 0, -1, -1]


def test_decoding_counts_only_live_audio(cards):
    files = harken.inspect(cards, decode=True)
    assert files["effort_s"].tolist() == [0, 2, 0, 0, 0.5, (80_000 - 256 * 164) / 8000]
    assert files["reason"][2].startswith("no live audio")
    assert files["reason"][4].endswith("dead channel: 2")


def test_the_summary_uses_local_days(cards):
    pond = site_summary(harken.inspect(cards, clock_zone="UTC", timezone="UTC-5")).iloc[0]
    assert pond[["site", "files", "failed", "recorded_s", "empty_days"]].tolist() == ["pond", 3, 1, 3.5, 1]
    assert (pond["first"], pond["last"].day) == (pd.Timestamp("2023-04-05 01:00"), 7)
    assert (pond["longest_gap_s"], pond["sample_rates"]) == (68 * 3600 - 3, [8000, 16_000])


def test_the_command_writes_the_table_and_leaves_the_audio(cards, tmp_path, monkeypatch, capsys):
    before = {path: path.read_bytes() for path in cards.rglob("*.*")}
    assert run(monkeypatch, cards, "--out", tmp_path / "f.csv", "--decode") == 3
    shown = capsys.readouterr().out
    assert "6 files: 3 done, 1 partial, 1 failed, 1 skipped." in shown
    assert "1 file: the file is empty (pond/20230409_060000.wav)" in shown
    assert "No zone in 2 of 4 recordings" in shown
    assert pd.read_csv(tmp_path / "f.csv")["start_time"][5] == "2024-09-03T20:26:15+01:00"
    assert run(monkeypatch, cards, "--out", tmp_path / "f.csv") == 1
    assert run(monkeypatch, cards, "--out", cards / "ridge/moth.WAV", "--overwrite") == 2
    assert before == {path: path.read_bytes() for path in cards.rglob("*.*")}


@pytest.mark.parametrize(
    ("name", "code"),
    [("ridge", 0), ("pond/20230409_060000.wav", 3), ("pond/._20230405_060000.wav", 1), ("x", 1)],
)
def test_exit_codes(cards, monkeypatch, name, code):
    assert run(monkeypatch, cards / name) == code


def test_a_name_like_a_formula_stays_text(cards, tmp_path):
    harken.inspect(cards / "ridge", out=tmp_path / "f.csv")
    assert pd.read_csv(tmp_path / "f.csv")["path"][0] == "'=1+1.wav"


def test_causes_are_grouped_without_their_details():
    assert cause_lines("abc", ["empty", "cut short: 5%; empty", "cut short: 9%; odd"], most=2) == [
        "2 files: empty (such as a)",
        "2 files: cut short (such as b)",
        "and 1 more: see the reason column",
    ]


@pytest.mark.parametrize("decode", [False, True])
def test_the_returned_table_saves_as_parquet(cards, tmp_path, decode):
    sites = put(tmp_path / "sites.csv", b"site,lat,lon,timezone\npond,9.5,-84.2,UTC-6\n")
    files = harken.inspect(cards, decode=decode, clock_zone="UTC", sites=sites)
    files.to_parquet(tmp_path / "files.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "files.parquet"), files)
