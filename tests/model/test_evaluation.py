import numpy as np
import pandas as pd
import pytest

from harken.evaluation.assess import Assessment
from harken.evaluation.metrics.trials import NO, YES, Trials
from harken.evaluation.results import Evaluation, Events
from harken.labels.species import match_classes


class OneClass:
    classes, thresholds, card = ["hoot"], {"hoot": 0.5}, {}


def test_a_prior_takes_detections_away_and_makes_none():
    logits, truth = np.float32([[-1], [1], [1], [-1]]), np.int8([[YES], [YES], [YES], [NO]])
    recordings, zeros, ones = np.arange(4), np.zeros(4), np.ones(4)
    trials = Trials(logits, truth, recordings, zeros, ones, ones)
    places = pd.DataFrame({"recording": recordings, "block": 0, "start_s": 0.0, "end_s": 1.0, "label": 0})
    events = Events(
        places.assign(score=[0.27, 0.73, 0.73, 0.27], known=True),
        places[:3],
        places[["recording", "block"]].assign(calls=[1, 1, 1, 0], searched_s=1.0),
    )
    calls = trials.where(recordings < 3)
    raw = Evaluation(OneClass(), [], recordings, Assessment(trials, trials), logits, calls, zeros[:3], events)
    moved = raw.shifted(np.array([[4.0], [-1.5], [0], [1.2]]))
    assert raw.scores["recall"].value == pytest.approx(2 / 3)
    for name in "recall", "event_recall":
        assert moved.scores[name].value == moved.by_class[name][0] == pytest.approx(1 / 3)
    assert moved.by_class["false_alarms_per_hour"][0] == 0
    assert moved.confusion.tolist() == [[1, 2], [0, 1]]
    # The ranking is that of the adjusted scores.
    assert moved.scores["roc_auc"].value == moved.by_class["roc_auc"][0] == pytest.approx(2 / 3)


def test_an_exact_name_wins_over_one_spelt_alike():
    assert match_classes(["AB", "Ab", "cd"], ["AB", "Ab", "C d"]) == {"AB": "AB", "Ab": "Ab", "cd": "C d"}
