"""Make a fast student of any model."""

from dataclasses import replace

import numpy as np

from harken.audio.find import find_audio
from harken.errors import HarkenError, UsageError, check_ranges
from harken.inference.engine import scan_speed
from harken.labels.species import Names
from harken.model.model import Model
from harken.output import StrPath, check_output
from harken.survey.detectors import open_detector
from harken.training.candidates import check_seed, checkpoint_of, require_training

STEPS, MIXTURES, WIDTH = 6000, 24_000, 24


def distil(
    teacher: StrPath | Model,
    audio: StrPath,
    *,
    out: StrPath,
    classes: Names | None = None,
    steps: int = STEPS,
    mixtures: int = MIXTURES,
    width: int = WIDTH,
    seed: int = 0,
    overwrite: bool = False,
) -> Model:
    """Train a compact network to follow `teacher` on unlabelled `audio`, and on mixtures of it.

    The result's `card` has the `agreement` for each class on recordings that were held out, the cost of
    `screening`, and the `speed` of both models. After an interruption, the same call resumes.
    """
    target = check_output(out, overwrite=overwrite)
    check_seed(seed)
    check_ranges(("steps", steps, 1, 10**7), ("mixtures", mixtures, 0, 10**6), ("width", width, 4, 128))
    require_training()
    files = list(find_audio(audio))
    model = open_detector(teacher, classes)

    from harken.training.networks.distil.pieces import open_sources
    from harken.training.networks.distil.train import MAX_CLASSES, Effort, train_student

    if classes is not None and len(model.classes) > MAX_CLASSES:
        raise UsageError(f"`classes` names {len(model.classes):,}, and a student can learn {MAX_CLASSES:,}.")
    if not (sources := open_sources(files, np.random.default_rng(seed))):
        raise HarkenError(f"{audio}: none of its audio can be read. Check it with `harken inspect`.")
    checkpoint = checkpoint_of(target)
    student = train_student(model, sources, Effort(steps, mixtures, width), seed=seed, checkpoint=checkpoint)
    speed = {"teacher": scan_speed(model), "student": scan_speed(student)}
    shapes = {entry.name: entry.shape for entry in model.manifest.classes}
    shaped = [entry.model_copy(update={"shape": shapes[entry.name]}) for entry in student.manifest.classes]
    student = replace(student.changed(classes=shaped, card=student.card | {"speed": speed}), name=str(target))
    student.save(target)
    checkpoint.unlink(missing_ok=True)
    return student
