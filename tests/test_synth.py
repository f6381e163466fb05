import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from sounds import RATE, run, scene, write

import harken
from harken.augment.splice import Sound, Variation
from harken.labels.facts import measure
from harken.labels.labelled import load_labelled
from harken.labels.synthetic import is_synthetic
from harken.training.heads import train as heads
from harken.training.heads.fit import Fitter
from harken.training.networks import train as networks

SMALL = {"network": {"width": 4, "quantise": False}, "schedule": {"checks": 1}}


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def peak_hz(samples):
    return np.argmax(np.abs(np.fft.rfft(samples, RATE)))


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Eight recordings, each with half a second of its own tone from 1 s."""
    folder, rows = tmp_path_factory.mktemp("calls"), []
    for number in range(8):
        samples = scene(3, seed=number)
        samples[RATE : RATE * 3 // 2] += 0.2 * np.sin(
            2 * np.pi * (2000 + 20 * number) * np.arange(RATE // 2) / RATE
        )
        rows.append((str(write(folder / f"{number}.wav", samples)), 1.0, 1.5, "tapir"))
    return pd.DataFrame(rows, columns=["path", "start_s", "end_s", "label"])


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    for number in range(6):
        write(folder / f"{number}.flac", scene(4, seed=100 + number))
    return folder


@pytest.fixture(scope="module")
def mixed(calls, survey, tmp_path_factory):
    out = tmp_path_factory.mktemp("made") / "mixed"
    return out, harken.synth(calls, out=out, backgrounds=survey, copies=4)


def positives(table):
    return table[is_synthetic(table) & (table["label"] != "")]


def twin(row):
    return read(row.path.replace(".wav", "-twin.wav"))


@pytest.mark.parametrize("method", ["silence", "own"])
def test_controlled_synthesis_puts_each_call_at_each_second(calls, tmp_path, method):
    made = positives(harken.synth(calls, out=tmp_path / "out", method=method))
    assert made.groupby("group")["start_s"].agg(list).tolist() == [[0, 1, 2, 3, 4]] * 8
    row = next(made[(made["group"] == "3.wav at 1 s") & (made["start_s"] == 2)].itertuples())
    clip, source = read(row.path), read(calls["path"][3])[RATE:]
    inner = slice(RATE // 20, RATE * 9 // 20)
    assert len(clip) == 5 * RATE
    np.testing.assert_allclose(clip[2 * RATE :][inner], source[inner], atol=0.02)
    assert bool(clip[:RATE].any()) == (method == "own")
    assert clip[:RATE].std() < 0.05
    # The twin has the same background and a splice in the same place, without the call.
    np.testing.assert_array_equal(twin(row)[: 2 * RATE], clip[: 2 * RATE])
    assert 0.002 < twin(row)[2 * RATE :][inner].std() < 0.05


def test_mixing_reaches_the_ratio_asked_for_within_the_box(calls, tmp_path):
    write(tmp_path / "white/0.wav", np.random.default_rng(0).normal(0, 0.01, 200 * RATE))
    boxed = calls[:2].assign(low_hz=1500, high_hz=2500, coverage="partial")
    options = {"snr_db": (12, 12), "pitch": 0, "tempo": 0, "distance": 0, "copies": 2, "length_s": 20}
    table = harken.synth(boxed, out=tmp_path / "out", backgrounds=tmp_path / "white", **options)
    for row in positives(table).itertuples():
        call = (read(row.path) - twin(row))[round(row.start_s * RATE) : round(row.end_s * RATE)]
        # The box and its slopes hold about 1,250 Hz of the noise's 8,000.
        assert 10 * np.log10(call.var() / (0.01**2 * 1250 / 8000)) == pytest.approx(12, abs=1)


def test_a_mixed_clip_differs_from_its_twin_only_where_it_is_labelled(mixed):
    made = positives(mixed[1])
    assert made["group"].value_counts().tolist() == [4] * 8
    for row in made.itertuples():
        difference = read(row.path) - twin(row)
        changed = np.flatnonzero(difference) / RATE
        assert (changed[0], changed[-1]) == pytest.approx((row.start_s, row.end_s), abs=0.02)
        assert 1650 < peak_hz(difference[round(row.start_s * RATE) :]) < 2500


def test_backgrounds_that_hold_calls_are_left_out_and_counted(tmp_path, capsys):
    """A third of the survey's excerpts hold a hoot. Whistles are another species, and must stay."""
    starts = [1, 5, 9]
    labelled = write(tmp_path / "labelled.wav", scene(12, [(start, "hoot") for start in starts]))
    labels = pd.DataFrame({"path": str(labelled), "start_s": starts, "label": "hoot"}).eval(
        "end_s = start_s + 0.6"
    )
    survey = scene(60, [(2 * n + 0.7, ("hoot", "whistle")[n % 3]) for n in range(30) if n % 3 < 2], seed=1)
    for number, part in enumerate(survey.reshape(10, -1)):
        write(tmp_path / f"survey/{number}.wav", part)
    shutil.copy(labelled, tmp_path / "survey/copy.wav")
    harken.synth(labels, out=tmp_path / "out", backgrounds=tmp_path / "survey", length_s=2, copies=1)
    excerpts = survey.reshape(30, -1)
    kept = [np.abs(excerpts - read(path)).max(axis=1).argmin() for path in tmp_path.glob("out/background/*")]
    assert sorted(kept) == [n for n in range(30) if n % 3]
    assert "left out 10 that looked like the labelled calls" in capsys.readouterr().err

    write(tmp_path / "chorus/0.wav", scene(10, [(2 * n + 0.7, "hoot") for n in range(5)], seed=2))
    with pytest.raises(harken.HarkenError, match="every excerpt looks like"):
        harken.synth(labels, out=tmp_path / "none", backgrounds=tmp_path / "chorus", length_s=2)


