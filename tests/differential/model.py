"""A model under construction: graphs, tensors and operators, free of the file format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

Shape = tuple[int, ...]

F32, I32, I64, BOOL, STRING = "FLOAT32", "INT32", "INT64", "BOOL", "STRING"


def dtype_of(type_name: str) -> np.dtype:
    return np.dtype("S" if type_name == STRING else type_name.lower())


def type_code(type_name: str) -> int:
    return getattr(TensorType, type_name)


@dataclass(eq=False)
class Tensor:
    index: int
    type: str
    shape: Shape | None = None
    # The kernel computes this shape, so a trial may store anything for it.
    computed: bool = False
    data: np.ndarray | None = None
    variable: bool = False
    sparse: bool = False
    # Scale and zero point. Without them, narrow integers count in eighths.
    encoding: tuple[float, int] | None = None


@dataclass
class Options:
    table: str
    fields: dict[str, Any]


def options(table: str, **fields: Any) -> Options:
    """An option table, named without its `Options` suffix; fields as LiteRT's object API has."""
    return Options(table, fields)


@dataclass
class Node:
    name: str  # of a builtin, or a custom code if `options` is a dict
    operands: list[int]
    results: list[int]
    options: Options | dict[str, Any] | None


@dataclass(eq=False)
class Graph:
    """One subgraph. `module` lists all the model's subgraphs, the main one first."""

    module: list[Graph] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.module.append(self)

    def tensor(self, type: str, shape: Sequence[int] | None = None, **traits: Any) -> Tensor:
        stored = None if shape is None else tuple(shape)
        self.tensors.append(Tensor(len(self.tensors), type, stored, **traits))
        return self.tensors[-1]

    def constant(self, values: Any, type: str = I32) -> Tensor:
        data = np.array(values, dtype_of(type))
        return self.tensor(type, data.shape, data=data)

    def multi(
        self,
        name: str,
        operands: Sequence[Tensor | None],
        results: Sequence[str | Tensor],
        options: Options | dict[str, Any] | None = None,
    ) -> list[Tensor]:
        """Adds an operator. A result is a type, or a tensor if the kernel reads its shape."""
        made = [self.tensor(r, computed=True) if isinstance(r, str) else r for r in results]
        indices = [-1 if operand is None else operand.index for operand in operands]
        self.nodes.append(Node(name, indices, [t.index for t in made], options))
        return made

    def op(
        self,
        name: str,
        operands: Sequence[Tensor | None],
        options: Options | dict[str, Any] | None = None,
        result: str | Tensor | None = None,
    ) -> Tensor:
        """Adds an operator with one result, by default of its first operand's type."""
        return self.multi(name, operands, [result or operands[0].type], options)[0]

    def subgraph(self, types: Sequence[str], body: Callable[..., Sequence[Tensor]]) -> int:
        """The index of a new subgraph that returns `body(graph, *parameters)`."""
        index, graph = len(self.module), Graph(self.module)
        graph.inputs = [graph.tensor(type, computed=True) for type in types]
        graph.outputs = list(body(graph, *graph.inputs))
        return index

    def operator_names(self) -> set[str]:
        return {node.name for graph in self.module for node in graph.nodes}

    def structure(self) -> list[Any]:
        """Equal for two models that differ at most in the sizes of their inputs."""

        def essence(tensor: Tensor) -> Any:
            if tensor in self.inputs:
                return tensor.type, len(tensor.shape)
            return tensor.type, tensor.shape, None if tensor.data is None else tensor.data.tobytes()

        return [(graph.nodes, [essence(t) for t in graph.tensors]) for graph in self.module]
