"""Take one recording through a network, from where an earlier scan stopped."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from harken.audio.find import AudioFile
from harken.audio.fingerprint import fingerprint
from harken.audio.recording import Recording
from harken.features.band import Floats, MapFn
from harken.inference.channels import ChannelReader
from harken.inference.workers.job import Job
from harken.inference.workers.journal import Journal, Place, Record
from harken.model.network import Network

Work = Callable[[NDArray[np.int64], Floats], Record]
"""From first frames and [channel, window, frame, band] to what is kept of them."""

_BRIEF_S = 30  # No model takes long over this much audio.


class Reader:
    """Reads one recording, as often as it is asked to. `channel_reader` is the last reading.

    `scoring` names the models and settings, so that no journal of others is taken up.
    """

    def __init__(
        self,
        found: AudioFile,
        recording: Recording,
        job: Job,
        report: Callable[[float], None],
        pool: ThreadPoolExecutor | None,
        *,
        seek: bool,
        scoring: str,
    ) -> None:
        self.name, self.channel_reader = found.name, ChannelReader(recording, job.channel)
        self.map_fn: MapFn = pool.map if pool else map
        self._ahead = partial(_ahead, pool) if pool else iter
        self._found, self._job, self._report = found, job, report
        self._seek, self._scoring, self._readings = seek, scoring, 0

    def through(self, network: Network, work: Work) -> Iterator[Record]:
        """Do the work on every window, unless the survey's journal has it done."""
        if self._readings:
            self.channel_reader = ChannelReader(self.channel_reader.recording, self._job.channel)
        self._readings += 1
        if journal := self._journal():
            for record in journal.replay():
                self._report(0)
                yield record
        place = journal.place if journal else None
        first = place.window if place else 0
        if place:
            self.channel_reader.restore(place.channel_reader, seek=self._seek)
        # The last window that was done is cut again, so that the recording's end is met in the same way.
        again = int(place is not None)
        for starts, windows in network.windows(self._frames(network, first)):
            starts, windows, again = first + starts[again:], windows[:, again:], 0
            if len(starts):
                yield (record := work(starts, windows))
                if journal:
                    journal.add(record, partial(self._place, int(starts[-1])))

    def _frames(self, network: Network, first: int) -> Iterator[Floats]:
        recording = self.channel_reader.recording
        return self.channel_reader.frames(
            network.front_end,
            first=first,
            map_fn=self.map_fn,
            block_frames=self._job.block_frames,
            ahead=self._ahead,
            report=lambda sample: self._report(sample / recording.frames),
        )

    def _journal(self) -> Journal | None:
        found, job = self._found, self._job
        if not job.survey or self.channel_reader.recording.duration_s <= _BRIEF_S:
            return None
        # A later reading builds on the first, which may have broken off and left the recording shorter.
        reading = self._scoring, self._readings, self.channel_reader.recording.frames
        version = *reading, found.size, found.mtime_ns, fingerprint(found.path)
        return Journal(job.survey, found.name, repr(version), job.save_every_s)

    def _place(self, window: int) -> Place | None:
        """Nothing is kept after the last samples, since a drive that drops out can look like the end."""
        return None if self.channel_reader.ended else Place(window, self.channel_reader.state())


def _ahead(pool: ThreadPoolExecutor, blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Decode each block while the one before it is being scored."""
    coming = pool.submit(next, blocks, None)
    while (block := coming.result()) is not None:
        coming = pool.submit(next, blocks, None)
        yield block
