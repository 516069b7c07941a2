// Giving a Model's inputs sizes and values.

#include "importers/input_shapes.h"
#include "compiler/requests.h"
#include "compiler/transaction.h"
#include "ir/lookup.h"
#include "passes/infer/given_sizes.h"
#include "passes/interface/freeze_input.h"
#include "passes/interface/state_ports.h"

namespace shaper {
namespace {

/// Vela compiles for the stored sizes, but leaves the marks of a dynamic batch in its output.
void drop_dynamic_marks(Module& module) {
  for (Graph& graph : module.graphs) {
    for (Value& value : graph.values()) value.stored.signature = {};
  }
}

}  // namespace

void Model::Session::fix_unnamed_batch(std::string_view needer) {
  infer();
  const Graph& main = module()[GraphId(0)];
  bool has_batch = false;
  for (const ValueId input : main.inputs()) {
    const Shape& shape = main[input].fact.shape;
    if (is_static(shape)) continue;
    if (!shape || shape->size() < 2 || !is_static(part(*shape, 1))) return;
    if (is_state_input(main[input])) return;  // Its first axis grows from call to call.
    has_batch = true;
  }
  if (!has_batch || !given().names().empty()) return;
  if (is_precompiled()) {
    drop_dynamic_marks(edit());
    infer();
    return;
  }
  listener_.warn(fmt::format("the dynamic batch becomes 1, since {} needs static shapes", needer));
  resize().make_batch_single(GraphId(0));
  infer();
}

void Model::select_signature(std::string_view key) {
  session_->guard([&] {
    session_->entry = find_signature(session_->module(), key);
    session_->signature = key;
  });
}

void Model::set_input_shapes(std::string_view shapes) {
  set_input_shapes_to(ShapeList(std::string(shapes)).shapes);
}

void Model::set_input_shapes_to(const std::vector<NewShape>& shapes) {
  session_->guard([&] { session_->resize().resize(session_->entry, input_shapes_of(shapes)); });
}

void Model::set_input_shape(std::string_view input, const std::vector<int64_t>& sizes) {
  session_->guard([&] {
    InputShape shape{.input = std::string(input)};
    for (const int64_t size : sizes) {
      if (size < -1 || size > max_size) fail<BadRequest>("{} is not a dimension", size);
      shape.sizes.push_back({.number = size < 0 ? std::nullopt : std::optional(size)});
    }
    session_->resize().resize(session_->entry, {shape});
  });
}

void Model::set_input_values(std::string_view input,
                             const std::optional<std::vector<int64_t>>& values) {
  session_->guard([&] {
    const ValueRef ref{session_->entry, find_input(session_->module(), session_->entry, input)};
    session_->resize().set_contents(ref, values ? integer_contents(to_dims(*values)) : nullptr);
  });
}

void Model::freeze_input(std::string_view input, std::string_view values) {
  const Session::Transaction transaction(*session_);
  session_->guard([&] {
    const ValueRef ref{session_->entry,
                       find_input(session_->module(), session_->entry, trimmed(input))};
    const Literal literal = parse_literal(values, session_->module()[ref].stored_type);
    session_->has_unjudged_changes = true;
    shaper::freeze_input(session_->edit(), session_->resize(), ref, literal, session_->listener());
  });
}

void Model::dynamic_batch_to_single_batch() {
  const Session::Transaction transaction(*session_);
  session_->guard([&] {
    if (session_->signature) return session_->resize().make_batch_single(session_->entry);
    const CallGraph calls(session_->module());
    for (const GraphId graph : session_->module().graph_ids()) {
      if (calls.is_exposed(graph)) session_->resize().make_batch_single(graph);
    }
  });
}

}  // namespace shaper
