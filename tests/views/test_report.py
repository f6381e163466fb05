import io
import re
from base64 import b64decode
from shutil import which

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sounds import survey_audio
from surveys import STORED, failed, judge, make_survey, recording

import harken
from harken.model.manifest import Priors
from harken.model.validation import ValidationScores
from harken.survey.results.activity import Activity


def report(survey, **options):
    """The page's text without its embedded files, and its downloads by name."""
    harken.report(survey, overwrite=True, **options)
    page = (survey / "report.html").read_text("utf-8")
    files = {
        name: b64decode(content)
        for name, content in re.findall(r'download="(.*?)" href="data:.*?;base64,(.*?)"', page)
    }
    tables = {name[:-4]: pd.read_csv(io.BytesIO(data)) for name, data in files.items() if name[-3:] == "csv"}
    return re.sub(r'"data:.*?"', "", page), tables | files


def test_activity_is_local_corrected_for_effort_and_empty_where_unsampled(tmp_path):
    place, files = {"latitude": 9.93, "longitude": -84.08}, []
    for day in range(18, 24):
        # The owl calls as often in both hours, of which one has four times the effort.
        for hour, seconds in ((11, 3600.0), (23, 900.0)):
            calls = [(at, "owl") for at in range(0, int(seconds), 300)] + [(9, "frog")] * (hour == 23)
            start = f"2024-03-{day}T{hour}:00:00Z"
            files.append(recording(f"a/{day}{hour}.wav", start, seconds, calls, **place))
    text, data = report(make_survey(tmp_path, files, timezone="America/Costa_Rica"))
    owl = data["activity"].query("label == 'owl'").set_index("hour")
    assert owl["per_hour"].dropna().to_dict() == {5: 12, 17: 12}
    assert owl["low"][5] > owl["low"][17] > 0
    assert data["classes"]["per_hour"].tolist() == [12, 0.8]
    assert data["detections-by-date"]["per_hour"].tolist() == [12] * 6 + [0.8] * 6
    assert data["effort"]["effort_s"].tolist() == [4500] * 6
    # At the equinox, the sun is up for just over twelve hours about its noon, which is 11:43 there.
    assert re.search(r"sunrise 05:(39|4[01]), sunset 17:4[678]", data["activity.svg"].decode())
    assert "An overlap needs" in text


def test_a_prior_on_the_hour_moves_detections_but_does_not_draw_the_activity(tmp_path):
    files = [recording(f"a/{h}.wav", f"2024-05-01T{h}:30:00Z", calls=[(3, "owl", 0.5)]) for h in (11, 23)]
    priors = Priors({"hour": {"owl": {"23.5": 200.0}, "frog": {"11.5": 200.0}}})
    survey = make_survey(tmp_path, files, priors=priors, timezone="UTC")
    judge(survey, "a/23.wav", 3, "owl", "confirmed")
    [found] = harken.export(survey).itertuples()
    assert (found.path, found.raw_score, found.verified) == ("a/23.wav", 0.5, True)
    text, data = report(survey)
    assert data["classes"]["detections"].sum() == 1
    assert data["activity"].dropna()["detections"].tolist() == [1, 1]
    assert "priors on hour" in text


def hourly(shape, rng, *, days=60, effort_s=3600.0):
    """Effort in every hour of each day at one site, and two classes whose calls come in bouts."""
    times = pd.Series(pd.date_range("2024-01-01", periods=24 * days, freq="h"))
    effort = pd.DataFrame({"site": 0, "time": times, "effort_s": np.resize(effort_s, len(times))})
    means = np.tile(shape, days) * effort["effort_s"].to_numpy() / 3600
    counts = rng.poisson(means) * rng.integers(1, 5, means.shape)
    found = [pd.DataFrame({"site": 0, "time": times.repeat(own), "label": n}) for n, own in enumerate(counts)]
    return effort, pd.concat(found)


@pytest.mark.parametrize("apart_h", [2, 6, 12])
def test_the_overlap_interval_holds_the_truth_under_uneven_effort(apart_h):
    shape = np.exp(2 * np.cos((np.arange(24) - np.array([[5], [5 + apart_h]])) * np.pi / 12))
    shape /= shape.sum(axis=1, keepdims=True)
    truth, rng = shape.min(axis=0).sum(), np.random.default_rng(apart_h)
    effort_s = np.where(np.arange(24) < 8, 3600.0, 900.0)
    found = np.array([Activity(*hourly(10 * shape, rng, effort_s=effort_s)).overlap(0, 1) for _ in range(20)])
    assert found[:, 0].mean() == pytest.approx(truth, abs=0.05)
    assert np.mean((found[:, 1] <= truth) & (truth <= found[:, 2])) >= 0.85
    assert np.mean(found[:, 2] - found[:, 1]) < 0.3


def test_co_occurrence_leaves_out_a_dead_site(tmp_path):
    heard = {"both": ["owl", "frog"], "one": ["owl"], "other": ["frog"], "none": []}
    files = [recording(f"{site}/1.wav", calls=[(3, name) for name in names]) for site, names in heard.items()]
    text, data = report(make_survey(tmp_path, [*files, recording("dead/1.wav", dead=[(0, 60)])]))
    assert data["overlap"].filter(like="sites").to_numpy().tolist() == [[1, 1, 1, 1, 1]]
    assert data["detections-by-site"].query("site == 'dead'")["per_hour"].isna().all()
    assert "No clock time for 4 recordings" in text
    assert len(data["files"]) == 5


