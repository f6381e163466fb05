"""The column names under which a table may give a position, an elevation or a habitat."""

import pandas as pd

from harken.tables.read import column

LATITUDE = ("latitude", "lat", "decimal latitude")
LONGITUDE = ("longitude", "lon", "long", "lng", "decimal longitude")
HABITAT = ("habitat", "biotope", "land cover")
_METRES = ("elevation_m", "elevation", "altitude_m", "altitude", "elev", "alt")
_FEET = ("elevation_ft", "altitude_ft")
ELEVATION = (*_METRES, *_FEET)


def elevation_texts(table: pd.DataFrame) -> pd.Series:
    """Return each row's elevation as it was written, adding "ft" to values from a column in feet."""
    metres, feet = column(table, *_METRES), column(table, *_FEET)
    return metres.mask(metres == "", feet.str.replace(r"(\d)$", r"\1 ft", regex=True))
