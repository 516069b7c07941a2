"""What a model tells of itself. These are copies, which do not follow later changes."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

from . import _core


def _integers(values: Mapping[str, int]) -> dict[str, int]:
    return {name: operator.index(value) for name, value in values.items()}


@dataclass(frozen=True, repr=False)
class Formula:
    """A dynamic dimension, or an amount that depends on some. `text` is "?" if it is unknown."""

    text: str

    @property
    def symbols(self) -> frozenset[str]:
        """The names that `evaluate` needs."""
        return frozenset(re.findall(r"\b[A-Za-z_]\w*\b(?!\()", self.text))

    def evaluate(self, /, **values: int) -> int:
        """The number for these values, which must meet the model's `requirements`."""
        return _core.evaluate(self.text, _integers(values))

    def __repr__(self) -> str:
        return self.text


class Shape(tuple[int | Formula, ...]):
    """A tuple with an int for each static dimension and a Formula for each dynamic one."""

    __slots__ = ()

    @property
    def is_static(self) -> bool:
        """Whether all dimensions are ints."""
        return all(isinstance(each, int) for each in self)

    def evaluate(self, /, **values: int) -> tuple[int, ...]:
        """The numbers for these values, which must meet the model's `requirements`."""
        return tuple(each if isinstance(each, int) else each.evaluate(**values) for each in self)


@dataclass(frozen=True)
class Tensor:
    """A tensor with its inferred shape, which is None if even its rank is unknown.

    `type` is as the schema has it, such as "FLOAT32". A quantised tensor has one of `scales` and
    `zero_points`, or one for each channel.
    """

    name: str
    type: str
    shape: Shape | None
    subgraph: int
    index: int
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]


@dataclass(frozen=True)
class Cost:
    """Multiply-accumulates, bytes of weights, and the most bytes of tensors alive at once."""

    macs: int | Formula
    weight_bytes: int | Formula
    peak_bytes: int | Formula


@dataclass(frozen=True)
class Operator:
    """An operator, such as "CONV_2D". An omitted input is None."""

    kind: str
    custom_name: str | None
    version: int
    subgraph: int
    index: int
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor | None, ...]
    cost: Cost


@dataclass(frozen=True)
class Signature:
    """An entry point, with its tensors by the names that callers use."""

    key: str
    subgraph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass(frozen=True)
class Requirement:
    """A condition on dynamic dimensions, and the operator that needs it; None if it is assumed."""

    condition: str
    subgraph: int | None
    operator: str | None
    operator_index: int | None

    def holds(self, /, **values: int) -> bool:
        """Whether these values meet the condition."""
        return _core.holds(self.condition, _integers(values))


@dataclass(frozen=True)
class Block:
    """A tensor's place in the arena, from operator `first` to `last` of subgraph 0."""

    subgraph: int
    tensor_index: int
    offset: int
    bytes: int
    first: int
    last: int


@dataclass(frozen=True)
class MemoryPlan:
    """The bytes that the tensors take in the arena.

    No placement in this order of operators beats `lower_bound`. TFLite Micro's own planner needs
    `unplanned_bytes`. For that target, `whole_arena` is the `host64` of `Model.arena`.
    """

    bytes: int
    lower_bound: int
    unplanned_bytes: int
    whole_arena: int | None
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Arena:
    """The whole arena that TFLite Micro needs, in bytes.

    Attributes:
        host64: With the reference kernels on a 64-bit host.
        arm32: With those on 32-bit Arm.
        cmsis_nn: With CMSIS-NN's kernels, built by GCC or Clang for a core without Helium.
        cmsis_nn_any: With those on any core, also built by Arm Compiler.
        why_unknown: Why all these are None, if they are.
    """

    host64: int | None
    arm32: int | None
    cmsis_nn: int | None
    cmsis_nn_any: int | None
    why_unknown: str | None


@dataclass(frozen=True)
class LanguageModel:
    """A language model as its runtime will see it. Lengths are in tokens.

    Attributes:
        context: How many a chat can have; None for a dynamic model outside a bundle.
        cache_length: As it is stored; None if it is dynamic.
        can_be_lowered: Whether a smaller context on loading saves time and memory.
        prefill: The lengths of the prefill signatures; empty if the length is dynamic.
        longest_prompt: In LiteRT-LM; None outside a bundle.
        cache_bytes_per_token: Of all global caches.
        fixed_state_bytes: Of ring buffers and convolution states.
    """

    context: int | None
    cache_length: int | None
    can_be_lowered: bool
    prefill: tuple[int, ...]
    longest_prompt: int | None
    cache_bytes_per_token: int
    fixed_state_bytes: int


