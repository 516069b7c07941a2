#include "passes/quantize/applier.h"

#include <cmath>
#include <set>

#include "ir/tensor/quantization.h"
#include "passes/lower/lowering.h"
#include "passes/quantize/row_coder.h"

namespace shaper::quantize {
namespace {

/// As it is, or through a view that a lowering has made.
bool is_still_read(const Module& module, Tensor constant) {
  return std::ranges::any_of(
      module[constant.ref().graph].values().subspan(constant.id().index()),
      [&](const Value& each) { return each.buffer == constant.value().buffer && each.is_read(); });
}

}  // namespace

bool has_option(Operator op, std::string_view name) {
  const TableType* options = info(op.code()).options;
  return options != nullptr && options->find(name) != nullptr;
}

std::string Applier::apply(Operator op, Build build, Slow slow, Run run) {
  if (editor_.target().needs_whole_delegation()) slow = Slow::refused;
  new_shared_.clear();
  new_successions_.clear();
  Patch patch(editor_, op, Purpose::requested);
  Tensor kept;
  try {
    kept = build(patch);
  } catch (const DeadEnd& end) {
    return end.what();
  }
  const auto mend = slow == Slow::allowed ? lower::ease_within_patch : lower::lower_within_patch;
  std::string refusal = "its shapes would change";
  const bool is_applied = editor_.apply_if(patch, [&](Objections objections) {
    std::erase_if(objections, [&](const Objection& each) {
      const bool is_slow = each.obstacle.severity == Severity::slow;
      return each.inherited_from || (is_slow && slow == Slow::allowed);
    });
    refusal = objections.empty() ? "" : to_string(objections[0].obstacle);
    // Some lowerings would turn the weights back into floats.
    if (!objections.empty() &&
        !(mend(editor_, objections) && (!kept || is_still_read(editor_.module(), kept))))
      return false;
    refusal.clear();
    return run == Run::for_good;
  });
  if (is_applied) {
    for (const auto& [key, tensor] : new_shared_) shared_[key] = tensor;
    std::ranges::copy(new_successions_, std::back_inserter(successions_));
  }
  return refusal;
}

Tensor Applier::shared(Patch& patch, const Key& key, absl::FunctionRef<Tensor()> make) {
  const std::pair place(patch.graph_id(), key);
  for (const Shared* known : {&new_shared_, &shared_}) {
    const auto found = known->find(place);
    // A lowering may have replaced it.
    if (found != known->end() &&
        (found->second.value().producer || found->second.is_plain_constant()))
      return found->second;
  }
  const Tensor made = make();
  return new_shared_[place] = made;
}

Tensor Applier::weights(Patch& patch, Tensor old, const Encoded& encoded) {
  return shared(patch, {Use::weights, buffer_of(encoded.data).index(), 0, 0}, [&] {
    Module& module = patch.module();
    const Dims dims = old.dims();
    Record extras = encoded.extras;
    if (encoded.form == Form::blocks) {
      const Tensor scales =
          patch.constant(TensorType::FLOAT16, {dims[0], dims[1].offset() / int64_t{block_size}},
                         buffer_of(encoded.block_scales));
      // No operator reads it, so the editor gives it no name.
      module[scales.ref()].name =
          module.storage.keep(std::string_view(fmt::format("scales_{}", scales.id().index())));
      extras = Quantization::make_blockwise(module.storage, scales.id(), block_size);
    }
    const Tensor made =
        patch.constant({type_of(encoded.form), extras}, dims, buffer_of(encoded.data));
    succeed(old, made);
    return made;
  });
}

BufferId Applier::buffer_of(Bytes data) {
  const auto [entry, is_new] = buffers_.try_emplace({data.data(), data.size()});
  if (is_new) entry->second = editor_.module().add_buffer(data);
  return entry->second;
}

Tensor Applier::floats(Patch& patch, const std::vector<float>& numbers) {
  require(std::ranges::all_of(numbers, [](float each) { return std::isfinite(each); }),
          "a new constant would not be finite");
  auto found = lists_.find(as_text(bytes_of(numbers)));
  if (found == lists_.end()) {
    const Bytes kept = patch.module().storage.keep(bytes_of(numbers));
    found = lists_.emplace(as_text(kept), patch.module().add_buffer(kept)).first;
  }
  return patch.constant(TensorType::FLOAT32, {std::ssize(numbers)}, found->second);
}

void Applier::pass_names_on() {
  std::set<ValueRef> gone;
  for (const auto& [old, made] : successions_) {
    const Value& value = old.value();
    if (!value.producer && !value.is_read() && !value.is_input && !made.value().is_output() &&
        gone.insert(old.ref()).second)
      editor_.module()[made.ref()].name = value.name;
  }
}

}  // namespace shaper::quantize
