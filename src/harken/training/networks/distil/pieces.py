"""Cut pieces, each one window long, from all of a user's recordings, and mix them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from harken.audio.find import AudioFile
from harken.audio.fingerprint import fingerprint
from harken.audio.recording import AudioError, AudioReader
from harken.augment.noise import coloured_noise
from harken.cores import in_threads
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.progress import warn
from harken.wording import count

MAX_PIECES = 5000

_RUN = 4  # Consecutive windows that are read together
_MIXTURE_SIZES = 0.35, 0.4, 0.25  # The probabilities of one, two and three pieces in a mixture
_SPEED_CHANGE = 0.1


class Source(NamedTuple):
    path: str
    duration_s: float
    sample_rate: int


@dataclass(frozen=True)
class Pieces:
    """`samples` is [piece, sample], with each piece divided by its peak. `source` numbers its recording."""

    samples: DiskRows[np.float16]
    peaks: Floats
    source: NDArray[np.intp]
    sample_rate: int

    def plain(self, number: int) -> Floats:
        """Return a piece at its original level."""
        return np.asarray(self._scaled(number) * self.peaks[number])

    def mixture(self, cumulative_weights: NDArray[np.float64], rng: np.random.Generator) -> Floats:
        """Mix a few pieces, each rolled in time and slightly changed in speed."""
        length = self.samples.shape[0]
        mixed = np.zeros(length, np.float32)
        chosen = cumulative_weights.searchsorted(
            rng.random(1 + rng.choice(len(_MIXTURE_SIZES), p=_MIXTURE_SIZES)) * cumulative_weights[-1]
        )
        for order, number in enumerate(chosen):
            piece = self._scaled(number)
            speed = np.exp(rng.uniform(-_SPEED_CHANGE, _SPEED_CHANGE) * rng.choice([0.2, 1]))
            piece = np.roll(np.resize(soxr.resample(piece, speed, 1, "QQ"), length), rng.integers(length))
            mixed += piece * np.float32(10 ** rng.uniform(-0.8 * bool(order), 0) / (piece.std() + 1e-6))
        if rng.random() < 0.25:
            mixed += coloured_noise(length, rng.uniform(0, 2), rng) * np.float32(10 ** rng.uniform(-1.5, 0))
        return np.asarray(mixed * (self.peaks[chosen[0]] / max(np.abs(mixed).max(), 1e-6)))

    def _scaled(self, number: int) -> Floats:
        return np.asarray(self.samples[number : number + 1][0], np.float32)


def open_sources(files: Sequence[AudioFile], rng: np.random.Generator) -> list[Source]:
    """Return the readable recordings among up to `MAX_PIECES` random files, without duplicates."""
    usable = [found.path for found in files if not found.skip]
    chosen = [usable[number] for number in np.sort(rng.permutation(len(usable))[:MAX_PIECES])]
    sources, faults = {}, []
    for path in chosen:
        try:
            with AudioReader(path) as recording:
                sources[fingerprint(path)] = Source(path, recording.duration_s, recording.sample_rate)
        except AudioError as error:
            faults.append(error)
    if faults:
        warn(f"left out {count(len(faults), 'recording')} that cannot be read. {faults[0]}")
    return list(sources.values())


def cut_pieces(
    sources: Sequence[Source],
    window_s: float,
    rate: int,
    samples: DiskRows[np.float16],
    rng: np.random.Generator,
    *,
    repeat: bool,
) -> Pieces:
    """Cut the audio into half-overlapping windows. If that exceeds `MAX_PIECES`, sample every source."""
    length, run_s = samples.shape[0], (_RUN + 1) * window_s / 2
    counts = np.array(
        [max(1, ceil((source.duration_s - window_s / 2) / (run_s - window_s / 2))) for source in sources]
    )
    available = sum(
        min(2 * source.duration_s / window_s, _RUN * n) for source, n in zip(sources, counts, strict=True)
    )
    if available > MAX_PIECES:
        # Single windows far apart hold more kinds of sound than runs do.
        run_s, shares = window_s, np.sqrt(counts)
        counts = np.clip(shares * MAX_PIECES // shares.sum(), 1, 2 * counts).astype(int)
    runs: list[tuple[int, float]] = []
    for number, (source, own) in enumerate(zip(sources, counts, strict=True)):
        # A single run comes from either end.
        firsts_s = np.linspace(0, max(source.duration_s - run_s, 0), max(own, 2))
        runs += ((number, first_s) for first_s in (firsts_s[::-1] if rng.random() < 0.5 else firsts_s)[:own])

    def read(run: tuple[int, float]) -> list[Floats]:
        return list(_windows(sources[run[0]], run[1], run_s, rate, length, repeat))

    peaks, owners = [], []
    for windows, (number, _) in zip(in_threads("Reading audio", read, runs), runs, strict=True):
        for window in windows:
            peaks.append(np.abs(window).max())
            owners.append(number)
            samples.append(window / peaks[-1])
    return Pieces(samples, np.array(peaks, np.float32), np.array(owners, np.intp), rate)


def _windows(
    source: Source, first_s: float, run_s: float, rate: int, length: int, repeat: bool
) -> Iterator[Floats]:
    """Yield the windows of a run that are not digital silence, from its loudest channel."""
    own = source.sample_rate
    try:
        with AudioReader(source.path) as recording:
            channels = recording.excerpt(
                round(first_s * own), round((first_s + run_s) * own), duration_s=None
            )
    except AudioError:
        return
    if not channels.size:
        return
    samples = channels[channels.std(axis=1).argmax()]
    samples = samples if own == rate else soxr.resample(samples, own, rate)
    spare = max(len(samples) - length, 0)
    for first in np.linspace(0, spare, 1 + ceil(2 * spare / length - 0.1)).astype(int):
        window = samples[first : first + length]
        if len(window) and np.ptp(window) > 0:
            yield np.resize(window, length) if repeat else np.pad(window, (0, length - len(window)))
