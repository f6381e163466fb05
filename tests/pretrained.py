"""Small stand-ins for pretrained networks, and a server to fetch them from."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import safetensors.numpy
from onnx import helper

from harken.model.pretrained.graph import Graph, tensor

WIDTH = 48
REVISION = "a" * 40


def _filter_bank(graph, source, samples, top=0.3):
    """[window, filter, time]: the level in each of some bands, up to a share of the sample rate."""
    steps = np.arange(200)
    filters = np.hanning(200) * np.cos(2 * np.pi * np.linspace(0.005, top, WIDTH)[:, None] * steps)
    bands = graph("Conv", graph("Reshape", source, [-1, 1, samples]), filters[:, None], strides=[97])
    return graph("AveragePool", graph("Mul", bands, bands), kernel_shape=[16], strides=[16])


def _save(path, graph, inputs, outputs, opset):
    made = helper.make_graph(
        graph.nodes, "stand-in", [inputs], [tensor(n, None) for n in outputs], graph.constants
    )
    onnx.save(helper.make_model(made, opset_imports=[helper.make_opsetid("", opset)], ir_version=8), path)
    return path


def perch_like(path):
    """Perch's input and outputs by name, with fewer features. Its first label is the window's peak."""
    graph = Graph()
    levels = _filter_bank(graph, "inputs", 160_000)
    graph("Identity", levels, out="spectrogram")
    graph("Transpose", levels, perm=[0, 2, 1], out="spatial_embedding")
    graph("Flatten", graph("GlobalMaxPool", levels), out="embedding")
    peak, mean = graph("ReduceMax", graph("Abs", "inputs"), [1]), graph("ReduceMean", "inputs", [1])
    graph("Concat", peak, mean, graph("MatMul", "embedding", np.zeros((WIDTH, 5000))), axis=1, out="label")
    outputs = ["embedding", "spatial_embedding", "spectrogram", "label"]
    return _save(path, graph, tensor("inputs", ["batch", 160_000]), outputs, 18)


def plain_onnx(path, shape=("batch", 32_000), top=0.3):
    """An older network, with an output for each moment and a name that Harken also uses."""
    graph = Graph()
    graph("Transpose", _filter_bank(graph, "frames", 32_000, top), perm=[0, 2, 1], out="features")
    return _save(path, graph, tensor("frames", shape), ["features"], 12)


def resnet_weights(path):
    """Random weights in the shape of ResNet-18."""
    rng, weights = np.random.default_rng(0), {}

    def layer(conv, norm, outputs, inputs, size):
        kernel = rng.standard_normal((outputs, inputs, size, size), np.float32)
        weights[conv + ".weight"] = kernel / np.float32(size * inputs**0.5)
        for name, (low, high) in {
            "weight": (1, 2),
            "bias": (-0.1, 0.1),
            "running_mean": (-0.1, 0.1),
            "running_var": (1, 2),
        }.items():
            weights[f"{norm}.{name}"] = rng.uniform(low, high, outputs).astype(np.float32)

    layer("conv1", "bn1", 64, 3, 7)
    for stage in range(1, 5):
        width, before = 32 << stage, max(64, 16 << stage)
        for block, number in np.ndindex(2, 2):
            name = f"layer{stage}.{block}."
            layer(
                f"{name}conv{number + 1}",
                f"{name}bn{number + 1}",
                width,
                width if block or number else before,
                3,
            )
        if stage > 1:
            layer(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", width, before, 1)
    safetensors.numpy.save_file(weights, path)
    return path


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@contextmanager
def serving(files):
    """Serve {file name: bytes} on loopback, as the hub or any site would. Yields the server."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = files.get(self.path.rpartition("/")[2])
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", str(len(content or b"")))
            self.send_header("ETag", sha256(content or b""))
            self.send_header("X-Repo-Commit", REVISION)
            self.end_headers()
            return content or b""

        def do_GET(self):
            server.fetched.append(self.path)
            content = self.do_HEAD()
            self.wfile.write(content[: len(content) // 2] if server.cuts else content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.fetched, server.cuts = f"http://127.0.0.1:{server.server_port}", [], False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