def test_false_alarms_come_from_held_out_audio_until_review_has_measured_them(tmp_path):
    calls = [(3, "owl"), (9, "owl")]
    files = [recording(f"a/{n}.wav", f"2024-05-{n}T05:00:00Z", 3600.0, calls) for n in range(10, 20)]
    background = np.array([[0.8], [0.7], [0.1]])
    evidence = ValidationScores(
        np.ones((1, 1)), np.ones((1, 1), "i1"), background, *np.array([[7200.0], [0], [0]])
    )
    survey = make_survey(tmp_path, files, ["owl"], evidence, timezone="UTC")
    text, data = report(survey)
    [row] = data["false-alarms"].itertuples()
    assert (row.detected, row.rate_from, row.expected) == (
        10,
        "held-out audio",
        pytest.approx(10 - 10 / np.e),
    )
    assert "Precision has not been checked for owl" in text

    for n in range(10, 20):
        judge(survey, f"a/{n}.wav", 3, "owl", "confirmed")
        judge(survey, f"a/{n}.wav", 9, "owl", "confirmed" if n % 2 else "rejected")
    text, data = report(survey)
    [row] = data["false-alarms"].itertuples()
    assert (row.verified, row.rate_from, row.expected) == (10, "review", pytest.approx(10 - 10 / np.e**0.5))
    assert data["precision"]["precision"].tolist() == [0.75]
    assert data["classes"][["detections", "verified", "rejected"]].to_numpy().tolist() == [[15, 15, 5]]
    assert "precision (95% interval) was 0.75" in text


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ([], {}, "no recording has been scanned"),
        ([failed("a/20240501_050000.wav")], {}, "1 file: not audio"),
        ([recording("a.wav", "2024-05-01T05:00:00", dead=[(0, 60)])], {}, "no file gave live audio"),
        ([recording("a.wav", calls=[(1, "owl")], effort_s=0.0)], {}, "no file gave live audio"),
        ([recording("a.wav", "2024-05-01T05:00:00")], {}, "No score reached even 0.01"),
        ([recording("a.wav", calls=[(1, "owl", 0.31)])], {}, "highest score was 0.31, for owl"),
        ([recording("a.wav", calls=[(1, "owl")])], {"verified": True}, "No detection has been confirmed"),
    ],
)
def test_an_empty_report_says_why(tmp_path, files, options, words):
    survey = make_survey(tmp_path, files)
    assert words in report(survey, **options)[0]
    assert not (harken.export(survey, what="history", **options)["detected"] == 1).any()


def test_many_sites_and_classes_keep_the_page_bounded(tmp_path):
    classes = [f"bird {number}" for number in range(6522)]
    files = [
        recording(f"site {n}/1.wav", f"202{n % 3}-{n % 12 + 1:02}-01T05:00:00Z", calls=[(3, classes[n])])
        for n in range(200)
    ]
    text, data = report(make_survey(tmp_path, files, classes, timezone="UTC"))
    assert text.count("<tr>") < 120
    assert (len(data["classes"]), len(data["sites"])) == (6522, 200)
    assert data["effort"]["effort_s"].sum() == 200 * 60
    assert "25 commonest of 200 classes" in text


@pytest.mark.skipif(not which("chromium"), reason="needs chromium")
def test_in_a_browser_it_works_offline_and_names_stay_text(tmp_path):
    name = "<img src=x onerror=alert(1)> $x^{"
    survey_audio(tmp_path / "audio", files=2, seconds=20)
    harken.scan(tmp_path / "audio", model=STORED / "survey/model.harken", out=tmp_path / "survey", workers=1)
    judge(tmp_path / "survey", "site0/20240501_060000.flac", 3, name, "confirmed")
    harken.report(tmp_path / "survey", out=tmp_path / "alone.html", title=name)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=which("chromium")).new_page(offline=True)
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "alone.html").as_uri())
        assert page.locator("h1").inner_text() == name
        assert name in page.locator("h3").all_inner_texts()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.body.scrollWidth <= window.innerWidth")
        assert page.locator("audio").first.evaluate("async audio => (await audio.play(), audio.duration)") > 1
        with page.expect_download() as download:
            page.locator("#classes a").click()
        assert name in pd.read_csv(download.value.path())["label"].tolist()
        assert not complaints


def test_a_favourable_prior_adds_no_false_alarm(tmp_path):
    files = [recording("a/1.wav", "2024-05-01T23:30:00Z", calls=[(3, "owl", 0.4), (9, "owl", 0.6)])]
    priors = Priors({"hour": {"owl": {"23.5": 200.0}, "frog": {"11.5": 200.0}}})
    [found] = harken.export(make_survey(tmp_path, files, priors=priors, timezone="UTC")).itertuples()
    assert found.score > 0.9 > found.raw_score == 0.6


def test_a_class_named_only_in_review_gets_no_rate_and_no_absent_site(tmp_path):
    files = [recording(f"{site}/1.wav", "2024-05-01T05:00:00Z", calls=[(3, "owl")]) for site in "ab"]
    survey = make_survey(tmp_path, files, timezone="UTC")
    judge(survey, "a/1.wav", 3, "owl", "rejected", relabel="fox")
    text, data = report(survey, kinds={"fox": "mammal", "*": "other"})
    fox = data["classes"].set_index("label").loc["fox"]
    assert (fox["detections"], fox["sites"], np.isnan(fox["per_hour"])) == (1, 1, True)
    assert {*data["detections-by-site"]["label"], *data["false-alarms"]["label"]} == {"owl"}
    assert data["kinds"]["kind"].tolist() == ["other"]
    assert "does not listen for fox" in text


def test_the_page_does_not_carry_the_places_of_its_sites_unseen(tmp_path):
    files = [
        recording("a/1.wav", "2024-05-01T05:00:00Z", calls=[(3, "owl")], latitude=9.93217, longitude=-84.0)
    ]
    _, data = report(make_survey(tmp_path, files, timezone="UTC"))
    assert not [name for name, held in data.items() if isinstance(held, bytes) and b"9.93217" in held]
