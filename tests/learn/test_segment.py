import numpy as np
import pandas as pd
import pytest
import soundfile
from sounds import RATE, run, scene, survey_audio, write

import harken


@pytest.mark.parametrize("method", ["median", "peaks"])
def test_calls_are_found_across_the_stretches_of_a_long_recording(tmp_path, method):
    time = np.arange(250 * RATE) / RATE
    noise = np.random.default_rng(0).normal(0, 0.01, len(time))
    calls = 0.1 * np.sin(2 * np.pi * 3000 * time) * (time % 10 > 9) * (time < 245)
    write(tmp_path / "long.wav", np.stack([noise, noise + calls], axis=1))
    events = harken.segment(tmp_path, method=method, noise=True)
    signal, quiet = (events[events["kind"] == kind] for kind in ("signal", "noise"))
    np.testing.assert_allclose(
        signal[["start_s", "end_s"]], np.arange(9, 245, 10)[:, None] + [0, 1], atol=0.15
    )
    assert 200 < (quiet["end_s"] - quiet["start_s"]).sum() < 226


def test_clips_hold_their_events_and_a_bad_file_is_named(tmp_path, capsys):
    calls = survey_audio(tmp_path / "audio", files=1, seconds=12)
    write(tmp_path / "audio" / "silence.wav", np.zeros(RATE))
    write(tmp_path / "audio" / "tiny.wav", scene(1)[:10])
    (tmp_path / "audio" / "bad.wav").write_text("no audio")
    command = "segment", tmp_path / "audio", "--out", tmp_path / "e.csv", "--clips", tmp_path / "clips"
    done = run(capsys, *command)
    assert done.code == 3
    assert "bad.wav" in done.err
    events = pd.read_csv(tmp_path / "e.csv")
    assert events["path"][events["status"] == "failed"].tolist() == ["bad.wav"]
    events = events[events["status"] == "done"]
    assert set(events["path"]) == set(calls["path"])
    for event in events.itertuples():
        whole, clip = (
            soundfile.read(tmp_path / at)[0] for at in (f"audio/{event.path}", f"clips/{event.clip}")
        )
        first = round((event.start_s + event.end_s - 1) / 2 * RATE)
        np.testing.assert_array_equal(clip, whole[first : first + RATE])
    assert "already exists" in run(capsys, *command, "--overwrite").err


@pytest.mark.parametrize(
    "options", [["--method", "loud"], ["--factor", "nan"], ["--low-hz", 900, "--high-hz", 500], ["--gap", -1]]
)
def test_a_wrong_option_gets_one_line(tmp_path, capsys, options):
    done = run(capsys, "segment", tmp_path, "--out", tmp_path / "e.csv", *options)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert options[0] in done.err
