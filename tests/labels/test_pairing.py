import pytest
from annotation_files import raven, rows, text
from recorders import put

from harken.errors import HarkenError
from harken.labels.read import load_labels


def paired(tmp_path, written, on_disk):
    for name in on_disk:
        put(tmp_path / "audio" / name)
    table = text(tmp_path / "notes" / "l.csv", "path,label\n" + "".join(f"{path},owl\n" for path in written))
    found = {str(tmp_path / "audio" / name): name for name in on_disk}
    return [found.get(path) for path in load_labels(table, audio=tmp_path / "audio")["path"]]


@pytest.mark.parametrize(
    ("written", "on_disk", "expected"),
    [
        (["E:\\2018\\x.WAV"], ["x.wav"], ["x.wav"]),
        (["/Volumes/lab/x.aif"], ["deep/x.flac"], ["deep/x.flac"]),
        (["x"], ["x.flac", "x.mp3"], ["x.flac"]),
        (["x.wav"], ["d/x.flac", "d/x.wav"], ["d/x.wav"]),
        (["bu\u0301ho.wav"], ["d/búho.wav"], ["d/búho.wav"]),
        (
            ["E:\\b\\Data\\x.wav", "E:\\a\\Data\\x.wav"],
            ["a/Data/x.wav", "b/Data/x.wav"],
            ["b/Data/x.wav", "a/Data/x.wav"],
        ),
        (["..\\audio\\a\\x.wav"], ["a/x.wav", "b/x.wav"], ["a/x.wav"]),
        (
            ["XC12.mp3", "XC1.mp3"],
            ["XC12 - Great Tit.mp3", "Parus-major-1.ogg"],
            ["XC12 - Great Tit.mp3", "Parus-major-1.ogg"],
        ),
        # One site's labels never pass to another site's recording of the same name.
        (["E:/a/x.wav"], ["a/y.wav", "b/x.wav"], [None]),
        (["a/x.wav", "b/y.wav"], ["b/x.wav", "b/y.wav"], [None, "b/y.wav"]),
        (["a/Data/x.wav", "b/Data/x.wav"], ["b/Data/x.wav"], [None, "b/Data/x.wav"]),
    ],
)
def test_paths_from_another_computer(tmp_path, written, on_disk, expected):
    assert paired(tmp_path, written, on_disk) == expected


@pytest.mark.parametrize(
    ("written", "on_disk", "message"),
    [
        (["x.wav"], ["a/x.wav", "b/x.wav"], "could be any of"),
        (["E:/a/x.wav", "E:/b/x.wav"], ["x.wav"], "or its namesake"),
        (["E:/a/Data/x.wav", "E:/b/Data/x.wav"], ["x.wav"], "or its namesake"),
    ],
)
def test_doubtful_pairs_are_refused(tmp_path, written, on_disk, message):
    with pytest.raises(HarkenError, match=message):
        paired(tmp_path, written, on_disk)


@pytest.mark.parametrize("tables", ["audio/{}", "audio/{}/selections", "tables/{}"])
def test_tables_named_after_recordings_keep_to_their_site(tmp_path, tables):
    for site in "a", "b":
        put(tmp_path / "audio" / site / "7.0800.WAV")
        raven(tmp_path / tables.format(site) / "7.0800.Table.1.selections.txt", (1, 2, site))
    assert rows(load_labels(tmp_path), "path", "label", root=tmp_path) == [
        ("audio/a/7.0800.WAV", "a"),
        ("audio/b/7.0800.WAV", "b"),
    ]


@pytest.mark.parametrize("tables", ["audio/a", "audio/a/selections", "tables/a"])
def test_a_table_whose_recording_is_gone_takes_no_other(tmp_path, tables):
    other = put(tmp_path / "audio/b/x.wav")
    put(tmp_path / "audio/a/y.wav")
    raven(tmp_path / tables / "x.Table.1.selections.txt", (1, 2, "owl"))
    assert str(other) not in load_labels(tmp_path)["path"].tolist()


def test_one_audio_file_takes_a_table_of_any_name(tmp_path):
    labels = load_labels(raven(tmp_path / "mine.txt", (1, 2, "owl")), audio=put(tmp_path / "x.flac"))
    assert rows(labels, "path") == [("x.flac",)]


def test_audio_folder_must_hold_audio(tmp_path):
    with pytest.raises(HarkenError, match="holds no audio"):
        load_labels(raven(tmp_path / "a.txt"), audio=tmp_path)
