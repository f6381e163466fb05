"""What a model file says about itself."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from harken.features.front_end import FrontEnd
from harken.model.prior import Priors

FORMAT_VERSION = 1
HEARD_DIGITS = 12


class Strict(BaseModel):
    """Stored or typed settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Class(Strict):
    """One class. Its score is the logistic function of `slope * logit + offset`."""

    name: str
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    slope: Annotated[float, Field(gt=0)] = 1.0
    offset: float = 0.0


class Geometry(Strict):
    """How audio is cut for a network: frames, windows of frames, and the step between windows."""

    front_end: FrontEnd
    window_frames: Annotated[int, Field(gt=0, le=4096)]
    step_frames: Annotated[int, Field(gt=0)]

    @model_validator(mode="after")
    def _covers_everything(self) -> Self:
        if self.step_frames > self.window_frames:
            raise ValueError("the step between windows is longer than a window")
        return self

    @property
    def window_s(self) -> float:
        return self.window_frames * self.front_end.hop_s


class Manifest(Strict):
    """`card` records the data, scores and licence for people to read. No score depends on it."""

    format_version: int = FORMAT_VERSION
    geometry: Geometry
    classes: Annotated[list[Class], Field(min_length=1)]
    pooling: Literal["max", "mean"] = "max"
    """How a recording's score is made from the scores of its windows."""
    priors: Priors | None = None
    card: dict[str, Any] = {}
    heard: str = ""
    """The first digits of the hash of each training recording, separated by spaces."""
