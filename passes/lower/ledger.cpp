#include "passes/lower/ledger.h"

#include "passes/analysis/cost.h"

namespace shaper::lower {
namespace {

/// Less than these is not worth a line.
constexpr Cost least_noted{.operators = 16, .constant_bytes = 1024, .macs = 10'000};

int64_t static_macs(Operator op) { return macs_of(op).number().value_or(0); }

std::vector<std::string> amounts_of(const Cost& cost) {
  std::vector<std::string> amounts;
  const auto add = [&](int64_t Cost::* amount, std::string_view unit) {
    if (cost.*amount >= least_noted.*amount)
      amounts.push_back(fmt::format("{} {}", fmt::group_digits(cost.*amount), unit));
  };
  add(&Cost::operators, "operators");
  add(&Cost::constant_bytes, "bytes of constants");
  add(&Cost::macs, "MACs");
  return amounts;
}

}  // namespace

std::vector<std::string> Ledger::notes() const {
  std::vector<std::string> lines;
  for (const auto& [name, cost] : costs) {
    if (const auto amounts = amounts_of(cost); !amounts.empty())
      lines.push_back(fmt::format("{} adds {}", name, fmt::join(amounts, ", ")));
  }
  if (restarted.empty()) return lines;
  const size_t others = restarted.size() - 1;
  lines.push_back(fmt::format(
      "{} each call from a zero state; to carry the state over, add --expose_state",
      others == 0 ? restarted[0] + " starts"
                  : fmt::format("{} and {} start", restarted[0], counted(others, "other layer"))));
  return lines;
}

Meter::Meter(const Module& module) : module_(module) {
  for (const Buffer& buffer : module.buffers) known_data_.insert(buffer.data.data());
  for (const Graph& graph : module.graphs) old_nodes_.push_back(graph.nodes().size());
}

void Meter::start(Operator op) {
  op_ = op;
  old_operands_ = op.operands();
  old_results_ = op.results();
  old_macs_ = static_macs(op);
}

void Meter::stop(Cost& total) {
  read_data_.clear();
  --total.operators;
  total.macs -= old_macs_;
  add_operator(op_, total);
  for (const GraphId graph : module_.graph_ids()) {
    for (size_t& node = old_nodes_[graph.index()]; node < module_[graph].nodes().size(); ++node)
      add_operator({module_, {graph, NodeId(node)}}, total);
  }
  for (const Tensor result : old_results_) add_constant(result, total);
  for (const Tensor operand : old_operands_) {
    const Bytes data = operand && !operand.value().is_read() ? operand.buffer() : Bytes{};
    if (read_data_.insert(data.data()).second) total.constant_bytes -= std::ssize(data);
  }
}

void Meter::add_operator(Operator op, Cost& total) {
  if (op.node().erased) return;
  ++total.operators;
  total.macs += static_macs(op);
  for (const Tensor operand : op.operands()) add_constant(operand, total);
}

void Meter::add_constant(Tensor tensor, Cost& total) {
  if (!tensor) return;
  const Bytes data = tensor.buffer();
  read_data_.insert(data.data());
  if (known_data_.insert(data.data()).second) total.constant_bytes += std::ssize(data);
}

}  // namespace shaper::lower
