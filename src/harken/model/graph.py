"""Look inside a model's network: its views of the input, its filters and each layer's activations."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import onnx

from harken.features.band import Floats
from harken.model.model import Model
from harken.model.network import Network

_VIEW = "view_"
_FOLLOWERS = {"Add", "BatchNormalization", "Relu", "LeakyRelu", "Clip", "QuantizeLinear", "DequantizeLinear"}


class Layer(NamedTuple):
    """A convolution, and its answer to one window. Time runs along the last axis of both."""

    filters: Floats
    """[filter, input, row, column]"""
    maps: Floats
    """[filter, row, column]"""


def view_models(model: Model) -> dict[str, Model]:
    """For a network that joins several views of its input, a model that answers by each view alone."""
    if _VIEW.encode() not in model.network:
        return {}
    views = {}
    for output in onnx.load_from_string(model.network).graph.output:
        if output.name.startswith(_VIEW):
            network, swap = (
                onnx.load_from_string(model.network),
                {output.name: "logits", "logits": output.name},
            )
            for node in network.graph.node:
                node.input[:] = [swap.get(name, name) for name in node.input]
                node.output[:] = [swap.get(name, name) for name in node.output]
            views[output.name.removeprefix(_VIEW)] = replace(model, network=network.SerializeToString())
    return views


def layers(model: Model, window: Floats) -> list[Layer]:
    """Every two-dimensional convolution, in order, on one window of [frame, band]."""
    network = onnx.load_from_string(model.network)
    readers = defaultdict(list)
    for node in network.graph.node:
        for name in node.input:
            readers[name].append(node)
    names = []
    for node in network.graph.node:
        if node.op_type == "Conv":
            last = node
            while len(after := readers[last.output[0]]) == 1 and after[0].op_type in _FOLLOWERS:
                last = after[0]
            names += [node.input[1], last.input[0] if last.op_type == "QuantizeLinear" else last.output[0]]
    if not names:
        return []
    network.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))
    opened = Network(replace(model, network=network.SerializeToString()))
    forward, backward = (opened.run(names, np.ascontiguousarray(one[None])) for one in (window, window[::-1]))
    found = [
        (filters, maps[0], mirrored[0])
        for filters, maps, mirrored in zip(forward[::2], forward[1::2], backward[1::2], strict=True)
        if filters.ndim == 4
    ]
    swap = bool(found) and _time_comes_first(*found[0][1:])
    return [Layer(*(part.swapaxes(-1, -2) if swap else part for part in layer[:2])) for layer in found]


def _time_comes_first(maps: Floats, mirrored: Floats) -> bool:
    """A graph does not name its axes. Playing the window backwards mirrors the maps along time."""
    strength, other = np.abs(maps).mean(axis=0), np.abs(mirrored).mean(axis=0)
    return bool(np.abs(strength - other[::-1]).sum() < np.abs(strength - other[:, ::-1]).sum())