def test_an_unreadable_background_is_named_and_sets_the_exit_code(calls, survey, tmp_path, capsys):
    shutil.copytree(survey, tmp_path / "audio")
    (tmp_path / "audio/broken.wav").write_bytes(b"not audio" * 20)
    calls[:2].to_csv(tmp_path / "calls.csv", index=False)
    options = "--backgrounds", tmp_path / "audio", "--copies", 1, "--out", tmp_path / "out"
    done = run(capsys, "synth", tmp_path / "calls.csv", *options)
    assert (done.code, "broken.wav" in done.err) == (3, True)
    assert len(list(tmp_path.glob("out/synthetic/*"))) == 4


def test_pitch_and_tempo_change_apart():
    tone = Sound(np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE).astype(np.float32), RATE)
    for pitch, tempo in (1.2, 1), (1, 1.25):
        changed = Variation(pitch, tempo, 0, 0)(tone, (500, 1500), RATE)
        assert peak_hz(changed.samples) == pytest.approx(1000 * pitch, abs=3)
        assert changed.seconds == pytest.approx(1 / tempo, abs=0.03)


def test_a_call_that_overlaps_another_class_leaves_that_class_unsure(calls, tmp_path):
    both = pd.concat([calls[:2], calls[:1].assign(label="cow", start_s=1.4, end_s=1.8)])
    table = harken.synth(both, out=tmp_path / "out", copies=1)
    assert sorted(table["label"][table["state"] == "uncertain"]) == ["cow", "tapir"]


def sources_by_clip(table):
    real = measure(table["path"][~is_synthetic(table)].tolist())
    made = table[is_synthetic(table)].set_index("path")["made_from"]
    return {path: set(real.index[real["digest"].isin(named.split())]) for path, named in made.items()}


def check_no_leak(trained, sources):
    """Every clip that is trained on has all its sources there too, and some were left out for that."""
    clips = trained & set(sources)
    assert 0 < len(clips) < len(sources)
    assert all(sources[clip] <= trained for clip in clips)


