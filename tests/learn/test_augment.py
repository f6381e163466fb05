import numpy as np
import pytest
import torch

from harken.augment.spectrogram import equalise, mask, mix, shift_bands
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
