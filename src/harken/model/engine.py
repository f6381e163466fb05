"""The one engine from audio to windows to scores. Scans, predictions and validation all use it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.features.band import Floats, Spread
from harken.features.windows import cut_windows
from harken.model.model import Model

NOTHING = -30.0
"""The logit of a window of digital silence."""

_BATCH_CELLS = 1 << 16  # About as much input as keeps a small network's layers in the cache.


class Scored(NamedTuple):
    """Calibrated logits for consecutive windows."""

    starts: NDArray[np.int64]
    """Each window's first frame."""
    logits: Floats
    """[channel, window, class]"""
    activity: Floats
    """[channel, window, slot, class]: where in the window each class was heard, in equal slots."""


class Engine:
    """A model ready to run. It uses one core a call, and may be called from several threads."""

    def __init__(self, model: Model, *, batch: int | None = None) -> None:
        self.geometry = geometry = model.manifest.geometry
        self.classes = model.classes
        self.pooling = model.manifest.pooling
        self._slopes = np.array([entry.slope for entry in model.manifest.classes], np.float32)
        self._offsets = np.array([entry.offset for entry in model.manifest.classes], np.float32)
        shape = geometry.window_frames, geometry.front_end.bands
        self._batch = batch or max(1, _BATCH_CELLS // (shape[0] * shape[1]))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(model.network, options, ["CPUExecutionProvider"])
            self.slots: int = self._run(np.random.default_rng(0).random((1, *shape), np.float32))[1].shape[1]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            cause = str(error).partition("\n")[0]
            raise HarkenError(f"{model.name}: its network does not run ({cause}). Train it again.") from error

    def score(self, frames: Iterable[Floats], spread: Spread = map) -> Iterator[Scored]:
        """Score one recording's blocks of [channel, frame, band]."""
        size, geometry = self._batch, self.geometry
        cut = cut_windows(frames, geometry.window_frames, geometry.step_frames, geometry.front_end.silence)
        for starts, windows in cut:
            channels, count = windows.shape[:2]
            flat = windows.reshape(-1, *windows.shape[2:])
            batches = (flat[first : first + size] for first in range(0, len(flat), size))
            logits, activity = map(np.concatenate, zip(*spread(self._run, batches), strict=True))
            yield Scored(
                starts, logits.reshape(channels, count, -1), activity.reshape(channels, count, self.slots, -1)
            )

    def _run(self, windows: Floats) -> tuple[Floats, Floats]:
        silent = ~self.geometry.front_end.live(windows).any(axis=1)
        if silent.all():
            activity = np.full((len(windows), self.slots, len(self.classes)), NOTHING, np.float32)
            return activity[:, 0], activity
        logits, activity = self._session.run(["logits", "activity"], {"frames": windows})
        logits = logits * self._slopes + self._offsets
        logits[silent] = NOTHING
        return logits, activity * self._slopes
