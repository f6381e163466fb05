import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from pretrained import serving
from sounds import class_folders, run, write

import harken
from harken.features.mel import Mel
from harken.model.manifest import Geometry, Manifest
from harken.model.network import Network
from harken.training.networks.architectures import unsupervised as kmeans
from harken.training.networks.architectures.build import build_network
from harken.training.networks.architectures.resnet import Body
from harken.training.networks.export import to_onnx
from harken.training.networks.optimisers import make_optimisers, rate_factor
from harken.training.recipes.load import built_in_names, load_recipe
from harken.training.recipes.preview import augmented
from harken.training.recipes.schema import Input, Optimiser
from harken.training.recipes.write import recipe_text
from harken.training.runs import append_result

pytestmark = pytest.mark.usefixtures("less_noise")

GEOMETRY = Geometry(front_end=Mel(100, 4000, 700, 21, 0.03, 0.02), window_frames=24, step_frames=8)
WINDOWS = np.random.default_rng(0).normal(-15, 2, (5, 24, 21)).astype(np.float32)
NETWORKS = [
    {"kind": "compact", "width": 4, "members": 2},
    {"kind": "stack", "layers": [{"filters": 4, "pool": True}] * 6, "kernel": [1, 5]},
    {"kind": "resnet", "width": 4, "pool": "stages"},
    {"kind": "kmeans", "first": 16, "groups": 2, "second": 4},
    {"kind": "crnn", "width": 4},
]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Clips to train on and clips to test on, at 16 kHz, and slowed down into the whales' band."""
    folder = tmp_path_factory.mktemp("calls")
    for name, seed, each in (("train", 0, 15), ("test", 1, 8)):
        class_folders(folder / name, ["whistle", "trill"], each=each, seed=seed)
        class_folders(
            folder / "deep" / name, ["whistle", "trill"], each=each, seed=seed, seconds=0.8, rate=6400
        )
    return folder


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    torch.manual_seed(0)
    state = Body(3, 18, 8).state_dict() | {"fc.weight": torch.zeros(1000, 64)}
    safetensors.torch.save_file(state, path := tmp_path_factory.mktemp("weights") / "small.safetensors")
    return str(path)


@pytest.mark.parametrize("name", built_in_names())
def test_a_printed_recipe_reads_back_the_same(name, capsys):
    assert load_recipe(tomllib.loads(run(capsys, "recipe", name).out)) == load_recipe(name)
    assert name in run(capsys, "recipe").out


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[network]\nkind = 'resnet'\nmembers = 2", "network.members = 2: there is no such setting"),
        ("[network]\nkind = 'vgg'", "its kind should be compact"),
        ("[network]\nkind = 'resnet'\nfrozen = true", "a frozen network needs weights"),
        ("base = 'cuberun'\n[front_end]\ndelta_widths = [4]", "must be odd"),
        ("base = 'nothing'", "base cannot be 'nothing'"),
        ("base = 'mfcc-1'\nnetwork = 3", "network = 3"),
        ("[schedul]", "schedul: there is no such setting"),
    ],
)
def test_a_wrong_recipe_gets_one_line(tmp_path, capsys, text, complaint):
    (tmp_path / "r.toml").write_text(text)
    done = run(capsys, "recipe", tmp_path / "r.toml")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert complaint in done.err


def test_a_recipe_saved_by_powershell_is_read(tmp_path):
    (tmp_path / "r.toml").write_text(recipe_text(load_recipe("crnn")), "utf-16")
    assert load_recipe(tmp_path / "r.toml") == load_recipe("crnn")


@pytest.mark.parametrize("name", Input.__args__)
def test_every_input_feeds_every_network_and_exports(name):
    for number, settings in enumerate(NETWORKS):
        recipe = load_recipe({"front_end": {"input": name}, "network": settings})
        network = build_network(recipe, GEOMETRY, 3).train()
        network(torch.tensor(WINDOWS[:4])).logits.sum().backward()
        if name == "contrast" or number == Input.__args__.index(name) % len(NETWORKS):
            exported = Network(
                harken.Model(Manifest(geometry=GEOMETRY, classes=[{"name": "a"}]), to_onnx(network, WINDOWS))
            )
            np.testing.assert_allclose(
                exported.run(["logits"], WINDOWS)[0], network.locate(WINDOWS)[0], atol=1e-4
            )
            assert ("view_vertical" in exported.outputs) == (name == "contrast")
            assert ("activity" in exported.outputs) == recipe.network.timed
            assert len(exported.features(WINDOWS)) == len(WINDOWS)


@pytest.mark.parametrize(
    ("name", "network"),
    [
        ("transfer", {"width": 8}),
        ("mfcc-6", {"width": 16}),
        ("cuberun", {"width": 8, "dense": 32}),
        ("resnet34", {"width": 8}),
        ("whale-cnn", {"width": 8, "dense": 32}),
        ("kmeans-groups", {"first": 32, "groups": 4, "dense": 32}),
        ("kmeans-bottleneck", {"first": 32, "second": 32, "dense": 32, "patches": "unlabelled"}),
        ("crnn", {"width": 8}),
    ],
)
def test_each_study_learns_and_scans(calls, weights, tmp_path, name, network):
    """The built-in recipes, made small."""
    deep = load_recipe(name).front_end.input == "contrast"
    recipe = {
        "base": name,
        "front_end": {"bands": 32, "window_s": 2 if deep else 1, "hop_s": 0.05 if deep else 0.025},
        "network": network | {"quantise": False} | ({"weights": weights} if name == "transfer" else {}),
        "schedule": {"batch": 16, "checks": 1, "refit_below": 0},
    }
    folder, high_hz = (calls / "deep", 2000) if deep else (calls, 6000)
    steps = 240 if name == "transfer" else 80  # Its frozen body has random weights here.
    model = harken.train(
        folder / "train", out=tmp_path / "m.harken", recipe=recipe, steps=steps, high_hz=high_hz
    )
    scores = harken.predict(folder / "test", model=model, workers=1).set_index("path")
    assert np.mean(scores.idxmax(axis=1) == scores.index.str.split("/").str[0]) >= 0.8
    assert model.manifest.pooling == load_recipe(name).pooling
    assert weights not in str(model.card)


