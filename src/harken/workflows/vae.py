"""Learn what each class looks like with a variational autoencoder, and draw new examples."""

from pathlib import Path

import numpy as np
import pandas as pd

from harken.errors import UsageError, check_ranges
from harken.features.pictures import Crop, holds_only_pictures
from harken.output import StrPath, atomic
from harken.workflows.candidates import check_seed, checkpoint_of, require_training
from harken.workflows.synth import new_folder
from harken.workflows.vae_examples import Heard, Seen

WEIGHTS, PAGE = "vae.safetensors", "vae.html"

_DRAWN = 8


def vae(
    labels: StrPath | pd.DataFrame,
    *,
    out: StrPath,
    samples: int = 100,
    steps: int = 600,
    model: StrPath | None = None,
    crop: Crop | None = None,
    seed: int = 0,
    audio: StrPath | None = None,
    label_column: str | None = None,
) -> pd.DataFrame:
    """Write the VAE, a page about it and `samples` of each class to the new folder `out`, and list them.

    From labelled audio the samples are clips, in a `labels.csv` with the real audio. From folders of
    pictures they are pictures. With the `model` that an earlier run saved, it only draws more samples.
    """
    check_ranges(("--samples", samples, 1, 10_000), ("--steps", steps, 1, 10**7))
    check_seed(seed)
    target = new_folder(out)
    require_training()
    from harken.learn.networks.vae import SIDE
    from harken.learn.vae import Vae
    from harken.views.learning import write_vae

    examples: Heard | Seen
    if audio is None and not isinstance(labels, pd.DataFrame) and holds_only_pictures(labels):
        examples = Seen(labels, crop, SIDE)
    elif crop:
        raise UsageError("--crop is for a folder of pictures. Leave it out for audio.")
    else:
        examples = Heard(labels, audio, label_column, SIDE)
    numbers, names = pd.factorize(np.array(examples.labels), sort=True)
    # Levels are scaled so that the examples use the whole range of a picture.
    darkest, brightest = np.quantile(examples.frames, [0.02, 0.9999]).tolist()
    contrast = max(brightest - darkest, 1)
    made = Vae.new(((examples.frames - darkest) / contrast).clip(0, 1), numbers.astype(np.int64), seed)
    checkpoint, history = checkpoint_of(target), []
    if model is None:
        history = made.train(steps, seed, checkpoint)
    else:
        made.load(Path(model))

    rng = np.random.default_rng(seed)
    drawn = {
        name: darkest + contrast * made.sample(number, samples, rng) for number, name in enumerate(names)
    }
    chances = 1 / np.bincount(numbers)[numbers]
    shown = rng.choice(len(numbers), min(_DRAWN, len(numbers)), False, chances / chances.sum())
    with atomic(target) as folder:
        folder.mkdir()
        made.save(folder / WEIGHTS)
        write_vae(
            folder / PAGE, history, contrast * made.pictures[shown], contrast * made.rebuild(shown), drawn
        )
        table = examples.write(drawn, folder, target, rng)
    checkpoint.unlink(missing_ok=True)
    table.attrs["unreadable"] = examples.unreadable
    return table
