"""Every training recording, transformed once and laid end to end on disk."""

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
    """`frames` is [frame, band], and `live` says which hold sound. Take `n` spans `bounds[n : n + 2]`.

    The labelled takes are followed by stretches of `unlabelled` audio, and then by synthetic `noise`.
    The very last frame is silence, for padding.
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
        """Fill the empty `frames`."""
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

        def begun(recording: AnnotatedRecording) -> Iterable[Floats]:
            """A clip is read in a thread. The rest of a long recording waits until it can be written."""
            blocks = recording_frames(recording, geometry)
            return chain(list(islice(blocks, 2)), blocks)

        made = ([noise] for noise in noise_frames(geometry, NOISE_EXAMPLES, rng))
        silence = [np.full((1, front_end.bands), SILENCE, np.float32)]
        read = partial(_stretch_frames, geometry=geometry)
        sampled = in_threads("Reading unlabelled audio", read, stretches, ahead=2) if stretches else []
        spectrograms = chain(
            in_threads("Reading audio", begun, recordings, ahead=2), sampled, made, [silence]
        )
        bounds, live = [0], bytearray()
        # The truth seldom changes from frame to frame, so only its changes are kept, and each kind once.
        changes, kind_after, kinds = [], [], dict[bytes, int]()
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
                truth[_only_implied(recording, truth, front_end.hop_s)] = _ASSUMED
            for first in [0, *(np.flatnonzero(np.any(truth[1:] != truth[:-1], axis=1)) + 1).tolist()]:
                changes.append(bounds[-1] + first)
                kind_after.append(kinds.setdefault(truth[first].tobytes(), len(kinds)))
            bounds.append(len(frames))
        self.bounds, self.live = np.array(bounds[:-1]), np.frombuffer(live, np.bool_)
        self._changes, self._kind_after = np.array(changes), np.array(kind_after)
        self._kinds = np.frombuffer(b"".join(kinds), np.int8).reshape(-1, classes)
        if unlabelled and not self.live[bounds[len(recordings)] : bounds[self.noise[0]]].any():
            raise unlabelled.silent()

    def span(self, number: int) -> slice:
        return slice(self.bounds[number], self.bounds[number + 1])

    def truth(
        self, rows: slice | NDArray[np.int64], set_aside: NDArray[np.bool_] | None = None
    ) -> NDArray[np.int8]:
        """The `Truth` of [..., class] for these frames.

        An absence that is only assumed becomes unknown in the frames of the corpus that are `set_aside`.
        """
        stored = self._stored(rows)
        return np.where(
            stored == _ASSUMED, False if set_aside is None else set_aside[rows][..., None], stored
        )

    def assumed(self, rows: slice | NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each [..., class] is taken to be absent although nobody said that it is.

        That is so in unlabelled audio, and between the timed calls of a class.
        """
        return np.asarray(self._stored(rows) == _ASSUMED)

    def _stored(self, rows: slice | NDArray[np.int64]) -> NDArray[np.int8]:
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows % len(self.frames)
        return np.asarray(self._kinds[self._kind_after[self._changes.searchsorted(rows, "right") - 1]])

    def blocks(self, number: int) -> Iterable[Floats]:
        """A take as a scan would hear it. Only one channel is stored, so several are decoded again."""
        recording = self.recordings[number]
        if recording.channel is None and recording.path in self._multichannel:
            return channel_frames(recording.path, None, self.geometry.front_end)
        return (self.frames[piece][None] for piece in self.frames.pieces(*self.bounds[number : number + 2]))


def recording_frames(recording: AnnotatedRecording, geometry: Geometry) -> Iterator[Floats]:
    """Blocks of [frame, band]."""
    return map(_joined, channel_frames(recording.path, recording.channel, geometry.front_end))


def _only_implied(recording: AnnotatedRecording, truth: NDArray[np.int8], hop_s: float) -> NDArray[np.bool_]:
    """The [frame, class] that count as absent only because they lie between marked calls of that class."""
    implied = np.zeros(truth.shape, np.bool_)
    if timed := recording.timed_classes():
        stated = replace(recording, searched=False).frame_targets(len(truth), hop_s, truth.shape[1])
        implied[:, timed] = (truth != stated)[:, timed]
    return implied


def _stretches(unlabelled: UnlabelledAudio, geometry: Geometry) -> list[Stretch]:
    """Training cuts windows that overlap by half, whatever the step of a scan."""
    halved = geometry.model_copy(update={"step_frames": max(geometry.window_frames // 2, 1)})
    return survey_stretches(unlabelled, halved, _UNLABELLED_WINDOWS)


def _stretch_frames(stretch: Stretch, geometry: Geometry) -> list[Floats]:
    """Blocks of [frame, band]. A stretch that cannot be read is one frame of silence."""
    blocks = geometry.front_end.stream([stretch.read()], stretch.file.sample_rate)
    return [*map(_joined, blocks)] or [np.full((1, geometry.front_end.bands), SILENCE, np.float32)]


def _joined(block: Floats) -> Floats:
    """Join the channels of [channel, frame, band] by adding their power, so that none can cancel another."""
    return np.asarray(block[0] if len(block) == 1 else logsumexp(block, axis=0))
