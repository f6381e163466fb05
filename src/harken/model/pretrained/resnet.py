"""ImageNet's ResNet-18 as an encoder of spectrograms, built from its weights without PyTorch."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from harken.features.band import Floats
from harken.features.mel import Mel
from harken.model.card import Card
from harken.model.manifest import Encoding, Geometry, Manifest
from harken.model.model import Model
from harken.model.pretrained.graph import Graph

CARD: Card = {
    "licence": "Apache-2.0, as ResNet-18 (timm/resnet18.a1_in1k)",
    "citation": "He, Zhang, Ren and Sun (2016). Deep residual learning for image recognition. CVPR.",
}

_SIDE = 128  # Frames, and bands
_RANGE, _GAIN = 18.4, 0.25  # 80 dB in natural logs, scaled to about the contrast of a photograph
_MEAN_REMOVED = 0.7  # The share of each band's mean that the second view subtracts
# An object in a photograph is the same wherever it lies, but the pitch of a sound matters. Each stage is
# therefore pooled separately in this many frequency zones.
_ZONES = {1: 8, 2: 8, 3: 4, 4: 1}


def convert_resnet(path: Path) -> Model:
    """Build an encoder from ResNet-18's weights.

    Its features are the mean and maximum of every stage, for two views of the input: the spectrogram, and the
    spectrogram with most of each band's mean removed.
    """
    weights, graph = safetensors.numpy.load_file(path), Graph()
    if "layer1.2.conv1.weight" in weights or "layer1.0.conv3.weight" in weights:
        raise ValueError("it is a deeper network than ResNet-18")
    weights["conv1.weight"] = weights["conv1.weight"].sum(axis=1, keepdims=True)
    level = graph("Max", "frames", graph("Sub", graph("ReduceMax", "frames", [1, 2]), _RANGE))
    change = graph("Sub", level, graph("Mul", graph("ReduceMean", level, [1]), _MEAN_REMOVED))
    views = graph("Reshape", graph("Concat", level, change, axis=1), [-1, 1, _SIDE, _SIDE])
    views = graph("Mul", graph("Sub", views, graph("ReduceMean", views, [2, 3])), _GAIN)
    upright = graph("Gather", graph("Transpose", views, perm=[0, 1, 3, 2]), np.arange(_SIDE)[::-1], axis=2)
    maps = graph("Relu", _layer(graph, weights, upright, "conv1", "bn1", 2))
    maps = graph("MaxPool", maps, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    pooled, blocks = [], []
    for stage, zones in _ZONES.items():
        maps = _block(graph, weights, maps, f"layer{stage}.0.", 1 if stage == 1 else 2)
        maps = _block(graph, weights, maps, f"layer{stage}.1.", 1)
        side = _SIDE >> (stage + 1)
        for kind in ("AveragePool", "MaxPool"):
            zone = [side // zones, side]
            pooled.append(graph("Flatten", graph(kind, maps, kernel_shape=zone, strides=zone)))
            blocks.append(zones * (32 << stage))
    features = graph("Reshape", graph("Concat", *pooled, axis=1), [-1, 2 * sum(blocks)])
    manifest = Manifest(
        geometry=Geometry(
            front_end=Mel(62.5, 16_000, 1000, _SIDE, 0.032, 0.02), window_frames=_SIDE, step_frames=_SIDE
        ),
        classes=[],
        encoding=Encoding(blocks=blocks * 2, embedding=len(blocks)),
        card=CARD,
    )
    return Model(manifest, graph.finish([_SIDE, _SIDE], {"features": features}))


def _block(graph: Graph, weights: Mapping[str, Floats], source: str, name: str, stride: int) -> str:
    change = graph("Relu", _layer(graph, weights, source, name + "conv1", name + "bn1", stride))
    change = _layer(graph, weights, change, name + "conv2", name + "bn2", 1)
    if stride > 1:
        source = _layer(graph, weights, source, name + "downsample.0", name + "downsample.1", stride)
    return graph("Relu", graph("Add", change, source))


def _layer(
    graph: Graph, weights: Mapping[str, Floats], source: str, conv: str, norm: str, stride: int
) -> str:
    """Add a convolution with its batch normalisation folded in."""
    kernel = weights[conv + ".weight"]
    scale = weights[norm + ".weight"] / np.sqrt(weights[norm + ".running_var"] + 1e-5)
    bias = weights[norm + ".bias"] - scale * weights[norm + ".running_mean"]
    pads = [kernel.shape[2] // 2] * 4
    return graph("Conv", source, kernel * scale[:, None, None, None], bias, strides=[stride] * 2, pads=pads)
