"""Estimate the share of a survey's windows that hold each class.

The survey's scores alone cannot show it, because common calls look like background. The labels are needed
too.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from harken.evaluation.assess import Assessment
from harken.evaluation.background import COMMON, DEFAULT_RATE, Array
from harken.evaluation.metrics.trials import NO, YES
from harken.model.head import Head
from harken.training.heads.fit import USUAL_PENALTY, Fit, Fitter
from harken.training.heads.survey import SurveySample

_TRUSTED = 2.0
_BESIDE_WINDOWS = 10


def shares_by_labels(fitter: Fitter, survey: SurveySample) -> Array:
    """Return the share that is detected by a head fitted without the survey, or NaN if it is unreliable.

    A reliable head relies on the encoder's own class, or has trained on the background between the calls. Any
    other may mistake a whole site for the call.
    """
    alone = replace(fitter, survey=None)
    fit, bags = alone.fit(fitter.examples.bags, USUAL_PENALTY), fitter.examples.bags
    real = [bag for bag in bags if bag.real]
    targets, recordings = np.array([bag.target for bag in real]), np.array([bag.recording for bag in real])
    beside = [np.sum((own == NO) & np.isin(recordings, recordings[own == YES])) for own in targets.T]
    usual = alone.expected_thresholds(fit, survey.step_s)[DEFAULT_RATE]
    least = np.where(fit.trust >= _TRUSTED, usual, np.fmax(usual, alone.training_calls(fit.head) / 2))
    shares = np.mean(survey.scores(fit.head).logits >= least, axis=0)
    return np.where((fit.trust >= _TRUSTED) | (np.array(beside) >= _BESIDE_WINDOWS), shares, np.nan)


def overestimated(
    shares: Array, survey: SurveySample, fit: Fit, held_out: Assessment | None
) -> NDArray[np.bool_]:
    """Return the classes whose share is wrong, since held-out background is detected about as often."""
    if held_out is None:
        return np.zeros(len(shares), bool)
    lowest = survey.scores(fit.head).passing(np.nan_to_num(shares))
    logits, absent = held_out.examples.logits, held_out.examples.truth == NO
    passed = np.sum(absent & (logits >= lowest), axis=0) / absent.sum(axis=0).clip(1)
    return np.asarray((shares >= COMMON) & (fit.trust < _TRUSTED) & (passed > shares / 2))


def shares_by_scores(fitter: Fitter, survey: SurveySample, head: Head, held_out: Assessment | None) -> Array:
    """Estimate shares from the windows that score as high as the labelled calls.

    `head` was fitted with the survey. Training calls score too well, so they give too low a share, but they
    need no labelled background.
    """
    scores = survey.scores(head)
    shares = 2 * np.mean(scores.logits >= fitter.training_calls(head), axis=0)
    if held_out:
        shares = np.maximum(shares, scores.call_shares(held_out.examples.logits, held_out.examples.truth))
    return np.asarray(shares.clip(max=1))
