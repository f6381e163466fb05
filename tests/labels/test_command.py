import sys

import pandas as pd
import pytest
from annotation_files import raven, sound, text

from harken import read_labels
from harken.cli.app import main
from harken.errors import HarkenError


@pytest.fixture
def harken(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["harken", "labels", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, " ".join("".join(capsys.readouterr()).split())

    return run


def test_reads_audits_and_saves(tmp_path, harken):
    sound(tmp_path / "data/=a.wav", 2)
    raven(tmp_path / "data/=a.Table.1.selections.txt", (0.5, 1, "owl"), (1.5, 2.5, "Owl"))
    code, shown = harken("data", "--out", "data/saved.csv")
    assert code == 0
    assert "1 class in 1 recording (2 s of audio) class present recordings owl 2 1" in shown
    assert "1 event outside the audio" in shown
    assert "Next: harken train" in shown
    assert (tmp_path / "data/saved.csv").read_text().splitlines()[:2] == [
        "path,start_s,end_s,low_hz,high_hz,channel,label,state,group",
        "'=a.wav,0.5,1,100,900,1,owl,present,",
    ]
    code, shown = harken("data/saved.csv", "--out", "data/saved.csv")
    assert (code, "already exists" in shown) == (1, True)


def test_curation_options(tmp_path, harken):
    text(
        tmp_path / "l.csv",
        "path,label,tags,q\na.wav,tit,sings,A\nb.wav,tit,sings cage,A\nc.wav,tit,sings,D\n",
    )
    rules = "--drop", "cage", "--min-quality", "B", "--call-type", "song=sing*"
    code, shown = harken("l.csv", *rules, "--out", "kept.csv")
    assert (code, "Dropped 1 recording with cage" in shown) == (0, True)
    assert pd.read_csv("kept.csv")[["path", "label"]].to_numpy().tolist() == [["a.wav", "tit song"]]
    assert harken("l.csv", "--call-type", "=x")[0] == 2


@pytest.mark.parametrize("out", ["saved.csv", "elsewhere/saved.csv", "saved.parquet", "saved.tsv"])
def test_what_is_saved_loads_the_same(tmp_path, out):
    raven(tmp_path / "in/a.txt", (1, 2, "-x", "a, b"), (3, 4, "", ""), extra=["Species", "State"])
    raven(tmp_path / "in/b.txt")
    text(tmp_path / "in/c.txt", "3\t6\tPica pica, Magpie\t0.5\n")
    text(tmp_path / "in/d.csv", "Audiofilename,Starttime,Endtime,NA\nE:\\d.wav,1,2,POS\n")
    labels = read_labels(tmp_path / "in", out=tmp_path / out)
    assert len(labels) == 8
    pd.testing.assert_frame_equal(read_labels(tmp_path / out), labels)


def test_annotations_in_a_code_page_stop_a_folder_but_other_text_does_not(tmp_path):
    sound(tmp_path / "a.wav")
    text(tmp_path / "a.txt", "0.1\t0.5\tłyska\n")
    text(tmp_path / "readme.txt", "Nagrania z łąki, 12 °C\n", "cp1250")
    labels = read_labels(tmp_path)
    assert labels["label"].tolist() == ["łyska"]
    assert "Passed over 1 file in no known label format: readme.txt." in labels.attrs["notes"]
    for content in "0.1\t0.5\tłyska\n", "start,end,label\n0.1,0.5,łyska\n", "start,end,label\n1,x,łyska\n":
        text(tmp_path / "a.txt", content, "cp1250")
        with pytest.raises(HarkenError, match=r"a\.txt, line \d: the text is not UTF-8"):
            read_labels(tmp_path)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("in", {}),
        ("in/a.txt", {"min_snr_db": 0, "kinds": {"*": "biological"}}),
        ("in/c.csv", {"call_types": {"song": "sings"}, "min_quality": "B"}),
        ("classes", {}),
    ],
)
def test_the_returned_table_saves_as_parquet(tmp_path, source, options):
    sound(tmp_path / "in/a.wav")
    sound(tmp_path / "classes/owl/a.wav")
    sound(tmp_path / "classes/noise/b.wav")
    raven(tmp_path / "in/a.txt", (0.1, 0.5, "owl", "near"), extra=["Species", "Tag"])
    text(tmp_path / "in/b.txt", "3\t6\tPica pica, Magpie\t0.5\n")
    text(tmp_path / "in/c.csv", "path,label,tags,q,present\nc.wav,tit,sings,A,yes\n")
    labels = read_labels(tmp_path / source, **options)
    labels.to_parquet(tmp_path / "saved.parquet")
    saved = pd.read_parquet(tmp_path / "saved.parquet")
    pd.testing.assert_frame_equal(saved, labels)
    assert saved.attrs == labels.attrs


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("annotated", [False, True])
def test_a_file_name_that_is_not_utf8_is_refused(tmp_path, annotated):
    sound(tmp_path / "owl/a.wav").rename(tmp_path / "owl/\udcb3yska.wav")
    if annotated:
        text(tmp_path / "owl/\udcb3yska.txt", "0.1\t0.5\towl\n")
    with pytest.raises(HarkenError, match=r"\\xb3yska\.wav has a name that is not UTF-8"):
        read_labels(tmp_path)
