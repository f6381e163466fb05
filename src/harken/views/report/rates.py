"""The report's section on detections per hour of effort, by class, site and date."""

from itertools import compress
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from harken.survey.effort import HOUR_S
from harken.survey.results.activity import sampled
from harken.views.figures import INK, RULE, SKY, WIDTH_IN, chart, shorten
from harken.views.page import Block, Chart, Section, number
from harken.views.report.drawing import (
    colour_key,
    date_axis,
    date_note,
    grid,
    grid_width_in,
    hatch_unsampled,
    legend,
    panel_shape,
    panels,
    unsampled_key,
)
from harken.views.report.tally import Tally

RATE = "Detections per hour of effort"

_MAX_ROWS = 25


def rates_section(tally: Tally) -> Section:
    blocks: list[Block] = []
    if tally.detected and len(tally.results.sites) > 1:
        blocks.append(_by_site(tally))
    if tally.has_times and np.count_nonzero(tally.days.effort_s[:, :-1].sum(axis=0)) > 1:
        blocks.append(_by_date(tally))
    return Section("Detections", blocks)


def _by_site(tally: Tally) -> Chart:
    labels, sites = tally.detected[:_MAX_ROWS], tally.results.sites
    names, counts = tally.results.classes[labels], tally.by_site[labels]
    rates = counts / np.where(tally.site_h > 0, tally.site_h, np.nan)
    data = pd.DataFrame(
        {
            "label": names.repeat(len(sites)),
            "site": np.tile(sites, len(labels)),
            "effort_h": np.tile(tally.site_h, len(labels)).round(6),
            "detections": pd.arrays.IntegerArray(counts.ravel(), np.isnan(rates).ravel()),
            "per_hour": rates.ravel().round(6),
        }
    )
    step = ceil(len(sites) / 45)
    ticks = [shorten(name, 20) for name in tally.site_names[::step]]
    longest = max(map(len, ticks))
    upright = longest > 14 or (longest + 2) * len(ticks) > 100 - max(map(len, names))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        top = float(np.nanmax(rates))
        bottom = min(float(rates[rates > 0].min()), top / 4)
        norm = LogNorm(bottom, top)
        mesh = grid(axes, np.where(rates == 0, bottom / 2, rates), norm, list(names))
        axes.set_xticks(np.arange(0, len(sites), step) + 0.5, ticks, rotation=90 * upright)
        axes.tick_params(axis="x", length=2 * (step > 1), labelsize=8 if len(sites) > 25 else 9.5)
        if len(sites) <= 16:
            for (row, column), rate in np.ndenumerate(rates):
                if not np.isnan(rate):
                    colour = "white" if rate and norm(rate) > 0.6 else INK
                    axes.text(
                        column + 0.5, row + 0.5, number(rate), c=colour, ha="center", va="center", size=8.5
                    )
        scale = LogLocator(subs=(1, 2, 5) if top / bottom < 100 else (1,))
        colour_key(figure, mesh, "Per hour", ticks=scale, format="{x:g}")
        keys = [Patch(fc="white", ec=RULE, lw=0.6, label="None detected"), unsampled_key("No live audio")]
        legend(figure, list(compress(keys, [(rates == 0).any(), np.isnan(rates).any()])))

    caption = f"{RATE}, by class and site. A rate of calls is not a count of animals." + tally.subset_note(
        len(labels)
    )
    height_in = max(0.8 + 0.25 * len(labels), 1.5) + 0.07 * longest * upright
    width_in = grid_width_in(list(names), len(sites), 1.1)
    return chart("detections-by-site", caption, data, draw, height_in=height_in, width_in=width_in)


def _by_date(tally: Tally) -> Chart:
    days, names = tally.days, tally.results.classes[tally.featured]
    effort_s = days.effort_s[:, :-1].sum(axis=0)
    enough = sampled(effort_s)
    counts = np.array(
        [
            days.tally(tally.found[tally.found["label"] == label])[:, :-1].sum(axis=0)
            for label in tally.featured
        ]
    )
    rates = counts / np.where(enough, effort_s / HOUR_S, np.nan)
    data = pd.DataFrame(
        {
            "label": names.repeat(len(effort_s)),
            "date": np.tile(days.dates[:-1], len(names)),
            "effort_h": np.tile(effort_s / HOUR_S, len(names)).round(6),
            "detections": pd.Series(counts.ravel(), dtype="Int64").mask(np.tile(effort_s == 0, len(names))),
            "per_hour": rates.ravel().round(6),
        }
    )
    rows, across = panel_shape(len(names), 3 if len(effort_s) <= 31 else 1 if len(names) <= 3 else 2)

    def draw(figure: Figure) -> None:
        for axes, own in zip(panels(figure, list(names), across), np.nan_to_num(rates), strict=True):
            if len(own) <= 60:
                axes.bar(np.arange(len(own)) + 0.5, own, 0.8, color=SKY)
            else:
                axes.stairs(own, fill=True, color=SKY)
            axes.set_ylim(0, 1.05 * own.max() or 1)
            axes.grid(axis="y")
            hatch_unsampled(axes, enough)
            date_axis(axes, days, most=14 // across)
        figure.supylabel(RATE, size=9.5)
        legend(figure, [] if enough.all() else [unsampled_key("Not sampled")])

    caption = (
        f"{RATE} by {days.occasion.name}, over the sites that were recording. A change in which sites "
        "were recording can look like a trend, and each panel has its own scale."
    )
    caption += date_note(days) + tally.subset_note(len(names))
    return chart(
        "detections-by-date",
        caption,
        data,
        draw,
        height_in=0.9 + 1.45 * rows,
        width_in=min(WIDTH_IN, across * (3 + 0.4 * len(effort_s))),
    )
