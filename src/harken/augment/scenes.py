"""Synthesise clips by placing a labelled call in a background.

Each clip has a twin: a negative example with the same background and splice, but noise instead of the call.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harken.augment.sources import Call, CallAudio, Place
from harken.augment.splice import Band, Sound, Variation, fade, isolate, looped, noise_in, steady_noise
from harken.errors import HarkenError

_STUDY_OFFSETS = 5
_TRIES = 20


class Twins(NamedTuple):
    """A clip with a call, and its twin without. `sources` holds the hash of every recording used."""

    positive: Sound
    negative: Sound
    span_s: tuple[float, float]
    sources: list[str]
    snr_db: float | None = None


class BackgroundPool:
    """The stretches without a call that serve as backgrounds. Longer ones are drawn more often."""

    def __init__(self, places: Sequence[Place], length_s: float) -> None:
        self._places, self._length_s = places, length_s
        self._rates = np.array([place.rate for place in places])
        self._paths = np.array([place.path for place in places], str)
        self._seconds = np.array([place.seconds for place in places])

    def beside(self, call: Call, seconds: float) -> Place | None:
        """Return the nearest background in the call's own recording, preferably one that lasts `seconds`."""
        nearby = (self._places[number] for number in np.flatnonzero(self._paths == call.place.path).tolist())
        return min(
            (
                background
                for background in nearby
                if background.channel == call.place.channel and background.seconds >= call.place.seconds / 2
            ),
            key=lambda background: (
                background.seconds < seconds,
                max(background.start_s - call.place.end_s, call.place.start_s - background.end_s),
            ),
            default=None,
        )

    def draw(self, call: Call, band: Band, rng: np.random.Generator) -> tuple[Place, Sound]:
        """Draw a clip's length of background that is not silent, and whose sample rate covers `band`."""
        covers_band = self._rates >= min(call.place.rate, 1.6 * band[1])
        shares = self._seconds / self._length_s
        weights = covers_band * np.minimum(shares**4, np.sqrt(shares))
        if not weights.any():
            raise HarkenError(
                f"{call.place.path} has a call that reaches {band[1]:.0f} Hz, and no background was recorded "
                "fast enough to hold it. Give backgrounds from the same kind of recorder."
            )
        for number in rng.choice(len(weights), _TRIES, p=weights / weights.sum()):
            place = self._places[number]
            sound = place.cut(self._length_s, rng.random())
            if is_live(sound):
                return place, looped(sound, round(self._length_s * sound.rate))
        raise HarkenError(
            f"The backgrounds are silent, such as {place.path}. Give audio of the sites' noise."
        )


def is_live(sound: Sound) -> bool:
    """Return whether at least half of the sound is not digital silence."""
    tenths = np.array_split(sound.samples, 10)
    return len(sound.samples) >= 10 and bool(np.median([np.ptp(tenth) for tenth in tenths]) > 0)