def test_weights_come_from_a_url_and_filters_from_unlabelled_audio(calls, weights, tmp_path):
    def train(base, network, **options):
        front_end, schedule = {"bands": 32, "window_s": 2, "hop_s": 0.05}, {"checks": 1, "validation": 0}
        recipe = {"base": base, "front_end": front_end, "network": network, "schedule": schedule}
        out = tmp_path / "m.harken"
        return harken.train(calls / "deep/train", out=out, recipe=recipe, steps=2, overwrite=True, **options)

    with serving({"small.safetensors": Path(weights).read_bytes()}) as server:
        fetched = train("transfer", {"width": 8, "weights": f"{server.url}/small.safetensors"})
    assert fetched.digest == train("transfer", {"width": 8, "weights": weights}).digest
    small = {"first": 16, "second": 16, "dense": 8, "patches": "unlabelled"}
    digests = {
        train("kmeans-bottleneck", small, unlabelled=calls / "deep/test" / n).digest
        for n in ("trill", "whistle")
    }
    assert len(digests) == 2


def test_a_study_scans_and_is_added_to_the_results(calls, tmp_path):
    recipe = {"base": "mfcc-1", "network": {"width": 4}, "schedule": {"checks": 2, "refit_below": 0}}
    model = harken.train(calls / "train", out=tmp_path / "m.harken", recipe=recipe, steps=40)
    found = harken.scan(calls / "test" / "trill", model=model, out=tmp_path / "survey", threshold=0.5)
    assert found["label"].mode()[0] == "trill"
    assert [check["step"] for check in model.card["history"]] == [20, 40]
    for seconds in (1, 2):
        append_result(tmp_path / "runs.csv", model, seconds)
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert runs["seconds"].tolist() == [1, 2]
    assert runs["roc_auc"].tolist() == pytest.approx([model.card["scores"]["roc_auc"]["value"]] * 2)
    with pytest.raises(harken.HarkenError, match="not a CSV table"):
        append_result(write(tmp_path / "a.wav", np.ones(9)), model, 1)


@pytest.mark.parametrize("frozen", [True, False])
def test_pretrained_layers_are_frozen_or_have_their_own_rate(weights, frozen):
    recipe = load_recipe({"base": "transfer", "network": {"weights": weights, "width": 8, "frozen": frozen}})
    network = build_network(recipe, GEOMETRY, 1).train()
    colours = safetensors.torch.load_file(weights)["conv1.weight"]
    torch.testing.assert_close(network.bodies.conv1.weight, colours.sum(1, keepdim=True))
    network(torch.tensor(WINDOWS))
    assert not network.bodies.bn1.num_batches_tracked
    assert sorted(make_optimisers(network, recipe.schedule).values()) == [0.0002, 0.01][frozen:]
    assert rate_factor(recipe.schedule, 250, 1000) == pytest.approx(0.7**2)
    with pytest.raises(harken.HarkenError, match="do not fit"):
        build_network(load_recipe(recipe, {"network": {"depth": 34}}), GEOMETRY, 1)


@pytest.mark.parametrize("name", Optimiser.__args__)
def test_each_optimiser_lowers_the_loss(name):
    torch.manual_seed(0)
    recipe = load_recipe({"network": NETWORKS[1], "schedule": {"optimiser": name}})
    network, losses = build_network(recipe, GEOMETRY, 2), []
    optimisers = make_optimisers(network.train(), recipe.schedule)
    for _ in range(5):
        network.zero_grad()
        losses.append(network(torch.tensor(WINDOWS)).logits.square().mean())
        losses[-1].backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.001
            optimiser.step()
    assert losses[-1] < losses[0]


def test_kmeans_filters_answer_to_the_patterns_in_unwhitened_patches():
    torch.manual_seed(0)
    patterns, which = torch.randn(4, 25), torch.randint(5, (6000,))
    # Smooth noise is far louder than the patterns, and only whitening gets past it.
    noise = torch.randn(6000, 1) * torch.linspace(-5, 5, 25) + 0.3 * torch.randn(6000, 25)
    patches = torch.cat([patterns, torch.zeros(1, 25)])[which] + noise
    filters, biases = kmeans.learn_filters(patches, 16)
    answers = patches @ filters.T + biases
    assert all(answers[which == pattern].mean(0).max() > 1.5 for pattern in range(4))


def test_maps_are_grouped_by_shared_energy_and_not_by_plain_correlation():
    torch.manual_seed(0)
    values = torch.randn(5000, 12) * torch.rand(5000, 3).square().repeat(1, 4)
    assert all(len(set(group.tolist())) == 1 for group in kmeans.energy_groups(values, 12, 4) % 3)


def test_each_augmentation_of_a_recipe_is_shown():
    recipe = load_recipe("cuberun", {"augmentation": {"parametric_db": 8}}).model_dump()
    shown = augmented(recipe, GEOMETRY.front_end, WINDOWS, np.random.default_rng(0))
    assert list(shown) == ["Rolled in time", "Pitch shifted", "Peaking filter", "Mixed", "Noise added"]
    assert all(np.abs(frames - WINDOWS[0]).max() > 0.1 for frames in shown.values())
