"""Make a fast student of any model."""

from dataclasses import replace

import numpy as np

from harken.api import model as api
from harken.api.inputs import Audio, file_paths, files_of, model_target
from harken.errors import HarkenError, UsageError, check_ranges
from harken.inference.engine import scan_speed
from harken.keywords import with_options
from harken.model.model import Model
from harken.options.common import Classes, Overwrite, Seed
from harken.output import StrPath, check_output
from harken.survey.detectors import open_detector
from harken.training.candidates import check_seed, checkpoint_of, require_training

STEPS, MIXTURES, WIDTH = 6000, 24_000, 24


@with_options
def distil(
    teacher: StrPath | Model,
    audio: Audio,
    *,
    out: StrPath | None = None,
    classes: Classes = None,
    steps: int = STEPS,
    mixtures: int = MIXTURES,
    width: int = WIDTH,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> api.Model:
    """Train a fast student network to follow a model on your own unlabelled audio, and return it.

    The result's `card` has the `agreement` for each class on recordings that were held out, the cost of
    `screening`, and the `speed` of both models.

    Args:
        teacher: A `Model`, a .harken file, or a name from `list_models`.
        audio: A folder, a list of files and folders, or a table with a `path` column.
        out: The model file to write. With it, the same call resumes after an interruption.
        steps: How many batches to train on.
        mixtures: How many mixtures of the audio the teacher scores.
        width: The student's number of channels. A wider one is closer to its teacher, and slower.

    Example:
        >>> student = harken.distil("calls.harken", "audio")
    """
    if out is not None:
        check_output(out, overwrite=overwrite)
    check_seed(seed)
    check_ranges(("steps", steps, 1, 10**7), ("mixtures", mixtures, 0, 10**6), ("width", width, 4, 128))
    require_training()
    files = files_of(file_paths(audio))
    model = open_detector(teacher, classes)

    from harken.training.networks.distil.pieces import open_sources
    from harken.training.networks.distil.train import MAX_CLASSES, StudentSettings, train_student

    if classes is not None and len(model.classes) > MAX_CLASSES:
        raise UsageError(f"`classes` names {len(model.classes):,}, and a student can learn {MAX_CLASSES:,}.")
    if not (sources := open_sources(files, np.random.default_rng(seed))):
        raise HarkenError("None of the audio can be read. Check it with `harken inspect`.")
    with model_target(out, overwrite=overwrite) as target:
        checkpoint = checkpoint_of(target)
        student = train_student(
            model, sources, StudentSettings(steps, mixtures, width), seed=seed, checkpoint=checkpoint
        )
        speed = {"teacher": scan_speed(model), "student": scan_speed(student)}
        shapes = {entry.name: entry.shape for entry in model.manifest.classes}
        shaped = [
            entry.model_copy(update={"shape": shapes[entry.name]}) for entry in student.manifest.classes
        ]
        student = replace(
            student.changed(classes=shaped, card=student.card | {"speed": speed}),
            name=str(out or target.name),
            checklist=model.checklist,
            range_model=model.range_model,
        )
        student.save(target)
        checkpoint.unlink(missing_ok=True)
    return api.Model.load(student)
