"""Recurrent layers, whose state lives in variable tensors."""

from dataclasses import dataclass

from ..case import Case
from ..model import F32, Tensor, options
from .registry import generates

TANH = 4


def sequence(g: Case, batch: int, depth: int, time_major: bool) -> Tensor:
    steps = g.size(1)
    return g.input([steps, batch, depth] if time_major else [batch, steps, depth])


def rnn_cell(g: Case, batch: int, depth: int, units: int) -> list[Tensor]:
    shapes = [units, depth], [units, units], [units]
    return [*map(g.weights, shapes), g.state(batch, units)]


@dataclass
class LstmCell:
    weights: list[Tensor | None]  # operands 1 to 17
    states: list[Tensor]
    norms: list[Tensor | None]


def lstm_cell(
    g: Case, batch: int, depth: int, cells: int, width: int, normalised: bool = False
) -> LstmCell:
    coupled, peephole, projected = g.chance(), g.chance(), g.chance() or width != cells

    def gates(count: int, *shape: int, present: bool = True) -> list[Tensor | None]:
        """The input gate comes first, and is omitted when coupled to the forget gate."""
        return [g.weights(shape) if present and (i or not coupled) else None for i in range(count)]

    weights = gates(4, cells, depth) + gates(4, cells, width)
    weights += gates(3, cells, present=peephole) + gates(4, cells)
    weights.append(g.weights([width, cells]) if projected else None)
    weights.append(g.weights([width]) if projected and g.chance() else None)
    states = [g.state(batch, width), g.state(batch, cells)]
    return LstmCell(weights, states, gates(4, cells, present=normalised))


@generates("RNN")
def rnn(g: Case, name: str) -> None:
    batch, depth, units = g.several(3, 1, 4)
    operands = [g.input([batch, depth]), *rnn_cell(g, batch, depth, units)]
    g.op(name, operands, options("RNN", fusedActivationFunction=TANH))


@generates("UNIDIRECTIONAL_SEQUENCE_RNN")
def sequence_rnn(g: Case, name: str) -> None:
    (batch, depth, units), time_major = g.several(3, 1, 4), g.chance()
    operands = [sequence(g, batch, depth, time_major), *rnn_cell(g, batch, depth, units)]
    g.op(name, operands, options("SequenceRNN", timeMajor=time_major))


@generates("BIDIRECTIONAL_SEQUENCE_RNN", cases=6)
def bidirectional_rnn(g: Case, name: str) -> None:
    (batch, depth), time_major, merged = g.several(2, 1, 4), g.chance(), g.chance()
    operands = [sequence(g, batch, depth, time_major)]
    for units in g.several(2, 1, 4):
        operands += rnn_cell(g, batch, depth, units)
    settings = options("BidirectionalSequenceRNN", timeMajor=time_major, mergeOutputs=merged)
    g.multi(name, operands + [None] * 3, [F32] * (1 if merged else 2), settings)


@generates("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", cases=6)
def lstm(g: Case, name: str) -> None:
    (batch, depth), time_major, normalised = g.several(2, 1, 4), g.chance(), g.chance(0.3)
    if name == "LSTM":
        x, settings = g.input([batch, depth]), options("LSTM")
    else:
        x = sequence(g, batch, depth, time_major)
        settings = options("UnidirectionalSequenceLSTM", timeMajor=time_major)
    settings.fields["fusedActivationFunction"] = TANH
    cell = lstm_cell(g, batch, depth, *g.several(2, 1, 3), normalised)
    norms = cell.norms if normalised or g.chance() else []
    g.op(name, [x, *cell.weights, *cell.states, *norms], settings)


@generates("LSTM.basic")
def basic_lstm(g: Case, _: str) -> None:
    batch, (depth, cells) = g.size(1), g.several(2, 1, 4)
    operands = [g.input([batch, depth]), g.input([batch, cells])]
    operands += [g.weights([4 * cells, depth + cells]), g.weights([4 * cells])]
    settings = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    g.multi("LSTM", [*operands, g.input([batch, cells])], [F32] * 4, settings)


@generates("BIDIRECTIONAL_SEQUENCE_LSTM", cases=6)
def bidirectional_lstm(g: Case, name: str) -> None:
    (batch, depth), time_major, merged = g.several(2, 1, 4), g.chance(), g.chance()
    x = sequence(g, batch, depth, time_major)
    if merged and not time_major:
        g.unstable_values = "a merged batch-major result differs from run to run"
    # The kernel checks each direction's weights against the sizes of both.
    sizes = g.several(2, 1, 3)
    forward, backward = lstm_cell(g, batch, depth, *sizes), lstm_cell(g, batch, depth, *sizes)
    operands = [x, *forward.weights, *backward.weights, *forward.states, *backward.states]
    settings = options(
        "BidirectionalSequenceLSTM",
        fusedActivationFunction=TANH,
        timeMajor=time_major,
        mergeOutputs=merged,
    )
    g.multi(name, operands + [None] * 9, [F32] * (1 if merged else 2), settings)


@generates("SVDF")
def svdf(g: Case, name: str) -> None:
    batch, depth, units, rank, memory = g.several(5, 1, 3)
    filters = units * rank
    operands = [g.input([batch, depth]), g.weights([filters, depth]), g.weights([filters, memory])]
    operands += [g.weights([units]) if g.chance() else None, g.state(batch, memory * filters)]
    g.op(name, operands, options("SVDF", rank=rank))
