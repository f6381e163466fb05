"""Estimate the precision of a survey's detections from the sample that was reviewed."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from harken.sites.site import Site
from harken.survey.events import events_table
from harken.survey.review.match import claims, match
from harken.survey.review.sample import EDGES, Estimate, Strata, shuffle, states_of
from harken.survey.store import SurveyStore


def checked_precision(
    survey: SurveyStore,
    files: pd.DataFrame,
    sites: Sequence[Site],
    verdicts: pd.DataFrame,
    thresholds: Mapping[str, float],
) -> pd.DataFrame:
    """Return `label` and the fields of `Estimate`, for each class whose sample allows an estimate.

    It is the precision of all the model's detections at the threshold, before any was rejected.
    """
    standing, rows = claims(verdicts), []
    if labels := sorted(set(standing["label"]) & set(thresholds)):
        lowest = {name: EDGES[bisect_right(EDGES[:-1], thresholds[name]) - 1] for name in labels}
        events = events_table(survey, files, sites, lowest)
        states, drawn = states_of(standing, match(events, standing))
        scores, draws = events["score"].to_numpy(), shuffle(events)
        for label, own in events.groupby("label", observed=True).indices.items():
            strata = Strata(np.asarray(own), scores, draws)
            rows.append((label, *strata.estimates(states, drawn, [thresholds[str(label)]])[0]))
    table = pd.DataFrame(rows, columns=["label", *Estimate._fields])
    return table.dropna().sort_values("label", ignore_index=True)
