"""Hash tables and resource variables, filled in place or by an initialiser subgraph."""

from collections.abc import Callable

from ..case import Case
from ..model import F32, I64, STRING, Graph, Tensor, options, type_code
from .registry import generates


def call_once(g: Case, initialise: Callable[[Graph], list[Tensor]]) -> None:
    g.multi("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=g.subgraph([], initialise)))


@generates("state.hashtable", cases=6)
def hashtable(g: Case, _: str) -> None:
    key, value = g.pick((I64, STRING), (STRING, I64))
    columns = {I64: [0, 1], STRING: [b"a", b"the cat"]}
    settings = options("Hashtable", tableId=1, keyDtype=type_code(key), valueDtype=type_code(value))

    def table(graph: Graph) -> Tensor:
        return graph.op("HASHTABLE", [], settings, graph.tensor("RESOURCE", [1]))

    def fill(graph: Graph) -> list[Tensor]:
        entries = [graph.constant(columns[type], type) for type in (key, value)]
        return graph.multi("HASHTABLE_IMPORT", [table(graph), *entries], [])

    if g.chance():
        call_once(g, fill)
    else:
        fill(g)
    handle, keys = table(g), g.input(g.shape(1, 3, low=1), key)
    g.op("HASHTABLE_FIND", [handle, keys, g.weights([1], value)], result=value)
    g.op("HASHTABLE_SIZE", [handle], result=I64)


def variable(graph: Graph) -> Tensor:
    settings = options("VarHandle", container="", sharedName="v")
    return graph.op("VAR_HANDLE", [], settings, graph.tensor("RESOURCE", []))


@generates("state.variable", cases=6)
def initialised_variable(g: Case, _: str) -> None:
    # A size of 1 could grow with a dynamic input, and so would not be settled.
    shape = g.several(g.between(1, 3), 2, 4)
    initial = g.random(shape, F32, -1, 1)

    def initialise(graph: Graph) -> list[Tensor]:
        return graph.multi("ASSIGN_VARIABLE", [variable(graph), graph.constant(initial, F32)], [])

    def read() -> Tensor:
        # The kernel believes a stored shape unless it is empty.
        return g.op("READ_VARIABLE", [handle], result=g.tensor(F32, shape))

    call_once(g, initialise)
    handle = variable(g)
    total = g.op("ADD", [read(), g.input(g.broadcastable(shape))], options("Add"))
    g.multi("ASSIGN_VARIABLE", [handle, total], [])
    read()


@generates("state.unshaped_variable")
def unshaped_variable(g: Case, _: str) -> None:
    g.data_dependent = "a variable has the shape of whatever was last assigned"
    handle = variable(g)
    g.multi("ASSIGN_VARIABLE", [handle, g.input(g.shape(1, 3, low=1))], [])
    g.op("READ_VARIABLE", [handle], result=g.tensor(F32))
