"""Networks learn from unverified audio, without learning its calls as background."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from sounds import RATE, scene, write

import harken
from harken.augment.calls import soundscape
from harken.errors import HarkenError
from harken.evaluation.background import SurveyScores
from harken.evaluation.metrics.events import match_events
from harken.evaluation.thresholds import Goal
from harken.features.disk import DiskRows
from harken.features.mel import Mel
from harken.labels.annotations import ALL, AnnotatedRecording, Annotation, Truth, annotated_recordings
from harken.labels.facts import measure
from harken.labels.labelled import load_labelled
from harken.labels.unlabelled import UnlabelledAudio
from harken.model.manifest import Geometry
from harken.training.networks import corpus, supervised
from harken.training.networks.sampler import Sampler
from harken.training.networks.segments import find_segments
from harken.training.networks.train import train_network
from harken.training.recipes.load import load_recipe

SMALL = {
    "front_end": {"low_hz": 1000, "high_hz": 4500, "window_s": 1.6, "hop_s": 0.05, "bands": 32},
    "network": {"width": 8, "members": 1, "quantise": False},
    "schedule": {"checks": 8, "min_steps": 160, "max_steps": 160},
}
GEOMETRY = Geometry(front_end=Mel(100, 6000, 700, 16, 0.032, 0.025), window_frames=40, step_frames=20)


pytestmark = pytest.mark.usefixtures("less_noise")


def recordings(folder, count, names, seed):
    """Files with one of these sounds every four seconds, and the table of their whistles."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        calls = [(4 * index + rng.uniform(1, 2), name) for index, name in enumerate(names)]
        samples, placed = soundscape(4 * len(names), calls, rng)
        path = str(write(folder / f"{seed}-{number}.wav", samples))
        rows += [(path, *call) for call in placed if call[2] == "whistle"]
    return pd.DataFrame(rows, columns=["path", "start_s", "end_s", "label"])


def with_background(calls, folder):
    paths = [str(write(folder / f"quiet{number}.wav", scene(12, seed=number))) for number in range(2)]
    return pd.concat([calls, pd.DataFrame({"path": paths, "label": ""})])


def test_a_survey_is_the_only_background_and_its_calls_are_still_found(tmp_path):
    clips = recordings(tmp_path / "clips", 8, ["whistle"], 0)
    for row in clips.itertuples():
        write(tmp_path / row.path, soundfile.read(row.path)[0][round(0.8 * RATE) : round(2.8 * RATE)])
    # The other sounds are trills. A random falling note can have a whistle's pitch, and eight labelled
    # clips do not settle whether it is one, so the network would set it aside or not by chance.
    calls = recordings(tmp_path / "audio", 6, ["whistle", "trill", "whistle", "trill", "whistle"], 1)
    data = load_labelled(clips[["path", "label"]], audio=None, label_column=None)
    model = train_network(
        data,
        annotated_recordings(data.labels, ["whistle"]),
        ["whistle"],
        load_recipe(SMALL),
        Goal(),
        seed=0,
        checkpoint=tmp_path / "checkpoint",
        unlabelled=UnlabelledAudio.sample(tmp_path / "audio", data.facts, 0),
    )
    assert (model.card["recordings"], model.card["held_out"], model.card["unmarked"]) == (8, 0, [])
    assert model.trained_on(measure(list(calls["path"].unique()))["digest"]) == 0
    found = harken.scan(tmp_path / "audio", model=model, out=tmp_path / "survey", threshold=0.5, workers=1)
    hit = match_events(
        found.assign(path=[str(tmp_path / "audio" / p) for p in found["path"]]), calls, tolerance_s=1
    )
    assert hit.sum() >= 16
    assert (~hit).sum() <= 2


def test_unmarked_calls_are_set_aside_reported_and_not_counted_as_false_alarms(tmp_path):
    calls = recordings(tmp_path, 4, ["whistle"] * 7, 0)
    marked, missed = calls[calls.index % 7 < 3], calls[calls.index % 7 >= 3]
    card = harken.train(with_background(marked, tmp_path), out=tmp_path / "m.harken", recipe=SMALL).card
    reported = pd.DataFrame(card["unmarked"]).assign(score=1.0)
    hit = match_events(
        reported.assign(path=[str(tmp_path / p) for p in reported["path"]]), missed, tolerance_s=0.5
    )
    assert hit.all()
    assert hit.sum() >= 14
    assert card["scores"]["roc_auc"]["value"] > 0.95


def test_only_the_gaps_between_timed_calls_of_a_class_are_in_doubt(tmp_path):
    path = str(write(tmp_path / "a.wav", scene(4)))
    call, absent = Annotation(0, 1, 0, Truth.PRESENT), Annotation(2, 3, 0, Truth.ABSENT)
    empty = Annotation(np.nan, np.nan, ALL, Truth.ABSENT)
    recordings = [
        AnnotatedRecording(path, None, annotations, True)
        for annotations in ([call, absent], [empty], [call, empty])
    ]
    with DiskRows(tmp_path, (16,), np.float32) as frames:
        stored = corpus.Corpus(recordings, 2, GEOMETRY, frames, measure([path]), np.random.default_rng(0))
        each_second = stored.bounds[:3, None] + np.arange(20, 160, 40)
        truth = stored.truth(each_second, np.ones(len(frames), bool))
    assert truth[..., 0].tolist() == [[3, 1, 0, 1], [0, 0, 0, 0], [3, 0, 0, 0]]
    assert not truth[..., 1].any()


