"""Fast scans: making a screen, checking it, and putting right what it lost."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from in_process import without_workers
from sounds import run, scene, write
from surveys import STORED

import harken
from harken.audio.find import AudioFile, find_audio
from harken.audio.source import open_source
from harken.inference.quick.check import Check
from harken.inference.quick.outline import BANDS, FRAMES, Outliner
from harken.inference.quick.screen import MOST_STEPS, PATCH_FRAMES, Filters, patches_of
from harken.inference.workers import dask_executor
from harken.inference.workers.backlog import Backlog
from harken.inference.workers.file_scorer import FileScorer
from harken.inference.workers.job import Job, unread
from harken.model.logits import probability
from harken.survey.fast import examples, labelled, listener, loss, making, pace, rounds
from harken.survey.fast.examples import Excerpt, StoredScores
from harken.survey.fast.loss import excessive_loss, steps_needed
from harken.survey.fast.mixing import Ingredient, random_mixture
from harken.survey.fast.screens import Screens, screen_stands, screened_files
from harken.survey.review.marks import Call, Marks
from harken.survey.scan import ScanSummary
from harken.survey.store import SurveyStore
from harken.training import quick_screen

MODEL = STORED.parent / "2-head" / "survey" / "model.harken"
CALLS = "hoot", "trill"


def recordings(folder, numbers, calls=CALLS, seconds=30):
    """Every other file has one call."""
    for number in numbers:
        own = [] if number % 2 else [(3 + number % 20, calls[number // 2 % len(calls)])]
        write(folder / f"{number:03}.wav", scene(seconds, own, number))
    return folder


@pytest.fixture(scope="module", autouse=True)
def _small_effort():
    """The stored model is tiny, so it is taken to be slow."""
    with pytest.MonkeyPatch.context() as patch, without_workers():
        patch.setattr(pace, "_LEAST_SAVING", -100)
        patch.setattr(pace, "_MAKING_S", -1e6)
        patch.setattr(rounds, "SAMPLE_WINDOWS", 450)
        patch.setattr(rounds, "_FIRST_BYTES", 0)
        patch.setattr(making, "LEAST_BOUTS", 3)
        patch.setattr(listener, "LADDERS", 16)
        patch.setattr(quick_screen, "STEPS", 40)
        patch.setattr(pace, "_FEWEST_MIXTURES", 160)
        patch.setattr(pace, "_MOST_MIXTURES", 160)
        yield


@pytest.fixture(scope="module")
def made(tmp_path_factory, _small_effort):
    folder = tmp_path_factory.mktemp("fast")
    audio = recordings(folder / "audio", range(48))
    harken.scan(audio, model=MODEL, out=folder / "full")
    harken.scan(audio, model=MODEL, out=folder / "fast", fast=True)
    return folder


@pytest.fixture
def survey(made, tmp_path):
    return shutil.copytree(made / "fast", tmp_path / "survey")


def scan(capsys, audio, out, *more):
    return run(capsys, "scan", audio, "--model", MODEL, "--out", out, *more)


def assert_same_detections(survey, expected):
    table = harken.export(expected)
    assert len(table) > 2
    pd.testing.assert_frame_equal(harken.export(survey), table, atol=1e-4)


def deafen(survey):
    """Make the screen pass nothing, and sample much."""
    screens = Screens(SurveyStore(survey))
    [screen] = screens.load()
    banks = [bank._replace(bias=bank.bias - 1000) for bank in screen.banks]
    screens.keep(replace(screen, banks=banks, falloff=1e9))
    return screens


def test_it_finds_the_same_calls_in_few_windows(made):
    assert_same_detections(made / "fast", made / "full")
    check = Screens(SurveyStore(made / "fast")).check()
    assert check.found.total() > 5
    assert 0 < check.passed + check.sampled < check.windows / 2
    full, fast = (harken.export(made / name, what="scores") for name in ("full", "fast"))
    sample = [table[table["score"] < 0.01].reset_index(drop=True) for table in (full, fast)]
    pd.testing.assert_frame_equal(*sample, atol=1e-4)
    pd.testing.assert_frame_equal(*(harken.export(made / name, what="files") for name in ("full", "fast")))


def test_it_resumes_and_without_the_flag_is_completed(made, survey, capsys):
    shown = scan(capsys, made / "audio", survey, "--fast")
    assert "48 scanned before" in shown.out
    assert "The screen passed" in shown.out
    assert "scanned again in full" in scan(capsys, made / "audio", survey).err
    assert not Screens(SurveyStore(survey)).check().windows
    pd.testing.assert_frame_equal(
        *(harken.export(one, what="scores") for one in (survey, made / "full")), atol=1e-4
    )


def files_read(shown):
    counts = (part.split(maxsplit=1) for part in shown.out.split("Files: ")[1].splitlines()[0].split(", "))
    return {status: int(number) for number, status in counts}


@pytest.fixture
def grown(made, tmp_path, capsys):
    """Audio with 12 more calls, a full scan of it, and what that printed."""
    audio = recordings(shutil.copytree(made / "audio", tmp_path / "audio"), range(48, 72, 2), seconds=24)
    expected = shutil.copytree(made / "full", tmp_path / "full")
    return audio, expected, scan(capsys, audio, expected)


@pytest.mark.parametrize("large_before", [False, True])
def test_a_screen_that_just_misses_calls_is_lowered(survey, grown, capsys, monkeypatch, large_before):
    (audio, expected, in_full), screens = grown, deafen(survey)
    earlier = screened_files(SurveyStore(survey))
    if large_before:
        monkeypatch.setattr(Screens, "check", lambda *_: Check(found=Counter(hoot=10_000)))
    shown = scan(capsys, audio, survey, "--fast")
    assert "Its level is lowered" in shown.err
    assert [screen.steps_down for screen in screens.load()] == [[0 if large_before else 1, 1]]
    again = files_read(shown)["done"] - 12
    assert again == 0 if large_before else again < earlier
    assert files_read(shown) == {"done": 12 + again, "scanned before": 48 - again}
    if large_before:
        assert len({re.search(r"New detections: \d+", one.out)[0] for one in (shown, in_full)}) == 1
    else:
        assert "the true loss may be higher" in shown.out
    assert "same audio" not in shown.out
    assert_same_detections(survey, expected)


def test_an_interruption_hides_no_loss(survey, grown, capsys, monkeypatch):
    (audio, expected, _), screens, add = grown, deafen(survey), ScanSummary.add

    def interrupt(summary, result):
        add(summary, result)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ScanSummary, "add", interrupt)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                harken.scan(audio, model=MODEL, out=survey, fast=True)
    scan(capsys, audio, survey, "--fast")
    assert min(screens.load()[0].steps_down) == 1
    assert_same_detections(survey, expected)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_merge_with_an_older_copy_undoes_no_lowering(made, survey, tmp_path, order, withdrawn):
    screens = Screens(SurveyStore(survey))
    screens.keep(screen := replace(screens.load()[0], steps_down=[MOST_STEPS]))
    if withdrawn:
        screens.withdraw(screen.name, failed=True)
    harken.merge([survey, made / "fast"][::order], out=tmp_path / "both")
    merged = Screens(SurveyStore(tmp_path / "both"))
    assert [one.steps_down for one in merged.load()] == ([] if withdrawn else [[MOST_STEPS]])
    with pytest.warns(harken.HarkenWarning, match="withdrawn or lowered"):
        harken.export(tmp_path / "both")


def test_a_file_that_is_read_again_is_counted_once(made):
    summary = ScanSummary(SurveyStore(made / "fast"))
    result = FileScorer(quick_job(made)).analyse(found := next(find_audio(made / "audio")))
    for _ in range(2):
        summary.add(result)
    assert (summary.statuses, summary.detections, summary.audio_s) == ({"done": 1}, {"hoot": 1}, 30)
    summary.add(unread(found, "it has gone"))
    assert (dict(summary.statuses), summary.detections) == ({"failed": 1}, {})


@pytest.mark.parametrize("steps", [3, MOST_STEPS])
def test_a_lower_level_makes_just_those_files_due_in_which_more_would_pass(made, survey, capsys, steps):
    screens = Screens(store := SurveyStore(survey))
    [screen] = screens.load()
    ledger, scorer = store.ledger(), FileScorer(job := quick_job(made))
    screens.keep(replace(screen, steps_down=[steps]))
    lower = FileScorer(replace(job, quick_screen=str(screens.path(screen.name))))
    stands = dict(zip(ledger.names(ledger.current), screen_stands(store, ledger).tolist(), strict=True))
    screened = set(ledger.names(np.flatnonzero(ledger.entries["screen"])))
    for found in (found for found in find_audio(made / "audio") if found.name in screened):
        before, after = (
            Check.from_json(one.analyse(found)["file"]["screen_check"]) for one in (scorer, lower)
        )
        assert stands[found.name] == (after.passed == before.passed)
    due = list(stands.values()).count(False)
    assert due or steps < MOST_STEPS
    assert files_read(scan(capsys, made / "audio", survey, "--fast"))["scanned before"] == 48 - due
    assert screen_stands(store, store.ledger()).all()


@pytest.mark.parametrize(
    ("lost", "steps"),
    [
        ({("a", 2): 40}, 2),
        ({("a", 1): 30, ("a", 3): 20, ("a", MOST_STEPS + 1): 10}, 3),
        ({("a", 1): 30, ("rare", 5): 4}, 5),
        ({("a", MOST_STEPS + 1): 99}, None),
    ],
)
def test_the_level_is_lowered_until_the_loss_is_well_within_its_limits(lost, steps):
    check = Check(found=Counter(a=1000, rare=10), lost=Counter(lost))
    assert steps_needed(Check.from_json(check.to_json())) == steps


@pytest.mark.parametrize("failed_before", [False, True])
def test_a_screen_that_no_level_mends_is_withdrawn_and_its_files_read_again(
    survey, grown, capsys, monkeypatch, failed_before
):
    (audio, expected, _), screens = grown, deafen(survey)
    earlier = screened_files(SurveyStore(survey))
    monkeypatch.setattr(loss, "MOST_STEPS", 0)
    [name] = screens.names()
    if failed_before:
        (survey / "screens" / "1-of-1-0.failed").touch()
    shown = scan(capsys, audio, survey, "--fast")
    assert "the screen lost about" in shown.err
    assert name not in screens.names()
    assert ("2 screens have lost too many" in shown.err) == failed_before
    assert files_read(shown) == {"done": 12 + earlier, "scanned before": 48 - earlier}
    assert_same_detections(survey, expected)


def test_a_class_that_is_seldom_heard_is_never_screened(tmp_path, capsys):
    audio = recordings(recordings(tmp_path / "audio", range(20), ["hoot"]), [20], ["trill"])
    shown = scan(capsys, audio, tmp_path / "survey", "--fast")
    assert "found trill in fewer than 3 recordings" in shown.err
    assert not Screens(SurveyStore(tmp_path / "survey")).names()
    assert harken.export(tmp_path / "survey")["label"].value_counts().to_dict() == {"hoot": 10, "trill": 1}


def test_marked_calls_are_evidence_too(made, tmp_path, monkeypatch):
    """Here the run's scores hold no trill, as if the sample had missed them all."""
    store = SurveyStore(shutil.copytree(made / "full", tmp_path / "survey"))
    monkeypatch.setattr(
        StoredScores, "calls", lambda *_: [Excerpt(f"00{n}.wav", 1, 3.0 + n) for n in (0, 4, 8)]
    )
    whole, above = StoredScores.stretches, StoredScores.above
    monkeypatch.setattr(
        StoredScores,
        "stretches",
        lambda *given: [one for one in whole(*given) if above(given[0], one).max() < 0],
    )
    speed = pace.Pace()
    speed.add({"pace": {"windows": 1, "model_s": 1, "total_s": 1}})
    arguments = store, open_source(made / "audio"), Screens(store), speed, 160
    with pytest.raises(making.NoScreen, match="found trill in fewer"):
        making.make_screen(*arguments)
    Marks(store).add(
        [Call(path=f"{n:03}.wav", start_s=3 + n, end_s=4 + n, label="trill") for n in (2, 6, 10)], "me"
    )
    geometry = harken.Model.load(MODEL).manifest.geometry
    windows = np.stack([geometry.front_end(scene(2, calls, 99), 16_000) for calls in ([(1, "trill")], [])])
    trill, quiet = making.make_screen(*arguments).margins(Outliner(geometry)(windows))
    assert trill > max(quiet, 0)


