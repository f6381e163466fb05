"""Build files as recorders write them, and read them back."""

import struct
from pathlib import Path

import numpy as np

from harken.audio.recording import Recording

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
    """The list that brings an AudioMoth header to 488 bytes."""
    comment = f"Recorded at {when} by AudioMoth {device} at medium gain. {extra}".encode()
    artist = f"AudioMoth {device}".encode()
    fields = chunk(b"ICMT", comment.ljust(384, b"\0")) + chunk(b"IART", artist.ljust(32, b"\0"))
    return chunk(b"LIST", b"INFO" + fields)


def guano(*lines):
    return chunk(b"guan", "\n".join(["GUANO|Version:1.0", *lines]).encode(), pad=False)


def wamd(entries):
    return chunk(b"wamd", b"".join(struct.pack("<HI", key, len(v)) + v for key, v in entries.items()))


def marker(blocks):
    samples = np.zeros((256, 1), "<i2")
    samples[:32, 0] = [1 if blocks >> bit & 1 else -1 for bit in range(32)]
    return samples


def triggered(header_bytes=488, frames=80_000):
    """The samples that a triggered recorder stores, and those of the true timeline, with two gaps."""
    first = noise(-(header_bytes // 2) % 256 + 256 * 70, seed=1)
    second = noise(256 * 65, seed=2)
    last = noise(frames - len(first) - len(second) - 256 * (64 + 100), seed=3)
    silence = np.zeros((256, 1), "<i2")
    stored = [first, marker(64), second, marker(100), last]
    return np.concatenate(stored), np.concatenate([first, *[silence] * 64, second, *[silence] * 100, last])


def with_flac_comments(data, **tags):
    """Put a comment block in place of the one that follows the stream information."""
    entries = [f"{key}={value}".encode() for key, value in tags.items()]
    body = struct.pack("<II", 0, len(entries)) + b"".join(struct.pack("<I", len(e)) + e for e in entries)
    return data[:43] + len(body).to_bytes(3) + body + data[46 + int.from_bytes(data[43:46]) :]


def put(path: Path, data=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def decode(path, block_frames=1 << 20):
    """The recording after a full read, and its samples as [frames, channels]."""
    with Recording(path) as recording:
        return recording, np.concatenate(list(recording.blocks(block_frames)), axis=1).T


def header(path):
    with Recording(path) as recording:
        return recording
