"""MediaPipe's pooling kernels in NumPy. Their options are a raw struct of INT32."""

import numpy as np

SAME = 1


def _window(options: bytes) -> tuple[int, int, int, int, int]:
    padding, stride_w, stride_h, filter_w, filter_h = np.frombuffer(options, "<i4", 5).tolist()
    return padding, stride_h, stride_w, filter_h, filter_w


def _starts(size: int, taps: int, stride: int, count: int) -> np.ndarray:
    return np.arange(count) * stride - max((count - 1) * stride + taps - size, 0) // 2


def max_pool(options: bytes, x: np.ndarray) -> list[np.ndarray]:
    """Each window's first maximum above the lowest float, and its place in the window plus 0.1."""
    padding, stride_h, stride_w, filter_h, filter_w = _window(options)
    tops, lefts = (
        _starts(size, taps, step, (size - (1 if padding == SAME else taps)) // step + 1)
        for size, taps, step in ((x.shape[1], filter_h, stride_h), (x.shape[2], filter_w, stride_w))
    )
    maxima = np.full((len(x), len(tops), len(lefts), x.shape[3]), np.finfo(np.float32).min)
    places = np.zeros_like(maxima)
    for n, i, j, c, down, across in np.ndindex(*maxima.shape, filter_h, filter_w):
        row, column = tops[i] + down, lefts[j] + across
        is_inside = 0 <= row < x.shape[1] and 0 <= column < x.shape[2]
        if is_inside and x[n, row, column, c] > maxima[n, i, j, c]:
            maxima[n, i, j, c] = x[n, row, column, c]
            places[n, i, j, c] = down * filter_w + across
    return [maxima, places + np.float32(0.1)]


def max_unpool(options: bytes, x: np.ndarray, places: np.ndarray) -> np.ndarray:
    _, stride_h, stride_w, filter_h, filter_w = _window(options)
    batch, height, width, channels = x.shape
    y = np.zeros((batch, height * filter_h, width * filter_w, channels), np.float32)
    tops = _starts(y.shape[1], filter_h, stride_h, height)
    lefts = _starts(y.shape[2], filter_w, stride_w, width)
    for n, i, j, c in np.ndindex(x.shape):
        down, across = divmod(int(places[n, i, j, c]), filter_w)
        y[n, tops[i] + down, lefts[j] + across, c] = x[n, i, j, c]
    return y


KERNELS = {"MaxPoolingWithArgmax2D": max_pool, "MaxUnpooling2D": max_unpool}
