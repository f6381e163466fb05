import numpy as np
import pandas as pd
import pytest
import soundfile
from annotation_files import rows

from harken import HarkenError, UsageError, read_labels

ARCHIVE = pd.DataFrame(
    [
        ("a.wav", "tit", "Dawn SONG", "wood;spring", "A"),
        ("b.wav", "tit", "subsong", "cage", "B"),
        ("c.wav", "tit", "Flight-call and singing", "", "C"),
        ("d.wav", "tit", "call", "play_back", "no score"),
    ],
    columns=["path", "label", "Title", "tags", "quality"],
)


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"keep": "song"}, "a"),
        ({"keep": ["song", "sing*,cage"]}, "abc"),
        ({"drop": "cage,play back"}, "ac"),
        ({"keep": "call", "drop": "flight call"}, "d"),
        ({"min_quality": "b"}, "ab"),
    ],
)
def test_keep_and_drop(rules, kept):
    assert rows(read_labels(ARCHIVE, **rules), "path") == [(f"{name}.wav",) for name in kept]


def test_numeric_ratings():
    assert len(read_labels(ARCHIVE.assign(quality=[4.5, 3, None, 4]), min_quality=4)) == 2


def test_a_dropped_call_does_not_become_background():
    frame = pd.DataFrame(
        {"path": "a.wav", "start_s": [1, 3], "end_s": [2, 4], "label": "x", "notes": ["", "faint"]}
    )
    assert read_labels(frame, drop="faint")["state"].tolist() == ["present", "uncertain"]


def test_call_types():
    types = {"song": "song,singing", "call": "call", "flight": "flight call"}
    assert rows(read_labels(ARCHIVE, call_types=types), "path", "label", "state") == [
        ("a.wav", "tit song", "present"),
        *(("b.wav", f"tit {name}", "uncertain") for name in types),
        ("c.wav", "tit flight", "present"),
        ("c.wav", "tit song", "present"),
        ("d.wav", "tit call", "present"),
    ]
    unlabelled = read_labels(ARCHIVE.drop(columns="label"), call_types={"song": "song"})
    assert rows(unlabelled, "label", "state") == [("song", "present"), *[("", "uncertain")] * 3]


def test_signal_to_noise(tmp_path):
    time = np.arange(32_000) / 8000
    hiss = np.random.default_rng(0).normal(0, 0.01, len(time))
    tone = np.sin(2 * np.pi * 1100 * time) * (abs(time - 2) < 0.3)
    for name, samples in zip("abcd", [hiss + 0.3 * tone, hiss + 0.03 * tone, hiss, 0 * hiss], strict=True):
        soundfile.write(tmp_path / f"{name}.wav", samples, 8000)
    loud, faint, none = read_labels(ARCHIVE, audio=tmp_path, min_snr_db=0)["snr_db"].astype(float)
    assert loud - faint == pytest.approx(20, abs=2)
    assert none < 7
    assert rows(read_labels(ARCHIVE, audio=tmp_path, min_snr_db=30), "path") == [("a.wav",)]


@pytest.mark.parametrize(
    ("columns", "rules", "error", "message"),
    [
        (5, {"keep": "whale"}, HarkenError, "Nothing is left"),
        (5, {"keep": " "}, UsageError, "blank"),
        (5, {"min_quality": "good"}, UsageError, "not a quality"),
        (5, {"min_snr_db": 3}, HarkenError, "needs the audio"),
        (5, {"call_types": {"x": "whale"}}, HarkenError, "No labelled row"),
        (2, {"drop": "cage"}, HarkenError, "no text to search"),
        (2, {"min_quality": "A"}, HarkenError, "no quality"),
    ],
)
def test_rules_that_cannot_apply(columns, rules, error, message):
    with pytest.raises(error, match=message):
        read_labels(ARCHIVE.iloc[:, :columns], **rules)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
