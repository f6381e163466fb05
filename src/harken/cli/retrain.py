"""The part of `harken train` that belongs to a survey."""

from pathlib import Path
from typing import Annotated, Any

import typer

from harken.cli.common import show_table

WithLabels = Annotated[
    Path | None,
    typer.Option("--with", help="With a survey: learn from these labels as well as its verdicts."),
]
HeldOut = Annotated[
    Path | None, typer.Option(help="With a survey: compare the old and new models on these labels.")
]

_FEW = 20
_HEADINGS = {"roc_auc": "ROC AUC", "average_precision": "AP", "recall": "recall", "precision": "precision"}


def show_change(card: dict[str, Any]) -> None:
    """Print how a model that learnt from verdicts compares with the survey's own. Others print nothing."""
    if not (review := card.get("review")):
        return
    sources = [f"{review['verdicts']:,} verdicts"]
    sources += [f"{review['first_labels']:,} first labels"] * bool(review["first_labels"])
    sources += [f"{review['quiet_clips']:,} quiet clips as background"] * bool(review["quiet_clips"])
    typer.echo(f"\nLearnt from {' and '.join(sources)}.")
    before, after = review["before"], review["after"]
    if not after:
        typer.echo("No held-out call could show the change. Review more recordings, or give --held-out.")
        return

    def change(name: str, measure: str) -> str:
        pair = (scores.get(name, {}).get(measure) for scores in (before, after))
        return " -> ".join("-" if value is None else f"{value:.3f}" for value in pair)

    typer.echo(
        f"The survey's model -> the new one, on {review['held_out_rows']:,} held-out {review['held_out']} "
        "that neither was trained on:\n"
    )
    rows = [
        [name, int(own["examples"]), *(change(name, m) for m in _HEADINGS)] for name, own in after.items()
    ]
    show_table(["class", "calls", *_HEADINGS.values()], rows)
    typer.echo()
    if min(own["examples"] for own in after.values()) < _FEW:
        typer.echo(f"With under {_FEW} calls of a class, much of its change is chance.")
    if review["held_out"] == "verdicts":
        typer.echo(
            "The old model chose which sounds were reviewed, so this cannot show calls that it missed, and "
            "the uncertain queue makes it look worse than it is. For a fair test, give --held-out."
        )