def test_networks_never_validate_on_synthetic_audio_or_its_sources(mixed, tmp_path, monkeypatch):
    (out, table), trained, validated = mixed, [], set()
    sampler, assess = networks.Sampler, networks.HeldOut.assess

    def sampling(corpus, recordings, **rest):
        trained.append({corpus.recordings[number].path for number in recordings})
        return sampler(corpus, recordings, **rest)

    def assessing(self, network):
        validated.update(self.corpus.recordings[number].path for number in self.recordings)
        return assess(self, network)

    monkeypatch.setattr(networks, "Sampler", sampling)
    monkeypatch.setattr(networks.HeldOut, "assess", assessing)
    model = harken.train(out / "labels.csv", out=tmp_path / "m.harken", recipe=SMALL, steps=4)
    sources = sources_by_clip(table)
    check_no_leak(trained[0], sources)
    assert validated
    assert validated.isdisjoint({*sources, *trained[0]})
    assert model.card["examples"] == {"tapir": 8}


@pytest.fixture(scope="module")
def encoder(survey, tmp_path_factory):
    return harken.pretrain(survey, out=tmp_path_factory.mktemp("encoder") / "e.harken", steps=0, window_s=1)


def test_heads_and_their_folds_leave_out_clips_of_held_out_audio(mixed, encoder, tmp_path, monkeypatch):
    (out, table), pools, trained = mixed, [], []
    monkeypatch.setenv("HARKEN_HOME", str(tmp_path))
    gather, fit = heads.gather, Fitter.fit

    def gathering(extractor, pool, *rest):
        pools.append(pool)
        return gather(extractor, pool, *rest)

    def fitting(self, bags, *rest):
        trained.append({pools[-1].recordings[bag.recording].path for bag in bags if bag.recording >= 0})
        return fit(self, bags, *rest)

    monkeypatch.setattr(heads, "gather", gathering)
    monkeypatch.setattr(Fitter, "fit", fitting)
    monkeypatch.setattr(heads, "find_unmarked", lambda *_: [])  # Its own fit, to every bag, gives no score.
    model = harken.train(out, out=tmp_path / "m.harken", encoder=encoder, cv=True)
    sources = sources_by_clip(table)
    assert trained.pop(model.card["folds"]) == set(table["path"])
    assert len(pools) == 6
    for paths in trained:
        check_no_leak(paths, sources)
    assert model.card["held_out"] == table["path"].nunique() - len(sources)


def test_taking_a_recording_out_of_the_table_takes_its_clips_too(mixed, calls):
    table = mixed[1]
    data = load_labelled(table[table["path"] != calls["path"][0]], audio=None, label_column=None)
    assert not is_synthetic(data.labels).any()
    assert "0.wav at 1 s" not in set(data.synthetic.labels["group"])
    assert "1.wav at 1 s" in set(data.synthetic.labels["group"])
    with pytest.raises(harken.HarkenError, match="only synthetic clips"):
        load_labelled(table[is_synthetic(table)], audio=None, label_column=None)


def test_bad_input_gets_one_line_and_leaves_nothing(calls, tmp_path, capsys):
    write(tmp_path / "silent/0.wav", np.zeros(5 * RATE))
    write(tmp_path / "slow/0.wav", scene(1), 1000)
    unsearched = calls.assign(coverage="partial")
    for labels, options, code, words in [
        (calls[:1], [], 1, "too few calls"),
        (calls, ["--length", 0.3], 1, "longer than"),
        (calls, ["--method", "silence", "--offset", 4.9], 1, "longer than"),
        (calls, ["--backgrounds", tmp_path / "silent"], 1, "silent"),
        (unsearched, ["--backgrounds", tmp_path / "slow"], 1, "fast enough"),
        (unsearched, [], 1, "no background"),
        (calls, ["--snr", 10, 0], 2, "--snr"),
        (calls, ["--offset", 1], 2, "--offset"),
    ]:
        labels.to_csv(tmp_path / "calls.csv", index=False)
        done = run(capsys, "synth", tmp_path / "calls.csv", "--out", tmp_path / "new/out", *options)
        assert (done.code, words in done.err.splitlines()[-1]) == (code, True), done.err
        assert not list(tmp_path.glob("new/*"))
