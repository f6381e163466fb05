import pytest
from annotation_files import raven, rows, tabbed, text
from recorders import put

from harken.errors import HarkenError
from harken.labels.read import load_labels


def folder(root, *names):
    for name in names:
        put(root / name)
    return root


def test_class_folders(tmp_path):
    folder(
        tmp_path, "Noise/n.wav", "frog/deep/f.WAV", "frog/._f.WAV", "loose.wav", "owl/o.flac", "unknown/u.wav"
    )
    text(tmp_path / "README.txt", "Species\nrecorded in May\n")
    labels = load_labels(tmp_path)
    assert rows(labels, "path", "label", "state") == [
        ("n.wav", "", "present"),
        ("f.WAV", "frog", "present"),
        ("o.flac", "owl", "present"),
        ("u.wav", "", "uncertain"),
    ]
    notes = " ".join(labels.attrs["notes"])
    assert "background, not as a class: 'Noise'" in notes
    assert "no class folder: loose.wav" in notes


def test_a_folder_that_denies_a_class(tmp_path):
    folder(tmp_path, "not_owl/n.wav", "owl/o.wav")
    assert rows(load_labels(tmp_path), "label", "state")[0] == ("", "present")
    assert rows(load_labels(folder(tmp_path, "wren/w.wav")), "label", "state")[0] == ("owl", "absent")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.wav"], "audio but no labels"),
        (["train/owl/a.wav", "test/owl/b.wav"], "subfolders are the classes"),
        (["audio/owl/a.wav", "audio/frog/b.wav"], "subfolders are the classes"),
        (["notes.doc"], "holds no audio"),
    ],
)
def test_folders_that_are_not_classes(tmp_path, names, message):
    with pytest.raises(HarkenError, match=message):
        load_labels(folder(tmp_path, *names))


def test_audio_with_annotation_files(tmp_path):
    folder(
        tmp_path, "a.wav", "b.wav", "c.wav", "d.wav", "d.txt", "unseen.wav", "background/e.wav", "stray.txt"
    )
    raven(tmp_path / "a.Table.1.selections.txt", (1, 2, "owl"))
    raven(tmp_path / "a.Table.2.selections.txt", (1, 2, "owl"), (3, 4, "frog"))
    raven(tmp_path / "b.Table.1.selections.txt")
    text(tmp_path / "c.csv", "start,end,label\n5,6,owl\n")
    text(tmp_path / "CONFIG.TXT", "Device ID : 24E1\n")
    labels = load_labels(tmp_path)
    assert rows(labels) == [
        ("a.wav", 1, 2, "owl", "present"),
        ("a.wav", 3, 4, "frog", "present"),
        ("b.wav", None, None, "", "present"),
        ("c.wav", 5, 6, "owl", "present"),
        ("d.wav", None, None, "", "present"),
        ("e.wav", None, None, "", "present"),
    ]
    assert "unknown rather than empty: unseen.wav" in labels.attrs["notes"][-1]


def test_a_person_outranks_a_classifier(tmp_path):
    raven(folder(tmp_path, "a.wav") / "a.Table.1.selections.txt", (1, 2, "owl"))
    tabbed(tmp_path / "a.BirdNET.results.txt", [3, 6, "Pica pica, Magpie", 0.2])
    assert rows(load_labels(tmp_path)) == [("a.wav", 1, 2, "owl", "present")]


def test_a_faulty_or_conflicting_table_is_not_passed_over(tmp_path):
    raven(folder(tmp_path, "a.wav") / "a.txt", (1, "two", "owl"))
    with pytest.raises(HarkenError, match=r"a\.txt, line 2"):
        load_labels(tmp_path)
    raven(tmp_path / "a.txt", (1, 2, "owl"))
    text(tmp_path / "labels.csv", "path,label\na.wav,frog\n")
    with pytest.raises(HarkenError, match=r"each label a\.wav"):
        load_labels(tmp_path)
