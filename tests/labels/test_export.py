import crowsetta
import numpy as np
import pandas as pd
import pytest
from annotation_files import raven, rows, sound
from recorders import audiomoth_info, guano, noise, put, triggered, wav

from harken.audio.faults import FaultCode
from harken.errors import HarkenError, UsageError
from harken.labels.read import load_labels
from harken.labels.write import write_events

EVENT = ["path", "channel", "start_s", "end_s", "label", "score", "start_time", "site", "low_hz", "high_hz"]
FILE = ["path", "status", "reason", "duration_s", "effort_s", "sample_rate"]
EVENTS = pd.DataFrame(
    [
        ("b/x.wav", 2, 1.0, 2.0, "búho", 0.5, "2024-05-01T03:00:01+01:00", "b", np.nan, np.nan),
        ("a/x.wav", 0, 0.25, 0.5, "=owl", 0.9, "", "a", 100, 400),
    ],
    columns=EVENT,
).assign(verified=[True, False])
FILES = pd.DataFrame(
    [
        ("a/x.wav", "done", "", 2.0, 2.0, 2000),
        ("a/y.flac", "done", "", 1.5, 1.5, 2000),
        ("a/y.wav", "partial", "", 1.0, 1.0, 2000),
        ("a/z.wav", "failed", "empty", np.nan, 0.0, 0),
        ("b/x.wav", "done", "", 3.0, 3.0, 2000),
        ("c/dead.wav", "done", "silent", 1.0, 0.0, 2000),
    ],
    columns=FILE,
)
CALLS = [("a/x.wav", 0.25, 0.5, "=owl"), ("b/x.wav", 1, 2, "búho")]


@pytest.fixture
def export(tmp_path):
    for path, seconds in FILES.dropna()[["path", "duration_s"]].to_numpy():
        sound(tmp_path / "audio" / path, seconds)

    def write(format, out, events=EVENTS, files=FILES, overwrite=False):
        return write_events(
            events,
            files,
            format=format,
            out=tmp_path / out,
            audio_root=tmp_path / "audio",
            overwrite=overwrite,
        )

    return write


def read_back(tmp_path, source):
    labels = load_labels(tmp_path / source, audio=tmp_path / "audio")
    present = labels[labels["state"] == "present"]
    return rows(present, "path", "start_s", "end_s", "label", root=tmp_path / "audio")


def test_one_raven_table_opens_both_ways(tmp_path, export):
    [table] = export("raven", "all.txt")
    boxes = crowsetta.formats.bbox.Raven.from_file(table).to_bbox()
    assert [(box.onset, box.offset, box.low_freq, box.high_freq, box.label) for box in boxes] == [
        (0.25, 0.5, 100, 400, "'=owl"),
        (5.5, 6.5, 0, 1000, "búho"),
    ]
    written = pd.read_csv(table, sep="\t")
    assert written[["Selection", "Channel", "File Offset (s)"]].to_numpy().tolist() == [
        [1, 1, 0.25],
        [2, 2, 1],
    ]
    assert written["Begin Path"][1] == str(tmp_path / "audio/b/x.wav")
    assert read_back(tmp_path, "all.txt") == CALLS


@pytest.mark.parametrize(
    ("format", "ending"), [("raven", ".Table.1.selections.txt"), ("audacity", ".labels.txt")]
)
def test_a_table_for_each_analysed_recording(tmp_path, export, format, ending):
    written = export(format, "out")
    assert written == [tmp_path / "out" / (stem + ending) for stem in ("a/x", "a/y.flac", "a/y.wav", "b/x")]
    empty = [("a/y.flac", None, None, ""), ("a/y.wav", None, None, "")]
    assert read_back(tmp_path, "out") == [CALLS[0], *empty, CALLS[1]]


def test_crowsetta_reads_audacity(export):
    [box] = crowsetta.formats.bbox.AudBBox.from_file(export("audacity", "out")[0]).to_bbox()
    assert (box.onset, box.offset, box.low_freq, box.high_freq, box.label) == (0.25, 0.5, 100, 400, "'=owl")


def test_one_audacity_file_holds_one_recording(export):
    with pytest.raises(UsageError, match="labels of 4 recordings"):
        export("audacity", "all.txt")
    [labels] = export("audacity", "one.txt", EVENTS[1:], FILES[:1])
    assert labels.read_text() == "0.25\t0.5\t'=owl\n\\\t100\t400\n"


