"""List, fetch and add pretrained models."""

from pathlib import Path

import pandas as pd

from harken.errors import HarkenError
from harken.labels.species import read_names
from harken.model.model import Model
from harken.model.pretrained import registry
from harken.output import StrPath


def list_models() -> pd.DataFrame:
    """A row for each name: `name, status, classes, megabytes, licence`. Nothing is fetched."""
    rows = {
        name: ("not fetched", None, source.megabytes, source.licence)
        for name, source in registry.SOURCES.items()
    }
    for name, path in registry.stored_models().items():
        megabytes = round(path.stat().st_size / 1e6)
        try:
            model = Model.load(path)
        except HarkenError:
            rows[name] = ("damaged", None, megabytes, "")
        else:
            rows[name] = ("here", len(model.classes), megabytes, model.card.get("licence", ""))  # type: ignore[assignment]
    columns = ["name", "status", "classes", "megabytes", "licence"]
    return pd.DataFrame([(name, *row) for name, row in rows.items()], columns=columns).astype(
        {"classes": "Int64"}
    )


def get_model(name: str) -> Model:
    """A pretrained model by its name. It is fetched and checked on first use, and then kept."""
    return registry.get(name)


def add_model(
    file: StrPath,
    *,
    name: str,
    labels: StrPath | None = None,
    sample_rate: int | None = None,
    window_s: float | None = None,
    features: str | None = None,
    logits: str | None = None,
    peak: float | None = None,
    licence: str | None = None,
    overwrite: bool = False,
) -> Model:
    """Keep a model under a name: BirdNET's .tflite, an ONNX file, ResNet-18's weights or a Harken model.

    With `labels`, one class a line, its own classifier can scan. Otherwise it serves as an encoder.
    An ONNX file other than Perch needs its `sample_rate`, and whatever else it does not say itself.
    """
    from harken.model.pretrained.convert import convert
    from harken.model.pretrained.described import Description

    name = registry.tidy_name(name)
    place = registry.place_for(name, overwrite=overwrite)
    described = Description(sample_rate, window_s, features, logits, peak)
    model = convert(Path(file), described, None if labels is None else read_names(Path(labels)))
    stated = licence or model.card.get("licence") or f"Not stated: see the source of {Path(file).name}"
    return registry.keep(model.changed(card=model.card | {"licence": stated}), name, place)
