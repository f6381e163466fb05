"""Show what each of a recipe's augmentations does."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from harken.augment import spectrogram
from harken.features.band import Floats
from harken.features.mel import Mel
from harken.training.recipes.schema import Augmentation


def augmented(
    recipe: Mapping[str, Any], front_end: Mel, windows: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """Apply each of a recipe's augmentations, on its own, to the first of some windows of one class."""
    settings = Augmentation.model_validate(recipe["augmentation"])
    first, hz, frames = windows[:1], front_end.edges_hz()[1:-1], windows.shape[1]
    pace = np.exp(settings.stretch)
    rows = ((np.arange(frames) - frames / 2) * pace + frames / 2).astype(int)
    # The quietest frames of the other windows stand in for the training audio's noise.
    others = windows[1:].reshape(-1, windows.shape[2])
    noise = others[np.sort(np.argsort(np.exp(others).sum(axis=1))[:frames])]
    changes = {
        "Stretched": (settings.stretch, first[:, rows % frames]),
        "Rolled in time": (settings.roll, np.roll(first, frames // 3, axis=1)),
        "Bands shifted": (settings.shift_bands, spectrogram.shift_bands(first, settings.shift_bands, rng)),
        "Pitch shifted": (settings.pitch, spectrogram.shift_pitch(first, hz, settings.pitch, rng)),
        "Coloured": (settings.equaliser_db, spectrogram.equalise(first, settings.equaliser_db or 0, rng)),
        "Tilted": (settings.tilt_db, spectrogram.tilt(first, hz, settings.tilt_db or 0, rng)),
        "Peaking filter": (settings.parametric_db, spectrogram.peak(first, hz, settings.parametric_db, rng)),
        "Mixed": (settings.mix or settings.same_class, spectrogram.add(first, windows[None, 1:2], [[0.5]])),
        "Noise added": (
            settings.noise_mix,
            spectrogram.add(first, noise[None, None], [[3 * settings.noise_mix**2]]),
        ),
        "Masked": (settings.mask, spectrogram.mask(first, settings.mask, rng)),
    }
    return {name: changed[0] for name, (amount, changed) in changes.items() if amount}
