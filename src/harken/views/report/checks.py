"""The report's section on precision and false alarms."""

import pandas as pd

from harken.survey.effort import Occasion
from harken.survey.results.alarms import false_alarm_table
from harken.survey.results.history import Occasions
from harken.views.page import Block, Section, Table, interval, number, score
from harken.views.report.tally import Tally
from harken.wording import count, some


def checks_section(tally: Tally, precision: pd.DataFrame, occasion: Occasion) -> Section:
    results = tally.results
    blocks: list[Block] = []
    if len(precision):
        shown = pd.DataFrame(
            {
                "Class": precision["label"],
                "Threshold": precision["threshold"].map(score),
                "Found by the model": precision["detections"],
                "Checked": precision["checked"],
                "Precision (95% interval)": map(
                    interval, precision["precision"], precision["low"], precision["high"], strict=True
                ),
            }
        )
        caption = (
            "The share of the model's detections that are right, before any was rejected. It is from a "
            "random sample checked in review, weighted for how it was drawn. It ignores missed calls."
        )
        if "review" in map(results.set_by.get, precision["label"]):
            caption += " Where the same sample chose the threshold, the estimate leans high."
        blocks.append(Table("precision", caption, precision, shown))
    if unchecked := results.classes[tally.detected].difference(list(precision["label"]), sort=False).tolist():
        blocks.append(
            f"Precision has not been checked for {some(unchecked, 8)}. To measure it, run `harken review` "
            "and work through the sample stratified by score."
        )
    occasions = Occasions(results, occasion)
    if (
        occasions.effort_s[:, :-1].any()
        and results.in_model[tally.timed["label"][tally.timed["surveyed"]]].any()
    ):
        blocks.append(_alarms(tally, occasions, precision))
    return Section("Precision", blocks)


def _alarms(tally: Tally, occasions: Occasions, precision: pd.DataFrame) -> Table:
    data = false_alarm_table(tally.results, occasions, tally.timed, precision)
    rank = pd.Series(range(len(tally.order)), tally.results.classes[tally.order])
    data = data.sort_values("label", key=lambda labels: labels.map(rank), ignore_index=True)
    expected = [
        "–" if pd.isna(usual) else f"{number(round(usual, 1))} (up to {number(round(most, 1))})"
        for usual, most in zip(data["expected"], data["at_most"], strict=True)
    ]
    shown = pd.DataFrame(
        {
            "Class": data["label"],
            "With a detection": data["detected"],
            "With a verified one": data["verified"],
            "Expected from false alarms alone": expected,
            "False alarms an hour": data["false_alarms_per_hour"],
            "Rate from": data["rate_from"],
        }
    )
    caption = (
        f"A history by site and {occasions.occasion.name} has "
        f"{count(data['occasions'].iloc[0], 'surveyed cell')}. These are the cells that hold a detection, "
        "and those that the model's false alarms would fill with no animal there, if they fell evenly and "
        "none was rejected. Where that is a large share, confirm one detection in each cell, and export "
        "with `verified`."
    )
    if (data["rate_from"] == "held-out audio").any():
        caption += (
            " A rate from held-out training audio is rough: too low if these sites hold other sounds, and "
            "too high if its clips were picked for sounding like calls. It stops at the rate of detections."
        )
    return Table("false-alarms", caption, data, shown)
