"""How recordings, models and surveys show themselves in a notebook."""

from collections.abc import Mapping
from html import escape
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from harken.views.clip import Clip
from harken.views.page import data_url

_SIZE_INCHES = 10, 3.2
_PIXELS = 1000, 300
_BOX_COLOUR = "#7fe3ff"
_MOST_ROWS = 20


def summary_html(title: str, facts: Mapping[str, object], table: pd.DataFrame | None = None) -> str:
    """A title, the facts that are not empty, and the first rows of a table. All text is escaped."""
    listed = "".join(
        f"<b>{escape(name)}:</b> {escape(str(fact))}<br>" for name, fact in facts.items() if fact
    )
    html = f"<h4>{escape(title)}</h4><p>{listed}</p>"
    if table is not None and len(table):
        html += table.head(_MOST_ROWS).to_html(index=False, na_rep="", float_format="{:.3g}".format)
        html += f"<p>and {len(table) - _MOST_ROWS:,} more</p>" * (len(table) > _MOST_ROWS)
    return html


def recording_html(title: str, facts: Mapping[str, object], clip: Clip) -> str:
    """A summary, a spectrogram and a player."""
    figure = Figure(_SIZE_INCHES, layout="constrained")
    draw_clip(figure.subplots(), clip, None)
    figure.savefig(picture := BytesIO(), format="jpeg", dpi=90)
    if clip.speed != 1:
        facts = {**facts, "Played at": f"{clip.speed:g} times its speed, to be audible"}
    return (
        f"{summary_html(title, facts)}"
        f'<img alt="Spectrogram" src="{data_url(picture.getvalue(), "image/jpeg")}"><br>'
        f'<audio controls src="{data_url(clip.sound("MP3"), "audio/mpeg")}"></audio>'
    )


def new_axes() -> Axes:
    """The axes of a new figure that pyplot manages, so that a notebook shows it."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=_SIZE_INCHES, layout="constrained").add_subplot()


def rows_about(path: str, table: pd.DataFrame) -> pd.DataFrame:
    """Choose a file's rows from a table of several.

    Harken's results know the folder of their paths. Any other relative path must be an ending of the file's.
    """
    if "path" not in table or not path:
        return table
    root, file = table.attrs.get("audio", ""), Path(path).resolve()
    own = [name for name in table["path"].unique() if Path(root, name).resolve() == file]
    if own or root:
        return table[table["path"].isin(own)]
    parts = Path(path).absolute().parts
    endings = {Path(*parts[first:]): first for first in range(len(parts))}
    depth = table["path"].map({name: endings.get(Path(name)) for name in table["path"].unique()})
    return table.take(np.flatnonzero(depth == depth.min()))


def draw_clip(ax: Axes, clip: Clip, boxes: pd.DataFrame | None) -> Axes:
    """Draw a spectrogram, and a labelled box for each row. A row without a band spans the whole height."""
    extent = clip.start_s, clip.end_s, clip.low_hz, clip.high_hz
    ax.imshow(clip.levels(*_PIXELS), "magma", aspect="auto", extent=extent, vmin=0, vmax=1)
    if boxes is not None:
        shown = boxes[(boxes["end_s"] > clip.start_s) & (boxes["start_s"] < clip.end_s)]
        shown = shown.reindex(columns=["start_s", "end_s", "low_hz", "high_hz", "label"])
        shown = shown.fillna({"low_hz": clip.low_hz, "high_hz": clip.high_hz, "label": ""})
        for start_s, end_s, low_hz, high_hz, label in shown.itertuples(index=False):
            size = end_s - start_s, high_hz - low_hz
            ax.add_patch(Rectangle((start_s, low_hz), *size, fill=False, edgecolor=_BOX_COLOUR))
            corner = (
                max(start_s, clip.start_s),
                min(high_hz, clip.high_hz - (clip.high_hz - clip.low_hz) / 12),
            )
            ax.text(*corner, label, color=_BOX_COLOUR, va="bottom", size=8, clip_on=True, parse_math=False)
    ax.set(xlim=extent[:2], ylim=extent[2:], xlabel="Time (s)", ylabel="Frequency (Hz)")
    return ax
