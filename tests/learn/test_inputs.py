"""The front ends and detectors, against librosa and SciPy."""

import librosa
import numpy as np
import pytest
import scipy.ndimage
import torch
from sounds import RATE, scene

from harken.augment.noise import coloured_noise
from harken.features import derived
from harken.features.activity import Detector, median_clipping, runs
from harken.features.derived import contrast_views
from harken.features.mel import LINEAR, SILENCE, Mel
from harken.training.recipes.inputs import images
from harken.training.recipes.schema import FrontEnd, Input

SIZE, HOP = 512, 128
SOUND = scene(3, [(0.4, "trill"), (1.8, "whistle")])
MEL = Mel(100, 7000, 700, 40, SIZE / RATE, HOP / RATE)
FRAMES = MEL(SOUND, RATE)
DECIBELS = librosa.power_to_db(np.exp(FRAMES.T.astype(float)), ref=np.max, amin=1e-30) + 80


def power_density():
    """Harken centres a frame on the middle of its hop, and librosa on the start."""
    spectrum = librosa.stft(SOUND[HOP // 2 :], n_fft=SIZE, hop_length=HOP)
    return np.abs(spectrum) ** 2 / (RATE * np.sum(librosa.filters.get_window("hann", SIZE) ** 2))


def test_the_linear_spectrogram_matches_librosa():
    step_hz = RATE / SIZE
    frames = Mel(3 * step_hz, 232 * step_hz, LINEAR, 228, SIZE / RATE, HOP / RATE)(SOUND, RATE)
    np.testing.assert_allclose(np.exp(frames[2:-2]), power_density()[4:232, 2:-2].T, rtol=1e-3, atol=1e-10)


def test_mel_matches_librosa():
    weights = librosa.filters.mel(sr=RATE, n_fft=SIZE, n_mels=40, fmin=100, fmax=7000, htk=True, norm=1)
    np.testing.assert_allclose(FRAMES[2:-2], np.log(weights @ power_density()).T[2:-2], atol=1e-3)


def test_level_and_amplitude_match_librosa():
    frames = np.where(np.arange(len(FRAMES))[:, None] < 9, np.float32(SILENCE), FRAMES)
    decibels = librosa.power_to_db(np.exp(frames), ref=np.max, amin=1e-30) + 80
    np.testing.assert_allclose(derived.level(frames) * 10 / np.log(10), decibels, atol=1e-3)
    np.testing.assert_allclose(derived.amplitude(frames), librosa.db_to_amplitude(decibels), rtol=1e-4)


def test_mfcc_matches_librosa():
    np.testing.assert_allclose(derived.mfcc(FRAMES), librosa.feature.mfcc(S=DECIBELS, n_mfcc=13).T, atol=1e-3)


@pytest.mark.parametrize(("width", "order"), [(3, 1), (9, 1), (9, 2), (11, 1), (19, 1)])
def test_deltas_match_librosa(width, order):
    expected = librosa.feature.delta(FRAMES, width=width, order=order, axis=0)
    np.testing.assert_allclose(derived.delta(FRAMES, width, order), expected, atol=1e-4)


def test_pcen_matches_librosa():
    size, smoothing = librosa.db_to_amplitude(DECIBELS), 0.4 * RATE / HOP
    new = (np.sqrt(1 + 4 * smoothing**2) - 1) / (2 * smoothing**2)
    expected = librosa.pcen(size, sr=RATE, hop_length=HOP, zi=(1 - new) * size.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(derived.pcen(FRAMES, smoothing), expected.T, atol=1e-4)


def test_the_tempogram_matches_librosa():
    onsets = librosa.onset.onset_strength(S=DECIBELS, center=False)
    expected = librosa.feature.tempogram(onset_envelope=onsets, win_length=64)
    np.testing.assert_allclose(derived.tempogram(FRAMES, 64), expected.T, atol=1e-4)


@pytest.mark.parametrize("name", Input.__args__)
def test_each_input_ignores_gain_and_is_the_same_on_tensors(name):
    windows, settings = (
        np.stack([FRAMES[:64], FRAMES[64:128], np.full((64, 40), SILENCE, "f")]),
        FrontEnd(input=name),
    )
    seen = images(windows, settings, MEL.hop_s)
    assert np.isfinite(seen).all()
    louder = images(torch.tensor(windows[:2]) + 3, settings, MEL.hop_s)
    np.testing.assert_allclose(louder, seen[: len(louder)], atol=1e-3)


def test_the_mfcc_image_is_three_blocks_scaled_alone():
    blocks = images(FRAMES[None, :36], FrontEnd(input="mfcc-image"), 0.025).reshape(36, 3, 12)
    assert blocks.std(axis=(0, 2)) == pytest.approx([1, 1, 1], abs=1e-3)


def test_one_contrast_view_hides_clicks_and_the_other_hum():
    frames = np.zeros((64, 64), np.float32)
    frames[20], frames[:, 40] = 3, 3
    vertical, horizontal = contrast_views(frames)
    assert vertical[20].max() < 1e-4 < 1 < vertical[50, 40]
    assert horizontal[:, 40].max() < 1e-4 < 1 < horizontal[20, 10]


def test_median_clipping_matches_the_plain_method():
    frames = Detector("median", high_hz=8000).front_end(SOUND, RATE)
    size = np.exp(frames.astype(float) / 2)
    marked = (size >= 3 * np.median(size, axis=0)) & (size >= 3 * np.median(size, axis=1, keepdims=True))
    found = median_clipping(frames, patch_bands=4)
    np.testing.assert_array_equal(found.cells, scipy.ndimage.binary_opening(marked, np.ones((4, 4))))
    assert found.signal.any()
    assert not np.any(found.signal & found.noise)


@pytest.mark.parametrize("method", ["peaks", "median"])
@pytest.mark.parametrize("colour", [0, 1, 2])
def test_steady_noise_is_not_active_and_a_call_in_it_is(method, colour):
    detector, time = Detector(method, high_hz=8000), np.arange(20 * RATE) / RATE
    noise = 0.02 * coloured_noise(len(time), colour, np.random.default_rng(0))
    call = 0.1 * np.sin(2 * np.pi * 2000 * time) * (np.abs(time - 7.25) < 0.25)

    def found(sound):
        signal, _ = detector(detector.front_end.stream([sound.astype(np.float32)[None]], RATE))
        return runs(signal) * detector.front_end.hop_s

    assert not found(noise).size
    np.testing.assert_allclose(found(noise + call), [[7, 7.5]], atol=0.15)
