"""Write a trained network as ONNX, in float32 or with static 8-bit convolutions."""

import copy
import io
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import nn

from harken.features.band import Floats
from harken.training.networks.architectures.base import Network


def to_onnx(network: Network, example: Floats) -> bytes:
    """Export a network for batches of any size, of windows shaped like those in `example`."""
    network = copy.deepcopy(network).cpu().eval()
    network.half_precision = False
    _relu_before_pooling(network)
    buffer, frames = io.BytesIO(), torch.tensor(example[:2])
    with torch.no_grad():
        outputs = network(frames)
    # With one slot, activity says nothing about where a call is, so it is not exported.
    names = [name for name in outputs._fields if name != "activity" or outputs.activity.shape[1] > 1]
    network.register_forward_hook(lambda _, __, given: tuple(getattr(given, name) for name in names))
    with _quiet():
        # The tracing exporter is many seconds quicker, and writes no paths of this computer into the file.
        torch.onnx.export(
            network,
            (frames,),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=18,
            input_names=["frames"],
            output_names=names,
            dynamic_axes={name: {0: "window"} for name in ("frames", *names)},
        )
    return buffer.getvalue()


def _relu_before_pooling(network: Network) -> None:
    """Move each ReLU before its max pool, so that the largest feature maps stay in 8 bits.

    Both orders give the same result. Pooling first is quicker in training.
    """
    for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for place, (pool, after) in enumerate(pairwise(list(layers))):
            if isinstance(pool, nn.MaxPool2d) and isinstance(after, nn.ReLU):
                layers[place], layers[place + 1] = after, pool


def quantise(network: bytes, windows: Floats) -> bytes:
    """Quantise with ranges fixed from `windows`, so that a score never depends on the rest of its batch."""
    with tempfile.TemporaryDirectory() as folder, _quiet():
        plain, ready, small = (Path(folder, f"{name}.onnx") for name in ("plain", "ready", "small"))
        plain.write_bytes(network)
        quantization.quant_pre_process(plain, ready, skip_symbolic_shape=True)
        body = [node.name for node in onnx.load(ready).graph.node if node.name.startswith("/bodies")]
        quantization.quantize_static(
            ready,
            small,
            _CalibrationReader(windows),
            nodes_to_quantize=body,
            per_channel=True,
            # 7-bit weights cannot overflow on processors without VNNI, so every computer scores alike.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return small.read_bytes()


class _CalibrationReader:
    def __init__(self, windows: Floats) -> None:
        self._batches = (windows[first : first + 16] for first in range(0, len(windows), 16))

    def get_next(self) -> dict[str, Floats] | None:
        return next(({"frames": batch} for batch in self._batches), None)


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the exporter's and the quantiser's advice, which is meant for programmers."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
