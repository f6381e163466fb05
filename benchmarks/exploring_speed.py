"""Search and cluster an invented survey of a million windows of 1,024 values.

python benchmarks/exploring_speed.py DATA FOLDER

Each window is a random mixture of three real BirdNET embeddings of `marine`, so that it has many close
neighbours. The survey takes 1.1 GB in FOLDER, and is made once.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure

import harken
from harken.audio.find import AudioFile
from harken.inference.codes import Layout, encode
from harken.inference.workers.job import unread
from harken.inference.workers.spool import coded_row, spool_path
from harken.model.head import normalise
from harken.sites.rules import SiteRules
from harken.survey.embeddings_write import spool_folder
from harken.survey.explore.embeddings import open_embeddings
from harken.survey.explore.search import nearest
from harken.survey.shards import WHOLE
from harken.survey.store import Settings, SurveyStore

PARTS, FILES, WINDOWS = 2000, 25, 20  # A scan writes a part every three seconds.
QUERIES, TOP = 30, 10
LAYOUT = Layout([1024], [])


def mixtures(real, count, rng):
    weights = rng.dirichlet([1, 1, 1], count).astype(np.float32)
    return np.einsum("nk,nkf->nf", weights, real[rng.integers(len(real), size=(count, 3))])


def invent(audio: Path, folder: Path, parts: int = PARTS) -> None:
    """Write the survey, some examples, and their true neighbours from before anything was rounded."""
    rng = np.random.default_rng(0)
    real = rng.permutation(np.stack(harken.embed(audio, model="birdnet-2.4", shift=1)["embedding"]))
    examples, real = normalise(real[:QUERIES], [1024]), real[QUERIES:]
    mean = normalise(mixtures(real, 50_000, rng), [1024]).mean(axis=0)
    rules = SiteRules().to_json()
    settings = Settings(audio="away", channel="best", floor=0.01, thresholds={}, rules=rules, embeddings=True)
    survey = SurveyStore.create(folder / "survey", harken.get_model("birdnet-2.4"), settings)
    survey.markers.begin(WHOLE)
    rows, scores = np.zeros(FILES * WINDOWS, coded_row(LAYOUT)), []
    rows["channel"], rows["start_s"] = 1, np.tile(np.arange(WINDOWS) * 3, FILES)
    rows["end_s"] = rows["start_s"] + 3
    with spool_folder(survey.folder) as spool:
        for part in range(parts):
            features, results = mixtures(real, len(rows), rng), []
            centred = normalise(features, [1024]) - mean
            scores.append(centred @ (examples - mean).T / np.linalg.norm(centred, axis=1, keepdims=True))
            rows["embedding"], rows["scales"] = encode(features, LAYOUT.blocks)
            for number, own in enumerate(np.split(rows, FILES), part * FILES):
                result = unread(found := AudioFile("", f"site{number % 20}/{number}.wav", 1, 1, ""))
                result["file"] |= {"status": "done", "reason": "", "duration_s": 60.0, "effort_s": 60.0}
                result["file"] |= {"sample_rate": 48_000, "channels": 1, "heard": [], "layout": LAYOUT}
                spool_path(spool, found.name).write_bytes(own.tobytes())
                results.append((found, result))
            survey.append(results, spool)
    survey.markers.finish(WHOLE)
    np.savez(folder / "truth.npz", examples=examples, best=np.argsort(-np.vstack(scores), axis=0)[:TOP].T)


def recall(folder: Path) -> float:
    store, truth, shares = open_embeddings(folder / "survey"), np.load(folder / "truth.npz"), []
    for example, best in zip(truth["examples"], truth["best"], strict=True):
        hits = nearest(store, example[None], TOP)
        rows = hits["path"].str.extract(r"(\d+)\.wav")[0].astype(int) * WINDOWS + hits["start_s"] // 3
        shares.append(rows.isin(best).mean())
    return float(np.mean(shares))


def command(*arguments) -> None:
    cost = measure(sys.executable, "-m", "harken", *arguments)
    print(f"harken {arguments[0]}: {cost.wall_s:.1f} s, {cost.cpu_s:.1f} CPU-s, {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["invent", "search", "recall", "cluster"])
    data, folder, only = vars(parser.parse_args()).values()
    clips = [data / "marine" / path for path in pd.read_csv(data / "marine/labels.csv")["path"][:6]]
    if not (folder / "truth.npz").exists():
        invent(data / "marine", folder)
    if only in (None, "cluster"):
        command("cluster", folder / "survey", "--overwrite")
    if only in (None, "search"):
        command("search", folder / "survey", "--like", clips[0])
        for clip in clips:
            wall_s, cpu_s = time.perf_counter(), time.process_time()
            harken.search(folder / "survey", like=clip)
            print(
                f"harken.search: {time.perf_counter() - wall_s:.2f} s, {time.process_time() - cpu_s:.2f} CPU"
            )
    if only in (None, "recall"):
        print(f"recall@{TOP}: {recall(folder):.3f}")
