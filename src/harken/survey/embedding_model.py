"""Set a model to embed some recordings: at a speed that it can hear, and in windows of a chosen length."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil
from pathlib import Path
from statistics import median_low

from harken.audio.find import AudioFile
from harken.audio.recording import AudioError, Recording
from harken.errors import UsageError
from harken.model.manifest import Geometry
from harken.model.model import Model
from harken.model.pretrained.adapt import shift_for_rate, shifted, with_shift
from harken.progress import notice
from harken.survey.store import SurveyStore

_PROBED_FILES = 32
_MOST_REPEATS = 8


def shifted_for(
    model: Model, files: Sequence[AudioFile], shift: float | None, *, slower: bool = True
) -> Model:
    """The model, moved to the band of these recordings if it is a pretrained one that cannot hear them.

    Without `slower` it is only sped up, since a fast recording holds its own band as well.
    """
    if shift is None and "validated" not in model.card and "teacher" not in model.card:
        rates = []
        for found in files[:: 1 + len(files) // _PROBED_FILES]:
            with suppress(AudioError), Recording(found.path) as recording:
                rates.append(recording.sample_rate)
        shift = shift_for_rate(model, median_low(rates)) if rates else None
        shift = shift if slower else max(shift or 1, 1)
    shift = 1.0 if shift is None else shift
    return with_shift(model, shifted(model, shift), shift)


def show_hearing(model: Model) -> None:
    if (shift := model.card["shift"]) != 1:
        window_s = model.manifest.geometry.window_s
        notice(f"{model.name} hears the audio {shift:g} times as fast, in windows of {window_s:.3g} s.")


def embedding_model(
    model: Model, files: Sequence[AudioFile], shift: float | None, window_s: float | None
) -> Model:
    """The model that a scan with embeddings uses. Moved to another band or window, it has no classes."""
    moved = shifted_for(model, files, shift, slower=not model.classes)
    geometry = moved.manifest.geometry
    if window_s is None and (rise := moved.card["shift"] / model.card.get("shift", 1)) > 1:
        # Sped up, one window would span many calls, so a shorter one is repeated to fill it.
        window_s = geometry.window_s / min(rise, _MOST_REPEATS)
    if window_s is not None:
        frames, hop_s = geometry.repeat_frames or geometry.window_frames, geometry.front_end.hop_s
        if not 2 * hop_s <= window_s <= frames * hop_s + 1e-6:
            raise UsageError(
                f"`window_s` cannot be {window_s:g}. Here {model.name} takes {2 * hop_s:.3g} to "
                f"{frames * hop_s:.3g} s."
            )
        length = min(frames, 2 * ceil(window_s / hop_s / 2 - 1e-6))
        geometry = Geometry(
            front_end=geometry.front_end,
            window_frames=length,
            step_frames=ceil(length / 2),
            repeat_frames=frames,
        )
    if geometry == model.manifest.geometry:
        return model
    own = model.manifest.geometry
    if (geometry.front_end, geometry.window_frames) == (own.front_end, own.window_frames):
        return model.changed(geometry=geometry)  # The same windows, which now overlap
    show_hearing(moved.changed(geometry=geometry))
    if model.classes:
        notice(f"The classes of {model.name} mean nothing at this speed and window, so it only embeds.")
    encoding = moved.manifest.encoding and moved.manifest.encoding.model_copy(update={"head": None})
    moved = moved.changed(geometry=geometry, classes=[], encoding=encoding, priors=None)
    return replace(moved, head=None, evidence=None)


def as_begun(model: Model, survey: Path, window_s: float | None) -> Model:
    """The model of a survey that only embeds with this encoder, so that it keeps its windows."""
    if not SurveyStore.exists(survey) or (stored := Model.load(SurveyStore(survey).model_path)).classes:
        return model
    own, begun = model.manifest.geometry, stored.manifest.geometry
    same = (stored.network_identity, begun.front_end) == (model.network_identity, own.front_end)
    usual = window_s is None and not model.classes
    return stored if same and (usual or begun == own) else model
