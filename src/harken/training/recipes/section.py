"""The base of every section of a recipe, and the kinds of number in them."""

from typing import Annotated

from pydantic import ConfigDict, Field

from harken.model.manifest import Strict

Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(gt=0)]


class Section(Strict):
    model_config = ConfigDict(use_attribute_docstrings=True)
