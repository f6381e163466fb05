"""Build audio files byte by byte as recorders write them, and read them back."""

import struct
from pathlib import Path

import numpy as np

from harken.audio.recording import AudioReader

DEVICE = "24E144055E080032"


def noise(frames, channels=1, *, seed=0):
    return np.random.default_rng(seed).integers(-3000, 3000, (frames, channels)).astype("<i2")


def chunk(name, body, *, declared=None, pad=True):
    size = len(body) if declared is None else declared
    return name + struct.pack("<I", size) + body + b"\0" * (pad and len(body) % 2)


def wav(samples, rate=8000, *, before=b"", after=b"", declared=None, channels=None):
    channels = samples.shape[1] if channels is None else channels
    layout = struct.pack("<HHIIHH", 1, channels, rate, rate * channels * 2, channels * 2, 16)
    data = chunk(b"data", samples.tobytes(), declared=declared)
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", layout) + before + data + after, pad=False)


def audiomoth_info(when="20:26:15 03/09/2024 (UTC+1)", *, extra="", device=DEVICE):
    """Return AudioMoth's LIST chunk, with its comment. With it, a WAV header is 488 bytes long."""
    comment = f"Recorded at {when} by AudioMoth {device} at medium gain. {extra}".encode()
    artist = f"AudioMoth {device}".encode()
    fields = chunk(b"ICMT", comment.ljust(384, b"\0")) + chunk(b"IART", artist.ljust(32, b"\0"))
    return chunk(b"LIST", b"INFO" + fields)


def guano(*lines):
    return chunk(b"guan", "\n".join(["GUANO|Version:1.0", *lines]).encode(), pad=False)


def wamd(entries):
    return chunk(b"wamd", b"".join(struct.pack("<HI", key, len(v)) + v for key, v in entries.items()))


def marker(blocks):
    """Return the 256 samples that a triggered AudioMoth stores in place of `blocks` blocks of quiet."""
    samples = np.zeros((256, 1), "<i2")
    samples[:32, 0] = [1 if blocks >> bit & 1 else -1 for bit in range(32)]
    return samples


def triggered(header_bytes=488, frames=80_000):
    """Return a recording with two gaps: its samples as stored, and its samples on the true timeline."""
    first = noise(-(header_bytes // 2) % 256 + 256 * 70, seed=1)
    second = noise(256 * 65, seed=2)
    last = noise(frames - len(first) - len(second) - 256 * (64 + 100), seed=3)
    silence = np.zeros((256, 1), "<i2")
    stored = [first, marker(64), second, marker(100), last]
    return np.concatenate(stored), np.concatenate([first, *[silence] * 64, second, *[silence] * 100, last])


def with_flac_comments(data, **tags):
    """Replace the metadata block after a FLAC file's STREAMINFO with these comments."""
    entries = [f"{key}={value}".encode() for key, value in tags.items()]
    body = struct.pack("<II", 0, len(entries)) + b"".join(struct.pack("<I", len(e)) + e for e in entries)
    return data[:43] + len(body).to_bytes(3) + body + data[46 + int.from_bytes(data[43:46]) :]


def put(path: Path, data=b""):
    """Write a file, creating its folders, and return its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def decode(path, block_frames=1 << 20):
    """Read a recording to its end. Return it, and its samples as [frames, channels]."""
    with AudioReader(path) as recording:
        return recording, np.concatenate(list(recording.blocks(block_frames)), axis=1).T


def header(path):
    """Return a recording of which only the header has been read."""
    with AudioReader(path) as recording:
        return recording
