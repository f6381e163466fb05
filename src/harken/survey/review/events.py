"""A survey's events as review sees them: below the thresholds too, and in a form that holds millions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from harken.audio.place import event_times
from harken.audio.sites import SiteRules
from harken.model.model import Model
from harken.model.priors.apply import adjust_detections, lowest_raw
from harken.survey.query import events_above
from harken.survey.store import Survey


def events_table(survey: Survey, files: pd.DataFrame, lowest: Mapping[str, float]) -> pd.DataFrame:
    """Some classes' events from a `lowest` score up, in order of file and time, scored as in an export.

    The codes of `path` are positions in `files`, and those of `label` in `lowest`.
    """
    priors = Model.load(survey.model_path).manifest.priors
    found = events_above(survey, files, list(lowest_raw(priors, lowest).items()))
    found = found[found["end_s"] > files["overlap_s"].to_numpy()[found["row"]]]
    found = found.take(np.lexsort([found[name] for name in ("label", "channel", "start_s", "row")]))
    rows = found.pop("row").to_numpy()
    found = found.reset_index(drop=True).assign(
        path=pd.Categorical.from_codes(rows, pd.Index(files["path"])),
        label=pd.Categorical.from_codes(found["label"].to_numpy(), pd.Index(list(lowest), dtype="str")),
    )
    if priors:
        starts = event_times(files["start_time"].take(rows).set_axis(found.index), found["start_s"])
        named = found.astype({"path": "str", "label": "str"}).assign(start_time=starts)
        sites = SiteRules.from_json(survey.settings.rules).sites
        found = adjust_detections(priors, named, files, sites, lowest)[found.columns].astype(found.dtypes)
    return found
