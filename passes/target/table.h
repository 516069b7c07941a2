#pragma once

// What a runtime or delegate takes, as data. Each table is in tables/.

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "ir/call_graph.h"
#include "ir/tensor/precision.h"
#include "passes/target/obstacle.h"
#include "passes/target/operator_tests.h"

namespace shaper {

/// A form of an operator that a target refuses, or is known to compute wrongly.
struct Limit {
  when::Test is_hit;
  std::string_view reason;  ///< Completes "the target ...": `ignores keep_num_dims`.
  std::string_view advice{};
  /// What a delegate refuses is only slow, since the runtime under it gets the operator.
  Severity severity = Severity::missing;
  bool is_for_older_releases = false;
  /// The target does run some such models, and an edit anywhere in one may put an end to that.
  bool is_erratic = false;
  /// LiteRT-LM has the delegate share its weights, for which that has other kernels.
  bool spares_litert_lm = false;
};

/// The same limit, for a target that does not refuse the form but gets it wrong.
Limit wrong(Limit limit);
/// For a fault of TensorFlow Lite 2.14 that the newest release lacks. Those between are not run,
/// and are taken to have it.
Limit in_older_releases(Limit limit);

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

/// The rows of a table, indexed by their `codes`.
template <class Row>
class ByCode {
 public:
  // NOLINTNEXTLINE(*-explicit-*): tables list their rows.
  ByCode(std::vector<Row> rows) : rows_(std::move(rows)) {
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (const OpCode code : rows_[row].codes)
        by_code_[row_of(code)].push_back(static_cast<uint16_t>(row));
    }
  }

  [[nodiscard]] const std::vector<Row>& all() const { return rows_; }
  /// Several rows may list one operator, each with other types.
  [[nodiscard]] auto of(OpCode code) const {
    return by_code_[row_of(code)] |
           std::views::transform([this](uint16_t row) -> const Row& { return rows_[row]; });
  }

 private:
  std::vector<Row> rows_;
  std::array<absl::InlinedVector<uint16_t, 4>, all_codes.size()> by_code_;
};
using KernelRows = ByCode<Kernels>;

/// A delegate that merges two operators may forget that the tensor between them leaves it.
struct Merging {
  bool (*are_merged)(Operator producer, Operator reader);
  /// Is hit where the subgraph returns the tensor. Whether the CPU reads it depends on partitions.
  Limit lost_result;
};

/// The highest version of each operator, by `row_of` its code; 0 for one that is lacking.
using Versions = std::array<int32_t, all_codes.size()>;

struct TargetTable {
  std::string_view name;
  std::string_view summary;
  /// For a delegate, the runtime that gets the operators which it leaves.
  const TargetTable* fallback = nullptr;
  /// For a delegate that takes only its largest partition, and may so leave any operator.
  bool takes_one_partition = false;
  /// Its compiler renumbers the tensors, and so spoils a memory plan that the model brings along.
  bool renumbers_tensors = false;
  KernelRows kernels;
  /// The types that only the newest release is known to take, though it has no new version for
  /// them.
  std::optional<KernelRows> newest_types{};
  /// These hold for every operator.
  std::vector<Limit> limits{};
  std::vector<SubgraphLimit> subgraph_limits{};
  std::optional<Merging> merging{};
  /// Of the newest release. Null for a target that ignores versions.
  const Versions* versions = nullptr;
  /// The modes of quantising that it runs layers in, the one to suggest first.
  std::vector<Precision> precisions{};
  /// Those of them for which it has only reference kernels.
  std::vector<Precision> slow_precisions{};
  /// Of the newest release. Null for a target whose kernels have not been timed.
  const speed::Speeds* speeds = nullptr;
};

/// The operand whose elements an operator works on, or else its result.
Tensor data_of(Operator op);

const TargetTable& litert_table();
const TargetTable& xnnpack_table();
const TargetTable& gpu_table();
const TargetTable& micro_table();
const TargetTable& ethos_u_table();
const TargetTable& onert_table();
const TargetTable& luci_table();

/// A table is built when it is first asked for.
struct KnownTarget {
  std::string_view name;
  const TargetTable& (*table)();
  std::optional<Format> format{};  ///< The only one that it reads, if it does not read both.
};

inline constexpr std::array known_targets{
    KnownTarget{"litert", litert_table, Format::tflite},
    KnownTarget{"gpu", gpu_table, Format::tflite},
    KnownTarget{"micro", micro_table, Format::tflite},
    KnownTarget{"ethos-u", ethos_u_table, Format::tflite},
    KnownTarget{"onert", onert_table},
    KnownTarget{"luci", luci_table, Format::circle},
};

}  // namespace shaper
