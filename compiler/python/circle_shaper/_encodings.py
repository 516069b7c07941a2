"""Between real numbers and the arrays that a tensor holds."""

from typing import Any

import numpy as np

from ._errors import ModelError
from ._info import Tensor
from ._runtimes import Array


def dtype_of(tensor: Tensor) -> np.dtype[Any]:
    try:
        return np.dtype("S" if tensor.type == "STRING" else tensor.type.lower())
    except TypeError:
        message = f"LiteRT's Python interface takes no {tensor.type} input"
        raise ModelError(message, tensor=tensor.name, tensor_index=tensor.index) from None


def is_quantized(tensor: Tensor) -> bool:
    return len(tensor.scales) == 1 and tensor.scales[0] > 0 and "INT" in tensor.type


def real_values(values: Array, tensor: Tensor) -> Array:
    if not is_quantized(tensor):
        return values
    return (values.astype(np.float64) - sum(tensor.zero_points)) * tensor.scales[0]


def encoded(values: Array, tensor: Tensor) -> Array:
    dtype = dtype_of(tensor)
    if is_quantized(tensor) and values.dtype.kind == "f":
        steps = np.rint(values / tensor.scales[0]) + sum(tensor.zero_points)
        values = np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.array(values, dtype=dtype, order="C")
