import numpy as np
import pytest
import soundfile
from sounds import RATE, run, scene, survey_audio, write
from surveys import STORED, judge

import harken


@pytest.fixture
def survey(tmp_path):
    survey_audio(tmp_path / "audio", files=2, seconds=20)
    harken.scan(tmp_path / "audio", model=STORED / "survey/model.harken", out=tmp_path / "survey", workers=1)
    return tmp_path / "survey"


def test_clips_hold_their_detections_own_samples_in_folders_that_train_can_read(survey, tmp_path):
    found = harken.export(survey)
    clips = harken.export(survey, what="clips", out=tmp_path / "clips")
    assert len(clips) == len(found) > 2
    for clip, call in zip(clips.itertuples(), found.itertuples(), strict=True):
        samples = soundfile.read(tmp_path / "clips" / clip.path, dtype="int16")[0]
        first = round(clip.source_offset_s * RATE)
        source = soundfile.read(tmp_path / "audio" / call.path, len(samples), first, dtype="int16")[0]
        np.testing.assert_array_equal(samples, source)
        assert first / RATE <= call.start_s < call.end_s <= (first + len(samples)) / RATE
        assert clip.path.startswith(f"{call.label}/")
    for labels in ("clips", "clips/clips.csv"):
        assert sorted(harken.read_labels(tmp_path / labels)["label"]) == sorted(found["label"])
    with pytest.raises(harken.HarkenError, match="already exists"):
        harken.export(survey, what="clips", out=tmp_path / "clips", overwrite=True)
    best = harken.export(survey, what="clips", out=tmp_path / "best", best=1)
    assert best.set_index("label")["score"].to_dict() == found.groupby("label")["score"].max().to_dict()


def test_any_label_makes_one_folder_of_its_own(survey, tmp_path):
    for at, name in enumerate(["../up", "Owl", "owl", "NUL", "clips.csv"]):
        judge(survey, "site0/20240501_060000.flac", at, name, "confirmed")
    harken.export(survey, what="clips", verified=True, out=tmp_path / "clips")
    folders = {path.parent.name for path in tmp_path.rglob("*.wav") if path.parents[1].name == "clips"}
    assert folders == {"_._up", "Owl", "owl (2)", "_NUL", "clips.csv (2)"}


def test_moved_and_changed_audio(survey, tmp_path, capsys):
    moved = (tmp_path / "audio").rename(tmp_path / "elsewhere")
    clips = ["export", survey, "--what", "clips", "--out", tmp_path / "clips"]
    lost = run(capsys, *clips)
    assert (lost.code, "--audio" in lost.err, (tmp_path / "clips").exists()) == (1, True, False)
    without = run(capsys, "report", survey)
    assert (without.code, "--audio" in without.err) == (0, True)
    assert "<audio" not in (survey / "report.html").read_text("utf-8")
    assert "--overwrite" in run(capsys, "report", survey).err
    assert run(capsys, "report", survey, "--audio", moved, "--overwrite").code == 0
    assert "<audio" in (survey / "report.html").read_text("utf-8")

    write(moved / "site1/20240502_060000.flac", np.zeros(20 * RATE))
    assert "has changed since the scan" in run(capsys, *clips, "--audio", moved).err
    assert {path.name[:5] for path in (tmp_path / "clips").rglob("*.wav")} == {"site0"}


def test_another_card_is_refused_although_some_of_its_files_are_larger(survey, tmp_path):
    for path, seconds in zip((tmp_path / "audio").rglob("*.flac"), (5, 60), strict=True):
        write(path, scene(seconds))
    with pytest.raises(harken.HarkenError, match="holds other recordings"):
        harken.export(survey, what="clips", out=tmp_path / "clips")
