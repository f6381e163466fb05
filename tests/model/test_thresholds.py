from dataclasses import replace

import numpy as np
import pytest

from harken import UsageError
from harken.evaluation.assess import Assessment
from harken.evaluation.background import RATES, SurveyScores
from harken.evaluation.calibration import fit_calibration
from harken.evaluation.metrics.trials import Trials
from harken.evaluation.thresholds import Goal, choose_thresholds
from harken.model.logits import logit, probability
from harken.model.validation import ValidationScores

UNKNOWN = np.full(1, np.nan)


def evidence(count, rng, *, noise=0.001):
    """Equal numbers of calls and negatives, with logits of N(2, 2) and N(-2, 2), in clips of 3.6 s."""
    truth = np.repeat([1, 0], count).astype(np.int8)[:, None]
    scores = probability(rng.normal(4 * truth - 2, 2))
    background = -np.sort(-scores[count:], axis=0)
    return ValidationScores(scores, truth, background, np.array([3.6 * count]), np.array([noise]))


def test_the_default_allows_ten_false_alarms_an_hour():
    held_out = evidence(2000, np.random.default_rng(0))
    [choice] = choose_thresholds(held_out, Goal())
    assert 18 <= np.sum(held_out.background >= choice.threshold) <= 20
    assert "most held-out calls are missed" in choice.caveat


def test_short_clips_are_not_excused():
    held_out = replace(evidence(2000, np.random.default_rng(0)), is_picked=np.ones((2000, 1), bool))
    [choice] = choose_thresholds(held_out, Goal())
    assert np.sum(held_out.background >= choice.threshold) <= 20


@pytest.mark.parametrize("count", [20, 2000])
def test_the_same_calls_pass_whatever_share_of_the_labels_they_are(count):
    """Calibration adds the log odds of that share to every logit."""
    held_out, passed = evidence(count, np.random.default_rng(0), noise=1e-9), []
    for shift in -6, 0, 3:
        moved = {
            name: probability(logit(getattr(held_out, name)) + shift) for name in ("scores", "background")
        }
        [choice] = choose_thresholds(replace(held_out, **moved), Goal())
        passed.append(int(np.sum(moved["scores"] >= choice.threshold)))
    assert len(set(passed)) == 1


def survey(share, rng, *, calls=9.0):
    """Ten hours of windows at a step of 1.5 s, with normal background, and which of them hold a call."""
    called = rng.random(24_000) < share
    logits = (rng.normal(size=len(called)) * 2 - 5 + 2 * calls * called).astype(np.float32)[:, None]
    return SurveyScores.join([(own, 15.0) for own in np.split(logits, 2400)], 1.5), called


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.33])
def test_a_survey_gives_its_false_alarms_however_many_calls_it_holds(share):
    scores, called = survey(share, np.random.default_rng(0))
    thresholds = scores.thresholds(np.ones(1), UNKNOWN, UNKNOWN, np.zeros(1))[:, 0]
    for rate in 10, 100:
        alarms = np.sum(scores.logits[~called, 0] >= thresholds[np.isclose(RATES, rate)])
        assert alarms / (10 * (1 - share)) == pytest.approx(rate, rel=0.3)


def test_a_threshold_clears_labelled_sounds_that_are_rare_in_the_survey():
    scores, _ = survey(0.01, np.random.default_rng(0))
    thresholds = scores.thresholds(np.ones(1), np.array([13.0]), np.array([3.0]), np.zeros(1))
    assert thresholds[np.isclose(RATES, 10)].item() == pytest.approx(6.5)


def test_a_threshold_is_never_higher_than_the_whole_sample_needs():
    scores, _ = survey(0, np.random.default_rng(0))
    thresholds = scores.thresholds(np.zeros(1), UNKNOWN, UNKNOWN, np.zeros(1))  # As for a far heavier tail
    assert scores.detections_per_hour(thresholds[np.isclose(RATES, 10)][0]) == pytest.approx(10, abs=0.2)


def test_false_alarms_in_a_long_recording_overrule_the_survey():
    """An hour of background with 60 loud moments, beside an hour of quiet clips."""
    logits = np.concatenate([np.linspace(5, 2, 60), np.full(1940, -9)]).astype(np.float32)[:, None]
    recordings, seconds = np.append(np.zeros(1000, int), np.arange(1, 1001)), np.full(2000, 3.6)
    empty = Trials(logits, np.zeros((2000, 1), np.int8), recordings, seconds, seconds, seconds)
    calls = replace(empty, logits=logits * 0 + 9, truth=empty.truth + 1)
    held_out = Assessment(Trials.join([empty, calls]), empty).evidence(np.zeros(1)).narrowed([0])
    sampled = replace(held_out, expected=np.full((len(RATES), 1), 0.5), sampled_s=np.array([3600.0]))
    for known in held_out, sampled:
        [choice] = choose_thresholds(known, Goal())
        assert 19 <= np.sum(probability(logits) >= choice.threshold) <= 20


@pytest.mark.parametrize("count", [50, 200, 600])
@pytest.mark.parametrize("sampled", [0, 1])
def test_a_stricter_limit_never_lowers_the_threshold(count, sampled):
    expected = probability(-np.log10(RATES))[:, None]
    known = evidence(count, np.random.default_rng(0))
    known = replace(
        known, expected=expected, sampled_s=np.ones(sampled), is_picked=np.zeros((count, 1), bool)
    )
    thresholds = [choose_thresholds(known, Goal(rate))[0].threshold for rate in (0, 1, 8, 10, 30, 100)]
    assert thresholds == sorted(thresholds, reverse=True)


def test_the_default_stays_above_plain_noise():
    [choice] = choose_thresholds(evidence(2000, np.random.default_rng(0), noise=0.99), Goal())
    assert choice.threshold > 0.99


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_a_goal_is_met_on_new_data_about_nineteen_times_in_twenty(measure):
    rng = np.random.default_rng(1)
    fresh = evidence(50_000, rng)
    reached = []
    for _ in range(100):
        [choice] = choose_thresholds(evidence(300, rng), Goal(**{measure: 0.9}))
        found, positive = fresh.scores >= choice.threshold, fresh.truth == 1
        reached.append(np.sum(found & positive) / np.sum(found if measure == "precision" else positive))
    assert np.mean(np.array(reached) >= 0.9) >= 0.9
    assert np.median(reached) < 0.96


@pytest.mark.parametrize("goal", [Goal(), Goal(precision=0.9), Goal(recall=0.9)])
def test_thin_evidence_is_named(goal):
    [choice] = choose_thresholds(evidence(10, np.random.default_rng(0)), goal)
    assert "too thin" in choice.caveat


@pytest.mark.parametrize(
    "options", [{"precision": 90}, {"recall": 0.9, "precision": 0.9}, {"false_alarms": -1}]
)
def test_impossible_goals_are_refused(options):
    with pytest.raises(UsageError):
        Goal(**options)


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    true_logits = rng.normal(0, 2, (20_000, 2))
    truth = (rng.random(true_logits.shape) < probability(true_logits)).astype(np.int8)
    truth[::3, 0] = -1
    slope, offsets = fit_calibration((2 * true_logits + [1, -2]).astype(np.float32), truth)
    assert slope == pytest.approx(0.5, abs=0.03)
    assert offsets == pytest.approx([-0.5, 1], abs=0.08)
