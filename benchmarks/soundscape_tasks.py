"""Few-example tasks in real field audio: one species' timed calls, among recordings from elsewhere."""

import re
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
import scipy.signal
import soundfile
import soxr

TUNING = [
    *("boobook", "pitta", "mallard", "great-tit", "little-owl", "sparrow", "robin", "nightingale", "serin"),
    *("cricket", "cow", "dog", "sheep", "whale"),
]
"""The method's settings were chosen on these tasks alone."""
HELD_OUT = ["stone-curlew", "blackbird", "firecrest", "coal-tit", "oriole", "bush-cricket", "pig", "elephant"]

_NIGHT_BIRDS = {
    "mallard": "Anas platyrhynchos",
    "great-tit": "Parus major",
    "little-owl": "Athene noctua",
    "stone-curlew": "Burhinus oedicnemus",
    "blackbird": "Turdus merula",
}
_NIPS4B = {
    "sparrow": "Passer domesticus",
    "robin": "Erithacus rubecula",
    "nightingale": "Luscinia megarhynchos",
    "serin": "Serinus serinus",
    "cricket": "Pteronemobius heydenii",
    "firecrest": "Regulus ignicapillus",
    "coal-tit": "Periparus ater",
    "oriole": "Oriolus oriolus",
    "bush-cricket": "Pholidoptera femorata",
}
_OUTSIDE_EUROPE = "boobook", "pitta", "weather", "ambience"
_EVERYWHERE = *_OUTSIDE_EUROPE, "night-birds", "forest-day"
_LEAST_RATE = 16_000
_MIXED_FILES, _MIXED_SNR_DB, _MIXED_CALL_S = 14, (-3, 6), 1.5
_WHALE_FILE_S = 60


@dataclass(frozen=True)
class Task:
    """`calls` has a row for each. `quiet` recordings are of the same set, and `elsewhere` of others."""

    name: str
    calls: pd.DataFrame
    quiet: list[str]
    elsewhere: list[str]
    unsure: set[str]
    """Recordings that may hold faint calls which nobody marked, since their source has marked ones."""

    @property
    def paths(self) -> list[str]:
        return sorted({*self.calls["path"], *self.quiet, *self.elsewhere})

    def draw(self, number: int, each: int = 2) -> tuple[pd.DataFrame, list[str]]:
        """The labels of some recordings with calls and as many without, and the rest as a survey."""
        rng = np.random.default_rng([crc32(self.name.encode()), number])
        called = sorted(set(self.calls["path"]))
        chosen = [rng.choice(paths, each, replace=False) for paths in (called, self.quiet or self.elsewhere)]
        background = pd.DataFrame({"path": chosen[1], "label": ""})
        labels = pd.concat([self.calls[self.calls["path"].isin(chosen[0])], background], ignore_index=True)
        return labels, sorted(set(self.paths) - set(labels["path"]))


def load_task(name: str, data: Path, work: Path) -> Task:
    """Audio that has to be cut or mixed is kept in `work`."""
    sets = data.resolve() / "soundscapes"

    def field(*names: str) -> list[str]:
        paths = (path for own in names if own != name for path in _recordings(sets / own))
        return [path for path in paths if soundfile.info(path).samplerate >= _LEAST_RATE]

    exact = False
    if name in ("boobook", "pitta", "elephant"):
        calls, own, elsewhere = _events(sets / name), _recordings(sets / name), field(*_EVERYWHERE)
    elif name in _NIGHT_BIRDS:
        calls = _events(sets / "night-birds").query("label == @_NIGHT_BIRDS[@name]")
        own, elsewhere = _recordings(sets / "night-birds"), field(*_OUTSIDE_EUROPE)
    elif name in _NIPS4B:
        (calls, own), elsewhere = _nips4b(sets.parent / "birds", _NIPS4B[name]), field(*_OUTSIDE_EUROPE)
    elif name == "whale":
        (calls, own), elsewhere = _whale(sets.parent / "whale-long", work / name), []
    else:
        calls, own = _mixed(sets.parent / "esc", name, _recordings(sets / "boobook"), work / name)
        elsewhere, exact = field(*set(_EVERYWHERE) - {"boobook"}), True
    sources = set() if exact else set(map(source_of, calls["path"]))
    unsure = {path for path in own if source_of(path) in sources}
    return Task(name, calls, sorted(set(own) - set(calls["path"])), sorted(elsewhere), unsure)


