#pragma once

// What a runtime or delegate takes, as data. Each table is in tables/.

#include <string_view>
#include <vector>

#include "ir/call_graph.h"
#include "passes/target/operator_tests.h"

namespace shaper {

/// A form of an operator that a target refuses, or is known to compute wrongly.
struct Limit {
  when::Test is_hit;
  std::string_view reason;  ///< Completes "the target ...": `ignores keep_num_dims`.
  std::string_view advice{};
};

struct Subgraph {
  const Module& module;
  GraphId id;
  const CallGraph& calls;
};

/// What a target refuses in a subgraph, whatever its operators are. No lowering helps here.
struct SubgraphLimit {
  std::function<bool(const Subgraph&)> is_hit;
  std::string_view reason;
  std::string_view advice;
};

/// Operators that a target has a kernel for.
struct Kernels {
  std::vector<OpCode> codes;
  when::Types types{};     ///< Of `data_of`; empty for any.
  size_t rank = max_rank;  ///< The highest of any operand or result.
  std::vector<Limit> limits{};
  std::vector<std::string_view> custom_names{};  ///< For the code CUSTOM; empty for any.
};

struct TargetTable {
  std::string_view name;
  std::string_view summary;
  /// The only format that it reads, if it does not read both.
  std::optional<Format> format{};
  /// For a delegate, the runtime that gets the operators which it leaves.
  const TargetTable* fallback = nullptr;
  std::vector<Kernels> kernels{};
  /// These hold for every operator.
  std::vector<Limit> limits{};
  std::vector<SubgraphLimit> subgraph_limits{};
  /// The highest version of an operator in a release such as `2.14`; 0 if that lacks it, and
  /// nothing for an unknown release. Null for a target that ignores versions.
  std::optional<int32_t> (*highest_version)(std::string_view release, OpCode code) = nullptr;
};

/// The operand whose elements an operator works on, or else its result.
Tensor data_of(Operator op);

const TargetTable& litert_table();
const TargetTable& gpu_table();
const TargetTable& micro_table();
const TargetTable& ethos_u_table();
const TargetTable& onert_table();
const TargetTable& luci_table();

std::vector<const TargetTable*> all_targets();

}  // namespace shaper
