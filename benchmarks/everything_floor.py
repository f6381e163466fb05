"""The least that a job could do: take in its input, on every core, and nothing else.

python benchmarks/everything_floor.py decode|headers|tables|bytes PATH...

Audio is a file, a folder, or a labels table that lists it.
"""

import csv
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def files(paths: list[str]) -> list[Path]:
    found = []
    for path in map(Path, paths):
        found += [one for one in path.rglob("*") if one.is_file()] if path.is_dir() else [path]
    return found


def recordings(paths: list[str]) -> list[Path]:
    found = set()
    for path in files(paths):
        if str(path) in paths and path.suffix == ".csv":
            with path.open(encoding="utf-8", newline="") as table:
                found |= {path.parent / row["path"] for row in csv.DictReader(table)}
        else:
            found.add(path)
    return sorted(found)


def decode(paths: list[str]) -> None:
    import soundfile

    def read(path: Path) -> None:
        with soundfile.SoundFile(path) as file:
            # Integers are the quicker for libsndfile to give.
            kind = "int16" if file.subtype == "PCM_16" else "float32"
            while len(file.read(1 << 18, kind)):
                pass

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(read, recordings(paths)))


def headers(paths: list[str]) -> None:
    import soundfile

    for path in recordings(paths):
        soundfile.SoundFile(path).close()


def tables(paths: list[str]) -> None:
    import pyarrow.parquet as pq

    for path in files(paths):
        pq.ParquetFile(path).read() if path.suffix == ".parquet" else path.read_bytes()


def contents(paths: list[str]) -> None:
    for path in files(paths):
        path.read_bytes()


if __name__ == "__main__":
    {"decode": decode, "headers": headers, "tables": tables, "bytes": contents}[sys.argv[1]](sys.argv[2:])
