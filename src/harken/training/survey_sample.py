"""Sample stretches of unlabelled audio for training, and score them."""

from dataclasses import replace

import numpy as np

from harken.cores import in_threads
from harken.evaluation.background import MIN_WINDOWS, SurveyScores
from harken.features.band import Floats
from harken.inference.engine import NOTHING, Engine, Scored
from harken.labels.unlabelled import Stretch, UnlabelledAudio
from harken.model.manifest import Geometry
from harken.model.model import Model
from harken.progress import warn

_SURVEY_WINDOWS = 10_000


def score_survey(model: Model, unlabelled: UnlabelledAudio) -> SurveyScores | None:
    """Score a sample of the survey with a network. Returns None if there is too little audio."""
    engine, geometry = Engine(model), model.manifest.geometry

    def score(stretch: Stretch) -> tuple[Floats, float]:
        parts = engine.score(geometry.front_end.stream([stretch.read()], stretch.file.sample_rate))
        logits = np.concatenate([np.zeros((0, len(model.classes)), np.float32), *map(_best, parts)])
        live = np.any(logits != NOTHING, axis=1)
        return logits[live], stretch.seconds * live.sum() / max(len(live), 1)

    # A different seed gives stretches that training did not use, if the survey is large enough.
    others = replace(unlabelled, seed=unlabelled.seed + 1)
    stretches = survey_stretches(others, geometry, _SURVEY_WINDOWS)
    scores = SurveyScores.join(in_threads("Scoring unlabelled audio", score, stretches), geometry.step_s)
    return scores if is_enough(unlabelled, geometry, len(scores.logits)) else None


def _best(scored: Scored) -> Floats:
    return np.asarray(scored.logits.max(axis=0))


def survey_stretches(unlabelled: UnlabelledAudio, geometry: Geometry, windows: int) -> list[Stretch]:
    """Sample about this many windows, from the recordings whose sample rate covers the model's band."""
    band = geometry.front_end
    return unlabelled.covering_band(band.fits, band.high_hz).stretches(
        geometry.window_s, geometry.step_s, windows
    )


def is_enough(unlabelled: UnlabelledAudio, geometry: Geometry, live_windows: int) -> bool:
    """Whether a sample is large enough to show the survey's background.

    Raises an error if it is all silence, and warns of other faults.
    """
    if narrow := sum(not geometry.front_end.fits(file.sample_rate) for file in unlabelled.files):
        warn(
            f"{narrow:,} of the {len(unlabelled.files):,} recordings sampled from {unlabelled.name} "
            f"cannot hold the band, up to {geometry.front_end.high_hz:g} Hz. They teach nothing, and in a "
            "scan they give no effort. Give `sample_rate` to listen to less."
        )
    if not live_windows:
        raise unlabelled.silent()
    if live_windows < MIN_WINDOWS:
        warn(f"{unlabelled.name} holds too little sound, so thresholds rest on the labels alone.")
    return live_windows >= MIN_WINDOWS
