"""Figures of what happens to audio before a network trains on it: sound detection and augmentation."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harken.features.activity import SMOOTH_S, Detector, find_peaks, median_clipping, runs
from harken.features.band import Floats
from harken.features.mel import QUIETEST, Mel
from harken.training.recipes.preview import augmented
from harken.views.clip import Clip
from harken.views.figures import BLUE, INK, ORANGE, RULE, chart
from harken.views.page import Block

_DB = 10 / np.log(10)
_MAX_CELLS = 800, 128
_USED = {"peaks": "Training used the energy peaks.", "median": "Training used median clipping."}


def detector_blocks(recipe: Mapping[str, Any], clip: Clip, what: str) -> list[Block]:
    """Draw what the two sound detectors find in a clip, which the caption calls `what`."""
    coarse, fine = (Detector(method, clip.low_hz, clip.high_hz).front_end for method in ("peaks", "median"))
    frames = fine(clip.samples, clip.sample_rate)
    peaks = find_peaks(coarse(clip.samples, clip.sample_rate), round(SMOOTH_S / coarse.hop_s))
    marked = median_clipping(frames)
    used = _USED.get(recipe.get("segments", {}).get("detector"), "")
    if not used and not marked.signal.any():
        return []
    flags = {"peak": (peaks.active, coarse), "signal": (marked.signal, fine), "noise": (marked.noise, fine)}
    spans = [
        (name, *(clip.start_s + run * front_end.hop_s))
        for name, (active, front_end) in flags.items()
        for run in runs(active)
    ]
    data = pd.DataFrame(spans, columns=["mark", "start_s", "end_s"]).round(3)

    def draw(figure: Figure) -> None:
        sound, cells, power, bars = figure.subplots(4, sharex=True, height_ratios=[3, 3, 2.2, 1.3])
        extent = clip.start_s, clip.end_s, fine.low_hz, fine.high_hz
        _image(sound, frames, level_range(frames), extent=extent)
        cells.imshow(marked.cells.T, "Greys", vmin=0, vmax=1, origin="lower", aspect="auto", extent=extent)
        for axes, title in ((sound, "Sound"), (cells, "Cells marked by median clipping")):
            axes.set(title=title, ylabel="Hz")
            axes.yaxis.set_major_formatter("{x:,g}")
        times = clip.start_s + (np.arange(len(peaks.power)) + 0.5) * coarse.hop_s
        power.plot(
            times, _DB * np.log(peaks.power.clip(peaks.level / 1e4) / peaks.level), color=INK, linewidth=1
        )
        power.axhline(0, color=ORANGE, linewidth=1, linestyle="--")
        power.set(title="Power over the level that makes a peak", ylabel="dB")
        for row, (name, colour) in enumerate(zip(flags, (ORANGE, BLUE, RULE), strict=True)):
            own = data[data["mark"] == name]
            bars.barh(row, own["end_s"] - own["start_s"], 0.7, own["start_s"], color=colour)
        bars.set_yticks(range(len(flags)), list(flags))
        bars.set(xlabel="Time (s)", xlim=extent[:2], ylim=(2.6, -0.6))

    caption = f"The two detectors of `harken segment` at their defaults, around {what}. " + (
        used or "Training used neither."
    )
    return [chart("detectors", caption, data, draw, height_in=5)]


def augmentation_blocks(recipe: Mapping[str, Any], front_end: Mel, windows: Floats, what: str) -> list[Block]:
    """Draw the effect of each of a recipe's augmentations on the first window."""
    if "augmentation" not in recipe:
        return []
    if not (changed := augmented(recipe, front_end, windows, np.random.default_rng(0))):
        return []
    pictures = {"As recorded": windows[0]} | changed
    rows = ceil(len(pictures) / 4)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(rows, ceil(len(pictures) / rows), squeeze=False).ravel()
        for axes, (name, frames) in zip(panels, pictures.items(), strict=False):
            _image(axes, frames, level_range(windows[0]))
            axes.set_title(name, fontsize=9)
        for axes in panels:
            axes.set_axis_off()

    caption = (
        f"Each augmentation in the recipe, alone, on {what}, in the model's own bands. Training combines "
        "them, and mixes in its own audio where this picture borrows from the test audio."
    )
    data = pd.Series(recipe["augmentation"], name="value").rename_axis("setting").astype(str).reset_index()
    return [chart("augmentation", caption, data, draw, height_in=1.6 * rows)]


def level_range(frames: Floats) -> tuple[float, float]:
    """Return the limits of a colour scale: from just below the background to the peak, 60 dB at most."""
    top = float(frames.max())
    return max(float(np.quantile(frames[frames >= min(QUIETEST, top)], 0.1)), top - 60 / _DB), top


def _image(axes: Axes, frames: Floats, limits: tuple[float, float], **options: Any) -> None:
    """Draw a spectrogram, max-pooled to a size that can be seen, because noise compresses badly."""
    for axis, most in enumerate(_MAX_CELLS):
        firsts = np.unique(np.linspace(0, frames.shape[axis], most, endpoint=False).astype(int))
        frames = np.maximum.reduceat(frames, firsts, axis)
    options |= {"origin": "lower", "aspect": "auto", "interpolation": "none"}
    axes.imshow(frames.T, "magma", vmin=limits[0], vmax=limits[1], **options)
