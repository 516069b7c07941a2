#include "ir/validate.h"

#include <algorithm>

#include "ir/call_graph.h"
#include "ir/support/diagnostics.h"
#include "ir/tensor/compression.h"
#include "ir/tensor/constants.h"

namespace shaper {
namespace {

void check_buffer_exists(const Module& module, BufferId buffer, const auto& owner) {
  if (buffer.index() < module.buffers.size()) return;
  fail("{}: buffer {} does not exist; the model has {}", owner(), buffer.index(),
       counted(module.buffers.size(), "buffer"));
}

/// Even metadata that cannot be read may say that any buffer is compressed.
bool may_compress(const Module& module) {
  return module.find_metadata(compression_metadata) != nullptr;
}

[[gnu::noinline]] void validate_data(const Module& module, ValueRef ref, bool may_be_compressed) {
  const Value& value = module[ref];
  const Bytes data = module.data(value.buffer);
  if (!is_constant(module, value)) return;
  const Shape shape = value.stored.shape();
  if (!is_static(shape))
    fail_at(locus_of(module, ref), "{}: a constant cannot have a dynamic shape",
            describe(module, ref));
  const auto count = element_count(shape).number();
  if (!count)
    fail_at(locus_of(module, ref), "{}: the size of {} overflows", describe(module, ref),
            to_string(shape));

  const auto needed = byte_size(value.stored_type, static_cast<uint64_t>(*count));
  if (!needed || data.size() >= *needed) return;
  if (!value.traits.sparse && !value.traits.compressed && !may_be_compressed) {
    fail_at(locus_of(module, ref),
            "{}: its buffer is too short: {}{} takes {}, and buffer {} has {}",
            describe(module, ref), short_name_of(value.stored_type), to_string(shape),
            counted(*needed, "byte"), value.buffer.index(), data.size());
  }
}

void validate(const Module& module, ValueRef ref, bool may_be_compressed) {
  const Value& value = module[ref];
  check_buffer_exists(module, value.buffer, [&] { return describe(module, ref); });
  if (value.stored.sizes.size() > max_rank) {
    fail_at(locus_of(module, ref), "{}: rank {} is above the limit of {}", describe(module, ref),
            value.stored.sizes.size(), max_rank);
  }
  if (!module.data(value.buffer).empty()) validate_data(module, ref, may_be_compressed);
  if (!value.is_quantized()) return;
  const Record details = value.quantization().child("details");
  for (const auto* name : {"scales", "zero_points"}) {
    const int64_t index = details.scalar(name, -1);
    if (index < -1 || index >= std::ssize(module[ref.graph].values())) {
      fail_at(locus_of(module, ref), "{}: its {} are in tensor {}, which does not exist",
              describe(module, ref), name, index);
    }
  }
}

void validate(const Module& module, const Signature& signature) {
  if (signature.graph.index() >= module.graphs.size()) {
    fail("signature {}: subgraph {} does not exist", quote(signature.key), signature.graph.index());
  }
  for (const auto* ports : {&signature.inputs, &signature.outputs}) {
    for (const auto& [name, value] : *ports) {
      if (value.index() < module[signature.graph].values().size()) continue;
      fail("signature {}: {} is tensor {}, which does not exist", quote(signature.key), quote(name),
           value.index());
    }
  }
}

/// Empty tables say nothing, and converters have mixed them up.
bool is_expected_table(const TableType& given, const TableType* expected) {
  return &given == expected ||
         (given.fields.empty() && (expected == nullptr || expected->fields.empty()));
}

}  // namespace

void validate(const Module& module, NodeRef ref) {
  const Node& node = module[ref];
  const OperatorInfo& about = info(node.code);
  const size_t required = about.required_operands;
  const std::span<const ValueId> operands = node.operands;
  for (size_t slot = 0; slot < required; ++slot) {
    if (slot < operands.size() && operands[slot]) continue;
    fail_at(locus_of(module, ref), "{}: operand {} ({}) is missing; it takes at least {}",
            describe(module, ref), slot, about.operand_name(slot), counted(required, "operand"));
  }
  for (size_t slot = about.operands.size(); slot < operands.size() && !about.last_operand_repeats;
       ++slot) {
    if (!operands[slot]) continue;
    fail_at(locus_of(module, ref), "{}: it has {}, but takes at most {}", describe(module, ref),
            counted(operands.size(), "operand"), about.operands.size());
  }
  if (about.results && node.results.size() != *about.results) {
    fail_at(locus_of(module, ref), "{}: it has {}, but makes {}", describe(module, ref),
            counted(node.results.size(), "result"), *about.results);
  }
  if (node.options && node.code != OpCode::CUSTOM &&
      !is_expected_table(*node.options.type(), about.options)) {
    fail_at(locus_of(module, ref), "{}: its options are {}, but it takes {}", describe(module, ref),
            node.options.type()->name, about.options == nullptr ? "none" : about.options->name);
  }
}

void validate_edited(const Module& module, GraphId id) {
  const Graph& graph = module[id];
  const bool may_be_compressed = may_compress(module);
  for (const NodeId node : graph.node_ids()) {
    if (graph[node].erased) continue;
    validate(module, NodeRef{id, node});
    for (const ValueId operand : graph[node].operands) {
      if (!operand) continue;
      validate(module, ValueRef{id, operand}, may_be_compressed);
      const NodeId producer = graph[operand].producer;
      if (!graph[operand].fact.visited ||
          (producer &&
           (graph[producer].erased || graph[producer].position > graph[node].position))) {
        fail_at(locus_of(module, {id, node}), "{}: its operand {} is not made before it",
                describe(module, {id, node}), describe(graph, operand));
      }
    }
  }
}

void validate(Module& module) {
  if (module.graphs.empty()) fail("the model has no subgraph");
  for (const Signature& signature : module.signatures) validate(module, signature);
  for (const Metadata& entry : module.metadata) {
    check_buffer_exists(module, entry.buffer, [&] { return "metadata " + quote(entry.name); });
  }
  for (const BufferId buffer : module.unnamed_metadata) {
    check_buffer_exists(module, buffer, [] { return "metadata_buffer"; });
  }
  const bool may_be_compressed = may_compress(module);
  for (const GraphId id : module.graph_ids()) {
    Graph& graph = module[id];
    for (const ValueId value : graph.value_ids())
      validate(module, ValueRef{id, value}, may_be_compressed);
    for (const NodeId node : graph.node_ids()) {
      if (!graph[node].erased) validate(module, NodeRef{id, node});
    }
    try {
      graph.sort();
    } catch (const Fault& fault) {
      fail("{}{}", locate(module, id), fault.what());
    }
  }
  [[maybe_unused]] const CallGraph calls(module);
}

}  // namespace shaper
