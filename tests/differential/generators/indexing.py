"""Gathers, scatters, lookups and searches."""

import numpy as np

from ..case import Case
from ..model import BOOL, F32, I32, I64, STRING, options, type_code
from .registry import generates


@generates("GATHER", cases=12)
def gather(g: Case, name: str) -> None:
    shape = g.shape(1)
    axis = g.axis(len(shape))
    shape[axis] = g.size(2)
    batch = g.pick(0, g.between(0, axis % len(shape)))
    picked = g.shape(0, 2)
    operands = [g.input(shape), g.operand(shape[:batch] + picked, g.index_type(), 0, 2)]
    spelled = -len(picked) if picked and g.chance(0.3) else batch
    g.op(name, operands, options("Gather", axis=axis, batchDims=spelled))


@generates("GATHER_ND", cases=6)
def gather_nd(g: Case, name: str) -> None:
    indexed = g.shape(1, 3, low=2)
    x = g.input(indexed + g.shape(0, 2), g.pick(F32, I32))
    indices = g.operand([*g.shape(0, 2), len(indexed)], g.index_type(), 0, 2)
    g.op(name, [x, g.decides_rank(indices, -1)])


@generates("SCATTER_ND", cases=6)
def scatter_nd(g: Case, name: str) -> None:
    indexed, outer, inner = g.shape(1, 2, low=2), g.shape(1, 2, low=1), g.shape(0, 2, low=1)
    indices = g.input([*outer, len(indexed)], I32, 0, 2)
    g.op(name, [indices, g.input(outer + inner), g.steer(indexed + inner)], result=F32)


@generates("SPARSE_TO_DENSE", cases=6)
def sparse_to_dense(g: Case, name: str) -> None:
    rank, count, type = g.between(1, 4), g.size(1, 3), g.index_type()
    points = np.repeat(np.arange(count), rank).reshape(count, rank)
    indices = g.fed(points.ravel() if rank == 1 and g.chance() else points, type)
    shape, values = g.steer(g.sizes(rank, 3), type), g.input(g.pick([], [count]))
    g.op(name, [indices, shape, values, g.operand([])], options("SparseToDense"), F32)


@generates("ONE_HOT", cases=6)
def one_hot(g: Case, name: str) -> None:
    shape, type = g.shape(0, 3), g.pick(F32, I32, BOOL)
    indices, depth = g.input(shape, g.index_type()), g.steer(g.size())
    operands = [indices, depth, g.operand([], type), g.operand([], type)]
    g.op(name, operands, options("OneHot", axis=g.between(-1, len(shape))), type)


@generates("EMBEDDING_LOOKUP")
def embedding_lookup(g: Case, name: str) -> None:
    table = g.operand([g.size(2), *g.shape(1, 3, low=1)])
    g.op(name, [g.input([g.size()], I32, 0, 2), table], result=F32)


@generates("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(g: Case, name: str) -> None:
    dense, count = g.shape(1, 3, low=3), g.size(1, 3)
    indices = [[0] * (len(dense) - 1) + [column] for column in range(count)]
    operands = [g.input([count], I32, 0, 2), g.fed(indices), g.steer(dense), g.input([count])]
    table = g.operand([g.size(2), *g.shape(1, 2, low=1)])
    g.op(name, [*operands, table], options("EmbeddingLookupSparse", combiner=g.between(0, 2)), F32)


@generates("HASHTABLE_LOOKUP")
def hashtable_lookup(g: Case, name: str) -> None:
    rows, type = g.between(1, 4), g.pick(F32, I32, STRING)
    values = g.operand([rows] + ([] if type == STRING else g.shape(0, 2, low=1)), type)
    operands = [g.input([g.size(1)], I32, 0, 5), g.constant(range(rows)), values]
    g.multi(name, operands, [type, "UINT8"])


@generates("LSH_PROJECTION")
def lsh_projection(g: Case, name: str) -> None:
    shape = g.shape(1, 3, low=1)
    operands = [g.operand(g.sizes(2, 1)), g.input(shape, I32)]
    operands += [g.input(shape[:1])] if g.chance() else []
    g.op(name, operands, options("LSHProjection", type=g.between(1, 2)), I32)


@generates("SKIP_GRAM")
def skip_gram(g: Case, name: str) -> None:
    g.data_dependent = "the data decides how much is found"
    settings = options(
        "SkipGram",
        ngramSize=g.between(1, 3),
        maxSkipSize=g.between(0, 2),
        includeAllNgrams=g.chance(),
    )
    g.op(name, [g.input([1], STRING)], settings)


@generates("WHERE", cases=6)
def where(g: Case, name: str) -> None:
    g.data_dependent = "the data decides how much is found"
    g.op(name, [g.input(g.shape(1), g.pick(BOOL, F32, I32))], result=I64)


@generates("UNIQUE")
def unique(g: Case, name: str) -> None:
    g.data_dependent = "the data decides how much is found"
    x, type = g.input([g.size(0, 9)], g.pick(F32, I32, I64)), g.index_type()
    g.multi(name, [x], [x.type, type], options("Unique", idxOutType=type_code(type)))


@generates("TOPK_V2", cases=6)
def top_k(g: Case, name: str) -> None:
    k = g.between(0, 3)
    g.multi(name, [g.input([*g.shape(0, 3), k + g.size()]), g.steer(k)], [F32, I32])


@generates("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def non_max_suppression(g: Case, name: str) -> None:
    count, soft = g.size(), name.endswith("5")
    operands = [g.input([count, 4]), g.input([count]), g.steer(g.size())]
    operands += [g.constant(threshold, F32) for threshold in [0.5, 0.1] + [0.3] * soft]
    g.multi(name, operands, [I32, F32, I32] if soft else [I32, I32])
