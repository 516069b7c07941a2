// Changing what a Model takes and returns, and what things in it are called.

#include "compiler/requests.h"
#include "compiler/transaction.h"
#include "ir/lookup.h"
#include "passes/edit/editor.h"
#include "passes/interface/cut.h"
#include "passes/interface/edge_types.h"
#include "passes/interface/renaming.h"
#include "passes/interface/signatures.h"
#include "passes/interface/strip.h"
#include "passes/metadata/entries.h"

namespace shaper {

std::vector<GraphId> Model::Session::graphs_of(const std::vector<std::string>& keys) const {
  std::vector<GraphId> graphs;
  for (const std::string& key : keys) graphs.push_back(find_signature(*module_, key));
  if (graphs.empty() && signature) graphs.push_back(entry);
  return graphs;
}

void Model::Session::change_signatures(const std::function<void(Module&)>& change) {
  settle_sizes();
  restructure([&](Module& module) {
    follow_changes([&] { change(module); });
    follow_signatures([&](const std::string& key) {
      const bool stays = std::ranges::count(module.signatures, key, &Signature::key) > 0;
      return stays ? std::optional(key) : std::nullopt;
    });
  });
}

std::vector<std::string> Model::Session::cut(const Cut& cut) {
  has_unjudged_changes = true;
  const auto set_outputs = [&] {
    const bool has_facts = module_->find_metadata(description_name) != nullptr && tries_to_infer();
    cut_outputs(edit(), cut, has_facts, listener_);
  };
  std::vector<std::string> lines;
  if (cut.inputs.empty() && cut.selected.empty()) {
    follow_changes([&] {
      set_outputs();
      restructure([&](Module& /*module*/) { compact_edited(); });
    });
    return lines;
  }
  // This renumbers nothing, and so the cut stays valid.
  settle_sizes();
  follow_changes([&] {
    set_outputs();
    transform([&](Module& module, Inference& inference) {
      lines = cut_inputs(module, cut, inference.rule().symbols(), listener_);
      compact_edited();
    });
  });
  return lines;
}

std::vector<std::string> Model::Session::set_types(Side side, std::string_view request,
                                                   const std::vector<std::string>& keys) {
  std::vector<GraphId> graphs = graphs_of(keys);
  if (graphs.empty()) {
    const CallGraph calls(*module_);
    std::ranges::copy_if(module_->graph_ids(), std::back_inserter(graphs), [&](GraphId graph) {
      return calls.is_exposed(graph) && !calls.is_called(graph);
    });
  }
  has_unjudged_changes = true;
  std::vector<std::string> lines;
  transform([&](Module& module, Inference& inference) {
    Editor editor(module, inference, module.format);
    lines = set_edge_types(editor, graphs, side, request, listener_);
  });
  return lines;
}

void Model::change_outputs(const std::vector<std::string>& tensors) {
  if (tensors.empty()) session_->guard([] { fail<BadRequest>("no output is given"); });
  cut({}, tensors);
}

std::vector<std::string> Model::cut(const std::vector<std::string>& inputs,
                                    const std::vector<std::string>& outputs) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] {
    return session_->cut(cut_at_tensors(session_->module(), session_->entry, inputs, outputs));
  });
}

std::vector<std::string> Model::select_operators(const std::string& operators) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] {
    return session_->cut(cut_at_operators(session_->module(), session_->entry, operators));
  });
}

void Model::keep_signatures(const std::vector<std::string>& keys) {
  const Session::Transaction transaction(*session_);
  session_->guard([&] {
    session_->change_signatures(
        [&](Module& module) { shaper::keep_signatures(module, keys, session_->listener()); });
  });
}

void Model::rename(const std::vector<std::string>& assignments,
                   const std::vector<std::string>& signatures) {
  rename_to(all_renamings({assignments.begin(), assignments.end()}), signatures);
}

void Model::rename_to(const std::vector<Renaming>& renamings,
                      const std::vector<std::string>& signatures) {
  const Session::Transaction transaction(*session_);
  std::vector<NewName> names;
  for (const auto& [from, to] : renamings) names.push_back({.from = from, .to = to});
  session_->guard([&] {
    std::vector<GraphId> graphs = session_->graphs_of(signatures);
    if (graphs.empty())
      std::ranges::copy(session_->module().graph_ids(), std::back_inserter(graphs));
    session_->transform([&](Module& module, Inference& /*inference*/) {
      const std::vector<Signature> before = module.signatures;
      shaper::rename(module, graphs, names);
      session_->follow_signatures([&](const std::string& key) {
        const auto index = std::ranges::find(before, key, &Signature::key) - before.begin();
        return std::string(module.signatures[static_cast<size_t>(index)].key);
      });
    });
  });
}

void Model::sort_by_signature() {
  const Session::Transaction transaction(*session_);
  session_->guard([&] {
    session_->settle_sizes();
    const std::vector<ValueId> outputs = session_->module()[GraphId(0)].outputs();
    Module& module = session_->edit();
    shaper::sort_by_signature(module, session_->listener());
    // That plan numbers its nodes from the outputs.
    if (module[GraphId(0)].outputs() != outputs) shaper::drop_metadata(module, one_plan_name);
  });
}

void Model::strip() {
  const Session::Transaction transaction(*session_);
  session_->guard([&] {
    session_->restructure(shaper::strip);
    session_->is_stripped = true;
  });
}

std::vector<std::string> Model::set_input_type(std::string_view type,
                                               const std::vector<std::string>& signatures) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] { return session_->set_types(Side::inputs, type, signatures); });
}

std::vector<std::string> Model::set_output_type(std::string_view type,
                                                const std::vector<std::string>& signatures) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] { return session_->set_types(Side::outputs, type, signatures); });
}

}  // namespace shaper
