"""The calls that people have labelled, confirmed or marked. This module loads pandas."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from harken.errors import HarkenError
from harken.labels.schema import PRESENT
from harken.model.model import Model
from harken.survey.fast.examples import Excerpt
from harken.survey.first_labels import first_labels
from harken.survey.review.marks import Marks
from harken.survey.review.verdicts import CONFIRMED, Verdicts, current
from harken.survey.store import SurveyStore

_MOST_CALLS, _MOST_WINDOWS = 200, 4


def labelled_calls(survey: SurveyStore, model: Model) -> list[Excerpt]:
    """Return some calls of every label. The model's own scores will say which of them it can detect."""
    marks, (log, undone) = Marks(survey), Verdicts(survey).log()
    verdicts = current(marks.locator.relocate(log) if len(log) else log, undone)
    tables = [marks.sure_calls(), verdicts[verdicts["verdict"] == CONFIRMED]]
    with suppress(HarkenError):  # Their audio has gone, and the survey's own calls must do.
        if (labels := first_labels(survey, model)) is not None:
            tables.append(labels[(labels["state"] == PRESENT) & (labels["label"] != "")])
    calls = pd.concat([table[["path", "channel", "start_s", "end_s", "label"]] for table in tables])
    calls = calls.sample(frac=1, random_state=0)
    calls = calls.iloc[calls.groupby("label").cumcount().argsort(kind="stable")[:_MOST_CALLS]]
    geometry, excerpts, root = model.manifest.geometry, [], Path(survey.settings.audio).resolve()
    for path, channel, start_s, end_s, _ in calls.itertuples(index=False):
        timed = pd.notna(start_s)
        first_s = max((start_s + end_s - geometry.window_s) / 2, 0) if timed else 0
        number = int(channel) if pd.notna(channel) else 0
        excerpts.append(Excerpt(_survey_name(path, root), number, first_s, 1 if timed else _MOST_WINDOWS))
    return excerpts


def _survey_name(path: str, root: Path) -> str:
    """Name a labelled file as the survey does, if it lies there, so that it is not taken for two."""
    if Path(path).is_absolute() and (real := Path(path).resolve()).is_relative_to(root):
        return real.relative_to(root).as_posix()
    return path
