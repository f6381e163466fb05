"""The tasks and detectors on which boxes are measured."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import harken
from harken.labels.schema import BOX
from harken.model.model import Model
from harken.workflows.detectors import open_detector

BIRDNET = "birdnet-2.4"


@dataclass(frozen=True)
class Task:
    """`classes` gives BirdNET's name for each label, if it has one. Models learn `labelled` files of each."""

    folder: str
    classes: dict[str, str]
    labelled: int = 2
    shift: float | None = 1
    elsewhere: str = "soundscapes/forest-day"
    kinds: tuple[str, ...] = ("head", "birdnet", "compact")

    def split(self, data: Path) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        """Labels to train on, the calls in the other recordings, and the recordings to scan."""
        calls = pd.read_csv(data / self.folder / "events.csv")
        calls = calls.assign(label=calls.get("species", calls["label"])).reindex(
            columns=["path", *BOX, "label"]
        )
        calls = calls[calls["label"].isin(list(self.classes))]
        calls["path"] = [str(data / self.folder / path) for path in calls["path"]]
        files, rng = sorted(map(str, (data / self.folder / "audio").iterdir())), np.random.default_rng(0)
        with_calls = [
            rng.permutation(own.unique())[: self.labelled] for _, own in calls.groupby("label")["path"]
        ]
        without = rng.permutation(sorted(set(files) - set(calls["path"])))[: self.labelled]
        taught = calls["path"].isin(np.concatenate(with_calls))
        labels = pd.concat([calls[taught], pd.DataFrame({"path": without.tolist(), "label": ""})])
        others = sorted(map(str, (data / self.elsewhere / "audio").iterdir())) if self.elsewhere else []
        return labels, calls[~taught], sorted(set(files) - set(labels["path"])) + others

    def detector(self, kind: str, labels: pd.DataFrame, path: Path) -> Model:
        if kind == "birdnet":
            return open_detector(BIRDNET, list(self.classes.values()))
        if not path.exists():
            head = {"encoder": BIRDNET, "shift": self.shift}
            harken.train(
                labels, out=path, **(head if kind == "head" else {"recipe": "compact", "steps": 300})
            )
        return Model.load(path)


def _own_names(*names: str) -> dict[str, str]:
    return {name: name for name in names}


TUNING = {
    "boobook": Task("soundscapes/boobook", {"Southern Boobook": "Ninox boobook"}),
    "mallard-tit": Task("soundscapes/night-birds", _own_names("Anas platyrhynchos", "Parus major"), 4, 1, ""),
    "whale": Task("whale-long", {"upcall": ""}, shift=None, elsewhere="", kinds=("head", "compact")),
}
HELD_OUT = {
    "pitta": Task("soundscapes/pitta", {"Noisy Pitta": "Pitta versicolor"}),
    "curlew-owl": Task(
        "soundscapes/night-birds", _own_names("Burhinus oedicnemus", "Athene noctua"), 3, 1, ""
    ),
    "birds": Task(
        "birds",
        _own_names("Carduelis carduelis", "Parus major", "Cyanistes caeruleus"),
        0,
        1,
        "",
        ("birdnet",),
    ),
    "elephant": Task("soundscapes/elephant", {"rumble": ""}, shift=None, elsewhere="", kinds=("head",)),
}
