"""ImageNet's ResNet-18 as an encoder of spectrograms, built from its weights without PyTorch."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from harken.features.band import Floats
from harken.features.mel import Mel
from harken.model.manifest import Encoding, Geometry, Manifest
from harken.model.model import Model
from harken.model.pretrained.graph import Graph

CARD = {
    "licence": "Apache-2.0, as ResNet-18 (timm/resnet18.a1_in1k)",
    "citation": "He, Zhang, Ren and Sun (2016). Deep residual learning for image recognition. CVPR.",
}

_SIDE = 128  # Frames, and bands
_RANGE, _GAIN = 18.4, 0.25  # 80 dB in natural logs, scaled to about the contrast of a photograph
_STEADY = 0.7  # How much of each band's mean the second view takes away
# A picture means the same anywhere, but a sound's pitch matters, so each stage is pooled in zones of bands.
_ZONES = {1: 8, 2: 8, 3: 4, 4: 1}


def convert_resnet(path: Path) -> Model:
    """Every stage is pooled by mean and by maximum, for the spectrogram and for its change over time."""
    weights, graph = safetensors.numpy.load_file(path), Graph()
    if "layer1.2.conv1.weight" in weights or "layer1.0.conv3.weight" in weights:
        raise ValueError("it is a deeper network than ResNet-18")
    weights["conv1.weight"] = weights["conv1.weight"].sum(axis=1, keepdims=True)
    level = graph("Max", "frames", graph("Sub", graph("ReduceMax", "frames", [1, 2]), _RANGE))
    change = graph("Sub", level, graph("Mul", graph("ReduceMean", level, [1]), _STEADY))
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
    """A convolution with its batch norm folded in."""
    kernel = weights[conv + ".weight"]
    scale = weights[norm + ".weight"] / np.sqrt(weights[norm + ".running_var"] + 1e-5)
    bias = weights[norm + ".bias"] - scale * weights[norm + ".running_mean"]
    pads = [kernel.shape[2] // 2] * 4
    return graph("Conv", source, kernel * scale[:, None, None, None], bias, strides=[stride] * 2, pads=pads)
