import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from sounds import RATE, class_folders, run, scene, write

import harken
from harken.augment.drawn import to_sound
from harken.augment.pairs import Augmentations, study_view
from harken.features.mel import Mel
from harken.features.pictures import RANGE, read_pictures
from harken.training.networks import simclr
from harken.training.networks.architectures.classifier import ImageInput
from harken.training.networks.architectures.enhanced import Encoder
from harken.training.networks.architectures.resnet import Body, ResNet
from harken.training.recipes.networks import ResNetNetwork

QUICK = {"batch": 8, "window_s": 1}


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("audio"), each=6, seconds=1)


@pytest.fixture(scope="module")
def plots(tmp_path_factory):
    """Plots with white margins, and a high or a low line within (20, 10, 120, 70)."""
    folder, rng = tmp_path_factory.mktemp("plots"), np.random.default_rng(0)
    for number in range(10):
        pixels = np.full((80, 130), 255, np.uint8)
        pixels[10:70, 20:120] = rng.integers(20, 60, (60, 100))
        pixels[(20, 55)[number % 2] + np.arange(4), 40:90] = 230
        (own := folder / ("high", "low")[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(pixels).convert("RGB").save(own / f"{number}.png")
    return folder


def test_nt_xent_is_as_published():
    rows = torch.randn(6, 5, generator=torch.Generator().manual_seed(0))
    near = (torch.cosine_similarity(rows[:, None], rows, dim=2) / 0.5).exp()
    each = [-(near[i, (i + 3) % 6] / (near[i].sum() - near[i, i])).log() for i in range(6)]
    assert simclr.nt_xent(rows, 0.5) == pytest.approx(np.mean(each), rel=1e-5)


def test_default_views_keep_the_band_and_differ_in_background_while_the_studys_move_it():
    rng, batch = np.random.default_rng(0), np.zeros((200, 32, 64), np.float32)
    batch[:, 8:24, 30] = 12
    backgrounds = np.full_like(batch, -20)
    backgrounds[:100, :, 5] = backgrounds[100:, :, 55] = 0
    views = Augmentations(mask=0)(batch, backgrounds, rng)
    assert np.abs(views.max(axis=1).argmax(axis=1) - 30).max() <= 1
    hums = views[:, :, 5].mean(axis=1) - views[:, :, 55].mean(axis=1)
    assert np.median(hums[:100]) > 2 > -2 > np.median(hums[100:])
    moved = study_view(batch, rng).max(axis=1).argmax(axis=1) - 30
    assert 8 < np.quantile(np.abs(moved), 0.8) <= 12


def test_new_blocks_leave_pretrained_features_as_they_were(tmp_path):
    safetensors.torch.save_file(Body(3, 18, 8).state_dict(), tmp_path / "weights")
    frames, found = torch.randn(2, 64, 32), []
    for blocks in [], ["multi-scale", "attention"]:
        base = ResNet(ImageInput(64, 32), 1, ResNetNetwork(width=8, weights="weights"))
        base.bodies.load_weights(tmp_path / "weights")
        found.append(Encoder(base, blocks).eval())
    torch.testing.assert_close(*(encoder(frames).features for encoder in found))
    assert [len(b) - len(a) for a, b in zip(*(encoder.stages for encoder in found), strict=True)] == [
        3,
        3,
        3,
        0,
    ]


def test_it_learns_an_encoder_that_trains_and_draws_its_page(audio, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HARKEN_HOME", str(tmp_path))
    monkeypatch.setattr("harken.training.heads.extractor.NOISE_EXAMPLES", 16)
    out, page = tmp_path / "e.harken", tmp_path / "e.html"
    done = run(capsys, "pretrain", audio, "--out", out, "--steps", 36, "--batch", 12, "--report", page)
    assert done.code == 0, done.err
    encoder = harken.Model.load(out)
    losses = [check["training_loss"] for check in encoder.card["history"]]
    assert np.mean(losses[-3:]) < 0.8 * losses[0]
    assert (encoder.classes, encoder.manifest.training_hashes) == ([], "")
    assert "Augmented pairs" in page.read_text("utf-8")
    assert (
        harken.train(audio, out=tmp_path / "m.harken", encoder=out).card["scores"]["accuracy"]["value"] > 0.8
    )


def test_an_interrupted_run_resumes_to_the_same_encoder(audio, tmp_path, monkeypatch):
    options = QUICK | {"steps": 4, "views": "study"}
    unbroken, loss, seen = harken.pretrain(audio, out=tmp_path / "a", **options), simclr.nt_xent, []

    def failing_once(*given):
        seen.append(None)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return loss(*given)

    monkeypatch.setattr(simclr, "nt_xent", failing_once)
    with pytest.raises(KeyboardInterrupt):
        harken.pretrain(audio, out=tmp_path / "b", **options)
    assert harken.pretrain(audio, out=tmp_path / "b", **options).network == unbroken.network
    assert len(seen) == 5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_pictures_are_cropped_for_pretraining_and_for_embedding(plots, tmp_path, capsys):
    crop = 20, 10, 120, 70
    ((_, frames),) = read_pictures(plots, ["high/0.png"], crop, (50, 30), {})
    assert frames.max() < 0.95 * RANGE
    assert frames.mean(axis=0).argmax() in (23, 24)
    out = tmp_path / "e.harken"
    assert run(capsys, "pretrain", plots, "--out", out, "--steps", 2, "--crop", *crop).code == 0
    table = harken.embed(plots, model=out)
    vectors, high = np.stack(table["embedding"]), table["path"].str.startswith("high").to_numpy()
    distances = np.linalg.norm(vectors - vectors[0], axis=1)
    assert distances[high].max() < distances[~high].min()


def test_bad_input_gets_one_line(audio, plots, tmp_path, capsys):
    write(tmp_path / "silent/0.wav", np.zeros(60 * RATE))
    write(tmp_path / "few/0.wav", scene(1))
    for source, options, code, words in [
        (tmp_path / "silent", [], 1, "only digital silence"),
        (tmp_path / "few", [], 1, "too few examples"),
        (plots, ["--crop", 0, 0, 800, 350], 1, "smaller than the crop"),
        (audio, ["--crop", 0, 0, 8, 3], 2, "--crop is for pictures"),
        (audio, ["--weights", "imagenet"], 2, "--network resnet18"),
    ]:
        done = run(capsys, "pretrain", source, "--out", tmp_path / "e.harken", *options)
        assert (done.code, words in done.err.splitlines()[-1]) == (code, True), done.err


def test_a_vae_samples_pictures_by_class_and_again_from_its_file(plots, tmp_path):
    options = {"crop": (20, 10, 120, 70), "samples": 4}
    table = harken.vae(plots, out=tmp_path / "a", steps=60, **options)
    for row in table.itertuples():
        brightest = np.asarray(Image.open(row.path)).mean(axis=1).argmax()
        assert abs(brightest - {"high": 12, "low": 50}[row.label]) <= 3
    assert all(
        part in (tmp_path / "a/vae.html").read_text("utf-8") for part in ("Reconstructions", "loss.csv")
    )
    saved = tmp_path / "a/vae.safetensors"
    again = harken.vae(plots, out=tmp_path / "b", model=saved, **options)
    np.testing.assert_array_equal(Image.open(again["path"][0]), Image.open(table["path"][0]))
    with pytest.raises(harken.HarkenError, match="other examples"):
        harken.vae(plots, out=tmp_path / "c", model=saved)


def test_a_spectrogram_becomes_sound_with_the_same_spectrogram():
    mel = Mel(62.5, 8000, 700, 64, 0.032, 0.016)
    frames = mel(scene(1.024, [(0.2, "whistle")]), RATE)
    again = mel(to_sound(frames[None], mel, RATE, np.random.default_rng(0))[0], RATE)
    assert np.corrcoef(frames.ravel(), again.ravel())[0, 1] > 0.9
    assert np.median(np.abs(again - frames)) < 0.5
