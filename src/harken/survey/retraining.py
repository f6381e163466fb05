"""Gather what a reviewed survey has to train on, and record in the new model how it compares with the old."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from harken.audio.fingerprint import fingerprint
from harken.errors import HarkenError
from harken.labels.coverage import without_masks
from harken.labels.facts import measure
from harken.labels.labelled import LabelledAudio, load_labelled
from harken.labels.read import load_labels
from harken.labels.schema import classes
from harken.labels.species import match_classes
from harken.labels.unlabelled import FINGERPRINT_DIGITS
from harken.model.manifest import HASH_DIGITS
from harken.model.model import Model
from harken.output import StrPath
from harken.progress import warn
from harken.survey.audio import audio_folder
from harken.survey.review.dataset import ReviewDataset
from harken.survey.store import SurveyStore
from harken.training.candidates import TrainingTask
from harken.training.compare import compare_on_labels, compare_on_verdicts
from harken.wording import count, some

Labels = StrPath | pd.DataFrame

_VALIDATING = "kept by the network to validate it (see refit_below in its recipe)"


@dataclass(frozen=True)
class Round:
    """What to train on, and what is needed to compare the result with the survey's own model."""

    data: LabelledAudio
    audio: Path
    """The survey's recordings."""
    old: Model
    verdicts: pd.DataFrame
    """As in `Clips`, with the short hash of the recording's audio as `source`."""
    left_out: dict[str, int]
    first_labels: int
    held_out: pd.DataFrame | None
    """The labels on which to compare, if some were given."""

    def compared(self, new: Model, task: TrainingTask, encoder: Model | None) -> Model:
        """The new model, with the account of the verdicts and the comparison in its card under `review`.

        The recordings from which its clips were cut count as heard. The card also lists those of which it
        heard only clips, and the hash of each verdict, so that the next round can tell what is new to it.
        """
        heard, sources = set(new.manifest.training_hashes.split()), set(self.verdicts["source"])
        leaked = self._seen_by(encoder if encoder and encoder.network_trained_on(sources) else None)
        if leaked.any() and "leaked" not in new.card:  # Training sees only the clips, and not their sources.
            seen = self.verdicts["source"][leaked].nunique()
            caveat = (
                f"Its encoder trained on {seen:,} of the reviewed recordings, so its scores are too high."
            )
            new = new.changed(card=new.card | {"caveats": [*new.card["caveats"], caveat], "leaked": seen})
        review = self._account(new, task) | self._comparison(new, task, encoder, leaked)
        review["heard_in_part"] = " ".join(sorted(sources - heard))
        review["verdict_hashes"] = " ".join(sorted(set(self.verdicts["hash"])))
        return new.changed(
            card=new.card | {"review": review}, training_hashes=" ".join(sorted(heard | sources))
        )

    def _account(self, new: Model, task: TrainingTask) -> dict[str, Any]:
        used, left_out = self.verdicts, self.left_out
        if new.head is None and new.evidence and not new.card.get("refitted"):
            used = used[
                ~used["path"].isin([task.recordings[number].path for number in set(new.evidence.recording)])
            ]
            if kept := self.verdicts["id"].nunique() - used["id"].nunique():
                left_out = left_out | {_VALIDATING: kept}
        return {"verdicts": used["id"].nunique(), "left_out": left_out, "first_labels": self.first_labels}

    def _comparison(
        self, new: Model, task: TrainingTask, encoder: Model | None, leaked: pd.Series
    ) -> dict[str, Any]:
        if self.held_out is not None:
            about = {"held_out": "labels", "compared": len(self.held_out), "before": {}, "after": {}}
            if self.held_out.empty:
                return about
            labelled = load_labelled(self.held_out, audio=None, label_column=None)
            sampled = _sampled(labelled.facts.index, self.old, new)
            return about | {"sampled": sampled} | compare_on_labels(self.old, new, labelled)
        seen = self._seen_by(self.old) | leaked
        verdicts = self.verdicts.assign(seen=seen)
        about = {"held_out": "verdicts", "seen": verdicts["id"][seen].nunique()}
        return about | compare_on_verdicts(self.old, new, task, encoder, verdicts)

    def _seen_by(self, model: Model | None) -> pd.Series:
        """Which verdicts are on audio that a model trained on: as verdicts, or in whole recordings."""
        if model is None:
            return pd.Series(False, self.verdicts.index)
        verdicts, review = self.verdicts, model.card.get("review", {})
        heard, hashes = set(model.manifest.training_hashes.split()), review.get("verdict_hashes", "").split()
        if hashes:
            heard -= set(review["heard_in_part"].split())
        seen = verdicts["source"].isin(heard) | verdicts["hash"].isin(hashes)
        return verdicts["path"].isin(verdicts["path"][seen])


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
    store = SurveyStore(survey)
    old = Model.load(store.model_path)
    first, test = (_load(source, label_column) for source in (with_labels, held_out))
    # The first labels may give a class of a pretrained model by its common or its scientific name alone.
    spelt = match_classes(classes(first), old.classes)
    first = first.assign(label=first["label"].replace(spelt))
    root = audio_folder(store, audio)
    dataset = ReviewDataset(store, old, root, classes(first), test["path"].unique().tolist())
    if not dataset.classes:
        raise HarkenError(
            f"{survey} has no confirmed call to learn from. Confirm some, or add labels with `with_labels`."
        )

    beside.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".clips-", dir=beside.parent.resolve()) as folder:
        clips = dataset.write(Path(folder, "clips"))
        labels = _joined(clips.labels, first)
        if clips.verdicts.empty or not classes(labels):
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in clips.left_out.items())
            raise HarkenError(
                f"{survey} has too few verdicts that can be used, since it has {reasons}. "
                "Confirm calls in other recordings."
            )
        if dropped := sorted(set(old.classes) - set(classes(labels))):
            warn(f"the new model will not know {some(dropped)}. Confirm some of each, or give `with_labels`.")
        data = replace(load_labelled(labels, audio=None, label_column=None), name=str(survey))
        recordings = clips.verdicts["recording"]
        verdicts = clips.verdicts.assign(source=recordings.map(_hashes(recordings)))
        heard = {
            *old.manifest.training_hashes.split(),
            *data.facts["digest"].str[:HASH_DIGITS],
            *verdicts["source"],
        }
        unheard = None if held_out is None else _unheard(test, heard)
        yield Round(data, root, old, verdicts, clips.left_out, len(first), unheard)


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
    """The short hash of each recording, as a manifest has it."""
    return measure(paths.unique().tolist())["digest"].str[:HASH_DIGITS]


def _sampled(paths: Iterable[str], *models: Model) -> int:
    """How many of these recordings were in the unlabelled audio of any of the models."""
    known = {short for model in models for short in model.card.get("unlabelled_heard", "").split()}
    return sum(fingerprint(path)[:FINGERPRINT_DIGITS] in known for path in paths)


def _unheard(test: pd.DataFrame, heard: set[str]) -> pd.DataFrame:
    """Leave out the recordings that the old model was trained on, or that the new one will be."""
    hashes = _hashes(test["path"])
    if len(seen := hashes.index[hashes.isin(heard)]):
        warn(f"the comparison leaves out {count(len(seen), 'recording')} that a model is trained on.")
    return test[~test["path"].isin(seen)]
