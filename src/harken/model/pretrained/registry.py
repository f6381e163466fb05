"""The registry of pretrained models by name: those that Harken can download, and those that a user added."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harken.errors import HarkenError, UsageError
from harken.model.model import Model
from harken.model.pretrained.download import RESNET18, HubFile, WebFile, home
from harken.output import StrPath, check_output
from harken.progress import notice


class Source(NamedTuple):
    """Where a pretrained model is downloaded from, with its size and licence."""

    file: HubFile | WebFile
    megabytes: int
    licence: str


SOURCES = {
    "perch-2.0": Source(
        HubFile(
            "justinchuby/Perch-onnx",
            "perch_v2.onnx",
            "da88bf8c37c0b3068fc706fe509f633b9fbd28c1",
            "bf0c8467a924cb074663970ca4a0ab1e143602121930209657d0dff5d5cefa1f",
        ),
        409,
        "Apache-2.0",
    ),
    "birdnet-2.4": Source(
        WebFile(
            "https://zenodo.org/records/15050749/files/BirdNET_v2.4_tflite.zip",
            "md5:c13f7fd28a5f7a3b092cd993087f93f7",
        ),
        77,
        "CC BY-NC-SA 4.0",
    ),
    "resnet18": Source(RESNET18, 47, "Apache-2.0"),
}
_ALIASES = {"perch": "perch-2.0", "birdnet": "birdnet-2.4", "resnet-18": "resnet18"}
_NAME = re.compile(r"[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?")


def canonical_name(name: StrPath) -> str:
    """Return the canonical form of a model's name, resolving aliases."""
    text = str(name).strip().lower()
    return _ALIASES.get(text, text)


def stored_models() -> dict[str, Path]:
    """Return the path of each model that is already stored, by name."""
    return {path.stem: path for path in sorted((home() / "models").glob("*.harken"))}


def open_model(source: StrPath | Model) -> Model:
    """Open a model file, or a pretrained model by name, which is downloaded on first use.

    Given a survey's folder, open the survey's model and flag it `keep_windows`. A new head must use the same
    windows if it is to score the survey's stored embeddings.
    """
    if not isinstance(source, Model) and (inside := Path(source, "model.harken")).is_file():
        model = replace(Model.load(inside), name=str(source))
        return model.changed(card={"shift": 1.0} | model.card | {"keep_windows": True})
    if isinstance(source, Model) or Path(source).is_file():
        return Model.load(source)
    name = canonical_name(source)
    if name in SOURCES or name in stored_models():
        return get(name)
    if _NAME.fullmatch(name) and not name.endswith(".harken"):
        raise HarkenError(f"{source} is neither a model file nor one of: {_known_names()}. Check the name.")
    return Model.load(source)


def get(name: str) -> Model:
    """Return a model by name, downloading and converting it first if it is not stored yet."""
    name = canonical_name(name)
    if path := stored_models().get(name):
        try:
            return replace(Model.load(path), name=name)
        except HarkenError as error:
            raise HarkenError(f"{path} cannot be opened. Delete it, and get or add {name} again.") from error
    if name not in SOURCES:
        raise UsageError(f"No model is named {name}. The names are: {_known_names()}.")
    from harken.model.pretrained.convert import convert
    from harken.model.pretrained.described import Description

    source = SOURCES[name]
    notice(f"{name} is a download of {source.megabytes} MB, under the licence {source.licence}.")
    downloaded = source.file.fetch()
    model = keep(convert(downloaded, Description(), None), name, storage_path(name, overwrite=True))
    if source.file != RESNET18:  # Recipes fine-tune those weights.
        downloaded.unlink(missing_ok=True)
    return model


def with_own_classes(model: Model) -> Model:
    """Replace a model's head with the whole published classifier of its encoder.

    The model is returned unchanged if that encoder is not stored on this computer, or has no classifier.
    """
    encoding, name = model.manifest.encoding, model.card.get("encoder")
    if not (encoding and encoding.origin) or model.name == name or name not in stored_models():
        return model
    if (published := get(name)).network_identity != model.network_identity or published.head is None:
        return model
    changes = {
        "classes": published.manifest.classes,
        "encoding": encoding.model_copy(update={"head": "plain"}),
    }
    return replace(
        model.changed(**changes, training_hashes=model.network_training_hashes),
        head=published.head,
        evidence=None,
    )


def storage_path(name: str, *, overwrite: bool) -> Path:
    """Check a new model's name, and return the path at which to store it."""
    if not _NAME.fullmatch(name) or name.endswith(".harken") or name == "compact":
        raise UsageError(f"A model cannot be named {name!r}. Use letters, digits and dashes, as in frogs-2.")
    return check_output(home() / "models" / f"{name}.harken", overwrite=overwrite)


def keep(model: Model, name: str, place: Path) -> Model:
    """Store a model under a name, at the path from `storage_path`."""
    model = replace(model.changed(card={"encoder": name} | model.card), name=name)
    model.save(place)
    return model


def _known_names() -> str:
    return ", ".join({**SOURCES, **stored_models()})
