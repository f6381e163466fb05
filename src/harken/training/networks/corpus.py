"""The spectrograms of all training audio, computed once and stored end to end on disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp

from harken.cores import in_threads
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.features.mel import SILENCE
from harken.inference.channels import channel_frames
from harken.labels.annotations import AnnotatedRecording
from harken.labels.unlabelled import Stretch, UnlabelledAudio
from harken.model.manifest import Geometry
from harken.training.finish import NOISE_EXAMPLES, noise_frames
from harken.training.survey_sample import survey_stretches

_EMPTY = AnnotatedRecording("", None, [], searched=True)
_ASSUMED = -1  # Stored in place of `Truth.ABSENT` where the class is only assumed to be absent
_UNLABELLED_WINDOWS = 1500


class Corpus:
    """Spectrogram frames and their targets. `frames` is [frame, band], and `live` says which hold sound.

    Recording `n` spans the rows from `bounds[n]` to `bounds[n + 1]`. The labelled recordings are followed by
    stretches of `unlabelled` audio, and then by synthetic `noise`. The last frame is silence, for padding.
    """

    def __init__(
        self,
        recordings: Sequence[AnnotatedRecording],
        classes: int,
        geometry: Geometry,
        frames: DiskRows[np.float32],
        facts: pd.DataFrame,
        rng: np.random.Generator,
        unlabelled: UnlabelledAudio | None = None,
    ) -> None:
        """Read the audio into `frames`, which must be empty."""
        stretches = _stretches(unlabelled, geometry) if unlabelled else []
        self.recordings = [*recordings, *[_EMPTY] * (len(stretches) + NOISE_EXAMPLES)]
        self.geometry, self.classes = geometry, classes
        self.unlabelled = range(len(recordings), len(recordings) + len(stretches))
        self.noise = np.arange(self.unlabelled.stop, len(self.recordings))
        self.frames, self._multichannel = frames, set(facts.index[facts["channels"] > 1])
        front_end = geometry.front_end
        frames.expect(
            facts["duration_s"][[recording.path for recording in recordings]].sum() / front_end.hop_s
        )

        def start_reading(recording: AnnotatedRecording) -> Iterable[Floats]:
            """Read a clip whole, in a thread. The rest of a long recording is read as it is stored."""
            blocks = recording_frames(recording, geometry)
            return chain(list(islice(blocks, 2)), blocks)

        noises = ([noise] for noise in noise_frames(geometry, NOISE_EXAMPLES, rng))
        silence = [np.full((1, front_end.bands), SILENCE, np.float32)]
        read = partial(_stretch_frames, geometry=geometry)
        sampled = in_threads("Reading unlabelled audio", read, stretches, ahead=2) if stretches else []
        spectrograms = chain(
            in_threads("Reading audio", start_reading, recordings, ahead=2), sampled, noises, [silence]
        )
        bounds, live = [0], bytearray()
        # Targets seldom change between frames, so store only where they change, and each pattern once.
        changes, pattern_after, patterns = [], [], dict[bytes, int]()
        for number, (recording, blocks) in enumerate(
            zip([*self.recordings, _EMPTY], spectrograms, strict=True)
        ):
            for block in blocks:
                frames.append(block)
                live += front_end.live(block).tobytes()
            truth = recording.frame_targets(len(frames) - bounds[-1], front_end.hop_s, classes)
            if number in self.unlabelled:
                truth[:] = _ASSUMED
            else:
                truth[_assumed_absent(recording, truth, front_end.hop_s)] = _ASSUMED
            for first in [0, *(np.flatnonzero(np.any(truth[1:] != truth[:-1], axis=1)) + 1).tolist()]:
                changes.append(bounds[-1] + first)
                pattern_after.append(patterns.setdefault(truth[first].tobytes(), len(patterns)))
            bounds.append(len(frames))
        self.bounds, self.live = np.array(bounds[:-1]), np.frombuffer(live, np.bool_)
        self._changes, self._pattern_after = np.array(changes), np.array(pattern_after)
        self._patterns = np.frombuffer(b"".join(patterns), np.int8).reshape(-1, classes)
        if unlabelled and not self.live[bounds[len(recordings)] : bounds[self.noise[0]]].any():
            raise unlabelled.silent()

    def span(self, number: int) -> slice:
        return slice(self.bounds[number], self.bounds[number + 1])

    def truth(
        self, rows: slice | NDArray[np.int64], set_aside: NDArray[np.bool_] | None = None
    ) -> NDArray[np.int8]:
        """Return the `Truth` of these frames, as [..., class].

        An absence that is only assumed becomes unknown in the frames that are `set_aside`.
        """
        stored = self._stored(rows)
        return np.where(
            stored == _ASSUMED, False if set_aside is None else set_aside[rows][..., None], stored
        )

    def assumed(self, rows: slice | NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return whether each [..., class] counts as absent although no label says so.

        That is the case in unlabelled audio, and between the timed calls of a class.
        """
        return np.asarray(self._stored(rows) == _ASSUMED)

    def _stored(self, rows: slice | NDArray[np.int64]) -> NDArray[np.int8]:
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows % len(self.frames)
        return np.asarray(self._patterns[self._pattern_after[self._changes.searchsorted(rows, "right") - 1]])

    def blocks(self, number: int) -> Iterable[Floats]:
        """Return a recording's frames as a scan would compute them.

        The corpus stores the sum of the channels, so a recording with several is decoded again.
        """
        recording = self.recordings[number]
        if recording.channel is None and recording.path in self._multichannel:
            return channel_frames(recording.path, None, self.geometry.front_end)
        return (self.frames[piece][None] for piece in self.frames.pieces(*self.bounds[number : number + 2]))


def recording_frames(recording: AnnotatedRecording, geometry: Geometry) -> Iterator[Floats]:
    """Yield a recording's spectrogram in blocks of [frame, band], with its channels summed."""
    return map(_sum_channels, channel_frames(recording.path, recording.channel, geometry.front_end))


def _assumed_absent(
    recording: AnnotatedRecording, truth: NDArray[np.int8], hop_s: float
) -> NDArray[np.bool_]:
    """Return the [frame, class] that count as absent only because they lie between timed calls."""
    implied = np.zeros(truth.shape, np.bool_)
    if timed := recording.timed_classes():
        stated = replace(recording, searched=False).frame_targets(len(truth), hop_s, truth.shape[1])
        implied[:, timed] = (truth != stated)[:, timed]
    return implied


def _stretches(unlabelled: UnlabelledAudio, geometry: Geometry) -> list[Stretch]:
    """Sample unlabelled audio for training windows, which overlap by half whatever a scan's step is."""
    halved = geometry.model_copy(update={"step_frames": max(geometry.window_frames // 2, 1)})
    return survey_stretches(unlabelled, halved, _UNLABELLED_WINDOWS)


def _stretch_frames(stretch: Stretch, geometry: Geometry) -> list[Floats]:
    """Return blocks of [frame, band]. A stretch that cannot be read is one frame of silence."""
    blocks = geometry.front_end.stream([stretch.read()], stretch.file.sample_rate)
    return [*map(_sum_channels, blocks)] or [np.full((1, geometry.front_end.bands), SILENCE, np.float32)]


def _sum_channels(block: Floats) -> Floats:
    """Add the power of the channels of [channel, frame, band], so that none can cancel another."""
    return np.asarray(block[0] if len(block) == 1 else logsumexp(block, axis=0))
