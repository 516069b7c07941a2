"""Holds the shapes that the tool claims against those that LiteRT computed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .model import STRING, Graph, Shape
from .runtimes import Run

Report = dict[str, Any]
Dim = int | str


class Mismatch(AssertionError):
    """The tool is wrong about a case."""


def _broadcast(a: int, b: int) -> int:
    if a != b and 1 not in (a, b):
        raise ArithmeticError(f"{a} and {b} do not broadcast")
    return b if a == 1 else a


FUNCTIONS = {"__builtins__": {}, "min": min, "max": max, "broadcast": _broadcast}


def evaluate(formula: Dim | None, symbols: dict[str, int]) -> int | None:
    """None if the formula names a symbol without a value."""
    if not isinstance(formula, str):
        return formula
    try:
        return eval(formula, FUNCTIONS, symbols)
    except NameError:
        return None
    except (ArithmeticError, SyntaxError, TypeError) as error:
        raise Mismatch(f"cannot evaluate '{formula}' with {symbols}: {error}") from None


def _bind(claims: Sequence[Report], run: Run, symbols: dict[str, int]) -> dict[str, int]:
    """Adds each symbol that stands alone as a dimension, at the first size observed for it."""
    bound = dict(symbols)
    for claim in claims:
        for dim, size in zip(claim["shape"] or (), run.shapes[claim["index"]], strict=False):
            if isinstance(dim, str) and dim.isidentifier():
                bound.setdefault(dim, size)
    return bound


def _type_name(dtype: np.dtype) -> str | None:
    """None where NumPy has no counterpart."""
    return {"S": STRING, "O": None}.get(dtype.kind, dtype.name.upper())


def check_report(report: Report, graph: Graph, run: Run, static: bool, lowered: bool) -> list[str]:
    """Raises if a claim is false; returns the shapes that the inputs' sizes do not settle.

    New sizes can call for a lowering, whose tensors follow the graph's own.
    """
    claims = report["subgraphs"][0]["tensors"][: len(graph.tensors) if lowered else None]
    if [claim["index"] for claim in claims] != list(range(len(graph.tensors))):
        raise Mismatch(f"the report does not list the {len(graph.tensors)} tensors in order")
    given = {} if static else _bind([claims[t.index] for t in graph.inputs], run, {})
    symbols = _bind(claims, run, given)
    producers = {index: node.name for node in graph.nodes for index in node.results}

    vague = []
    for claim, tensor, shape, type in zip(
        claims, graph.tensors, run.shapes, map(_type_name, run.dtypes), strict=True
    ):
        dims = claim["shape"]
        subject = f"t{tensor.index} ({producers.get(tensor.index, 'given')})"
        described = f"{subject} is {list(shape)}, reported as {dims}"
        if claim["type"] != (type or tensor.type):
            raise Mismatch(f"{subject} is {type or tensor.type}, reported as {claim['type']}")
        if dims is not None and (
            len(dims) != len(shape)
            or any(evaluate(d, symbols) not in (n, None) for d, n in zip(dims, shape, strict=True))
        ):
            raise Mismatch(f"{described} with {symbols}")
        if dims is None or any(evaluate(dim, given) is None for dim in dims):
            vague.append(described)

    _check_bounds(report, symbols)
    for requirement in report["requirements"]:
        if evaluate(requirement["condition"], symbols) not in (True, None):
            raise Mismatch(f"the requirement {requirement} is false with {symbols}")
    return vague


def _check_bounds(report: Report, symbols: dict[str, int]) -> None:
    for name, value in symbols.items():
        if (entry := report["symbols"].get(name)) is None:
            raise Mismatch(f"the report does not describe the symbol '{name}'")
        low, high = evaluate(entry["min"], symbols), evaluate(entry["max"], symbols)
        if (low is not None and value < low) or (high is not None and value > high):
            raise Mismatch(f"'{name}' is {value}, outside its bounds {entry}")


def check_signatures(report: Report, stored: Sequence[Shape | None]) -> None:
    """The exported file must say what the report says."""
    claims = report["subgraphs"][0]["tensors"]
    if len(stored) != len(claims):
        raise Mismatch(f"{len(claims)} tensors were exported as {len(stored)}")
    for claim, signature in zip(claims, stored, strict=True):
        dims = claim["shape"]
        wanted = None if dims is None else tuple(d if isinstance(d, int) else -1 for d in dims)
        if signature != wanted:
            raise Mismatch(f"t{claim['index']} is reported as {dims}, exported as {signature}")
