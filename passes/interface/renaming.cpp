#include "passes/interface/renaming.h"

#include <map>
#include <set>

#include "ir/lookup.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

/// A name in the module. Those of one scope must differ.
struct NameSlot {
  const std::string_view* name;
  const void* scope;
  std::string_view kind;
};

std::vector<NameSlot> name_slots(const Module& module, const std::vector<GraphId>& graphs) {
  const std::set<GraphId> wanted(graphs.begin(), graphs.end());
  std::vector<NameSlot> slots;
  for (const Signature& signature : module.signatures) {
    if (!wanted.contains(signature.graph)) continue;
    slots.push_back({&signature.key, &module, "signatures"});
    for (const auto& port : signature.inputs)
      slots.push_back({&port.name, &signature.inputs, "inputs"});
    for (const auto& port : signature.outputs)
      slots.push_back({&port.name, &signature.outputs, "outputs"});
  }
  for (const GraphId graph : wanted) {
    for (const Value& value : module[graph].values())
      slots.push_back({&value.name, &module[graph], "tensors"});
  }
  return slots;
}

/// What has no name goes by its index alone.
bool glob_selects(std::string_view glob, const NameSlot& slot) {
  return !slot.name->empty() && matches_glob(glob, *slot.name);
}

/// `to`, with its `*` as what the one in `from` has matched of `name`.
std::string with_match(std::string_view from, std::string_view name, std::string to) {
  const size_t star = to.find('*');
  if (from == name || star == std::string::npos) return to;
  if (std::ranges::count(from, '*') != 1 || from.find_first_of("?[") != std::string_view::npos)
    fail<BadRequest>("the * in {} needs just one wildcard, a *, in {}", quote(to), quote(from));
  return to.replace(star, 1, name.substr(from.find('*'), name.size() + 1 - from.size()));
}

class Renamer {
 public:
  Renamer(Module& module, const std::vector<GraphId>& graphs)
      : module_(module), entry_(graphs[0]), slots_(name_slots(module, graphs)) {}

  /// False if the old name matches nothing.
  bool plan(const NewName& name) {
    const std::string to(name.to);
    return plan(name.from, to) || plan(trimmed(name.from), to);
  }

  void apply() {
    require_distinct();
    const auto update = [&](std::string_view& name) { name = final_name(&name); };
    for (Signature& signature : module_.signatures) {
      // Converters name a subgraph after its signature.
      if (module_[signature.graph].name == signature.key)
        module_[signature.graph].name = final_name(&signature.key);
      update(signature.key);
      std::ranges::for_each(signature.inputs, update, &Signature::Port::name);
      std::ranges::for_each(signature.outputs, update, &Signature::Port::name);
    }
    for (Graph& graph : module_.graphs) std::ranges::for_each(graph.values(), update, &Value::name);
    module_.cached_directory.reset();
  }

 private:
  bool plan(std::string_view from, const std::string& to) {
    if (from.empty()) return false;
    const bool is_name =
        std::ranges::any_of(slots_, [&](const NameSlot& slot) { return *slot.name == from; });
    if (!is_name && from.starts_with('#')) {
      const ValueRef tensor = find_tensor(module_, entry_, from);
      if (std::ranges::count(slots_, &module_[tensor].name, &NameSlot::name) == 0) return false;
      assign(&module_[tensor].name, to);
      return true;
    }
    bool has_match = false;
    for (const NameSlot& slot : slots_) {
      if (is_name ? *slot.name != from : !glob_selects(from, slot)) continue;
      assign(slot.name, with_match(from, *slot.name, to));
      has_match = true;
    }
    return has_match;
  }

  void assign(const std::string_view* name, std::string_view now) {
    if (now.empty()) fail<BadRequest>("the new name of {} is empty", quote_shortened(*name));
    if (planned_.try_emplace(name, module_.storage.keep(now)).first->second != now)
      fail<BadRequest>("{} got two new names", quote_shortened(*name));
  }

  [[nodiscard]] std::string_view final_name(const std::string_view* name) const {
    const auto found = planned_.find(name);
    return found != planned_.end() ? found->second : *name;
  }

  void require_distinct() {
    std::vector<GraphId> all;
    std::ranges::copy(module_.graph_ids(), std::back_inserter(all));
    const std::vector<NameSlot> slots = name_slots(module_, all);
    std::map<std::pair<const void*, std::string_view>, size_t> bearers;
    for (const NameSlot& slot : slots) ++bearers[{slot.scope, final_name(slot.name)}];
    for (const auto& [name, scope, kind] : slots) {
      if (final_name(name) != *name && bearers[{scope, final_name(name)}] > 1)
        fail<BadRequest>("two {} would be named {}", kind, quote_shortened(final_name(name)));
    }
  }

  Module& module_;
  GraphId entry_;
  std::vector<NameSlot> slots_;
  std::map<const std::string_view*, std::string_view> planned_;
};

}  // namespace

bool can_rename(const Module& module, const std::vector<GraphId>& graphs, std::string_view from) {
  return std::ranges::any_of(name_slots(module, graphs), [&](const NameSlot& slot) {
    return *slot.name == from || glob_selects(trimmed(from), slot);
  });
}

void rename(Module& module, const std::vector<GraphId>& graphs, const std::vector<NewName>& names) {
  Renamer renamer(module, graphs);
  for (const NewName& name : names) {
    if (renamer.plan(name)) continue;
    fail<BadRequest>(
        "no tensor, input, output or signature is named {}\n  hint: --print lists them all",
        quote_shortened(name.from));
  }
  renamer.apply();
}

}  // namespace shaper
