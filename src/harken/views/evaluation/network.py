"""Figures of a network's filters, and of its activations for one call that it recognises well."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harken.evaluation.layers import Layer, layers
from harken.evaluation.metrics.trials import YES
from harken.evaluation.results import Study
from harken.features.band import Floats
from harken.features.mel import Mel
from harken.features.windows import cut_windows
from harken.views.clip import Clip
from harken.views.evaluation.inputs import augmentation_blocks, detector_blocks, level_range
from harken.views.evaluation.mistakes import excerpt
from harken.views.figures import MUTED, RULE, WIDTH_IN, chart
from harken.views.page import Block

_MAPS, _MAX_LAYERS, _MAX_FILTERS = 8, 40, 256
_EXAMPLES = 4


def network_blocks(study: Study) -> list[Block]:
    own = study.own
    examples, front_end = own.assessment.examples, own.model.manifest.geometry.front_end
    # A network that takes a waveform was trained outside Harken, and these figures do not apply to it.
    if not isinstance(front_end, Mel):
        return []
    logits = np.where(examples.truth == YES, examples.logits, -np.inf)
    if logits.max(initial=-np.inf) == -np.inf:
        return []
    label = int(logits.max(axis=0).argmax())
    best = np.resize(np.argsort(-logits[:, label])[: np.sum(logits[:, label] > -np.inf)], _EXAMPLES)
    places = [(own.recordings[examples.recording[at]], float(own.peak_s[at, label])) for at in best]
    clips = [
        excerpt(study, recording.path, recording.channel, peak_s, windows=1) for recording, peak_s in places
    ]
    windows = np.stack([_window(study, clip) for clip in clips])
    what = f"the best-scored example of {own.classes[label]}"
    recipe, (recording, peak_s) = own.model.card.get("recipe") or {}, places[0]
    blocks = detector_blocks(
        recipe, excerpt(study, recording.path, recording.channel, peak_s, windows=4), what
    )
    blocks += augmentation_blocks(recipe, front_end, windows, what)
    if found := layers(own.model, windows[0]):
        blocks += [*_filters(found), _activations(found, windows[0], what)]
    return blocks


def _window(study: Study, clip: Clip) -> Floats:
    geometry = study.own.model.manifest.geometry
    frames = geometry.front_end.stream([clip.samples[None]], clip.sample_rate)
    cut = cut_windows(frames, geometry.window_frames, geometry.step_frames, geometry.front_end.silence)
    return np.asarray(next(cut)[1][0, 0])


def _filters(found: Sequence[Layer]) -> list[Block]:
    """Draw the filters of the first layer whose kernels have more than two cells."""
    number = next((at for at, layer in enumerate(found) if layer.filters[0, 0].size > 2), None)
    if number is None:
        return []
    count, inputs, height, width = found[number].filters.shape
    filters = found[number].filters[:_MAX_FILTERS]
    patches = filters[np.arange(len(filters)), np.square(filters).sum(axis=(2, 3)).argmax(axis=1)]
    columns = 32 if count > 64 else 16
    rows = ceil(len(patches) / columns)
    # Enlarging the cells keeps the gaps between filters thin.
    tiles = (patches / np.abs(patches).max(axis=(1, 2), keepdims=True).clip(1e-12)).repeat(4, 1).repeat(4, 2)
    tiles = np.pad(tiles, ((0, rows * columns - len(tiles)), (1, 1), (1, 1)), constant_values=np.nan)
    mosaic = np.block([list(row) for row in tiles[:, ::-1].reshape(rows, columns, *tiles.shape[1:])])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.imshow(
            mosaic, colormaps["RdBu_r"].with_extremes(bad=RULE), vmin=-1, vmax=1, interpolation="none"
        )
        axes.set_axis_off()

    caption = (
        f"The {height} × {width} filters of convolution {number + 1}"
        + f", {len(patches)} of {count:,}" * (len(patches) < count)
        + f", each on the strongest of its {inputs} inputs" * (inputs > 1)
        + ". Time runs to the right. Red is positive and blue negative, on each filter's own scale."
    )
    data = pd.DataFrame(patches.reshape(len(patches), -1)).add_prefix("weight_").round(5)
    height_in = min(6, 0.1 + WIDTH_IN * mosaic.shape[0] / mosaic.shape[1])
    return [chart("filters", caption, data, draw, height_in=height_in)]


def _activations(found: Sequence[Layer], window: Floats, what: str) -> Block:
    numbers = np.unique(np.linspace(0, len(found) - 1, _MAX_LAYERS).round().astype(int))
    row_in = 0.62 if len(numbers) <= 12 else 0.42

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        _tile(axes, window.T.clip(*level_range(window)), 0, 0)
        for column, image in enumerate(found[0].inputs[: _MAPS - 1], 1):
            _tile(axes, image, 0, column)
        for row, number in enumerate(numbers, 1):
            maps = found[number].maps
            for column, index in enumerate(np.argsort(-maps.std(axis=(1, 2)))[:_MAPS]):
                _tile(axes, maps[index], row, column)
        shapes = ["{} × {} × {}".format(*found[number].maps.shape) for number in numbers]
        names = [
            "Input",
            *(f"Layer {at + 1}\n{shape}" for at, shape in zip(numbers, shapes, strict=True)),
        ]
        axes.set_yticks(np.arange(len(names)) + 0.46, names, fontsize=8.5, color=MUTED)
        axes.set(xlim=(0, _MAPS), ylim=(len(names), 0), xticks=[])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    caption = (
        f"Activations for {what}. First the spectrogram and the images that the network makes of it, then "
        f"the {_MAPS} most varied maps of each convolution. Time runs to the right. "
        "Sizes are maps × rows × columns."
    ) + f" {len(numbers)} of {len(found)} layers are drawn." * (len(numbers) < len(found))
    rows = [(at, *layer.maps.shape, np.mean(layer.maps > 0)) for at, layer in enumerate(found, 1)]
    data = pd.DataFrame(rows, columns=["layer", "maps", "rows", "columns", "share_active"])
    return chart("activations", caption, data, draw, height_in=row_in * (len(numbers) + 1))


def _tile(axes: Axes, values: Floats, row: int, column: int) -> None:
    extent = column, column + 0.96, row, row + 0.92
    axes.imshow(values[::-1], "magma", aspect="auto", origin="lower", interpolation="none", extent=extent)
