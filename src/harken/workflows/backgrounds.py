"""Add excerpts of a survey's own audio to labelled data, as real examples of background."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from harken.audio.find import find_audio
from harken.audio.recording import Recording
from harken.audio.sample import sample_stretches
from harken.augment.scenes import is_live
from harken.augment.splice import Sound
from harken.errors import HarkenError
from harken.labels.facts import measure
from harken.labels.labelled import Labelled
from harken.labels.schema import combine, whole_recordings
from harken.labels.synthetic import FOLDER
from harken.output import StrPath
from harken.progress import notice
from harken.wording import count

MAX_EXCERPTS = 600


def with_backgrounds(
    data: Labelled, audio: StrPath, length_s: float, folder: Path, rng: np.random.Generator
) -> Labelled:
    """Write the excerpts to `folder`. Labelled recordings give none, and nor do earlier synthetic clips."""
    labelled = {Path(path).resolve() for path in data.facts.index}
    files = [found for found in find_audio(audio) if not found.skip and FOLDER not in found.name.split("/")]
    files = [found for found in files if Path(found.path).resolve() not in labelled]
    if not files:
        notice(f"Every recording in {audio} is labelled, so the backgrounds are what the labels leave empty.")
        return data
    sources: dict[str, str] = {}
    failed: dict[str, str] = {}
    known = _Copies(data.facts)
    for stretch in sample_stretches(files, length_s, MAX_EXCERPTS, rng, failed):
        sound = Sound(stretch.samples, stretch.sample_rate)
        if is_live(sound) and stretch.found.path not in known:
            sources[write_clip(sound, folder / f"{len(sources) + 1:04}.wav")] = stretch.found.name
    if not sources:
        raise HarkenError(
            f"{audio} gives no background: its recordings are silent, unreadable or already labelled. "
            "Give audio of the sites' noise, and check it with `harken inspect`."
        )
    notice(
        f"Took {count(len(sources), 'excerpt')} of {audio} as background. They are assumed to hold no call."
    )
    rows = whole_recordings(sources, group=[f"background {name}" for name in sources.values()])
    if "fold" in data.labels:
        rows["fold"] = np.resize(data.labels["fold"].unique(), len(rows))[pd.factorize(rows["group"])[0]]
    return replace(
        data,
        labels=combine([data.labels, rows]),
        facts=pd.concat([data.facts, measure(list(sources))]),
        unreadable=data.unreadable + len(failed),
    )


def write_clip(sound: Sound, path: Path) -> str:
    """In 24 bits, and turned down if it would clip."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound.samples / max(1, np.abs(sound.samples).max()), sound.rate, "PCM_24")
    return str(path)


class _Copies:
    """Tells a labelled recording under another name. Only files of the same length are read in full."""

    def __init__(self, facts: pd.DataFrame) -> None:
        self._durations, self._digests = set(facts["duration_s"]), set(facts["digest"])
        self._answers: dict[str, bool] = {}

    def __contains__(self, path: str) -> bool:
        if path not in self._answers:
            with Recording(path) as recording:
                alike = recording.duration_s in self._durations
            self._answers[path] = alike and measure([path])["digest"].iloc[0] in self._digests
        return self._answers[path]
