"""Make windows that were labelled by similarity into negative examples for the other classes."""

import pandas as pd

from harken.labels.schema import ABSENT, PRESENT
from harken.labels.words import interpret


def absences(rows: pd.DataFrame) -> pd.DataFrame:
    """For each row that names a class, return a row saying that the table's other classes are absent.

    Without these, a model would learn to tell each class only from background, and would confuse the classes.
    """
    written = rows["label"].unique()
    read = interpret(pd.DataFrame({"label": written, "state": PRESENT, "written": written}), [])
    named = read[read["label"] != ""]
    sure, own = named[named["state"] == PRESENT], named.groupby("written")["label"].agg(set)
    others = {text: ";".join(sorted(set(sure["label"]) - own[text])) for text in sure["written"]}
    lacking = rows.assign(label=[others.get(text, "") for text in rows["label"]], state=ABSENT)
    return lacking[lacking["label"] != ""]
