"""A test case: the main graph, its input data, and the random choices a generator draws from."""

from collections.abc import Sequence
from random import Random
from typing import Any, TypeVar

import numpy as np

from .model import BOOL, F32, I32, I64, STRING, Graph, Tensor, dtype_of

T = TypeVar("T")

WORDS = np.array([b"a", b"the cat", b"one two three", b"to be or not to be"])


class Case(Graph):
    """Draws structure and sizes from separate streams.

    A nonzero `variant` redraws some of the sizes and nothing else. If the model comes out the same,
    the new inputs suit it by construction, so no kernel has to be trusted to validate them.
    """

    def __init__(self, seed: str, variant: int = 0) -> None:
        super().__init__()
        self._structure = Random(f"{seed}/structure")
        self._sizes = Random(f"{seed}/sizes")
        self._changes = Random(f"{seed}/{variant}")
        self._change_rate = 1 / variant**0.7 if variant else 0
        self._data_seed = self._structure.getrandbits(32)
        self._steers_at_run_time = self.chance(0.25)

        self.feed: list[np.ndarray] = []
        # (tensor, axis) of input dimensions that decide a rank, which is lost if they are dynamic.
        self.rank_deciders: set[tuple[int, int]] = set()
        # Each of these is None, or the reason why the trial must ask less of this case.
        self.data_dependent: str | None = None  # sizes may be unknown even for static inputs
        self.no_formula: str | None = None  # sizes may be unknown for dynamic inputs
        self.unstable_values: str | None = None  # two runs may give different values

    # Structure. Every draw takes one number, so that changed bounds cannot shift later draws.

    def chance(self, probability: float = 0.5) -> bool:
        return self._structure.random() < probability

    def between(self, low: int, high: int) -> int:
        return low + int(self._structure.random() * (high - low + 1))

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def pick(self, *choices: T) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def permutation(self, count: int) -> list[int]:
        return sorted(range(count), key=lambda _: self._structure.random())

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def index_type(self) -> str:
        return self.pick(I32, I32, I64)

    # Sizes.

    def size(self, low: int = 0, high: int = 5) -> int:
        """A number that variants may change. Zero is rare, since it hides most other mistakes."""
        draw = self._sizes.random()
        if self._changes.random() < self._change_rate:
            draw = self._changes.random()
        if low == 0 and draw * 1000 % 1 < 0.08:
            return 0
        low = max(low, 1)
        return low + int(draw * (high - low + 1))

    def sizes(self, count: int, low: int = 0, high: int = 5) -> list[int]:
        return [self.size(low, high) for _ in range(count)]

    def shape(self, min_rank: int = 0, max_rank: int = 4, low: int = 0) -> list[int]:
        return self.sizes(self.between(min_rank, max_rank), low)

    def broadcastable(self, shape: Sequence[int], min_rank: int = 0) -> list[int]:
        """A shape that broadcasts to `shape`."""
        rank = self.pick(len(shape), self.between(min_rank, len(shape)))
        return [1 if self.size(1, 4) == 1 else size for size in shape[len(shape) - rank :]]

    # Tensors.

    def random(self, shape: Sequence[int], type: str, low: float, high: float) -> np.ndarray:
        """Data in [low, high)."""
        uniform = np.random.default_rng([self._data_seed, len(self.tensors)]).random(shape)
        if type == BOOL:
            return np.array(uniform < 0.5)
        if type == STRING:
            return np.array(WORDS[np.array(uniform * len(WORDS), int)])
        if "UINT" in type:
            low = max(low, 0)
        values = low + uniform * (high - low)
        return np.array(np.floor(values) if "INT" in type else values).astype(dtype_of(type))

    def fed(self, values: Any, type: str = I32) -> Tensor:
        """An input that receives these values."""
        self.feed.append(np.array(values, dtype_of(type)))
        self.inputs.append(self.tensor(type, self.feed[-1].shape))
        return self.inputs[-1]

    def input(
        self, shape: Sequence[int], type: str = F32, low: float = -2, high: float = 2
    ) -> Tensor:
        return self.fed(self.random(shape, type, low, high), type)

    def weights(
        self, shape: Sequence[int], type: str = F32, low: float = -1, high: float = 1
    ) -> Tensor:
        return self.constant(self.random(shape, type, low, high), type)

    def operand(
        self, shape: Sequence[int], type: str = F32, low: float = -1, high: float = 1
    ) -> Tensor:
        """An input or a constant."""
        return self.pick(self.input, self.weights)(shape, type, low, high)

    def steer(self, values: Any, type: str = I32) -> Tensor:
        """An operand whose values decide a shape: usually a constant, sometimes an input."""
        if self._steers_at_run_time and self.chance(0.7):
            self.data_dependent = "a steering operand arrives at run time"
            return self.fed(values, type)
        return self.constant(values, type)

    def state(self, *shape: int) -> Tensor:
        return self.tensor(F32, shape, variable=True)

    def decides_rank(self, tensor: Tensor, *axes: int) -> Tensor:
        self.rank_deciders |= {(tensor.index, axis % len(tensor.shape)) for axis in axes}
        return tensor

    def finish(self) -> None:
        """Makes each unread result an output: LiteRT leaves an unread WHILE result stale."""
        read = {index for node in self.nodes for index in node.operands}
        results = [self.tensors[index] for node in self.nodes for index in node.results]
        self.outputs += [t for t in results if t.index not in read and t not in self.outputs]
