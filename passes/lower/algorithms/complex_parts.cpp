// A runtime without RFFT2D has no complex numbers either. So all complex tensors that hang together
// go at once: each becomes a real and an imaginary part, and what moves it moves both.
//
//     COMPLEX_ABS(SQUEEZE(RFFT2D(x)))  ->  SQRT(SQUARE(SQUEEZE(re)) + SQUARE(SQUEEZE(im)))

#include <map>
#include <set>

#include "passes/lower/algorithms/fourier.h"

namespace shaper::lower {
namespace {

using enum OpCode;

constexpr size_t most_complex_operators = 256;

bool is_complex(Tensor x) { return x && x.type() == TensorType::COMPLEX64; }

/// The operators that complex tensors connect with `first`.
std::vector<Operator> connected_by_complex(Operator first) {
  std::vector<Operator> found{first};
  std::set<NodeId> seen{first.ref().node};
  const auto meet = [&](Operator op) {
    if (seen.insert(op.ref().node).second) found.push_back(op);
    require(
        found.size() <= most_complex_operators,
        fmt::format("more than {} operators share its complex numbers", most_complex_operators));
  };
  const auto follow = [&](Tensor x) {
    if (!is_complex(x)) return;
    require(!x.value().is_output(), "its complex result is an output of the graph");
    require(static_cast<bool>(x.producer()), "it meets complex numbers that no FFT has made");
    meet(x.producer());
    for (const Use& use : x.value().uses) meet(reader_at(first, use));
  };
  for (size_t next = 0; next < found.size(); ++next) {  // NOLINT(*-loop-convert): it grows.
    const Operator op = found[next];
    std::ranges::for_each(op.operands(), follow);
    std::ranges::for_each(op.results(), follow);
  }
  return found;
}

[[noreturn]] void reject_complex_reader(Operator op) {
  fail<DeadEnd>("its complex result reaches a {}, which neither moves it nor takes its parts",
                info(op.code()).name);
}

class ComplexSplitter {
 public:
  explicit ComplexSplitter(Patch& patch) : patch_(patch) {}

  /// For an operator that reads complex numbers and gives none.
  void replace_reader(Operator op) {
    if (!is_complex(op.operand(0))) reject_complex_reader(op);
    const auto [real, imaginary] = parts_of(op.operand(0));
    patch_.move_to(op);
    if (op.is(REAL) || op.is(IMAG)) return patch_.replace(op, {op.is(REAL) ? real : imaginary});
    if (op.is(SHAPE)) return patch_.set_operand(op, 0, real);
    if (!op.is(COMPLEX_ABS)) reject_complex_reader(op);
    const Tensor power =
        patch_.op(ADD, {patch_.op(SQUARE, {real}), patch_.op(SQUARE, {imaginary})});
    patch_.replace(op, {patch_.op(SQRT, {power})});
  }

 private:
  ComplexParts parts_of(Tensor x) {
    if (!parts_.contains(x.id())) split_results(x.producer());
    return parts_.at(x.id());
  }

  void split_results(Operator op) {
    if (op.is(RFFT2D)) {
      patch_.move_to(op);
      parts_[op.result().id()] = spectrum_of(patch_, op);
      return;
    }
    if (!op.has(Trait::moves)) reject_complex_reader(op);
    const Tensors real = moved(op, &ComplexParts::real);
    const Tensors imaginary = moved(op, &ComplexParts::imaginary);
    for (size_t index = 0; index < real.size(); ++index)
      parts_[op.result(index).id()] = {real[index], imaginary[index]};
  }

  Tensors moved(Operator op, Tensor ComplexParts::* which) {
    Tensors operands = op.operands();
    for (Tensor& operand : operands) {
      if (is_complex(operand)) operand = parts_of(operand).*which;
    }
    patch_.move_to(op);
    if (op.has(Trait::view) && is_static(op.result().shape()))
      return {patch_.reshape(operands[0], op.result().dims())};
    return patch_.op(op.code(), operands, op.node().options, TensorType::FLOAT32,
                     op.node().results.size());
  }

  Patch& patch_;
  std::map<ValueId, ComplexParts> parts_;
};

}  // namespace

void real_fft(Patch& patch, Operator op) {
  if (!is_for_runtime(patch)) return;
  require(is_complex(op.result()), "it needs a FLOAT32 input");
  ComplexSplitter splitter(patch);
  for (const Operator each : connected_by_complex(op)) {
    if (!is_complex(each.result())) splitter.replace_reader(each);
  }
}

}  // namespace shaper::lower
