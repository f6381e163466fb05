"""Boxes, with a stand-in for a head whose scores each test sets."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sounds import write

from harken.audio.recording import AudioReader
from harken.features.mel import Mel
from harken.features.waveform import Waveform
from harken.features.windows import cut_windows
from harken.inference.boxes import sketch
from harken.inference.boxes.boxer import Boxer
from harken.inference.channels import ChannelReader
from harken.inference.engine import Scored
from harken.inference.findings import Findings
from harken.labels.labelled import load_labelled
from harken.model.logits import probability
from harken.model.manifest import CallShape, Class, Geometry, Manifest
from harken.model.model import Model
from harken.training.call_shapes import with_shapes

RATE = 16_000
OWL = CallShape(low_hz=850, high_hz=1150, duration_s=0.7, longest_s=0.8)
SAMPLES = Geometry(front_end=Waveform(0, 4000, RATE, 320), window_frames=150, step_frames=75)
PICTURE = Geometry(front_end=Mel(50, 8000, 1000, 64, 0.032, 0.02), window_frames=150, step_frames=75)

each_front_end = pytest.mark.parametrize("geometry", [SAMPLES, PICTURE], ids=["samples", "picture"])


def audio(seconds, owls=(), others=(), seed=0, level=0.05):
    """An owl's call is two notes at 1 kHz, and lasts 0.7 s. The other sound is louder, at 4 kHz."""
    samples = np.random.default_rng(seed).normal(0, 0.01, round(seconds * RATE))
    notes = [(at + delay, 0.25, 1000, level) for at in owls for delay in (0, 0.45)]
    for start_s, length_s, hz, peak in notes + [(at, 0.5, 4000, 0.5) for at in others]:
        times = np.arange(round(length_s * RATE)) / RATE
        fade = np.minimum(np.minimum(times, times[::-1]) / 0.02, 1)
        samples[round(start_s * RATE) :][: len(times)] += peak * fade * np.sin(2 * np.pi * hz * times)
    return samples


def hearing(*owls, logits=None):
    """The logit of a window from its start: high if it holds the middle of one of these calls."""
    scored = list(zip(owls, logits or [4.0] * len(owls), strict=True))
    return lambda at: max((logit for call, logit in scored if at <= call + 0.35 < at + 3), default=-6.0)


def boxes(path, logit_at, shape=OWL, geometry=SAMPLES, block_frames=1 << 20, placed=()):
    """With spans in `placed`, the stand-in is a network that locates calls within a window."""
    manifest = Manifest(geometry=geometry, classes=[Class(name="owl", shape=shape)])
    engine = SimpleNamespace(geometry=geometry, slots=30, places=bool(placed), classes=["owl"])
    findings, front_end = Findings(engine, "a", 0.01, Boxer(manifest)), geometry.front_end
    with AudioReader(path) as recording:
        channel_reader = ChannelReader(recording, "best")
        frames = channel_reader.frames(front_end, block_frames=block_frames)
        for starts, windows in cut_windows(frames, 150, 75, front_end.silence):
            logits = np.array([logit_at(start * 0.02) for start in starts], np.float32)[None, :, None]
            times = starts[:, None] * 0.02 + np.arange(30) * 0.1 + 0.05
            activity = sum((20 * ((times > a) & (times < b)) for a, b in placed), np.zeros(times.shape))
            scored = Scored(starts, logits, activity[None, :, :, None].astype(np.float32))
            findings.keep(findings.select(scored, windows))
    columns = ["channel", "start_s", "end_s", "low_hz", "high_hz", "label", "score"]
    return pd.DataFrame(findings.finish(channel_reader, apart=False)[0], columns=columns)


def assert_round(found, owls):
    assert found["start_s"].tolist() == pytest.approx(owls, abs=0.1)
    assert found["end_s"].tolist() == pytest.approx([at + 0.7 for at in owls], abs=0.1)
    assert found["low_hz"].between(800, 990).all()
    assert found["high_hz"].between(1010, 1200).all()


@each_front_end
@pytest.mark.parametrize("shape", [OWL, None], ids=["shape", "no shape"])
def test_a_bout_is_a_box_a_call_with_its_notes_together(geometry, shape, tmp_path):
    owls = [3.2, 5.5, 7.9, 10.1]
    assert_round(
        boxes(write(tmp_path / "a.wav", audio(15, owls), RATE), hearing(*owls), shape, geometry), owls
    )


def test_each_call_has_the_score_of_the_best_window_that_holds_it(tmp_path):
    owls, logits = [3.4, 6.4, 9.4], [2.5, 4.0, 3.0]
    found = boxes(write(tmp_path / "a.wav", audio(15, owls), RATE), hearing(*owls, logits=logits))
    assert found["score"].tolist() == pytest.approx(probability(logits))


@each_front_end
def test_the_box_goes_round_the_class_and_not_a_louder_neighbour(geometry, tmp_path):
    path = write(tmp_path / "a.wav", audio(12, [5.0], others=[4.1, 5.4, 6.3]), RATE)
    assert_round(boxes(path, hearing(5.0), OWL, geometry), [5.0])
    # Without a shape, either sound could be the one that was detected.
    [blend] = boxes(path, hearing(5.0), None, geometry).itertuples()
    assert blend.start_s < 5.0 < 5.7 < blend.end_s