@dataclass(frozen=True)
class Mixing:
    """The default method of synthesis: vary a call, and mix it into random backgrounds.

    `pitch` and `tempo` are the largest relative changes.
    """

    length_s: float
    snr_db: tuple[float, float]
    pitch: float
    tempo: float
    distance: float

    def __call__(
        self, call: Call, backgrounds: BackgroundPool, copies: int, rng: np.random.Generator
    ) -> Iterator[Twins]:
        audio = _read_call(call, self.length_s)
        sound, band = audio.sound, audio.band
        alone, noise, nearby = isolate(*audio), noise_in(*audio), backgrounds.beside(call, sound.seconds)
        for _ in range(copies):
            place, background = backgrounds.draw(call, band, rng)
            # The extracted call still carries noise from its own recording, so its twin uses that noise if it
            # can.
            donor, filler = (
                (nearby, nearby.cut(self.length_s, rng.random()))
                if nearby
                else backgrounds.draw(call, band, rng)
            )
            filler = filler.at(sound.rate)
            floor = filler.floor()
            filler = isolate(looped(filler, len(sound.samples)), floor, band)
            pitch, tempo = 1 + rng.uniform(-1, 1, 2) * (self.pitch, self.tempo)
            tempo = max(tempo, sound.seconds / self.length_s)
            variation = Variation(pitch, tempo, self.distance * rng.random(), int(rng.integers(2**32)))
            spliced, twin = (
                variation(part, band, background.rate).part(0, background.seconds) for part in (alone, filler)
            )
            first = int(rng.integers(len(background.samples) - len(spliced.samples) + 1))
            moved, snr_db = (band[0] * pitch, band[1] * pitch), rng.uniform(*self.snr_db)
            wanted = 10 ** (snr_db / 10) * background.power_in(moved)
            gain, max_gain = (np.sqrt(wanted / max(part.power_in(moved), 1e-30)) for part in (spliced, twin))
            # The twin's noise is as loud as the noise that came with the call, but no louder than the call.
            matched = min(gain * np.sqrt(noise / noise_in(sound, floor, band)), max_gain)
            yield Twins(
                overlay(background, spliced, first, gain),
                overlay(background, twin, first, matched),
                (first / background.rate, first / background.rate + spliced.seconds),
                [call.place.digest, place.digest, donor.digest],
                snr_db,
            )


@dataclass(frozen=True)
class Controlled:
    """The tapir study's method: the unchanged call at each offset, over silence or its own background."""

    length_s: float
    offsets_s: Sequence[float] | None
    silent: bool

    def __call__(self, call: Call, backgrounds: BackgroundPool, rng: np.random.Generator) -> Iterator[Twins]:
        sound = _read_call(call, self.length_s - min(self.offsets_s or [0])).sound
        room_s, rate = self.length_s - sound.seconds, sound.rate
        step_s = min(self.length_s / _STUDY_OFFSETS, room_s / (_STUDY_OFFSETS - 1))
        offsets_s = self.offsets_s or np.arange(_STUDY_OFFSETS) * step_s
        size, nearby = round(self.length_s * rate), backgrounds.beside(call, self.length_s - sound.seconds)
        if nearby is None:
            noise = steady_noise(call.place.cut(call.place.seconds, 0), self.length_s, rng)
        else:
            noise = nearby.cut(self.length_s, nearby.start_s < call.place.start_s)
        noise = looped(noise, size)
        background = Sound(noise.samples * (not self.silent), rate)
        for first in sorted({round(offset_s * rate) for offset_s in offsets_s if offset_s <= room_s + 1e-6}):
            first = min(first, size - len(sound.samples))
            start = rng.integers(size - len(sound.samples) + 1)
            filler = Sound(noise.samples[start : start + len(sound.samples)], rate)
            clip, twin = (overlay(background, part, first, 1, replacing=True) for part in (sound, filler))
            yield Twins(clip, twin, (first / rate, first / rate + sound.seconds), [call.place.digest])


def _read_call(call: Call, room_s: float) -> CallAudio:
    """Read a call, and raise an error if it is silent or longer than `room_s`."""
    audio = call.load_audio()
    if not np.ptp(audio.sound.samples):
        raise HarkenError(f"{call.place.path}: the call {call.name} is digital silence. Correct its label.")
    if audio.sound.seconds > room_s + 0.5 / audio.sound.rate:
        raise HarkenError(
            f"{call.place.path}: a call of {audio.sound.seconds:.3g} s is longer than the {room_s:g} s "
            "that the clip has for it. Give a longer `length_s`, or label the call more tightly."
        )
    return audio


def overlay(background: Sound, sound: Sound, first: int, gain: float, *, replacing: bool = False) -> Sound:
    """Return the background with a sound faded in at sample `first`. With `replacing`, it fades out there."""
    samples, gains = background.samples.copy(), fade(len(sound.samples))
    span = slice(first, first + len(gains))
    if replacing:
        samples[span] *= np.sqrt(1 - gains**2)
    samples[span] += gain * gains * (sound.samples - sound.samples.mean())
    return Sound(samples, background.rate)
