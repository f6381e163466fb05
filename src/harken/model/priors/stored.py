"""What a model knows of where and when its classes were recorded."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from pydantic import Field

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
