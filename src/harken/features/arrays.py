"""Help for code that runs alike on NumPy arrays and on tensors."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import ArrayLike

Array = Any


def like(array: Array, values: ArrayLike) -> Array:
    """The values as float32, in the library and on the device of `array`."""
    return array_namespace(array).asarray(np.asarray(values, np.float32), device=device(array))
