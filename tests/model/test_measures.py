from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.calibration import calibration_curve

from harken.evaluation.assess import Assessment
from harken.evaluation.metrics.errors import confusion, overlaps
from harken.evaluation.metrics.events import event_scores, match_events
from harken.evaluation.metrics.measures import calibration_scores, rank_scores, threshold_scores
from harken.evaluation.metrics.ranking import sweep
from harken.evaluation.metrics.summary import overall_scores
from harken.evaluation.metrics.trials import ScoredRecording, Trials
from harken.labels.annotations import AnnotatedRecording, Annotation, Truth

ROWS, CLASSES = 60, 7
GROUPS = np.arange(ROWS) // 3


def trials(logits, truth):
    times = np.zeros(len(truth))
    return Trials(np.float32(logits), np.int8(truth), np.arange(len(truth)), times, times, times)


def several_labels(seed):
    """Rounded logits, so that there are ties."""
    rng = np.random.default_rng(seed)
    truth = (rng.random((ROWS, CLASSES)) < 0.15) | np.eye(CLASSES, dtype=bool)[np.arange(ROWS) % CLASSES]
    return trials(np.round(2 * truth + rng.normal(-1.5, 1.5, truth.shape)) + 0.25, truth)


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_every_measure_matches_scikit_learn(seed):
    data, thresholds = several_labels(seed), [0.3, 0.5, 0.5, 0.6, 0.7, 0.9, 1.0]
    truth, scores = data.truth, expit(data.logits.astype(float))
    at_thresholds, by_class = threshold_scores(data, GROUPS, thresholds)
    calibration, bins = calibration_scores(data, GROUPS)
    found = overall_scores(data, GROUPS) | at_thresholds | rank_scores(data, GROUPS) | calibration
    share, mean = calibration_curve(truth.ravel(), scores.ravel(), n_bins=10, strategy="uniform")
    expected = {
        "roc_auc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "precision": metrics.precision_score(
            truth, scores >= thresholds, average="macro", zero_division=np.nan
        ),
        "recall": metrics.recall_score(truth, scores >= thresholds, average="macro"),
        "f1": metrics.f1_score(truth, scores >= thresholds, average="macro"),
        "coverage_error": metrics.coverage_error(truth, scores),
        "label_ranking_ap": metrics.label_ranking_average_precision_score(truth, scores),
        "label_ranking_loss": metrics.label_ranking_loss(truth, scores),
        "brier": metrics.brier_score_loss(truth.ravel(), scores.ravel()),
        "calibration_error": np.average(np.abs(share - mean), weights=bins["examples"]),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    assert all(score.low <= score.value <= score.high and score.low < score.high for score in found.values())
    np.testing.assert_allclose(by_class["f1"], metrics.f1_score(truth, scores >= thresholds, average=None))
    np.testing.assert_allclose(bins[["share_of_calls", "score"]].T, [share, mean])
    _, hits, alarms = sweep(scores[:, 0], truth[:, 0] == 1)
    rates = metrics.roc_curve(truth[:, 0], scores[:, 0], drop_intermediate=False)
    np.testing.assert_allclose([alarms / alarms[-1], hits / hits[-1]], [rates[0][1:], rates[1][1:]])


def test_top_k_and_confusion_match_scikit_learn():
    labels = np.arange(ROWS) % CLASSES
    truth = np.eye(CLASSES)[labels]
    data = trials(truth + np.random.default_rng(0).normal(size=truth.shape), truth)
    scores = rank_scores(data, GROUPS)
    for k in (1, 3, 5):
        assert scores[f"top_{k}"].value == pytest.approx(
            metrics.top_k_accuracy_score(labels, data.logits, k=k)
        )
    counts = confusion(data, np.ones(truth.shape, bool))
    np.testing.assert_equal(counts[:-1, :-1], metrics.confusion_matrix(labels, data.logits.argmax(axis=1)))


def test_confusion_has_background_and_passes_over_unknown_classes():
    data = trials([[3, 5], [-1, -2], [-1, 2], [-1, -1]], [[1, -1], [1, 0], [0, 0], [0, 0]])
    assert confusion(data, data.logits > 0).tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 1]]


def test_a_model_that_ties_every_class_is_never_right():
    assert rank_scores(trials(np.zeros((6, 3)), np.eye(3)[[0, 1, 2] * 2]), np.arange(6))["top_1"].value == 0


def test_a_few_perfect_rankings_do_not_look_certain():
    truth = np.eye(3)[[0, 1, 2] * 2]
    assert all(
        score.high - score.low > 0.2 for score in rank_scores(trials(truth, truth), np.arange(6)).values()
    )


def test_events_are_counted_by_the_hour_and_none_seen_is_not_certainty():
    blocks = pd.DataFrame({"recording": 0, "block": range(30), "calls": 1, "searched_s": 60.0})
    found = pd.DataFrame({"recording": 0, "block": range(20), "hit": np.arange(20) < 15})
    scores = event_scores(found, blocks, np.zeros(1, int))
    assert [score.value for score in scores.values()] == pytest.approx([0.75, 0.5, 0.6, 10])
    quiet = event_scores(found[:15], blocks, np.zeros(1, int))["event_false_alarms_per_hour"]
    assert quiet[:3] == pytest.approx((0, 0, 7.38))


def test_a_detection_anywhere_in_a_long_call_is_a_hit():
    calls = pd.DataFrame({"path": "a", "label": "owl", "start_s": [0.0], "end_s": [20.0]})
    found = calls.assign(start_s=1.0, end_s=2.0, score=1.0)
    assert match_events(found, calls, tolerance_s=1).all()


def test_overlap_of_best_and_worst_counts_common_classes_only():
    def table(order):
        return pd.DataFrame(
            {"label": list(order), "average_precision": -np.arange(len(order)), "mean_score": 0}
        )

    (row,) = overlaps(table("zabcdefgh"), {"other": table("ahcdefbg")})
    assert list(row.values()) == ["other", 8, 2, 0.5, ["a"], ["g"], ["b"], ["h"]]


@pytest.mark.parametrize("truth", [Truth.SOMEWHERE, Truth.ABSENT])
def test_mean_pooling_averages_calibrated_scores_of_live_windows(truth):
    recording, logits = (
        AnnotatedRecording("a", None, [Annotation(np.nan, np.nan, 0, truth)], True),
        np.float32([[2], [-2], [-30]]),
    )
    scored = ScoredRecording(
        0,
        recording,
        recording.frame_targets(30, 1, 1),
        np.arange(30) < 20,
        np.array([0, 10, 20]),
        logits,
        10,
        1,
    )
    assert scored.examples(30).logits.tolist() == [[2]]
    assessment = Assessment.of([replace(scored, pooling="mean")], 30)
    assert assessment.examples.logits[0, 0] == pytest.approx(0, abs=1e-6)
    calibrated = assessment.calibrated(2, np.ones(1))
    assert calibrated.examples.logits[0, 0] == pytest.approx(logit(expit([5, -3]).mean()), abs=1e-6)
    assert calibrated.background.logits.max() == 5
