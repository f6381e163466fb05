"""The options that verbs share, each declared once.

The command line's flags, the Python keywords, their help, and the key of a scan's journal all come from
here. To add an option, declare it in its group, and read it where it is used. This module imports nothing
heavy, so that `harken --help` is quick.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from harken.keywords import Option, members
from harken.output import StrPath

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

type Table = StrPath | pd.DataFrame
type Names = StrPath | Iterable[str]
type Thresholds = float | Mapping[str, float]
type ModelSource = Any  # A path, a name or a `Model`, which this layer may not import
type RecipeSource = StrPath | Mapping[str, Any]
type Scheduler = StrPath | Client

TABLES = "detections", "species", "files", "history", "verdicts", "scores"
TABLE_FORMATS = "csv", "parquet"
ANNOTATION_FORMATS = "raven", "audacity", "kaleidoscope"

Seed = Annotated[int, Option("The same seed gives the same result on the same computer.", 0)]
Overwrite = Annotated[bool, Option("Replace the output if it exists.", False)]
Classes = Annotated[
    Names | None,
    Option("Only these classes: names with commas, or a file of names.", cli_type=str, metavar="LIST"),
]
Label = Annotated[
    str | Sequence[str] | None,
    Option("Only this class, or these.", cli_type=list[str], cli_help="May be repeated.", metavar="CLASS"),
]
Shift = Annotated[
    float | None, Option("Play audio to the encoder this many times faster. The default suits the data.")
]
Channel = Annotated[
    int | str | None,
    Option(
        "A number from 1, each or mix. The default, best, listens to all and reports a call once.",
        cli_type=str,
        scoring=True,
    ),
]
Workers = Annotated[int | None, Option("How many cores to use. The default is all of them.")]
Device = Annotated[str, Option("cpu, cuda, or auto for a CUDA GPU if there is one.", "auto")]
UsePriors = Annotated[bool, Option("Use the model's priors, if it has any.", True)]
LabelledAudio = Annotated[
    StrPath | None, Option("Where the labelled audio is, if not where the table says.", cli_type=Path)
]
MovedAudio = Annotated[StrPath | None, Option("Where the recordings are, if they have moved.", cli_type=Path)]
LabelColumn = Annotated[str | None, Option("The column that holds the labels.")]
Kinds = Annotated[
    Table | Mapping[str, str] | None,
    Option("A table of label and kind, such as owl and biological, to group classes by.", cli_type=Path),
]
Occasion = Annotated[
    str | None,
    Option("The period of a history: 1d (the default), 7d or other days, or night (noon to noon)."),
]


class SiteOptions(TypedDict, total=False):
    """Where and when recordings were made, for files that do not say."""

    clock_zone: Annotated[
        str | None, Option("The zone of recorder times that state none, such as UTC or UTC-5.")
    ]
    timezone: Annotated[str | None, Option("The sites' local zone, such as America/Costa_Rica.")]
    sites: Annotated[Table | None, Option("A table of sites, with their places and zones.", cli_type=Path)]


class GoalOptions(TypedDict, total=False):
    """What thresholds should achieve. At most one may be given."""

    false_alarms: Annotated[
        float | None, Option("Set thresholds to allow this many an hour. Training's default is 10.")
    ]
    precision: Annotated[float | None, Option("Set thresholds for this precision (common species).")]
    recall: Annotated[float | None, Option("Set thresholds for this recall (rare species).")]


class ThresholdOptions(GoalOptions, total=False):
    """Thresholds to use in place of the model's: as numbers, or by a goal."""

    threshold: Annotated[
        Thresholds | None,
        Option(
            "A score from 0 to 1: one for every class, or one for each of some classes.",
            cli_type=list[str],
            cli_help="May be repeated.",
            metavar="[CLASS=]P",
        ),
    ]


class DetectOptions(SiteOptions, ThresholdOptions, total=False):
    """How calls are detected, with or without a survey."""

    classes: Classes
    channel: Channel
    device: Device


