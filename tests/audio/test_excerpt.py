import numpy as np
import pytest
import soundfile
from recorders import audiomoth_info, decode, guano, put, triggered, wav

from harken.audio.recording import AudioReader

SPANS = [(0, 100), (5, 9000), (17_000, 40_000), (61_234, 70_001), (79_000, 99_000), (200_000, 200_100)]


def check_spans(path, tolerance=0.0, **options):
    whole = decode(path)[1].T
    with AudioReader(path) as recording:
        for first, stop in SPANS:
            excerpt = recording.excerpt(first, stop, **options)
            np.testing.assert_allclose(excerpt, whole[:, first:stop], rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize(
    ("name", "subtype", "tolerance"),
    [
        ("a.wav", "PCM_16", 0),
        ("a.wav", "PCM_24", 0),
        ("a.wav", "PCM_U8", 0),
        ("a.wav", "FLOAT", 0),
        ("a.wav", "IMA_ADPCM", 0),
        ("a.wav", "GSM610", 0),
        ("a.aiff", "PCM_16", 0),
        ("a.flac", "PCM_16", 0),
        ("a.flac", "PCM_24", 0),
        ("a.ogg", "VORBIS", 1e-5),
        ("a.mp3", "MPEG_LAYER_III", 1e-4),
    ],
)
def test_an_excerpt_is_the_same_as_that_part_of_a_full_read(tmp_path, name, subtype, tolerance):
    samples = np.random.default_rng(0).uniform(-0.3, 0.3, (80_000, 1 if subtype == "GSM610" else 2))
    soundfile.write(tmp_path / name, samples, 16_000, subtype)
    check_spans(tmp_path / name, tolerance)


@pytest.mark.parametrize("name", ["20240903_202615T.WAV", "renamed.wav"])
def test_an_excerpt_of_a_triggered_file_is_at_its_true_time(tmp_path, name):
    stored, true = triggered()
    path = put(tmp_path / name, wav(stored, before=audiomoth_info()))
    assert len(decode(path)[1]) == len(true)
    check_spans(path)
    check_spans(path, duration_s=10.0)


def test_an_excerpt_of_a_time_expanded_file_is_at_its_true_time(tmp_path):
    from harken.views.clip import cut_clip

    samples = np.zeros((80_000, 1), "<i2")
    samples[40_000] = 20_000
    clip = cut_clip(put(tmp_path / "bat.wav", wav(samples, after=guano("TE:10"))), 0.4, 0.6)
    assert (clip.sample_rate, clip.start_s + clip.samples.argmax() / clip.sample_rate) == (80_000, 0.5)


def test_an_excerpt_of_a_cut_file_ends_with_the_file(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.random.default_rng(0).uniform(-0.3, 0.3, 160_000), 16_000)
    data = (tmp_path / "a.flac").read_bytes()
    whole = decode(path := put(tmp_path / "cut.flac", data[: len(data) // 2]))[1].T
    with AudioReader(path) as recording:
        excerpt = recording.excerpt(50_000, 120_000)
    assert excerpt.shape[1] > 20_000
    np.testing.assert_array_equal(excerpt, whole[:, 50_000 : 50_000 + excerpt.shape[1]])
