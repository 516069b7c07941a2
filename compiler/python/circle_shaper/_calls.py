"""The called subgraphs whose tensors still hold all their values after a run.

A subgraph has one set of tensors. So a loop's body, or one with several callers, shows only its
last call, whose range would pass for the whole.
"""

import json
from collections import Counter
from typing import Any

from ._model import Model


def single_calls(model: Model, entry: int) -> list[dict[str, Any]]:
    """Those that a run of `entry` makes at most once, callers first.

    Each has its "caller" and "callee", its "results" as pairs of a tensor in each, and for a branch
    as "condition" the caller's tensor and the value at which it is taken.
    """
    if model.subgraph_count == 1:
        return []
    graphs = json.loads(model.report("json"))["subgraphs"]
    callers = Counter(
        callee for graph in graphs for op in graph["operators"] for callee in _callees(op).values()
    )
    calls, reached = [], [entry]
    for caller in reached:
        for op in graphs[caller]["operators"]:
            for option, callee in _callees(op).items():
                is_single = callers[callee] == 1 and callee not in reached
                if not is_single or op["kind"] not in ("IF", "STABLEHLO_COMPOSITE"):
                    continue
                is_then = option == "then_subgraph_index"
                calls.append(
                    {
                        "caller": caller,
                        "callee": callee,
                        "results": list(
                            zip(op["outputs"], graphs[callee]["outputs"], strict=False)
                        ),
                        "condition": (op["inputs"][0], is_then) if op["kind"] == "IF" else None,
                    }
                )
                reached.append(callee)
    return calls


def _callees(op: dict[str, Any]) -> dict[str, int]:
    options = op.get("options") or {}
    return {name: value for name, value in options.items() if name.endswith("subgraph_index")}
