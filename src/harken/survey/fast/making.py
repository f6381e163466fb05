"""Make a quick screen from what the model found in a survey, or say why none should be used."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from harken.audio.source import Source
from harken.features.band import Floats
from harken.inference.quick.cascade import NEIGHBOURS, near_any
from harken.inference.quick.screen import QuickScreen
from harken.model.model import Model
from harken.progress import notice, span
from harken.survey.fast.examples import Excerpt, ExcerptReader, StoredScores
from harken.survey.fast.listener import Heard, Listener
from harken.survey.fast.pace import Pace, mixtures_in_time
from harken.survey.fast.screens import Screens
from harken.survey.store import SurveyStore
from harken.training.quick_screen import BACKGROUND, FOLDS, Examples, Kind, deal_folds, fit_screen
from harken.training.teacher import hint_projection
from harken.wording import count, some

LEAST_BOUTS = 5
"""The separate recordings, or distant parts of one, in which the model must have detected each class."""

_LIKELY = 2.0  # A call is likely in a window that scores within so many units of a threshold.
_USUAL = 0.8  # This share of the windows lies at least `_USUAL_UNITS` under the threshold.
_USUAL_UNITS = 4.0
_LEAST_BACKGROUNDS = 200
_CAUTION_AFTER_FAILURE = 3.0
_HINTS, _PROJECTED_BATCHES = 32, 200


class NoScreen(Exception):
    """Why no screen should be used. More audio may change that."""


def make_screen(
    survey: SurveyStore, source: Source, screens: Screens, pace: Pace, mixtures: int
) -> QuickScreen:
    """Make a screen for the run's model and thresholds, or raise `NoScreen`."""
    began, model, rng = time.monotonic(), Model.load(survey.model_path), np.random.default_rng(0)
    geometry = model.manifest.geometry
    stored = StoredScores(survey, geometry)
    calls, stretches, labelled = stored.calls(rng), stored.stretches(rng), []
    # A rare class's detections may all be false, so what people have labelled always counts.
    if "validated" in model.card or any(survey.folder.glob("*.sqlite")):
        from harken.survey.fast.labelled import labelled_calls

        labelled = labelled_calls(survey, model)
    if not labelled:
        _require_evidence([(one, stored.above(one)) for one in calls], model.classes)
    _units([stored.above(one) for one in stretches], pace)

    reader = ExcerptReader(survey, source, geometry, {one.path for one in (*calls, *stretches, *labelled)})
    listener = Listener(model, reader, stored)
    heard = listener.hear({Kind.RANDOM: stretches, Kind.FOUND: calls, Kind.LABELLED: labelled})
    _require_evidence([(one.excerpt, one.above) for one in heard], model.classes)
    random = [one.above for one in heard if one.kind == Kind.RANDOM]
    units = _units(random, pace)
    heard = _dealt(heard, units)
    made = listener.faint_copies(heard, rng)
    mixtures = min(mixtures, mixtures_in_time(listener.model_s()))  # The workers may be far quicker.
    for fold in range(FOLDS):
        made += listener.mixtures([one for one in heard if one.fold == fold], mixtures // FOLDS, rng)
    examples = _examples([*heard, *made], units, geometry.step_s)
    fitted = fit_screen(examples, _CAUTION_AFTER_FAILURE ** screens.failures())

    likely = (stored.thresholds - _LIKELY * units).tolist()
    screen = QuickScreen(
        fitted.banks, screens.new_name(), survey.settings.thresholds, likely, fitted.falloff, most_scored=1
    )
    screen = replace(screen, most_scored=pace.most_scored(listener.screening_s(screen)))
    passed = fitted.passed[examples.kinds == Kind.RANDOM]
    scored = np.mean(passed | _followed(random, units)) + fitted.sampled_share
    if scored > screen.most_scored:
        raise NoScreen(f"to keep the detections, a screen would pass {scored:.0%} of the audio.")
    tried = fitted.passed[(examples.above >= 0).any(axis=1) & (examples.kinds == Kind.FOUND)]
    notice(
        f"Made a screen in {span(time.monotonic() - began)}. In recordings that it had not met, it passed "
        f"{passed.mean():.0%} of the audio, and led to {tried.sum():,} of {count(len(tried), 'window')} "
        "with a detection."
    )
    return screen


def _require_evidence(scores: Iterable[tuple[Excerpt, Floats]], classes: Sequence[str]) -> None:
    """Refuse if any class is too rare. The model scores all at once, so none can be screened on its own."""
    bouts: dict[str, set[object]] = {name: set() for name in classes}
    for excerpt, above in scores:
        for place in np.flatnonzero((above >= 0).any(axis=0)).tolist():
            bouts[classes[place]].add(excerpt.bout)
    if rare := [name for name, own in bouts.items() if len(own) < LEAST_BOUTS]:
        raise NoScreen(
            f"the model has found {some(rare)} in fewer than {LEAST_BOUTS} recordings, so a screen might "
            "hide such calls unnoticed."
        )


def _units(random: Sequence[Floats], pace: Pace) -> Floats:
    """Return each class's unit of score, or refuse if too little of the audio is background.

    It is one logit, or less if the class's usual scores lie close under its threshold.
    """
    if sum(map(len, random)) < _LEAST_BACKGROUNDS:
        raise NoScreen("too little audio has been scanned in full to learn from.")
    above = np.concatenate(random)
    units = (-np.quantile(above, _USUAL, axis=0) / _USUAL_UNITS).clip(1e-3, 1).astype(np.float32)
    backgrounds = np.count_nonzero((above <= BACKGROUND * units).all(axis=1))
    if backgrounds < _LEAST_BACKGROUNDS or _followed(random, units).mean() > pace.most_scored():
        raise NoScreen("too little of the audio is free of calls for a screen to save time.")
    return np.asarray(units)


def _followed(stretches: Iterable[Floats], units: Floats) -> NDArray[np.bool_]:
    return np.concatenate([near_any((above >= -_LIKELY * units).any(axis=1)) for above in stretches])


def _dealt(heard: Sequence[Heard], units: Floats) -> list[Heard]:
    """Give each excerpt a fold. Recordings are kept whole, unless too few hold a class, or background."""
    sizes, above = [len(one.above) for one in heard], np.concatenate([one.above for one in heard]) / units

    def numbered(names: Iterable[object]) -> NDArray[np.intp]:
        return np.repeat(np.unique(list(map(repr, names)), return_inverse=True)[1], sizes)

    sources = numbered(one.excerpt.path for one in heard)
    quiet = (above.max(axis=1) <= BACKGROUND) & np.repeat([one.kind == Kind.RANDOM for one in heard], sizes)
    if min(len(set(sources[own])) for own in (quiet, *(above.T >= 0))) < LEAST_BOUTS:
        sources = numbered(one.excerpt.bout for one in heard)
    folds = deal_folds(sources, above)
    if len(set(folds[quiet])) < 2:
        raise NoScreen("the audio without calls comes from too few recordings to test a screen on.")
    return [
        one._replace(fold=int(fold)) for one, fold in zip(heard, folds[np.cumsum(sizes) - 1], strict=True)
    ]


def _hints(heard: Sequence[Heard]) -> Floats:
    """Return the principal components of each window's embedding, or zeros where that is not known."""
    known = [one.embeddings for one in heard if one.embeddings is not None]
    if not known:
        return np.zeros((sum(len(one.above) for one in heard), 0), np.float32)
    some = np.concatenate(known[:: 1 + len(known) // _PROJECTED_BATCHES], dtype=np.float32)
    project = hint_projection(some, _HINTS)
    none = np.zeros_like(project(some[:1]))
    return np.concatenate(
        [
            none.repeat(len(one.above), 0)
            if one.embeddings is None
            else project(one.embeddings.astype(np.float32))
            for one in heard
        ]
    )


def _examples(heard: Sequence[Heard], units: Floats, step_s: float) -> Examples:
    sizes, above = [len(one.above) for one in heard], np.concatenate([one.above for one in heard]) / units
    folds, kinds = np.repeat([(one.fold, one.kind) for one in heard], sizes, axis=0).T
    chains, firsts = np.arange(len(above)), np.cumsum([0, *sizes])
    likely = sorted(
        (one.excerpt, first)
        for one, first in zip(heard, firsts.tolist(), strict=False)
        if one.kind == Kind.FOUND and above[first].max() >= -_LIKELY
    )
    for (before, earlier), (after, later) in pairwise(likely):
        if before[:2] == after[:2] and round((after.start_s - before.start_s) / step_s) <= NEIGHBOURS:
            chains[later] = chains[earlier]
    outlines = [outline for one in heard for outline in one.outlines]
    return Examples(outlines, above, _hints(heard), folds, kinds, chains)
