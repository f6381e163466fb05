"""Learn from a survey's verdicts, and measure the change on audio that neither model was trained on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from harken.errors import HarkenError
from harken.labels.coverage import without_masks
from harken.labels.facts import measure
from harken.labels.labelled import Labelled, load_labelled
from harken.labels.read import load_labels
from harken.labels.schema import classes
from harken.model.manifest import HEARD_DIGITS
from harken.model.model import Model
from harken.model.names import match_classes
from harken.output import StrPath
from harken.progress import notice
from harken.survey.audio import audio_folder
from harken.survey.review.lesson import Lesson
from harken.survey.store import Survey
from harken.wording import count, some
from harken.workflows.candidates import Task
from harken.workflows.evaluate_audio import hear

Labels = StrPath | pd.DataFrame

_MEASURES = ("examples", "roc_auc", "average_precision", "recall", "precision")


@dataclass(frozen=True)
class Round:
    """What to train on, and the labels on which the survey's model and the new one are both scored."""

    data: Labelled
    old: Model
    held_out: Labelled | None
    about: dict[str, Any]
    sources: set[str]
    """The hashes, as a manifest has them, of the recordings from which the clips were cut."""
    audio: Path
    """The survey's recordings."""

    def compared(self, new: Model, task: Task, encoder: Model | None) -> Model:
        """The new model, with the comparison in its card under `review`, and its clips' sources as heard."""
        heard = set(new.manifest.heard.split())
        about = self.about | {"heard_in_part": " ".join(sorted(self.sources - heard))}
        scores = {"before": self._scores(self.old, "old"), "after": self._scores(new, "new")}
        return new.changed(
            card=new.card | {"review": about | scores}, heard=" ".join(sorted(heard | self.sources))
        )

    def _scores(self, model: Model, age: str) -> dict[str, dict[str, float | None]]:
        """The measures of each held-out class that the model knows."""
        if self.held_out is None or not (
            spelt := match_classes(classes(self.held_out.labels), model.classes)
        ):
            return {}
        model, labels = model.narrowed(sorted(set(spelt.values()))), self.held_out.labels
        data = replace(self.held_out, labels=labels.assign(label=labels["label"].replace(spelt)))
        assessment = hear(model, data, f"Scoring the {age} model").assessment
        rows = {
            row["label"]: row for row in assessment.by_class(model.classes, list(model.thresholds.values()))
        }
        return {name: {key: rows[own][key] for key in _MEASURES} for name, own in spelt.items()}


@contextmanager
def review_round(
    survey: StrPath,
    *,
    beside: Path,
    with_labels: Labels | None = None,
    held_out: Labels | None = None,
    audio: StrPath | None = None,
    label_column: str | None = None,
) -> Iterator[Round]:
    """Cut the verdicts' clips into a temporary folder `beside` the new model, until the block ends."""
    store = Survey(survey)
    old = Model.load(store.model_path)
    first, test = (_load(source, label_column) for source in (with_labels, held_out))
    # The first labels may give a class of a pretrained model by its common or its scientific name alone.
    spelt = match_classes(classes(first), old.classes)
    first = first.assign(label=first["label"].replace(spelt))
    root = audio_folder(store, audio)
    lesson = Lesson(store, old, root, classes(first), test["path"].unique().tolist())
    if not lesson.names:
        raise HarkenError(
            f"{survey} has no confirmed call to learn from. Confirm some, or add labels with --with."
        )
    if dropped := sorted(set(old.classes) - set(lesson.names)):
        notice(
            f"Warning: the new model will not know {some(dropped)}. Confirm calls of each, or give --with."
        )
    cuts = lesson.taught()
    quiet = lesson.quiet(len(cuts)) if with_labels is None else []

    beside.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".clips-", dir=beside.parent.absolute()) as folder:
        clips = lesson.write([*cuts, *quiet], Path(folder, "taught"))
        labels = _joined(clips, first)
        if not classes(labels):
            raise HarkenError(
                f"{survey} has confirmed calls only in the recordings that are held out. "
                "Confirm some in other recordings, or add labels with --with."
            )
        data = replace(load_labelled(labels, audio=None, label_column=None), name=str(survey))
        sources = set(_hashes(clips["group"])) - {""}
        heard, taught = set(old.manifest.heard.split()), set(data.facts["digest"].str[:HEARD_DIGITS])
        if held_out is None:
            # The parts of a recording that are held out are the same in every round.
            heard -= set(old.card.get("review", {}).get("heard_in_part", "").split())
            test = _unheard(
                lesson.write(lesson.held_out(), Path(folder, "held out")), "group", heard | taught
            )
        else:
            test = _unheard(test, "path", heard | taught | sources)
        about = {
            "verdicts": len(cuts),
            "quiet_clips": len(quiet),
            "first_labels": len(first),
            "held_out": "verdicts" if held_out is None else "labels",
            "held_out_rows": len(test),
        }
        compared = load_labelled(test, audio=None, label_column=None) if len(test) else None
        yield Round(data, old, compared, about, sources, root)


def _load(source: Labels | None, label_column: str | None) -> pd.DataFrame:
    if source is None:
        return pd.DataFrame(columns=["path", "label", "state", "group"])
    return without_masks(load_labels(source, label_column=label_column))


def _joined(clips: pd.DataFrame, first: pd.DataFrame) -> pd.DataFrame:
    """One table, in which a recording and the clips cut from it are in one group."""
    if first.empty:
        return clips
    shared = (first["group"] == "") & first["path"].isin(clips["group"])
    first = first.assign(group=first["group"].mask(shared, first["path"]))
    groups = clips["group"].map(first.drop_duplicates("path").set_index("path")["group"])
    return pd.concat([first, clips.assign(group=groups.fillna(clips["group"]))], ignore_index=True)


def _hashes(paths: pd.Series) -> pd.Series:
    return measure(paths.unique().tolist())["digest"].str[:HEARD_DIGITS]


def _unheard(test: pd.DataFrame, column: str, heard: set[str]) -> pd.DataFrame:
    """Leave out the recordings that the old model was trained on, or that the new one will be."""
    hashes = _hashes(test[column])
    if len(seen := hashes.index[hashes.isin(heard)]):
        notice(
            f"Warning: the comparison leaves out {count(len(seen), 'recording')} that a model is trained on."
        )
    return test[~test[column].isin(seen)]
