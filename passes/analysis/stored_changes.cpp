#include "passes/analysis/stored_changes.h"

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

std::string describe_change(const Module& module, ValueRef ref) {
  const Value& value = module[ref];
  const std::string stored =
      value.stored.ranked || value.stored_type != value.fact.type
          ? to_string(Fact{.shape = value.stored.shape(), .type = value.stored_type})
          : "no shape";
  return fmt::format("{}: stored {}, inferred {}", describe(module, ref), stored,
                     to_string(value.fact));
}

std::vector<std::string> list_changes(const Module& module, bool (*is_listed)(const Value&)) {
  std::vector<std::string> lines;
  for (const GraphId graph : module.graph_ids()) {
    for (const ValueId value : module[graph].value_ids()) {
      if (is_listed(module[graph][value])) lines.push_back(describe_change(module, {graph, value}));
    }
  }
  return lines;
}

}  // namespace

Change change_of(const Value& value) {
  const StoredShape& stored = value.stored;
  const Shape& shape = value.fact.shape;
  if (value.has_stored_type && value.stored_type != value.fact.type) return Change::corrected;
  if (stored.says(shape)) return Change::none;
  if (!stored.ranked) return Change::filled;
  if (!shape) return Change::withdrawn;
  if (shape->size() != stored.sizes.size()) return Change::corrected;
  Change change = Change::filled;
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    if (stored.is_dynamic(axis) || (*shape)[axis] == stored.sizes[axis]) continue;
    change = std::max(change, (*shape)[axis].is_number() ? Change::corrected : Change::withdrawn);
  }
  return change;
}

std::vector<std::string> list_corrections(const Module& module) {
  return list_changes(module, [](const Value& value) { return overrules_file(change_of(value)); });
}

std::vector<std::string> list_differences(const Module& module) {
  return list_changes(module, [](const Value& value) {
    const Change change = change_of(value);
    const bool is_scalar = value.fact.shape && value.fact.shape->empty();
    return overrules_file(change) || (change == Change::filled && !is_scalar);
  });
}

std::vector<std::string> summarize_changes(const Module& module) {
  struct Tally {
    std::string_view what;
    size_t count = 0;
    ValueRef first;
  };
  Tally corrected{.what = "corrected the stored shape or type of {}"};
  Tally withdrawn{.what = "marked stored dimensions of {} as dynamic, as they cannot be proven"};
  Tally fixed{.what =
                  "made dynamic dimensions of {} static, as the operators accept only one value"};
  for (const GraphId id : module.graph_ids()) {
    for (const ValueId value : module[id].value_ids()) {
      const Change change = change_of(module[id][value]);
      const bool is_fixed_input =
          change == Change::filled && id.index() == 0 && module[id][value].is_input;
      if (!overrules_file(change) && !is_fixed_input) continue;
      Tally& overruled = change == Change::corrected ? corrected : withdrawn;
      Tally& tally = is_fixed_input ? fixed : overruled;
      if (tally.count++ == 0) tally.first = {id, value};
    }
  }
  std::vector<std::string> warnings;
  for (const auto& [what, count, first] : {corrected, withdrawn, fixed}) {
    if (count == 0) continue;
    const std::string_view noun = what == fixed.what ? "input" : "tensor";
    warnings.push_back(fmt::format("{}\n  {}{}",
                                   fmt::format(fmt::runtime(what), counted(count, noun)),
                                   count > 1 ? "the first: " : "", describe_change(module, first)));
  }
  return warnings;
}

}  // namespace shaper
