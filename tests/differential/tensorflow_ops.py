"""NumPy models of TensorFlow's operators, for which LiteRT needs the Flex delegate."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray
Options = dict[str, Any]


def matmul(flags: tuple[str, str]) -> Callable[..., Array]:
    def kernel(options: Options, *operands: Array) -> Array:
        pairs = zip(operands, flags, strict=True)
        return np.matmul(*(x.mT if options.get(flag) else x for x, flag in pairs))

    return kernel


def split_v(_: Options, x: Array, sizes: Array, axis: Array) -> list[Array]:
    sizes = np.where(sizes < 0, x.shape[axis.item()] - sizes.clip(0).sum(), sizes)
    return np.split(x, sizes.cumsum()[:-1], axis.item())


def windows(size: int, taps: int, stride: int, padding: str) -> list[range]:
    """The places that each window covers along one axis."""
    count = -(-size // stride) if padding == "SAME" else (size - taps) // stride + 1
    before = max((count - 1) * stride + taps - size, 0) // 2
    starts = (window * stride - before for window in range(count))
    return [range(max(start, 0), min(start + taps, size)) for start in starts]


def max_pool_with_argmax(options: Options, x: Array) -> list[Array]:
    """Each window's first maximum, and its flat index."""
    rows, columns = (
        windows(x.shape[axis], options["ksize"][axis], options["strides"][axis], options["padding"])
        for axis in (1, 2)
    )
    flat = np.arange(x.size).reshape(x.shape)
    places = np.empty((len(x), len(rows), len(columns), x.shape[3]), np.int64)
    for n, i, j, c in np.ndindex(places.shape):
        window = np.ix_([n], rows[i], columns[j], [c])
        places[n, i, j, c] = flat[window].flat[x[window].argmax()]
    period = x.size if options.get("include_batch_in_index") else x[0].size
    return [x.flat[places], places % period]


def average_pool(options: Options, x: Array) -> Array:
    for axis, (taps, stride) in enumerate(zip(options["ksize"], options["strides"], strict=True)):
        covered = windows(x.shape[axis], taps, stride, options["padding"])
        x = np.stack([x.take(places, axis).mean(axis) for places in covered], axis)
    return x


def band_part(_: Options, x: Array, below: Array, above: Array) -> Array:
    x = x if below < 0 else np.triu(x, -below)
    return x if above < 0 else np.tril(x, above)


def cumsum(options: Options, x: Array, axis: Array) -> Array:
    flipped = axis.item() if options.get("reverse") else ()
    return np.flip(np.flip(x, flipped).cumsum(axis.item()), flipped)


def selu(_: Options, x: Array) -> Array:
    return 1.05070098 * (x.clip(0) + 1.67326324 * np.expm1(x.clip(max=0)))


_PLAIN = {
    "AddN": lambda _, *terms: sum(terms),
    "AddV2": lambda _, a, b: a + b,
    "Atan2": lambda _, y, x: np.arctan2(y, x),
    "AvgPool3D": average_pool,
    "BatchMatMulV2": matmul(("adj_x", "adj_y")),
    "BroadcastTo": lambda _, x, shape: np.broadcast_to(x, shape),
    "Cumsum": cumsum,
    "Erf": lambda _, x: np.vectorize(math.erf)(x),
    "Identity": lambda _, x: x,
    "MatMul": matmul(("transpose_a", "transpose_b")),
    "MatrixBandPart": band_part,
    "MaxPoolWithArgmax": max_pool_with_argmax,
    "Roll": lambda _, x, shifts, axes: np.roll(x, shifts, axes),
    "Selu": selu,
    "Softplus": lambda _, x: np.logaddexp(x, 0),
    "Softsign": lambda _, x: x / (1 + abs(x)),
    "SplitV": split_v,
    "Transpose": lambda _, x, order: x.transpose(order),
}
KERNELS = _PLAIN | {f"Flex{name}": kernel for name, kernel in _PLAIN.items()}