def test_a_large_run_is_held_in_part_but_with_every_scarce_call(made, monkeypatch):
    given = SurveyStore(made / "full"), harken.Model.load(MODEL).manifest.geometry
    whole, rng = StoredScores(*given), np.random.default_rng(0)
    detected = {one for one in whole.calls(rng) if whole.above(one).max() >= 0}
    monkeypatch.setattr(examples, "_MOST_HELD", 0)
    part = StoredScores(*given)
    assert len(detected) >= 24
    assert set(part.calls(rng)) == detected
    assert all((part.above(one) == whole.above(one)).all() for one in detected)
    assert not part.stretches(rng)


def test_a_quick_model_is_not_screened(made, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pace, "_LEAST_SAVING", 1)
    assert "a screen would save little time" in scan(capsys, made / "audio", tmp_path / "s", "--fast").err
    assert_same_detections(tmp_path / "s", made / "full")


def test_a_longer_scan_repays_more_mixtures(monkeypatch):
    for name, value in {"_MAKING_S": 25, "_FEWEST_MIXTURES": 1000, "_MOST_MIXTURES": 8000}.items():
        monkeypatch.setattr(pace, name, value)
    speed = pace.Pace()
    speed.add({"pace": {"windows": 1000, "model_s": 14, "total_s": 17}})
    assert [speed.mixtures_repaid(windows) for windows in (0, 3000, 6000, 10**6)] == [0, 0, 1435, 8000]
    speed.wasted_s = 30
    assert not speed.mixtures_repaid(6000)
    assert [pace.mixtures_in_time(model_s) for model_s in (0.1, 1)] == [1456, 1000]


