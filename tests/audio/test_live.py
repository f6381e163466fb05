from itertools import groupby

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from recorders import noise

from harken.audio.live import Liveness


def measure(samples, rate, block_frames=1 << 20):
    samples = np.atleast_2d(samples).astype(np.float32)
    liveness = Liveness(rate, len(samples))
    for start in range(0, samples.shape[1], block_frames):
        liveness.update(samples[:, start : start + block_frames])
    return liveness


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 2, None]), st.integers(1, 140)), min_size=1, max_size=12),
    st.integers(3, 700),
)
def test_spans_equal_a_plain_count_for_any_block_size(stretches, block_frames):
    rng = np.random.default_rng(0)
    samples = np.concatenate([rng.integers(0, 3, n) if v is None else np.full(n, v) for v, n in stretches])
    expected, start = [], 0
    for _, run in groupby(samples):
        length = len(list(run))
        if length >= 64 or length == len(samples):
            expected.append([start, start + length])
        start += length
    assert measure(samples, 200, block_frames).dead_spans()[0].tolist() == expected


def test_effort_is_the_time_when_any_chosen_channel_is_live():
    samples = noise(80_000, 3).T + 5000
    samples[0, :32_000], samples[1, 24_000:48_000], samples[2] = 0, -7, 0
    liveness = measure(samples, 8000, 10_000)
    assert [liveness.effort_s(channels) for channels in (None, [0], [1], [2], [0, 2])] == [9, 6, 7, 0, 6]
    assert liveness.notes() == ["dead channel: 3"]


def test_very_quiet_audio_is_live_and_the_shortest_triggered_gap_is_not():
    quiet = np.random.default_rng(0).random(384_000) < 0.01
    assert measure(quiet, 384_000).effort_s() == 1
    assert measure(np.r_[1, np.zeros(16_384), 1], 384_000).dead_spans()[0].tolist() == [[1, 16_385]]
