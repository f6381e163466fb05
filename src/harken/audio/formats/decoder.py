"""Decoding by libsndfile."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, repeat

import numpy as np
import soundfile

from harken.audio.faults import FaultCode
from harken.audio.formats.stream import CONVERT, MAX_BLOCK_SAMPLES, Chunk, Stream, Unreadable, chunk_sizes

_SALVAGE_FRAMES = 64  # Divides the usual lengths of a FLAC frame.
_RUN_UP_FRAMES = 1 << 13


class Decoder(soundfile.SoundFile):  # type: ignore[misc]
    """Reads straight on. soundfile otherwise seeks after each read, which is slow, and alters MP3 samples."""

    def seekable(self) -> bool:
        return False


def open_decoder(source: object) -> Decoder:
    """Open a path or a file object."""
    try:
        return Decoder(os.fsencode(source) if isinstance(source, str) and os.name != "nt" else source)
    except soundfile.LibsndfileError as error:
        raise Unreadable(
            "the header is damaged, or names an encoding that is not supported", CONVERT
        ) from error


def open_with_libsndfile(reopen: Callable[[], Decoder]) -> Stream:
    """Take the length and the tags from libsndfile too."""
    with reopen() as sound:
        return Stream(
            sound.samplerate,
            sound.channels,
            sound.frames,
            partial(decoded_chunks, reopen),
            partial(decoded_from, reopen),
            is_16_bit=sound.subtype == "PCM_16",
            lossy=sound.subtype.startswith(("MPEG", "VORBIS", "OPUS")),
            tags={key: text.encode() for key, text in sound.copy_metadata().items()},
        )


def decoded_chunks(reopen: Callable[[], Decoder], sizes: Iterable[int]) -> Iterator[Chunk]:
    """Decode to the end, or yield all that comes before the first damage and raise `Unreadable`."""
    position = 0
    try:
        with reopen() as sound:
            for chunk in _read(sound, sizes):
                position += len(chunk)
                yield chunk
    except soundfile.LibsndfileError as error:
        yield from _salvage(reopen, position, MAX_BLOCK_SAMPLES // sound.channels)
        raise Unreadable(FaultCode.UNDECODABLE.text()) from error


def decoded_from(reopen: Callable[[], Decoder], first: int, sizes: Iterable[int]) -> Iterator[Chunk]:
    """Decode from the frame `first`, to the end or to the first damage."""
    try:
        with reopen() as sound:
            # An MP3 frame draws on those before it, and some encodings cannot seek at all.
            early = min(first, _RUN_UP_FRAMES) if sound._info.seekable else first
            if first > early:
                sound.seek(first - early)
            deque(_read(sound, chunk_sizes(early, _RUN_UP_FRAMES)), maxlen=0)
            yield from _read(sound, sizes)
    except soundfile.LibsndfileError as error:
        raise Unreadable(FaultCode.UNDECODABLE.text()) from error


def _read(sound: Decoder, sizes: Iterable[int]) -> Iterator[Chunk]:
    left = sound.frames
    for size in sizes:
        chunk = np.empty((min(size, left), sound.channels), np.float32)
        count = sound.buffer_read_into(chunk, "float32") if left else 0
        if not count:
            return
        left -= count
        yield chunk[:count]


def _salvage(reopen: Callable[[], Decoder], position: int, most_frames: int) -> Iterator[Chunk]:
    """Go through the failed read again in small steps, since a long one runs on past the damage."""
    kept = []
    before = chunk_sizes(position, 1 << 16)
    with reopen() as sound:
        small = repeat(_SALVAGE_FRAMES, most_frames // _SALVAGE_FRAMES + 1)
        steps = chain(before, [_SALVAGE_FRAMES - position % _SALVAGE_FRAMES], small)
        try:
            for index, chunk in enumerate(_read(sound, steps)):
                if index >= len(before):
                    kept.append(chunk)
        except soundfile.LibsndfileError:
            if kept:
                yield np.concatenate(kept)
