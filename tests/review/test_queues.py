from datetime import date

import numpy as np
import pandas as pd
import pytest
from surveys import make_survey, recording

from harken.errors import HarkenError, UsageError
from harken.features.waveform import Waveform
from harken.model.model import Model
from harken.survey.review.items import Items
from harken.survey.review.listed import open_list
from harken.survey.review.locator import verdicts_table
from harken.survey.review.precision import checked_precision
from harken.survey.review.queues import QueueFilter
from harken.survey.review.sample import MAYBE, NO, YES, Strata, threshold_for
from harken.survey.store import SurveyStore
from harken.views.review.session import ReviewSession


def open_session(folder, listed=None, label=""):
    listed = None if listed is None else open_list(pd.DataFrame(listed))
    return ReviewSession(Items(SurveyStore(folder), folder, listed, label), folder, "Ana")


def page(session, field="score", skip=(), **choice):
    return [item[field] for item in session.page(QueueFilter(**choice), list(skip))["items"]]


@pytest.fixture
def folder(tmp_path):
    files = [
        # Local midnight falls 30 s into the first.
        recording(
            "a/1.wav", "2024-05-02T05:59:30Z", calls=[(1, "owl", 0.9), (5, "owl", 0.8), (40, "owl", 0.6)]
        ),
        recording("b/1.wav", "2024-05-03T12:00:00Z", calls=[(1, "owl", 0.45), (5, "frog", 0.99)]),
        recording("b/undated.wav", calls=[(1, "owl", 0.02)]),
    ]
    return make_survey(tmp_path, files, timezone="America/Costa_Rica")


def test_orders_and_filters(folder):
    session = open_session(folder)
    assert page(session) == [0.99, 0.9, 0.8, 0.6, 0.45, 0.02]
    assert page(session, queue="uncertain") == [0.45, 0.6, 0.8, 0.9, 0.02, 0.99]
    assert page(session, label="owl", site="b") == [0.45, 0.02]
    assert page(session, first_day=date(2024, 5, 2), last_day=date(2024, 5, 2)) == [0.6]
    assert page(session, label="nothing") == []
    assert page(session, skip=page(session, "id")[:4]) == [0.45, 0.02]


def test_a_day_is_offered_until_one_call_is_confirmed(folder):
    session = open_session(folder)
    assert page(session, queue="days") == [0.9, 0.6, 0.99]
    first, second, _ = page(session, "id", queue="days")
    assert page(session, queue="days", skip=[first]) == [0.6, 0.99]
    session.judge([first], verdict="rejected")
    confirmed = session.judge([second], verdict="confirmed")
    assert page(session, queue="days") == [0.8, 0.99]
    session.judge(page(session, "id", label="owl", site="b")[:1], verdict="rejected", relabel="frog")
    session.items.verdicts.undo(confirmed, "Ana")
    assert page(session, queue="days") == [0.8, 0.6]


def test_a_night_is_offered_although_the_morning_before_it_has_a_call(tmp_path):
    files = [recording(f"a/{h}.wav", f"2024-05-01T{h}:00:00Z", calls=[(1, "owl")]) for h in ("03", "22")]
    session = open_session(make_survey(tmp_path, files, timezone="UTC"))
    session.judge(page(session, "id", queue="days"), verdict="confirmed")
    assert (page(session, queue="days"), page(session, "path", queue="nights")) == ([], ["a/22.wav"])


def test_review_shows_all_that_a_network_of_samples_hears(tmp_path):
    folder = make_survey(tmp_path, [recording("a.wav", calls=[(1, "owl")])])
    model = Model.load(folder / "model.harken")
    geometry = model.manifest.geometry.model_copy(update={"front_end": Waveform(0, 3500, 16_000, 160)})
    model.changed(geometry=geometry).save(folder / "model.harken")
    assert page(open_session(folder), "bands")[0][0][:2] == (0, 7000)


def test_a_second_server_sees_verdicts_and_undoing(folder):
    one, other = open_session(folder), open_session(folder)
    ids = one.judge(page(one, "id")[:2], verdict="unsure")
    assert (page(other)[0], len(page(other, queue="unsure"))) == (0.8, 2)
    one.items.verdicts.undo(ids[:1], "Ana")
    assert page(other)[:2] == [0.99, 0.8]


