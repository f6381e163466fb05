"""Fit an encoder to a band and a window: move infrasound and ultrasound to where it can hear them."""

from dataclasses import replace
from math import ceil, log2
from typing import NamedTuple

from harken.errors import HarkenError, UsageError
from harken.features.front_end import FrontEnd
from harken.features.mel import Mel
from harken.features.waveform import Waveform
from harken.model.manifest import Geometry
from harken.model.model import Model

MAX_SHIFT = 4096

_ORDINARY_RATES = 8000, 96_000
_BARELY_HEARD = 0.75  # Of an encoder's top
_OVERLAP = 1.6  # Frames this many times their hop miss no click.
_LEAST_RISE = 4
_ROOM_ABOVE = 3  # Deep calls are moved to this far below the encoder's top, where its own animals call.
_PITCH_BELOW = 14  # The same for the middle of the calls, where boxes give it
_WORTH_AN_OCTAVE = 0.7  # Calls a little above that pitch still gain from one
_BRIEF = 0.6  # Of a window
_OVER_THE_TOP = 1.7  # A recorder at 48 kHz reaches a little past most encoders, and needs no shift.


def choose_shift(encoder: Model, high_hz: float, pitch_hz: float = 0) -> float:
    """How many times faster the encoder should hear calls that reach `high_hz`, around a `pitch_hz`."""
    if "views" in encoder.card:
        return 1.0  # It was pretrained on the user's own audio.
    ratio = _top_hz(encoder) / high_hz
    if ratio < 1 / _OVER_THE_TOP:
        return float(2.0 ** round(log2(ratio) - 0.25))
    if pitch_hz:
        rise = _top_hz(encoder) / _PITCH_BELOW / pitch_hz
        octaves = max(round(log2(rise)), int(rise > _WORTH_AN_OCTAVE))
        return float(2.0 ** max(0, min(octaves, int(log2(ratio)))))
    rise = float(2.0 ** round(log2(ratio / _ROOM_ABOVE)))
    return rise if rise >= _LEAST_RISE else 1.0


def shift_for_rate(encoder: Model, sample_rate: int) -> float:
    """The shift where there are no labels, and only the recorder's rate tells what it was meant to hear."""
    slowest, fastest = _ORDINARY_RATES
    if slowest <= sample_rate <= fastest:
        return 1.0
    return (
        _top_hz(encoder) / (sample_rate / 2)
        if _takes_pictures(encoder)
        else choose_shift(encoder, sample_rate / 3)
    )


def shifted(encoder: Model, shift: float) -> Geometry:
    """The geometry with which an encoder hears audio `shift` times faster. Times stay true."""
    if not 1 / MAX_SHIFT <= shift <= MAX_SHIFT:
        raise UsageError(f"`shift` cannot be {shift:g}. Give a factor such as 8 for whales, or 0.1 for bats.")
    geometry = encoder.manifest.geometry
    front_end = geometry.front_end
    rates = {name: getattr(front_end, name) for name in vars(front_end) if name.endswith(("_hz", "_rate"))}
    times = {name: getattr(front_end, name) for name in vars(front_end) if name.endswith("_s")}
    changes = {name: value / shift for name, value in rates.items()}
    changes |= {name: value * shift for name, value in times.items()}
    return geometry.model_copy(update={"front_end": replace(front_end, **changes)})


class Calls(NamedTuple):
    """What the labels call for.

    `floor_hz` is the bottom of the highest class's boxes, and `pitch_hz` their middle. Without boxes both
    are 0. `duration_s` is that of a usual call, or 0 if none has times.
    """

    geometry: Geometry
    floor_hz: float
    pitch_hz: float
    sample_rate: int
    duration_s: float


def as_published(encoder: Model, calls: Calls) -> Model | None:
    """The encoder as its own classes need it, in overlapping windows. None if they cannot serve."""
    own, band = encoder.manifest.geometry, calls.geometry.front_end
    if not (has_own_classes(encoder) and isinstance(own.front_end, Waveform)):
        return None
    if band.high_hz > _OVER_THE_TOP * _top_hz(encoder):
        return None
    high_hz = min(band.high_hz, own.front_end.high_hz)
    front_end = replace(own.front_end, low_hz=min(band.low_hz, high_hz / 2), high_hz=high_hz)
    frames = own.window_frames
    geometry = Geometry(
        front_end=front_end, window_frames=frames, step_frames=ceil(frames / 2), repeat_frames=frames
    )
    return with_shift(encoder, geometry, 1.0)