def source_of(path: str) -> str:
    """The long recording that an owl's or a whale's file was cut from."""
    return re.sub(r"(_\d{6}_30_0\.ogg|-\d\d\.wav)$", "", path)


def _recordings(folder: Path) -> list[str]:
    return sorted(map(str, (folder / "audio").iterdir()))


def _events(folder: Path, table: str = "events.csv") -> pd.DataFrame:
    rows = pd.read_csv(folder / table)
    return rows.assign(path=[str(folder / path) for path in rows["path"]])


def _nips4b(folder: Path, species: str) -> tuple[pd.DataFrame, list[str]]:
    """A clip is left out if its own labels name the species and its timed events do not."""
    calls, clips = _events(folder).query("species == @species"), _events(folder, "labels.csv")
    named = clips["label"].fillna("").str.contains(calls["label"].iloc[0].partition("_")[0])
    return calls.assign(label=species).drop(columns="species"), list(clips["path"][~named])


def _whale(source: Path, folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """The long recordings in short files. A call belongs to the file that holds its middle."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in map(Path, _recordings(source)):
        samples, rate = soundfile.read(path, dtype="int16")
        for number, piece in enumerate(samples.reshape(-1, _WHALE_FILE_S * rate)):
            if not (target := folder / f"{path.stem}-{number:02}.wav").exists():
                soundfile.write(target, piece, rate)
    calls = _events(source)
    numbers = ((calls["start_s"] + calls["end_s"]) / 2 // _WHALE_FILE_S).astype(int)
    paths = [
        str(folder / f"{Path(path).stem}-{n:02}.wav") for path, n in zip(calls["path"], numbers, strict=True)
    ]
    times = {
        end: (calls[end] - numbers * _WHALE_FILE_S).clip(0, _WHALE_FILE_S) for end in ("start_s", "end_s")
    }
    return calls.assign(path=paths, **times), sorted(map(str, folder.glob("*.wav")))


def _mixed(esc: Path, animal: str, beds: list[str], folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """Field recordings in which one animal calls three times, about as loud as the noise in its band."""
    rng = np.random.default_rng(crc32(animal.encode()))
    clips = _events(esc, "labels.csv").query("label == @animal").drop_duplicates("group")
    beds, rows = rng.permutation(beds).tolist(), []
    folder.mkdir(parents=True, exist_ok=True)
    for bed, clip in zip(beds[:_MIXED_FILES], rng.permutation(clips["path"]), strict=False):
        scene, rate = soundfile.read(bed)
        call = _loudest(soxr.resample(*soundfile.read(clip), rate), rate)
        hertz, power = scipy.signal.welch(call, rate, nperseg=1024)
        low, high = (power.cumsum() / power.sum()).searchsorted([0.05, 0.95]) + np.array([0, 1])
        noise = scipy.signal.welch(scene, rate, nperseg=1024, average="median")[1]
        target = folder / f"{Path(bed).stem}.flac"
        for start_s in np.array([1, 11, 21]) + rng.uniform(0, 6.5, 3):
            gain = noise[low:high].sum() / power[low:high].sum() * 10 ** (rng.uniform(*_MIXED_SNR_DB) / 10)
            first = round(start_s * rate)
            scene[first : first + len(call)] += np.sqrt(gain) * call
            rows.append((str(target), start_s, start_s + len(call) / rate, hertz[low], hertz[high], animal))
        if not target.exists():
            soundfile.write(target, scene / max(1, np.abs(scene).max()), rate, "PCM_24")
    columns = ["path", "start_s", "end_s", "low_hz", "high_hz", "label"]
    return pd.DataFrame(rows, columns=columns), beds[_MIXED_FILES:]


def _loudest(clip: np.ndarray, rate: int) -> np.ndarray:
    """The loudest call of a clip, trimmed to where it is within 20 dB of its peak, and faded."""
    size, smooth = round(_MIXED_CALL_S * rate), rate // 20
    first = int(scipy.ndimage.uniform_filter1d(clip**2, size, mode="constant").argmax()) - size // 2
    call = clip[max(first, 0) :][:size]
    level = scipy.ndimage.uniform_filter1d(call**2, smooth)
    loud = np.flatnonzero(level > level.max() / 100)
    call = call[loud[0] : loud[-1] + 1]
    return (call - call.mean()) * scipy.signal.windows.tukey(len(call), 0.1)
