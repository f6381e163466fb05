"""Every event that a survey keeps, down to its floor, in a form that holds millions."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from harken.survey.query import LATEST, query
from harken.survey.store import Survey


def events_table(survey: Survey, files: pd.DataFrame, labels: Iterable[str]) -> pd.DataFrame:
    """These classes' events, in order of file and time. The codes of `path` are positions in `files`."""
    names = pd.Index(list(labels), dtype="str")
    found = query(
        survey,
        f"""SELECT file AS path, channel::INTEGER AS channel, round(start_s, 6) AS start_s,
                round(end_s, 6) AS end_s, class AS label, score
            FROM events JOIN {LATEST} USING (path, part) JOIN numbered USING (path) JOIN wanted USING (label)
            WHERE end_s > overlap_s ORDER BY file, start_s, channel, class""",
        numbered=files[["path", "overlap_s"]].assign(file=np.arange(len(files), dtype=np.int32)),
        wanted=pd.DataFrame({"label": names, "class": np.arange(len(names), dtype=np.int32)}),
    )
    return found.assign(
        path=pd.Categorical.from_codes(found["path"].to_numpy(), pd.Index(files["path"])),
        label=pd.Categorical.from_codes(found["label"].to_numpy(), names),
    )