@dataclass(frozen=True)
class Summary:
    """Counts of tensors: all, static ones, dynamic ones, and those with a corrected shape."""

    tensors: int
    resolved: int
    dynamic: int
    corrected: int


@dataclass(frozen=True)
class TargetFit:
    """What keeps a model from running on its target, and what a delegate leaves to the CPU."""

    obstacles: list[str]
    left_to_cpu: list[str]
    partitions: int


@dataclass(frozen=True)
class Optimization:
    """How often each rewrite and each lowering was applied, and what to know of the latter."""

    rewrites: dict[str, int]
    lowerings: dict[str, int]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rewrite:
    """A rewrite, and whether levels 1 and 2 include it."""

    name: str
    summary: str
    in_level_1: bool
    in_level_2: bool


@dataclass(frozen=True)
class Question:
    """Something that a file does not determine, and on which a resize depends.

    Attributes:
        id: The same in every run, and for every layer that raises it.
        text: It names the first operator that raises it, and the constant.
        operators: How many raise it.
        answers: What each means, by name. The likely one is first.
        answer: The one that was taken; None while it is open.
        is_assumed: Whether it was answered by asking for the likely ones.
    """

    id: str
    text: str
    operators: int
    answers: dict[str, str]
    answer: str | None
    is_assumed: bool


def size_of(size: _core.Size) -> int | Formula:
    return Formula(size.formula) if size.number is None else size.number


def cost_of(cost: _core.CostInfo) -> Cost:
    return Cost(size_of(cost.macs), size_of(cost.weight_bytes), size_of(cost.peak_bytes))


def tensor_of(info: _core.TensorInfo) -> Tensor:
    shape = None if info.shape is None else Shape(map(size_of, info.shape))
    quantization = tuple(info.scales), tuple(info.zero_points)
    return Tensor(info.name, info.type, shape, info.subgraph, info.index, *quantization)


def operator_of(info: _core.OperationInfo, tensors: list[Tensor]) -> Operator:
    inputs, outputs = (
        tuple(None if index is None else tensors[index] for index in indices)
        for indices in (info.inputs, info.outputs)
    )
    name, cost = info.custom_name or None, cost_of(info.cost)
    return Operator(info.kind, name, info.version, info.subgraph, info.index, inputs, outputs, cost)


def signature_of(info: _core.SignatureInfo) -> Signature:
    inputs, outputs = (
        {port.name: tensor_of(port.tensor) for port in ports}
        for ports in (info.inputs, info.outputs)
    )
    return Signature(info.key, info.subgraph, inputs, outputs)


def requirement_of(info: _core.RequirementInfo) -> Requirement:
    at = info.location
    return Requirement(info.condition, at.subgraph, at.operator_kind or None, at.operator_index)


def arena_of(info: _core.ArenaInfo) -> Arena:
    sizes = (info.host64, info.arm32, info.cmsis_nn, info.cmsis_nn_any)
    return Arena(*sizes, info.why_unknown or None)


def memory_plan_of(info: _core.MemoryPlanInfo) -> MemoryPlan:
    blocks = tuple(
        Block(each.subgraph, each.tensor, each.offset, each.bytes, each.first, each.last)
        for each in info.blocks
    )
    return MemoryPlan(info.bytes, info.lower_bound, info.unplanned_bytes, info.whole_arena, blocks)


def language_model_of(info: _core.LanguageModelInfo) -> LanguageModel:
    lengths = (info.context, info.cache_length, info.can_be_lowered, tuple(info.prefill))
    return LanguageModel(
        *lengths, info.longest_prompt, info.cache_bytes_per_token, info.fixed_state_bytes
    )


def question_of(info: _core.Question) -> Question:
    answers = {each.name: each.meaning for each in info.answers}
    taken = (info.answer or None, info.is_assumed)
    return Question(info.id, info.text, info.operators, answers, *taken)