def test_kaleidoscope(tmp_path, export):
    table = pd.read_csv(export("kaleidoscope", "out")[0], dtype=str)
    shown = table.loc[1, ["FOLDER", "IN FILE", "CHANNEL", "DATE", "TIME", "DATE-12", "TIME-12"]]
    assert shown.tolist() == ["b", "x.wav", "1", "2024-05-01", "03:00:01", "2024-04-30", "15:00:01"]
    assert table["MANUAL ID"].fillna("").tolist() == ["", "búho"]
    assert read_back(tmp_path, "out/id.csv") == CALLS


@pytest.mark.parametrize(
    ("format", "out", "lines"), [("raven", "a.txt", 1), ("audacity", "a", 0), ("kaleidoscope", "a.csv", 1)]
)
def test_no_detections(export, format, out, lines):
    assert len(export(format, out, EVENTS[:0])[0].read_text().splitlines()) == lines


def test_nothing_is_overwritten_unasked(tmp_path, export):
    mine = put(tmp_path / "out/b/x.Table.1.selections.txt", b"mine")
    with pytest.raises(HarkenError, match="already exists"):
        export("raven", "out")
    assert list((tmp_path / "out").rglob("*.*")) == [mine]
    export("raven", "out", overwrite=True)
    assert mine.read_bytes().startswith(b"Selection")


def test_triggered_files_are_annotated_without_their_gaps(tmp_path, export):
    stored, _ = triggered()
    put(tmp_path / "audio/20240903_202615T.WAV", wav(stored, before=audiomoth_info()))
    skipped_s = 63 * 256 / 8000
    events = EVENTS[1:].assign(path="20240903_202615T.WAV", start_s=3 + skipped_s, end_s=3.5 + skipped_s)
    reason = FaultCode.TRIGGERED.text()
    files = pd.DataFrame([("20240903_202615T.WAV", "done", reason, 10.0, 5.0, 8000)], columns=FILE)
    [table] = export("raven", "out", events, files)
    assert pd.read_csv(table, sep="\t").loc[0, ["Begin Time (s)", "End Time (s)"]].tolist() == [3, 3.5]
    assert read_back(tmp_path, "out")[0][1:3] == pytest.approx((3 + skipped_s, 3.5 + skipped_s))
    drawn_on_a_restored_copy = raven(table, (3, 3.5, "owl"), (9, 9.5, "owl"))
    assert load_labels(drawn_on_a_restored_copy, audio=tmp_path / "audio")["start_s"].tolist() == [3, 9]
    (tmp_path / "audio/20240903_202615T.WAV").unlink()
    with pytest.raises(HarkenError, match="needed to place"):
        export("raven", "again", events, files)


def test_time_expanded_files_are_annotated_slowed_down(tmp_path, export):
    put(tmp_path / "audio/bat.wav", wav(noise(80_000), after=guano("TE:10")))
    labels = load_labels(raven(tmp_path / "audio/bat.txt", (2, 3, "bat")))
    assert rows(labels, "start_s", "end_s", "low_hz", "high_hz") == [(0.2, 0.3, 1000, 9000)]
    events = labels.assign(path="bat.wav", score=1.0)
    files = pd.DataFrame([("bat.wav", "done", "", 1.0, 1.0, 80_000)], columns=FILE)
    assert export("audacity", "bat.txt", events, files)[0].read_text() == "2\t3\tbat\n\\\t100\t900\n"


def test_tables_get_names_that_windows_accepts(tmp_path):
    paths = ["aux/06:00:00.wav", "aux/06?00?00.wav", "../up.wav"]
    files = pd.DataFrame([(path, "done", "", 2.0, 2.0, 2000) for path in paths], columns=FILE)
    options = {"format": "audacity", "out": tmp_path / "out", "audio_root": tmp_path, "overwrite": False}
    written = write_events(EVENTS[:0], files, **options)
    assert [path.relative_to(tmp_path / "out").as_posix() for path in written] == [
        "__/up.labels.txt",
        "_aux/06_00_00.wav.labels.txt",
        "_aux/06_00_00.wav (2).labels.txt",
    ]
