"""The StableHLO operators that have kernels, apart from those that call a subgraph."""

from ..case import Case
from ..model import BOOL, F32, I32, Graph, Tensor, options
from .registry import generates

TYPES = {"STABLEHLO_AND": (I32, BOOL), "STABLEHLO_SHIFT_LEFT": (I32,)}
COMBINERS = ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")


def region(g: Case) -> int:
    """A subgraph that combines two scalars. Kernels only inspect it, so it stores its shapes."""
    index, body = len(g.module), Graph(g.module)
    body.inputs = [body.tensor(F32, []), body.tensor(F32, [])]
    body.outputs = [body.op(g.pick(*COMBINERS), body.inputs, result=body.tensor(F32, []))]
    return index


def index_vectors(g: Case, batch: list[int], length: int) -> tuple[Tensor, int]:
    """Zeros, which are in bounds for any window, and the axis that holds each vector."""
    # StableHLO allows an implicit last axis of size 1, but the kernels crash or hang on it.
    axis = g.pick(len(batch), g.between(0, len(batch)))
    return g.input([*batch[:axis], length, *batch[axis:]], g.index_type(), 0, 1), axis


@generates(*COMBINERS, *TYPES, cases=2)
def binary(g: Case, name: str) -> None:
    shape, type = g.shape(1, low=1), g.pick(*TYPES.get(name, (F32, I32)))
    g.op(name, [g.input(shape, type, 0, 5), g.input(shape, type, 0, 5)])


@generates("STABLEHLO_PAD", cases=6)
def pad(g: Case, name: str) -> None:
    rank = g.between(1, 3)
    low, high = g.several(rank, -1, 2), g.several(rank, -1, 2)
    shape = [g.size(1) - min(a, 0) - min(b, 0) for a, b in zip(low, high, strict=True)]
    interior = g.several(rank, 0, 2)
    settings = options(
        "StablehloPad", edgePaddingLow=low, edgePaddingHigh=high, interiorPadding=interior
    )
    g.op(name, [g.input(shape), g.operand([])], settings)


@generates("STABLEHLO_REDUCE_WINDOW", cases=8)
def reduce_window(g: Case, name: str) -> None:
    rank = g.between(1, 3)
    settings = options(
        "StablehloReduceWindow",
        windowDimensions=g.several(rank, 1, 3),
        windowStrides=g.several(rank, 1, 3),
        baseDilations=g.several(rank, 1, 2),
        windowDilations=g.several(rank, 1, 2),
        padding=g.several(2 * rank, -1, 2),
        bodySubgraphIndex=region(g),
    )
    g.op(name, [g.input(g.sizes(rank, 3, 8)), g.weights([])], settings)


@generates("STABLEHLO_GATHER", cases=8)
def gather(g: Case, name: str) -> None:
    rank, batch = g.between(1, 3), g.shape(1, 2, low=1)
    collapsed = sorted(g.permutation(rank)[: g.between(0, rank)])
    slices = [1 if axis in collapsed else g.between(1, 3) for axis in range(rank)]
    mapped, kept = g.permutation(rank)[: g.between(1, rank)], rank - len(collapsed)
    x = g.input([size + g.size(0, 3) for size in slices])
    indices, vector_axis = index_vectors(g, batch, len(mapped))
    settings = options(
        "StablehloGather",
        offsetDims=sorted(g.permutation(kept + len(batch))[:kept]),
        collapsedSliceDims=collapsed,
        startIndexMap=mapped,
        indexVectorDim=vector_axis,
        sliceSizes=slices,
    )
    # The kernel computes the sizes, but takes their number from the stored shape.
    g.op(name, [x, indices], settings, g.tensor(F32, g.several(kept + len(batch), 1, 3)))


@generates("STABLEHLO_SCATTER", cases=6)
def scatter(g: Case, name: str) -> None:
    shape, batch = g.shape(2, 3, low=2), g.shape(1, 2, low=1)
    rank = len(shape)
    inserted = sorted(g.permutation(rank)[: g.between(1, rank - 1)])
    window, mapped = g.sizes(rank - len(inserted), 1, 2), g.permutation(rank)[: g.between(1, rank)]
    indices, vector_axis = index_vectors(g, batch, len(mapped))
    settings = options(
        "StablehloScatter",
        updateWindowDims=list(range(len(batch), len(batch + window))),
        insertedWindowDims=inserted,
        scatterDimsToOperandDims=mapped,
        indexVectorDim=vector_axis,
        updateComputationSubgraphIndex=region(g),
    )
    g.op(name, [g.input(shape), indices, g.input(batch + window)], settings)


@generates("STABLEHLO_RNG_BIT_GENERATOR")
def rng_bit_generator(g: Case, name: str) -> None:
    state = g.input([2], "UINT64", 0, 99)
    # Only the file says how many bits to draw.
    bits = g.tensor(g.pick(I32, "UINT32", "UINT64"), g.shape(1, 3, low=1))
    settings = options("StablehloRngBitGenerator", algorithm=g.between(0, 2))
    g.multi(name, [state], [g.tensor("UINT64", [2]), bits], settings)
