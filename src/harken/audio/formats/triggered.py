"""Restore the gaps in triggered AudioMoth files.

In triggered mode, the recorder stores a marker of 256 samples in place of each quiet stretch. Markers lie on
a grid of 256 samples, and the `phase` is the index of the first sample on that grid.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from harken.audio.formats.stream import Chunk, Stream, Unreadable
from harken.audio.metadata.combine import Metadata

MARKER_FRAMES = 256
MAX_GAP_FRAMES = 1 << 32  # Twice what the recorder allows in one file.

_BITS = 32
_RECORDER_HEADER_BYTES = 488
_RECORDER_RATES_HZ = (8000, 16000, 32000, 48000, 96000, 192000, 250000, 384000)
_SEARCH_FRAMES = 1 << 20
_TRIGGERED_NAME = re.compile(rb"\d{6}T\.(?:wav|flac)", re.IGNORECASE)
_TRIGGERED_COMMENT = re.compile(rb"Amplitude threshold|Frequency trigger")


def find_gaps(stream: Stream, name: str, metadata: Metadata) -> tuple[int | None, int]:
    """Return the phase of the markers, and the number of frames that restoring the gaps adds.

    The phase is None if markers are not to be looked for. Measuring the gaps means reading the whole file, so
    it is done only for files that might be triggered. Markers in any other 16-bit mono WAV file are still
    found while it is decoded.
    """
    if not stream.is_16_bit or stream.channels != 1:
        return None, 0
    header_phase = (
        None if stream.data_offset is None or stream.data_offset % 2 else _phase(stream.data_offset)
    )
    names = name.encode(errors="replace") + stream.tags.get("guan", b"")
    if _TRIGGERED_NAME.search(names) or _TRIGGERED_COMMENT.search(stream.tags.get("comment", b"")):
        phases = [
            header_phase,
            _phase(_RECORDER_HEADER_BYTES),
        ]  # A converted copy keeps the recorder's alignment.
    elif stream.frames % stream.sample_rate and stream.sample_rate in _RECORDER_RATES_HZ:
        # An untriggered AudioMoth file lasts whole seconds. A short file of unknown make is quick to search.
        unknown = not metadata.device and "wamd" not in stream.tags and stream.frames <= 2 * _SEARCH_FRAMES
        phases = [header_phase] if metadata.audiomoth or unknown else []
    else:
        phases = []
    for phase in dict.fromkeys(phases):
        if phase is not None and (added := _added_frames(stream, phase)):
            return phase, added
    return header_phase, 0


def with_gaps(stream: Stream, phase: int, frames: int) -> Iterator[Chunk | int]:
    """Yield the stored audio in chunks of about `frames`, and in place of each marker its gap's length."""
    frames -= frames % MARKER_FRAMES
    first = frames - (-phase) % MARKER_FRAMES
    total = 0
    for chunk in stream.chunks(chain([first], repeat(frames))):
        done = 0
        for start, gap in _markers(chunk[phase:, 0]):
            if (total := total + gap) > MAX_GAP_FRAMES:
                raise Unreadable("its triggered gaps are longer than an AudioMoth can record")
            yield chunk[done : phase + start]
            yield gap
            done = phase + start + MARKER_FRAMES
        yield chunk[done:]
        phase = 0


def stored_stretches(stream: Stream, phase: int) -> NDArray[np.int64]:
    """Locate the stretches of audio between the gaps.

    Each row has a stretch's first frame on the true timeline, then its start and end in the stored samples.
    """
    rows, true, stored = [[0, 0, 0]], 0, 0
    with suppress(Unreadable):  # The audio before any damage is still usable.
        for piece in with_gaps(stream, phase, _SEARCH_FRAMES):
            if isinstance(piece, int):
                true, stored = true + piece, stored + MARKER_FRAMES
                rows.append([true, stored, stored])
            else:
                true, stored = true + len(piece), stored + len(piece)
                rows[-1][2] = stored
    return np.array(rows, np.int64)


def _phase(data_offset: int) -> int:
    """Return the phase of the markers, which are aligned to the start of the file, not of the samples."""
    return -(data_offset // 2) % MARKER_FRAMES


def _added_frames(stream: Stream, phase: int) -> int:
    pieces = with_gaps(stream, phase, _SEARCH_FRAMES)
    return sum(piece - MARKER_FRAMES for piece in pieces if isinstance(piece, int))


def _markers(samples: Chunk) -> list[tuple[int, int]]:
    """Return the start of each marker and the length of its gap, in frames.

    A marker is 32 samples of ±1, which give the number of 256-sample blocks in binary, followed by zeros.
    """
    blocks = samples[: len(samples) - len(samples) % MARKER_FRAMES].reshape(-1, MARKER_FRAMES)
    one = 1 if samples.dtype.kind == "i" else 2**-15
    likely = np.flatnonzero(blocks[:, _BITS] == 0)
    likely = likely[np.abs(blocks[likely, _BITS - 1]) == one]
    if not len(likely):
        return []
    found = likely[(np.abs(blocks[likely, :_BITS]) == one).all(axis=1) & ~blocks[likely, _BITS:].any(axis=1)]
    counts = (blocks[found, :_BITS] == one) @ (1 << np.arange(_BITS, dtype=np.int64))
    pairs = zip(found.tolist(), counts.tolist(), strict=True)
    return [(block * MARKER_FRAMES, count * MARKER_FRAMES) for block, count in pairs if count]
