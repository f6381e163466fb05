"""Show a network that takes pictures only what rises above each band's noise.

Such a network answers far more to the colour of a site's noise than to a faint call in it.
"""

from dataclasses import replace

import onnx

from harken.model.model import Model
from harken.model.pretrained.graph import Graph

_FLOOR = 0.7  # Above the median, in natural logs of power: 3 dB
_GAIN = 2.5  # What is left has little contrast


def above_noise(encoder: Model) -> Model:
    """The encoder with a first step that takes away each band's median in the window."""
    network, graph = onnx.load_from_string(encoder.network), Graph("noise/")
    frames = network.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    louder = graph("TopK", "frames", [frames // 2], axis=1, sorted=0)
    graph.nodes[-1].output.append("noise/places")
    rise = graph("Sub", "frames", graph("Add", graph("ReduceMin", louder, [1]), _FLOOR))
    heard = graph("Mul", graph("Softplus", rise), _GAIN)
    for node in network.graph.node:
        node.input[:] = [heard if name == "frames" else name for name in node.input]
    nodes = [*graph.nodes, *network.graph.node]
    del network.graph.node[:]
    network.graph.node.extend(nodes)
    network.graph.initializer.extend(graph.constants)
    changed = encoder.changed(card=encoder.card | {"above_noise": True})
    return replace(changed, network=network.SerializeToString())