def has_own_classes(encoder: Model) -> bool:
    """Whether it has a published classifier, and hears audio at the speed that this was made for."""
    encoding = encoder.manifest.encoding
    return bool(encoding and encoding.head == "plain" and encoder.card.get("shift", 1) == 1)


def adapted(encoder: Model, calls: Calls, *, shift: float | None, window_s: float | None) -> Model:
    """The encoder as a head uses it. Its band is all that the head can hear."""
    suited, own, top_hz = calls.geometry, encoder.manifest.geometry, _top_hz(encoder)
    band, frames = suited.front_end, own.repeat_frames or own.window_frames
    front_end: FrontEnd = own.front_end
    if encoder.card.get("keep_windows") and shift is None and window_s is None:
        if isinstance(front_end, Waveform) and not front_end.filtered:
            front_end = replace(front_end, high_hz=min(top_hz, calls.sample_rate / 2))
        return encoder.changed(geometry=own.model_copy(update={"front_end": front_end}))
    if _takes_pictures(encoder) and shift is None and isinstance(band, Mel):
        hop_s = (window_s or min(suited.window_s, frames * band.hop_s)) / frames
        frame_s = max(band.frame_s, hop_s * _OVERLAP)
        front_end, length = replace(band, bands=front_end.bands, frame_s=frame_s, hop_s=hop_s), frames
        # A call that fills most of a window would be taken for its noise.
        if 0 < calls.duration_s < _BRIEF * frames * hop_s and not encoder.card.get("above_noise"):
            from harken.model.pretrained.above_noise import above_noise

            encoder = above_noise(encoder)
    else:
        if shift is None:
            shift = choose_shift(encoder, band.high_hz, calls.pitch_hz)
            shift = shift / 2 if calls.floor_hz * shift > _BARELY_HEARD * top_hz else shift
        front_end = shifted(encoder, shift).front_end
        if isinstance(front_end, Waveform):
            high_hz = min(band.high_hz, top_hz / shift)
            low_hz, filtered = min(band.low_hz, high_hz / 2), high_hz < top_hz / shift
            front_end = replace(front_end, low_hz=low_hz, high_hz=high_hz, filtered=filtered)
        elif not front_end.fits(calls.sample_rate):
            needed = shift * front_end.high_hz * 2 / calls.sample_rate
            raise HarkenError(
                f"{encoder.name} listens up to {front_end.high_hz:g} Hz, which recordings at "
                f"{calls.sample_rate:g} Hz cannot hold. Give `shift={needed:.3g}`."
            )
        # Sped up, the encoder's window would span many calls, so a shorter one is repeated to fill it.
        # Timed calls get no less than its usual length, since a shorter window makes the scan slower.
        sped_s = max(suited.window_s, own.window_s * bool(calls.duration_s))
        wanted_s = window_s or (sped_s if shift > 1 else own.window_frames * front_end.hop_s)
        length = min(frames, 2 * ceil(wanted_s / front_end.hop_s / 2 - 1e-6))
    # A network of Harken's own was taught that silence follows a short clip.
    repeat = frames if encoder.manifest.encoding or length < frames else own.repeat_frames
    geometry = Geometry(
        front_end=front_end, window_frames=length, step_frames=ceil(length / 2), repeat_frames=repeat
    )
    return with_shift(encoder, geometry, shift or 1.0)


def with_shift(model: Model, geometry: Geometry, shift: float) -> Model:
    """The model with a shifted geometry. Its card has the product of all its shifts."""
    if (encoding := model.manifest.encoding) and encoding.top_hz:
        encoding = encoding.model_copy(update={"top_hz": encoding.top_hz / shift})
    card = model.card | {"shift": shift * model.card.get("shift", 1)}
    return model.changed(geometry=geometry, encoding=encoding, card=card)


def _top_hz(encoder: Model) -> float:
    encoding = encoder.manifest.encoding
    return (encoding and encoding.top_hz) or encoder.manifest.geometry.front_end.high_hz


def _takes_pictures(encoder: Model) -> bool:
    return bool(encoder.manifest.encoding and encoder.manifest.encoding.top_hz is None)
