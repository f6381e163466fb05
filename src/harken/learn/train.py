"""Train a network on labelled audio, from the split to the finished model."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from harken.errors import UsageError
from harken.features.band import Floats
from harken.features.disk import DiskRows
from harken.labels.labelled import Labelled
from harken.labels.splits import clusters, example_counts, split_takes
from harken.labels.synthetic import Pool
from harken.labels.truth import Take
from harken.learn.checkpoint import Checkpoint
from harken.learn.corpus import Corpus
from harken.learn.export import quantise, to_onnx
from harken.learn.finish import HeldOut, calibrated_losses, finish, loses_nothing
from harken.learn.loop import Stage, fit
from harken.learn.networks.base import pick_device
from harken.learn.networks.build import build_network, licence
from harken.learn.networks.unsupervised import Unsupervised
from harken.learn.patches import filter_windows
from harken.learn.sampler import Sampler
from harken.learn.segments import find_segments
from harken.learn.supervised import Supervised
from harken.metrics.trials import typical_clip_s
from harken.model.assess import Assessment
from harken.model.finish import data_card
from harken.model.manifest import Geometry
from harken.model.model import Model
from harken.model.thresholds import Goal
from harken.output import StrPath
from harken.progress import notice, progress
from harken.recipes.geometry import choose_geometry
from harken.recipes.schema import Recipe, Schedule
from harken.version import __version__

_MOST_HELD_OUT = 1200
_REFIT_STEPS = 0.75  # Of the first stage


def train_network(
    data: Labelled,
    takes: Sequence[Take],
    classes: Sequence[str],
    recipe: Recipe,
    goal: Goal,
    *,
    seed: int,
    checkpoint: Path,
    unlabelled: StrPath | None = None,
) -> Model:
    """Train, resuming from `checkpoint` if it belongs to the same data, recipe and seed.

    K-means filters are learned from the `unlabelled` audio, if it is given.
    """
    if unlabelled is not None and recipe.network.kind != "kmeans":
        raise UsageError("Only K-means filters are learned from --unlabelled audio. Choose a kmeans recipe.")
    rng = np.random.default_rng(seed)
    examples = example_counts(takes, len(classes))
    per_class = float(np.median(examples[:, :-1].sum(axis=0)))
    background = any(all(call.timed for call in take.calls()) for take in takes)
    augmentation = recipe.augmentation.for_data(per_class=per_class, background=background)
    recipe = recipe.model_copy(update={"augmentation": augmentation})
    share = min(recipe.schedule.validation, max(0.1, _MOST_HELD_OUT / examples.sum()))
    split = split_takes(takes, data.labels, data.facts, classes=len(classes), share=share, rng=rng)
    geometry = choose_geometry(
        recipe.front_end, takes, len(classes), data.labels, data.facts, timed=recipe.network.timed
    )
    device = pick_device()
    _announce(geometry, data, device)
    pool = Pool.of(takes, data.facts, data.synthetic, classes)
    settings = recipe, seed, geometry, classes, split.held_out.tolist(), unlabelled
    run = run_key(replace(data, facts=pool.facts), pool.takes, *settings)
    saved = Checkpoint.open(checkpoint, run)
    if saved.groups:
        notice(f"Resuming from {checkpoint}.")

    with (
        DiskRows(checkpoint.parent, (geometry.front_end.bands,), np.float32) as frames,
        threadpool_limits({"libscipy_openblas": 1}),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        torch.random.fork_rng(devices=[0] if device.type == "cuda" else []),
    ):
        torch.manual_seed(seed)
        network = build_network(recipe, geometry, len(classes))
        corpus = Corpus(pool.takes, len(classes), geometry, frames, pool.facts, rng)
        clip_s = typical_clip_s(takes, data.facts)
        groups = clusters(takes, data.labels, data.facts)
        held_out = HeldOut(corpus, classes, np.flatnonzero(split.held_out), groups, clip_s, recipe.pooling)
        segments = find_segments(corpus, recipe.segments)
        training, made = np.flatnonzero(pool.training(split.held_out)), range(len(takes), len(pool.takes))
        sampler = Sampler(corpus, training.tolist(), recipe, segments, made)
        if isinstance(network, Unsupervised):
            network.learn_filters(filter_windows(network.settings, sampler, geometry, unlabelled, rng))
        network.place(device)
        steps, batch = _size(recipe.schedule, sampler.examples, network.members)
        lesson = Supervised(sampler, augmentation, batch, network.slots)
        validated = bool(split.kept_whole)
        refit = validated and per_class < recipe.schedule.refit_below
        ranges = _range_windows(lesson, rng)

        with progress("Training", steps * (1 + _REFIT_STEPS * refit)) as advance:
            losses = calibrated_losses if recipe.schedule.calibrated_loss else Assessment.losses
            checked = held_out.for_checks()
            validate = (lambda: losses(checked.assess(to_onnx(network, ranges)))) if validated else None
            stage = Stage(1, lesson, steps, validate)
            taken, history = fit(network, stage, recipe.schedule, seed, saved, advance)
            exported, assessment, quantised = to_onnx(network, ranges), None, False
            if validated:
                exported, assessment, quantised = _smallest(exported, held_out, ranges, recipe)
            if refit:
                everything = Sampler(corpus, range(len(pool.takes)), recipe, segments, made)
                more = ceil(_REFIT_STEPS * taken)
                advance(_REFIT_STEPS * steps - more)
                stage = Stage(2, replace(lesson, sampler=everything), more)
                taken += fit(network, stage, recipe.schedule, seed, saved, advance).steps
                exported = to_onnx(network, ranges)
                exported = quantise(exported, ranges) if quantised else exported

        card = data_card(data, takes, classes) | {
            "licence": licence(recipe),
            "recipe": _public(recipe),
            "seed": seed,
            "steps": taken,
            "history": history,
            "quantised": quantised,
            "refitted": bool(refit),
            "kept_whole": split.kept_whole,
            "held_out": len({takes[number].path for number in held_out.takes}),
        }
        return finish(exported, held_out, assessment, goal, card, data.facts["digest"], rng)


def run_key(data: Labelled, takes: Sequence[Take], *settings: object) -> str:
    """The same for two runs only if they have the same audio, labels and settings."""
    digests = data.facts["digest"].to_dict()
    described = [(digests[take.path], take.channel, take.marks, take.searched) for take in takes]
    return hashlib.sha256(repr((__version__, described, settings)).encode()).hexdigest()


def _public(recipe: Recipe) -> dict[str, Any]:
    """The recipe for a model's card, without the folder of its weights or any password in their URL."""
    settings = recipe.model_dump(mode="json")
    if weights := settings["network"].get("weights"):
        settings["network"]["weights"] = Path(urlsplit(weights).path).name
    return settings


