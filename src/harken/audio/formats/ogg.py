"""Open Ogg files, and check their pages.

libsndfile drops a damaged page without an error, which would make all later times too early.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from io import BufferedReader

from harken.audio.faults import FaultCode
from harken.audio.formats.decoder import open_decoder, open_with_libsndfile
from harken.audio.formats.stream import Chunk, Stream, Unreadable

_PAGE = struct.Struct("<4sxBqIIIB")
_MAX_PAGE_BYTES = 65307
_FIRST_PAGE, _LAST_PAGE = 2, 4
_OPUS_RATE_HZ = 48000
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def open_ogg(path: str, file: BufferedReader, size: int) -> Stream:
    """Open a Vorbis or Opus file. Decoding stops at the first page that is damaged or missing."""
    stream = open_with_libsndfile(partial(open_decoder, path))
    decode = stream.chunks

    def chunks(sizes: Iterable[int]) -> Iterator[Chunk]:
        left = _frames_before_fault(file, stream.sample_rate)
        if left is None:
            yield from decode(sizes)
            return
        for chunk in decode(sizes):
            yield chunk[:left]
            if (left := left - len(chunk)) <= 0:
                break
        raise Unreadable(FaultCode.UNDECODABLE.text())

    stream.chunks = chunks
    file.seek(max(size - _MAX_PAGE_BYTES, 0))
    _, marker, last = file.read().rpartition(b"OggS\0")
    if marker and not int.from_bytes(last[:1]) & _LAST_PAGE:
        stream.incomplete(FaultCode.LAST_PAGE_MISSING.text())
    return stream


def _frames_before_fault(file: BufferedReader, sample_rate: int) -> int | None:
    """Count the sample frames before a damaged or missing page, or before a second chained stream.

    Return None if the file is a single intact stream.
    """
    file.seek(0)
    granule, expected, skipped, granule_rate = 0, None, 0, sample_rate
    while len(head := file.read(_PAGE.size)) == _PAGE.size:
        marker, flags, position, serial, number, checksum, segments = _PAGE.unpack(head)
        table = file.read(segments)
        body = file.read(sum(table))
        if marker != b"OggS" or checksum != _checksum(head[:22] + bytes(4) + head[26:] + table + body):
            break
        if flags & _FIRST_PAGE and body.startswith(b"OpusHead"):
            skipped, granule_rate = int.from_bytes(body[10:12], "little"), _OPUS_RATE_HZ
        if expected not in (None, (serial, number)):
            break
        granule, expected = max(granule, position), (serial, number + 1)
        if flags & _LAST_PAGE:
            if file.read(4) != b"OggS":
                return None
            break
    return max(granule - skipped, 0) * sample_rate // granule_rate


def _checksum(page: bytes) -> int:
    """Compute Ogg's CRC, which is zlib's with the bit order reversed and without inversion."""
    crc = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(crc.to_bytes(4, "little").translate(_REVERSED_BITS))