def test_a_sound_stays_set_aside_until_it_scores_as_the_background_does(tmp_path):
    tone = 0.5 * np.sin(2 * np.pi * 2000 * np.arange(RATE // 2) / RATE)
    samples = scene(12) / 100
    samples[6 * RATE : 6 * RATE + len(tone)] += tone
    path, recipe, rng = str(write(tmp_path / "a.wav", samples)), load_recipe(SMALL), np.random.default_rng(0)
    recording = AnnotatedRecording(path, None, [Annotation(0, 1, 0, Truth.PRESENT)], True)
    with DiskRows(tmp_path, (16,), np.float32) as frames:
        stored = corpus.Corpus([recording], 1, GEOMETRY, frames, measure([path]), rng)
        first, second = (Sampler(stored, [0], recipe, find_segments(stored, recipe.segments)) for _ in "ab")

        def used_as_background(sampler, logit):
            def locate(windows):
                activity = np.where(windows.reshape(len(windows), 5, -1, 1).max(axis=2) > -14, logit, -6.0)
                return activity.max(axis=1), activity

            sampler.rescore(locate, 1000, rng)
            windows = sampler.draw_from(np.ones(200, np.int64), rng)
            return bool(np.any(windows.frames[windows.target[:, 0] == Truth.ABSENT] > -14))

        assert [used_as_background(first, logit) for logit in (-2, 1, -2)] == [True, False, False]
        second.copy_set_aside(first)
        assert [used_as_background(second, logit) for logit in (-2, -5.5)] == [False, True]


def test_the_sample_is_bounded_and_must_hold_sound(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_UNLABELLED_WINDOWS", 30)
    write(tmp_path / "long" / "a.wav", scene(100))
    write(tmp_path / "silent" / "a.wav", np.zeros(RATE))
    facts, rng = measure([path := str(write(tmp_path / "a.wav", scene(1)))]), np.random.default_rng(0)

    def sampled_s(name):
        sample = UnlabelledAudio.sample(tmp_path / name, facts, 0)
        with DiskRows(tmp_path, (16,), np.float32) as frames:
            stored = corpus.Corpus(
                [AnnotatedRecording(path, None, [], True)], 1, GEOMETRY, frames, facts, rng, sample
            )
        return np.diff(stored.bounds)[stored.unlabelled].sum() * GEOMETRY.front_end.hop_s

    assert 10 < sampled_s("long") < 20
    with pytest.raises(HarkenError, match="only digital silence"):
        sampled_s("silent")


def test_what_was_set_aside_survives_an_interruption(tmp_path, monkeypatch):
    # Much is then set aside from the first check on, so forgetting it would change the weights.
    monkeypatch.setattr("harken.training.networks.sampler.CALL_LOGIT", -2.0)
    labels = with_background(recordings(tmp_path, 3, ["whistle"] * 2, 0), tmp_path)
    recordings(tmp_path / "audio", 2, ["whistle", "trill"], 1)
    options = {"recipe": SMALL | {"schedule": {"checks": 3}}, "steps": 12, "unlabelled": tmp_path / "audio"}
    assert harken.train(labels, out=tmp_path / "whole.harken", **options).card["refitted"]
    make_batch, made = supervised.make_batch, []

    def interrupting(*arguments):
        made.append(1)
        if len(made) == 18:
            raise KeyboardInterrupt
        return make_batch(*arguments)

    monkeypatch.setattr(supervised, "make_batch", interrupting)
    with pytest.raises(KeyboardInterrupt):
        harken.train(labels, out=tmp_path / "resumed.harken", **options)
    harken.train(labels, out=tmp_path / "resumed.harken", **options)
    assert (tmp_path / "resumed.harken").read_bytes() == (tmp_path / "whole.harken").read_bytes()


@pytest.mark.parametrize(
    ("set_aside", "judged", "said"),
    [
        (0.3, 0.0, []),
        (0.8, 0.0, ["80% of the unlabelled audio sounds like the calls"]),
        (0.8, 0.9, ["whistle: most of the unlabelled audio sounds like the calls"]),
    ],
)
def test_a_survey_full_of_calls_gets_one_warning(tmp_path, monkeypatch, set_aside, judged, said):
    """Training and the held-out labels each give a share of calls, and the labels may show none."""
    monkeypatch.setattr(Sampler, "unlabelled_calls", set_aside)
    monkeypatch.setattr(SurveyScores, "call_shares", lambda *_: np.array([judged]))
    labels = with_background(recordings(tmp_path, 3, ["whistle"] * 2, 0), tmp_path)
    write(tmp_path / "audio" / "a.wav", scene(60, seed=9))
    options = {"recipe": SMALL | {"schedule": {"checks": 1}}, "steps": 2, "unlabelled": tmp_path / "audio"}
    caveats = harken.train(labels, out=tmp_path / "m.harken", **options).card["caveats"]
    assert [line.partition(",")[0] for line in caveats if "unlabelled audio" in line] == said
