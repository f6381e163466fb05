"""Make clips of a call. Each has a twin with the same bed and splice, but noise in place of the call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harken.augment.sources import Call, CallAudio, Place
from harken.augment.splice import Band, Change, Sound, fade, lifted, looped, noise_in, steady_noise
from harken.errors import HarkenError

_STUDY_OFFSETS = 5
_TRIES = 20


class Twins(NamedTuple):
    """`sources` has the hash of every recording that went into them."""

    positive: Sound
    negative: Sound
    span_s: tuple[float, float]
    sources: list[str]
    snr_db: float | None = None


class Beds:
    """Stretches without a call, of which longer ones are drawn more often."""

    def __init__(self, places: Sequence[Place], length_s: float) -> None:
        self._places, self._length_s = places, length_s
        self._rates = np.array([place.rate for place in places])
        self._paths = np.array([place.path for place in places], str)
        self._seconds = np.array([place.seconds for place in places])

    def beside(self, call: Call, seconds: float) -> Place | None:
        """The nearest one in the call's own recording, by preference one that lasts this long."""
        own = (self._places[number] for number in np.flatnonzero(self._paths == call.place.path).tolist())
        return min(
            (
                bed
                for bed in own
                if bed.channel == call.place.channel and bed.seconds >= call.place.seconds / 2
            ),
            key=lambda bed: (
                bed.seconds < seconds,
                max(bed.start_s - call.place.end_s, call.place.start_s - bed.end_s),
            ),
            default=None,
        )

    def draw(self, call: Call, band: Band, rng: np.random.Generator) -> tuple[Place, Sound]:
        """A clip's length of live audio that can hold the call's band."""
        fast = self._rates >= min(call.place.rate, 1.6 * band[1])
        shares = self._seconds / self._length_s
        chances = fast * np.minimum(shares**4, np.sqrt(shares))
        if not chances.any():
            raise HarkenError(
                f"{call.place.path} has a call that reaches {band[1]:.0f} Hz, and no background was recorded "
                "fast enough to hold it. Give backgrounds from the same kind of recorder."
            )
        for number in rng.choice(len(chances), _TRIES, p=chances / chances.sum()):
            place = self._places[number]
            sound = place.cut(self._length_s, rng.random())
            if is_live(sound):
                return place, looped(sound, round(self._length_s * sound.rate))
        raise HarkenError(
            f"The backgrounds are silent, such as {place.path}. Give audio of the sites' noise."
        )


def is_live(sound: Sound) -> bool:
    """Whether it holds sound for at least half its length."""
    tenths = np.array_split(sound.samples, 10)
    return len(sound.samples) >= 10 and bool(np.median([np.ptp(tenth) for tenth in tenths]) > 0)


@dataclass(frozen=True)
class Mixing:
    """The default method. `pitch` and `tempo` are the most change, as a share."""

    length_s: float
    snr_db: tuple[float, float]
    pitch: float
    tempo: float
    distance: float

    def __call__(self, call: Call, beds: Beds, copies: int, rng: np.random.Generator) -> Iterator[Twins]:
        heard = _fitting(call, self.length_s)
        sound, band = heard.sound, heard.band
        alone, noise, own = lifted(*heard), noise_in(*heard), beds.beside(call, sound.seconds)
        for _ in range(copies):
            place, bed = beds.draw(call, band, rng)
            # What clings to the call is the noise of its own recording, so that is the best for its twin.
            donor, blank = (own, own.cut(self.length_s, rng.random())) if own else beds.draw(call, band, rng)
            blank = blank.at(sound.rate)
            floor = blank.floor()
            blank = lifted(looped(blank, len(sound.samples)), floor, band)
            pitch, tempo = 1 + rng.uniform(-1, 1, 2) * (self.pitch, self.tempo)
            tempo = max(tempo, sound.seconds / self.length_s)
            change = Change(pitch, tempo, self.distance * rng.random(), int(rng.integers(2**32)))
            spliced, twin = (change(part, band, bed.rate).part(0, bed.seconds) for part in (alone, blank))
            first = int(rng.integers(len(bed.samples) - len(spliced.samples) + 1))
            moved, snr_db = (band[0] * pitch, band[1] * pitch), rng.uniform(*self.snr_db)
            wanted = 10 ** (snr_db / 10) * bed.power_in(moved)
            gain, most = (np.sqrt(wanted / max(part.power_in(moved), 1e-30)) for part in (spliced, twin))
            # The twin's noise is as loud as the noise that came with the call, but no louder than the call.
            matched = min(gain * np.sqrt(noise / noise_in(sound, floor, band)), most)
            yield Twins(
                laid(bed, spliced, first, gain),
                laid(bed, twin, first, matched),
                (first / bed.rate, first / bed.rate + spliced.seconds),
                [call.place.digest, place.digest, donor.digest],
                snr_db,
            )


@dataclass(frozen=True)
class Controlled:
    """The tapir study's method: the call as it is at each offset, over silence or its own background."""

    length_s: float
    offsets_s: Sequence[float] | None
    silent: bool

    def __call__(self, call: Call, beds: Beds, rng: np.random.Generator) -> Iterator[Twins]:
        sound = _fitting(call, self.length_s - min(self.offsets_s or [0])).sound
        room_s, rate = self.length_s - sound.seconds, sound.rate
        step_s = min(self.length_s / _STUDY_OFFSETS, room_s / (_STUDY_OFFSETS - 1))
        offsets_s = self.offsets_s or np.arange(_STUDY_OFFSETS) * step_s
        size, own = round(self.length_s * rate), beds.beside(call, self.length_s - sound.seconds)
        if own is None:
            noise = steady_noise(call.place.cut(call.place.seconds, 0), self.length_s, rng)
        else:
            noise = own.cut(self.length_s, own.start_s < call.place.start_s)
        noise = looped(noise, size)
        bed = Sound(noise.samples * (not self.silent), rate)
        for first in sorted({round(offset_s * rate) for offset_s in offsets_s if offset_s <= room_s + 1e-6}):
            first = min(first, size - len(sound.samples))
            start = rng.integers(size - len(sound.samples) + 1)
            blank = Sound(noise.samples[start : start + len(sound.samples)], rate)
            clip, twin = (laid(bed, part, first, 1, replacing=True) for part in (sound, blank))
            yield Twins(clip, twin, (first / rate, first / rate + sound.seconds), [call.place.digest])


def _fitting(call: Call, room_s: float) -> CallAudio:
    heard = call.hear()
    if not np.ptp(heard.sound.samples):
        raise HarkenError(f"{call.place.path}: the call {call.name} is digital silence. Correct its label.")
    if heard.sound.seconds > room_s + 0.5 / heard.sound.rate:
        raise HarkenError(
            f"{call.place.path}: a call of {heard.sound.seconds:.3g} s is longer than the {room_s:g} s "
            "that the clip has for it. Give a longer `length_s`, or mark the call more tightly."
        )
    return heard


def laid(bed: Sound, sound: Sound, first: int, gain: float, *, replacing: bool = False) -> Sound:
    """The bed with the sound faded into it from this sample."""
    samples, gains = bed.samples.copy(), fade(len(sound.samples))
    span = slice(first, first + len(gains))
    if replacing:
        samples[span] *= np.sqrt(1 - gains**2)
    samples[span] += gain * gains * (sound.samples - sound.samples.mean())
    return Sound(samples, bed.rate)
