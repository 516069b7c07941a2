#include "passes/infer/given_sizes.h"

#include <algorithm>

#include "ir/lookup.h"
#include "ir/support/diagnostics.h"
#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

SizeNames names_of(const std::vector<GivenSize>& sizes) {
  SizeNames names;
  std::ranges::transform(sizes, std::back_inserter(names), &GivenSize::name);
  return names;
}

NodeRef find_compiled_node(const Module& module) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      if (module[graph][node].has(Trait::fixed_sizes)) return {graph, node};
    }
  }
  return {};
}

/// A dynamic size may stay so, or become the number that the file has for it.
void require_compiled_sizes(const Module& module, NodeRef compiled, ValueRef input,
                            const Dims& dims) {
  if (!compiled.node) return;
  const StoredShape& stored = module[input].stored;
  bool is_same = dims.size() == stored.sizes.size();
  for (size_t axis = 0; is_same && axis < dims.size(); ++axis)
    is_same = dims[axis].is_number() ? dims[axis] == stored.sizes[axis] : stored.is_dynamic(axis);
  if (is_same) return;
  fail_at(locus_of(module, compiled),
          "{} was compiled for an NPU at fixed sizes, so input {} [{}] cannot become {}\n"
          "  hint: resize the original model, and compile that again",
          describe(module, compiled), describe_port(module, input), fmt::join(stored.sizes, ","),
          to_string(dims));
}

}  // namespace

GivenInput GivenInput::as_stored(const StoredShape& stored) {
  GivenInput given;
  for (const Dim dim : stored.shape().value_or(Dims{}))
    given.sizes.push_back({.number = dim.number()});
  return given;
}

Dims GivenInput::dims() const {
  Dims result;
  for (const GivenSize& size : sizes) result.push_back(size.number ? *size.number : Dim::unknown());
  return result;
}

void GivenSizes::note_whether_resized() {
  resized_ = has_stale_shapes_ || std::ranges::any_of(given_, [&](const auto& entry) {
               return !module_[entry.first].stored.says(entry.second.dims());
             });
}

void GivenSizes::give(ValueRef input, GivenInput given) {
  given_[input] = std::move(given);
  changed_.insert(input);
}

void GivenSizes::give_all(std::map<ValueRef, GivenInput> inputs) {
  if (!compiled_) compiled_ = find_compiled_node(module_);
  for (const auto& [input, given] : inputs)
    require_compiled_sizes(module_, *compiled_, input, given.dims());
  for (auto& [input, given] : inputs) give(input, std::move(given));
  note_whether_resized();
}

void GivenSizes::forget(ValueRef input) {
  given_.erase(input);
  changed_.erase(input);
  module_[input.graph].size_names.erase(input.value);
}

std::optional<GivenInput> GivenSizes::find(ValueRef input) const {
  if (const auto given = given_.find(input); given != given_.end()) return given->second;
  const auto& named = module_[input.graph].size_names;
  const auto names = named.find(input.value);
  if (names == named.end()) return std::nullopt;
  GivenInput given = GivenInput::as_stored(module_[input].stored);
  for (size_t axis = 0; axis < std::min(given.sizes.size(), names->second.size()); ++axis) {
    if (!names->second[axis].empty()) given.sizes[axis] = {.name = names->second[axis]};
  }
  return given;
}

GivenInput GivenSizes::current(ValueRef input) const {
  return find(input).value_or(GivenInput::as_stored(module_[input].stored));
}

std::map<ValueRef, SizeNames> GivenSizes::names() const {
  std::map<ValueRef, SizeNames> result;
  for (const GraphId graph : module_.graph_ids()) {
    for (const auto& [input, names] : module_[graph].size_names) result[{graph, input}] = names;
  }
  for (const auto& [input, given] : given_) result[input] = names_of(given.sizes);
  std::erase_if(result, [](const auto& entry) {
    return std::ranges::all_of(entry.second, &std::string::empty);
  });
  return result;
}

void GivenSizes::adopt_facts() {
  module_.adopt_facts(placeholders());
  for (const auto& [input, given] : std::exchange(given_, {})) {
    const SizeNames names = names_of(given.sizes);
    module_[input.graph].size_names.erase(input.value);
    if (!std::ranges::all_of(names, &std::string::empty))
      module_[input.graph].size_names[input.value] = names;
  }
  changed_.clear();
  resized_ = has_stale_shapes_ = false;
}

// Sizes are only given to the first graph and to those with a signature.
void GivenSizes::keep_across(const std::function<void()>& renumber) {
  compiled_.reset();
  if (given_.empty()) return renumber();
  const auto entry_inputs = [&] {
    std::vector<GraphId> graphs{GraphId(0)};
    std::ranges::transform(module_.signatures, std::back_inserter(graphs), &Signature::graph);
    std::vector<ValueRef> inputs;
    for (const GraphId graph : graphs) {
      for (const ValueId input : module_[graph].inputs()) inputs.push_back({graph, input});
    }
    return inputs;
  };
  const std::vector<ValueRef> before = entry_inputs();
  renumber();
  const std::vector<ValueRef> after = entry_inputs();
  if (before.size() != after.size()) fail<InternalError>("an edit changed the model's inputs");
  const auto old = std::exchange(given_, {});
  changed_.clear();
  for (size_t i = 0; i < before.size(); ++i) {
    if (const auto given = old.find(before[i]); given != old.end()) give(after[i], given->second);
  }
}

