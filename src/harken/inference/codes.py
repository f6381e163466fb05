"""Quantise an encoder's features to one byte each.

The signed square root of each feature is quantised, within the range of its block in its window. A head also
takes square roots, so the rounding error is spread evenly over its input.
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

_MAX_CODE = 255


class Layout(NamedTuple):
    """The widths of the blocks of the embedding itself, and of the other features that a head uses."""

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
        """Return the NumPy fields of a stored row.

        `scales` has three numbers for each block: the lowest square root, the quantisation step, and the
        Euclidean norm of the square roots.
        """
        fields = [("scales", "<f4", (3 * len(self.blocks),)), ("embedding", "u1", (sum(self.embedding),))]
        return fields + [("others", "u1", (sum(self.others),))] * bool(self.others)


def encoder_digest(model: Model) -> str:
    """Return a hash that is equal for two models if their features of a window are comparable."""
    geometry = model.manifest.geometry
    digest = sha256(model.network_identity)
    settings = geometry.model_dump_json(
        exclude=geometry.settings_without_effect() | {"step_frames": True, "repeat_frames": True}
    )
    digest.update(f"{settings} {geometry.repeat_frames or geometry.window_frames}".encode())
    return digest.hexdigest()


def encode(features: Floats, blocks: Sequence[int]) -> tuple[Codes, Floats]:
    """Quantise [window, feature] values, and return their codes and scales."""
    roots = np.copysign(np.sqrt(np.abs(np.nan_to_num(features))), features)
    codes, scales = [], []
    for block in _split(roots, blocks):
        low = block.min(axis=1, keepdims=True)
        step = (block.max(axis=1, keepdims=True) - low) / _MAX_CODE
        codes.append(np.rint((block - low) / step.clip(1e-30)).clip(0, _MAX_CODE))
        scales += [low, step, np.linalg.norm(low + step * codes[-1], axis=1, keepdims=True).clip(1e-6)]
    return np.hstack(codes).astype(np.uint8), np.hstack(scales)


def decode(codes: Codes, scales: Floats, blocks: Sequence[int]) -> Floats:
    """Restore the features as the network gave them, apart from rounding."""
    roots = _scaled(codes, scales[:, 0::3], scales[:, 1::3], blocks)
    return np.asarray(roots * np.abs(roots))


def normalised(codes: Codes, scales: Floats, blocks: Sequence[int]) -> Floats:
    """Restore the features as `head.normalise` gives them. `codes` may cover only the first blocks."""
    return _scaled(codes, scales[:, 0::3] / scales[:, 2::3], scales[:, 1::3] / scales[:, 2::3], blocks)


def products(codes: Codes, scales: Floats, blocks: Sequence[int], vectors: Floats) -> Floats:
    """Compute `normalised(...) @ vectors.T` without first scaling the codes."""
    total = np.zeros((len(codes), len(vectors)), np.float32)
    rows = max(1, (1 << 17) // max(blocks))  # This many rows of floats fit the CPU cache.
    for number, (block_codes, others) in enumerate(
        zip(_split(codes, blocks), _split(vectors, blocks), strict=True)
    ):
        raw, across = np.empty_like(total), np.ascontiguousarray(others.T)
        for first in range(0, len(block_codes), rows):
            np.matmul(
                block_codes[first : first + rows].astype(np.float32), across, out=raw[first : first + rows]
            )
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
