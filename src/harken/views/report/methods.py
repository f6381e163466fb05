"""The report's paragraph for the methods of a paper, written from what the survey and its model record."""

import pandas as pd

from harken.features.waveform import Waveform
from harken.progress import span
from harken.version import __version__
from harken.views.page import Section, interval, number, score
from harken.views.report.tally import Tally
from harken.wording import count, some

_MAX_NAMED = 8


def methods_section(tally: Tally, precision: pd.DataFrame) -> Section:
    model = tally.results.model
    sentences = [_audio(tally), _model(tally), _thresholds(tally), _review(tally, precision)]
    licence = str(model.card.get("licence") or "not stated").rstrip(".")
    credit = f"Licence of the model: {licence}."
    if citation := model.card.get("citation"):
        credit += f" Cite: {citation}"
    return Section("Methods", [" ".join(sentences), credit])


def _audio(tally: Tally) -> str:
    results = tally.results
    live = results.files["effort_s"] > 0
    times = results.effort["time"].dropna()
    dates = f" between {times.min():%Y-%m-%d} and {times.max():%Y-%m-%d}" if len(times) else ""
    text = (
        f"We used Harken {__version__} to analyse {span(tally.total_h * 3600)} of live audio in "
        f"{count(int(live.sum()), 'recording')}, made at {count(int((tally.site_h > 0).sum()), 'site')}"
        f"{dates}. Digital silence, unreadable files and time recorded twice were not counted as effort."
    )
    calendar = results.calendar
    if zones := sorted(results.files["timezone"][live & calendar.is_local].unique()):
        text += f" Days and hours are local ({some(zones)})."
    if by_clock := int((live & calendar.dated & ~calendar.is_local).sum()):
        text += f" For {count(by_clock, 'recording')}, days and hours are those of the recorder's clock."
    return text


def _model(tally: Tally) -> str:
    model = tally.results.model
    card, geometry, band = model.card, model.manifest.geometry, model.manifest.geometry.front_end
    audio = f"{number(band.low_hz)}–{number(band.high_hz)} Hz"
    if isinstance(band, Waveform):
        audio = f"audio sampled at {number(band.sample_rate)} Hz"
    text = (
        f"The detector (model {model.digest[:12]}, {count(len(model.classes), 'class')}) scored "
        f"{audio} in windows of {geometry.window_s:.3g} s, every "
        f"{geometry.step_frames * band.hop_s:.3g} s."
    )
    recipe = card.get("recipe")
    name = recipe.get("name") if isinstance(recipe, dict) else recipe
    made = [
        f" on {count(card['recordings'], 'labelled recording')}"
        if isinstance(card.get("recordings"), int)
        else "",
        f" with the {name} recipe" if name else "",
    ]
    if "teacher" in card:
        text += f" It is a student of {card['teacher']}."
    elif "encoder" in card:
        text += f" It is {'built on ' * ('validated' in card)}the pretrained model {card['encoder']}."
    if screen := tally.results.survey.settings.screened_by:
        text += f" It heard only the audio that a faster model ({screen[:12]}) had picked out."
    if any(made):
        text += f" It was trained{''.join(made)}."
    if model.manifest.priors:
        kinds = some(model.manifest.priors.counts, 6)
        text += f" Scores were adjusted by priors on {kinds}, which could remove a detection but not add one."
    return text + " We did not validate it on held-out audio." * (not card.get("validated"))


def _thresholds(tally: Tally) -> str:
    results = tally.results
    used = {n: results.thresholds[n] for n in results.classes[tally.order] if n in results.thresholds}
    values = {score(value) for value in used.values()}
    each = some((f"{score(value)} for {name}" for name, value in used.items()), _MAX_NAMED)
    text = (
        f"A detection was a peak in a class's score of at least {min(values) if len(values) == 1 else each}."
    )
    if reviewed := [name for name in used if results.set_by[name] == "review"]:
        text += f" Review set the threshold for {some(reviewed, _MAX_NAMED)}."
    return text if used else ""


def _review(tally: Tally, precision: pd.DataFrame) -> str:
    results = tally.results
    confirmed, rejected = (int(tally.timed[kind].sum()) for kind in ("verified", "rejected"))
    if not confirmed + rejected:
        return "No detection was confirmed or rejected in review."
    text = f"Review confirmed {count(confirmed, 'call')}, and removed {count(rejected, 'false detection')}."
    others = "No others were counted" if results.verified else "Detections without a sure verdict were kept"
    text += f" Confirmed calls were counted whatever their score. {others}."
    if len(precision):
        values = map(interval, precision["precision"], precision["low"], precision["high"], strict=True)
        each = some(
            (f"{v} for {name}" for v, name in zip(values, precision["label"], strict=True)), _MAX_NAMED
        )
        text += f" From a sample stratified by score, precision (95% interval) was {each}."
    return text