void GivenSizes::resize(GraphId graph, const std::vector<InputShape>& shapes) {
  const std::vector<ValueId>& inputs = module_[graph].inputs();
  const bool has_names = check_shape_count(module_, graph, shapes);
  std::map<ValueRef, GivenInput> given;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const ValueRef input{graph,
                         has_names ? find_input(module_, graph, shapes[i].input) : inputs[i]};
    // Its scales lie along an axis, which would become another one.
    if (Quantization(module_[input]).is_per_axis()) check_rank(module_, input, shapes[i].sizes);
    if (!given.try_emplace(input, GivenInput{.sizes = shapes[i].sizes}).second && has_names) {
      fail_at<BadRequest>(locus_of(module_, input), "input {} got two shapes",
                          describe_port(module_, input));
    }
  }
  give_all(std::move(given));
}

void GivenSizes::set_first_sizes(GraphId graph, const std::vector<ValueId>& inputs,
                                 const GivenSize& size) {
  std::map<ValueRef, GivenInput> given;
  for (const ValueId input : inputs) {
    std::vector<GivenSize> sizes = current({graph, input}).sizes;
    sizes[0] = size;
    given[{graph, input}] = {.sizes = std::move(sizes)};
  }
  give_all(std::move(given));
}

void GivenSizes::make_batch_single(GraphId graph) {
  std::vector<ValueId> inputs = module_[graph].inputs();
  std::erase_if(inputs, [&](ValueId input) {
    const std::vector<GivenSize> sizes = current({graph, input}).sizes;
    return sizes.empty() || sizes[0].number;
  });
  set_first_sizes(graph, inputs, {.number = 1});
}

Dims GivenSizes::shape_for(ValueRef input, const Literal& literal) const {
  const size_t count = literal.elements.size();
  const auto total = static_cast<int64_t>(count);
  const bool is_ranked = module_[input].stored.ranked || given_.contains(input);
  Dims dims = is_ranked ? current(input).dims() : Dims{total};
  const std::string before = to_string(dims);
  if (literal.nesting.size() > 1) {
    const auto fits = [](Dim size, Dim written) { return size.is_unknown() || size == written; };
    if (is_ranked && !std::ranges::equal(dims, literal.nesting, fits)) {
      fail_at<BadRequest>(locus_of(module_, input),
                          "input {} is {}, but its values are bracketed as {}",
                          describe_port(module_, input), before, to_string(literal.nesting));
    }
    return literal.nesting;
  }
  if (auto* open = std::ranges::find_if(dims, &Dim::is_unknown); open != dims.end()) {
    *open = 1;
    *open = floor_div(total, product(dims));
  }
  if (!is_static(dims) || product(dims) != total) {
    fail_at<BadRequest>(locus_of(module_, input), "input {} {} cannot hold {}",
                        describe_port(module_, input), before, counted(count, "value"));
  }
  return dims;
}

void GivenSizes::set_contents(ValueRef input, const Contents& contents) {
  if (!contents) {
    if (given_.contains(input)) give(input, {.sizes = given_[input].sizes});
    return;
  }
  const auto bounds = integer_range(module_[input].stored_type);
  if (!bounds || !std::ranges::all_of(*contents, [&](const Element& x) {
        return bounds->contains(x.dim.offset());
      })) {
    fail_at<BadRequest>(locus_of(module_, input), "input {} is {}, and cannot hold these integers",
                        describe_port(module_, input), name_of(module_[input].stored_type));
  }
  GivenInput given{.contents = contents};
  for (const Dim size : shape_for(input, {.elements = *contents}))
    given.sizes.push_back({.number = size.number()});
  give_all({{input, std::move(given)}});
}

bool check_shape_count(const Module& module, GraphId graph, const std::vector<InputShape>& shapes) {
  const std::vector<ValueId>& inputs = module[graph].inputs();
  const auto unnamed = static_cast<size_t>(std::ranges::count(shapes, "", &InputShape::input));
  if (unnamed != 0 && unnamed != shapes.size())
    fail<BadRequest>("either every input shape has a name, or none has");
  if (unnamed != 0 && unnamed != inputs.size()) {
    fail<BadRequest>(
        "the model has {}, but got {}{}\n  hint: to resize only some inputs, name them: "
        "'name:[1,2]'",
        counted(inputs.size(), "input"), counted(unnamed, "shape"), list_inputs(module, graph));
  }
  return unnamed == 0;
}

void check_rank(const Module& module, ValueRef input, const std::vector<GivenSize>& sizes) {
  const StoredShape& stored = module[input].stored;
  if (stored.ranked && stored.sizes.size() != sizes.size()) {
    fail_at<BadRequest>(
        locus_of(module, input), "input {} {} has rank {}, but got a shape of rank {}",
        describe_port(module, input), to_string(stored.shape()), stored.sizes.size(), sizes.size());
  }
}

}  // namespace shaper
