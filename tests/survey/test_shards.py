import os
import shutil

import pytest
from scans import assert_same, assert_same_embeddings, scan
from sounds import run, scene, write
from surveys import failed, judge, make_survey, recording

import harken
from harken.survey.review.verdicts import Verdicts
from harken.survey.shards import WHOLE, ScanMarkers, Shard
from harken.survey.store import SurveyStore


@pytest.mark.parametrize("text", ["3", "3/2", "1/0", "-1/2", "a/b", "1/100000", ""])
def test_a_shard_is_a_number_of_a_total(text):
    with pytest.raises(harken.UsageError, match="Write 3/8"):
        Shard.parse(text)


def test_arrays_from_zero_or_one_share_out_every_name_once_and_evenly():
    names = [f"site/20240501_{number:06}.WAV" for number in range(8000)]
    for first in 0, 1:
        shares = [[*filter(Shard.parse(f"{first + index}/8").holds, names)] for index in range(8)]
        assert sorted(name for share in shares for name in share) == names
        assert all(900 < len(share) < 1100 for share in shares)


def test_a_survey_is_unfinished_until_one_round_of_shards_is_whole(tmp_path):
    rounds = ScanMarkers(tmp_path)
    rounds.begin(WHOLE)
    for number, left in (1, "the scan (with 1 more)"), (2, ""), (1, ""):
        rounds.begin(Shard(number, 2))
        assert rounds.unfinished()
        rounds.finish(Shard(number, 2))
        assert rounds.unfinished() == left
    rounds.begin(Shard(1, 3))
    rounds.begin(WHOLE, "one.wav")
    rounds.finish(WHOLE, "one.wav")
    assert rounds.unfinished() == "shard 1/3 (with 2 more)"
    rounds.begin(WHOLE)
    rounds.finish(WHOLE)
    assert not rounds.unfinished()


def test_shards_fill_one_survey_and_count_a_renamed_file_once(scanned, audio, tmp_path, capsys):
    survey = tmp_path / "survey"
    assert 0 < scan(audio, survey, shard="1/2")["path"].nunique() < 12
    assert "shard 2/2 has not finished" in capsys.readouterr().err
    scan(audio, survey, shard="2/2")
    assert "not finished" not in capsys.readouterr().err
    assert_same(survey, scanned / "survey")

    old = next(name for name in SurveyStore(survey).scanned() if Shard(1, 2).holds(name))
    new = next(name for n in range(99) if Shard(2, 2).holds(name := f"{n}.wav"))
    (audio / old).rename(audio / new)
    scan(audio, survey, shard="2/2")
    names = harken.export(survey, what="files")["path"].tolist()
    assert (len(names), old in names, new in names) == (12, False, True)


def test_a_folder_that_cannot_be_listed_fails_in_every_shard(scanned, tmp_path, monkeypatch):
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("site1"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        scan(scanned / "audio", tmp_path, shard="2/2" if Shard(1, 2).holds("site1") else "1/2")
    assert harken.export(tmp_path, what="files").query("status == 'failed'")["path"].tolist() == ["site1"]
    scan(scanned / "audio", tmp_path)
    assert_same(tmp_path, scanned / "survey")


def test_merged_shards_equal_one_scan_and_resume_like_one(scanned, embedded, model_path, tmp_path, capsys):
    for number in 1, 2:
        scan(
            scanned / "audio",
            tmp_path / "shards" / str(number),
            shard=f"{number}/2",
            model=model_path,
            embeddings=True,
        )
    half = run(capsys, "merge", tmp_path / "shards" / "1", "--out", tmp_path / "half")
    assert "shard 2/2 has not finished" in half.out
    whole = run(capsys, "merge", tmp_path / "shards", tmp_path / "half", "--out", tmp_path / "whole")
    assert (whole.code, "Merged 12 files" in whole.out, "not finished" in whole.out) == (0, True, False)
    assert_same(tmp_path / "whole", embedded)
    assert_same_embeddings(tmp_path / "whole", embedded)
    again = run(capsys, "scan", scanned / "audio", "--model", model_path, "--out", tmp_path / "whole")
    assert "Files: 12 scanned before" in again.out


def test_a_merge_keeps_the_best_result_for_each_file_and_the_reviews(tmp_path):
    one = make_survey(tmp_path, [failed("a.wav"), recording("b.wav", calls=[(1, "owl")], fingerprint="b")])
    other = shutil.copytree(one, tmp_path / "other")
    found, newer = recording("b.wav", calls=[(5, "frog")], fingerprint="c")
    SurveyStore(one).append([(found._replace(mtime_ns=2), newer), failed("a.wav")])
    SurveyStore(other).append([recording("a.wav", calls=[(2, "owl")], fingerprint="a")])
    judge(other, "a.wav", 2, "owl", "confirmed")
    Verdicts(SurveyStore(other)).choose_threshold("owl", 0.7, "Ana")
    for order in [one, other], [other, one]:
        out = tmp_path / f"{order[0].name} first"
        assert harken.merge(order, out=out)["status"].tolist() == ["done", "done"]
        found = harken.export(out)[["path", "label", "verified"]].to_numpy().tolist()
        assert found == [["a.wav", "owl", True], ["b.wav", "frog", False]]
        assert len(SurveyStore(out).parts("files")) == 1
        assert Verdicts(SurveyStore(out)).thresholds() == {"owl": 0.7}


def test_unlike_surveys_are_not_merged(scanned, audio, tmp_path):
    survey, out = scanned / "survey", tmp_path / "out"
    other = SurveyStore(shutil.copytree(survey, tmp_path / "other"))
    other.change(audio=str(audio))
    with pytest.raises(harken.HarkenError, match="give `audio`"):
        harken.merge([survey, other.folder], out=out)
    other.change(channel="mix")
    with pytest.raises(harken.HarkenError, match="differ in their `channel`"):
        harken.merge([survey, other.folder], out=out)
    with pytest.raises(harken.HarkenError, match="differ in their model"):
        harken.merge([survey, make_survey(tmp_path / "third", [])], out=out)
    with pytest.raises(harken.HarkenError, match="already exists"):
        harken.merge(survey, out=other.folder)

    write(audio / "site0" / "20240501_000000.wav", scene(3, seed=99))
    scan(audio, tmp_path / "card")
    with pytest.raises(harken.HarkenError, match="hold different recordings as site0/"):
        harken.merge([survey, tmp_path / "card"], out=out, audio=audio)
    assert not out.exists()
    other.change(channel="best")
    assert len(harken.merge([survey, other.folder], out=out, audio=audio)) == 12