def test_the_audio_to_come_is_judged_by_its_size_and_by_earlier_scans(made, tmp_path, capsys, monkeypatch):
    asked = []
    monkeypatch.setattr(pace.Pace, "mixtures_repaid", lambda _, windows: asked.append(windows))
    audio = recordings(shutil.copytree(made / "audio", tmp_path / "audio"), range(48, 50))
    scan(capsys, audio, shutil.copytree(made / "full", tmp_path / "grown"), "--fast")
    assert asked == [48 * 29]
    monkeypatch.setattr(rounds, "SAMPLE_WINDOWS", 1)
    audio = recordings(recordings(tmp_path / "mixed", range(1, 17, 2), seconds=10), [99], seconds=200)
    scan(capsys, audio, tmp_path / "survey", "--fast")
    assert asked[1] > 200


def test_no_screen_is_made_for_a_short_scan(made, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pace, "_MAKING_S", 1e6)
    assert "too little audio is left" in scan(capsys, made / "audio", tmp_path / "s", "--fast").err
    assert not Screens(SurveyStore(tmp_path / "s")).names()
    assert_same_detections(tmp_path / "s", made / "full")


def test_screening_stops_when_too_much_passes(made, survey, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(rounds, "_JUDGED_WINDOWS", 1)
    screens = Screens(SurveyStore(survey))
    screens.keep(replace(screens.load()[0], most_scored=-1))
    before = screens.check().windows
    audio = recordings(shutil.copytree(made / "audio", tmp_path / "audio"), range(48, 52), seconds=24)
    assert "saves little time" in scan(capsys, audio, survey, "--fast").err
    assert Screens(SurveyStore(survey)).check().windows == before + 23
    assert len(harken.export(survey, what="files")) == 52


def test_results_say_when_the_screen_does_not_cover_them(survey):
    with pytest.warns(harken.HarkenWarning, match="for a higher threshold of hoot, trill"):
        harken.export(survey, threshold=0.1)
    screens = Screens(SurveyStore(survey))
    screens.withdraw(screens.names()[0], failed=True)
    with pytest.warns(harken.HarkenWarning, match="has been withdrawn or lowered"):
        harken.export(survey)


def test_a_lower_threshold_needs_a_new_screen(made, survey, capsys):
    assert "files are due again" in scan(capsys, made / "audio", survey, "--fast", "--threshold", 0.3).err
    assert [screen.thresholds["hoot"] for screen in Screens(SurveyStore(survey)).load()] == [0.3]


def test_shards_make_their_own_screens_and_merge(made, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rounds, "SAMPLE_WINDOWS", 400)
    for number in 1, 2:
        scan(capsys, made / "audio", tmp_path / str(number), "--fast", "--shard", f"{number}/2")
    harken.merge([tmp_path / "1", tmp_path / "2"], out=tmp_path / "both")
    assert Screens(SurveyStore(tmp_path / "both")).check().windows
    assert "48 scanned before" in scan(capsys, made / "audio", tmp_path / "both", "--fast").out
    assert_same_detections(tmp_path / "both", made / "full")


def quick_job(made, **changes):
    screens = Screens(SurveyStore(made / "fast"))
    return Job(str(MODEL), floor=0.01, quick_screen=str(screens.path(screens.names()[0])), **changes)


def test_a_long_recording_resumes_to_the_same_result(made, tmp_path):
    path = write(tmp_path / "a.wav", scene(120, [(second, "hoot") for second in range(7, 120, 19)]))
    found, job = next(find_audio(path)), quick_job(made, block_frames=1 << 16)
    expected, scorer = FileScorer(job).analyse(found), FileScorer(replace(job, survey=str(tmp_path)))
    for share in np.linspace(0.1, 0.95, 12):

        def report(done, share=share):
            if done > share:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            scorer.analyse(found, report=report)
    assert len(expected["events"]) == 6
    assert scorer.analyse(found) == expected


def test_a_cluster_is_sent_the_screen(made):
    worker = dask_executor._LocalWorker(dask_executor.PackedJob.pack(quick_job(made)))
    try:
        job = worker.process._job
        assert str(made) not in job.quick_screen
        result = FileScorer(job).analyse(next(find_audio(made / "audio")))
    finally:
        worker.close()
    assert json.loads(result["file"]["screen_check"])["found"] == {"hoot": 1}


@pytest.mark.parametrize(
    ("found", "lost", "said"),
    [
        ({"a": 500}, {}, ""),
        ({"a": 500}, {"a": 10}, ""),
        ({"a": 500}, {"a": 20}, "about 4% of the detections"),
        ({"a": 500, "rare": 3}, {"rare": 3}, "about 50% of the detections of rare"),
    ],
)
def test_loss_is_judged_in_all_and_for_each_class(found, lost, said):
    assert (
        excessive_loss(Check(found=Counter(found), lost=Counter({(n, 1): k for n, k in lost.items()})))
        == said
    )


def test_due_files_are_taken_once_and_from_everywhere():
    due = rounds.DueFiles(AudioFile("", f"{number:04}", 1, 0, "") for number in range(1500))
    first, rest = ([int(found.name) for found in due.take(number)] for number in (150, 5000))
    assert sorted(first + rest) == list(range(1500))
    assert np.bincount(np.array(first) // 500).min() > 30


def test_a_long_scan_says_what_it_would_save(made, capsys, monkeypatch):
    monkeypatch.setattr(pace, "_ADVISE_AFTER_S", 0)
    monkeypatch.setattr(pace, "_LONG_S", 0)
    result = {"events": [], "pace": {"windows": 100, "model_s": 2, "total_s": 2.2}}
    with Backlog(files := list(find_audio(made / "audio"))) as backlog:
        backlog.wait(10)
        results = ((found, result) for found in files)
        assert len(list(pace.advising(results, backlog, SurveyStore(made / "full").settings))) == 48
    assert capsys.readouterr().err.count("With --fast that could be about") == 1


def test_it_refuses_what_needs_every_window(made, tmp_path):
    for options in {"embeddings": True}, {"confirm": MODEL}:
        with pytest.raises(harken.HarkenError, match="`fast`"):
            harken.scan(made / "audio", model=MODEL, out=tmp_path / "s", fast=True, **options)


@pytest.mark.parametrize("stored", ["1-network", "2-head"])
def test_an_outline_shows_a_call_whatever_the_gain(stored):
    geometry = harken.Model.load(STORED.parent / stored / "survey" / "model.harken").manifest.geometry
    sounds = scene(2), (call := scene(2, [(1, "hoot")])), call / 30, call * 0
    quiet, loud, faint, dead = Outliner(geometry)(
        np.stack([geometry.front_end(one, 16_000) for one in sounds])
    )
    assert loud.max() > quiet.max() + 1.5
    np.testing.assert_allclose(faint, loud, atol=0.02)
    assert dead.max() < 0.1


@pytest.mark.parametrize("stored", ["1-network", "2-head"])
def test_a_mixture_is_balanced_by_the_noise_of_its_live_audio(stored):
    geometry = harken.Model.load(STORED.parent / stored / "survey" / "model.harken").manifest.geometry
    call, front_end, outliner = scene(2, [(0.3, "hoot")]), geometry.front_end, Outliner(geometry)
    sounds = call / 10, scene(2, [], 1), scene(2, [], 1) * (np.arange(len(call)) < len(call) / 3), call * 0
    faint, whole, padded, dead = (
        Ingredient.of(front_end(one, 16_000), front_end, outliner) for one in sounds
    )
    assert dead is None
    assert [faint.gain_over(one) for one in (whole, padded)] == pytest.approx([100, 100], rel=0.6)
    rng = np.random.default_rng(0)
    mixtures = np.stack([random_mixture(front_end, faint, whole, rng) for _ in range(8)])
    assert outliner(mixtures).max() > outliner(whole.window[None]).max() + 1


def test_a_network_without_a_head_gets_a_screen(made, tmp_path):
    model = STORED.parent / "1-network" / "survey" / "model.harken"
    for name in "full", "fast":
        harken.scan(made / "audio", model=model, out=tmp_path / name, fast=name == "fast")
    assert Screens(SurveyStore(tmp_path / "fast")).check().found
    assert_same_detections(tmp_path / "fast", tmp_path / "full")


def test_a_labelled_file_in_the_survey_goes_by_its_name_there(made, monkeypatch):
    paths = [str(made / "audio" / "000.wav"), str(made / "elsewhere.wav")]
    table = pd.DataFrame({"path": paths, "channel": 1, "start_s": 3, "end_s": 4, "label": "hoot"})
    monkeypatch.setattr(labelled, "first_labels", lambda *_: table.assign(state=labelled.PRESENT))
    calls = labelled.labelled_calls(SurveyStore(made / "full"), harken.Model.load(MODEL))
    assert {call.path for call in calls} == {"000.wav", paths[1]}


def test_the_gradients_are_those_of_the_loss():
    rng = np.random.default_rng(0)
    shapes = (PATCH_FRAMES * BANDS, 8), (8,), (16, 5), (5,)
    bank, nudge = (Filters(*(rng.normal(0, size, shape) for shape in shapes)) for size in (0.1, 1e-7))
    patches, targets = patches_of(rng.exponential(3, (4, FRAMES, BANDS))), rng.random((4, 2))
    hints, hinted = rng.normal(size=(4, 3)), np.array([True, False, True, True])

    def loss(bank):
        scores, guesses = probability(bank(patches)[:, :2]), bank(patches)[:, 2:]
        of_hints = quick_screen._HINT_WEIGHT / 2 * np.square(guesses - hints)[hinted].mean(axis=1).sum()
        return (of_hints - (targets * np.log(scores) + (1 - targets) * np.log(1 - scores)).sum()) / 4

    expected = sum(
        map(np.vdot, quick_screen._gradients(bank, patches, targets, hints, hinted), nudge, strict=True)
    )
    nudged = Filters(*map(np.add, bank, nudge, strict=True))
    assert loss(nudged) - loss(bank) == pytest.approx(expected, rel=1e-3)
