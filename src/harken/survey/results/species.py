"""Which classes were detected at each site."""

import pandas as pd

from harken.survey.results.results import Results


def species_table(results: Results) -> pd.DataFrame:
    """Summarise the detections that count, by site and class. Dates are local, and empty without a clock."""
    timed = results.timed().assign(score=results.judged["score"])
    timed = timed[timed["counted"]].assign(date=lambda table: table["time"].dt.normalize())
    table = (
        timed.groupby(["site", "label"])
        .agg(
            detections=("label", "size"),
            verified=("verified", "sum"),
            days=("date", "nunique"),
            first_date=("date", "min"),
            last_date=("date", "max"),
            best_score=("score", "max"),
        )
        .reset_index()
    )
    table["site"] = results.sites.take(table["site"].to_numpy())
    table["label"] = results.classes.take(table["label"].to_numpy())
    # BirdNET names a class as "Strix aluco_Tawny Owl". No other name is taken apart.
    names = table["label"].str.extract(r"^([A-Z][a-z]+ [a-z-]+)_(.+)$")
    table.insert(2, "scientific_name", names[0].fillna(""))
    table.insert(3, "common_name", names[1].fillna(table["label"]))
    return table.assign(days=table["days"].astype("Int64").mask(table["first_date"].isna()))
