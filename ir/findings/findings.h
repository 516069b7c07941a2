#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/findings/cost.h"
#include "ir/findings/memory_plan.h"
#include "ir/formula/condition.h"
#include "ir/formula/symbol.h"
#include "ir/graph.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Something that must hold for the model to run, and that the stored shapes do not prove.
struct Requirement {
  Condition condition;
  NodeRef node;  ///< The node that needs it; none where the user assumed it.
};

/// The subgraph whose sizes a condition is about. Names of sizes are only unique within one.
inline GraphId scope_of(const Condition& condition) {
  GraphId scope(0);
  for (const Dim side : {condition.left, condition.right})
    for_each_symbol(side, [&](const Symbol& symbol) { scope = GraphId(symbol.site.graph); });
  return scope;
}

using Requirements = std::vector<Requirement>;

/// Why some tensors are dynamic.
struct Cause {
  /// Where it starts: an input, or the result of `node`.
  ValueRef value;
  NodeId node;
  std::string symbol;  ///< Its name, for a cause that is one size or element of an input.
  std::string text;
  size_t tensors = 0;  ///< How many it taints.
};

/// How one symbol got into a size.
struct SymbolTrail {
  /// An operator that changes the size on its way.
  struct Step {
    NodeId node;
    Dim from;
    Dim to;
  };

  Dim symbol;
  std::vector<Step> steps;  ///< The last one first.
  Cause cause;
};

/// Why one tensor is dynamic.
struct Explanation {
  std::optional<Cause> unranked;
  std::vector<std::vector<SymbolTrail>> axes;
};

/// Something that a resize has changed in one operator.
struct SizeEdit {
  std::string where;  ///< The operator, by its index before the resize.
  std::string what;   ///< The operand or option.
  std::string before;
  std::string after;
};

inline std::string to_string(const SizeEdit& edit) {
  return edit.where + ": " + edit.what + " " + edit.before + " -> " + edit.after;
}

/// Something that a file does not determine, and on which a resize depends.
struct SizeQuestion {
  struct Option {
    std::string name;
    std::string meaning;
  };

  std::string id;
  std::string where;  ///< The first operator that raises it, by its index before the resize.
  std::shared_ptr<const Locus> locus;
  size_t operators = 1;  ///< How many raise it.
  std::string text;
  std::vector<Option> answers;  ///< The likely one first.
  std::string answer;           ///< Empty while it is open.
  bool is_assumed = false;      ///< It was answered by asking for the likely ones.
};

/// How a model fits the runtime or delegate that it is meant for.
struct TargetFindings {
  struct Obstacle {
    NodeRef node;
    std::string reason;
    std::string advice;
    bool falls_back = false;  ///< A delegate leaves it to the CPU, which runs it.
  };

  /// An operator that the runtime's own delegate leaves to a reference kernel.
  struct Undelegated {
    NodeRef node;
    std::string reason;
    double microseconds = 0;
  };
  /// Estimates for one core, in which each operator of each subgraph counts once.
  struct Speed {
    std::string delegate;
    double microseconds = 0;
    bool is_static = true;  ///< Otherwise they are for typical sizes, and only tell shares.
    std::vector<Undelegated> undelegated;  ///< The slowest first.
  };

  std::string name;
  bool is_delegate = false;
  std::vector<Obstacle> obstacles;
  size_t partitions = 0;
  std::vector<std::string> operators;  ///< The kernels that the model needs, by name.
  std::optional<Speed> speed;          ///< Only in a report, and for a target that knows it.
};

/// What quantising has made of one tensor of weights.
struct QuantizedWeights {
  std::string name;
  std::string layer;  ///< The first that reads them, by its kind and the name of its result.
  size_t layers = 1;  ///< How many read them.
  TensorType type = TensorType::FLOAT32;
  uint64_t bytes_before = 0;  ///< Scales and zero points count too.
  uint64_t bytes = 0;
  std::optional<double> decibels{};  ///< The weights against their error; nothing if unchanged.
  std::string reason{};              ///< Why they do not have the type that the mode stands for.
};

/// One way in which two models differ. Each field is for the first model and for the second.
struct Difference {
  enum class Kind : uint8_t {
    subgraphs,
    signatures,
    inputs,         ///< Their number.
    outputs,        ///< Likewise.
    port,           ///< The name or encoding of an input or output.
    lone_operator,  ///< One of `nodes` is none.
    options,
    version,
    wiring,  ///< An operand or output comes from elsewhere.
    tensor,  ///< Its type, shape or quantisation.
    data,
  };

  Kind kind;
  GraphId graph{0};
  std::array<NodeId, 2> nodes{};
  std::array<ValueId, 2> values{};
  float largest = 0;  ///< Among the elements of two FLOAT32 constants.
};

/// A model's TFLITE_METADATA, and its attached files.
struct MetadataFindings {
  Record model;         ///< Absent if there is none, or it cannot be read.
  std::string problem;  ///< Why not.
  Record detector;      ///< These two are the flatbuffers in its custom metadata.
  Record segmenter;
  std::vector<std::pair<std::string_view, uint64_t>> files;  ///< With their sizes.
};

/// What inference knows beyond the facts of the values.
struct Findings {
  Requirements requirements;
  /// The nodes that have no rule, so that only the file knows their results.
  std::set<NodeRef> from_file;
  /// The names that a user or the file gave to input sizes.
  std::map<ValueRef, SizeNames> size_names;
  /// Whether the stored shapes were made for other input sizes.
  bool resized = false;
  std::vector<SizeEdit> size_edits;
  std::vector<SizeQuestion> questions;
  std::vector<QuantizedWeights> quantized;
  std::optional<TargetFindings> target;
  MetadataFindings metadata;
  std::optional<MemoryPlan> memory;
  std::optional<ArenaSizes> arena;  ///< If the target is a microcontroller.

  // From passes/analysis, for the reports that show them.

  ModelCost cost;
  std::vector<Cause> causes;  ///< The one that taints most comes first.
  /// A line for each stored shape that was corrected.
  std::vector<std::string> corrections;
};

}  // namespace shaper
