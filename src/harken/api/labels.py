"""Read, curate and save labels."""

from collections.abc import Mapping, Sequence

import pandas as pd

from harken.labels.curate import curate
from harken.labels.kinds import Kinds, as_kinds
from harken.labels.read import load_labels
from harken.labels.schema import NoLabelColumn
from harken.labels.write import write_labels
from harken.output import StrPath
from harken.tables.write import check_table_output


def read_labels(
    labels: StrPath | pd.DataFrame,
    *,
    audio: StrPath | None = None,
    label_column: str | None = None,
    out: StrPath | None = None,
    keep: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    call_types: Mapping[str, str | Sequence[str]] | None = None,
    kinds: Kinds | None = None,
    min_quality: str | float | None = None,
    min_snr_db: float | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Read annotations in any format into the labels table, and save it to `out` if that is given.

    `keep` and `drop` are words to look for in titles, descriptions and tags. `call_types` maps each type
    to its keywords. `min_quality` is a grade from A to E, or a rating. What was assumed or left out is
    listed in the result's `attrs["notes"]`.
    """
    target = None if out is None else check_table_output(out, overwrite=overwrite)
    try:
        table = load_labels(labels, audio=audio, label_column=label_column)
    except NoLabelColumn:
        if not call_types:
            raise
        table = load_labels(labels, audio=audio, label_column="")  # the call types are the labels
    table = curate(
        table,
        keep=_words(keep),
        drop=_words(drop),
        call_types={name: _words(words) for name, words in (call_types or {}).items()},
        min_quality=min_quality,
        min_snr_db=min_snr_db,
    )
    table = table if kinds is None else as_kinds(table, kinds)
    if target:
        write_labels(table, target)
    return table


def _words(words: str | Sequence[str]) -> list[str]:
    return [
        word.strip() for text in ([words] if isinstance(words, str) else words) for word in text.split(",")
    ]
