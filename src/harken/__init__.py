"""Harken: from a few labelled animal calls to a checked survey result.

The verbs are imported on first use, so that `import harken` and `harken --help` are quick.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from harken.errors import HarkenError, UsageError
from harken.version import __version__ as __version__

# ONNX Runtime reports on its use to its makers unless it is told not to before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from harken.model.model import Model
    from harken.workflows.cluster import cluster
    from harken.workflows.demo import demo
    from harken.workflows.distil import distil
    from harken.workflows.embed import embed
    from harken.workflows.evaluate import evaluate
    from harken.workflows.export import export
    from harken.workflows.inspect import inspect
    from harken.workflows.labels import read_labels
    from harken.workflows.merge import merge
    from harken.workflows.models import add_model, get_model, list_models
    from harken.workflows.predict import predict
    from harken.workflows.pretrain import pretrain
    from harken.workflows.report import report
    from harken.workflows.review import review
    from harken.workflows.scan import scan
    from harken.workflows.search import search
    from harken.workflows.segment import segment
    from harken.workflows.synth import synth
    from harken.workflows.train import train
    from harken.workflows.tune import tune
    from harken.workflows.vae import vae

__all__ = [
    "HarkenError",
    "Model",
    "UsageError",
    "add_model",
    "cluster",
    "demo",
    "distil",
    "embed",
    "evaluate",
    "export",
    "get_model",
    "inspect",
    "list_models",
    "merge",
    "predict",
    "pretrain",
    "read_labels",
    "report",
    "review",
    "scan",
    "search",
    "segment",
    "synth",
    "train",
    "tune",
    "vae",
]

_HOMES = {"Model": "model.model", "read_labels": "workflows.labels"} | dict.fromkeys(
    ["add_model", "get_model", "list_models"], "workflows.models"
)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'harken' has no attribute {name!r}")
    return getattr(import_module("harken." + _HOMES.get(name, f"workflows.{name}")), name)


def __dir__() -> list[str]:
    return __all__
