import numpy as np
import pytest
import torch

from harken.augment.spectrogram import add, equalise, mask, mix, peak, shift_bands, shift_pitch, tilt
from harken.features.mel import SILENCE

BATCH = np.random.default_rng(0).normal(-15, 3, (6, 20, 16)).astype(np.float32)


@pytest.mark.parametrize(("transform", "amount"), [(shift_bands, 3), (equalise, 3), (mask, 0.5)])
def test_arrays_and_tensors_are_changed_alike(transform, amount):
    array = transform(BATCH, amount, np.random.default_rng(1))
    tensor = transform(torch.tensor(BATCH), amount, np.random.default_rng(1))
    np.testing.assert_allclose(tensor.numpy(), array, atol=1e-4)
    assert np.abs(array - BATCH).max() > 1


def test_a_shift_never_wraps_round():
    batch = np.zeros((50, 1, 16), np.float32)
    batch[:, :, -1] = 1
    assert shift_bands(batch, 3, np.random.default_rng(0))[:, :, :8].max() == 0


def test_mixing_adds_power_at_the_given_gains_and_silence_adds_nothing():
    batch = np.full((3, 1, 2), SILENCE, np.float32)
    batch[0, 0, 0], batch[1, 0, 1] = -3, -20
    mixed = mix(batch, np.array([[0, 1, 2]]), np.array([[1, 0.25, 1]]))
    assert np.exp(mixed).ravel() == pytest.approx([1, 0.25], rel=1e-3)


def test_pitch_moves_by_a_ratio_and_a_peaking_filter_keeps_within_its_gain():
    hz, batch = np.arange(1.0, 201), np.zeros((20, 1, 200), np.float32)
    batch[:, :, [49, 149]] = 1
    shifted = shift_pitch(batch, hz, 0.05, np.random.default_rng(0))[:, 0]
    low, high = shifted[:, :100].argmax(axis=1) + 1, shifted[:, 100:].argmax(axis=1) + 101
    assert np.abs(high - 3 * low).max() <= 2 < np.ptp(high)
    gains_db = (peak(batch, hz, 8, np.random.default_rng(0)) - batch) * 10 / np.log(10)
    assert 6 < np.abs(gains_db).max() <= 8


def test_added_noise_never_drowns_its_example():
    batch, others = np.zeros((2, 3, 4), np.float32), np.full((2, 1, 3, 4), 9, np.float32)
    others[1] = np.log(0.5)
    assert np.exp(add(batch, others, 0.16))[:, 0, 0] == pytest.approx([1.16, 1.08])


def test_a_tilt_is_even_in_octaves_and_bounded():
    flat, hz = np.zeros((200, 1, 4), np.float32), np.array([100.0, 200, 400, 1600])
    curves_db = tilt(flat, hz, 40, np.random.default_rng(0))[:, 0] * 10 / np.log(10)
    slopes = np.diff(curves_db) / [1, 1, 2]
    np.testing.assert_allclose(slopes, slopes[:, :1].repeat(3, axis=1), atol=1e-4)
    assert (slopes.min(), slopes.max()) == pytest.approx((-10, 10), abs=0.3)
