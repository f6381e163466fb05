import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from harken.evaluation.metrics.events import match_events
from harken.evaluation.metrics.ranking import auc_and_ap
from harken.evaluation.metrics.summary import overall_scores
from harken.evaluation.metrics.trials import Trials


@settings(max_examples=30)
@given(st.integers(0, 1000))
def test_ranking_measures_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, positive = rng.integers(0, 8, 40).astype(np.float32), np.arange(40) < 12
    weights = rng.integers(1, 4, 40).astype(float)
    auc, ap = auc_and_ap(scores, positive, weights[None])
    assert auc[0] == pytest.approx(roc_auc_score(positive, scores, sample_weight=weights))
    assert ap[0] == pytest.approx(average_precision_score(positive, scores, sample_weight=weights))


def clips(labels, answers):
    one_hot, times = np.eye(2, dtype=np.int8), np.zeros(len(labels))
    return Trials(
        one_hot[answers] * np.float32(2) - 1, one_hot[labels], np.arange(len(labels)), times, times, times
    )


def test_accuracy_stands_beside_the_commonest_class():
    score = overall_scores(clips([0] * 30 + [1] * 10, [0] * 34 + [1] * 6), np.arange(40))["accuracy"]
    assert (score.value, score.guess) == (0.9, 0.75)
    assert 0.75 < score.low < 0.85 < 0.95 < score.high


def test_a_few_right_answers_do_not_look_certain():
    for score in overall_scores(clips([0, 1] * 3, [0, 1] * 3), np.arange(6)).values():
        assert score.value == 1
        assert score.low < 0.6


def test_mistakes_that_come_in_groups_widen_the_interval():
    trials = clips([0, 1] * 100, [1, 0] * 20 + [0, 1] * 80)
    apart, together = (overall_scores(trials, np.arange(200) // size)["accuracy"] for size in (1, 20))
    assert together.high - together.low > 2 * (apart.high - apart.low)


def test_each_call_is_matched_once_by_its_best_detection():
    calls = pd.DataFrame({"path": "a", "label": "owl", "start_s": [1.0], "end_s": [2.0]})
    detections = pd.DataFrame(
        {
            "path": "a",
            "label": ["owl", "owl", "owl", "fox"],
            "start_s": [1, 1.5, 5, 1],
            "score": [0.6, 0.9, 1, 1],
        }
    )
    hit = match_events(detections.assign(end_s=detections["start_s"] + 1), calls, tolerance_s=1)
    assert hit.tolist() == [False, True, False, False]
