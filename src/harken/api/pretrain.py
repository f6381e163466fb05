"""Learn an encoder from audio that has no labels."""

from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Unpack

import numpy as np

from harken.api import model as api
from harken.api.inputs import model_target
from harken.errors import HarkenError, UsageError, check_ranges
from harken.features.pictures import Crop, holds_only_pictures
from harken.keywords import with_options
from harken.model.network import Network
from harken.options.common import Overwrite, Seed
from harken.options.training import BandOptions
from harken.output import StrPath, check_output
from harken.progress import notice
from harken.training.candidates import check_seed, checkpoint_of, require_training
from harken.training.recipes.load import load_recipe
from harken.training.spectrogram_sample import PICTURE, from_audio, from_pictures

MIN_EXAMPLES = 8

_NETWORKS = {"compact": {"kind": "compact", "members": 1}, "resnet18": {"kind": "resnet"}}
_LEARNING_RATES = {"compact": 0.01, "resnet18": 0.005}
_SCHEDULE = {"pretrained_rate": 0.001, "weight_decay": 0.1}
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 24, 160, 800
_DRAWN_PAIRS, _DRAWN_POINTS = 8, 1000


@with_options
def pretrain(
    audio: StrPath,
    *,
    out: StrPath | None = None,
    network: str = "compact",
    weights: str | None = None,
    multi_scale: bool = True,
    attention: bool = True,
    views: str = "default",
    steps: int | None = None,
    batch: int = 32,
    temperature: float = 0.2,
    crop: Crop | None = None,
    report: StrPath | None = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **front_end: Unpack[BandOptions],
) -> api.Model:
    """Learn an encoder from recordings without labels, by SimCLR, and return it.

    Args:
        audio: A folder of recordings, or of pictures of spectrograms.
        out: The model file to write. With it, the same call resumes after an interruption.
        network: compact or resnet18.
        weights: Start resnet18 from imagenet, or from a file of weights.
        multi_scale: Add multi-scale blocks.
        attention: Add attention over frequency and time.
        views: The augmentations that make each pair: default, or study for the study's six.
        steps: How many batches to train on. The default is from 160 to 800, by the amount of audio.
        batch: The pairs in a batch. The study had 256.
        temperature: The temperature of the NT-Xent loss. The study had 0.5.
        crop: For pictures: the left, top, right and bottom of the spectrogram, in pixels.
        report: A page to write, with the pairs, the loss and the features.

    Example:
        >>> encoder = harken.pretrain("audio")
    """
    if network not in _NETWORKS or views not in ("default", "study"):
        raise UsageError("`network` must be compact or resnet18, and `views` default or study. Correct them.")
    if weights is not None and network != "resnet18":
        raise UsageError('Only a ResNet can start from `weights`. Add `network="resnet18"`.')
    check_ranges(
        ("steps", steps, 0, 10**7),
        ("batch", batch, 4, 4096),
        ("temperature", temperature, 0.01, 10),
    )
    check_seed(seed)
    changes = {"front_end": front_end, "network": {"weights": weights}}
    schedule = _SCHEDULE | {"learning_rate": _LEARNING_RATES[network]}
    recipe = load_recipe({"network": _NETWORKS[network], "schedule": schedule}, changes)
    if out is not None:
        check_output(out, overwrite=overwrite)
    page = None if report is None else check_output(report, overwrite=overwrite)
    require_training()

    rng, pictured = np.random.default_rng(seed), holds_only_pictures(audio)
    if any(value is not None for value in front_end.values()) if pictured else crop:
        raise UsageError(
            "`crop` is for pictures, and the band and window are for audio. Drop the other kind."
        )
    data = from_pictures(audio, crop, PICTURE, rng) if pictured else from_audio(audio, recipe.front_end, rng)
    count, geometry = len(data.stretches), data.geometry
    if count < MIN_EXAMPLES:
        raise HarkenError(
            f"{audio} gives too few examples to contrast: {count}, and {MIN_EXAMPLES} are needed. "
            "Give more, best of all hundreds."
        )
    if not pictured:
        notice(
            f"Learning from {count:,} stretches, from {geometry.front_end.low_hz:.0f} to "
            f"{geometry.front_end.high_hz:.0f} Hz, in windows of {geometry.window_s:.3g} s."
        )
    from harken.training.networks.simclr import ContrastiveObjective, train_encoder

    objective = ContrastiveObjective(
        data.stretches, geometry.window_frames, min(batch, count), temperature, views == "study"
    )
    if steps is None:
        steps = min(max(ceil(_EPOCHS * count / objective.batch), _FEWEST_STEPS), _MOST_STEPS)
    blocks = ["multi-scale"] * multi_scale + ["attention"] * attention
    with model_target(out, overwrite=overwrite) as target:
        checkpoint = checkpoint_of(target)
        model = train_encoder(
            objective, geometry, recipe, blocks, steps=steps, seed=seed, checkpoint=checkpoint
        )
        model = replace(model, name=str(out or target.name)).changed(
            card=model.card | {"unreadable": len(data.failed)}
        )
        if pictured and (encoding := model.manifest.encoding):
            # Like ImageNet's ResNet, it takes a picture of any band.
            encoding = encoding.model_copy(update={"top_hz": None})
            model = model.changed(encoding=encoding, card=model.card | {"pictures": {"crop": crop}})
        model.save(target)
        checkpoint.unlink(missing_ok=True)
    if page:
        from harken.views.learning import write_pretraining

        shown = rng.permutation(count)[:_DRAWN_POINTS]
        plain = data.stretches.cut(shown, geometry.window_frames)
        pairs = objective.views(shown[:_DRAWN_PAIRS], rng).numpy()
        names = [data.names[number] for number in shown]
        write_pretraining(Path(page), model, names, plain, pairs, Network(model).features(plain))
    return api.Model.load(model)
