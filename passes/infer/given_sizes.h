#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "ir/module.h"
#include "ir/tensor/input_shape.h"

namespace shaper {

/// What a user says of an input, in place of what the file does.
struct GivenInput {
  std::vector<GivenSize> sizes;
  Contents contents;

  static GivenInput as_stored(const StoredShape& stored);
  /// Dynamic sizes are unknown.
  [[nodiscard]] Dims dims() const;
};

/// What a run says of a module's inputs. A change that throws has changed nothing. A model that
/// was compiled for an NPU takes no sizes but its stored ones.
class GivenSizes {
 public:
  explicit GivenSizes(Module& module) : module_(module) {}
  /// What `other` says, for a copy of its module.
  GivenSizes(Module& module, const GivenSizes& other)
      : module_(module),
        given_(other.given_),
        resized_(other.resized_),
        has_stale_shapes_(other.has_stale_shapes_) {}

  /// Either all shapes name their inputs, or there is one for each input, in order.
  void resize(GraphId graph, const std::vector<InputShape>& shapes);
  /// Changes all of these inputs, or none.
  void give_all(std::map<ValueRef, GivenInput> given);
  /// For ranked inputs.
  void set_first_sizes(GraphId graph, const std::vector<ValueId>& inputs, const GivenSize& size);
  /// Makes the first size 1 in each input where it is dynamic.
  void make_batch_single(GraphId graph);
  /// Says what an integer input holds; null takes that back.
  void set_contents(ValueRef input, const Contents& contents);
  /// Unchecked, and for a change of names: it leaves `resized` as it is.
  void give(ValueRef input, GivenInput given);
  /// For a tensor that is no longer an input.
  void forget(ValueRef input);
  /// Says that an edit has left the stored shapes out of date, whatever the inputs are.
  void mark_stale() { resized_ = has_stale_shapes_ = true; }

  /// Makes the inferred shapes the stored ones, and the names of sizes the graphs' own. Nothing is
  /// given after that.
  void adopt_facts();
  /// Runs a change that renumbers graphs and tensors, but keeps the signatures and inputs in order.
  void keep_across(const std::function<void()>& renumber);

  /// What is given, or else the names that the graph has for its sizes, if any.
  [[nodiscard]] std::optional<GivenInput> find(ValueRef input) const;
  /// The same, or else the stored sizes.
  [[nodiscard]] GivenInput current(ValueRef input) const;
  [[nodiscard]] const std::map<ValueRef, GivenInput>& all() const { return given_; }
  /// For each input with a named size.
  [[nodiscard]] std::map<ValueRef, SizeNames> names() const;
  /// The shape of an input that holds this literal. A flat one may settle one dynamic size, and
  /// a nested one all of them.
  [[nodiscard]] Dims shape_for(ValueRef input, const Literal& literal) const;
  /// The inputs that have changed since the last call.
  std::set<ValueRef> take_changed() { return std::exchange(changed_, {}); }

  /// Whether the stored shapes were made for other input sizes.
  [[nodiscard]] bool resized() const { return resized_; }
  [[nodiscard]] bool has_stale_shapes() const { return has_stale_shapes_; }
  [[nodiscard]] Placeholders placeholders() const {
    return resized_ ? Placeholders::reset : Placeholders::keep;
  }

 private:
  void note_whether_resized();

  Module& module_;
  std::map<ValueRef, GivenInput> given_;
  std::set<ValueRef> changed_;
  /// A node that was compiled for an NPU, or none. It is looked for when first needed.
  std::optional<NodeRef> compiled_;
  bool resized_ = false;
  bool has_stale_shapes_ = false;
};

/// Whether the shapes have names. Throws BadRequest unless all do, or there is one for each input.
bool check_shape_count(const Module& module, GraphId graph, const std::vector<InputShape>& shapes);
/// Throws BadRequest if the input has another rank.
void check_rank(const Module& module, ValueRef input, const std::vector<GivenSize>& sizes);

}  // namespace shaper
