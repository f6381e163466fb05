import numpy as np
import pandas as pd
import pytest
import soundfile
from sounds import run, scene, write
from surveys import judge, make_survey, recording

import harken
from harken.audio.fingerprint import fingerprint
from harken.errors import HarkenError
from harken.labels.facts import measure
from harken.labels.truth import Truth, make_takes
from harken.survey.review.lesson import is_held_out
from harken.workflows.retrain import Round, review_round

CALLS = [(10, "owl"), (11, "frog"), (20, "owl"), (21, "owl"), (30, "frog")]


@pytest.fixture
def reviewed(tmp_path):
    """A survey with the same verdicts in two recordings that are trained on, and two that are held out."""
    paths, seed = {False: [], True: []}, 0
    while min(map(len, paths.values())) < 2:
        path = write(tmp_path / "audio" / f"{(seed := seed + 1)}.wav", scene(40, seed=seed), 16_000)
        paths[is_held_out(fingerprint(str(path)), 0)].append(path)
    free, held = paths[False][:2], paths[True][:2]
    files = [
        recording(p.name, seconds=40.0, calls=CALLS, fingerprint=fingerprint(str(p))) for p in free + held
    ]
    survey = make_survey(tmp_path, files)
    for path in free + held:
        judge(survey, path.name, 10, "owl", "confirmed")
        judge(survey, path.name, 20, "owl", "rejected")
        judge(survey, path.name, 30, "frog", "confirmed", box_start_s=30.1, box_end_s=30.3)
    return survey, free, held


def test_clips_hold_what_was_said_and_no_more(reviewed, tmp_path):
    survey, free, held = reviewed
    with review_round(survey, beside=tmp_path / "new.harken") as lesson:
        labels = lesson.data.labels
        assert set(labels["group"]) == set(map(str, free))
        assert set(lesson.held_out.labels["group"]) == set(map(str, held))
        assert (lesson.about["verdicts"], lesson.about["held_out_rows"]) == (6, 6)
        own = labels[labels["group"] == str(free[0])]
        owl, rejected, frog = (own[own["path"] == path] for path in own["path"].unique()[:3])

        def states(rows, label):
            (take,) = make_takes(rows, ["frog", "owl"])
            return set(take.paint(int(100 * lesson.data.facts["duration_s"][take.path]), 0.01, 2)[:, label])

        assert states(owl, 1) == {Truth.PRESENT, Truth.UNKNOWN}
        assert states(owl, 0) == {Truth.ABSENT, Truth.UNKNOWN}  # A frog was detected, and nobody judged it.
        assert states(rejected, 1) == {Truth.ABSENT}  # It stops short of the next owl.
        call = frog[frog["state"] == "present"].iloc[0]
        cut = soundfile.read(
            call["path"], start=round(call["start_s"] * 16_000), stop=round(call["end_s"] * 16_000)
        )
        np.testing.assert_array_equal(cut[0], soundfile.read(free[0], start=481_600, stop=484_800)[0])
    assert not list(tmp_path.glob(".clips*"))


def test_no_compared_model_was_trained_on_the_held_out_audio(reviewed, tmp_path):
    survey, free, held = reviewed
    first = pd.DataFrame({"path": [str(held[0])], "start_s": 1, "end_s": 2, "label": "owl"})
    with review_round(survey, beside=tmp_path / "new.harken", with_labels=first) as lesson:
        assert set(lesson.held_out.labels["group"]) == {str(held[1])}
        assert lesson.about["quiet_clips"] == 0
    old = harken.Model.load(survey / "model.harken")
    old.changed(heard=measure([str(held[1])])["digest"].iloc[0][:12]).save(survey / "model.harken")
    test = pd.DataFrame({"path": [str(free[0]), str(held[1])], "label": "owl"})
    with review_round(survey, beside=tmp_path / "new.harken", held_out=test) as lesson:
        assert set(lesson.data.labels["group"]) == {str(free[1])}
        assert lesson.held_out.labels["path"].tolist() == [str(free[0])]


def test_a_retrained_model_has_heard_its_clips_sources_but_not_their_held_out_parts(
    reviewed, tmp_path, monkeypatch
):
    survey, free, held = reviewed
    monkeypatch.setattr("harken.survey.review.lesson.is_held_out", lambda _, start_s: start_s > 25)
    monkeypatch.setattr(Round, "_scores", lambda *_: {})
    digests = measure([str(path) for path in free + held])["digest"]
    for _ in range(2):
        with review_round(survey, beside=tmp_path / "new.harken") as lesson:
            assert lesson.about["held_out_rows"] == 4
            new = lesson.compared(lesson.old.changed(heard=""))
        assert new.trained_on(digests) == 4
        new.save(survey / "model.harken")
    test = pd.DataFrame({"path": [str(free[0])], "label": "owl"})
    with review_round(survey, beside=tmp_path / "new.harken", held_out=test) as lesson:
        assert lesson.held_out is None


def test_the_change_is_shown_for_each_class(reviewed, model_path, tmp_path, capsys):
    result = run(capsys, "train", reviewed[0], "--encoder", model_path, "--out", tmp_path / "new.harken")
    assert result.code == 0, result.err
    review = harken.Model.load(tmp_path / "new.harken").card["review"]
    before, after = (review[when]["owl"] for when in ("before", "after"))
    assert before["examples"] == after["examples"] == 2
    assert f"{before['roc_auc']:.3f} -> {after['roc_auc']:.3f}" in result.out


def test_a_survey_without_verdicts_or_calls_says_what_to_do(tmp_path):
    survey = make_survey(tmp_path, [recording("a.wav", calls=CALLS)])
    with pytest.raises(HarkenError, match=r"no verdicts.*harken review"):
        harken.train(survey, out=tmp_path / "new.harken", steps=1)
    judge(survey, "a.wav", 10, "owl", "rejected")
    with pytest.raises(HarkenError, match=r"no confirmed call.*--with"):
        harken.train(survey, out=tmp_path / "new.harken", steps=1)