@each_front_end
def test_a_long_false_alarm_in_plain_noise_stays_one_event(geometry, tmp_path):
    path = write(tmp_path / "a.wav", audio(30), RATE)
    for shape, band in (OWL, [850, 1150]), (None, list(geometry.call_band())):
        found = boxes(path, lambda at: 3.0 if 6 <= at <= 18 else -6.0, shape, geometry)
        assert found[["start_s", "end_s", "low_hz", "high_hz"]].to_numpy().tolist() == [
            pytest.approx([6.7, 20.3, *band])
        ]


def test_a_call_beside_a_much_better_one_keeps_its_box_and_score(tmp_path):
    owls, logits = [3.4, 6.4], [6.0, -1.0]
    found = boxes(write(tmp_path / "a.wav", audio(12, owls), RATE), hearing(*owls, logits=logits))
    assert_round(found, owls)
    assert found["score"].tolist() == pytest.approx(probability(logits))


def test_a_faint_call_among_loud_ones_has_a_box(tmp_path):
    samples = audio(12, [3.1, 6.5], level=0.5) + audio(12, [4.8], seed=1, level=0.01)
    assert_round(boxes(write(tmp_path / "a.wav", samples, RATE), hearing(3.1, 6.5)), [3.1, 4.8, 6.5])


def test_a_quick_series_is_one_box_unless_the_model_is_sure(tmp_path):
    owls = [3.1, 4.4, 5.7, 7.0]
    path = write(tmp_path / "a.wav", audio(12, owls), RATE)
    assert_round(boxes(path, hearing(*owls)), owls)
    [series] = boxes(path, hearing(*owls, logits=[0.5] * 4)).itertuples()
    assert (series.start_s, series.end_s) == pytest.approx((3.1, 7.7), abs=0.1)


def test_an_event_that_the_network_placed_is_tightened_but_not_moved(tmp_path):
    path = write(tmp_path / "a.wav", audio(12, [5.0]), RATE)
    assert_round(boxes(path, hearing(5.0), placed=[(4.6, 5.9)]), [5.0])
    [beside] = boxes(path, hearing(4.0), placed=[(3.2, 5.2)]).itertuples()
    assert 3.1 < beside.start_s < beside.end_s < 5.3


def test_a_long_bout_is_the_same_in_any_blocks_and_from_disk(tmp_path, monkeypatch):
    owls = np.arange(1, 115, 2.3).tolist()
    path = write(tmp_path / "a.wav", audio(118, owls), RATE)
    assert_round(found := boxes(path, hearing(*owls)), owls)
    monkeypatch.setattr(sketch, "_IN_MEMORY_BYTES", 1000)
    pd.testing.assert_frame_equal(boxes(path, hearing(*owls), block_frames=20_011), found, check_exact=True)


def test_a_sketch_that_is_read_again_is_the_scans_though_frames_lie_between_samples(tmp_path):
    front_end = Mel(50, 8000, 1000, 64, 0.032, 1 / 52)
    sketcher = sketch.Sketcher(Geometry(front_end=front_end, window_frames=104, step_frames=48))
    with AudioReader(write(tmp_path / "a.wav", audio(8, [3.0]), RATE)) as recording:
        frames = front_end(recording.excerpt(0, 8 * RATE, duration_s=8)[0], RATE)
        for start in 0, 48, 96, 144:
            assert (sketcher.read(recording, 1, start, 8) == sketcher.draw(frames[start : start + 104])).all()


def test_digital_silence_is_no_background_and_holds_no_box(tmp_path):
    samples = audio(12, [5.0])
    samples[: 4 * RATE] = samples[7 * RATE :] = 0
    assert_round(boxes(write(tmp_path / "a.wav", samples, RATE), hearing(5.0)), [5.0])


@pytest.mark.parametrize("known", [4, 2], ids=["boxes", "times"])
def test_a_shape_is_learnt_from_timed_labels(known, tmp_path):
    rows = []
    for seed in range(6):
        owls = [1 + 0.3 * seed] * (seed < 3)
        path = str(write(tmp_path / f"{seed}.wav", audio(6, owls, [4.0] * (seed > 0), seed), RATE))
        sides = [{"start_s": at, "end_s": at + 0.7, "low_hz": 850, "high_hz": 1150} for at in owls] or [{}]
        rows.append({"path": path, "label": "owl" * len(owls), **dict(list(sides[0].items())[:known])})
    rows[-1]["label"] = "untimed"
    data = load_labelled(pd.DataFrame(rows), audio=None, label_column=None)
    model = Model(Manifest(geometry=SAMPLES, classes=[Class(name="owl"), Class(name="untimed")]), b"")
    shaped = with_shapes(model, data.labels, data.facts["duration_s"])
    owl, untimed = (entry.shape for entry in shaped.manifest.classes)
    assert (owl.low_hz, owl.high_hz, owl.duration_s) == pytest.approx((850, 1150, 0.7), rel=0.15)
    assert untimed is None
    assert shaped.digest == model.digest
    shaped.save(tmp_path / "owl.harken")
    assert Model.load(tmp_path / "owl.harken").manifest == shaped.manifest
