"""Helpers for code that runs on both NumPy arrays and tensors."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import ArrayLike

Array = Any


def like(array: Array, values: ArrayLike) -> Array:
    """Convert values to float32, in the same array library and on the same device as `array`."""
    return array_namespace(array).asarray(np.asarray(values, np.float32), device=device(array))
