"""A stop in the middle of a long recording repeats only its last moments, and changes nothing."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scans import MODEL, assert_same, command, scan
from sounds import scene, write
from surveys import STORED

from harken.audio.find import find_audio
from harken.audio.recording import AudioReader
from harken.features.waveform import Waveform
from harken.inference.channels import ChannelReader
from harken.inference.engine import Engine
from harken.inference.workers import journal, worker
from harken.inference.workers.file_scorer import FileScorer
from harken.inference.workers.job import Job
from harken.inference.workers.spool import coded_row, spool_path, unspool
from harken.model.model import Model

HEAD = STORED.with_name("1-head") / "survey" / "model.harken"


class Stop(BaseException):
    pass


@pytest.fixture(scope="module")
def sound():
    samples = scene(60, [(at, ["hoot", "trill"][at % 2]) for at in range(1, 58, 5)])
    samples[len(samples) // 4 : len(samples) // 2] = 0
    return samples


@pytest.fixture
def scored(monkeypatch):
    counts, score = [], Engine.score_windows

    def counting(engine, windows, *rest):
        counts.append(windows.shape[1])
        return score(engine, windows, *rest)

    monkeypatch.setattr(Engine, "score_windows", counting)
    return counts


def job_in(folder, **changes):
    return replace(Job(str(MODEL), floor=0.01, block_frames=1 << 15, survey=str(folder)), **changes)


def stop_at(share, scorer, found, threads=1):
    def report(done):
        if done > share:
            raise Stop

    with pytest.raises(Stop):
        scorer.analyse(found, report=report, threads=threads)


def analyse(scorer, found):
    return worker._analyse(scorer, found, 1, lambda _: None)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg", "a.aiff"])
@pytest.mark.parametrize("threads", [1, 2])
def test_stops_repeat_little_and_change_nothing(sound, tmp_path, scored, name, threads):
    found, job = next(find_audio(write(tmp_path / name, sound))), job_in(tmp_path)
    expected, whole = analyse(FileScorer(replace(job, survey="")), found), sum(scored)
    assert expected["events"]
    for share in 0.1, 0.4, 0.7, 0.95:
        stop_at(share, FileScorer(job), found, threads)
    assert analyse(FileScorer(job), found) == expected
    assert sum(scored) == 2 * whole


def test_a_lossless_file_is_not_decoded_again(sound, tmp_path):
    found, scorer, shares = (
        next(find_audio(write(tmp_path / "a.flac", sound))),
        FileScorer(job_in(tmp_path)),
        [],
    )
    stop_at(0.8, scorer, found)
    scorer.analyse(found, report=shares.append)
    assert min(filter(None, shares)) > 0.6


@pytest.mark.parametrize("fault", ["clipped", "damaged", "triggered"])
def test_an_awkward_file_resumes_to_the_same_result(sound, tmp_path, fault):
    path = tmp_path / ("a.flac" if fault == "damaged" else "a.wav")
    rate, samples = soundfile.info(write(path, sound)).samplerate, sound.copy()
    if fault == "clipped":
        samples[1000] = 3
        soundfile.write(path, samples, rate, "FLOAT")
    elif fault == "triggered":
        samples = (samples * 30_000).astype(np.int16)
        for at in 2560 - 22, 256 * (len(samples) * 7 // 2560) - 22:
            samples[at : at + 256] = [-1] * 5 + [1] + [-1] * 26 + [0] * 224
        soundfile.write(path, samples, rate)
    else:
        content = bytearray(path.read_bytes())
        content[len(content) * 4 // 5 : len(content) * 4 // 5 + 500] = bytes(500)
        path.write_bytes(content)
    found, job = next(find_audio(path)), job_in(tmp_path)
    expected = analyse(FileScorer(replace(job, survey="")), found)
    assert fault in expected["file"]["reason"]
    stop_at(0.6, FileScorer(job), found)
    assert analyse(FileScorer(job), found) == expected


def test_embeddings_and_screens_resume(sound, tmp_path, scored):
    found = next(find_audio(write(tmp_path / "a.wav", sound)))
    embedding = job_in(tmp_path, model=str(HEAD), spool=str(tmp_path))
    for job in embedding, job_in(tmp_path, screen=str(MODEL)):
        journal.forget(tmp_path)
        scored.clear()
        expected, whole = analyse(FileScorer(replace(job, survey="")), found), sum(scored)
        rows = spool_path(str(tmp_path), found.name).read_bytes()
        stop_at(0.5, FileScorer(job), found)
        assert analyse(FileScorer(job), found) == expected
        assert spool_path(str(tmp_path), found.name).read_bytes() == rows != b""
        assert sum(scored) == 2 * whole


def test_frames_from_any_place_equal_those_from_the_start(sound, tmp_path):
    path = write(tmp_path / "a.wav", sound)
    rate, mel = soundfile.info(path).samplerate, Model.load(MODEL).manifest.geometry.front_end
    for front_end in mel, Waveform(0, 4000, rate, 100), Waveform(0, 4000, 1.5 * rate, 100):
        with AudioReader(path) as recording:
            whole, again = ChannelReader(recording, "each"), ChannelReader(recording, "each")
            expected = np.hstack(list(whole.frames(front_end)))
            again.restore(whole.state(), seek=True)
            assert np.array_equal(np.hstack(list(again.frames(front_end, first=777))), expected[:, 777:])


def test_a_changed_file_or_a_damaged_page_is_not_trusted(sound, tmp_path):
    path, job = tmp_path / "a.wav", job_in(tmp_path)
    stop_at(0.9, FileScorer(job), next(find_audio(write(path, sound))))
    found = next(find_audio(write(path, sound[::-1])))
    expected = analyse(FileScorer(replace(job, survey="")), found)
    assert analyse(FileScorer(job), found) == expected
    for page in sorted(tmp_path.glob(f"{journal.FOLDER}/*/*"))[::3]:
        page.write_bytes(page.read_bytes()[:200])
    assert analyse(FileScorer(job), found) == expected


def break_off(monkeypatch, blocks, *, once):
    pieces = AudioReader._pieces

    def dropping_out(*given):
        if once:
            monkeypatch.undo()
        yield from list(pieces(*given))[:blocks]
        raise OSError

    monkeypatch.setattr(AudioReader, "_pieces", dropping_out)


def test_an_end_that_a_lost_drive_made_is_not_kept(sound, tmp_path, monkeypatch):
    found, job = next(find_audio(write(tmp_path / "a.wav", sound))), job_in(tmp_path)
    expected = analyse(FileScorer(replace(job, survey="")), found)
    break_off(monkeypatch, 5, once=True)
    assert analyse(FileScorer(job), found) == expected


def test_the_journal_of_another_kind_of_scan_is_not_taken_up(sound, tmp_path):
    found = next(find_audio(write(tmp_path / "a.wav", np.column_stack([sound, scene(60)]))))
    stop_at(0.8, FileScorer(job_in(tmp_path, scoring={"channel": 1})), found)
    for job in (
        job_in(tmp_path, scoring={"channel": 2}),
        job_in(tmp_path, scoring={"channel": 1}, model=str(HEAD)),
    ):
        assert analyse(FileScorer(job), found) == analyse(FileScorer(replace(job, survey="")), found)


def test_a_screen_that_broke_off_decides_nothing(sound, tmp_path, monkeypatch):
    found = next(find_audio(write(tmp_path / "a.wav", np.tile(sound, 2))))
    job = job_in(tmp_path, screen=str(MODEL))
    expected = analyse(FileScorer(replace(job, survey="")), found)
    break_off(monkeypatch, 39, once=True)
    assert analyse(FileScorer(job), found) == expected


def test_audio_that_can_no_longer_be_read_is_not_effort(sound, tmp_path, monkeypatch):
    found, job = next(find_audio(write(tmp_path / "a.wav", sound))), job_in(tmp_path)
    stop_at(0.8, FileScorer(job), found)
    break_off(monkeypatch, 3, once=False)
    assert analyse(FileScorer(job), found) == analyse(FileScorer(replace(job, survey="")), found)


def test_gaps_that_are_met_while_decoding_move_the_embeddings_too(sound, tmp_path):
    samples = (sound * 30_000).astype(np.int16)
    samples[2560 - 22 :][:256] = [-1] * 12 + [1] + [-1] * 19 + [0] * 224
    found = next(find_audio(write(tmp_path / "a.wav", samples)))
    file = analyse(FileScorer(job_in(tmp_path, model=str(HEAD), spool=str(tmp_path))), found)["file"]
    [rows] = unspool(str(tmp_path), found.name, coded_row(file["layout"]), 10_000)
    assert rows["end_s"] - rows["start_s"] == pytest.approx(2, abs=0.02)
    assert rows["end_s"][-1] == pytest.approx(file["duration_s"], abs=0.1)


KILLED = """
import pathlib, threading, time, psutil
from harken.survey import scan
scan.SAVE_EVERY_S = 0
def kill():
    while not any(pathlib.Path({survey!r}).glob(".unfinished/*/*.npz")):
        time.sleep(0.001)
    for process in *psutil.Process().children(), psutil.Process():
        process.kill()
threading.Thread(target=kill, daemon=True).start()
"""


def test_a_killed_scan_resumes_inside_a_file_and_clears_up(sound, tmp_path):
    audio, survey = write(tmp_path / "audio" / "a.wav", np.tile(sound, 30)).parent, tmp_path / "survey"
    subprocess.run(command(audio, survey, setup=KILLED.format(survey=str(survey))))
    assert not list(survey.glob("files/0*"))
    assert list(survey.glob(".unfinished/*/*.npz"))
    for folder in survey, tmp_path / "whole":
        scan(audio, folder)
    assert_same(survey, tmp_path / "whole")
    assert not (survey / journal.FOLDER).exists()
