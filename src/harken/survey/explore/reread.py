"""Go back to a recording for the few windows in which stored embeddings showed a call."""

from pathlib import Path

import numpy as np

from harken.audio.recording import AudioError, Recording
from harken.survey.audio import unchanged
from harken.survey.boxes.sketch import Sketch, Sketcher
from harken.survey.store import Scanned
from harken.survey.work.findings import Heard


class Rereader:
    """Gives a window's sketch, which is blank once the recording has `failed`: it is away or has changed."""

    def __init__(self, sketcher: Sketcher, root: Path | None, name: str, was: Scanned, heard: Heard) -> None:
        self._sketcher, self._root, self._name, self._was, self._heard = sketcher, root, name, was, heard
        self._recording: Recording | None = None
        self.failed = False

    def __call__(self, channel: int, start: int) -> Sketch:
        sketcher, heard = self._sketcher, self._heard
        if self._root and not self.failed:
            try:
                if not self._recording:
                    self._recording = Recording(unchanged(self._root, self._name, {self._name: self._was}))
                return sketcher.read(
                    self._recording, heard.numbers[channel], start, heard.samples / heard.sample_rate
                )
            except AudioError:
                pass
        self.failed = True
        return np.zeros((sketcher.columns, sketcher.bands), np.uint8)

    def close(self) -> None:
        if self._recording:
            self._recording.close()
