"""Find what a network hears between the marked calls, which may be calls that the labels leave out."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from harken.labels.truth import ALL, Truth
from harken.labels.unmarked import Sound, doubted
from harken.learn.corpus import Corpus
from harken.learn.sampler import CALL_LOGIT
from harken.metrics.trials import NO, YES, ScoredTake
from harken.model.assess import Assessment, score_take
from harken.model.engine import Engine, Scored
from harken.model.events import Window, find_events


def score_and_find(engine: Engine, corpus: Corpus, number: int) -> tuple[ScoredTake, list[Sound]]:
    """Score a take, and list what the network hears between its marked calls."""
    take, geometry = corpus.takes[number], corpus.geometry
    slot, hop_s = geometry.window_frames // engine.slots, geometry.front_end.hop_s
    windows: dict[int, list[Window]] = {label: [] for label in take.timed_classes()}

    def watch(scored: Scored) -> None:
        for label, own in windows.items():
            for channel, at in np.argwhere(scored.logits[..., label] > CALL_LOGIT).tolist():
                logit, activity = scored.logits[channel, at, label], scored.activity[channel, at, :, label]
                own.append(Window(channel, round(scored.starts[at] / slot), float(logit), activity.copy()))

    scored = score_take(engine, number, take, corpus.blocks(number), watch)
    span, sounds = corpus.span(number), []
    for label, own in windows.items():
        for event in find_events(own, CALL_LOGIT):
            around = span.start + np.arange((event.start - 1) * slot, (event.stop + 1) * slot)
            if corpus.assumed(around.clip(span.start, span.stop - 1))[:, label].all():
                end_s = min(event.stop * slot, len(scored.live)) * hop_s
                sounds.append(Sound(number, event.start * slot * hop_s, end_s, label, event.logit))
    return scored, sounds


def like_marked(sounds: Iterable[Sound], assessment: Assessment, corpus: Corpus) -> list[Sound]:
    """The held-out sounds that should not count as false alarms.

    Each must score as the marked calls do, and above all audio that is known to lack its class. A model
    that errs everywhere therefore has next to nothing excused.
    """
    examples, background, geometry = assessment.examples, assessment.background, corpus.geometry
    middles = ((background.start_s + background.end_s) / 2 / geometry.front_end.hop_s).astype(np.int64)
    known = (background.truth == NO) & ~corpus.assumed(corpus.bounds[background.take] + middles)
    levels = np.max(background.logits, axis=0, where=known, initial=-np.inf)
    for label in np.flatnonzero(np.any(examples.truth == YES, axis=0)):
        marked = examples.logits[examples.truth[:, label] == YES, label]
        # With no known background to compare with, only the clearest sounds are excused.
        levels[label] = max(levels[label], np.quantile(marked, 0.25 if known[:, label].any() else 0.5))

    def near_absence(sound: Sound) -> bool:
        """Doubt there would change which examples are judged, and checks are compared example by example."""
        start_s, end_s = sound.start_s - 1.1 * geometry.window_s, sound.end_s + 1.1 * geometry.window_s
        own = (mark for mark in corpus.takes[sound.take].marks if mark.label in (sound.label, ALL))
        return any(
            mark.truth == Truth.ABSENT and mark.start_s < end_s and mark.end_s > start_s for mark in own
        )

    return [sound for sound in sounds if sound.logit > levels[sound.label] and not near_absence(sound)]


def excused(scored: ScoredTake, sounds: Iterable[Sound]) -> ScoredTake:
    """The take with its truth painted anew, as unknown wherever one of these sounds lies."""
    take = doubted(scored.take, sounds)
    return replace(
        scored, take=take, truth=take.paint(len(scored.live), scored.hop_s, scored.logits.shape[1])
    )