def test_a_list_keeps_its_order_and_clusters(folder):
    rows = {"path": ["b/1.wav", "a\\1.wav", "a/1.wav"], "start_s": [9, 1, 20], "end_s": [10, 1.5, 21]}
    session = open_session(folder, {**rows, "cluster": [7, 2, 7], "label": ["", "OWL", ""]}, "tapir")
    assert page(session, "label", queue="list") == ["tapir", "owl", "tapir"]
    assert page(session, "start_s", queue="list", cluster="7") == [9, 20]
    session.judge(page(session, "id", queue="list"), verdict="confirmed")
    assert page(session) == [0.99, 0.8, 0.6, 0.45, 0.02]
    assert verdicts_table(SurveyStore(folder))["label"].tolist() == ["tapir", "owl", "tapir"]


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"path": "../secret.wav"}, "not a recording of this survey"),
        ({"start_s": 70, "end_s": 71}, "past the end"),
        ({"end_s": 1}, "not after the start"),
        ({"channel": 2}, "not a channel"),
        ({"label": "owl;frog"}, "not one label"),
    ],
)
def test_a_wrong_list_names_its_row(folder, wrong, words):
    with pytest.raises(HarkenError, match=f"row 1: .*{words}"):
        open_session(folder, [{"path": "a/1.wav", "start_s": 1, "end_s": 2, **wrong}])


def test_only_the_sample_gives_a_precision_and_new_recordings_join_it(tmp_path):
    scores = np.random.default_rng(0).uniform(0.01, 1, 2000)
    calls = [(at, "owl", score) for at, score in enumerate(scores.tolist())]
    folder = make_survey(tmp_path, [recording("a.wav", seconds=2000.0, calls=calls)])

    def review(pages, queue):
        for _ in range(pages):
            ids = np.array(page(session, "id", queue=queue, label="owl"))
            session.judge(ids[scores[ids] > 0.6].tolist(), verdict="confirmed", queue=queue)
            session.judge(ids[scores[ids] <= 0.6].tolist(), verdict="rejected", queue=queue)

    def checked():
        return checked_precision(
            SurveyStore(folder),
            open_session(folder).items.files,
            (),
            verdicts_table(SurveyStore(folder)),
            {"owl": 0.5},
        )

    session = open_session(folder)
    review(6, "highest")
    assert checked().empty
    review(8, "sample")
    (found,) = checked().itertuples()
    assert found.low < np.mean(scores[scores >= 0.5] > 0.6) < found.high < found.low + 0.15
    progress = session.progress("owl", 0.95)
    assert progress["now"]["precision"] == found.precision
    assert 0.54 < progress["likely"]["threshold"] < 0.61 <= progress["surely"]["threshold"] + 0.03
    with pytest.raises(UsageError, match="whole survey"):
        page(session, queue="sample", label="owl", site="")
    SurveyStore(folder).append([recording("b.wav", seconds=2000.0, calls=calls)])
    assert checked()["checked"].sum() < 20


@pytest.mark.parametrize("threshold", [0.01, 0.4, 0.8])
def test_the_interval_covers_the_truth_at_about_its_rate(threshold):
    rng = np.random.default_rng(1)
    scores = rng.beta(0.4, 1.2, 3000)
    truth = np.where(rng.random(3000) < scores**0.7, YES, NO).astype(np.int8)
    true, covered, errors = np.mean(truth[scores >= threshold] == YES), [], []
    for _ in range(300):
        strata = Strata(np.arange(3000), scores, rng.integers(2**63, size=3000).astype(np.uint64))
        states = np.zeros(3000, np.int8)
        rows = strata.upcoming(states, threshold, 120)
        states[rows] = truth[rows]
        (found,) = strata.estimates(states, states > 0, [threshold])
        covered.append(found.low <= true <= found.high)
        errors.append(found.precision - true)
    assert 0.92 <= np.mean(covered) <= 0.995
    assert abs(np.mean(errors)) < 0.01


def test_a_full_check_is_exact_and_unsure_widens_it():
    scores, states = np.array([0.2, 0.6, 0.8, 0.95]), np.array([NO, NO, YES, YES], np.int8)
    strata = Strata(np.arange(4), scores, np.arange(4, dtype=np.uint64))
    assert strata.estimates(states, states < 0, [0.1])[0] == (0.1, 0.5, 0.5, 0.5, 4, 4)
    assert threshold_for(strata.curve(states, states < 0, 0.01), 0.9, surely=True).threshold == 0.61
    states[0] = MAYBE
    assert strata.estimates(states, states < 0, [0.1])[0][2:4] == (0.5, 0.75)
