from dataclasses import replace

import numpy as np
import pytest

from harken import UsageError
from harken.metrics.trials import Trials
from harken.model.assess import Assessment
from harken.model.calibration import fit_calibration, probability
from harken.model.evidence import Evidence
from harken.model.thresholds import Goal, choose_thresholds


def evidence(count, rng, *, noise=0.001, picked=0):
    """As many calls as not, with logits of N(2, 2) and N(-2, 2), in clips of 3.6 s."""
    truth = np.repeat([1, 0], count).astype(np.int8)[:, None]
    scores = probability(rng.normal(4 * truth - 2, 2))
    background = -np.sort(-scores[count:], axis=0)
    return Evidence(scores, truth, background, np.array([3.6 * count]), np.array([picked]), np.array([noise]))


def test_the_default_allows_ten_false_alarms_an_hour():
    held_out = evidence(2000, np.random.default_rng(0))
    [choice] = choose_thresholds(held_out, Goal())
    assert 18 <= np.sum(held_out.background >= choice.threshold) <= 20
    assert "most held-out calls are missed" in choice.caveat


def test_picked_clips_are_excused_unless_a_rate_is_asked_for():
    held_out = evidence(2000, np.random.default_rng(0), picked=2000)
    for goal, alarms in (Goal(), 80), (Goal(false_alarms=10), 20):
        [choice] = choose_thresholds(held_out, goal)
        assert np.sum(held_out.background >= choice.threshold) == pytest.approx(alarms - 1, abs=1)
        assert ("3% of its short clips" in goal.describe(held_out)) == (alarms == 80)


def test_short_clips_excuse_no_false_alarm_in_a_long_recording():
    """An hour of background with 60 loud moments, beside an hour of quiet clips."""
    logits = np.concatenate([np.linspace(5, 2, 60), np.full(1940, -9)]).astype(np.float32)[:, None]
    takes, seconds = np.append(np.zeros(1000, int), np.arange(1, 1001)), np.full(2000, 3.6)
    empty = Trials(logits, np.zeros((2000, 1), np.int8), takes, seconds, seconds, seconds)
    calls = replace(empty, logits=logits * 0 + 9, truth=empty.truth + 1)
    held_out = Assessment(Trials.join([empty, calls]), empty).evidence(np.zeros(1)).narrowed([0])
    [choice] = choose_thresholds(held_out, Goal())
    assert 19 <= np.sum(probability(logits) >= choice.threshold) <= 20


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
