"""Measure labelled recordings by decoding each once: duration, format and a hash of the samples."""

import hashlib
import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harken.audio.recording import AudioError, AudioReader
from harken.cores import in_threads

MISSING = "not found"
_BLOCK_FRAMES = 1 << 17
_TYPES = {"duration_s": float, "sample_rate": int, "channels": int, "digest": str, "problem": str}

_Facts = tuple[float, int, int, str, str]


def measure(paths: Sequence[str]) -> pd.DataFrame:
    """Return `duration_s`, `sample_rate`, `channels`, `digest` and `problem`, indexed by distinct path.

    `digest` is a hash of the decoded samples, so it is the same in any lossless format. `problem` says why a
    file cannot be read. Such a file has no duration or digest, and its rate and channel count are 0.
    """
    distinct = list(dict.fromkeys(paths))
    rows = list(in_threads("Checking audio", _measure, distinct))
    index = pd.Index(distinct, name="path", dtype=str)
    return pd.DataFrame(rows, index=index, columns=list(_TYPES)).astype(_TYPES)


def _measure(path: str) -> _Facts:
    if not os.path.exists(path):  # noqa: PTH110 (never raises, whatever the text)
        return np.nan, 0, 0, "", MISSING
    try:
        with AudioReader(path) as recording:
            digest = hashlib.sha256(f"{recording.channels}".encode())
            for block in recording.blocks(_BLOCK_FRAMES):
                digest.update(np.ascontiguousarray(block.T).data)
            return (
                recording.duration_s,
                recording.sample_rate,
                recording.channels,
                digest.hexdigest()[:32],
                "",
            )
    except AudioError as error:
        return np.nan, 0, 0, "", error.reason
