#include "passes/quantize/layers.h"

#include <map>

#include "passes/evaluate/kernels.h"
#include "passes/evaluate/real_encoding.h"

namespace shaper::quantize {
namespace {

using Kind = Layer::Kind;

bool picks_rows(Operator gather) {
  const auto& options = gather.options<schema::GatherOptions>();
  return options.batch_dims() == 0 && (options.axis() == 0 || options.axis() == -2) &&
         !constant_behind(gather[Role::indices]);
}

/// How often operators read the real numbers of each array, or a graph returns them.
std::map<const uint8_t*, size_t> count_readers(const Module& module) {
  std::map<const uint8_t*, size_t> readers;
  for (const GraphId graph : module.graph_ids()) {
    for (const ValueId id : module[graph].value_ids()) {
      const Tensor tensor(module, {graph, id});
      const Tensor constant = tensor.rank() >= 2 ? constant_behind(tensor) : Tensor{};
      if (!constant) continue;
      // A DEQUANTIZE counts for its constant, and so takes itself off here.
      readers[constant.buffer().data()] +=
          tensor.value().uses.size() + tensor.value().output_count - (constant == tensor ? 0 : 1);
    }
  }
  return readers;
}

}  // namespace

std::optional<Kind> kind_of(Operator op, size_t slot) {
  using enum OpCode;
  if (op.operand(slot).rank() < 2) return std::nullopt;
  const auto is = [&](Role role, size_t rank) {
    return slot == op.slot(role) && op.operand(slot).rank() == rank;
  };
  const auto only_if = [](bool holds, Kind kind) {
    return holds ? std::optional(kind) : std::nullopt;
  };
  switch (op.code()) {
    case FULLY_CONNECTED:
      return only_if(is(Role::weights, 2) && op.node().options.scalar("weights_format", 0) == 0,
                     Kind::dense);
    case CONV_2D:
    case TRANSPOSE_CONV: return only_if(is(Role::filter, 4), Kind::convolution);
    case DEPTHWISE_CONV_2D: return only_if(is(Role::filter, 4), Kind::depthwise);
    case BATCH_MATMUL: return only_if(slot == op.slot(Role::right), Kind::product);
    case EMBEDDING_LOOKUP: return only_if(is(Role::table, 2), Kind::lookup);
    case GATHER: return only_if(is(Role::input, 2) && picks_rows(op), Kind::lookup);
    default: break;
  }
  const bool has_weights = std::ranges::any_of(
      std::array{Role::filter, Role::weights, Role::fw_weights, Role::feature_weights,
                 Role::input_to_forget, Role::fw_input_to_forget, Role::hidden_hidden},
      [&](Role role) { return static_cast<bool>(op[role]); });
  return only_if(has_weights && slot > 0, Kind::other);
}

bool Layer::mixes_all_channels() const {
  if (kind != Kind::dense && !op.is(OpCode::CONV_2D)) return false;
  return input().rank() > 0 && input().dims().back() == weights().dims().back();
}

size_t Weights::count() const {
  return static_cast<size_t>(element_count(stored.shape()).offset());
}

size_t Weights::channels() const { return static_cast<size_t>(stored.dims().back().offset()); }

bool Weights::are_read_by(Kind kind) const {
  return std::ranges::count(layers, kind, &Layer::kind) > 0;
}

Tensor constant_behind(Tensor tensor) {
  if (const Operator op = tensor.producer(OpCode::DEQUANTIZE)) tensor = op[Role::input];
  const bool is_readable =
      tensor.is_plain_constant() && (tensor.is_float() || kernels::can_dequantize(tensor));
  return is_readable && !tensor.value().is_variable() && !tensor.value().is_input ? tensor
                                                                                  : Tensor{};
}

std::optional<std::vector<double>> reals_in(Tensor tensor) {
  const Tensor constant = constant_behind(tensor);
  return constant ? kernels::numbers_in(constant) : std::nullopt;
}

std::vector<Weights> find_weights(const Module& module) {
  std::vector<Weights> all;
  std::multimap<const uint8_t*, size_t> by_address;
  const auto add = [&](const Layer& layer, Tensor stored) {
    const auto is_same = [&](const auto& entry) {
      const Weights& known = all[entry.second];
      return same_shape(known.stored, stored) && same_encoding(known.stored, stored) &&
             (known.layers[0].kind == Kind::depthwise) == (layer.kind == Kind::depthwise);
    };
    const auto [first, last] = by_address.equal_range(stored.buffer().data());
    auto found = std::find_if(first, last, is_same);
    if (found == last) {
      found = by_address.emplace(stored.buffer().data(), all.size());
      all.push_back({.stored = stored});
    }
    all[found->second].layers.push_back(layer);
  };
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      if (op.node().erased || !op.result().is_float() || !op.result().value().fact.visited)
        continue;
      for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
        const auto kind = kind_of(op, slot);
        const Tensor stored = kind ? constant_behind(op.operand(slot)) : Tensor{};
        if (stored && !stored.buffer().empty()) add({op, slot, *kind}, stored);
      }
    }
  }
  const auto readers = count_readers(module);
  for (Weights& each : all)
    each.has_other_readers = readers.at(each.stored.buffer().data()) > each.layers.size();
  return all;
}

}  // namespace shaper::quantize
