"""Learn from a survey's verdicts, and measure the change on audio that neither model was trained on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from harken.audio.sites import SiteRules
from harken.audio.span import view_length_s
from harken.errors import HarkenError
from harken.labels.coverage import without_masks
from harken.labels.facts import measure
from harken.labels.labelled import Labelled, load_labelled
from harken.labels.read import load_labels
from harken.labels.schema import classes, count, some
from harken.model.manifest import HEARD_DIGITS
from harken.model.model import Model
from harken.output import StrPath
from harken.progress import notice
from harken.survey import verdicts_labels as cutting
from harken.survey.audio import audio_folder, locate
from harken.survey.events import events_table
from harken.survey.query import files_table
from harken.survey.store import Survey
from harken.survey.verdicts import CONFIRMED, KEY, REJECTED, UNSURE
from harken.survey.verdicts_match import claims, match, verdicts_table
from harken.workflows.evaluate import evaluate

Labels = StrPath | pd.DataFrame

_MOST_QUIET = 300
_LIKELY = 0.5
_MEASURES = ("roc_auc", "average_precision", "recall", "precision")


@dataclass(frozen=True)
class Round:
    """What to train on, and the labels on which the survey's model and the new one are both scored."""

    data: Labelled
    old: Model
    held_out: pd.DataFrame
    about: dict[str, Any]

    def compared(self, new: Model) -> Model:
        """The new model, with the comparison in its card under `review`."""
        shared = sorted(set(classes(self.held_out)) & set(new.classes))
        scores = {
            name: _scores(model, self.held_out, shared)
            for name, model in [("before", self.old), ("after", new)]
        }
        card = new.card | {"review": self.about | scores}
        return replace(new, manifest=new.manifest.model_copy(update={"card": card}))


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
    said = claims(verdicts_table(store))
    if not said["verdict"].isin([CONFIRMED, REJECTED]).any():
        raise HarkenError(f"{survey} has no verdicts to learn from. Give some with `harken review`.")
    old, root = Model.load(store.model_path), audio_folder(store, audio)
    first, test = (_load(source, label_column) for source in (with_labels, held_out))
    files = files_table(store, SiteRules.from_json(store.settings.rules))
    files["fingerprint"] = files["path"].map(
        {name: file.fingerprint for name, file in store.scanned().items()}
    )
    files["source"] = [str(locate(root, name)) for name in files["path"]]
    known = files.set_index("path")
    names = sorted({*said["label"][said["verdict"] == CONFIRMED], *classes(first)})
    if not names:
        raise HarkenError(
            f"{survey} has no confirmed call. Confirm some, or add the first labels with --with."
        )
    if dropped := sorted(set(old.classes) - set(names)):
        notice(
            f"Warning: the new model will not know {some(dropped)}. Confirm calls of each, or give --with."
        )

    events = events_table(store, files, dict.fromkeys(sorted(set(names) & set(old.classes)), 0.0))
    doubts = _doubts(events, said, store.settings.thresholds)
    said = said[(said["verdict"] != UNSURE) & (said["label"] != "")]
    said = said.assign(
        start_s=said["box_start_s"].fillna(said["start_s"]), end_s=said["box_end_s"].fillna(said["end_s"])
    )
    held = pd.Series(
        map(cutting.is_held_out, said["path"].map(known["fingerprint"]), said["start_s"]), said.index, bool
    )
    free = files[~_among(files["source"], test)]
    taught, view_s = (
        said[~held & said["path"].isin(free["path"])],
        view_length_s(old.manifest.geometry.window_s),
    )
    cuts = list(cutting.verdict_cuts(taught, doubts, known["duration_s"], view_s))
    if not cuts:
        raise HarkenError(f"All the verdicts of {survey} are in held-out recordings. Review some others.")
    if with_labels is None:
        channel = (
            store.settings.channel
            if isinstance(store.settings.channel, int)
            else int(said["channel"].mode()[0])
        )
        cuts += cutting.quiet_cuts(
            free, pd.concat([events, doubts]), view_s, min(len(cuts) // 2 + 5, _MOST_QUIET), channel
        )

    beside.parent.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix=".clips-", dir=beside.parent.absolute()) as taught_in,
        TemporaryDirectory(dir=taught_in) as held_in,
    ):
        labels = _joined(cutting.write_cuts(cuts, files, root, taught_in), first)
        data = replace(load_labelled(labels, audio=None, label_column=None), name=str(survey))
        if held_out is None:
            tests = cutting.judged_only(cutting.verdict_cuts(said[held], doubts, known["duration_s"], view_s))
            test = cutting.write_cuts(tests, files, root, held_in)
        test = _unheard(test, "group" if held_out is None else "path", old, data)
        about = {
            "verdicts": len(taught),
            "quiet_clips": len(cuts) - len(taught),
            "first_labels": len(first),
            "held_out": "verdicts" if held_out is None else "labels",
            "held_out_rows": len(test),
        }
        yield Round(data, old, test, about)


def _load(source: Labels | None, label_column: str | None) -> pd.DataFrame:
    if source is None:
        return pd.DataFrame(columns=["path", "label", "state", "group"])
    return without_masks(load_labels(source, label_column=label_column))


def _among(paths: pd.Series, labels: pd.DataFrame) -> pd.Series:
    if labels.empty:
        return pd.Series(False, paths.index)
    return paths.map(lambda path: Path(path).resolve()).isin(
        {Path(p).resolve() for p in labels["path"].unique()}
    )


def _doubts(events: pd.DataFrame, said: pd.DataFrame, thresholds: dict[str, float]) -> pd.DataFrame:
    """Where a call is or may be: likely events that nobody has judged, and claims that are not rejections."""
    likely = events[events["score"] >= events["label"].map(thresholds).astype(float).clip(upper=_LIKELY)]
    return pd.concat([likely[match(likely, said) < 0][KEY], said[said["verdict"] != REJECTED][KEY]])


def _joined(clips: pd.DataFrame, first: pd.DataFrame) -> pd.DataFrame:
    """One table, in which a recording and the clips cut from it are in one group."""
    if first.empty:
        return clips
    first = first.assign(
        group=first["group"].mask((first["group"] == "") & first["path"].isin(clips["group"]), first["path"])
    )
    groups = first.drop_duplicates("path").set_index("path")["group"]
    return pd.concat(
        [first, clips.assign(group=clips["group"].map(groups).fillna(clips["group"]))], ignore_index=True
    )


def _unheard(test: pd.DataFrame, column: str, old: Model, data: Labelled) -> pd.DataFrame:
    """Leave out the recordings that the old model was trained on, or that the new one will be."""
    digests = measure(test[column].unique().tolist())["digest"]
    heard = {*old.manifest.heard.split(), *data.facts["digest"].str[:HEARD_DIGITS]}
    if len(seen := digests.index[digests.str[:HEARD_DIGITS].isin(heard)]):
        notice(
            f"Warning: the comparison leaves out {count(len(seen), 'recording')} that a model is trained on."
        )
    return test[~test[column].isin(seen)]


def _scores(model: Model, held_out: pd.DataFrame, names: list[str]) -> dict[str, dict[str, float | None]]:
    """Each class's measures, where the model knows the class and they can be worked out."""
    if not set(names) & set(model.classes):
        return {}
    table = evaluate(held_out, model=model).set_index("label")
    table = table.loc[table.index.isin(names), ["examples", *_MEASURES]]
    return {
        str(name): {str(k): None if pd.isna(v) else float(v) for k, v in row.items()}
        for name, row in table.iterrows()
    }
