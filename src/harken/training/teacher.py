"""What a smaller network learns from a model: its logits, and hints from its embedding."""

from collections.abc import Callable

import numpy as np

from harken.features.band import Floats
from harken.inference.engine import Engine
from harken.model.head import normalise
from harken.model.logits import logit
from harken.model.model import Model


class Teacher:
    """Scores windows with a model. It may be called from several threads."""

    def __init__(self, model: Model) -> None:
        self._engine, self._has_head = Engine(model), model.head is not None
        self._width = self._engine.network.embedding_width() if self._has_head else 0
        self.geometry = model.manifest.geometry
        self.thresholds = logit(list(model.thresholds.values())).astype(np.float32)

    def __call__(self, windows: Floats) -> tuple[Floats, Floats]:
        """Return the logits of [window, frame, band] input, and its normalised embeddings.

        The embeddings are empty if the model has no head.
        """
        if not self._has_head:
            return self._engine.score_windows(windows)[0], np.zeros((len(windows), 0), np.float32)
        features = self._engine.network.features(windows)
        return self._engine.logits_of(features), normalise(features[:, : self._width], [self._width])


def hint_projection(embeddings: Floats, hints: int) -> Callable[[Floats], Floats]:
    """Return a projection on the first principal axes of these embeddings, with a mean square near 1."""
    mean = embeddings.mean(axis=0)
    centred = embeddings - mean
    eigenvalues, eigenvectors = (
        part[..., ::-1][..., : min(hints, centred.shape[1])] for part in np.linalg.eigh(centred @ centred.T)
    )
    # Whiten halfway, so that the student learns more than the strongest few components.
    eigenvalues = eigenvalues.clip(1e-4 * eigenvalues.max(initial=1e-6))
    axes = centred.T @ eigenvectors * eigenvalues**-0.75
    axes /= np.sqrt(np.square(centred @ axes).sum() / max(len(centred) * len(eigenvalues), 1)) + 1e-9
    return lambda others: np.asarray((others - mean) @ axes, np.float32)
