"""Open the models that a scan uses, and say how far they can be trusted."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harken.errors import HarkenError
from harken.inference.engine import require_classes
from harken.inference.findings import SAMPLED
from harken.model.model import Model
from harken.model.pretrained.registry import open_model
from harken.output import StrPath
from harken.progress import warn
from harken.survey.scan import ScanSummary
from harken.wording import command

if TYPE_CHECKING:
    from harken.labels.species import Names


def open_detector(source: StrPath | Model, classes: "Names | None" = None) -> Model:
    """A model file or a named model that has classes, with only the listed ones."""
    model = open_model(source)
    require_classes(model)
    if classes is None:
        return model
    from harken.labels.species import listed_classes

    return model.narrowed(listed_classes(classes, model.classes, model.name))


def without_unheard(model: Model) -> Model:
    """A student without the classes of which it heard no example. They would be absent from every survey."""
    unheard = set(model.card.get("unheard", []))
    if not (lost := [name for name in model.classes if name in unheard]):
        return model
    if len(lost) == len(model.classes):
        raise HarkenError(f"{model.name} heard no example of {', '.join(lost)}. Scan with its teacher.")
    warn(f"the scan leaves out classes that {model.name} never heard: {', '.join(lost)}.")
    return model.narrowed([name for name in model.classes if name not in unheard])


def narrowed_teacher(teacher: Model, student: Model) -> Model:
    """The teacher with the student's classes, since it is shown no others."""
    known = set(teacher.classes)
    if missing := [name for name in student.classes if name not in known]:
        raise HarkenError(
            f"{teacher.name} cannot confirm {missing[0]!r}, which {student.name} finds. "
            "Give the student's own teacher, or leave that class out with `classes`."
        )
    return teacher.narrowed(student.classes)


def cautions(model: Model) -> Iterator[str]:
    """What a user should know before scanning."""
    card = model.card
    if "teacher" in card:
        yield f"{model.name} copies {card['teacher']}, and has met no labels. Review its detections."
    elif "validated" not in card:
        yield f"the scores of {model.name} are not calibrated for your sites. Review its detections."
    elif card.get("leaked"):
        yield f"{model.name} was validated on its encoder's training audio. Check its detections."
    elif not card["validated"]:
        yield f"{model.name} is unvalidated. Check its detections before you rely on them."


def threshold_lines(tally: ScanSummary, audio: StrPath) -> Iterator[str]:
    """Which thresholds the survey's own scores show to be far off, and the commands that mend them."""
    survey = tally.survey
    misplaced = list(tally.counts.misplaced(survey.settings.thresholds)) if tally.counts else []
    for label, threshold, better, detections in misplaced:
        found = f"{detections:,} detections" + " or more" * (better < survey.settings.floor)
        fault = (
            "far above this survey's background, so calls may have been missed"
            if better < threshold
            else "within this survey's background, so unless calls are very common most detections are false"
        )
        yield f"Warning: the threshold of {label}, {threshold:.6g}, lies {fault}."
        yield f"  The scores suggest {better:g}, which gives {found}."
    if not misplaced:
        return
    if all(one.better >= survey.settings.floor for one in misplaced):
        usual = Model.load(survey.model_path).thresholds
        chosen = survey.settings.thresholds | {one.label: one.better for one in misplaced}
        given = (f"{name}={value}" for name, value in chosen.items() if value != usual[name])
        flags = [part for text in given for part in ("--threshold", text)]
        again = command("scan", audio, "--model", survey.model_path, "--out", survey.folder, *flags)
        yield f"  To use that without reading the audio again: {again}"
    retrain = command("train", "LABELS", "--unlabelled", audio, "--out", "new.harken")
    yield f"  For a model that knows this survey, train with your labels, and scan with that: {retrain}"


def screening_lines(tally: ScanSummary) -> Iterator[str]:
    """What a screen saved, and what it cost in recall."""
    if not (windows := (counts := tally.screened)["windows"]):
        return
    yield f"Screening passed {counts['passed'] / windows:.1%} of {windows:,} windows to the teacher."
    student = Model.load(tally.survey.screen_path)
    scanned = set(student.classes)
    rows = [row for row in student.card.get("agreement", []) if row["detections"] and row["label"] in scanned]
    if total := sum(row["detections"] for row in rows):
        kept = sum(row["detections"] * row["screening_recall"] for row in rows) / total
        yield f"  In its held-out recordings, the student passed at least {kept:.1%} of {total:,} detections."
    sample = f"  The teacher also scored {counts['sampled']:,} of the other windows, at random"
    if counts["misses"]:
        recall = counts["hits"] / (counts["hits"] + counts["misses"] / SAMPLED)
        yield f"{sample}, and made {counts['misses']:,} detections. That puts recall here near {recall:.0%}."
    elif counts["sampled"]:
        most = (
            3 / counts["sampled"]
        )  # With none seen, three is the 95% bound on how many were to be expected.
        bound = f"So it would find a call in at most {most:.1%} of them all."
        yield f"{sample}, and found nothing. {bound if most < 1 else 'That is too few to judge by.'}"
