"""Make a student: cut the audio, score it with the teacher, train, and measure their agreement."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harken.errors import HarkenError
from harken.evaluation.metrics.ranking import auc_and_ap
from harken.evaluation.thresholds import NOISE_MARGIN
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.inference.engine import Engine
from harken.model.logits import logit, probability
from harken.model.manifest import Class, Geometry, Manifest
from harken.model.model import Model
from harken.progress import notice, progress
from harken.training.finish import loudest_noise
from harken.training.networks.architectures.base import pick_device, seeded
from harken.training.networks.checkpoint import Checkpoint
from harken.training.networks.distil.dataset import (
    DistillationDataset,
    make_dataset,
    score_pieces,
    spectrograms,
)
from harken.training.networks.distil.objective import DistillationObjective, Student
from harken.training.networks.distil.pieces import Pieces, Source, cut_pieces
from harken.training.networks.export import quantise, to_onnx
from harken.training.networks.loop import Stage, fit
from harken.training.recipes.geometry import band_geometry
from harken.training.recipes.schema import FrontEnd, Schedule
from harken.training.teacher import Teacher
from harken.version import __version__


def agreement(
    student: Floats, teacher: Floats, entries: Sequence[Class], thresholds: Floats
) -> list[dict[str, Any]]:
    """Return a row of measures for each class, with the teacher's detections as the truth.

    Logits are [window, class]. `screening_recall` is for the class scanned alone. When it is scanned with
    other classes, the windows that pass for those are confirmed too.
    """
    rows = []
    for entry, own, theirs, threshold in zip(entries, student.T, teacher.T, thresholds, strict=True):
        wanted, found = theirs >= threshold, own >= logit(entry.threshold)
        ranked = wanted.any() and not wanted.all()
        rows.append(
            {
                "label": entry.name,
                "detections": int(wanted.sum()),
                "recall": float(found[wanted].mean()) if wanted.any() else None,
                "precision": float(wanted[found].mean()) if found.any() else None,
                "average_precision": float(auc_and_ap(own, wanted, np.ones((1, len(own))))[1][0])
                if ranked
                else None,
                "correlation": float(np.corrcoef(own, theirs)[0, 1])
                if np.ptp(own) * np.ptp(theirs)
                else None,
                "screening_recall": float(np.mean(own[wanted] >= logit(entry.screen)))
                if wanted.any()
                else None,
            }
        )
    return rows


def screened(student: Floats, entries: Sequence[Class]) -> NDArray[np.bool_]:
    """Return which windows pass screening. The teacher then scores every class in them."""
    return np.asarray(np.any(student >= logit([entry.screen for entry in entries]), axis=1))


MAX_CLASSES = 1000

_HELD_OUT = 0.1
_SCREEN_BELOW = 3.0  # How many logits the screening level lies under the threshold
_QUANTISING_MAY_ADD = 0.05  # The share by which quantising may raise the student's error


@dataclass(frozen=True)
class StudentSettings:
    """The settings that decide how long a student trains and how large it is."""

    steps: int
    mixtures: int
    width: int


def train_student(
    teacher: Model, sources: Sequence[Source], effort: StudentSettings, *, seed: int, checkpoint: Path
) -> Model:
    """Train a student. A teacher with over `MAX_CLASSES` is first narrowed to those that it detects."""
    rng = np.random.default_rng(seed)
    geometry, rate = _geometry(teacher, sources)
    folder = checkpoint.parent
    with (
        DiskRows(folder, (ceil(geometry.window_s * rate),), np.float16) as samples,
        DiskRows(folder, (geometry.window_frames, geometry.front_end.bands), np.float16) as frames,
    ):
        pieces = cut_pieces(
            sources, geometry.window_s, rate, samples, rng, repeat=bool(geometry.repeat_frames)
        )
        if len(set(pieces.source)) < 2:
            raise HarkenError(
                "A student needs two or more different recordings with sound, one to be tested on."
            )
        logits, embeddings = score_pieces(Teacher(teacher), pieces)
        detected = logits >= logit(list(teacher.thresholds.values()))
        held_out = _hold_out(pieces, detected, rng)
        has_detections = np.asarray(detected[~held_out].any(axis=0))
        if not has_detections.any():
            raise HarkenError(
                f"{teacher.name} detects nothing in this audio, so a student could learn nothing. "
                "Give recordings that hold some calls."
            )
        if len(has_detections) > MAX_CLASSES:
            margins = logits[~held_out].max(axis=0) - logit(list(teacher.thresholds.values()))
            kept = np.sort(np.argsort(-margins)[: min(has_detections.sum(), MAX_CLASSES)])
            teacher = teacher.narrowed(np.array(teacher.classes)[kept].tolist())
            logits, has_detections = logits[:, kept], has_detections[kept]
            notice(f"The student learns only the {len(kept):,} classes that its teacher detects here.")
        scorer, training = Teacher(teacher), np.flatnonzero(~held_out)
        teacher_outputs = logits, embeddings
        dataset = make_dataset(
            scorer,
            pieces,
            training,
            teacher_outputs,
            geometry,
            mixtures=effort.mixtures,
            seed=seed,
            frames=frames,
        )
        saved = Checkpoint.open(checkpoint, teacher.digest, scorer.thresholds.tolist(), sources, effort, seed)
        raw, history = _fit_student(dataset, scorer.thresholds, teacher, geometry, effort, seed, saved)
        test_windows = spectrograms(
            [pieces.plain(number) for number in np.flatnonzero(held_out).tolist()], rate, geometry
        )

    noise = loudest_noise(raw, rng) + NOISE_MARGIN
    levels = probability([np.maximum(scorer.thresholds, noise), scorer.thresholds - _SCREEN_BELOW])
    entries = [
        Class(name=name, threshold=t, screen=s) for name, t, s in zip(teacher.classes, *levels, strict=True)
    ]
    student_logits = Engine(raw).score_windows(test_windows)[0]
    hits, passed = logits[held_out] >= scorer.thresholds, screened(student_logits, entries)
    unheard = [name for name, known in zip(teacher.classes, has_detections, strict=True) if not known]
    card = {
        "harken_version": __version__,
        "teacher": Path(teacher.name).name,
        **teacher.terms,
        **vars(effort),
        "seed": seed,
        "history": history,
        "recordings": len(set(pieces.source)),
        "held_out": len(set(pieces.source[held_out])),
        "held_out_windows": len(test_windows),
        "agreement": agreement(student_logits, logits[held_out], entries, scorer.thresholds),
        "screening": {
            "passed": float(passed.mean()),
            "recall": float(hits[passed].sum() / hits.sum()) if hits.any() else None,
        },
        "unheard": unheard,
    }
    return raw.changed(
        classes=entries,
        card=card,
        training_hashes=teacher.manifest.training_hashes,
        priors=teacher.manifest.priors,
        pooling=teacher.manifest.pooling,
    )


def _geometry(teacher: Model, sources: Sequence[Source]) -> tuple[Geometry, int]:
    """Return the student's geometry, from the teacher's window and band, and a sample rate for both."""
    own, encoding = teacher.manifest.geometry, teacher.manifest.encoding
    band, rate = own.front_end, median_low(source.sample_rate for source in sources)
    if not band.fits(rate):
        raise HarkenError(
            f"Most of this audio holds sound up to {rate / 2:g} Hz, and {teacher.name} listens up to "
            f"{band.high_hz:g} Hz. Give recordings made at a higher rate."
        )
    top_hz = max((encoding and encoding.top_hz) or 0, band.high_hz)
    # A trained model states its own band. A pretrained classifier states only the least that it needs.
    high_hz = min(band.high_hz if "validated" in teacher.card else top_hz, rate / 2)
    geometry = band_geometry(FrontEnd(), band.low_hz, high_hz, own.window_s)
    repeat = own.repeat_frames and geometry.window_frames
    return geometry.model_copy(update={"repeat_frames": repeat}), min(rate, 1000 * ceil(2.1 * top_hz / 1000))


def _hold_out(pieces: Pieces, detected: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Hold out random whole recordings, if possible leaving half of each class's for training."""
    sources, firsts = np.unique(pieces.source, return_index=True)
    has = np.logical_or.reduceat(detected, firsts)
    chosen: list[int] = []
    spare, order = has.sum(axis=0) // 2, rng.permutation(len(sources))
    for number in order:
        if len(chosen) < _HELD_OUT * len(sources) and np.all(spare >= has[number]):
            chosen.append(number)
            spare -= has[number]
    return np.isin(pieces.source, sources[chosen or order[:1]])


