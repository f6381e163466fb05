"""Choose a reader by a file's first bytes, whatever its name."""

from io import BufferedReader

from harken.audio.decoder import open_with_libsndfile
from harken.audio.flac import open_flac
from harken.audio.stream import CONVERT, Stream, Unreadable
from harken.audio.wav import open_wav


def open_stream(path: str, file: BufferedReader, size: int) -> Stream:
    """Read the header. Samples without one are refused, since their rate and depth would be guesses."""
    head = file.read(512)
    if not head:
        raise Unreadable("the file is empty")
    if head.startswith((b"RIFF", b"RF64", b"BW64")):
        return open_wav(path, file, size)
    start = 0
    if head.startswith(b"ID3"):
        start = 10 + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(head[9:5:-1]))
        file.seek(start)
        head = file.read(4)
    if head.startswith(b"fLaC"):
        return open_flac(path, file, start, size)
    if head.startswith((b"FORM", b"OggS", b"RIFX", b"riff")) or start or path.lower().endswith(".mp3"):
        return open_with_libsndfile(path)
    if not any(head):
        raise Unreadable("the file has zeros in place of a header")
    raise Unreadable("the file has no WAV, FLAC, AIFF, MP3 or Ogg header", CONVERT)
