"""What a model file says about itself."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from harken.features.front_end import FrontEnd
from harken.features.waveform import Waveform

Kind = Literal["elevation", "location", "season", "hour", "habitat"]
KINDS: tuple[Kind, ...] = get_args(Kind)

BOUND = 2.0
"""The most that all priors together move a logit, so that no class is ever ruled out."""

OTHER = ""
"""The label of records of background, and of classes that the model does not have."""

Counts = dict[str, dict[str, Annotated[float, Field(gt=0)]]]
"""Records by label, and then by cell: `1200` m, `52.8 20.2` degrees, day `153`, hour `5.5`, or `marsh`."""


@dataclass(frozen=True)
class Priors:
    """The records behind each prior in use. `seen` has a hash for each record of a metadata table."""

    counts: dict[Kind, Counts]
    seen: str = ""


FORMAT_VERSION = 2
HASH_DIGITS = 12


class Strict(BaseModel):
    """Stored or typed settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True)


class CallShape(Strict):
    """What the calls of a class look like, by which a scan tells them from other sounds to box them."""

    low_hz: Annotated[float, Field(ge=0)]
    high_hz: Annotated[float, Field(gt=0)]
    duration_s: Annotated[float, Field(gt=0)]
    """That of a usual call."""
    longest_s: Annotated[float, Field(gt=0)]
    """Nine calls in ten are no longer than this."""


class Class(Strict):
    """One class. Its score is the logistic function of `slope * logit + offset`."""

    name: str
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    slope: Annotated[float, Field(gt=0)] = 1.0
    offset: float = 0.0
    screen: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The score from which a window is passed on to a teacher."""
    output: Annotated[int, Field(ge=0)] | None = None
    """Which of the network's logits it takes, if not the one in its own place."""
    shape: CallShape | None = None

    @model_serializer(mode="wrap")
    def _stored(self, usual: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """An unknown shape is left out, so that a survey's copy of a version 1 model is still one."""
        stored: dict[str, Any] = usual(self)
        if self.shape is None:
            stored.pop("shape", None)
        return stored


class Geometry(Strict):
    """How audio is cut for a network: frames, windows of frames, and the step between windows."""

    front_end: FrontEnd
    window_frames: Annotated[int, Field(gt=0, le=4096)]
    step_frames: Annotated[int, Field(gt=0)]
    repeat_frames: Annotated[int, Field(gt=0, le=4096)] | None = None
    """If given, a window or a shorter recording is repeated to this length. Otherwise silence follows."""

    @model_validator(mode="after")
    def _covers_everything(self) -> Self:
        if self.step_frames > self.window_frames:
            raise ValueError("the step between windows is longer than a window")
        return self

    @property
    def window_s(self) -> float:
        return self.window_frames * self.front_end.hop_s

    @property
    def step_s(self) -> float:
        return self.step_frames * self.front_end.hop_s

    def call_band(self) -> tuple[float, float]:
        """Where a call may lie. A network that takes samples also hears above the band that it needs."""
        band = self.front_end
        if isinstance(band, Waveform) and not band.filtered:
            return band.low_hz, min(2 * band.high_hz, band.sample_rate / 2)
        return band.low_hz, band.high_hz

    def without_effect(self) -> dict[str, Any]:
        """The settings that only say what band a recording must hold, and change no frame."""
        if isinstance(self.front_end, Waveform):
            return {"front_end": {"low_hz"} if self.front_end.filtered else {"low_hz", "high_hz"}}
        return {}


class Encoding(Strict):
    """What a pretrained network's `features` are made of, and what it can hear."""

    blocks: Annotated[list[Annotated[int, Field(gt=0)]], Field(min_length=1)]
    """The widths of their parts, which come from different layers."""
    emphasis: list[Annotated[float, Field(gt=0)]] = []
    """How much each block counts when a head is fitted. By default they count alike."""
    embedding: Annotated[int, Field(gt=0)] = 1
    """How many of the first blocks make the embedding that its authors describe."""
    top_hz: Annotated[float, Field(gt=0)] | None = None
    """The highest frequency that it hears. None for a network that takes a picture of any band."""
    singly: bool = False
    """Whether it takes only one window at a time."""
    head: Literal["plain", "levelled"] | None = None
    """If the model has a head: whether that takes the features as they are, or levelled block by block."""
    origin: str = ""
    """A hash of the file that was converted. Conversions on two computers can differ in their last bits."""


class Manifest(Strict):
    """`card` records the data, scores and licence for people to read. No score depends on it.

    An encoder alone has no classes.
    """

    format_version: int = FORMAT_VERSION
    geometry: Geometry
    classes: list[Class]
    encoding: Encoding | None = None
    scores_silence: bool = False
    """Whether digital silence gets the network's own scores, as in the tool that it comes from, or zero."""
    pooling: Literal["max", "mean"] = "max"
    """How a recording's score is made from the scores of its windows."""
    priors: Priors | None = None
    card: dict[str, Any] = {}
    training_hashes: str = Field(default="", validation_alias="heard", serialization_alias="heard")
    """The first digits of the hash of each training recording, separated by spaces."""