def _fit_student(
    dataset: DistillationDataset,
    thresholds: Floats,
    teacher: Model,
    geometry: Geometry,
    effort: StudentSettings,
    seed: int,
    saved: Checkpoint,
) -> tuple[Model, list[Any]]:
    """Return the student and its loss history. It is quantised unless that makes it agree less."""
    with seeded(seed), progress("Training", effort.steps) as advance:
        student = Student(geometry, dataset, effort.width).place(pick_device())
        stage = Stage(1, DistillationObjective(dataset, thresholds), effort.steps)
        history = fit(
            student, stage, Schedule(learning_rate=0.02, weight_decay=0.05), seed, saved, advance
        ).history
    chosen = np.random.default_rng(seed).permutation(len(dataset.logits))[:512]
    windows, wanted = dataset.frames[chosen].astype(np.float32), probability(dataset.logits[chosen])
    manifest = Manifest(geometry=geometry, classes=[Class(name=name) for name in teacher.classes])
    full = Model(manifest, to_onnx(student.compact, windows))
    small = Model(manifest, quantise(full.network, windows[:192]))
    before, after = (
        np.mean((probability(Engine(model).score_windows(windows)[0]) - wanted) ** 2)
        for model in (full, small)
    )
    return small if after <= (1 + _QUANTISING_MAY_ADD) * before else full, history
