import pandas as pd
import pytest
from annotation_files import sound, text
from recorders import put

from harken.labels.audit import audit
from harken.labels.counts import class_counts, group_counts
from harken.labels.facts import measure
from harken.labels.read import load_labels


def findings(tmp_path, content, kind):
    labels = load_labels(text(tmp_path / "l.csv", content))
    return [str(found) for found in audit(labels, measure(labels["path"].tolist())) if found.kind == kind]


def test_facts(tmp_path):
    paths = [
        sound(tmp_path / "a.wav", 1.5, channels=2),
        sound(tmp_path / "a.flac", 1.5, channels=2),
        sound(tmp_path / "b.wav", seed=1, rate=4000),
        put(tmp_path / "empty.wav"),
        tmp_path / "gone.wav",
    ]
    facts = measure([str(path) for path in paths * 2])
    assert facts.index.tolist() == [str(path) for path in paths]
    assert facts.iloc[:3, :3].to_numpy().tolist() == [[1.5, 2000, 2], [1.5, 2000, 2], [1, 4000, 1]]
    wav, flac, other, empty, _ = facts["digest"]
    assert wav == flac != other != empty == ""
    assert (facts["problem"] == "").tolist() == [True, True, True, False, False]
    assert measure([]).empty


def test_spellings_become_one_class_and_one_site(tmp_path):
    content = "path,label,site\na,Barn owl,N\nb,barn  OWL,n\nc,barn_owl,N\nd,Barn owl,N\ne,owl,S\n"
    assert "'barn OWL' as 'Barn owl', 'barn_owl' as 'Barn owl'" in findings(tmp_path, content, "reading")[0]
    labels = load_labels(tmp_path / "l.csv")
    assert labels["label"].tolist() == ["Barn owl"] * 4 + ["owl"]
    assert labels["site"].tolist() == list("NNNNS")


def test_counts():
    frame = pd.DataFrame({"path": list("aabcd"), "label": ["x", "x", "x?", "x", ""], "group": list("ggghh")})
    labels = load_labels(frame)
    assert class_counts(labels).to_dict("index")["x"] == {
        "present": 3,
        "absent": 0,
        "uncertain": 1,
        "recordings": 2,
        "groups": 2,
    }
    assert group_counts(labels).to_dict("index")["g"] == {"recordings": 2, "classes": 1, "present": 2}


def test_labels_that_do_not_fit_the_audio(tmp_path):
    sound(tmp_path / "a.wav")
    put(tmp_path / "bad.wav")
    content = (
        "path,start_s,end_s,low_hz,channel,label\na.wav,0,1.01,,1,x\na.wav,0.5,1.25,,,x\na.wav,0,1,,2,x\n"
        "a.wav,0,1,1500,,x\nbad.wav,,,,,x\ngone.wav,,,,,x\n"
    )
    late, channel, high = findings(tmp_path, content, "outside")
    assert late.startswith("1 event outside the audio, such as 1.25 s")
    assert "channel 2 of" in channel
    assert "1500 Hz" in high
    assert "gone.wav" in findings(tmp_path, content, "missing")[0]
    assert "bad.wav" in findings(tmp_path, content, "unreadable")[0]


def test_duplicate_audio(tmp_path):
    for name, seed in ("a.wav", 0), ("b.flac", 0), ("c.wav", 1):
        sound(tmp_path / name, seed=seed)
    agreeing = "path,label\na.wav,x\nb.flac,x\nc.wav,y\n"
    assert f"a.wav = {tmp_path.name}/b.flac." in findings(tmp_path, agreeing, "duplicate")[0]
    assert not findings(tmp_path, agreeing, "conflict")
    assert "identical audio" in findings(tmp_path, agreeing.replace("flac,x", "flac,"), "conflict")[0]


@pytest.mark.parametrize(
    ("first", "second", "conflict"),
    [
        (",,,x,", ",,,x,absent", True),
        (",,,x,", ",,,,", True),
        ("1,2,,x,", ",,,,", True),
        ("1,3,1,x,", "2,4,,x,absent", True),
        ("1,3,1,x,", "2,4,2,x,absent", False),
        ("1,2,,x,", "2,3,,x,absent", False),
        ("1,3,,x,", "2,4,,y,absent", False),
        (",,,x,", "2,4,,,", False),
        (",,,x,", ",,,y,", False),
    ],
)
def test_conflicts(tmp_path, first, second, conflict):
    content = f"path,start_s,end_s,channel,label,state\na.wav,{first}\na.wav,{second}\n"
    assert len(findings(tmp_path, content, "conflict")) == conflict


@pytest.mark.parametrize(
    ("sites", "flagged"),
    [("AAAABBBB", True), ("AABBCCDD", True), ("ABABABAB", False), ("ABCDEFGH", False), ("AAAAAAAA", False)],
)
def test_site_as_a_shortcut(tmp_path, sites, flagged):
    body = "".join(f"{n}.wav,{'owl' * (n < 4)},{site}\n" for n, site in enumerate(sites))
    found = findings(tmp_path, "path,label,site\n" + body, "shortcut")
    assert [line.split(",")[0] for line in found] == ["Site alone predicts owl"] * flagged


def test_sample_rate_as_a_shortcut(tmp_path):
    names = ["bat"] * 3 + ["owl", "fox"] * 3
    for n, name in enumerate(names):
        sound(tmp_path / f"{n}.wav", 0.1, rate=8000 if name == "bat" else 2000, seed=n)
    content = "path,label\n" + "".join(f"{n}.wav,{name}\n" for n, name in enumerate(names))
    assert findings(tmp_path, content, "shortcut")[0].startswith("Sample rate alone predicts bat, so")


def test_labels_that_may_not_be_classes(tmp_path):
    nothing, joined = findings(tmp_path, 'path,label\na,NA\nb,x\nc,y\nd,"x, y"\n', "class")
    assert "'NA'" in nothing
    assert "'x, y'" in joined