def _announce(geometry: Geometry, data: Labelled, device: torch.device) -> None:
    front_end = geometry.front_end
    notice(
        f"Listening from {front_end.low_hz:.0f} to {front_end.high_hz:.0f} Hz, "
        f"in windows of {geometry.window_s:.3g} s. Training on the {device.type.upper()}."
    )
    if narrow := sum(not front_end.fits(rate) for rate in data.facts["sample_rate"]):
        notice(
            f"Warning: {narrow:,} labelled recordings cannot hold this band, and in a scan such files "
            "give no effort. Give --sample-rate if your recorders run slower."
        )


def _smallest(
    network: bytes, held_out: HeldOut, ranges: Floats, recipe: Recipe
) -> tuple[bytes, Assessment, bool]:
    """The network, quantised if that loses nothing, with its assessment and whether it was."""
    before = held_out.assess(network)
    if recipe.network.quantise:
        small = quantise(network, ranges)
        if loses_nothing(after := held_out.assess(small), before):
            return small, after, True
    return network, before, False


def _size(schedule: Schedule, examples: float, members: int) -> tuple[int, int]:
    """The number of steps, and of windows in each, for each of the members that share the work."""
    batch = schedule.batch or (64 if examples > 2000 else 32)
    steps = ceil(min(schedule.epochs * examples / batch, schedule.max_steps) / members)
    return min(max(steps, schedule.min_steps), schedule.max_steps), batch


def _range_windows(lesson: Supervised, rng: np.random.Generator) -> Floats:
    """Training windows, plain and augmented, from which quantisation takes its ranges."""
    windows = lesson.sampler.draw(96, rng)
    return np.concatenate([windows.frames, lesson.make(windows, torch.device("cpu"), rng).frames[:32]])
