"""An encoder's features in one byte each.

What is rounded is a feature's square root, within the range of its own block in its own window. A head
takes square roots too, so the rounding falls evenly on what it hears.
"""

from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from harken.features.band import Floats
from harken.model.model import Model
from harken.model.network import Network

Codes = NDArray[np.uint8]

_TOP = 255


class Layout(NamedTuple):
    """The widths of the blocks of the embedding proper, and of the other features that a head takes."""

    embedding: Sequence[int]
    others: Sequence[int]

    @classmethod
    def of(cls, network: Network) -> Self:
        blocks = network.blocks()
        count = np.cumsum(blocks).tolist().index(network.embedding_width()) + 1
        return cls(blocks[:count], blocks[count:])

    @property
    def blocks(self) -> list[int]:
        return [*self.embedding, *self.others]

    def fields(self) -> list[tuple[str, str, tuple[int]]]:
        """`scales` has three numbers a block: its lowest root, its step, and the length of its roots."""
        fields = [("scales", "<f4", (3 * len(self.blocks),)), ("embedding", "u1", (sum(self.embedding),))]
        return fields + [("others", "u1", (sum(self.others),))] * bool(self.others)


def encoder_digest(model: Model) -> str:
    """The same for two models whose features of a window can be compared."""
    geometry = model.manifest.geometry
    digest = sha256(model.network_identity)
    heard = geometry.model_dump_json(
        exclude=geometry.without_effect() | {"step_frames": True, "repeat_frames": True}
    )
    digest.update(f"{heard} {geometry.repeat_frames or geometry.window_frames}".encode())
    return digest.hexdigest()


def encode(features: Floats, blocks: Sequence[int]) -> tuple[Codes, Floats]:
    """The codes of [window, feature], and their scales."""
    roots = np.copysign(np.sqrt(np.abs(np.nan_to_num(features))), features)
    codes, scales = [], []
    for block in _split(roots, blocks):
        low = block.min(axis=1, keepdims=True)
        step = (block.max(axis=1, keepdims=True) - low) / _TOP
        codes.append(np.rint((block - low) / step.clip(1e-30)).clip(0, _TOP))
        scales += [low, step, np.linalg.norm(low + step * codes[-1], axis=1, keepdims=True).clip(1e-6)]
    return np.hstack(codes).astype(np.uint8), np.hstack(scales)


def decode(codes: Codes, scales: Floats, blocks: Sequence[int]) -> Floats:
    """The features as the network gave them."""
    roots = _scaled(codes, scales[:, 0::3], scales[:, 1::3], blocks)
    return np.asarray(roots * np.abs(roots))


def normalised(codes: Codes, scales: Floats, blocks: Sequence[int]) -> Floats:
    """The features as `level` gives them. The codes may be those of the first blocks only."""
    return _scaled(codes, scales[:, 0::3] / scales[:, 2::3], scales[:, 1::3] / scales[:, 2::3], blocks)


def products(codes: Codes, scales: Floats, blocks: Sequence[int], vectors: Floats) -> Floats:
    """`levelled(...) @ vectors.T`, without a pass to scale the codes."""
    total = np.zeros((len(codes), len(vectors)), np.float32)
    rows = max(1, (1 << 17) // max(blocks))  # As floats, these stay in the processor's cache.
    for number, (own, others) in enumerate(zip(_split(codes, blocks), _split(vectors, blocks), strict=True)):
        raw, across = np.empty_like(total), np.ascontiguousarray(others.T)
        for first in range(0, len(own), rows):
            np.matmul(own[first : first + rows].astype(np.float32), across, out=raw[first : first + rows])
        low, step, length = scales[:, 3 * number : 3 * number + 3, None].transpose(1, 0, 2)
        total += (low * others.sum(axis=1) + step * raw) / length
    return total


def _scaled(codes: Codes, lows: Floats, steps: Floats, blocks: Sequence[int]) -> Floats:
    values = codes.astype(np.float32)
    for number, block in enumerate(_split(values, blocks)):
        block *= steps[:, number, None]
        block += lows[:, number, None]
    return values


def _split(rows: NDArray[np.generic], blocks: Sequence[int]) -> list[Floats]:
    edges = accumulate(blocks, initial=0)
    return [rows[:, first : first + width] for first, width in zip(edges, blocks, strict=False)]  # type: ignore[misc]
