from pathlib import Path

import pandas as pd
from sounds import run


def test_the_demo_says_it_is_synthetic_and_finds_its_calls(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(capsys, "demo")
    assert done.code == 0
    assert "synthetic" in done.out
    assert "always guessing the commonest class" in done.out
    truth, found = pd.read_csv("harken-demo/truth.csv"), done.out.split("false alarms\n")[-1].splitlines()[:3]
    calls, hits, _, alarms = (sum(int(line.split()[column]) for line in found) for column in range(1, 5))
    assert calls == len(truth)
    assert hits >= 0.9 * calls
    assert alarms <= 0.1 * calls
    assert done.out.splitlines()[-1] == f"Next: harken review {Path('harken-demo/survey')}"
    page = Path("harken-demo/report.html").read_text("utf-8")
    assert all(words in page for words in ("synthetic", "overlap-curves.csv", "<audio"))
