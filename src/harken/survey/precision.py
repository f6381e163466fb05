"""The precision of a survey's detections, as far as review has checked it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from harken.survey.events import events_table
from harken.survey.precision_sample import STATES, Estimate, States, Strata, shuffle
from harken.survey.store import Survey
from harken.survey.verdicts_match import claims, match, verdicts_table


def checked_precision(survey: Survey, files: pd.DataFrame, thresholds: Mapping[str, float]) -> pd.DataFrame:
    """`label` and the fields of `Estimate`, for each class whose stratified sample gives one.

    It is the precision of all that the model found at the threshold, before any was rejected.
    """
    said = claims(verdicts_table(survey))
    rows = []
    if labels := sorted(set(said["label"]) & set(thresholds)):
        events = events_table(survey, files, labels)
        states, scores, draws = event_states(events, said), events["score"].to_numpy(), shuffle(events)
        for label, own in events.groupby("label", observed=True).indices.items():
            strata = Strata(np.asarray(own), scores, draws)
            rows.append((label, *strata.estimates(states, [thresholds[str(label)]])[0]))
    table = pd.DataFrame(rows, columns=["label", *Estimate._fields])
    return table.dropna().sort_values("label", ignore_index=True)


def event_states(events: pd.DataFrame, said: pd.DataFrame) -> States:
    """Each event's verdict, as a position in `STATES`."""
    codes = np.append(pd.Index(STATES).get_indexer(pd.Index(said["verdict"])), 0).astype(np.int8)
    return codes[match(events, said)]