class ScanOptions(DetectOptions, total=False):
    """How a survey is scanned."""

    confirm: Annotated[
        ModelSource | None,
        Option(
            "Only screen with `model`, and let this slower model score what passes.",
            cli_type=str,
            metavar="TEACHER",
        ),
    ]
    embeddings: Annotated[bool, Option("Also store embeddings, to search, cluster and score again.", False)]
    shift: Shift
    window_s: Annotated[float | None, Option("With `embeddings`, the seconds in a window.")]
    workers: Workers
    shard: Annotated[
        str | None, Option("Scan only this share of the files, such as 3/8 in a job array.", metavar="I/N")
    ]
    scheduler: Annotated[
        Scheduler | None,
        Option(
            "Scan on this Dask cluster: its scheduler's address or file.", cli_type=str, metavar="ADDRESS"
        ),
    ]


SCORING_OPTIONS = {name: option.default for name, option in members(ScanOptions).items() if option.scoring}
"""The default of each scan option that changes a file's scores."""


class BandOptions(TypedDict, total=False):
    """What a new model listens to. The defaults suit the data."""

    sample_rate: Annotated[int | None, Option("Listen only to what a recorder at this rate would capture.")]
    low_hz: Annotated[float | None, Option("The bottom of the band to listen to.")]
    high_hz: Annotated[float | None, Option("The top of the band to listen to.")]
    window_s: Annotated[float | None, Option("The seconds of audio that the network takes at once.")]


class TrainingOptions(GoalOptions, BandOptions, total=False):
    """How a detector is trained."""

    unlabelled: Annotated[
        StrPath | Iterable[StrPath] | None,
        Option(
            "The survey's audio, which may hold calls. A sample supplies backgrounds and sets thresholds.",
            cli_type=Path,
            metavar="AUDIO",
        ),
    ]
    recipe: Annotated[
        RecipeSource | None,
        Option("Train a network from nothing: a recipe's name, or a TOML file.", cli_type=str),
    ]
    encoder: Annotated[
        ModelSource | None,
        Option("Fit a head on this model: a name from `harken models`, or a file.", cli_type=str),
    ]
    budget_minutes: Annotated[
        float,
        Option(
            "With neither `recipe` nor `encoder`, compare candidates for this long.", 10, metavar="MINUTES"
        ),
    ]
    classes: Classes
    cv: Annotated[bool, Option("Also cross-validate, on the fold column if there is one.", False)]
    seed: Seed
    shift: Shift
    steps: Annotated[int | None, Option("Train a network for this many batches.")]
    priors: Annotated[
        str,
        Option(
            "auto keeps the priors that help in cross-validation. "
            "Or none, all, or some of elevation,location,season,hour,habitat.",
            "auto",
        ),
    ]
    metadata: Annotated[Table | None, Option("A table of records to learn priors from.", cli_type=Path)]
    with_labels: Annotated[
        Table | None, Option("With a survey: learn from these labels as well as its verdicts.", cli_type=Path)
    ]
    held_out: Annotated[
        Table | None, Option("With a survey: compare the old and new models on these labels.", cli_type=Path)
    ]
    audio: LabelledAudio
    label_column: LabelColumn
    kinds: Kinds
    results: Annotated[StrPath | None, Option("Add this run's scores and settings to a CSV.", cli_type=Path)]


class ResultOptions(SiteOptions, ThresholdOptions, total=False):
    """Which of a survey's detections count."""

    label: Label
    verified: Annotated[bool, Option("Count only detections that were confirmed in review.", False)]


class HistoryOptions(ResultOptions, total=False):
    """The layout of a detection history."""

    occasion: Occasion
    wide: Annotated[bool, Option("Give a history one column for each occasion, for R's unmarked.", False)]
    start: Annotated[str | date | None, Option("The first day of a history.", cli_type=str, metavar="DATE")]
    end: Annotated[str | date | None, Option("The last day of a history.", cli_type=str, metavar="DATE")]
    min_effort_s: Annotated[
        float | None,
        Option("Leave an occasion empty if it has less live audio. The default is 1 s.", metavar="SECONDS"),
    ]


Best = Annotated[int | None, Option("Cut only this many clips of each class, the highest scores first.")]


class ExportOptions(HistoryOptions, total=False):
    """Everything that some export takes."""

    best: Best
    audio: MovedAudio


class ReportOptions(ResultOptions, total=False):
    """What a report shows."""

    title: Annotated[str | None, Option("The report's heading.")]
    kinds: Kinds
    occasion: Occasion
    audio: MovedAudio
