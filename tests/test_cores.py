import joblib

from harken.cores import usable_cores


def test_cores_follow_the_limits_that_joblib_knows(monkeypatch):
    assert usable_cores() == joblib.cpu_count()
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert usable_cores() == 1
