"""Write an ONNX network operator by operator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

_OPSET, _IR_VERSION = 18, 9


class Graph:
    """Calling it adds an operator and gives the name of its result. Any input but a name is a constant."""

    def __init__(self, prefix: str = "") -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._prefix = prefix

    def __call__(self, kind: str, *inputs: ArrayLike, out: str = "", **attributes: Any) -> str:
        out = out or f"{self._prefix}{kind}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(
            helper.make_node(kind, names, [out], f"{self._prefix}{len(self.nodes)}", **attributes)
        )
        return out

    def finish(self, frames: Sequence[int | str], outputs: Mapping[str, str]) -> bytes:
        """The network from `frames` of this shape a window, with `outputs` giving results their names."""
        ends = [tensor(self("Identity", source, out=name), None) for name, source in outputs.items()]
        graph = helper.make_graph(
            self.nodes, "encoder", [tensor("frames", ["window", *frames])], ends, self.constants
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION
        )
        return model.SerializeToString()

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        name = f"{self._prefix}constant_{len(self.constants)}"
        kind = np.float32 if array.dtype.kind == "f" else np.int64
        self.constants.append(numpy_helper.from_array(array.astype(kind), name))
        return name


def tensor(name: str, shape: Sequence[int | str] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
