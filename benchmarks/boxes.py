"""How tight a scan's boxes are, and what they find and lose against the windows that a head scored.

    python benchmarks/boxes.py DATA WORK [--tasks NAME ...] [--draws 2]

The tasks and draws are those of soundscapes.py. The default tasks had no part in the boxing's settings.
"""

import argparse
from pathlib import Path

import pandas as pd
from boxes_measures import measures
from soundscape_tasks import load_task
from soundscapes import Draw

import harken
from harken.labels.schema import BOX

COLUMNS = ["recall", "overlapped", "matched", "false_alarms", "recall_at_10", "time_iou", "band_iou"]


class BoxedDraw(Draw):
    def judge(self, found: pd.DataFrame, threshold: float) -> dict[str, float]:
        return super().judge(found, threshold) | self.fit(found[found["score"] >= threshold])

    def fit(self, found: pd.DataFrame) -> dict[str, float]:
        calls = self.task.calls[self.task.calls["path"].isin(self.paths)]
        tables = (rows.reindex(columns=["path", *BOX, "score"]).assign(label="") for rows in (found, calls))
        return measures(*tables, hours=1)

    def compare(self) -> dict[str, dict[str, float]]:
        model = self.train()
        windows, boxes = self.judge_head(model), self.judge_scan(model)
        found = harken.export(self.work / "survey")  # This time with the bands
        names = {self.link(path).relative_to(self.audio).as_posix(): path for path in self.paths}
        return {"windows": windows, "boxes": boxes | self.fit(found.assign(path=found["path"].map(names)))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tasks", nargs="+", default=["pitta", "stone-curlew", "dog"])
    parser.add_argument("--draws", type=int, default=2)
    options = parser.parse_args()
    work = options.work.resolve()
    for name in options.tasks:
        task = load_task(name, options.data, work)
        draws = [pd.DataFrame(BoxedDraw(task, number, work).compare()).T for number in range(options.draws)]
        means = pd.concat(draws).groupby(level=0, sort=False)[COLUMNS].mean()
        print(f"\n{name}\n{means.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main()
