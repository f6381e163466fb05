"""Inspect a model's network: its views of the input, its filters and each layer's activations."""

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
    """A convolution's filters, and its input and output for one window. Time is the last axis of each."""

    filters: Floats
    """[filter, input, row, column]"""
    inputs: Floats
    """[input, row, column], of every view"""
    maps: Floats
    """[filter, row, column]"""


def view_models(model: Model) -> dict[str, Model]:
    """For a network that combines several views of its input, return a model that uses each view alone."""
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
    """Run one [frame, band] window, and return every two-dimensional convolution in order."""
    network = onnx.load_from_string(model.network)
    consumers = defaultdict(list)
    for node in network.graph.node:
        for name in node.input:
            consumers[name].append(node)
    names = []
    for node in network.graph.node:
        if node.op_type == "Conv":
            last = node
            while len(after := consumers[last.output[0]]) == 1 and after[0].op_type in _FOLLOWERS:
                last = after[0]
            result = last.input[0] if last.op_type == "QuantizeLinear" else last.output[0]
            names += [node.input[1], node.input[0], result]
    if not names:
        return []
    network.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))
    opened = Network(replace(model, network=network.SerializeToString()))
    forward, backward = (opened.run(names, np.ascontiguousarray(one[None])) for one in (window, window[::-1]))
    flat = [at for at in range(0, len(names), 3) if forward[at].ndim == 4]
    found = [Layer(forward[at], np.concatenate(forward[at + 1]), forward[at + 2][0]) for at in flat]
    if found and _time_comes_first(found[0].maps, backward[flat[0] + 2][0]):
        return [Layer(*(part.swapaxes(-1, -2) for part in layer)) for layer in found]
    return found


def _time_comes_first(maps: Floats, mirrored: Floats) -> bool:
    """Return whether time is the maps' first spatial axis.

    An ONNX graph does not name its axes, but reversing the window mirrors the maps along time.
    """
    strength, other = np.abs(maps).mean(axis=0), np.abs(mirrored).mean(axis=0)
    return bool(np.abs(strength - other[::-1]).sum() < np.abs(strength - other[:, ::-1]).sum())
