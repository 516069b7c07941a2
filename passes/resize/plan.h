#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "passes/analysis/axes/axis_map.h"
#include "passes/edit/editor.h"

namespace shaper::resize {

/// The model cannot have the sizes that are asked for. The message names the operator.
class Refusal : public Fault {
 public:
  using Fault::Fault;
};

/// The network itself, as it has been read, does not work at these sizes. That tells against the
/// reading, which a lack of means to carry it out does not.
class Contradiction : public Refusal {
 public:
  using Refusal::Refusal;
};

/// One that holds at every other size, since weights are in the way.
class FixedByWeights : public Contradiction {
 public:
  using Contradiction::Contradiction;
};

template <class Kind = Refusal, class... Arguments>
[[noreturn]] void refuse(Operator op, fmt::format_string<Arguments...> why,
                         Arguments&&... arguments) {
  throw Kind(fmt::format("{}: {}", describe(op.module(), op.ref()),
                         fmt::format(why, std::forward<Arguments>(arguments)...)),
             locus_of(op.module(), op.ref()));
}

/// For a message about `reader`: `'name'`, `'name' [2,3]`, and `its constant 'name' [2,3]`.
std::string describe_tensor(Operator reader, Tensor tensor);
std::string describe_with_shape(Operator reader, Tensor tensor);
std::string describe_constant(Operator reader, Tensor constant);

/// A new value for an option, or for one entry of an integer operand.
struct Amendment {
  size_t slot = SIZE_MAX;
  std::string_view option;
  size_t entry = 0;
  Dim old_value;
  Dim value;
  bool is_listed = true;  ///< False for part of an edit that has been noted.
};

/// How one operator changes. The functions run once its operands have their new shapes.
struct Revision {
  std::vector<Amendment> amendments;
  /// Operands that are made anew, by slot.
  std::map<size_t, std::function<Tensor(Patch&)>> operands;
  std::function<Record(Patch&)> make_options;  ///< For options that are more than numbers.
  /// Puts other operators in its place, in place of all the above.
  std::function<void(Patch&)> replace;
};

/// All that a resize will do. Making it changes nothing, and needs the old shapes as facts.
class Plan {
 public:
  explicit Plan(const Module& module) : module_(module), sizes_(module.graphs.size()) {}

  [[nodiscard]] bool is_empty() const {
    return std::ranges::all_of(sizes_, &std::vector<Shape>::empty);
  }
  /// Null for a tensor that keeps its shape.
  [[nodiscard]] const Dims* changed_sizes(ValueRef value) const;
  [[nodiscard]] Dims sizes(Tensor tensor) const;
  void set_sizes(Tensor tensor, Dims sizes);

  Revision& revise(Operator op) { return revisions_[op.ref()]; }
  [[nodiscard]] const Revision* revision(NodeRef node) const;
  [[nodiscard]] bool remakes(Operator op, size_t slot) const;
  /// These do nothing if the value is the old one.
  void amend(Operator op, size_t slot, size_t entry, Dim value);
  void amend(Operator op, std::string_view option, Dim value);
  /// Amends the holders that only restate the new sizes of the operator's tensors.
  void follow_sizes(Operator op, const axes::AxisMap& map);
  /// Likewise for a STRIDED_SLICE or SLICE that takes this part of an axis.
  void amend_cut(Operator op, const axes::AxisMap& map, size_t axis, Dim begin, Dim end);

  /// Lists an edit that is no amendment.
  void note(Operator op, std::string what, std::string before, std::string after);
  /// Likewise for an operand. `how` says in what way it is made, if that needs saying.
  void note_operand(Operator op, size_t slot, std::string before, std::string after,
                    std::string_view how = {});

  std::vector<SizeEdit> edits;

 private:
  void follow_result_sizes(Operator op, const axes::AxisMap& map, const axes::Holder& holder);
  void name_squeezed_axes(Operator op);
  void follow_piece_sizes(Operator op, const axes::Holder& holder);
  void follow_multiples(Operator op, const axes::Holder& holder);
  void follow_whole_cuts(Operator op, const axes::AxisMap& map);
  void follow_limit(Operator op, const axes::Holder& holder);

  const Module& module_;
  std::vector<std::vector<Shape>> sizes_;
  std::map<NodeRef, Revision> revisions_;
};

/// The entries of an operand that holds sizes. For a RESHAPE, its target wherever it is stored.
Dims held_entries(Operator op, size_t slot);

}  // namespace shaper::resize
