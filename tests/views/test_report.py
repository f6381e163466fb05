import io
import re
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
import soundfile
from report_words import words
from sounds import survey_audio
from surveys import STORED, failed, judge, make_survey, recording
from voices import voice

import harken
from harken.api.results import open_results
from harken.inference.speech import SpeechDetectorError
from harken.model.manifest import Priors
from harken.model.validation import ValidationScores
from harken.survey.events import events_table
from harken.survey.results.activity import Activity
from harken.survey.review.rejections import Rejections
from harken.survey.review.sample import shuffle
from harken.survey.review.verdicts import Verdicts
from harken.survey.store import SurveyStore
from harken.views.page import write_page
from harken.views.report.examples import examples_section
from harken.views.report.tally import Tally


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
    assert "With every detection checked, precision (95% interval) was 0.75" in text
    assert "stratified" not in text


@pytest.mark.parametrize(
    ("files", "options", "reason"),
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
def test_an_empty_report_says_why(tmp_path, files, options, reason):
    survey = make_survey(tmp_path, files)
    assert reason in report(survey, **options)[0]
    assert not (harken.export(survey, what="history", **options)["detected"] == 1).any()


def test_many_sites_and_classes_are_all_in_the_data(tmp_path, monkeypatch):
    classes = [f"bird {number}" for number in range(6522)]
    files = [
        recording(f"site {n}/1.wav", f"202{n % 3 + 1}-{n % 12 + 1:02}-09T05:00:00Z", calls=[(3, classes[n])])
        for n in range(50)
    ]
    monkeypatch.setattr("harken.views.report.rates.MAX_ROWS", 40)
    text, data = report(make_survey(tmp_path, files, classes, timezone="UTC"))
    assert "detections-by-site-2.svg" in data
    for name in "species", "detections-by-site", "detections-by-date", "activity":
        assert data[name]["label"].nunique() == 50
    assert data["overlap"]["second"].nunique() == 49
    assert (len(data["classes"]), len(data["sites"])) == (6522, 50)
    assert data["effort"]["effort_s"].sum() == 50 * 60
    assert "40 commonest of 50 classes are drawn" in text


def test_in_a_browser_it_works_offline_and_names_stay_text(tmp_path, browser):
    name = "<img src=x onerror=alert(1)> $x^{"
    survey_audio(tmp_path / "audio", files=2, seconds=20)
    harken.scan(tmp_path / "audio", model=STORED / "survey/model.harken", out=tmp_path / "survey", workers=1)
    judge(tmp_path / "survey", "site0/20240501_060000.flac", 3, name, "confirmed")
    harken.report(tmp_path / "survey", out=tmp_path / "alone.html", title=name)
    with browser.new_page(offline=True) as page:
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

        page.set_viewport_size({"width": 390, "height": 800})
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"
        page.set_viewport_size({"width": 700, "height": 1000})  # The printed width of A4
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") == 700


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
    assert set(data["detections-by-site"]["label"]) == {"owl"}
    assert data["kinds"]["kind"].tolist() == ["other"]
    assert "does not listen for fox" in text


def test_no_coordinate_is_in_the_page_or_its_downloads(tmp_path):
    name = "20240501T060000+1000_REC [-27.4701 153.0212].flac"
    files = [
        recording(f"a/{name}", calls=[(3, "owl")], latitude=-27.4701, longitude=153.0212),
        recording("-27.4701_153.0212/1.wav", "2024-05-01T05:00:00Z", calls=[(3, "owl")]),
        failed(f"b/{name}"),
    ]
    text, data = report(make_survey(tmp_path, files, timezone="UTC"))
    everything = text + "".join(held.decode() for held in data.values() if isinstance(held, bytes))
    assert "REC [hidden].flac" in text
    assert not re.search(r"27\.47|153\.02", everything)
    assert data["species"]["site"].tolist() == ["a", "hidden"]


def test_the_first_table_has_every_species_at_every_site_in_natural_order(tmp_path):
    birds = [f"Avis {letter}{letter}_Bird {letter}" for letter in "abcdefghijklmnopqrst"]
    files = [
        recording(f"Plot {n}/1.wav", calls=[(1, bird), (3, birds[0]), (5, "Siren_Siren")], noise_db=-60.0 + n)
        for n, bird in enumerate(birds, 1)
    ]
    text, data = report(make_survey(tmp_path, files, [*birds, "Siren_Siren", "Crex crex_Corn Crake"]))
    first = text[text.index("<table>") : text.index("</table>")]
    plots = [f"Plot {n}" for n in range(1, 21)]
    assert list(dict.fromkeys(re.findall(r"Plot \d+", first))) == plots
    assert first.count("<tr>") == 1 + 39
    assert '>Bird t</td><td class="latin">Avis tt</td>' in first
    assert "Siren" not in first
    assert set(data["other-sounds"]["common_name"]) == {"Siren"}
    assert "_Bird" not in text + data["detections-by-site.svg"].decode()
    assert "<td>Corn Crake" not in text
    assert "20 species were detected at 20 of 20 sites" in text
    assert data["richness"]["species"].tolist() == [1, *[2] * 19, 20]
    assert data["conditions"]["site"].tolist() == plots
    assert "19 dB louder at Plot 20 than at Plot 1." in text


def test_a_day_without_files_has_its_row_of_effort(tmp_path):
    files = [recording(f"a/{day}.wav", f"2024-05-0{day}T05:00:00Z") for day in (1, 3)]
    effort = report(make_survey(tmp_path, files, timezone="UTC"))[1]["effort"]
    assert effort["effort_s"].tolist() == [60, 0, 60]


def test_each_sentence_follows_the_facts(tmp_path):
    calls = [(at, "owl", 0.9 - at / 100) for at in range(8)] + [(20, "frog")]
    survey = make_survey(
        tmp_path, [recording("a/1.wav", "2024-05-01T05:00:00Z", calls=calls)], timezone="UTC"
    )
    store = SurveyStore(survey)

    def card(**facts):
        harken.Model.load(store.model_path).with_card(**facts).save(store.model_path)

    changes = {
        "Most detections are unchecked, and may be false: 8 of 9, of owl": lambda: judge(
            survey, "a/1.wav", 20, "frog", "confirmed"
        ),
        "removed 1 detection.": lambda: judge(survey, "a/1.wav", 0, "owl", "rejected"),
        "Review set the threshold for frog.": lambda: Verdicts(store).choose_threshold("frog", 0.7, "Ana"),
        "For owl, a site's or the survey's detections were rejected together": lambda: Rejections(store).add(
            "owl", "a", "Ana"
        ),
        "built on the pretrained model birdnet-2.4.": lambda: card(encoder="birdnet-2.4"),
        "Of its labels, 40 came from named clusters": lambda: card(automatic_labels=40),
        "heard the audio at 8 times its speed": lambda: card(shift=8.0),
        "We did not validate the": lambda: card(validated=False),
        "(second.harken, checksum": lambda: store.change(name="second.harken"),
        "a faster model (abc)": lambda: store.change(screened_by="abc"),
        "We left out 1 file that": lambda: store.append([failed("a/2.wav")]),
        "did not count 10 s": lambda: store.append([recording("a/3.wav", dead=[(0, 10)])]),
        "were imported from BirdNET": lambda: card(imported="BirdNET"),
    }
    card(validated=True)
    before = words(survey)
    assert "Nobody has checked these detections" in before
    assert "We report only frog." in words(survey, label="frog")
    assert "We report only" not in before
    for sentence, change in changes.items():
        assert sentence not in before
        change()
        before = words(survey)
        assert sentence in before


def test_one_verdict_from_the_sample_does_not_lift_the_caution(tmp_path):
    survey = make_survey(tmp_path, [recording("a/1.wav", calls=[(at, "owl") for at in range(30)])])
    judge(survey, "a/1.wav", 0, "owl", "unsure")
    assert "Most detections are unchecked, and may be false: 30 of 30" in words(survey)
    events = events_table(SurveyStore(survey), open_results(survey, {}).files, [], {"owl": 0})
    judge(survey, "a/1.wav", events["start_s"][shuffle(events).argmin()], "owl", "confirmed", queue="sample")
    text = words(survey)
    assert "From a sample stratified by score" in text
    assert "Most detections are unchecked, and may be false: 29 of 30" in text


def test_examples_hold_no_speech_unless_asked(tmp_path, monkeypatch):
    samples = np.random.default_rng(0).normal(0, 0.003, 16_000 * 20)
    samples[: 16_000 * 4] += voice(4, 16_000)
    (tmp_path / "audio/a").mkdir(parents=True)
    soundfile.write(path := tmp_path / "audio/a/1.wav", samples, 16_000)
    survey = make_survey(
        tmp_path, [recording("a/1.wav", seconds=20.0, calls=[(1, "owl", 0.99), (12, "owl")])]
    )
    monkeypatch.setattr("harken.views.report.examples.unchanged_path", lambda *_: path)
    tally = Tally(open_results(survey, {}))

    def page(**options):
        write_page(tmp_path / "a.html", "", "", [examples_section(tally, tmp_path, **options)])
        return (tmp_path / "a.html").read_text("utf-8")

    assert page(keep_speech=True).count("<audio") == 2
    safe = page(keep_speech=False)
    assert (safe.count("<audio"), "at 12.0 s" in safe, "Withheld 1 sound" in safe) == (1, True, True)

    def missing(*_):
        raise SpeechDetectorError("It could not be downloaded.")

    monkeypatch.setattr("harken.views.examples.holds_speech", missing)
    silent = page(keep_speech=False)
    assert "<audio" not in silent
    assert "could not be checked for speech. It could not be downloaded." in silent
