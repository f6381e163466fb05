"""Print a model's scores, as `train` and `evaluate` both do."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import typer

from harken.cli.common import show_table

MEASURES = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "average_precision": "average precision"}
_COLUMNS = {
    "examples": ("examples", ",.0f"),
    "threshold": ("threshold", ".3f"),
    "recall": ("recall", ".2f"),
    "precision": ("precision", ".2f"),
    "prevalence": ("at prevalence", ".1%"),
    "false_alarms_per_hour": ("false alarms/h", ".1f"),
}


def show_overall(scores: Mapping[str, Mapping[str, float]]) -> None:
    """The overall scores beside a constant guess."""
    cells = "{value:.3f}", "{low:.3f} to {high:.3f}", "{guess:.3f}"
    show_table(
        ["", "score", "95% interval", "always guessing the commonest class"],
        ([MEASURES[name], *(text.format_map(score) for text in cells)] for name, score in scores.items()),
    )


def show_scores(scores: Mapping[str, Mapping[str, float]], classes: Sequence[Mapping[Any, Any]]) -> None:
    """The overall scores, then what each class's threshold achieves."""
    if scores:
        show_overall(scores)
        typer.echo()
    show_table(
        ["class", *(title for title, _ in _COLUMNS.values())],
        ([row["label"], *(cell(row[key], style) for key, (_, style) in _COLUMNS.items())] for row in classes),
    )


def cell(value: float | None, style: str) -> str:
    return "-" if value is None or isnan(value) else format(value, style)
