"""The columns in which any table may say where something was recorded."""

import pandas as pd

from harken.tables.read import column

LATITUDE = ("latitude", "lat", "decimal latitude")
LONGITUDE = ("longitude", "lon", "long", "lng", "decimal longitude")
HABITAT = ("habitat", "biotope", "land cover")
_METRES = ("elevation_m", "elevation", "altitude_m", "altitude", "elev", "alt")
_FEET = ("elevation_ft", "altitude_ft")
ELEVATION = (*_METRES, *_FEET)


def typed_elevations(table: pd.DataFrame) -> pd.Series:
    """Each row's elevation as text, with its unit if that is feet."""
    metres, feet = column(table, *_METRES), column(table, *_FEET)
    return metres.mask(metres == "", feet.str.replace(r"(\d)$", r"\1 ft", regex=True))
