"""A quick screen: tiny networks that tell from a window's outline whether the model might detect a call."""

import json
from dataclasses import dataclass, field
from math import log
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.features.band import Floats
from harken.inference.findings import SAMPLED
from harken.inference.quick.outline import BANDS
from harken.output import StrPath, atomic

PATCH_FRAMES = 9

_STRIDE = 3
_NEAREST_CHANCE = 0.3
_STEP_FALLOFFS = 0.5

MOST_STEPS = int(log(_NEAREST_CHANCE / SAMPLED) / _STEP_FALLOFFS)
"""How far a screen's level can be lowered. Further down, a window's chance no longer tells its margin."""


def patches_of(outlines: Floats) -> Floats:
    """Cut [window, frame, band] outlines into [window, patch, cell] stretches of a few frames."""
    cells = outlines.reshape(len(outlines), -1).astype(np.float32, copy=False)
    return np.ascontiguousarray(sliding_window_view(cells, PATCH_FRAMES * BANDS, 1)[:, :: _STRIDE * BANDS])


class Filters(NamedTuple):
    """A bank of filters over time, and a linear classifier on each filter's highest and mean response."""

    kernels: Floats
    offsets: Floats
    weights: Floats
    bias: Floats

    def responses(self, patches: Floats) -> Floats:
        flat = patches.reshape(-1, patches.shape[2]) @ self.kernels + self.offsets
        return np.asarray(np.maximum(flat, 0).reshape(*patches.shape[:2], -1))

    @staticmethod
    def pooled(responses: Floats) -> Floats:
        return np.hstack([responses.max(axis=1), responses.mean(axis=1)])

    def __call__(self, patches: Floats) -> Floats:
        """Return [window, class] logits."""
        return np.asarray(self.pooled(self.responses(patches)) @ self.weights + self.bias)


@dataclass(frozen=True)
class QuickScreen:
    """Passes a window if the mean of its `banks` reaches 0 for any class."""

    banks: list[Filters] = field(repr=False)
    name: str
    thresholds: dict[str, float]
    """The model's thresholds for which it was made. It would lose more of the detections at lower ones."""
    likely: list[float]
    """For each class, the model's logit from which a window's neighbours are scored too."""
    falloff: float
    """How far below 0 a window lies when its chance of being sampled has fallen by a factor of e."""
    most_scored: float
    """The share of windows that the model may score before the screen saves too little time."""
    steps_down: list[int] = field(default_factory=lambda: [0])
    """By how many steps the level is lowered, for each scan that has used the screen."""

    @property
    def lowered(self) -> float:
        """What the present scan adds to every margin."""
        return self.steps_down[-1] * _STEP_FALLOFFS * self.falloff

    def step_to_pass(self, chance: float) -> int:
        """Return the first step at which a window would pass that is now sampled with this chance."""
        return self.steps_down[-1] + int(log(_NEAREST_CHANCE / chance) / _STEP_FALLOFFS) + 1

    def stamp(self, nearest_chance: float) -> str:
        """Return what to store with a file's result, given the highest chance of a window that was held back.

        It names the screen, the scan, and the last step down to which no further window would pass.
        """
        last_step = min(self.step_to_pass(nearest_chance or SAMPLED) - 1, MOST_STEPS)
        return f"{self.name}/{len(self.steps_down)}/{last_step}"

    def standing_stamps(self, *, last_scan: bool = False) -> list[str]:
        """List the stamps of the results that need no more windows scored."""
        return [
            f"{self.name}/{scan}/{last_step}"
            for scan, steps in list(enumerate(self.steps_down, 1))[-1 if last_scan else 0 :]
            for last_step in range(steps, MOST_STEPS + 1)
        ]

    def margins(self, outlines: Floats) -> Floats:
        """Return how far each window lies above the level at which it passes, before that is lowered."""
        patches = patches_of(outlines)
        return np.asarray(np.mean([bank(patches) for bank in self.banks], axis=0).max(axis=1))

    def chances(self, margins: Floats) -> NDArray[np.float64]:
        """Return the chance of sampling windows that do not pass. Most losses lie close under the level."""
        return sampling_chances(margins, self.falloff)

    def save(self, path: Path) -> None:
        arrays = dict(zip(Filters._fields, map(np.stack, zip(*self.banks, strict=True)), strict=True))
        about = {name: value for name, value in vars(self).items() if name != "banks"}
        with atomic(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(arrays, {"about": json.dumps(about)}))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                banks = list(map(Filters, *map(file.get_tensor, Filters._fields), strict=True))
                return cls(banks, **json.loads(file.metadata()["about"]))
        except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise HarkenError(
                f"{path} is damaged. Delete it and scan again, which reads the files that it screened."
            ) from error


def sampling_chances(margins: Floats, falloff: float) -> NDArray[np.float64]:
    return np.asarray(np.maximum(_NEAREST_CHANCE * np.exp(margins.clip(max=0) / falloff), SAMPLED), float)
